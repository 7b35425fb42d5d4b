//! Asks libproc about processes. What the `libc` crate lacks is laid out as in `<sys/proc_info.h>`.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::os::fd::RawFd;
use std::ptr::null_mut;

use rustix::process::Pid;

const PROC_ALL_PIDS: u32 = 1;
const PROC_PPID_ONLY: u32 = 6;
const PROC_PIDFDVNODEPATHINFO: c_int = 2;
const PROC_PIDFDSOCKETINFO: c_int = 3;
const PROC_PIDFDPIPEINFO: c_int = 6;
const SOCKINFO_TCP: i32 = 2;
const TSI_S_LISTEN: i32 = 1;

/// `proc_fileinfo`.
type FileInfo = [u64; 3];

/// `vnode_fdinfowithpath`.
#[repr(C)]
pub struct Vnode {
    _file: FileInfo,
    pub info: libc::vnode_info,
    pub path: [u8; 1024],
}

/// `pipe_fdinfo`.
#[repr(C)]
pub struct Pipe {
    _file: FileInfo,
    _stat: libc::vinfo_stat,
    pub handle: u64,
    _rest: [u64; 2],
}

/// `socket_fdinfo`, with its union read as `tcp_sockinfo`.
#[repr(C)]
struct Socket {
    _file: FileInfo,
    _stat: libc::vinfo_stat,
    _handles_options_and_buffers: [u64; 12],
    kind: i32,
    _reserved: u32,
    _foreign_port: i32,
    /// In network byte order.
    local_port: i32,
    _addresses: [u64; 9],
    state: i32,
    _rest: [u8; 444],
}

const _: () =
    assert!(size_of::<Vnode>() == 1200 && size_of::<Pipe>() == 184 && size_of::<Socket>() == 792);

pub struct TcpSocket {
    pub local_port: u16,
    pub listening: bool,
}

/// # Safety
///
/// Any bytes must be a valid `T`, and `fill` must write no more bytes than it is told and return their number.
unsafe fn one<T>(fill: impl FnOnce(*mut c_void, c_int) -> c_int) -> Option<T> {
    // SAFETY: by this function's contract.
    let mut value: T = unsafe { zeroed() };
    let size = size_of::<T>() as c_int;
    (fill((&raw mut value).cast(), size) == size).then_some(value)
}

/// # Safety
///
/// As for [`one`]. Given no buffer, `fill` must say how many bytes are enough.
unsafe fn list<T>(fill: impl Fn(*mut c_void, c_int) -> c_int) -> Vec<T> {
    let count = |bytes: c_int| usize::try_from(bytes).unwrap_or(0) / size_of::<T>();
    let room = count(fill(null_mut(), 0));
    // SAFETY: by this function's contract.
    let mut items: Vec<T> = (0..room).map(|_| unsafe { zeroed() }).collect();
    let filled = count(fill(items.as_mut_ptr().cast(), size_of_val(&items[..]) as c_int));
    items.truncate(filled);
    items
}

fn pids(kind: u32, argument: u32) -> Vec<Pid> {
    // SAFETY: the call fills the buffer with numbers.
    let numbers: Vec<c_int> =
        unsafe { list(|buffer, size| libc::proc_listpids(kind, argument, buffer, size)) };
    numbers.into_iter().filter_map(|number| Pid::from_raw(number.max(0))).collect()
}

pub fn all() -> Vec<Pid> {
    pids(PROC_ALL_PIDS, 0)
}

pub fn children(parent: Pid) -> Vec<Pid> {
    pids(PROC_PPID_ONLY, parent.as_raw_pid().cast_unsigned())
}

/// Unlike rustix's, this copes with the kernel's own session, whose number is 0.
pub fn session(pid: Pid) -> Option<Pid> {
    // SAFETY: the call takes only a number.
    Pid::from_raw(unsafe { libc::getsid(pid.as_raw_pid()) }.max(0))
}

fn about(pid: Pid, flavor: c_int) -> impl Fn(*mut c_void, c_int) -> c_int {
    // SAFETY: only `one` and `list` call it, with a buffer of that size.
    move |buffer, size| unsafe { libc::proc_pidinfo(pid.as_raw_pid(), flavor, 0, buffer, size) }
}

fn about_descriptor(
    pid: Pid,
    descriptor: RawFd,
    flavor: c_int,
) -> impl Fn(*mut c_void, c_int) -> c_int {
    // SAFETY: only `one` calls it, with a buffer of that size.
    move |buffer, size| unsafe {
        libc::proc_pidfdinfo(pid.as_raw_pid(), descriptor, flavor, buffer, size)
    }
}

/// Works for other users' processes too, and not for zombies.
pub fn summary(pid: Pid) -> Option<libc::proc_bsdshortinfo> {
    // SAFETY: it holds only numbers.
    unsafe { one(about(pid, libc::PROC_PIDT_SHORTBSDINFO)) }
}

pub fn task(pid: Pid) -> Option<libc::proc_taskinfo> {
    // SAFETY: it holds only numbers.
    unsafe { one(about(pid, libc::PROC_PIDTASKINFO)) }
}

pub fn descriptors(pid: Pid) -> Vec<libc::proc_fdinfo> {
    // SAFETY: it holds only numbers.
    unsafe { list(about(pid, libc::PROC_PIDLISTFDS)) }
}

pub fn vnode(pid: Pid, descriptor: RawFd) -> Option<Vnode> {
    // SAFETY: it holds only numbers.
    unsafe { one(about_descriptor(pid, descriptor, PROC_PIDFDVNODEPATHINFO)) }
}

pub fn pipe(pid: Pid, descriptor: RawFd) -> Option<Pipe> {
    // SAFETY: it holds only numbers.
    unsafe { one(about_descriptor(pid, descriptor, PROC_PIDFDPIPEINFO)) }
}

pub fn tcp_socket(pid: Pid, descriptor: RawFd) -> Option<TcpSocket> {
    // SAFETY: it holds only numbers.
    let socket: Socket = unsafe { one(about_descriptor(pid, descriptor, PROC_PIDFDSOCKETINFO)) }?;
    (socket.kind == SOCKINFO_TCP).then_some(TcpSocket {
        local_port: u16::from_be(socket.local_port as u16),
        listening: socket.state == TSI_S_LISTEN,
    })
}

pub fn usage(pid: Pid) -> Option<libc::rusage_info_v2> {
    // SAFETY: it holds only numbers, and is the version that is asked for. Whatever its type says, the last argument
    // points to the record itself.
    unsafe {
        let mut usage: libc::rusage_info_v2 = zeroed();
        let result =
            libc::proc_pid_rusage(pid.as_raw_pid(), libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        (result == 0).then_some(usage)
    }
}
