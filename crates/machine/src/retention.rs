//! Removes old records by age, and old logs by total size too. A job with a live process is never touched.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use runward_changes::Trackers;
use runward_journal::{Journal, StoredLog, Transaction, millis, now_ms};
use runward_protocol::{Error, Result};
use tokio::sync::Notify;

use crate::offload::blocking;
use crate::state_dir::StateDir;

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const BATCH: u32 = 256;

/// The size of the closed jobs' logs.
pub struct LogBudget {
    limit: u64,
    /// Below zero for a moment if a log is removed between its job's commit and `add`.
    used: AtomicI64,
    exceeded: Notify,
}

impl LogBudget {
    pub fn new(limit: u64, used: i64) -> Self {
        Self { limit, used: used.into(), exceeded: Notify::new() }
    }

    pub fn add(&self, bytes: u64) {
        self.used.fetch_add(bytes.cast_signed(), Ordering::SeqCst);
        if self.is_exceeded() {
            self.exceeded.notify_one();
        }
    }

    fn is_exceeded(&self) -> bool {
        u64::try_from(self.used.load(Ordering::SeqCst)).is_ok_and(|used| used > self.limit)
    }
}

pub struct Sweeper<'a> {
    pub journal: &'a Journal,
    pub state: &'a StateDir,
    pub budget: &'a LogBudget,
    pub trackers: &'a Arc<Trackers>,
    pub max_age: Duration,
}

impl Sweeper<'_> {
    pub async fn run(&self) {
        let (interval, mut trackers_due) = (SWEEP_INTERVAL.min(self.max_age), Instant::now());
        loop {
            if let Err(error) = self.sweep().await {
                tracing::warn!(%error, "cannot remove old jobs");
            }
            if Instant::now() >= trackers_due {
                let trackers = Arc::clone(self.trackers);
                blocking(move || trackers.sweep()).await;
                trackers_due = Instant::now() + interval;
            }
            let _ = tokio::time::timeout(interval, self.budget.exceeded.notified()).await;
        }
    }

    async fn sweep(&self) -> Result<()> {
        let cutoff_ms = now_ms().saturating_sub(millis(self.max_age));
        while let expired @ [_, ..] = &self.journal.expired_jobs(cutoff_ms, BATCH).await?[..] {
            self.remove(expired, Transaction::delete_job).await?;
        }
        let old_actions = || Transaction::default().delete_actions_before(cutoff_ms, BATCH);
        while self.journal.write(old_actions()).await? > 0 {}
        // The newest log stays whatever its size, since its caller may not have read it yet.
        while self.budget.is_exceeded()
            && let logs @ [_, _] = &self.journal.oldest_logs(2).await?[..]
        {
            self.remove(&logs[..1], Transaction::mark_log_removed).await?;
        }
        Ok(())
    }

    async fn remove(
        &self,
        logs: &[StoredLog],
        note: fn(Transaction, i64) -> Transaction,
    ) -> Result<()> {
        let places = logs.iter().map(|StoredLog { session_id, job_id, .. }| {
            (self.state.logs(session_id), self.state.session(session_id), job_id.clone())
        });
        let places: Vec<_> = places.collect();
        let removed = blocking(move || {
            places.iter().try_for_each(|(directory, session, job_id)| {
                runward_output::remove(directory, job_id)?;
                if !session.exists() {
                    // Fails until the last log of the ended session is gone.
                    let _ = std::fs::remove_dir(directory);
                }
                std::io::Result::Ok(())
            })
        });
        removed.await.map_err(Error::storage)?;
        self.journal
            .write(logs.iter().map(|log| log.seq).fold(Transaction::default(), note))
            .await?;
        let bytes: u64 = logs.iter().map(|log| log.bytes).sum();
        self.budget.used.fetch_sub(bytes.cast_signed(), Ordering::SeqCst);
        Ok(())
    }
}
