//! Starts a program.
//!
//! `std::process::Command` must fork to set up a terminal, and then calls `execvp`, which hands a file that it cannot
//! run to `sh`. Nothing here ever falls back to a shell.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, WaitOptions};

use super::stdio::Stdio;
use crate::unix::{os, sys};

pub struct Command<'a> {
    pub path: &'a Path,
    pub argv: &'a [String],
    /// Each is `NAME=value`.
    pub env: &'a [String],
    pub cwd: &'a Path,
    /// A terminal is our controlling one, and the program runs in its foreground.
    pub stdio: &'a Stdio,
    /// Each further descriptor, and the number that the program finds it under.
    pub descriptors: &'a [(BorrowedFd<'a>, RawFd)],
}

/// A [`Command`] in the form that the system calls take, since the child may not allocate.
struct RawCommand<'a> {
    path: &'a CStr,
    argv: &'a [*const c_char],
    env: &'a [*const c_char],
    cwd: &'a CStr,
    descriptors: &'a [(BorrowedFd<'a>, RawFd)],
    terminal: bool,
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
    let c_string =
        |bytes: &[u8]| CString::new(bytes).map_err(|error| SpawnError::Execute(error.into()));
    let c_strings = |texts: &[String]| -> Result<Vec<_>, _> {
        texts.iter().map(|text| c_string(text.as_bytes())).collect()
    };
    let (argv, env) = (c_strings(command.argv)?, c_strings(command.env)?);
    let [argv, env] = [&argv, &env].map(|strings| -> Vec<_> {
        strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
    });
    let streams = command.stdio.descriptors().into_iter().zip(0..);
    let mut descriptors: Vec<_> = streams.chain(command.descriptors.iter().copied()).collect();
    let copies = copy_those_in_the_way(&descriptors).map_err(SpawnError::Prepare)?;
    for (index, copy) in &copies {
        descriptors[*index].0 = copy.as_fd();
    }
    let raw = RawCommand {
        path: &c_string(command.path.as_os_str().as_bytes())?,
        argv: &argv,
        env: &env,
        cwd: &c_string(command.cwd.as_os_str().as_bytes())?,
        descriptors: &descriptors,
        terminal: command.stdio.is_terminal(),
    };
    let child = || {
        // SAFETY: this runs in the new process, and both lists were made from C strings just above.
        let (step, error) = unsafe { execute(&raw) };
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

/// A reaper that guards many directories has high descriptors, and one may have a number that another is to get.
fn copy_those_in_the_way(
    descriptors: &[(BorrowedFd<'_>, RawFd)],
) -> io::Result<Vec<(usize, OwnedFd)>> {
    let numbers = || descriptors.iter().map(|(_, number)| *number);
    let free = numbers().max().unwrap_or_default() + 1;
    (descriptors.iter().enumerate())
        .filter(|(_, (descriptor, _))| numbers().any(|number| number == descriptor.as_raw_fd()))
        .map(|(index, (descriptor, _))| {
            Ok((index, rustix::io::fcntl_dupfd_cloexec(descriptor, free)?))
        })
        .collect()
}

/// Returns only when the program could not be started.
///
/// # Safety
///
/// As for [`prepare`]. Both lists hold valid C strings and end in a null pointer.
unsafe fn execute(command: &RawCommand<'_>) -> (i32, io::Error) {
    // SAFETY: by this function's contract.
    if let Err(error) = unsafe { prepare(command.descriptors, command.terminal) } {
        return (PREPARE, error);
    }
    if let Err(error) = rustix::process::chdir(command.cwd) {
        return (ENTER_DIRECTORY, error.into());
    }
    sys::unblock_signals();
    // SAFETY: by this function's contract.
    unsafe { libc::execve(command.path.as_ptr(), command.argv.as_ptr(), command.env.as_ptr()) };
    (EXECUTE, io::Error::last_os_error())
}

/// The first steps of a job's main process.
///
/// # Safety
///
/// It replaces descriptors by number, so only a new child of a reaper may call it.
pub unsafe fn prepare(descriptors: &[(BorrowedFd<'_>, RawFd)], terminal: bool) -> io::Result<()> {
    for (descriptor, number) in descriptors {
        // SAFETY: the child's descriptor table is its own, and it needs nothing that is under these numbers.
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
