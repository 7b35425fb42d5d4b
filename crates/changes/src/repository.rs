//! Finds where a repository's HEAD points, without running git.

use std::io::Read;
use std::path::{Path, PathBuf};

use runward_workspace::{Dir, OpenOptions};

use crate::version::{Digest, digest};

const MAX_LINE_BYTES: u64 = 4096;
const MAX_PACKED_REFS_BYTES: u64 = 64 << 20;

pub fn is_git(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git")
}

/// The directory that holds HEAD. A submodule's or a worktree's `.git` is a file that names it.
pub fn git_dir(dot_git: &Path) -> PathBuf {
    let pointer = read(dot_git, MAX_LINE_BYTES);
    follow(dot_git.parent(), pointer.as_deref().and_then(|text| text.strip_prefix("gitdir:")))
        .unwrap_or_else(|| dot_git.to_owned())
}

/// Differs whenever the branch or the commit does. A command can point `.git` anywhere, so nothing that is read here
/// is ever shown.
pub fn head(git_dir: &Path) -> Digest {
    let head = read(&git_dir.join("HEAD"), MAX_LINE_BYTES).unwrap_or_default();
    let commit = head.strip_prefix("ref: refs/").and_then(|branch| {
        let name = format!("refs/{}", branch.trim());
        let shared =
            follow(Some(git_dir), read(&git_dir.join("commondir"), MAX_LINE_BYTES).as_deref());
        let shared = shared.as_deref().unwrap_or(git_dir);
        read(&shared.join(&name), MAX_LINE_BYTES).or_else(|| {
            let packed = read(&shared.join("packed-refs"), MAX_PACKED_REFS_BYTES)?;
            packed
                .lines()
                .find_map(|line| Some(line.strip_suffix(&name)?.strip_suffix(' ')?.to_owned()))
        })
    });
    digest(format!("{} {}", head.trim(), commit.unwrap_or_default().trim()).as_bytes())
}

fn follow(from: Option<&Path>, target: Option<&str>) -> Option<PathBuf> {
    // Merely looking at a path on another machine's share makes Windows log in there.
    let is_share = |target: &&str| target.bytes().take(2).all(|byte| b"/\\".contains(&byte));
    Some(from?.join(target.map(str::trim).filter(|target| !is_share(target))?))
}

/// Only a regular file is opened, since opening a FIFO or a device can act on it.
fn read(path: &Path, max_bytes: u64) -> Option<String> {
    path.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    let dir = Dir::open_top(&runward_os::real_path(path.parent()?).ok()?).ok()?;
    let mut text = String::new();
    let file = dir.open(path.file_name()?, &OpenOptions::default()).ok()?;
    file.take(max_bytes).read_to_string(&mut text).ok().map(|_| text)
}
