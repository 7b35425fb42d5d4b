//! The working directory, which a process keeps by handle and this shell by path.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use runward_workspace::{MetadataExt, OpenOptions, guest_bytes, guest_path, metadata_of};

use crate::Bytes;
use crate::flow::Outcome;
use crate::shell::Shell;

#[derive(Clone)]
pub enum CwdState {
    /// The workspace itself, which cannot be moved or removed.
    Fixed,
    /// Which directory the path led to when the shell entered it.
    Entered {
        identity: (u64, u64),
        /// Keeps a new directory from getting the same inode. On Windows it would also keep this one from being removed.
        handle: Option<Arc<File>>,
    },
    /// The path now names nothing.
    Removed,
}

impl Shell {
    /// `path` has no links.
    pub fn set_cwd(&mut self, path: PathBuf) {
        self.cwd = path;
        let identity = self.cwd.parent().and_then(|_| self.identity_of_cwd());
        self.cwd_state = identity.map_or(CwdState::Fixed, |identity| {
            let open = || self.root.open_file(&self.cwd, &OpenOptions::default()).ok();
            CwdState::Entered { identity, handle: cfg!(unix).then(open).flatten().map(Arc::new) }
        });
    }

    pub fn is_cwd_removed(&self) -> bool {
        matches!(self.cwd_state, CwdState::Removed)
    }

    /// On a host, `..` still leads out of a directory that was removed.
    pub fn refuse_climbing(&self, names: &[Bytes]) -> Outcome<()> {
        let climbs = |name: &Bytes| name == b".." || name.starts_with(b"../");
        self.refuse_if(
            self.is_cwd_removed() && names.iter().any(climbs),
            "`..` from a directory that was removed",
        )
    }

    fn identity_of_cwd(&self) -> Option<(u64, u64)> {
        self.root.metadata(&self.cwd).ok().map(|found| (found.dev(), found.ino()))
    }

    /// Around each program and before a redirection, so that relative names never reach another directory of the same name.
    pub fn check_directory(&mut self, ran_mv: bool) -> Outcome<()> {
        let CwdState::Entered { identity, handle } = &self.cwd_state else { return Ok(()) };
        if self.identity_of_cwd() == Some(*identity) {
            return Ok(());
        }
        // Only Linux is known to count a removed directory's links down to 0.
        let is_linked = |file: &Arc<File>| metadata_of(file).is_ok_and(|found| found.nlink() > 0);
        let has_moved =
            ran_mv || (cfg!(target_os = "linux") && handle.as_ref().is_some_and(is_linked));
        // As in a removed directory, no relative name is found until the next `cd`.
        self.cwd = guest_path(&[&guest_bytes(&self.cwd)[..], b" (deleted)"].concat()).into_owned();
        self.cwd_state = CwdState::Removed;
        self.refuse_if(has_moved, "going on after its working directory has moved")
    }
}
