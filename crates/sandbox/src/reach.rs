//! What a sandbox lets commands do at a path, judged by the path's text alone, so that no answer depends on a file.

use std::path::Path;

use runward_protocol::SandboxLevel;

use crate::profile::{PROVIDED, SYSTEM_DIRECTORIES};
use crate::{Access, Grant, Profile};

/// Of `/proc`, `/dev` and `/sys`, each level shows some and has its own version of the rest.
pub(crate) const KERNEL_DIRECTORIES: [&str; 3] = ["/proc", "/dev", "/sys"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It is there as it is outside.
    Write,
    Read,
    /// Read-only, and never opened.
    System,
    /// Commands find the session's own directory there, and not the owner's.
    Private,
    Nothing,
}

impl Profile {
    /// `path` is absolute and has no dots. `opened` is what the owner has added to the view.
    pub fn reach(&self, opened: &[Grant], path: &Path) -> Reach {
        let alias = self
            .view
            .aliases
            .iter()
            .find_map(|(known_as, real)| Some(real.join(path.strip_prefix(known_as).ok()?)));
        let path = alias.as_deref().unwrap_or(path);
        let is_in = |outer: &Path| path.starts_with(outer);
        let granted = self
            .view
            .grants
            .iter()
            .chain(opened)
            .filter(|it| is_in(&it.path))
            .map(|it| it.access)
            .max();
        let is_full = self.level == SandboxLevel::Full;
        match granted {
            _ if is_in(&self.workspace) || is_in(&self.private_dir) && !is_full => Reach::Write,
            _ if is_in(&self.logs_inside()) => Reach::System,
            None if self.image().is_some() => Reach::Write,
            _ if self.view.hidden.iter().any(|it| is_in(it)) => Reach::Nothing,
            Some(Access::Write) => Reach::Write,
            Some(Access::Layered) if is_full => Reach::Write,
            Some(_) => Reach::Read,
            None if SYSTEM_DIRECTORIES.iter().any(|it| is_in(it.as_ref())) => Reach::System,
            None if KERNEL_DIRECTORIES.iter().any(|it| is_in(it.as_ref())) => Reach::Write,
            None if is_full && is_in(PROVIDED.as_ref()) => Reach::Write,
            None if is_full
                && [self.home_inside(), "/tmp".as_ref(), "/var/tmp".as_ref()]
                    .into_iter()
                    .any(is_in) =>
            {
                Reach::Private
            }
            None => Reach::Nothing,
        }
    }
}
