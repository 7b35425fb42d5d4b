//! What a sandbox must keep from changing in a repository.

use std::path::{Path, PathBuf};

use runward_guard::Class;

use super::{MAX_PROTECTIONS, Repository, is_too_deep, pointer, subdirectories, work_tree_of};
use crate::{Access, Profile};

const POINTER: Protection = Protection::Locked(Class::Hook);
const CONFIG: Protection = Protection::Locked(Class::GitConfig);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    /// A directory that cannot be renamed or removed, though what is in it can.
    Pinned,
    /// Like `Pinned`, for a directory of the work tree: files can still be renamed into it and out of it.
    Anchored,
    /// Read-only, unless its class is unlocked for the job.
    Locked(Class),
    /// It looks empty.
    #[cfg(target_os = "linux")]
    Masked,
    /// It cannot be opened.
    #[cfg(target_os = "linux")]
    Denied,
}

impl Profile {
    /// Each directory comes before what is in it. This looks at the repository as it is now, which is safe because it
    /// can only take access away.
    pub(crate) fn protections(&self) -> Vec<(PathBuf, Protection)> {
        let Some(repository) = &self.repository else { return Vec::new() };
        let mut all = repository.protections();
        let own =
            pointer(&self.workspace, ".git", "gitdir:").filter(|it| it.join("commondir").exists());
        for admin in self.other_worktrees().into_iter().map(|(admin, _)| admin).chain(own) {
            all.push((admin.clone(), Protection::Pinned));
            all.extend(["commondir", "gitdir"].map(|name| (admin.join(name), POINTER)));
            repository.protect_worktree_config(&admin, &mut all);
        }
        all
    }

    /// The directory in `.git/worktrees`, and the work tree, of each worktree that commands cannot write.
    pub(crate) fn other_worktrees(&self) -> Vec<(PathBuf, PathBuf)> {
        let common_dir = self.repository.as_ref().and_then(Repository::common_dir);
        let admins = common_dir.into_iter().flat_map(|it| subdirectories(&it.join("worktrees")));
        let each = admins.take(MAX_PROTECTIONS / 4).filter_map(|admin| {
            let work_tree = pointer(&admin, "gitdir", "")?.parent()?.to_owned();
            let grants =
                self.view.grants.iter().chain(&self.opened).filter(|it| it.access == Access::Write);
            let is_writable = grants
                .map(|it| &it.path)
                .chain([&self.workspace, &self.private_dir])
                .any(|it| work_tree.starts_with(it))
                || work_tree.to_str().is_none_or(|text| text.starts_with("/tmp/runward-"));
            (!is_writable && pointer(&work_tree, ".git", "gitdir:")? == admin)
                .then_some((admin, work_tree))
        });
        each.collect()
    }
}

impl Repository {
    fn protections(&self) -> Vec<(PathBuf, Protection)> {
        let mut all = Vec::new();
        let dot_git = self.workspace.join(".git");
        if self.common_dir.as_ref() != Some(&dot_git) {
            all.push((dot_git, POINTER));
        }
        if let Some(directory) = &self.common_dir {
            self.protect_git_dir(directory, &mut all);
        }
        for path in &self.named_files {
            let above =
                path.ancestors().skip(1).take_while(|directory| *directory != self.workspace);
            let loose: Vec<_> =
                above.filter(|directory| all.iter().all(|(known, _)| known != directory)).collect();
            all.extend(
                loose
                    .into_iter()
                    .rev()
                    .map(|directory| (directory.to_owned(), Protection::Anchored)),
            );
            all.push((path.clone(), Protection::Locked(Class::Hook)));
        }
        all
    }

    fn protect_git_dir(&self, directory: &Path, all: &mut Vec<(PathBuf, Protection)>) {
        // What does not exist cannot be made read-only, and git shows no empty directory.
        let _ = std::fs::create_dir(directory.join("hooks"));
        all.push((directory.to_owned(), Protection::Pinned));
        all.extend([
            (directory.join("config"), CONFIG),
            (directory.join("hooks"), Protection::Locked(Class::Hook)),
        ]);
        // It would send git to another directory for the config and the hooks.
        all.push((directory.join("commondir"), POINTER));
        self.protect_worktree_config(directory, all);
        all.push((directory.join("worktrees"), Protection::Pinned));
        self.protect_modules(&directory.join("modules"), all);
    }

    fn protect_worktree_config(&self, directory: &Path, all: &mut Vec<(PathBuf, Protection)>) {
        let file = directory.join("config.worktree");
        if self.has_worktree_config {
            let _ = std::fs::File::create_new(&file);
        }
        all.push((file, CONFIG));
    }

    /// A submodule's name can hold slashes, so its git directory can be at any depth.
    fn protect_modules(&self, directory: &Path, all: &mut Vec<(PathBuf, Protection)>) {
        all.push((directory.to_owned(), Protection::Pinned));
        for inner in subdirectories(directory) {
            if all.len() > MAX_PROTECTIONS || is_too_deep(&inner, self.common_dir.as_deref()) {
                return;
            } else if inner.join("config").is_file() {
                self.protect_git_dir(&inner, all);
                all.extend(work_tree_of(&inner).map(|work_tree| (work_tree.join(".git"), POINTER)));
            } else {
                self.protect_modules(&inner, all);
            }
        }
    }
}
