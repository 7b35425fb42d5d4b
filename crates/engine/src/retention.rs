//! Removes old records by age, and old logs by total size too. A job with a live process is never touched.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use runward_protocol::Result;
use tokio::sync::Notify;

use crate::journal::StoredLog;
use crate::state_dir::{remove_tree, storage_error};
use crate::{Core, blocking, lock, millis, now_ms};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const BATCH: u32 = 256;

/// The size of the closed jobs' logs.
pub struct LogBudget {
    limit: u64,
    used: AtomicU64,
    exceeded: Notify,
}

impl LogBudget {
    pub fn new(limit: u64, used: u64) -> Self {
        Self { limit, used: used.into(), exceeded: Notify::new() }
    }

    pub fn add(&self, bytes: u64) {
        self.used.fetch_add(bytes, Ordering::SeqCst);
        if self.is_exceeded() {
            self.exceeded.notify_one();
        }
    }

    fn subtract(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Ordering::SeqCst);
    }

    fn is_exceeded(&self) -> bool {
        // Below zero for a moment if a log is removed between its job's commit and `add`.
        u64::try_from(self.used.load(Ordering::SeqCst).cast_signed())
            .is_ok_and(|used| used > self.limit)
    }
}

pub async fn run(core: Arc<Core>) {
    let interval = SWEEP_INTERVAL.min(core.config.retention.max_age());
    loop {
        let sweeper = Arc::clone(&core);
        if let Err(error) = blocking(move || sweeper.sweep()).await {
            tracing::warn!(%error, "cannot remove old jobs");
        }
        let _ = tokio::time::timeout(interval, core.log_budget.exceeded.notified()).await;
    }
}

impl Core {
    fn sweep(&self) -> Result<()> {
        let cutoff_ms = now_ms().saturating_sub(millis(self.config.retention.max_age()));
        while let expired @ [_, ..] = &self.journal.expired_jobs(cutoff_ms, BATCH)?[..] {
            for log in expired {
                self.remove_log(log)?;
                self.journal.delete_job(log.seq)?;
                self.log_budget.subtract(log.bytes);
            }
        }
        while self.journal.delete_actions_before(cutoff_ms, BATCH)? > 0 {}
        // The newest log stays whatever its size, since its caller may not have read it yet.
        while self.log_budget.is_exceeded()
            && let [oldest, _] = &self.journal.oldest_logs(2)?[..]
        {
            self.remove_log(oldest)?;
            self.journal.mark_log_removed(oldest.seq)?;
            self.log_budget.subtract(oldest.bytes);
        }
        Ok(())
    }

    fn remove_log(&self, log: &StoredLog) -> Result<()> {
        let directory = self.state.logs(&log.session_id);
        runward_output::remove(&directory, &log.job_id).map_err(storage_error)?;
        if !lock(&self.sessions).contains_key(&log.session_id) {
            // Fails until the last log of the ended session is gone.
            let _ = std::fs::remove_dir(directory);
        }
        Ok(())
    }

    /// Finishes removing the files of sessions that an earlier server died in the middle of destroying.
    pub(crate) fn remove_abandoned_files(&self) {
        let entries = std::fs::read_dir(self.state.sessions()).into_iter().flatten().flatten();
        let sessions = lock(&self.sessions);
        let abandoned = entries
            .filter(|entry| entry.file_name().to_str().is_none_or(|id| !sessions.contains_key(id)));
        let paths: Vec<_> = abandoned.map(|entry| entry.path()).collect();
        if !paths.is_empty() {
            tokio::task::spawn_blocking(move || paths.iter().for_each(|path| remove_tree(path)));
        }
    }
}
