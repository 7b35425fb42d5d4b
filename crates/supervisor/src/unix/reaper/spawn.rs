//! Starts a program.
//!
//! `std::process::Command` must fork to set up a terminal, and then calls `execvp`, which hands a file that it cannot
//! run to `sh`. Nothing here ever falls back to a shell.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::process::{Pid, WaitOptions};

use crate::unix::{os, sys};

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

// The step that failed, as a number that can pass from one process to another.
const PREPARE: i32 = 0;
const ENTER_DIRECTORY: i32 = 1;
const EXECUTE: i32 = 2;

/// # Safety
///
/// It forks, so the process must have only one thread, and no signal handler.
pub unsafe fn spawn(command: &Command<'_>) -> Result<Pid, SpawnError> {
    let [argv, env] = [command.argv, command.env].map(|strings| -> Vec<_> {
        strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
    });
    let child = || {
        // SAFETY: this runs in the new process, and both lists were made from C strings just above.
        let (step, error) = unsafe { execute(command, &argv, &env) };
        [step, error.raw_os_error().unwrap_or(libc::EIO)]
    };
    // SAFETY: by this function's contract, and `child` only makes system calls.
    let (pid, failure) = unsafe { os::spawn(&child) }.map_err(SpawnError::Prepare)?;
    let Some([step, code]) = failure else { return Ok(pid) };
    let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
    let error = io::Error::from_raw_os_error(code);
    Err(match step {
        PREPARE => SpawnError::Prepare(error),
        ENTER_DIRECTORY => SpawnError::EnterDirectory(error),
        _ => SpawnError::Execute(error),
    })
}

/// Returns only when the program could not be started.
///
/// # Safety
///
/// As for [`prepare`]. Both lists hold valid C strings and end in a null pointer.
unsafe fn execute(
    command: &Command<'_>,
    argv: &[*const c_char],
    env: &[*const c_char],
) -> (i32, io::Error) {
    // SAFETY: by this function's contract.
    if let Err(error) = unsafe { prepare(command.descriptors, command.terminal) } {
        return (PREPARE, error);
    }
    if let Err(error) = rustix::process::chdir(command.cwd) {
        return (ENTER_DIRECTORY, error.into());
    }
    sys::unblock_signals();
    // SAFETY: by this function's contract.
    unsafe { libc::execve(command.path.as_ptr(), argv.as_ptr(), env.as_ptr()) };
    (EXECUTE, io::Error::last_os_error())
}

/// The first steps of a job's main process.
///
/// # Safety
///
/// It replaces descriptors by number, so only a new child of a reaper may call it.
pub unsafe fn prepare(descriptors: &[(BorrowedFd<'_>, RawFd)], terminal: bool) -> io::Result<()> {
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
    os::end_with_parent()
}
