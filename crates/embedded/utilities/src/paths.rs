//! File names as bytes, and the file system calls that commands share.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use runward_workspace::{
    Errno, FileType, Metadata, MetadataExt, OpenOptions, guest_bytes, guest_join, guest_path,
    metadata_of,
};

use crate::context::{Context, Result, refuse_if};
use crate::{Descriptor, fifo};

impl Context<'_> {
    pub fn path(&self, name: &[u8]) -> PathBuf {
        (self.heed_signals)();
        guest_join(self.cwd, guest_path(name))
    }

    pub fn quoted(&self, name: &[u8]) -> String {
        crate::format::quoted(name, self.is_utf8())
    }

    fn descriptor(&self, name: &[u8]) -> Option<&dyn Descriptor> {
        let number = crate::options::number(name.strip_prefix(b"/dev/fd/")?).ok()?;
        self.descriptors.get(&number).map(|descriptor| &**descriptor)
    }

    /// One that [`Self::open`] cannot give as a file.
    pub fn pipe(&self, name: &[u8]) -> Option<Box<dyn Descriptor>> {
        self.descriptor(name).filter(|open| open.file().is_none()).map(Descriptor::duplicate)
    }

    /// Stdin, if it is a file. A here-document has no name, and stands for the pipe that bash would make.
    pub fn stdin_file(&self) -> Option<&File> {
        let is_named = |found: Metadata| found.is_file() && found.nlink() > 0;
        self.descriptor(b"/dev/fd/0")?.file().filter(|file| metadata_of(file).is_ok_and(is_named))
    }

    /// The identity of stdout, if it is a file.
    pub fn stdout_file(&self) -> Option<(u64, u64)> {
        let found = metadata_of(self.descriptors.get(&1)?.file()?).ok()?;
        found.is_file().then(|| identity(&found))
    }

    pub fn stat(&self, name: &[u8], follow: bool) -> io::Result<Metadata> {
        if let Some(open) = self.descriptor(name) {
            return open.file().map_or_else(fifo::metadata_of_any, metadata_of);
        }
        let path = self.named(name)?;
        if follow { self.root.metadata(path) } else { self.root.symlink_metadata(path) }
    }

    /// An empty name would otherwise mean the working directory.
    fn named(&self, name: &[u8]) -> io::Result<PathBuf> {
        if name.is_empty() { Err(Errno::NOENT.into()) } else { Ok(self.path(name)) }
    }

    pub fn is_dir(&self, name: &[u8]) -> bool {
        self.stat(name, true).is_ok_and(|found| found.is_dir())
    }

    /// In the directory's own order, as GNU's tools walk it.
    pub fn list(&self, name: &[u8]) -> io::Result<Vec<(Vec<u8>, FileType)>> {
        let entries = self.root.read_dir(self.path(name))?;
        Ok(entries
            .into_iter()
            .map(|entry| (entry.name.into_encoded_bytes(), entry.file_type))
            .collect())
    }

    /// For a walk that follows links, and would go round until the path is too long.
    pub fn refuse_loop(&self, name: &[u8]) -> Result {
        let id = |name| self.stat(name, true).ok().as_ref().map(identity);
        let is_link = self.stat(name, false).is_ok_and(|found| found.is_symlink());
        let mut above = memchr::memchr_iter(b'/', name).filter_map(|slash| id(&name[..slash]));
        refuse_if(is_link && above.any(|dir| Some(dir) == id(name)), "a loop of symbolic links")
    }

    pub fn link_target(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(guest_bytes(&self.root.read_link(self.path(name))?).into())
    }

    pub fn open(&self, name: &[u8], options: OpenOptions) -> io::Result<File> {
        if let Some(open) = self.descriptor(name) {
            return open.file().ok_or(Errno::SPIPE)?.try_clone();
        }
        let options = OpenOptions { mode: options.mode & !self.umask, ..options };
        let file =
            fifo::open_awaiting_reader(self.root, &self.named(name)?, &options, self.heed_signals)?;
        fifo::make_blocking(&file, options.append)?;
        Ok(file)
    }

    pub fn create_new(&self, name: &[u8], mode: u32) -> io::Result<File> {
        self.open(
            name,
            OpenOptions { write: true, create_new: true, mode, ..OpenOptions::default() },
        )
    }

    /// Gives `name` the times and the mode of `original`.
    pub fn preserve(&self, original: &Metadata, name: &[u8]) -> io::Result<()> {
        self.root.set_times(self.path(name), original.accessed().ok(), original.modified().ok())?;
        self.root.set_permissions(self.path(name), original.mode())
    }

    pub fn create_dirs(&self, name: &[u8]) -> io::Result<()> {
        if self.is_dir(name) {
            return Ok(());
        }
        let path = self.named(name)?;
        if self.stat(dir_name(name), true).is_err() && dir_name(name) != name {
            self.create_dirs(dir_name(name))?;
        }
        self.root
            .create_dir(path, 0o777 & !self.umask)
            .or_else(|error| if self.is_dir(name) { Ok(()) } else { Err(error) })
    }
}

pub fn identity(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

pub fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    let separator: &[u8] = if dir.is_empty() || dir.ends_with(b"/") { b"" } else { b"/" };
    [dir, separator, name].concat()
}

pub fn trim_slashes(mut name: &[u8]) -> &[u8] {
    while let [_, .., b'/'] = name {
        name = &name[..name.len() - 1];
    }
    name
}

/// How GNU's tree walkers spell the directory that they start from.
pub fn with_one_slash(name: &[u8]) -> &[u8] {
    &name[..name.len().min(trim_slashes(name).len() + 1)]
}

pub fn base_name(name: &[u8]) -> &[u8] {
    match trim_slashes(name) {
        b"/" => b"/",
        name => name.rsplit(|&byte| byte == b'/').next().unwrap_or(name),
    }
}

/// The path and each directory above it.
pub fn lineage(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|slash| &path[..slash]).chain([path])
}

pub fn dir_name(name: &[u8]) -> &[u8] {
    match memchr::memrchr(b'/', trim_slashes(name)) {
        None => b".",
        Some(0) => b"/",
        Some(slash) => trim_slashes(&name[..slash]),
    }
}
