//! A job or a file action, and which guarded files it can and may write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runward_guard::{SETTINGS, Unlocked};

use super::Scope;
use super::guarded::Kind;

/// What keeps a writer from the workspace's own guarded files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locks {
    None,
    /// Mounts, which can only cover what exists.
    Existing,
    /// Rules for the names of the workspace's own settings, whether or not those exist.
    Names,
    Both,
}

impl Locks {
    pub(super) fn has_names(self) -> bool {
        matches!(self, Self::Names | Self::Both)
    }
}

#[derive(Clone)]
pub struct Writer {
    pub id: String,
    /// Its jobs share a sandbox, and so their locks.
    pub session: String,
    pub locks: Locks,
    pub unlocked: Unlocked,
    /// What the owner has let it write.
    pub permitted: Vec<PathBuf>,
    /// The owner has let it write hooks and git's config.
    pub may_configure_git: bool,
    /// Called on another thread when something was set aside and the writer is not over. It must not block.
    pub alert: Option<Arc<dyn Fn() + Send + Sync>>,
    locked: BTreeSet<PathBuf>,
    /// The batches that it has yet to hear of.
    pub(super) batches: BTreeSet<String>,
    /// Its command has ended, and only background processes are left.
    pub(super) is_over: bool,
}

impl Writer {
    pub fn new(id: String, session: String, locks: Locks) -> Self {
        Self {
            id,
            session,
            locks,
            unlocked: Unlocked::default(),
            permitted: Vec::new(),
            may_configure_git: false,
            alert: None,
            locked: BTreeSet::new(),
            batches: BTreeSet::new(),
            is_over: false,
        }
    }

    /// Notes that the sandbox has locked these, apart from the kinds that are unlocked for this writer.
    pub(super) fn lock<'a>(
        &mut self,
        lockable: impl Iterator<Item = (&'a PathBuf, &'a Kind)>,
        scope: &Scope,
    ) {
        let (locks, unlocked) = (self.locks, self.unlocked);
        let holds = move |kind: Kind| {
            !unlocked.opens(kind.class()) && (kind != Kind::Config || !unlocked.hooks)
        };
        let has_existing = matches!(locks, Locks::Existing | Locks::Both);
        self.locked = lockable
            .filter(|(_, kind)| has_existing && holds(**kind))
            .map(|(path, _)| path.clone())
            .collect();
        if locks.has_names() && holds(Kind::Setting) {
            self.locked.extend(SETTINGS.map(|name| scope.workspace.join(name)));
        }
    }

    pub(super) fn cannot_write(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.locked.contains(above))
    }

    pub(super) fn may_write(&self, path: &Path, kind: Kind) -> bool {
        self.may_configure_git && kind != Kind::Setting
            || self.permitted.iter().any(|permitted| path.starts_with(permitted))
    }

    pub(super) fn needs_grace(&self) -> bool {
        !self.unlocked.is_nothing() && !self.is_over
    }

    /// A job with unlocked files has mounts of its own, which later locks do not reach.
    pub(super) fn gets_locks_of(&self, later: &Self) -> bool {
        self.session == later.session && later.locks != Locks::None && self.unlocked.is_nothing()
    }
}
