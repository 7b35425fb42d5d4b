//! What a sandbox must keep from changing in a repository.

use std::path::{Path, PathBuf};

use super::{MAX_PROTECTIONS, Repository, is_too_deep, pointer, subdirectories, work_tree_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    /// A directory that cannot be renamed or removed, though what is in it can.
    Pinned,
    /// Like `Pinned`, for a directory of the work tree: files can still be renamed into it and out of it.
    Anchored,
    ReadOnly,
    /// It looks empty.
    #[cfg(target_os = "linux")]
    Masked,
    /// It is removed if it appears.
    Absent,
    /// It is renamed if it appears, and not removed, since the owner may have made it.
    SetAside,
    /// A `HEAD` that is removed if it makes its directory look like a repository.
    NoRepository,
}

impl Repository {
    /// Each directory comes before what is in it. This looks at the repository as it is now, from inside the sandbox,
    /// which is safe because it can only take access away.
    pub(crate) fn protections(&self) -> Vec<(PathBuf, Protection)> {
        let mut all = Vec::new();
        let dot_git = self.workspace.join(".git");
        if self.common_dir.as_ref() != Some(&dot_git) {
            all.push((dot_git, Protection::ReadOnly));
        }
        if let Some(directory) = &self.common_dir {
            self.protect_git_dir(directory, &mut all);
        }
        // With a damaged `.git`, git would take the workspace itself for the repository.
        all.push((self.workspace.join("HEAD"), Protection::NoRepository));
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
            let is_missing = self.missing_includes.contains(path) && !path.exists();
            all.push((
                path.clone(),
                if is_missing { Protection::SetAside } else { Protection::ReadOnly },
            ));
        }
        all
    }

    fn protect_git_dir(&self, directory: &Path, all: &mut Vec<(PathBuf, Protection)>) {
        // What does not exist cannot be made read-only, and the agent could then make it.
        let _ = std::fs::create_dir(directory.join("hooks"));
        all.push((directory.to_owned(), Protection::Pinned));
        all.extend(["config", "hooks"].map(|name| (directory.join(name), Protection::ReadOnly)));
        // It would send git to another directory for the config and the hooks.
        all.push((directory.join("commondir"), Protection::Absent));
        self.protect_worktree_config(directory, all);

        all.push((directory.join("worktrees"), Protection::Pinned));
        for admin in subdirectories(&directory.join("worktrees")).take(MAX_PROTECTIONS / 4) {
            if pointer(&admin, "gitdir", "").is_some_and(|dot_git| dot_git.exists()) {
                all.push((admin.clone(), Protection::Pinned));
                all.extend(
                    ["commondir", "gitdir"].map(|name| (admin.join(name), Protection::ReadOnly)),
                );
                self.protect_worktree_config(&admin, all);
            } else {
                // The worktree is out of sight, so `git worktree prune` would take it for deleted.
                all.push((admin, Protection::ReadOnly));
            }
        }
        self.protect_modules(&directory.join("modules"), all);
    }

    fn protect_worktree_config(&self, directory: &Path, all: &mut Vec<(PathBuf, Protection)>) {
        let file = directory.join("config.worktree");
        if self.has_worktree_config {
            let _ = std::fs::File::create_new(&file);
        }
        all.push((file, Protection::ReadOnly));
    }

    /// A submodule's name can hold slashes, so its git directory can be at any depth.
    fn protect_modules(&self, directory: &Path, all: &mut Vec<(PathBuf, Protection)>) {
        all.push((directory.to_owned(), Protection::Pinned));
        for inner in subdirectories(directory) {
            if all.len() > MAX_PROTECTIONS || is_too_deep(&inner, self.common_dir.as_deref()) {
                return;
            } else if inner.join("config").is_file() {
                self.protect_git_dir(&inner, all);
                all.extend(
                    work_tree_of(&inner)
                        .map(|work_tree| (work_tree.join(".git"), Protection::ReadOnly)),
                );
            } else {
                self.protect_modules(&inner, all);
            }
        }
    }
}
