//! Notices when a directory that a sandbox was built on has been replaced.
//!
//! A mount and a Landlock rule hold on to a directory, not to its path. After the owner deletes a project and clones it
//! again, the sandbox still shows the old directory, and only a new sandbox can show the new one.

use std::path::{Path, PathBuf};

use runward_protocol::SandboxLevel;

use crate::Profile;

/// What each path that a sandbox shows led to when the sandbox was built.
pub struct Bindings(Vec<Binding>);

pub enum Freshness<'a> {
    Current,
    /// A toolchain, the logs or the like was replaced. A new sandbox would be better, and this one is still safe.
    Dated,
    /// A command would work in the wrong directory, or without its guards. No more may start in this sandbox.
    Replaced(&'a Path),
}

struct Binding {
    path: PathBuf,
    /// The sandbox keeps the inode in use, so no later file can have the same number.
    identity: Option<(u64, u64)>,
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
    Workspace,
    /// The guards of its config and hooks would not cover a new one.
    GuardedGitDir,
    /// The sandbox depends on which directories it holds.
    Listed,
    Other,
}

impl Bindings {
    /// Call it before the sandbox is built, so that a replacement in between counts as a change.
    pub fn record(profile: &Profile) -> Self {
        let git_dir_role = match profile.level {
            SandboxLevel::Full => Role::GuardedGitDir,
            // The broker's locks go by path.
            SandboxLevel::Landlock => Role::Other,
            // These go by path.
            SandboxLevel::Seatbelt | SandboxLevel::None | SandboxLevel::Unavailable => {
                return Self(Vec::new());
            }
        };
        let git_dir = profile.repository.as_ref().and_then(|repository| repository.common_dir());
        let others = profile
            .view
            .grants
            .iter()
            .map(|grant| &grant.path)
            .chain([&profile.log_dir, &profile.private_dir]);
        let workspace = profile.workspace_dir();
        let all = [(workspace.as_path(), Role::Workspace)]
            .into_iter()
            .chain(git_dir.map(|path| (path, git_dir_role)))
            .chain(others.map(|path| (path.as_path(), Role::Other)));
        let bind = |(path, role): (&Path, _)| Binding {
            path: path.into(),
            identity: identity(path, role),
            role,
        };
        let worktrees =
            git_dir.filter(|_| profile.level == SandboxLevel::Full).map(|it| it.join("worktrees"));
        Self(all.chain(worktrees.as_deref().map(|path| (path, Role::Listed))).map(bind).collect())
    }

    pub fn check(&self) -> Freshness<'_> {
        let mut freshness = Freshness::Current;
        for binding in &self.0 {
            let now = identity(&binding.path, binding.role);
            match binding.role {
                _ if now == binding.identity => {}
                Role::Workspace => return Freshness::Replaced(&binding.path),
                Role::GuardedGitDir if now.is_some() && binding.identity.is_some() => {
                    return Freshness::Replaced(&binding.path);
                }
                Role::GuardedGitDir | Role::Listed | Role::Other => freshness = Freshness::Dated,
            }
        }
        freshness
    }
}

#[cfg(unix)]
fn identity(path: &Path, role: Role) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    let file = path.symlink_metadata().ok()?;
    Some((
        if matches!(role, Role::Listed) { file.mtime_nsec().cast_unsigned() } else { file.dev() },
        file.ino(),
    ))
}

/// No level here binds a directory.
#[cfg(windows)]
fn identity(_: &Path, _: Role) -> Option<(u64, u64)> {
    None
}
