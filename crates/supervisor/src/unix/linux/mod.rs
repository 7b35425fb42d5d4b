//! What is particular to Linux.

mod census;
mod descendants;
mod processes;
mod readers;
mod sys;
mod tag;

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{
    Rlimit, Signal, getpid, set_child_subreaper, set_parent_process_death_signal,
};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use tokio::process::Command;

pub use self::census::Census;
pub use self::descendants::Descendants;
pub use self::processes::{Processes, identity, signal};
pub use self::readers::blocked_reader;
pub use self::sys::{
    ChildEvents, close_ranges_around, give_up_terminal, reset_signal_actions, spawn,
};
pub use self::tag::Tag;
use crate::Setup;

/// After [`adopt_orphans`], a descendant whose parent exits becomes our child.
pub const ADOPTS_ORPHANS: bool = true;
/// A session's leader can give its terminal up, and take another.
pub const CHANGES_TERMINALS: bool = true;
/// A socket that is on its way to another process stays whole after its sender has closed it.
pub const KEEPS_SOCKETS_IN_FLIGHT: bool = true;

pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// This program, with no environment.
pub fn supervisor_command(_: &Setup) -> io::Result<Command> {
    // This path is the running program even after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.env_clear();
    Ok(command)
}

pub fn name_process(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn end_with_parent() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// A process that is stopped when its parent dies has nobody left to resume it, and could never clear up.
pub fn resume_when_orphaned() {
    let _ = set_parent_process_death_signal(Some(Signal::CONT));
}

pub fn open_descriptors() -> Vec<RawFd> {
    processes::descriptors_in("/proc/self/fd".as_ref())
}

/// The highest soft limit that can be set.
pub fn most_descriptors(limit: Rlimit) -> Option<u64> {
    limit.maximum
}

/// A short path to `name` in `directory`, which holds inside [`within`].
pub fn socket_path(directory: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", directory.as_raw_fd()).into()
}

pub fn within<T>(_directory: &File, work: impl FnOnce() -> T) -> io::Result<T> {
    Ok(work())
}

/// Makes a descriptor that came in a message close on exec. Here [`RECEIVE_FLAGS`] has done that.
pub fn own_received(descriptor: OwnedFd) -> OwnedFd {
    descriptor
}

pub fn enlarge_pipe(pipe: impl AsFd, bytes: usize) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
}

/// The master, and the terminal that it drives.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    Ok((master, terminal))
}

/// Differs after each restart of the machine.
pub fn boot_id() -> io::Result<String> {
    Ok(std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

pub fn physical_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    machine.totalram.saturating_mul(machine.mem_unit.into())
}
