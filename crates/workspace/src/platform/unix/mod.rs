//! Linux and macOS.

mod dir;
mod extended;
mod streams;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

pub use dir::Dir;
pub use extended::Extended;
pub use rustix::io::Errno;
pub use streams::*;
pub use system::*;

pub fn guest_path(bytes: &[u8]) -> Cow<'_, Path> {
    Path::new(OsStr::from_bytes(bytes)).into()
}

pub fn guest_bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, [u8]> {
    path.as_ref().as_bytes().into()
}

/// What follows `root` in `path`, going by the spelling alone.
pub fn strip_root(path: &Path, root: &Path) -> Option<PathBuf> {
    path.strip_prefix(root).ok().map(Path::to_owned)
}

/// Why no file can have this name.
pub(crate) fn name_problem(_name: &OsStr) -> Option<String> {
    None
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Only root may give a file away; others can often keep its group.
pub fn try_set_owner(file: &File, user: u32, group: u32) {
    let _ = fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group)));
}

/// A path as the system spells it, which here is as a shell does.
pub fn host_path(path: &Path) -> Cow<'_, Path> {
    path.into()
}
