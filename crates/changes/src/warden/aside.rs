//! Keeps what was set aside in the state directory, until the owner says yes or it expires.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::Instant;

use runward_os::{Durability, create_private_dir, private_file, replace_file};
use runward_protocol::random_id;
use serde::{Deserialize, Serialize};

use super::disk::{Content, Disk, Form, read_file};
use crate::redact::Redactor;
use crate::version::now_ns;

const MANIFEST: &str = "manifest";
const MAX_EXCERPT_BYTES: usize = 400;

/// Changes that one question covers.
#[derive(Clone, Debug)]
pub struct SetAside {
    pub id: String,
    /// Where the files are kept.
    pub directory: PathBuf,
    /// Each path, and the start of what was to be there.
    pub files: Vec<(PathBuf, String)>,
    /// A yes puts every one of them in place. Otherwise the command has to run again.
    pub is_whole: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Write(Form),
    /// Entries for the end of a git config.
    Append,
    Remove,
    /// It could not be copied, or was built up in pieces of which each was taken away.
    Unknown,
}

#[derive(Serialize, Deserialize)]
struct Held {
    path: PathBuf,
    change: Change,
    /// The names of its copies, the last being the one that counts, and whether secrets were cut out of each.
    copies: Vec<(String, bool)>,
    #[serde(skip)]
    excerpt: String,
    /// The file itself, which its writer may not have finished.
    #[serde(skip)]
    original: Option<File>,
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub id: String,
    held: Vec<Held>,
    /// Somebody has been told of it, so it may not grow.
    pub is_sealed: bool,
    /// In nanoseconds since the epoch.
    pub sealed_ns: i64,
    #[serde(skip, default = "Instant::now")]
    pub changed: Instant,
    #[serde(skip)]
    directory: PathBuf,
}

impl Batch {
    pub fn new(parent: &Path) -> Self {
        let (id, changed) = (random_id("", 8), Instant::now());
        Self {
            directory: parent.join(&id),
            id,
            held: Vec::new(),
            is_sealed: false,
            sealed_ns: 0,
            changed,
        }
    }

    pub fn load(directory: &Path) -> Option<Self> {
        let batch = rmp_serde::from_slice(&std::fs::read(directory.join(MANIFEST)).ok()?).ok()?;
        Some(Self { directory: directory.to_owned(), ..batch })
    }

    /// On success the change is on the disk, and may be taken out of the workspace.
    pub fn add(
        &mut self,
        path: &Path,
        (change, bytes): (Change, &[u8]),
        original: Option<File>,
        redactor: &Redactor,
    ) -> io::Result<()> {
        self.changed = Instant::now();
        let earlier = self.held.iter().position(|held| held.path == path);
        let earlier = earlier.map(|position| self.held.remove(position));
        let mut held = Held {
            path: path.to_owned(),
            change,
            copies: Vec::new(),
            excerpt: String::new(),
            original,
        };
        let mut bytes = bytes.to_vec();
        if let Some(earlier) = earlier {
            let before = self.read(&earlier, redactor).unwrap_or_default();
            match (earlier.change, change) {
                (Change::Append, Change::Append) if before.ends_with(&bytes) => bytes = before,
                (Change::Append, Change::Append) => bytes = [before, bytes].concat(),
                (Change::Write(_), Change::Write(_)) if before != bytes => {
                    held.change = Change::Unknown
                }
                (Change::Unknown, _) => held.change = Change::Unknown,
                _ => {}
            }
            held.copies = earlier.copies;
        }
        let copied = self.copy(&mut held, &bytes, redactor);
        if copied.is_err() {
            held.change = Change::Unknown;
        }
        self.held.push(held);
        copied.and_then(|()| self.save())
    }

    pub fn seal(&mut self, redactor: &Redactor) -> SetAside {
        if !std::mem::replace(&mut self.is_sealed, true) {
            self.sealed_ns = now_ns();
            for mut held in std::mem::take(&mut self.held) {
                if let Some(Content { form, bytes: Some(bytes), .. }) =
                    held.original.take().and_then(read_again)
                    && self.copy(&mut held, &bytes, redactor).is_ok()
                    && held.change != Change::Unknown
                {
                    held.change = Change::Write(form);
                }
                self.held.push(held);
            }
            let _ = self.save();
        }
        SetAside {
            id: self.id.clone(),
            directory: self.directory.clone(),
            files: self.held.iter().map(|held| (held.path.clone(), held.excerpt.clone())).collect(),
            is_whole: self.held.iter().all(|held| held.change != Change::Unknown),
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.held.iter().map(|held| held.path.clone()).collect()
    }

    /// Makes the changes after all, and forgets them.
    pub fn apply(self, disk: &mut Disk, redactor: &Redactor) -> io::Result<()> {
        for held in &self.held {
            let bytes = || self.read(held, redactor);
            match held.change {
                Change::Write(form) => disk.write(&held.path, form, &bytes()?)?,
                Change::Append => {
                    let status = disk.status(&held.path)?;
                    let Content { form, bytes: present, .. } = disk.read(&held.path, &status);
                    let present = present.ok_or(io::ErrorKind::InvalidData)?;
                    disk.write(
                        &held.path,
                        form,
                        &[present.trim_ascii_end(), b"\n", &bytes()?].concat(),
                    )?;
                }
                Change::Remove => _ = disk.remove(&held.path),
                Change::Unknown => {}
            }
        }
        if self.held.iter().any(|held| held.change == Change::Unknown) {
            return std::fs::remove_file(self.directory.join(MANIFEST));
        }
        runward_os::remove_tree(&self.directory)
    }

    fn copy(&self, held: &mut Held, bytes: &[u8], redactor: &Redactor) -> io::Result<()> {
        let text = String::from_utf8_lossy(bytes);
        let shown = redactor.secrets.mask(&text);
        held.excerpt = match held.change {
            Change::Remove => "(removed)".into(),
            _ => shown[..shown.floor_char_boundary(MAX_EXCERPT_BYTES)].to_owned(),
        };
        if !held.copies.is_empty() && self.read(held, redactor).is_ok_and(|last| last == bytes) {
            return Ok(());
        }
        let name = held.path.file_name().unwrap_or_default().to_string_lossy();
        let (name, cut) = (format!("{}-{name:.100}", random_id("", 4)), redactor.cut(bytes));
        create_private_dir(&self.directory)?;
        let content = cut.as_deref().unwrap_or(bytes);
        replace_file(&self.directory.join(&name), content, private_file(), Durability::Cached)?;
        held.copies.push((name, cut.is_some()));
        Ok(())
    }

    fn read(&self, held: &Held, redactor: &Redactor) -> io::Result<Vec<u8>> {
        let (name, is_cut) = held.copies.last().ok_or(io::ErrorKind::NotFound)?;
        let bytes = std::fs::read(self.directory.join(name))?;
        match is_cut {
            true => {
                redactor.paste(&bytes).ok_or_else(|| io::Error::other("a secret in it is gone"))
            }
            false => Ok(bytes),
        }
    }

    fn save(&self) -> io::Result<()> {
        let manifest = rmp_serde::to_vec_named(self).map_err(io::Error::other)?;
        replace_file(&self.directory.join(MANIFEST), &manifest, private_file(), Durability::Cached)
    }
}

fn read_again(mut file: File) -> Option<Content> {
    file.rewind().ok()?;
    let status = runward_workspace::FileStatus::of(&runward_workspace::metadata_of(&file).ok()?);
    read_file(&file, status.mode).ok()
}
