//! The classes of guarded files, whose locks are lifted together.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    /// Hooks, and the files that git's config includes.
    Hook,
    /// An agent's or an editor's.
    Setting,
    /// A repository's config. Under its lock, git can still change the harmless entries.
    GitConfig,
}

/// The locks that are lifted for one job. What the job then writes is still set aside, unless the owner has said yes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unlocked {
    /// This lets `core.hooksPath` into a locked config too.
    pub hooks: bool,
    pub settings: bool,
    pub git_config: bool,
}

impl Unlocked {
    pub fn opens(self, class: Class) -> bool {
        match class {
            Class::Hook => self.hooks,
            Class::Setting => self.settings,
            Class::GitConfig => self.git_config,
        }
    }

    pub fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}
