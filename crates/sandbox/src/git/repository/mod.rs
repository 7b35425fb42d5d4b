//! Where an attached repository keeps the files that tell git what to run.

#[cfg(unix)]
pub(super) mod protections;

use std::path::{Path, PathBuf};

use runward_os::real_path;
use serde::{Deserialize, Serialize};

use super::Settings;

/// Bounds the search for submodules, in directories that the agent can add to.
const MAX_PROTECTIONS: usize = 2000;
/// Bounds that search too. A chain of directories would otherwise cost a descriptor and a mount for each.
const MAX_MODULE_DEPTH: usize = 48;
const MAX_POINTER_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    workspace: PathBuf,
    /// The directory with the objects, config and hooks. `None` if `.git` points somewhere that does not point back.
    common_dir: Option<PathBuf>,
    /// Inside the workspace: the hooks and settings that the config names, and submodules' `.git` files.
    named_files: Vec<PathBuf>,
    has_worktree_config: bool,
}

impl Repository {
    pub(crate) fn find(workspace: &Path, settings: &Settings) -> Option<Self> {
        let dot_git = workspace.join(".git");
        let common_dir = if dot_git.symlink_metadata().ok()?.is_dir() {
            Some(dot_git)
        } else {
            follow_pointer(workspace)
        };
        let hooks = settings.get("core.hookspath").map(|path| workspace.join(path));
        let missing =
            settings.files().chain(hooks.clone()).filter_map(|path| resolve_new(&path, workspace));
        let missing: Vec<PathBuf> = missing.collect();
        let linked_hooks = common_dir.as_ref().map(|directory| directory.join("hooks"));
        let real = settings
            .files()
            .chain(hooks)
            .chain(linked_hooks)
            .filter_map(|path| real_path(path).ok());
        let is_in_work_tree = |path: &PathBuf| {
            path.strip_prefix(workspace).is_ok_and(|inner| {
                inner.to_str().is_some_and(|text| !text.is_empty())
                    && !inner.starts_with(".git/hooks")
            })
        };
        let mut named_files: Vec<_> = real.filter(is_in_work_tree).collect();
        let mut modules: Vec<PathBuf> =
            common_dir.iter().map(|directory| directory.join("modules")).collect();
        while let Some(directory) = modules.pop().filter(|_| named_files.len() < MAX_PROTECTIONS) {
            if is_too_deep(&directory, common_dir.as_deref()) {
                continue;
            }
            match work_tree_of(&directory) {
                Some(work_tree) => {
                    named_files.extend(Some(work_tree.join(".git")).filter(is_in_work_tree));
                    modules.push(directory.join("modules"));
                }
                None => modules.extend(subdirectories(&directory)),
            }
        }
        named_files.extend(missing);
        named_files.sort();
        named_files.dedup();
        let has_worktree_config =
            settings.get("extensions.worktreeconfig").is_some_and(|value| value != "false");
        Some(Self { workspace: workspace.to_owned(), common_dir, named_files, has_worktree_config })
    }

    pub(crate) fn common_dir(&self) -> Option<&Path> {
        self.common_dir.as_deref()
    }

    /// The git directory of a linked worktree or a submodule, which commands must be able to write.
    pub(crate) fn outside_workspace(&self) -> Option<&Path> {
        self.common_dir.as_deref().filter(|directory| !directory.starts_with(&self.workspace))
    }

    /// What the file actions and the embedded runtime may not change, relative to the workspace.
    pub(crate) fn protected_paths(&self) -> Vec<PathBuf> {
        let inside = self
            .named_files
            .iter()
            .chain(&self.common_dir)
            .filter_map(|path| path.strip_prefix(&self.workspace).ok());
        inside.chain([Path::new(".git")]).map(Path::to_owned).collect()
    }
}

/// The real path of a file in the workspace that does not exist yet.
fn resolve_new(path: &Path, workspace: &Path) -> Option<PathBuf> {
    path.symlink_metadata().err()?;
    let (existing, real) =
        path.ancestors().find_map(|start| Some((start, real_path(start).ok()?)))?;
    let rest = path.strip_prefix(existing).ok().filter(|rest| {
        rest.components().all(|part| matches!(part, std::path::Component::Normal(_)))
    })?;
    Some(real.join(rest)).filter(|resolved| {
        real.starts_with(workspace) && !rest.starts_with("~") && resolved.to_str().is_some()
    })
}

/// An agent may have written the `.git` file in an earlier session, so it counts only if its target points back.
fn follow_pointer(workspace: &Path) -> Option<PathBuf> {
    let git_dir =
        pointer(workspace, ".git", "gitdir:").filter(|git_dir| git_dir.to_str().is_some())?;
    if let Some(common_dir) = pointer(&git_dir, "commondir", "") {
        let points_back = pointer(&git_dir, "gitdir", "")? == workspace.join(".git");
        return (points_back && git_dir.parent()? == common_dir.join("worktrees"))
            .then_some(common_dir);
    }
    (git_dir.starts_with(workspace) || work_tree_of(&git_dir)? == workspace).then_some(git_dir)
}

/// The real path that a one-line file names.
fn pointer(directory: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    real_path(directory.join(read_small(&directory.join(name))?.strip_prefix(prefix)?.trim())).ok()
}

/// A submodule's `core.worktree`, as git writes it.
fn work_tree_of(git_dir: &Path) -> Option<PathBuf> {
    let config = read_small(&git_dir.join("config"))?;
    let value = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    real_path(git_dir.join(value.trim_matches('"'))).ok()
}

fn is_too_deep(directory: &Path, common_dir: Option<&Path>) -> bool {
    let below = common_dir.and_then(|top| directory.strip_prefix(top).ok());
    below.is_some_and(|below| below.components().count() > MAX_MODULE_DEPTH)
}

fn read_small(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_POINTER_BYTES)?;
    std::fs::read_to_string(path).ok()
}

fn subdirectories(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}
