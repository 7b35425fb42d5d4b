//! Linux's system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use crate::unix::sys::no_signals;

const CHILD_STACK_BYTES: usize = 64 << 10;

pub fn give_up_terminal(terminal: BorrowedFd<'_>) {
    // SAFETY: this request takes no argument.
    unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) };
}

pub fn reset_signal_actions() {
    // All zeroes is the default action. glibc's own wrapper skips the two signals that its posix_spawn leaves ignored.
    let default_action = [0_usize; 8];
    const KERNEL_SET_BYTES: usize = 8;
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: the action is larger than the kernel's, and no handler is installed.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                default_action.as_ptr(),
                0_usize,
                KERNEL_SET_BYTES,
            )
        };
    }
}

/// Closes every descriptor above stdio but `keep`. A container's filter may not know the call.
///
/// # Safety
///
/// Nothing may use or drop a value that owns one of them.
pub unsafe fn close_ranges_around(keep: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut bounds: Vec<u32> = keep.iter().map(|kept| kept.as_raw_fd().cast_unsigned()).collect();
    bounds.push(u32::MAX);
    bounds.sort_unstable();
    let mut first = 3;
    for bound in bounds {
        if first < bound {
            // SAFETY: by this function's contract.
            if unsafe { libc::syscall(libc::SYS_close_range, first, bound - 1, 0) } == -1 {
                return Err(io::Error::last_os_error());
            }
        }
        first = first.max(bound.saturating_add(1));
    }
    Ok(())
}

/// The CPU time of all a process's threads, to the nanosecond.
pub fn cpu_time(pid: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, MaybeUninit::<libc::timespec>::uninit());
    // SAFETY: each call fills the value that it is given, and the time is read only after that has succeeded.
    let time = unsafe {
        let was_read = libc::clock_getcpuclockid(pid.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, time.as_mut_ptr()) == 0;
        was_read.then(|| time.assume_init())?
    };
    Some(Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?))
}

struct Shared<'a> {
    execute: &'a dyn Fn() -> [i32; 2],
    failure: Option<[i32; 2]>,
}

/// Calls `execute` in a new process, without copying this one. It either starts a program, or returns why it could not.
///
/// # Safety
///
/// The two processes share their memory. So this one must have only one thread and no signal handler, and `execute` must
/// neither unwind nor need more than a small stack.
pub unsafe fn spawn(execute: &dyn Fn() -> [i32; 2]) -> io::Result<(Pid, Option<[i32; 2]>)> {
    // `clone` takes no unsafe function, so this one is kept out of every other caller's reach.
    extern "C" fn child(shared: *mut c_void) -> c_int {
        // SAFETY: the call below passes a `Shared`, and does not touch it meanwhile.
        let shared = unsafe { &mut *shared.cast::<Shared<'_>>() };
        shared.failure = Some((shared.execute)());
        127
    }

    let mut shared = Shared { execute, failure: None };
    let mut stack = [MaybeUninit::<u128>::uninit(); CHILD_STACK_BYTES / size_of::<u128>()];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: CLONE_VFORK suspends this process, which has one thread and no signal handler, until the child has
    // called execve or exited. So the child has `shared` and `stack` to itself for as long as it uses them.
    let pid = unsafe {
        libc::clone(child, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut shared).cast())
    };
    Ok((Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?, shared.failure))
}

/// Tells a process whose signals are blocked that a child has changed state.
pub struct ChildEvents(OwnedFd);

impl ChildEvents {
    pub fn new() -> io::Result<Self> {
        let mut set = no_signals();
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
