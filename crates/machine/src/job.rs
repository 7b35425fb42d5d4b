//! A job as callers see it, and the table of those that are open.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use runward_journal::{JobId, JobRow, Journal, SessionId, Status};
use runward_protocol::{ExecutionState, Result};
use tokio::sync::{mpsc, watch};

use crate::tally::Tally;

/// Fixed facts about a job, and a status that callers can watch.
pub struct Job {
    /// The job's place in the order of acceptance.
    pub seq: i64,
    pub id: JobId,
    pub session_id: SessionId,
    pub tenant: String,
    pub action: String,
    /// The start of what the job runs. It comes from the backend that holds the secrets, which may take a while.
    pub label: OnceLock<String>,
    pub created_ms: u64,
    /// Only the job's backend writes this.
    pub status: watch::Sender<Status>,
}

impl From<JobRow> for Job {
    fn from(row: JobRow) -> Self {
        let JobRow { seq, id, session_id, tenant, action, label, created_ms, status } = row;
        let label = label.map_or_else(OnceLock::new, OnceLock::from);
        Self {
            seq,
            id,
            session_id,
            tenant,
            action,
            label,
            created_ms,
            status: watch::Sender::new(status),
        }
    }
}

impl Job {
    pub fn label(&self) -> &str {
        self.label.get().map_or("", String::as_str)
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn state(&self) -> ExecutionState {
        self.status.borrow().state()
    }

    pub fn is_closed(&self) -> bool {
        self.status.borrow().closed
    }

    pub async fn wait_for(&self, reached: impl FnMut(&Status) -> bool) {
        let _ = self.status.subscribe().wait_for(reached).await;
    }
}

/// The jobs whose journal row is not yet final. The journal answers for all others.
pub struct JobTable {
    journal: Journal,
    open: Mutex<HashMap<JobId, Arc<Job>>>,
    subscriber: OnceLock<mpsc::UnboundedSender<Arc<Job>>>,
    pub tally: Tally,
}

impl JobTable {
    pub fn new(journal: Journal) -> Self {
        Self {
            journal,
            open: Mutex::default(),
            subscriber: OnceLock::new(),
            tally: Tally::default(),
        }
    }

    /// Every job that is open now, and then each one that opens. There can be one subscriber.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Arc<Job>> {
        let ((sender, receiver), open) = (mpsc::unbounded_channel(), self.open.lock());
        open.values().for_each(|job| _ = sender.send(Arc::clone(job)));
        let _ = self.subscriber.set(sender);
        receiver
    }

    pub fn open(&self, job: &Arc<Job>) {
        let mut open = self.open.lock();
        open.insert(job.id.clone(), Arc::clone(job));
        let _ = self.subscriber.get().map(|sender| sender.send(Arc::clone(job)));
    }

    /// Publishes a last status, which the journal already has.
    pub fn close(&self, job: &Job, status: Status) {
        let (state, exit_code) = (status.state().as_str(), status.exit_code());
        tracing::info!(job = &*job.id, session = &*job.session_id, state, exit_code, "job closed");
        self.tally.count_closed(job.created_ms, &status);
        self.remove(job);
        job.status.send_replace(status);
    }

    /// Takes a job out of the table without counting it.
    pub fn remove(&self, job: &Job) {
        self.open.lock().remove(&job.id);
    }

    pub fn get(&self, id: &str) -> Option<Arc<Job>> {
        self.open.lock().get(id).cloned()
    }

    /// Any job, open or not.
    pub async fn load(&self, id: &str) -> Result<Option<Arc<Job>>> {
        if let Some(job) = self.get(id) {
            return Ok(Some(job));
        }
        let row = self.journal.job(id).await?;
        // A job that has opened meanwhile has a status that goes on changing.
        Ok(self.get(id).or_else(|| row.map(|row| Arc::new(row.into()))))
    }

    pub fn open_count(&self) -> usize {
        self.open.lock().len()
    }

    /// The open jobs that fit, oldest first.
    pub fn select(&self, fits: impl Fn(&Job) -> bool) -> Vec<Arc<Job>> {
        let mut jobs: Vec<_> = self.open.lock().values().filter(|job| fits(job)).cloned().collect();
        jobs.sort_by_key(|job| job.seq);
        jobs
    }
}
