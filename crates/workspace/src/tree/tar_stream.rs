//! Entries as a tar stream.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::{EntryType, Header};

use super::{Content, Entry, Kind, OPAQUE_ATTRIBUTE, malformed};
use crate::guest_join;

/// An entry's long names and attributes are held in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// Each header starts at a multiple of this.
const TAR_BLOCK_BYTES: u64 = 512;
const WHITEOUT_PREFIX: &str = ".wh.";

/// How a stream says that something was removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// It cannot.
    Plain,
    /// By names that start with `.wh.`, as an image's layer does.
    Image,
    /// As overlayfs does on a disk, and [`TarWriter`] too.
    Overlay,
}

/// Devices are left out. A path with `..` in it is an error, and so is a stream that is cut short.
///
/// An image's layer may stop right after an entry's data, with no padding and no end mark, as those of `umoci insert` do.
/// The caller's check of the layer's digest shows whether entries are missing.
pub fn read_tar(
    stream: impl Read,
    dialect: Dialect,
    visit: &mut dyn FnMut(Entry, Content<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let (meter, may_lack_end) = (Meter::default(), dialect == Dialect::Image);
    let mut archive = tar::Archive::new(Metered { stream, meter: &meter });
    let cut_short = || malformed("the tar stream is cut short");
    let mut next_header = 0;
    meter.limit.set(MAX_HEADER_BYTES);
    for member in archive.entries()? {
        let ends_in_padding = meter.has_ended.get() && meter.position.get() < next_header;
        if ends_in_padding && may_lack_end {
            break;
        }
        let mut member = member.map_err(|error| match error.raw_os_error() {
            None => malformed(format!("it is not a whole, uncompressed tar stream ({error})")),
            Some(_) => error,
        })?;
        meter.limit.set(u64::MAX);
        if let Some(entry) = describe(&mut member, dialect)? {
            visit(entry, Content::Stream(&mut member))?;
        }
        io::copy(&mut member, &mut io::sink())?;
        // Nothing is read past an entry's data, so this end came before the data was complete.
        if meter.has_ended.get() {
            return Err(cut_short());
        }
        next_header = meter.position.get().next_multiple_of(TAR_BLOCK_BYTES);
        meter.limit.set(next_header + MAX_HEADER_BYTES);
    }
    if meter.has_ended.get() && !may_lack_end { Err(cut_short()) } else { Ok(()) }
}

fn describe(member: &mut tar::Entry<'_, impl Read>, dialect: Dialect) -> io::Result<Option<Entry>> {
    let mut path = inside(&member.path()?)?;
    let mut attributes = HashMap::new();
    for attribute in member.pax_extensions()?.into_iter().flatten().flatten() {
        attributes.extend(
            attribute
                .key()
                .ok()
                .zip(attribute.value().ok())
                .map(|(key, value)| (key.to_owned(), value.to_owned())),
        );
    }
    if attributes.keys().any(|key| key.starts_with("GNU.sparse")) {
        return Err(malformed(
            "it has a sparse file in the pax format; make it without `tar --sparse`",
        ));
    }
    let link = || member.link_name()?.ok_or_else(|| malformed("a link has no target"));
    let name = path.file_name().map(|name| name.to_string_lossy().into_owned());
    let removed = name.as_deref().and_then(|name| name.strip_prefix(WHITEOUT_PREFIX));
    let kind = match (removed.filter(|_| dialect == Dialect::Image), member.header().entry_type()) {
        _ if name.is_none() => return Ok(None),
        (Some(".wh..opq"), _) => {
            path.pop();
            Kind::Emptied
        }
        (Some("" | "." | ".."), _) => return Err(leads_out(&path)),
        (Some(removed), _) => {
            path.set_file_name(removed);
            Kind::Whiteout
        }
        (_, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse) => {
            Kind::File(member.size())
        }
        (_, EntryType::Symlink) => Kind::Symlink(link()?.into_owned()),
        (_, EntryType::Link) => Kind::HardLink(inside(&link()?)?),
        (_, EntryType::Fifo) => Kind::Fifo,
        (_, EntryType::Char) if dialect == Dialect::Overlay => Kind::Whiteout,
        (_, EntryType::Directory)
            if dialect == Dialect::Overlay && attributes.contains_key(&opaque_key()) =>
        {
            Kind::OpaqueDirectory
        }
        (_, EntryType::Directory) => Kind::Directory,
        _ => return Ok(None),
    };
    let exact = attributes.get("mtime").and_then(|text| {
        let (seconds, fraction) = text.split_once('.')?;
        Some(Duration::new(seconds.parse().ok()?, format!("{fraction:0<9.9}").parse().ok()?))
    });
    let since_epoch = exact.unwrap_or(Duration::from_secs(member.header().mtime().unwrap_or(0)));
    let modified = UNIX_EPOCH.checked_add(since_epoch).unwrap_or(UNIX_EPOCH);
    Ok(Some(Entry { path, kind, mode: member.header().mode().unwrap_or(0o644), modified }))
}

/// As `tar` does, this takes a leading `/` for the top of the tree.
fn inside(path: &Path) -> io::Result<PathBuf> {
    path.components().try_fold(PathBuf::new(), |inside, component| match component {
        Component::Normal(name) => Ok(guest_join(inside, name)),
        Component::RootDir | Component::CurDir => Ok(inside),
        Component::ParentDir | Component::Prefix(_) => Err(leads_out(path)),
    })
}

fn leads_out(path: &Path) -> io::Error {
    malformed(format!("{} leads out of the tree", path.display()))
}

fn opaque_key() -> String {
    format!("SCHILY.xattr.{OPAQUE_ATTRIBUTE}")
}

/// How far a stream has been read. It is shared, because the tar reader owns the stream.
#[derive(Default)]
struct Meter {
    position: Cell<u64>,
    /// Reading past this position is an error.
    limit: Cell<u64>,
    has_ended: Cell<bool>,
}

struct Metered<'a, R> {
    stream: R,
    meter: &'a Meter,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Meter { position, limit, has_ended } = self.meter;
        let count = self.stream.read(bytes)?;
        if count == 0 && !bytes.is_empty() {
            has_ended.set(true);
        }
        position.set(position.get() + count as u64);
        if position.get() > limit.get() {
            return Err(malformed("an entry's header is over 1 MiB"));
        }
        Ok(count)
    }
}

/// Dropping it ends the stream as if it were whole, so the reader must hear of an error in another way.
pub struct TarWriter<W: Write>(tar::Builder<W>);

impl<W: Write> TarWriter<W> {
    pub fn new(stream: W) -> Self {
        Self(tar::Builder::new(stream))
    }

    pub fn add(&mut self, entry: &Entry, content: Content<'_>) -> io::Result<()> {
        self.append(entry, content).map_err(|error| entry.blame(error))
    }

    fn append(&mut self, entry: &Entry, content: Content<'_>) -> io::Result<()> {
        let (mut header, path) = (Header::new_gnu(), &entry.path);
        header.set_entry_type(match entry.kind {
            Kind::Directory | Kind::OpaqueDirectory | Kind::Emptied => EntryType::Directory,
            Kind::File(_) => EntryType::Regular,
            Kind::Symlink(_) => EntryType::Symlink,
            Kind::HardLink(_) => EntryType::Link,
            Kind::Fifo => EntryType::Fifo,
            Kind::Whiteout => EntryType::Char,
        });
        header.set_mode(entry.mode);
        let modified = entry.modified.duration_since(UNIX_EPOCH).unwrap_or_default();
        header.set_mtime(modified.as_secs());
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(0);
        // `make` tells files apart by less than a second.
        let exact = format!("{}.{:09}", modified.as_secs(), modified.subsec_nanos());
        let (opaque, mut attributes) = (opaque_key(), Vec::new());
        attributes.extend((modified.subsec_nanos() > 0).then_some(("mtime", exact.as_bytes())));
        match &entry.kind {
            Kind::Symlink(target) | Kind::HardLink(target) => {
                let target = target.as_os_str().as_encoded_bytes();
                attributes.extend(
                    header.set_link_name_literal(target).err().map(|_| ("linkpath", target)),
                );
            }
            Kind::OpaqueDirectory | Kind::Emptied => attributes.push((&opaque, b"y")),
            Kind::Directory | Kind::File(_) | Kind::Fifo | Kind::Whiteout => {}
        }
        self.0.append_pax_extensions(attributes)?;
        if let Kind::File(size) = entry.kind {
            header.set_size(size);
            return content.read(size, |bytes| self.0.append_data(&mut header, path, bytes));
        }
        self.0.append_data(&mut header, path, io::empty())
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.flush()
    }
}
