//! One guarded file. These types are stored with the trusted files.

use std::path::PathBuf;

use runward_guard::Class;
use serde::{Deserialize, Serialize};

use super::disk::Content;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Setting,
    Hook,
    /// A repository's config, in which only the risky entries are guarded.
    Config,
    /// Any other file that git obeys: an included config, or a pointer to a git directory.
    Pointer,
}

impl Kind {
    pub fn class(self) -> Class {
        match self {
            Self::Setting => Class::Setting,
            Self::Hook | Self::Pointer => Class::Hook,
            Self::Config => Class::GitConfig,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guarded {
    pub kind: Kind,
    pub content: Content,
    /// It belongs to the workspace's own project or repository, and not to one further down.
    pub is_own: bool,
    /// The config or link that made it a guarded file.
    #[serde(skip)]
    pub named_by: Option<PathBuf>,
}
