//! Which files a git command would change by bringing in another commit.

use std::path::{Path, PathBuf};

use super::program;
use crate::Host;

/// The paths in which `revision` differs from `HEAD`, or with `is_merged` from where the two parted. There are none if
/// git does not know the revision.
pub fn changed_by_checkout(
    host: &Host,
    workspace: &Path,
    revision: &str,
    is_merged: bool,
) -> Vec<PathBuf> {
    let git = |args: &[&str]| program::output(host, Some(workspace), args).unwrap_or_default();
    // `git switch topic` makes the branch from a remote's, if there is none yet.
    let commit = [revision.to_owned(), format!("origin/{revision}")].into_iter().find_map(|name| {
        let found = git(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ]);
        Some(found.trim().to_owned()).filter(|hash| !hash.is_empty())
    });
    let Some(commit) = commit else { return Vec::new() };
    let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules"];
    let base = is_merged.then_some("--merge-base");
    let args: Vec<_> = options.into_iter().chain(base).chain(["HEAD", &commit]).collect();
    git(&args).split_terminator('\0').map(PathBuf::from).collect()
}
