//! tar: writing an archive.

use std::collections::HashMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use runward_workspace::{FileType, MetadataExt};
use tar::{EntryType, Header};

use super::job::Job;
use crate::context::{Result, invalid, refuse, refuse_if, show};
use crate::glob::excludes;
use crate::paths::{identity, join, trim_slashes};
use crate::streams::{Input, Output};

const BLOCK_BYTES: u64 = 512;
const RECORD_BYTES: u64 = 20 * BLOCK_BYTES;
const NAME_BYTES: usize = 100;

/// Writes the blocks itself, because the library's builder drops the `./` from names.
struct Packer<'a, 'c, 'o> {
    job: &'a Job<'c, 'o>,
    output: &'a mut dyn Write,
    written: u64,
    own_file: Option<(u64, u64)>,
    /// The name under which each file was first stored. Later ones become hard links.
    stored: HashMap<(u64, u64), Vec<u8>>,
}

pub fn create(job: &Job<'_, '_>) -> Result {
    if job.members.is_empty() && !job.options.has("T") {
        return invalid("refusing to create an empty archive");
    }
    let mut output = Output::require(job.cx, Some(job.archive).filter(|name| *name != b"-"))?;
    if job.options.has("z") || (job.options.has("a") && job.archive.ends_with(b"gz")) {
        let mut encoder = GzEncoder::new(&mut output, Compression::default());
        pack(job, &mut encoder)?;
        encoder.finish()?;
    } else {
        pack(job, &mut output)?;
    }
    Ok(output.flush()?)
}

fn pack(job: &Job<'_, '_>, output: &mut dyn Write) -> Result {
    let own_file = job.cx.stat(job.archive, true).ok().as_ref().map(identity);
    let mut packer = Packer { job, output, written: 0, own_file, stored: HashMap::new() };
    for (directory, name) in job.members.iter().filter(|(_, name)| !job.is_excluded(name)) {
        let path = if name.starts_with(b"/") { name.clone() } else { join(directory, name) };
        packer.add(trim_slashes(&path), trim_slashes(name))?;
    }
    packer.put(&mut &[0; 2 * BLOCK_BYTES as usize][..], RECORD_BYTES).map(drop)
}

impl Packer<'_, '_, '_> {
    fn put(&mut self, data: &mut dyn io::Read, alignment: u64) -> Result<u64> {
        let length = io::copy(data, self.output)?;
        let end = (self.written + length).next_multiple_of(alignment);
        self.output.write_all(&vec![0; (end - self.written - length) as usize])?;
        self.written = end;
        Ok(length)
    }

    fn put_header(&mut self, mut header: Header, name: &[u8], target: &[u8]) -> Result {
        for (kind, text) in [(EntryType::GNULongLink, target), (EntryType::GNULongName, name)] {
            if text.len() > NAME_BYTES {
                let mut long = header.clone();
                long.set_entry_type(kind);
                long.set_size(text.len() as u64 + 1);
                self.put_header(long, b"././@LongLink", b"")?;
                self.put(&mut &[text, b"\0"].concat()[..], BLOCK_BYTES)?;
            }
        }
        let fields = header.as_old_mut();
        for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, target)] {
            field.iter_mut().zip(text).for_each(|(byte, new)| *byte = *new);
        }
        header.set_cksum();
        self.put(&mut &header.as_bytes()[..], BLOCK_BYTES).map(drop)
    }

    fn add(&mut self, path: &[u8], name: &[u8]) -> Result {
        let (cx, options) = (self.job.cx, &self.job.options);
        if excludes(&self.job.excluded, name) {
            return Ok(());
        }
        let Some(found) = cx.check("cannot stat", name, cx.stat(path, options.has("h"))) else {
            return Ok(());
        };
        if Some(identity(&found)) == self.own_file {
            cx.warn(format_args!("{}: file is the archive; not dumped", show(name)));
            return Ok(());
        }
        let opened = found
            .is_file()
            .then(|| Input::open(cx, &join(if path == b"-" { b"." } else { b"" }, path)))
            .transpose();
        let Some(mut input) = cx.check("cannot open", name, opened) else { return Ok(()) };
        let shown = if found.is_dir() { join(name, b"") } else { name.to_vec() };
        match (options.has("v"), self.job.archive) {
            (true, b"-") => cx.put_error((self.job.listed(&shown) + "\n").as_bytes()),
            (true, _) => writeln!(cx, "{}", self.job.listed(&shown))?,
            _ => {}
        }
        let mut header = Header::new_gnu();
        header.set_entry_type(match FileType::of(&found) {
            FileType::Directory => EntryType::Directory,
            FileType::Symlink => EntryType::Symlink,
            FileType::Fifo => EntryType::Fifo,
            FileType::RegularFile => EntryType::Regular,
            _ => return refuse("sockets and devices"),
        });
        header.set_size(if found.is_file() { found.len() } else { 0 });
        refuse_if(found.mtime() < 0, "a time before 1970")?;
        header.set_mtime(found.mtime() as u64);
        header.set_uid(found.uid().into());
        header.set_gid(found.gid().into());
        header.set_device_major(0).and_then(|()| header.set_device_minor(0))?;
        header.set_mode(found.mode() & 0o7777);
        if (found.uid(), found.gid()) == (0, 0) {
            header.set_username("root").and_then(|()| header.set_groupname("root"))?;
        }
        let mut stored = &shown
            [memchr::memmem::rfind(&[b"/", &shown[..]].concat(), b"/../").map_or(0, |at| at + 3)..];
        while let [b'/', rest @ ..] = stored {
            stored = rest;
        }
        let may_repeat = found.nlink() > 1 || self.job.members.len() > 1 || options.has("h");
        if may_repeat
            && !found.is_dir()
            && let Some(first) = self.stored.insert(identity(&found), stored.to_vec())
        {
            header.set_entry_type(EntryType::Link);
            header.set_size(0);
            self.put_header(header, stored, &first)?;
            self.stored.insert(identity(&found), first);
            return Ok(());
        }
        let target = if found.is_symlink() { cx.link_target(path)? } else { Vec::new() };
        self.put_header(header, if stored.is_empty() { b"./" } else { stored }, &target)?;
        if let Some(input) = &mut input
            && self.put(input, BLOCK_BYTES)? != found.len()
        {
            return invalid(format!("{}: file changed as we read it", show(name)));
        }
        if found.is_dir() {
            cx.refuse_loop(path)?;
            for (entry, _) in cx.check("cannot open", name, cx.list(path)).unwrap_or_default() {
                self.add(&join(path, &entry), &join(name, &entry))?;
            }
        }
        Ok(())
    }
}
