//! Holds a session to its limits by looking at its processes while it has any, and ends the job most to blame.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::Shared;
use super::disk::DiskUsage;
use super::job::Control;
use crate::platform::Usage;
use crate::{Limit, Outcome, Setup};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
/// A job that has written less than this since the last look is not why the disk is over its limit.
const MIN_BLAMED_BYTES: u64 = 64 << 10;

pub struct Watchdog {
    pub job_started: Notify,
    disk: DiskUsage,
    /// What each job had written when the disk was last measured.
    written: RefCell<HashMap<String, u64>>,
    /// The most resident memory that each job has had at a look.
    peaks: RefCell<HashMap<String, u64>>,
}

impl Watchdog {
    pub fn new(setup: &Setup) -> Self {
        Self {
            job_started: Notify::new(),
            disk: DiskUsage::new(setup),
            written: RefCell::default(),
            peaks: RefCell::default(),
        }
    }

    pub fn take_peak(&self, job_id: &str) -> u64 {
        self.peaks.borrow_mut().remove(job_id).unwrap_or(0)
    }
}

pub async fn run(shared: Rc<Shared>) {
    loop {
        shared.watchdog.job_started.notified().await;
        loop {
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let (jobs, trees) = shared.registry.borrow().trees();
            if jobs.is_empty() {
                break;
            }
            let Some(usages) = shared.inside.measure(&trees) else { break };
            for (job_id, usage) in jobs.iter().zip(&usages) {
                let mut peaks = shared.watchdog.peaks.borrow_mut();
                let resident = usage.resident_bytes();
                if peaks.get(job_id).is_none_or(|peak| *peak < resident) {
                    peaks.insert(job_id.clone(), resident);
                }
            }
            if let Some((job_id, limit)) = shared.find_excess(&jobs, &usages).await {
                shared.registry.borrow_mut().control(job_id, Control::OverLimit(limit));
            }
        }
    }
}

impl Shared {
    async fn find_excess<'a, 'u>(
        &self,
        jobs: &'a [String],
        usages: &[Usage<'u>],
    ) -> Option<(&'a String, Limit)> {
        let limits = &self.setup.limits;
        let greediest_over = |limit: u64, share: fn(&Usage<'u>) -> u64| {
            let shares: Vec<u64> = usages.iter().map(share).collect();
            let (greediest, _) = jobs.iter().zip(&shares).max_by_key(|(_, share)| **share)?;
            (shares.iter().sum::<u64>() > limit).then_some(greediest)
        };
        if let Some(job_id) = greediest_over(limits.processes.into(), Usage::processes) {
            return Some((job_id, Limit::Processes));
        }
        // Resident size only says when to look closer.
        if greediest_over(limits.memory_bytes, Usage::resident_bytes).is_some()
            && let Some(job_id) = greediest_over(limits.memory_bytes, Usage::own_bytes)
        {
            return Some((job_id, Limit::Memory));
        }

        let over = self.watchdog.disk.measure_if_due(true, &self.sandbox).await?;
        let started = Instant::now();
        let now: HashMap<String, u64> =
            jobs.iter().cloned().zip(usages.iter().map(Usage::written_bytes)).collect();
        self.watchdog.disk.rest_after(started.elapsed());
        let before = self.watchdog.written.replace(now.clone());
        let lately = |job_id: &&String| {
            now[*job_id].saturating_sub(before.get(*job_id).copied().unwrap_or(0))
        };
        let busiest = jobs
            .iter()
            .max_by_key(lately)
            .filter(|busiest| lately(busiest) >= MIN_BLAMED_BYTES || jobs.len() == 1);
        busiest.filter(|_| over).map(|job_id| (job_id, Limit::Disk))
    }

    /// The limit that a job passed between two samples, judged as it ends.
    pub(super) async fn limit_passed_unseen(&self, outcome: &Outcome) -> Option<Limit> {
        if *outcome != (Outcome::Exited { code: 0 }) && self.inside.has_new_memory_kill() {
            return Some(Limit::Memory);
        }
        let is_alone = self.registry.borrow().has_one_tree();
        (is_alone && self.watchdog.disk.measure_if_due(false, &self.sandbox).await?)
            .then_some(Limit::Disk)
    }
}
