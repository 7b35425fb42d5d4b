//! macOS's system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::time::Duration;

use rustix::process::Pid;

const LAST_SIGNAL: c_int = libc::SIGUSR2;

unsafe extern "C" {
    /// Gives this thread a working directory of its own, or with -1 takes it away. No public header declares it.
    safe fn pthread_fchdir_np(directory: c_int) -> c_int;
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// There is no `bindat`, and the process's working directory is shared by its threads.
pub fn within<T>(directory: &File, work: impl FnOnce() -> T) -> io::Result<T> {
    checked(pthread_fchdir_np(directory.as_raw_fd()))?;
    let result = work();
    checked(pthread_fchdir_np(-1)).map(|_| result)
}

pub fn reset_signal_actions() {
    for signal in 1..=LAST_SIGNAL {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// The value of a short `sysctl`.
pub fn setting(name: &CStr) -> io::Result<Vec<u8>> {
    let mut value = vec![0_u8; 64];
    let mut length = value.len();
    // SAFETY: the call writes at most `length` bytes.
    checked(unsafe {
        libc::sysctlbyname(name.as_ptr(), value.as_mut_ptr().cast(), &mut length, null_mut(), 0)
    })?;
    value.truncate(length);
    Ok(value)
}

/// The number of arguments, the program's path, padding, the arguments, and then the environment.
pub fn start_strings(pid: Pid) -> io::Result<Vec<u8>> {
    // SAFETY: this only reads a setting.
    let most = unsafe { libc::sysconf(libc::_SC_ARG_MAX) };
    // With less room than they need, the kernel gives the end of the strings and not their start.
    let mut strings = vec![0_u8; usize::try_from(most).map_err(io::Error::other)?];
    let mut length = strings.len();
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw_pid()];
    // SAFETY: the name has three parts, and the call writes at most `length` bytes.
    checked(unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, strings.as_mut_ptr().cast(), &mut length, null_mut(), 0)
    })?;
    strings.truncate(length);
    Ok(strings)
}

/// A kqueue, which hears of a signal even while it is blocked or ignored.
pub struct ChildEvents(OwnedFd);

fn event(ident: c_int, filter: i16, flags: u16) -> libc::kevent {
    libc::kevent { ident: ident as usize, filter, flags, fflags: 0, data: 0, udata: null_mut() }
}

impl ChildEvents {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the descriptor that kqueue returns is ours alone. A fork does not inherit it.
        let queue = Self(unsafe { OwnedFd::from_raw_fd(checked(libc::kqueue())?) });
        queue.exchange(
            &[event(libc::SIGCHLD, libc::EVFILT_SIGNAL, libc::EV_ADD)],
            &mut [],
            None,
        )?;
        Ok(queue)
    }

    /// A descriptor from an earlier call can end the wait early, once.
    pub fn wait(
        &self,
        others: [Option<BorrowedFd<'_>>; 2],
        timeout: Option<Duration>,
    ) -> [bool; 2] {
        let watch = |other: &BorrowedFd<'_>| {
            event(other.as_raw_fd(), libc::EVFILT_READ, libc::EV_ADD | libc::EV_ONESHOT)
        };
        let watched: Vec<_> = others.iter().flatten().map(watch).collect();
        let mut events = [event(0, 0, 0); 4];
        let count = self.exchange(&watched, &mut events, timeout).unwrap_or(0);
        let is_readable = |other: BorrowedFd<'_>| {
            let wanted = (other.as_raw_fd() as usize, libc::EVFILT_READ);
            events[..count].iter().any(|event| (event.ident, event.filter) == wanted)
        };
        others.map(|other| other.is_some_and(is_readable))
    }

    /// With no room for `events`, it does not wait.
    fn exchange(
        &self,
        changes: &[libc::kevent],
        events: &mut [libc::kevent],
        timeout: Option<Duration>,
    ) -> io::Result<usize> {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs().cast_signed(),
            tv_nsec: timeout.subsec_nanos().into(),
        });
        // SAFETY: each list comes with its length, and the timeout outlives the call.
        let count = checked(unsafe {
            libc::kevent(
                self.0.as_raw_fd(),
                changes.as_ptr(),
                changes.len() as c_int,
                events.as_mut_ptr(),
                events.len() as c_int,
                timeout.as_ref().map_or(null(), std::ptr::from_ref),
            )
        })?;
        Ok(count as usize)
    }
}
