//! Holds a session to its limits by looking at its processes while it has any, and ends the job most to blame.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use super::Shared;
use super::disk::DiskUsage;
use super::job::Control;
use crate::cgroup::Cgroup;
use crate::tree::{ProcFs, Process};
use crate::{Limit, Outcome, Setup};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
/// A job that has written less than this since the last look is not why the disk is over its limit.
const MIN_BLAMED_BYTES: u64 = 64 << 10;

pub struct Watchdog {
    pub job_started: Notify,
    disk: DiskUsage,
    cgroup: Option<Cgroup>,
    memory_kills_seen: Cell<u64>,
    /// What each job had written when the disk was last measured.
    written: RefCell<HashMap<String, u64>>,
}

struct Sample {
    job_id: String,
    processes: Vec<Process>,
}

impl Watchdog {
    pub fn new(setup: &Setup, cgroup: Option<Cgroup>) -> Self {
        let memory_kills_seen = cgroup.as_ref().map_or(0, Cgroup::memory_kills).into();
        Self {
            job_started: Notify::new(),
            disk: DiskUsage::new(setup),
            cgroup,
            memory_kills_seen,
            written: RefCell::default(),
        }
    }
}

pub async fn run(shared: Rc<Shared>) {
    loop {
        shared.watchdog.job_started.notified().await;
        loop {
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let (jobs, Some(proc)) = (shared.registry.borrow().reapers(), shared.inside.proc())
            else {
                break;
            };
            if jobs.is_empty() {
                break;
            }
            let mut all = proc.snapshot(|_| false);
            let samples: Vec<_> = jobs
                .into_iter()
                .map(|(job_id, reaper)| Sample { job_id, processes: all.take_descendants(reaper) })
                .collect();
            if let Some((sample, limit)) = shared.find_excess(proc, &samples).await {
                shared.registry.borrow_mut().control(&sample.job_id, Control::OverLimit(limit));
            }
        }
    }
}

impl Shared {
    async fn find_excess<'a>(
        &self,
        proc: ProcFs<'_>,
        samples: &'a [Sample],
    ) -> Option<(&'a Sample, Limit)> {
        let limits = &self.setup.limits;
        let greediest_over = |limit: u64, share: &dyn Fn(&Process) -> u64| {
            let shares: Vec<u64> =
                samples.iter().map(|sample| sample.processes.iter().map(share).sum()).collect();
            let (greediest, _) = samples.iter().zip(&shares).max_by_key(|(_, share)| **share)?;
            (shares.iter().sum::<u64>() > limit).then_some(greediest)
        };
        if let Some(sample) = greediest_over(limits.processes.into(), &|_| 1) {
            return Some((sample, Limit::Processes));
        }
        // Resident size is cheap to read, but counts shared and file pages, so it only says when to look closer.
        let page_bytes = rustix::param::page_size() as u64;
        if greediest_over(limits.memory_bytes, &|process| process.resident_pages * page_bytes)
            .is_some()
            && let Some(sample) = greediest_over(limits.memory_bytes, &|process| {
                own_memory(proc, process, page_bytes)
            })
        {
            return Some((sample, Limit::Memory));
        }

        let over = self.watchdog.disk.measure_if_due(true).await?;
        let written = |sample: &Sample| {
            sample
                .processes
                .iter()
                .map(|process| {
                    sum_fields(proc, process, "io", &["wchar:", "write_bytes:"]).unwrap_or(0)
                })
                .sum()
        };
        let now: HashMap<String, u64> =
            samples.iter().map(|sample| (sample.job_id.clone(), written(sample))).collect();
        let before = self.watchdog.written.replace(now.clone());
        let lately = |sample: &&Sample| {
            now[&sample.job_id].saturating_sub(before.get(&sample.job_id).copied().unwrap_or(0))
        };
        let busiest = samples
            .iter()
            .max_by_key(lately)
            .filter(|busiest| lately(busiest) >= MIN_BLAMED_BYTES || samples.len() == 1);
        busiest.filter(|_| over).map(|sample| (sample, Limit::Disk))
    }

    /// The limit that a job passed between two samples, judged as it ends.
    pub(super) async fn limit_passed_unseen(&self, outcome: &Outcome) -> Option<Limit> {
        let watchdog = &self.watchdog;
        if let Some(cgroup) =
            watchdog.cgroup.as_ref().filter(|_| *outcome != Outcome::Exited { code: 0 })
        {
            let kills = cgroup.memory_kills();
            if kills > watchdog.memory_kills_seen.replace(kills) {
                return Some(Limit::Memory);
            }
        }
        let is_alone = self.registry.borrow().reapers().len() == 1;
        (is_alone && watchdog.disk.measure_if_due(false).await?).then_some(Limit::Disk)
    }
}

/// Its fair share of the memory that cannot be dropped and read again.
fn own_memory(proc: ProcFs<'_>, process: &Process, page_bytes: u64) -> u64 {
    let kibibytes =
        sum_fields(proc, process, "smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
    kibibytes.map_or(process.resident_pages * page_bytes, |kibibytes| kibibytes << 10)
}

fn sum_fields(proc: ProcFs<'_>, process: &Process, file: &str, names: &[&str]) -> Option<u64> {
    let text = std::fs::read_to_string(proc.file(process.pid, file)).ok()?;
    let values = text.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        words.next().filter(|name| names.contains(name)).and(words.next())?.parse::<u64>().ok()
    });
    Some(values.sum())
}
