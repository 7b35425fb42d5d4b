//! What is particular to macOS. The names are described in `linux`.

mod libproc;
mod processes;
mod sys;

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{Pid, Rlimit, getpid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use tokio::process::Command;

pub use self::processes::{Census, Descendants, Processes, Tag, identity, signal};
pub use self::sys::{ChildEvents, reset_signal_actions, within};
use crate::Setup;

/// They go to launchd, and are found by their session.
pub const ADOPTS_ORPHANS: bool = false;
/// A session's leader cannot use `TIOCNOTTY`.
pub const CHANGES_TERMINALS: bool = false;
/// The kernel's collector shuts down a socket that only a message refers to, even if that message can still be read.
pub const KEEPS_SOCKETS_IN_FLIGHT: bool = false;

/// Each of our processes ignores or blocks SIGPIPE.
pub const SEND_FLAGS: SendFlags = SendFlags::empty();
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

/// `OPEN_MAX`, which every version accepts as a soft limit.
const SAFE_DESCRIPTOR_LIMIT: u64 = 10_240;

pub fn supervisor_command(setup: &Setup) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    // Files with no name are made here, since the user's own temporary directory is outside the sandbox.
    command.env_clear().env("TMPDIR", setup.profile.scripts_inside());
    Ok(command)
}

pub fn name_process(_: &CStr) {}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// There is no such call.
pub fn end_with_parent() -> io::Result<()> {
    Ok(())
}

/// There is no such call.
pub fn resume_when_orphaned() {}

pub fn open_descriptors() -> Vec<RawFd> {
    Processes.descriptors(getpid())
}

/// The hard limit is usually infinite, which the soft one may not be.
pub fn most_descriptors(limit: Rlimit) -> Option<u64> {
    let most = limit.maximum.unwrap_or(u64::MAX).min(SAFE_DESCRIPTOR_LIMIT);
    limit.current.map(|current| current.max(most))
}

pub fn socket_path(_directory: &File, name: &str) -> PathBuf {
    name.into()
}

/// Whoever receives descriptors starts programs from the same thread, so none starts in between.
pub fn own_received(descriptor: OwnedFd) -> OwnedFd {
    let _ = fcntl_setfd(&descriptor, FdFlags::CLOEXEC);
    descriptor
}

pub fn enlarge_pipe(_: impl AsFd, _: usize) {}

pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    Ok((master, terminal))
}

/// The terminal goes when the reaper does.
pub fn give_up_terminal(_: BorrowedFd<'_>) {}

/// # Safety
///
/// It forks, so the process must have only one thread.
#[allow(unsafe_code)]
pub unsafe fn spawn(execute: &dyn Fn() -> [i32; 2]) -> io::Result<(Pid, Option<[i32; 2]>)> {
    let (mut reader, writer) = io::pipe()?;
    let child = || _ = (&writer).write_all(execute().map(i32::to_ne_bytes).as_flattened());
    // SAFETY: by this function's contract.
    let pid = unsafe { runward_sandbox::fork(child) }?;
    drop(writer);
    // Starting the program closes the pipe with nothing in it.
    let mut failure = [[0; 4]; 2];
    let has_failed = reader.read_exact(failure.as_flattened_mut()).is_ok();
    Ok((pid, has_failed.then(|| failure.map(i32::from_ne_bytes))))
}

pub fn boot_id() -> io::Result<String> {
    let id = sys::setting(c"kern.bootsessionuuid")?;
    Ok(String::from_utf8_lossy(&id).trim_end_matches('\0').to_owned())
}

pub fn physical_memory() -> u64 {
    let bytes = sys::setting(c"hw.memsize").ok().and_then(|bytes| bytes.try_into().ok());
    bytes.map_or(u64::MAX, u64::from_ne_bytes)
}

/// The kernel does not say what a thread is blocked on.
pub fn blocked_reader(_pid: Pid, _inputs: &[(u64, u64)]) -> Option<super::tree::Reader> {
    None
}
