//! The file actions' shared state, and how they reach a file.

use std::fs::File;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use runward_output::{CodePage, Secrets};
use runward_protocol::Result;

use crate::failure::{AtPath, bad_path};
use crate::platform::name_problem;
use crate::root::{Edge, Last, Place, Rights, Root};
use crate::{Errno, Metadata, OpenOptions, metadata_of};

/// Paths are relative to the workspace, or absolute. One that leads out of the root's reach is refused.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub(crate) root: Root,
    pub(crate) secrets: Secrets,
    /// What the owner has said that text is in, where it is not UTF-8.
    pub(crate) legacy_encoding: Option<&'static Encoding>,
}

impl Workspace {
    pub fn new(root: Root, secrets: Secrets) -> Self {
        Self { root, secrets, legacy_encoding: None }
    }

    #[must_use]
    pub fn decoding(self, code_page: Option<CodePage>) -> Self {
        Self { legacy_encoding: code_page.and_then(CodePage::web_encoding), ..self }
    }

    /// A directory's path as commands know it, with no link in it.
    pub fn directory(&self, path: &str) -> Result<PathBuf> {
        let place = self.locate(path, Last::Follow)?;
        if !place.metadata().at(path)?.is_dir() {
            return Err(Errno::NOTDIR).at(path);
        }
        Ok(self.root.path().join(place.path).components().collect())
    }

    /// Whether what is at this link-free path may be changed or replaced.
    pub fn may_change(&self, path: &Path) -> bool {
        self.root.check_entry(path).is_ok()
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// A regular file, as it is: secrets are not masked.
    pub fn open_raw(&self, path: &str) -> Result<File> {
        open_regular(&self.locate(path, Last::Follow)?, path)
    }

    pub(crate) fn locate(&self, path: &str, last: Last) -> Result<Place> {
        if path.is_empty() {
            return Err(bad_path("\"\"", "is empty"));
        }
        let place =
            self.root.walk(&self.root.expand(path).at(path)?, last, Edge::Refuse).at(path)?;
        if self.is_in_owners_home(&place, path) {
            return Err(Errno::XDEV).at(path);
        }
        let problem = place.missing.iter().chain([&place.name]).find_map(|name| name_problem(name));
        match problem {
            Some(problem) => Err(bad_path(path, &format!("cannot be used: {problem}"))),
            None => Ok(place),
        }
    }

    /// The session's home stands where the owner's does. A path that does not begin with `~` means the owner's, unless
    /// a command has made that file.
    fn is_in_owners_home(&self, place: &Place, path: &str) -> bool {
        let is_spelt_out = !path.starts_with(['~', '$']);
        let home = (is_spelt_out && self.root.rights_outside(&place.path) == Some(Rights::StandIn))
            .then(|| self.root.expand("~").ok());
        home.flatten().is_some_and(|home| match place.path == home {
            true => home != Path::new(path),
            false => place.path.starts_with(&home) && place.metadata().is_err(),
        })
    }

    pub(crate) fn is_held(&self, place: &Place) -> bool {
        self.root.rights_outside(&place.path) == Some(Rights::WriteInPlace)
    }

    /// For a change that would take the file's name from it.
    pub(crate) fn refuse_held(&self, place: &Place, path: &str) -> Result<()> {
        match self.is_held(place) {
            true => Err(bad_path(path, "is held by the sandbox: use write_file, or a command")),
            false => Ok(()),
        }
    }

    /// Where a file may be put.
    pub(crate) fn locate_writable(&self, path: &str, last: Last) -> Result<Place> {
        let place = self.locate(path, last)?;
        self.root.check_entry(&place.path).at(path)?;
        if place.wants_directory {
            return Err(Errno::ISDIR).at(path);
        }
        Ok(place)
    }
}

pub(crate) fn open_regular(place: &Place, path: &str) -> Result<File> {
    let check = |found: Metadata| match found {
        _ if found.is_file() => Ok(()),
        _ if found.is_dir() => Err(Errno::ISDIR).at(path),
        _ => Err(bad_path(path, "is not a regular file")),
    };
    // Before, because merely opening a FIFO or device can act on it; after, because the name may have been swapped.
    check(place.metadata().at(path)?)?;
    let file = place.open(&OpenOptions::default()).at(path)?;
    check(metadata_of(&file).at(path)?)?;
    Ok(file)
}
