//! Applies an image's layers, one after another, to a single directory.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use runward_protocol::{Error, Result};
use runward_workspace::tree::{Content, Dialect, Entry, Kind, Removals, Unpacker, read_tar};
use runward_workspace::{OpenOptions, Root};

use crate::digest::{Checked, file_in};
use crate::{Image, Layer, Progress, count, local, unusable};

/// The workspace of an image that names no working directory, or names `/`.
const DEFAULT_WORKSPACE: &str = "/workspace";
/// What may follow the end of a layer's entries. Writers pad to a block or two.
const MAX_PADDING_BYTES: u64 = 16 << 20;

impl Image {
    /// Fills the empty directory `root`. Returns its bytes, and the working directory as a path with no link in it.
    pub fn unpack(
        &self,
        blobs: &Path,
        root: &Path,
        max_bytes: u64,
        progress: &Progress,
    ) -> Result<(u64, PathBuf)> {
        let root = Root::open(root, Vec::new()).map_err(Error::storage)?;
        let mut unpacker = Unpacker::new(root.clone(), Removals::Applied, max_bytes);
        let explain = |error: io::Error| match error.kind() {
            io::ErrorKind::QuotaExceeded => Self::too_large(max_bytes),
            io::ErrorKind::StorageFull => Error::storage(error),
            _ => unusable(error),
        };
        for (layer, diff_id) in self.layers.iter().zip(&self.diff_ids) {
            let stored = match layer {
                Layer::Remote { digest, size } => local::open(&file_in(blobs, digest)?, 0, *size),
                Layer::Local { file, offset, size } => local::open(file, *offset, *size),
            }?;
            let plain = decompress(Counted(stored, &progress.unpacked)).map_err(explain)?;
            let mut plain = Checked::new(plain.take(max_bytes.saturating_add(MAX_PADDING_BYTES)));
            unpacker.begin_layer();
            read_tar(&mut plain, Dialect::Image, &mut |mut entry, content| {
                // File actions have only their user's rights, where commands have root's.
                entry.mode |= if entry.kind == Kind::Directory { 0o700 } else { 0o400 };
                unpacker.add(&entry, content)
            })
            .map_err(explain)?;
            plain.finish(diff_id)?;
        }
        let workspace = self.make_working_dir(&root, &mut unpacker).map_err(explain)?;
        adapt(&root).map_err(explain)?;
        Ok((unpacker.finish().map_err(explain)?, workspace))
    }

    pub fn too_large(max_bytes: u64) -> Error {
        let message =
            format!("the image is over the limit of {max_bytes} bytes (`images.max_bytes`)");
        Error::too_large(message, "Use a smaller image, or ask the owner to raise the limit.")
    }

    fn make_working_dir(&self, root: &Root, unpacker: &mut Unpacker) -> io::Result<PathBuf> {
        let named = self.working_dir.as_deref().filter(|it| it.file_name().is_some());
        let path = named.unwrap_or(DEFAULT_WORKSPACE.as_ref());
        if root.metadata(path).is_err() {
            let entry = Entry {
                path: path.into(),
                kind: Kind::Directory,
                mode: 0o755,
                modified: std::time::SystemTime::now(),
            };
            unpacker.add(&entry, Content::Stream(&mut io::empty()))?;
        }
        root.read_dir(path)?;
        root.canonicalize(path)
    }
}

/// An archive from `docker save` does not say how its layers are compressed, so the first bytes do.
fn decompress<'a>(stored: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut stored = BufReader::with_capacity(256 << 10, stored);
    Ok(match stored.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(stored)?),
        _ => Box::new(stored),
    })
}

/// Adds what a container engine would, and what apt needs where root is the only user.
fn adapt(root: &Root) -> io::Result<()> {
    let append = OpenOptions { append: true, create: true, mode: 0o644, ..OpenOptions::default() };
    for directory in ["dev", "etc", "proc", "run", "sys"] {
        let _ = root.create_dir(directory, 0o755);
    }
    if root.create_dir("tmp", 0o777).is_ok() {
        root.set_permissions("tmp", 0o1777)?;
    }
    let hostname = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    for (path, text) in [
        ("etc/hosts", &*format!("\n127.0.0.1 localhost {}\n::1 localhost\n", hostname.trim())),
        ("etc/apt/apt.conf.d/99runward", "APT::Sandbox::User \"root\";\n"),
    ] {
        if let Ok(mut file) = root.open_file(path, &append) {
            file.write_all(text.as_bytes())?;
        }
    }
    Ok(())
}

struct Counted<'a, R>(R, &'a AtomicU64);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|read| count(self.1, *read as u64))
    }
}
