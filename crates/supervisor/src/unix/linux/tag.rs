//! Marks a session's processes, so that they can be found after the supervisor, init and the reapers have all been killed.
//!
//! Without a PID namespace or a cgroup, nothing else ties such a process to its session: it can leave its process
//! group, clear its environment and close its descriptors. But it inherits its resource limits, anybody can read them,
//! and Linux has not enforced the one on file locks since 2.4. So that limit is set to a number of the session's own.

use std::os::fd::BorrowedFd;

use rustix::process::{Pid, Resource, Rlimit, Signal, setrlimit};

use super::processes::{Processes, identity, signal};
use crate::unix::tree::{SWEEP_INTERVAL, SWEEP_ROUNDS};

/// Far above any limit that a person would set, and below what counts as no limit.
const LOWEST: u64 = 1 << 62;
/// Odd, and with its bits well mixed, so that each device's inodes land in a range of their own.
const DEVICE_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

#[derive(Clone, Copy)]
pub struct Tag(u64);

impl Tag {
    /// It comes from the identity of the session's lock file, so it needs no storage, and no copy of the state directory
    /// has the same. A supervisor must get the same number as those of earlier versions did.
    pub fn of_session(lock: BorrowedFd<'_>) -> Option<Self> {
        let (device, inode) = identity(lock)?;
        Some(Self(LOWEST + device.wrapping_mul(DEVICE_FACTOR).wrapping_add(inode) % LOWEST))
    }

    /// Marks this process and all that it will start. That fails where the limit is lower already.
    pub fn apply(&self) {
        let _ = setrlimit(Resource::Locks, Rlimit { current: Some(self.0), maximum: Some(self.0) });
    }

    /// Only the holder of the session's lock may call it, and only while it has no reaper.
    pub fn kill_bearers(&self) {
        let processes = Processes::own();
        for _ in 0..SWEEP_ROUNDS {
            // The limit is read after the start time, which then keeps the signal from a later process with that pid.
            let bearers: Vec<_> = (processes.all().into_iter())
                .filter_map(|pid| processes.process(pid))
                .filter(|process| {
                    !process.zombie && hard_limit(&processes, process.pid) == Some(self.0)
                })
                .collect();
            if bearers.is_empty() {
                return;
            }
            bearers.iter().for_each(|process| signal(process, &[Signal::KILL]));
            std::thread::sleep(SWEEP_INTERVAL);
        }
    }
}

fn hard_limit(processes: &Processes, pid: Pid) -> Option<u64> {
    let limits = std::fs::read_to_string(processes.file(pid, "limits")).ok()?;
    let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
    values.split_ascii_whitespace().nth(1)?.parse().ok()
}
