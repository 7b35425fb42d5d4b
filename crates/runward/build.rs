//! Works out what `runward --version` prints, and tells cargo which files could change the answer.
//!
//! Dirty means that a tracked file differs from the commit, as in `git describe`. Untracked files do not count: cargo
//! leaves one in its own checkouts.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// For a tree without its repository: a commit, with `-dirty` after it if the tree differs.
const OVERRIDE: &str = "RUNWARD_BUILD_COMMIT";

struct Source {
    commit: String,
    is_dirty: bool,
}

fn main() {
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let from_git = || Repository { root: package.ancestors().nth(2)? }.source();
    let source = match overridden().or_else(from_git) {
        Some(Source { commit, is_dirty }) => {
            format!("{commit:.12}, {}", if is_dirty { "dirty" } else { "clean" })
        }
        None => "unknown".into(),
    };
    let version = env::var("CARGO_PKG_VERSION").expect("cargo sets it");
    println!("cargo::rustc-env=RUNWARD_VERSION={version} (commit {source})");
}

fn overridden() -> Option<Source> {
    let text = env::var(OVERRIDE).ok().filter(|text| !text.is_empty())?;
    let commit = text.strip_suffix("-dirty").unwrap_or(&text);
    if commit.len() < 4 || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        println!("cargo::error={OVERRIDE} is {text:?}, not a commit's hash or HASH-dirty");
        return None;
    }
    Some(Source { commit: commit.to_ascii_lowercase(), is_dirty: commit != text })
}

struct Repository<'a> {
    root: &'a Path,
}

impl Repository<'_> {
    fn source(&self) -> Option<Source> {
        // With a prefix, the tree merely lies inside another project's repository.
        if !self.git(&["rev-parse", "--show-prefix"])?.is_empty() {
            return None;
        }
        self.watch_head()?;
        let commit = self.git(&["rev-parse", "--verify", "HEAD"])?;
        let status = self.git(&["status", "--porcelain", "-z", "-uno", "--no-renames"])?;
        // While these files stay as they are, the tree stays dirty whatever happens to the rest.
        for entry in status.split_terminator('\0') {
            self.watch_or_await(&self.root.join(entry.get("XY ".len()..)?));
        }
        if status.is_empty() {
            for file in self.git(&["ls-files", "-z"])?.split_terminator('\0') {
                watch_if_present(&self.root.join(file));
            }
        }
        Some(Source { commit, is_dirty: !status.is_empty() })
    }

    fn watch_head(&self) -> Option<()> {
        let path = |name| Some(self.root.join(self.git(&["rev-parse", "--git-path", name])?));
        for name in ["HEAD", "index", "packed-refs", "reftable"] {
            watch_if_present(&path(name)?);
        }
        let branch = self.git(&["symbolic-ref", "--quiet", "HEAD"]);
        if let Some(branch) = &branch {
            self.watch_or_await(&path(branch)?);
        }
        Some(())
    }

    /// Cargo takes a missing file for a changed one at every build, so its directory stands in. The root cannot, since
    /// it holds the build's own output.
    fn watch_or_await(&self, path: &Path) {
        let present = path.ancestors().take_while(|dir| *dir != self.root).find(|dir| dir.exists());
        watch(present.unwrap_or(path));
    }

    fn git(&self, args: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        // A hook that runs cargo passes these on, for its own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(name);
        }
        // With its optional lock, `status` would rewrite the index that we watch.
        git.current_dir(self.root).arg("--no-optional-locks").args(args);
        let output = git.output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
    }
}

fn watch_if_present(path: &Path) {
    if path.exists() {
        watch(path);
    }
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
