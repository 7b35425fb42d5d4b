//! Which files a git command would change by bringing in another commit.

use std::path::{Path, PathBuf};

use runward_guard::CheckoutBase;

use super::program;
use crate::Host;

/// Those that `select` keeps of the paths in which `revision` differs from `base`. There are none if git does not know
/// the revision.
pub fn changed_by_checkout(
    host: &Host,
    workspace: &Path,
    revision: &str,
    base: CheckoutBase,
    select: impl FnOnce(Vec<PathBuf>) -> Vec<PathBuf>,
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
    let listed =
        |args: &[&str]| select(git(args).split_terminator('\0').map(PathBuf::from).collect());
    let compared: &[&str] = match base {
        CheckoutBase::Head => &["HEAD", &commit],
        CheckoutBase::MergeBase => &["--merge-base", "HEAD", &commit],
        CheckoutBase::Parent => &[&format!("{commit}^"), &commit],
        // `git diff` would run the repository's filters, outside the sandbox.
        CheckoutBase::WorkTree => {
            let mut tracked = listed(&["ls-tree", "-r", "-z", "--name-only", &commit]);
            tracked.retain(|path| {
                let name = path.to_string_lossy();
                let stored = git(&["rev-parse", &format!("{commit}:{name}")]);
                !workspace.join(path).is_symlink()
                    && git(&["hash-object", "--no-filters", "--", &name]) != stored
            });
            return tracked;
        }
    };
    let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules"];
    listed(&[&options, compared].concat())
}
