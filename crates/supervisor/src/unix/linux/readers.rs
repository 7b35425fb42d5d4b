//! Asks the kernel whether a thread is blocked reading a given file.
//!
//! `/proc/PID/task/TID/syscall` names the call that a sleeping thread is in, with its arguments. Reading it takes the
//! right to trace the process, which a reaper has as its ancestor.

use std::fs::{self, File};
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::c_long;
use rustix::process::Pid;

use super::processes::Processes;
use crate::unix::tree::Reader;

const READS: [c_long; 4] = [libc::SYS_read, libc::SYS_readv, libc::SYS_preadv2, libc::SYS_splice];
const SELECTS: &[c_long] = &[
    libc::SYS_pselect6,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_select,
];
const POLLS: &[c_long] = &[
    libc::SYS_ppoll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
];
const EPOLLS: &[c_long] = &[
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];
/// Of one process. A server with more descriptors or threads than this is not at a prompt.
const MAX_EXAMINED: usize = 256;

/// A thread of `pid` that waits for one of `inputs`, which are files' identities.
pub fn blocked_reader(pid: Pid, inputs: &[(u64, u64)]) -> Option<Reader> {
    let processes = Processes::own();
    let is_input = |descriptor: RawFd| {
        processes.open_file(pid, descriptor).is_some_and(|file| inputs.contains(&file.identity))
    };
    let threads = fs::read_dir(processes.file(pid, "task")).ok()?.flatten();
    threads.take(MAX_EXAMINED).find_map(|thread| {
        let (number, [first, second]) = current_call(&thread.path())?;
        let watched = match number {
            _ if READS.contains(&number) => vec![first as RawFd],
            _ if SELECTS.contains(&number) => selected(&thread.path(), first, second)?,
            _ if POLLS.contains(&number) => polled(&thread.path(), first, second)?,
            _ if EPOLLS.contains(&number) => in_epoll_set(&thread.path(), first)?,
            _ => return None,
        };
        let reader = Reader { pid, waits_for_more: !READS.contains(&number) };
        watched.into_iter().take(MAX_EXAMINED).any(is_input).then_some(reader)
    })
}

/// The call's number, and its first two arguments.
fn current_call(thread: &Path) -> Option<(c_long, [u64; 2])> {
    let line = fs::read_to_string(thread.join("syscall")).ok()?;
    let mut words = line.split(' ');
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((number, [argument()?, argument()?]))
}

fn memory(thread: &Path, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    File::open(thread.join("mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}

fn selected(thread: &Path, count: u64, set: u64) -> Option<Vec<RawFd>> {
    let count = (count as usize).min(MAX_EXAMINED);
    let bits = memory(thread, set, count.div_ceil(8))?;
    let members = (0..count).filter(|index| bits[index / 8] >> (index % 8) & 1 == 1);
    Some(members.map(|index| index as RawFd).collect())
}

fn polled(thread: &Path, array: u64, count: u64) -> Option<Vec<RawFd>> {
    let length = (count as usize).min(MAX_EXAMINED) * size_of::<libc::pollfd>();
    let bytes = memory(thread, array, length)?;
    let entries = bytes.as_chunks().0.iter().map(|&[a, b, c, d, low, high, _, _]| {
        (RawFd::from_ne_bytes([a, b, c, d]), i16::from_ne_bytes([low, high]))
    });
    Some(
        entries
            .filter(|(_, events)| events & libc::POLLIN != 0)
            .map(|(member, _)| member)
            .collect(),
    )
}

fn in_epoll_set(thread: &Path, descriptor: u64) -> Option<Vec<RawFd>> {
    let info = fs::read_to_string(thread.join(format!("fdinfo/{descriptor}"))).ok()?;
    let wanted = info.lines().filter_map(|line| {
        let ["tfd:", member, "events:", events, ..] =
            line.split_ascii_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        (u32::from_str_radix(events, 16).ok()? & libc::EPOLLIN as u32 != 0)
            .then(|| member.parse().ok())?
    });
    Some(wanted.collect())
}
