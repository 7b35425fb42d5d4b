//! Which directories can be workspaces, and which lie inside one.

use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::OnceLock;

use runward_os::real_path;
use runward_protocol::person::brief;
use runward_protocol::{Error, ErrorKind, Result};

use crate::platform;

const MAX_PATH_BYTES: usize = 4096;

/// The directories that a runner's operator lets the server reach. They are set only on a runner.
#[derive(Default)]
pub struct Roots(OnceLock<Vec<PathBuf>>);

impl Roots {
    /// Only the first call counts.
    pub fn set(&self, real_paths: Vec<PathBuf>) {
        self.0.get_or_init(|| real_paths);
    }

    pub(crate) fn are_set(&self) -> bool {
        self.0.get().is_some()
    }

    /// Where no roots are set, every path is allowed.
    pub fn allow(&self, real_path: &Path) -> bool {
        self.0.get().is_none_or(|roots| roots.iter().any(|root| real_path.starts_with(root)))
    }
}

/// Why `dir` may not be attached, if it may not: a command there could reach the user's keys, or our own.
pub fn attach_refusal(dir: &Path, state_dir: &Path, config_path: &Path) -> Option<String> {
    let dir = resolve_existing_part(dir);
    let holds = |inner: &Path| resolve_existing_part(inner).starts_with(&dir);
    let is_any_home = dir == Path::new("/root")
        || platform::homes().iter().any(|homes| dir == *homes || dir.parent() == Some(homes));
    let reason = if dir.parent().is_none() {
        "is the root directory"
    } else if is_any_home || std::env::home_dir().is_some_and(|home| holds(&home)) {
        "is or holds a home directory"
    } else if platform::system_dir().is_some_and(|system| dir.starts_with(system)) {
        "belongs to the operating system"
    } else if holds(state_dir) {
        "holds runward's state directory"
    } else if dir.starts_with(resolve_existing_part(state_dir)) {
        "lies in runward's state directory"
    } else if holds(config_path) {
        "holds runward's configuration"
    } else {
        return None;
    };
    Some(format!("{} {reason}", dir.display()))
}

/// The real path of a directory to attach.
pub fn attachable(dir: &Path, state_dir: &Path, config_path: &Path) -> Result<PathBuf> {
    let invalid = |problem: String| Error::invalid("workspace", problem);
    let shown = dir.to_string_lossy();
    if !dir.is_absolute() {
        return Err(invalid(format!("{} is not an absolute path", brief(&shown))));
    }
    let real =
        real_directory(dir).map_err(|error| invalid(format!("{}: {error}", brief(&shown))))?;
    match attach_refusal(&real, state_dir, config_path) {
        Some(reason) => Err(invalid(format!(
            "{reason}, so it is never attached; name a project's own directory"
        ))),
        None => Ok(real),
    }
}

/// The real path of a job's `cwd`.
pub fn directory_inside(workspace: &Path, cwd: &str) -> Result<PathBuf> {
    if cwd.len() > MAX_PATH_BYTES {
        return Err(Error::invalid("cwd", format!("is longer than {MAX_PATH_BYTES} bytes")));
    }
    let path = workspace.join(runward_workspace::host_path(cwd.as_ref()));
    let outside = || {
        let message =
            format!("`cwd`: {} is outside the workspace {}", brief(cwd), workspace.display());
        Error::new(
            ErrorKind::PathOutsideWorkspace,
            message,
            "Give a directory that exists in the workspace, or elsewhere in the session's reach.",
        )
    };
    // Merely looking at a path on another machine's share makes Windows log in there.
    if share(&path).is_some_and(|named| Some(named) != share(workspace)) {
        return Err(outside());
    }
    let real = real_directory(&path);
    // A path outside gets the same answer whether or not it exists.
    let resolved = real.as_ref().map_or_else(|_| resolve_existing_part(&path), Clone::clone);
    if !resolved.starts_with(workspace) {
        return Err(outside());
    }
    real.map_err(|error| Error::invalid("cwd", format!("{}: {error}", brief(cwd))))
}

/// The start of a Windows path that is not on a drive.
fn share(path: &Path) -> Option<Prefix<'_>> {
    let Component::Prefix(start) = path.components().next()? else { return None };
    Some(start.kind()).filter(|kind| !matches!(kind, Prefix::Disk(_) | Prefix::VerbatimDisk(_)))
}

fn real_directory(path: &Path) -> std::io::Result<PathBuf> {
    let real = real_path(path)?;
    if !real.is_dir() {
        return Err(std::io::ErrorKind::NotADirectory.into());
    }
    if real.to_str().is_none() {
        return Err(std::io::Error::other("its real path is not UTF-8"));
    }
    Ok(real)
}

/// Follows symbolic links as far as the path exists.
pub fn resolve_existing_part(path: &Path) -> PathBuf {
    let resolved = path
        .ancestors()
        .find_map(|start| Some(real_path(start).ok()?.join(path.strip_prefix(start).ok()?)));
    resolved.map_or_else(|| path.to_owned(), |resolved| resolved.components().collect())
}
