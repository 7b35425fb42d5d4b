//! Starts a program without copying this process.
//!
//! `std::process::Command` must fork to set up a terminal, and then calls `execvp`, which hands a file that it cannot
//! run to `sh`. Nothing here ever falls back to a shell.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::process::{Pid, Signal, WaitOptions};

use crate::unix::sys;

const CHILD_STACK_BYTES: usize = 64 << 10;

pub struct Command<'a> {
    pub path: &'a CStr,
    pub argv: &'a [CString],
    pub env: &'a [CString],
    pub cwd: &'a CStr,
    /// Each descriptor, and the number that the program finds it under.
    pub descriptors: &'a [(BorrowedFd<'a>, RawFd)],
    /// Descriptor 0 is our controlling terminal, and the program runs in its foreground.
    pub terminal: bool,
}

pub enum SpawnError {
    Prepare(io::Error),
    EnterDirectory(io::Error),
    Execute(io::Error),
}

struct Shared<'a> {
    command: &'a Command<'a>,
    argv: Vec<*const c_char>,
    env: Vec<*const c_char>,
    failure: Option<SpawnError>,
}

pub fn spawn(command: &Command<'_>) -> Result<Pid, SpawnError> {
    let pointers = |strings: &[CString]| {
        strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
    };
    let mut shared =
        Shared { command, argv: pointers(command.argv), env: pointers(command.env), failure: None };
    let mut stack = [MaybeUninit::<u128>::uninit(); CHILD_STACK_BYTES / size_of::<u128>()];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: CLONE_VFORK suspends this process, which has one thread and no signal handler, until the child has
    // called execve or exited. So the child has `shared` and `stack` to itself for as long as it uses them.
    let pid = unsafe {
        libc::clone(child, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut shared).cast())
    };
    let pid =
        Pid::from_raw(pid.max(0)).ok_or_else(|| SpawnError::Prepare(io::Error::last_os_error()))?;
    match shared.failure {
        None => Ok(pid),
        Some(failure) => {
            let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
            Err(failure)
        }
    }
}

extern "C" fn child(shared: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a `Shared`, and does not touch it meanwhile.
    let shared = unsafe { &mut *shared.cast::<Shared<'_>>() };
    shared.failure = Some(execute(shared));
    127
}

/// Returns only when the program could not be started.
fn execute(shared: &Shared<'_>) -> SpawnError {
    if let Err(error) = prepare(shared.command.descriptors, shared.command.terminal) {
        return SpawnError::Prepare(error);
    }
    if let Err(error) = rustix::process::chdir(shared.command.cwd) {
        return SpawnError::EnterDirectory(error.into());
    }
    sys::unblock_signals();
    // SAFETY: both lists hold valid C strings and end in a null pointer.
    unsafe {
        libc::execve(shared.command.path.as_ptr(), shared.argv.as_ptr(), shared.env.as_ptr())
    };
    SpawnError::Execute(io::Error::last_os_error())
}

/// The first steps of a job's main process.
pub fn prepare(descriptors: &[(BorrowedFd<'_>, RawFd)], terminal: bool) -> io::Result<()> {
    for (descriptor, number) in descriptors {
        // SAFETY: the child's descriptor table is its own, and the reaper has nothing open under these numbers but its
        // null stdio.
        if unsafe { libc::dup2(descriptor.as_raw_fd(), *number) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    // A group of its own keeps `kill 0` inside the job.
    rustix::process::setpgid(None, None)?;
    if terminal {
        rustix::termios::tcsetpgrp(rustix::stdio::stdin(), rustix::process::getpid())?;
    }
    // The last resort, for when every process of ours is killed at once.
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}
