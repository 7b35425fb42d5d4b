//! The broker's and Landlock's system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

use libc::{c_long, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::io::{Errno, Result, retry_on_intr};

use crate::linux::seccomp::{self, Rule};

const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: libc::c_ulong = 1;
const F_SETSIG: libc::c_int = 10;

fn checked(result: c_long) -> Result<c_long> {
    if result == -1 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    }
    Ok(result)
}

pub fn landlock_abi() -> Result<i32> {
    // SAFETY: with this flag the call takes no pointer.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0_usize,
            0_usize,
            LANDLOCK_CREATE_RULESET_VERSION,
        )
    };
    checked(version).map(|version| version as i32)
}

/// Confines this thread, and all that it starts, by a Landlock ruleset.
pub fn restrict_thread(ruleset: impl AsFd) -> Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the call takes no pointer.
    let result =
        unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_fd().as_raw_fd(), 0) };
    checked(result).map(drop)
}

/// Whether nobody else has the file open or mapped. The kernel grants a write lease only then.
pub fn is_only_opener(file: impl AsFd) -> bool {
    let file = file.as_fd().as_raw_fd();
    // SAFETY: none of these takes a pointer. A broken lease sends a signal that is ignored by default.
    unsafe {
        libc::fcntl(file, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file, libc::F_SETLEASE, libc::F_WRLCK) == 0
            && libc::fcntl(file, libc::F_SETLEASE, libc::F_UNLCK) == 0
    }
}

/// From Linux 6.6 on, has the broker and the caller take turns on one processor, which is several times quicker.
pub fn wake_in_place(listener: &OwnedFd) {
    // SAFETY: the request takes a number.
    unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
            SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP,
        )
    };
}

/// Whether the caller still waits.
pub fn is_held(listener: &OwnedFd, id: u64) -> bool {
    // SAFETY: the request only reads one number.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0 }
}

/// Installs a filter, and returns the descriptor on which the calls that it holds arrive.
pub fn install_filter_with_listener(rules: &[Rule], flags: libc::c_ulong) -> io::Result<OwnedFd> {
    let listener = seccomp::install(rules, flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
    // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}

pub fn bind_to_loopback_device(socket: impl AsFd) -> Result<()> {
    let (socket, name) = (socket.as_fd().as_raw_fd(), c"lo");
    let length = name.count_bytes() as libc::socklen_t;
    // SAFETY: the name is valid for that length.
    let result = unsafe {
        libc::setsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            name.as_ptr().cast(),
            length,
        )
    };
    checked(result.into()).map(drop)
}

pub fn receive_call(listener: &OwnedFd) -> Result<seccomp_notif> {
    // SAFETY: all zeroes is a valid `seccomp_notif`, and the request writes one.
    unsafe {
        let mut call: seccomp_notif = std::mem::zeroed();
        let result = libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call);
        checked(result.into()).map(|_| call)
    }
}

pub fn answer_call(listener: &OwnedFd, answer: &seccomp_notif_resp) -> Result<()> {
    retry_on_intr(|| {
        // SAFETY: the request only reads one `seccomp_notif_resp`.
        let result =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, answer) };
        checked(result.into()).map(drop)
    })
}

/// Returns the descriptor's number in the caller.
pub fn add_descriptor(listener: &OwnedFd, request: &seccomp_notif_addfd) -> Result<RawFd> {
    retry_on_intr(|| {
        // SAFETY: the request only reads one `seccomp_notif_addfd`.
        let result =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, request) };
        checked(result.into()).map(|number| number as RawFd)
    })
}
