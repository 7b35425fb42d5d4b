//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::os;
use crate::Cost;

/// Closes everything but stdio and `keep`.
///
/// # Safety
///
/// Nothing may use or drop a value that owns one of the others, as holds for a process that has just started, or a fork
/// that never returns.
pub unsafe fn close_descriptors_except(keep: &[BorrowedFd<'_>]) {
    // Init has a descriptor for each job, and listing those would make each start slower than the last.
    // SAFETY: by this function's contract.
    #[cfg(target_os = "linux")]
    if unsafe { os::close_ranges_around(keep) }.is_ok() {
        return;
    }
    for descriptor in os::open_descriptors()
        .into_iter()
        .filter(|open| *open > 2 && keep.iter().all(|kept| kept.as_raw_fd() != *open))
    {
        // SAFETY: by this function's contract nothing will use the descriptor again.
        unsafe { libc::close(descriptor) };
    }
}

/// Makes a pipe or a terminal non-blocking, and has the runtime watch it.
pub fn watch(descriptor: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    fcntl_setfl(&descriptor, OFlags::NONBLOCK)?;
    // SAFETY: an `OwnedFd` keeps the same descriptor open until it is dropped.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}

/// For a fork, which must not run the destructors of values that belong to its parent.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: it never returns.
    unsafe { libc::_exit(code) }
}

/// For a child that has no init above it to end it if we are killed. Spawn it from the main thread.
pub fn end_with_this_process(command: &mut std::process::Command) {
    // SAFETY: the hook makes at most one system call, and allocates nothing.
    unsafe { command.pre_exec(os::end_with_parent) };
}

pub fn no_signals() -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the call initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        set.assume_init()
    }
}

/// Blocks every signal, so that `kill $PPID` is harmless, and restores their default actions, so that commands do not
/// inherit what `nohup` or Rust's runtime chose to ignore.
pub fn block_and_reset_signals() {
    let mut all = no_signals();
    // SAFETY: the set is valid.
    unsafe {
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
    }
    os::reset_signal_actions();
}

pub fn unblock_signals() {
    // SAFETY: the set is valid.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &no_signals(), std::ptr::null_mut()) };
}

/// Takes a child that has ended, with what it and the children that it waited for have used. An error means that there
/// is no child left.
pub fn reap_child() -> io::Result<Option<(Pid, ExitStatus, Cost)>> {
    // SAFETY: all zeroes is a valid `rusage`, and the kernel writes only to the two values that it is given.
    let (pid, status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), status, usage)
    };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    let time = |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let cpu = time(usage.ru_utime) + time(usage.ru_stime);
    let cost = Cost { cpu, peak_memory_bytes: usage.ru_maxrss as u64 * unit };
    Ok(Pid::from_raw(pid).map(|pid| (pid, ExitStatus::from_raw(status), cost)))
}
