//! Files as they will be, in memory.

use std::path::PathBuf;

use encoding_rs::Encoding;
use runward_protocol::{Error, Result};

use super::disk::{MAX_FILE_BYTES, spare_name, stamp};
use super::manifest::{Entry, Manifest};
use super::{Attributes, Change, Original, form};
use crate::Workspace;
use crate::failure::{bad_path, read_only};
use crate::masking::{check_markers, count_markers};
use crate::paths::same_path;
use crate::root::Last;
use crate::text::narrow;

/// A file counts once for each time that the diff names it.
const MAX_HANDLED_BYTES: usize = 256 << 20;

pub(crate) enum Content {
    AsFound,
    New(Vec<u8>),
    Removed,
}

pub(crate) struct File {
    /// Free of links: from the top of the workspace, or else absolute.
    pub path: String,
    pub original: Option<Original>,
    pub content: Content,
    /// `None` gives those of a new file.
    pub attributes: Option<Attributes>,
    pub executable: Option<bool>,
    pub renamed_from: Option<String>,
    /// With one, the old and the new content are held as UTF-8, and `encoded` is what is written.
    pub encoding: Option<&'static Encoding>,
    encoded: Option<Vec<u8>>,
    /// It is written in place, since the sandbox would lose sight of a new file.
    pub is_held: bool,
    /// The deepest directory above it that exists.
    staging_dir: PathBuf,
}

impl File {
    pub fn exists(&self) -> bool {
        match self.content {
            Content::AsFound => self.original.is_some(),
            Content::New(_) => true,
            Content::Removed => false,
        }
    }

    /// `None` also for a link and for a file over the limit.
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.content {
            Content::AsFound => self.original_bytes(),
            Content::New(bytes) => Some(bytes),
            Content::Removed => None,
        }
    }

    /// The new content as it goes to the disk.
    pub fn stored_bytes(&self) -> Option<&[u8]> {
        self.encoded.as_deref().or(self.bytes())
    }

    /// Refuses what a command could not do to the file, and encodes its text.
    fn seal(&mut self) -> Result<()> {
        let before = self.original.as_ref().and_then(|original| original.attributes.as_ref());
        match (&self.content, self.encoding) {
            (Content::Removed, _) if self.is_held => {
                return Err(bad_path(
                    &self.path,
                    "is held by the sandbox: remove it with a command",
                ));
            }
            (Content::New(_), _) if before.is_some_and(Attributes::is_read_only) => {
                return Err(read_only(&self.path));
            }
            (Content::New(text), Some(encoding)) => {
                let problem = format!("is in {}, which cannot hold the new text", encoding.name());
                let encoded = form::encode(text, encoding);
                self.encoded = Some(encoded.ok_or_else(|| bad_path(&self.path, &problem))?);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn original_bytes(&self) -> Option<&[u8]> {
        self.original.as_ref()?.bytes.as_deref()
    }

    pub fn editable_bytes(&self) -> Result<&[u8]> {
        self.bytes().ok_or_else(|| match self.attributes {
            None => bad_path(&self.path, "is a link: move it with a command"),
            Some(_) => Error::too_large(
                format!("{}: an edited file holds at most {} MiB", self.path, MAX_FILE_BYTES >> 20),
                "Change it with a command, such as `sed`.",
            ),
        })
    }

    /// The file among `files` that this one was renamed from.
    pub fn source_in<'a>(&self, files: &'a [Self]) -> Option<&'a Self> {
        files.iter().find(|other| Some(&other.path) == self.renamed_from.as_ref())
    }

    pub fn differs(&self) -> bool {
        let was_executable = self.attributes.as_ref().is_some_and(|old| old.mode & 0o100 != 0);
        self.exists() != self.original.is_some()
            || self.bytes() != self.original_bytes()
            || self.executable.is_some_and(|wanted| wanted != was_executable)
    }
}

pub(crate) struct Draft<'a> {
    pub workspace: &'a Workspace,
    pub files: Vec<File>,
    handled_bytes: usize,
}

impl<'a> Draft<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, files: Vec::new(), handled_bytes: 0 }
    }

    /// The index in `files` of what `path` names, whether or not it exists.
    pub fn open(&mut self, path: &str, last: Last) -> Result<usize> {
        let place = self.workspace.locate_writable(path, last)?;
        let resolved = place
            .path
            .to_str()
            .ok_or_else(|| bad_path(path, "leads to a name that is not UTF-8"))?;
        // A file that is yet to be made has no stored name to settle its spelling.
        let is_same = |file: &File| {
            file.path == resolved
                || (file.original.is_none()
                    && same_path(file.path.as_ref(), &place.path)
                    && place.metadata().is_err())
        };
        let index = self.files.iter().position(is_same).unwrap_or(self.files.len());
        if index == self.files.len() {
            let mut original = Original::load(&place, path)?;
            let bytes = original.as_mut().and_then(|original| original.bytes.as_mut());
            let encoding =
                self.workspace.legacy_encoding.zip(bytes).and_then(|(encoding, bytes)| {
                    *bytes = form::decode(bytes, encoding)?;
                    Some(encoding)
                });
            self.files.push(File {
                path: resolved.to_owned(),
                attributes: original.as_ref().and_then(|original| original.attributes.clone()),
                original,
                encoding,
                encoded: None,
                is_held: self.workspace.is_held(&place),
                content: Content::AsFound,
                executable: None,
                renamed_from: None,
                staging_dir: place.dir_path().to_owned(),
            });
        }
        self.handled_bytes += self.files[index].bytes().map_or(0, <[u8]>::len);
        if self.handled_bytes > MAX_HANDLED_BYTES {
            let message =
                format!("an edit handles at most {} MiB of files", MAX_HANDLED_BYTES >> 20);
            return Err(Error::too_large(message, "Split it into several edits."));
        }
        Ok(index)
    }

    pub fn finish(mut self) -> Result<Change> {
        self.files.retain(|file| match file.content {
            Content::AsFound => false,
            Content::New(_) => true,
            Content::Removed => file.original.is_some(),
        });
        self.files.iter().try_for_each(|file| self.check_markers(file))?;
        self.files.iter_mut().try_for_each(File::seal)?;
        let prefix = spare_name();
        let entries = self.files.iter().enumerate().map(|(index, file)| Entry {
            path: file.path.clone(),
            staged: file.staging_dir.join(format!("{prefix}-{index}")),
            before: file.original.as_ref().map(|original| original.stamp.clone()),
            after: file.stored_bytes().map(stamp),
        });
        let manifest = Manifest { entries: entries.collect() };
        Ok(Change { workspace: self.workspace.clone(), files: self.files, manifest })
    }

    fn check_markers(&self, file: &File) -> Result<()> {
        let secrets = &self.workspace.secrets;
        if secrets.variables().is_empty() {
            return Ok(());
        }
        let source = file.source_in(&self.files);
        let [old, new] = [source.unwrap_or(file).original_bytes(), file.bytes()]
            .map(|bytes| bytes.and_then(narrow).unwrap_or_default());
        secrets.variables().iter().try_for_each(|(name, _)| {
            check_markers(secrets, name, count_markers(name, &new), &old, &file.path)
        })
    }
}
