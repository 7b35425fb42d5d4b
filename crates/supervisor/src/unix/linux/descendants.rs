//! Finds a reaper's descendants at a cost that does not grow with the number of other processes.
//!
//! Not every kernel lists a process's children, and reading all of `/proc` makes each job cost as much as all the others
//! together. But pids are handed out in turn, so a new descendant has one of the few since the last look; and while no
//! descendant has used any CPU time, there is no new one.
//!
//! A process could be missed if the pids have gone all the way round. So nothing that kills relies on this.

use std::time::Duration;

use rustix::process::{Pid, getpid};

use super::processes::{Processes, last_pid};
use super::sys::cpu_time;
use crate::unix::tree::{Process, Snapshot};

/// Past this many new pids, reading all of `/proc` is likely to be cheaper than trying each.
const MAX_TRIED_PIDS: i32 = 2048;

pub struct Descendants {
    /// Parents come before their children.
    known: Vec<Process>,
    /// The CPU times of the descendants that were known before the last search.
    cpu_times: Option<Vec<(Pid, Option<Duration>)>>,
    /// The last pid at each of the last two searches. A search starts from the earlier one, since a process has its pid a
    /// moment before `/proc` shows it.
    searched_up_to: [i32; 2],
    /// Where `/proc` is an imitation, CPU time may be counted in ticks, and a short run would not show.
    has_exact_clocks: bool,
}

impl Descendants {
    /// `first` is the oldest descendant.
    pub fn new(first: Pid) -> Self {
        Self {
            known: Vec::new(),
            cpu_times: None,
            searched_up_to: [first.as_raw_pid() - 1; 2],
            has_exact_clocks: false,
        }
    }

    /// Has all that is below this process.
    pub fn snapshot(&mut self) -> Snapshot {
        let times = Some(self.read_cpu_times());
        if self.known.is_empty() || times != self.cpu_times {
            self.cpu_times = times;
            self.known = self.search();
        }
        self.known.iter().copied().collect()
    }

    /// Whether it is certain that no descendant has run since the last snapshot began.
    pub fn have_rested(&self) -> bool {
        let times = self.read_cpu_times();
        self.has_exact_clocks
            && !times.is_empty()
            && times.iter().all(|(_, time)| time.is_some())
            && Some(times) == self.cpu_times
    }

    fn read_cpu_times(&self) -> Vec<(Pid, Option<Duration>)> {
        self.known.iter().map(|process| (process.pid, cpu_time(process.pid))).collect()
    }

    fn search(&mut self) -> Vec<Process> {
        let [from, previous] = self.searched_up_to;
        let last = last_pid();
        self.has_exact_clocks = last.is_some();
        self.searched_up_to = [previous, last.unwrap_or(previous)];
        let few_new = last.filter(|last| (0..=MAX_TRIED_PIDS).contains(&(last - from)));
        let found = few_new.map(|last| {
            let new = from + 1..=last;
            let known = self.known.iter().map(|process| process.pid);
            let older = known.filter(|pid| !new.contains(&pid.as_raw_pid()));
            // Most of the new pids have gone again, and the clock is the cheapest way to learn that.
            let live = new.clone().filter_map(Pid::from_raw).filter(|pid| cpu_time(*pid).is_some());
            let processes = Processes::own();
            let all = older.chain(live).filter_map(|pid| processes.process(pid));
            all.collect::<Snapshot>().take_descendants(getpid())
        });
        // A reaper looks only while it has a child, so finding none means that one may have been missed.
        found
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| Snapshot::own().take_descendants(getpid()))
    }
}
