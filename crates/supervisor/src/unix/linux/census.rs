//! The watchdog's picture of a session's processes, kept up to date without reading all of `/proc` at each sample.
//!
//! The processes are listed again only when the machine has handed out a pid, and only the new ones are read. For each
//! process of a job, one short read from a file that is kept open shows whether it has grown or gone.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::process::{Pid, Resource, getrlimit};

use super::processes::{Processes, last_pid};
use crate::unix::tree::{Process, Snapshot};

/// More than a `statm` file can hold.
const STATM_BYTES: usize = 160;
/// A busy machine hands out pids all the time. So while the jobs rest, a long listing is left out of a few samples.
const PROCESSES_FOR_EACH_SKIP: usize = 200;
const MAX_SKIPS: usize = 4;
/// The files that are kept open take at most one in this many of the descriptors that we may have.
const DESCRIPTOR_SHARE: u64 = 4;

#[derive(Default)]
pub struct Census {
    /// The machine's last pid at the last two looks. Both count, since a process has its pid a moment before `/proc`
    /// shows it.
    last_pids: [Option<i32>; 2],
    listing: Vec<(Pid, u64)>,
    /// Samples in a row that did not look for new processes.
    skipped: usize,
    /// Outside the trees only the parents are current. A process never moves from one tree to another.
    processes: HashMap<Pid, Process>,
    roots: Vec<Pid>,
    trees: Vec<Vec<Process>>,
    gauges: Vec<Gauge>,
}

/// Watches the memory of one process in a tree.
struct Gauge {
    pid: Pid,
    statm: Option<File>,
    reading: [u8; STATM_BYTES],
}

impl Census {
    /// All that is below each of `roots`.
    pub fn trees(&mut self, source: &Processes, roots: &[Pid]) -> Vec<Vec<Process>> {
        let mut stale: Vec<Pid> = Vec::new();
        for gauge in &mut self.gauges {
            stale.extend(gauge.has_moved(source).then_some(gauge.pid));
        }
        let is_at_rest = stale.is_empty() && roots == self.roots;
        if is_at_rest
            && self.skipped < (self.listing.len() / PROCESSES_FOR_EACH_SKIP).min(MAX_SKIPS)
        {
            self.skipped += 1;
        } else {
            let last = last_pid();
            if last.is_none() || self.last_pids != [last; 2] {
                stale.extend(self.list_again(source));
            }
            (self.last_pids, self.skipped) = ([self.last_pids[1], last], 0);
        }
        if !stale.is_empty() || roots != self.roots {
            self.read_again(source, stale);
            self.sort_into_trees(source, roots);
        }
        self.trees.clone()
    }

    /// Returns the pids that have come, gone or been used again.
    fn list_again(&mut self, source: &Processes) -> Vec<Pid> {
        let listing = source.listing();
        if listing == self.listing {
            return Vec::new();
        }
        let before: HashSet<_> =
            std::mem::replace(&mut self.listing, listing).into_iter().collect();
        let now = self.listing.iter().copied().collect();
        let changed: HashSet<Pid> =
            before.symmetric_difference(&now).map(|(pid, _)| *pid).collect();
        // An open file stays with the process that had the pid before.
        self.gauges.retain(|gauge| !changed.contains(&gauge.pid));
        changed.into_iter().collect()
    }

    fn read_again(&mut self, source: &Processes, stale: Vec<Pid>) {
        let mut ended = HashSet::new();
        for pid in stale {
            let now = source.process(pid);
            let before = match now {
                Some(process) => self.processes.insert(pid, process),
                None => self.processes.remove(&pid),
            };
            if before
                .is_some_and(|before| now.is_none_or(|now| now.start_time != before.start_time))
            {
                ended.insert(pid);
            }
        }
        // One that could not be read counts as new at the next listing.
        self.listing.retain(|(pid, _)| self.processes.contains_key(pid));
        // These have been adopted since they were read.
        let has_gone = |parent| ended.contains(&parent) || !self.processes.contains_key(&parent);
        let orphans =
            self.processes.values().filter(|process| process.parent.is_some_and(has_gone));
        let adopted: Vec<_> = orphans.filter_map(|orphan| source.process(orphan.pid)).collect();
        self.processes.extend(adopted.into_iter().map(|process| (process.pid, process)));
    }

    fn sort_into_trees(&mut self, source: &Processes, roots: &[Pid]) {
        let mut all: Snapshot = self.processes.values().copied().collect();
        self.roots = roots.to_vec();
        self.trees = roots.iter().map(|root| all.take_descendants(*root)).collect();

        let mut unwatched: HashSet<Pid> =
            self.trees.iter().flatten().map(|process| process.pid).collect();
        self.gauges.retain(|gauge| unwatched.remove(&gauge.pid));
        let most_open = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / DESCRIPTOR_SHARE;
        for pid in unwatched {
            let may_open = (self.gauges.len() as u64) < most_open;
            let statm = may_open.then(|| File::open(source.file(pid, "statm")).ok()).flatten();
            self.gauges.push(Gauge { pid, statm, reading: [0; STATM_BYTES] });
        }
    }
}

impl Gauge {
    /// A first reading counts as a move, and so does a failure, as for a process that has gone.
    fn has_moved(&mut self, source: &Processes) -> bool {
        let mut reading = [0; STATM_BYTES];
        let read = match &self.statm {
            Some(statm) => statm.read_at(&mut reading, 0),
            None => File::open(source.file(self.pid, "statm"))
                .and_then(|statm| statm.read_at(&mut reading, 0)),
        };
        std::mem::replace(&mut self.reading, reading) != reading || read.is_err()
    }
}
