//! The directories in which a session's commands leave files, and the layers below each.

use std::path::{Path, PathBuf};

use runward_protocol::SandboxLevel;

use crate::{Access, Profile};

pub const WORKSPACE_TREE: &str = "workspace";
pub(crate) const ROOT_TREE: &str = "root";
/// The trees of a session that has no image, which stand alone and so can be copied.
pub const WHOLE_TREES: [&str; 3] = [WORKSPACE_TREE, "home", "tmp"];

/// A directory in which a session's commands leave files.
pub struct Tree {
    pub name: String,
    /// Holds what they have written. With an overlay, that is its upper layer.
    pub own: PathBuf,
    /// What it started as, from a snapshot or an image's working directory.
    pub lower: Option<PathBuf>,
    /// The image or the host's cache that shows through, and that no snapshot holds.
    pub below: Option<PathBuf>,
}

impl Profile {
    /// Where the server has the workspace, or what the session has changed of it.
    pub fn workspace_dir(&self) -> PathBuf {
        if self.is_relocated() {
            self.private_dir.join(WORKSPACE_TREE)
        } else {
            self.workspace.clone()
        }
    }

    /// All that a snapshot holds.
    pub fn trees(&self) -> Vec<Tree> {
        let caches = self.view.grants.iter().filter(|it| it.access == Access::Layered);
        let caches = caches.filter(|_| self.level == SandboxLevel::Full);
        self.main_trees().chain(caches.map(|grant| self.cache_tree(&grant.path))).collect()
    }

    /// The trees that file actions reach through an overlay, in the order in which their handles are sent.
    pub fn overlaid(&self) -> Vec<Tree> {
        self.main_trees().filter(Tree::is_overlaid).collect()
    }

    fn main_trees(&self) -> impl Iterator<Item = Tree> {
        let others = if self.image().is_some() { &[ROOT_TREE] } else { &WHOLE_TREES[1..] };
        let workspace = (!self.is_attached()).then_some(&WORKSPACE_TREE);
        others.iter().chain(workspace).map(|name| self.tree(name))
    }

    pub fn tree(&self, name: &str) -> Tree {
        let (own, below) = match name {
            WORKSPACE_TREE => (self.workspace_dir(), None),
            ROOT_TREE => (self.scratch_dir().join(name), self.image().map(Into::into)),
            "home" => (self.private_home(), None),
            _ => (self.private_tmp(), None),
        };
        Tree { name: name.into(), own, lower: self.lower(name), below }
    }

    /// For a directory that is granted as [`Access::Layered`].
    pub(crate) fn cache_tree(&self, granted: &Path) -> Tree {
        let name =
            format!("layer{}", granted.to_string_lossy().replace('%', "%%").replace('/', "%-"));
        let own = self.scratch_dir().join(&name).join("upper");
        Tree { lower: self.lower(&name), name, own, below: Some(granted.into()) }
    }

    fn lower(&self, name: &str) -> Option<PathBuf> {
        self.base.as_ref()?.lower.get(name).cloned()
    }
}

impl Tree {
    pub(crate) fn is_overlaid(&self) -> bool {
        self.lower.is_some() || self.below.is_some()
    }
}
