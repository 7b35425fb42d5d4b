//! What the levels of Linux and macOS share.

pub(crate) mod file_view;
pub(crate) mod home_files;
pub(crate) mod linked_home;
pub(crate) mod secrets_on_disk;

use std::fs::Permissions;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Pid;

use crate::Guards;

/// The step of building a sandbox that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {source}")]
pub struct Error {
    step: String,
    source: io::Error,
}

pub(crate) trait Step<T> {
    fn step(self, step: impl std::fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl std::fmt::Display) -> Result<T, Error> {
        self.map_err(|source| Error { step: step.to_string(), source: source.into() })
    }
}

/// What a confined init has in hand.
#[derive(Default)]
pub struct Confinement {
    pub guards: Guards,
    /// For `Broker::serve`, outside the sandbox.
    pub broker_handles: Vec<OwnedFd>,
    /// One for each of [`crate::Profile::overlaid`], with nothing mounted below it.
    pub overlays: Vec<OwnedFd>,
}

/// Runs `child` in a copy of this process.
///
/// # Safety
///
/// The process must have only one thread.
#[allow(unsafe_code)]
pub unsafe fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: with one thread no lock can be held across the fork, so the child may do anything.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid).unwrap_or_else(|| run_and_exit(child))),
    }
}

/// The whole life of a forked child.
#[allow(unsafe_code)]
pub(crate) fn run_and_exit(child: impl FnOnce()) -> ! {
    let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err();
    // SAFETY: leaves without running the destructors of values that belong to the parent.
    unsafe { libc::_exit(i32::from(failed)) }
}

pub(crate) fn refuse_level() -> Result<Confinement, Error> {
    Err(io::Error::other("this machine has no such level")).step("confine commands")
}

/// Keeps other users out of `directory` and all that is in it.
pub fn restrict_to_owner(directory: &Path) -> io::Result<()> {
    std::fs::set_permissions(directory, Permissions::from_mode(0o700))
}
