//! Reads and writes guarded files by absolute path. No link is followed, since a command may have put it there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use runward_workspace::{
    Dir, FileStatus, FileType, OpenOptions, guest_bytes, guest_path, set_mode,
};
use serde::{Deserialize, Serialize};

use crate::paths::Opener;
use crate::version::{Digest, Version, digest};

/// Marks a file that was renamed where it lay. No tool reads such a name.
pub const ASIDE_MARK: &str = ".set-aside-";
const MAX_FILE_BYTES: u64 = 4 << 20;
const OWNER_ACCESS: u32 = 0o700;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    File {
        mode: u32,
    },
    Link,
    /// Too large, unreadable, or neither a file nor a link.
    Other,
}

/// What is at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub form: Form,
    pub digest: Digest,
    /// These are never stored, since settings often hold tokens.
    #[serde(skip)]
    pub bytes: Option<Vec<u8>>,
}

impl Content {
    pub fn new(form: Form, bytes: Vec<u8>) -> Self {
        Self { form, digest: digest(&bytes), bytes: Some(bytes) }
    }

    /// Equal for two contents that a tool would treat alike.
    pub fn fingerprint(&self) -> Digest {
        self.digest
            ^ match self.form {
                Form::File { mode } => u128::from(mode & 0o100 != 0),
                Form::Link => 2,
                Form::Other => 3,
            }
    }
}

pub struct Disk(Opener);

impl Disk {
    pub fn new() -> io::Result<Self> {
        Opener::new(Path::new("/")).map(Self)
    }

    pub fn status(&mut self, path: &Path) -> io::Result<FileStatus> {
        self.at(path, |dir, name| dir.status(name))
    }

    pub fn list(&mut self, path: &Path) -> io::Result<Dir> {
        self.at(path, |dir, name| dir.enter_to_list(name))
    }

    pub fn open(&mut self, path: &Path) -> io::Result<File> {
        self.at(path, |dir, name| dir.open(name, &OpenOptions::default()))
    }

    /// Gives the owner's rights to a directory back. A command can take them away, to keep its files out of sight.
    pub fn unlock(&mut self, directory: &Path) {
        let _ = self.at(directory, |dir, name| {
            let status = dir.status(name)?;
            let is_locked =
                status.file_type() == FileType::Directory && !status.mode & OWNER_ACCESS != 0;
            if is_locked { dir.set_mode(name, status.mode & 0o7777 | OWNER_ACCESS) } else { Ok(()) }
        });
    }

    pub fn read(&mut self, path: &Path, status: &FileStatus) -> Content {
        let read = match status.file_type() {
            FileType::Symlink => self.at(path, |dir, name| {
                Ok(Content::new(Form::Link, guest_bytes(&dir.read_link(name)?).into_owned()))
            }),
            FileType::RegularFile => self.open(path).and_then(|file| read_file(&file, status.mode)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        };
        let unread = |_| Content {
            form: Form::Other,
            digest: Version::of(status).stamp.into(),
            bytes: None,
        };
        read.unwrap_or_else(unread)
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.unlock(path.parent().unwrap_or(path));
        self.at(path, |dir, name| dir.remove_file(name))
    }

    pub fn rename_aside(&mut self, path: &Path, id: &str) -> io::Result<()> {
        self.unlock(path.parent().unwrap_or(path));
        self.at(path, |dir, name| {
            let aside = format!("{}{ASIDE_MARK}{id}", name.to_string_lossy());
            dir.rename(name, dir, aside.as_ref())
        })
    }

    /// Puts a new file there, so that a command which has the old one open can no longer reach the path.
    pub fn write(&mut self, path: &Path, form: Form, bytes: &[u8]) -> io::Result<()> {
        let missing: Vec<_> =
            path.ancestors().skip(1).take_while(|it| self.status(it).is_err()).collect();
        missing
            .into_iter()
            .rev()
            .try_for_each(|it| self.at(it, |dir, name| dir.create_dir(name, 0o777)))?;
        self.unlock(path.parent().unwrap_or(path));
        self.at(path, |dir, name| {
            let draft = format!("{ASIDE_MARK}{}", runward_protocol::random_id("", 8));
            let written = match form {
                Form::File { mode } => {
                    let options = OpenOptions {
                        write: true,
                        create_new: true,
                        mode: 0o600,
                        ..Default::default()
                    };
                    let mut file = dir.open(draft.as_ref(), &options)?;
                    file.write_all(bytes).and_then(|()| set_mode(&file, mode))
                }
                _ => dir.symlink(&guest_path(bytes), draft.as_ref()),
            };
            let placed = written.and_then(|()| dir.rename(draft.as_ref(), dir, name));
            placed.inspect_err(|_| _ = dir.remove_file(draft.as_ref()))
        })
    }

    fn at<T>(
        &mut self,
        path: &Path,
        act: impl FnOnce(&Dir, &std::ffi::OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let bytes = guest_bytes(path);
        let (dir, name) = self.0.locate(&bytes)?;
        act(&dir, &name)
    }
}

pub fn read_file(file: &File, mode: u32) -> io::Result<Content> {
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(Content::new(Form::File { mode: mode & 0o777 }, bytes))
}
