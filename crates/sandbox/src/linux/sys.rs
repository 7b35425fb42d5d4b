//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::mount::MountAttrFlags;
use rustix::process::Pid;

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Like `fork`, with the child in new namespaces. Unlike `unshare`, this makes the child itself their PID 1.
///
/// # Safety
///
/// The process must have only one thread.
pub unsafe fn fork_with(namespaces: libc::c_int) -> io::Result<Option<Pid>> {
    let flags = libc::c_long::from(namespaces | libc::SIGCHLD);
    // SAFETY: with one thread no lock can be held across the call. Without a stack of its own, the child goes on
    // in a copy of ours.
    let pid = unsafe { libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize) };
    checked(pid).map(|pid| Pid::from_raw(pid as i32))
}

pub fn unshare_mounts() -> io::Result<()> {
    // SAFETY: this unshares no descriptors, so no other code's become invalid.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }.into()).map(drop)
}

pub fn set_mount_attributes(
    mount: impl AsFd,
    attributes: MountAttrFlags,
    recursive: bool,
) -> io::Result<()> {
    // `struct mount_attr`: what to set, what to clear, the propagation, and a user namespace.
    let request = [u64::from(attributes.bits()), 0, 0, 0];
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let mount = mount.as_fd().as_raw_fd();
    // SAFETY: the path and the request are valid for the length of the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            &request,
            size_of_val(&request),
        )
    })
    .map(drop)
}

pub fn bring_up_loopback(socket: impl AsFd) -> io::Result<()> {
    // SAFETY: all zeroes is a valid `ifreq`, and the request reads only the name and the flags.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
        libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    checked(result.into()).map(drop)
}

/// Returns what the kernel does: a descriptor if `flags` asks for a listener.
pub fn install_seccomp_filter(
    program: &[libc::sock_filter],
    flags: libc::c_ulong,
) -> io::Result<libc::c_long> {
    let program = libc::sock_fprog {
        len: u16::try_from(program.len()).map_err(io::Error::other)?,
        filter: program.as_ptr().cast_mut(),
    };
    // SAFETY: the kernel only reads the program, which is valid for the length of the call.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}
