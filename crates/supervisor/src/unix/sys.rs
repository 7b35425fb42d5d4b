//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Signal, set_parent_process_death_signal};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Closes everything but stdio and `keep`. For a process that has just started or forked, and that will never use or
/// drop the values that own the others.
pub fn close_descriptors_except(keep: &[BorrowedFd<'_>]) {
    let names = std::fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open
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
    // SAFETY: the hook makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

pub fn give_up_terminal(terminal: BorrowedFd<'_>) {
    // SAFETY: this request takes no argument.
    unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) };
}

fn signal_set(fill: unsafe extern "C" fn(*mut libc::sigset_t) -> i32) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: both sigemptyset and sigfillset initialise the whole set.
    unsafe {
        fill(set.as_mut_ptr());
        set.assume_init()
    }
}

/// Blocks every signal, so that `kill $PPID` is harmless, and restores their default actions, so that commands do not
/// inherit what `nohup` or Rust's runtime chose to ignore.
pub fn block_and_reset_signals() {
    // All zeroes is the default action. glibc's own wrapper skips the two signals that its posix_spawn leaves ignored.
    let default_action = [0_usize; 8];
    const KERNEL_SET_BYTES: usize = 8;
    // SAFETY: the set is valid, the action is larger than the kernel's, and no handler is installed.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &signal_set(libc::sigfillset), std::ptr::null_mut());
        for signal in 1..=libc::SIGRTMAX() {
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                default_action.as_ptr(),
                0_usize,
                KERNEL_SET_BYTES,
            );
        }
    }
}

pub fn unblock_signals() {
    // SAFETY: the set is valid.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &signal_set(libc::sigemptyset), std::ptr::null_mut())
    };
}

/// Tells a process whose signals are blocked that a child has changed state.
pub struct ChildEvents(OwnedFd);

impl ChildEvents {
    pub fn new() -> io::Result<Self> {
        let mut set = signal_set(libc::sigemptyset);
        // SAFETY: the set is valid, and a descriptor that signalfd returns is ours alone.
        unsafe {
            libc::sigaddset(&mut set, libc::SIGCHLD);
            match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self(OwnedFd::from_raw_fd(descriptor))),
            }
        }
    }

    /// Waits for a child, for one of `others` or for the timeout, and says which of `others` can be read.
    pub fn wait(
        &self,
        others: [Option<BorrowedFd<'_>>; 2],
        timeout: Option<Duration>,
    ) -> [bool; 2] {
        let mut watched = [None, others[0], others[1]]
            .map(|other| PollFd::from_borrowed_fd(other.unwrap_or(self.0.as_fd()), PollFlags::IN));
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = poll(&mut watched, timeout.as_ref());
        if !watched[0].revents().is_empty() {
            let _ = rustix::io::read(&self.0, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        }
        [0, 1].map(|index| others[index].is_some() && !watched[index + 1].revents().is_empty())
    }
}
