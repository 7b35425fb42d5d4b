//! Forks, and sending signals.

use std::io;
pub use std::thread::sleep;

use libc::{SIGABRT, SIGSEGV};
use rustix::io::retry_on_intr;
use rustix::process::{self, WaitOptions};

use super::signals::{forgetting_pending, heed_signals, raise_now};
use crate::notes::Notes;
use crate::platform::{Ending, Pid, Signal};
use crate::shell::Shell;
use crate::stream::Stream;

/// Runs the first shell. Its jobs may outlive it.
pub fn run_first(_: &Notes, shell: impl FnOnce() -> i32) -> i32 {
    shell()
}

/// Runs `child` on a copy of the shell. It does not get `withheld`, and the parent closes whatever `child` owns.
#[expect(unsafe_code)]
pub fn start(
    shell: &mut Shell,
    withheld: &mut Option<Stream>,
    child: impl FnOnce(&mut Shell) -> i32 + Send + 'static,
) -> io::Result<Pid> {
    let forget_pending = forgetting_pending();
    // SAFETY: the caller of `crate::run` promised a process with no other thread. Those started since only watch
    // memory or copy a pipe's bytes. They share no lock with a child but the allocator's, which libc resets in a fork.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => forget_pending(),
        pid => return Ok(pid),
    }
    *withheld = None;
    super::host::limit_fork(shell.memory_bytes, shell.processes.depth == 0);
    std::process::exit(child(shell))
}

pub fn own_pid() -> Pid {
    process::getpid().as_raw_pid()
}

pub fn parent_pid() -> Pid {
    process::Pid::as_raw(process::getppid())
}

fn checked(pid: Pid) -> Option<process::Pid> {
    process::Pid::from_raw(pid.max(0))
}

/// How a child ended, if it has or `blocks`.
pub fn reap(pid: Pid, blocks: bool) -> Option<Ending> {
    let options = if blocks { WaitOptions::empty() } else { WaitOptions::NOHANG };
    let wait = |pid| {
        heed_signals();
        process::waitpid(Some(pid), options)
    };
    let Some(ended) = checked(pid).and_then(|pid| retry_on_intr(|| wait(pid)).ok()) else {
        return Some(Ending::Status(127));
    };
    let (_, status) = ended?;
    Some(match status.terminating_signal() {
        Some(SIGABRT) => Ending::OutOfMemory,
        Some(SIGSEGV) => Ending::OutOfStack,
        Some(signal) => Ending::Status(128 + signal),
        None => Ending::Status(status.exit_status()?),
    })
}

/// Whether the process is there. Without a signal, that is all it does.
pub fn send(pid: Pid, signal: Option<Signal>) -> bool {
    match signal {
        None => checked(pid).is_some_and(|pid| process::test_kill_process(pid).is_ok()),
        Some(signal) if pid == own_pid() => raise_now(signal),
        Some(signal) => checked(pid)
            .zip(process::Signal::from_named_raw(signal))
            .is_some_and(|(pid, signal)| process::kill_process(pid, signal).is_ok()),
    }
}

/// Whether the process is there, and came from the same first shell.
pub fn is_of_this_call(pid: Pid) -> bool {
    checked(pid).is_some_and(|pid| {
        process::getsid(Some(pid)).is_ok_and(|session| process::getsid(None) == Ok(session))
    })
}

/// Puts a process, and those that it starts from now on, in a group with its number.
pub fn lead_group(pid: Pid) {
    process::setpgid(checked(pid), checked(pid)).ok();
}

pub fn send_to_group(leader: Pid, signal: Signal) -> bool {
    checked(leader)
        .zip(process::Signal::from_named_raw(signal))
        .is_some_and(|(leader, signal)| process::kill_process_group(leader, signal).is_ok())
}
