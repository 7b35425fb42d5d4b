//! Opens, names and compares real paths.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

/// Fails if any part of `path` is a symbolic link.
pub fn open_real(path: &Path) -> io::Result<OwnedFd> {
    Ok(openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )?)
}

/// Leads to the very file that `handle` is on, whatever becomes of its name.
pub fn link_to(handle: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

/// As `Path::starts_with`, which is too slow to ask for each lock on each call. Both are real paths.
pub fn is_within(path: &Path, outer: &Path) -> bool {
    let (path, outer) = (path.as_os_str().as_encoded_bytes(), outer.as_os_str().as_encoded_bytes());
    path.strip_prefix(outer).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || outer == b"/")
}
