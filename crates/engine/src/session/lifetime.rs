//! How a session lets go of its supervisor, expires and ends.

use std::ops::ControlFlow;
use std::time::Duration;

use runward_protocol::{DEFAULT_SESSION, Result};
use tokio::time::Instant;

use super::actor::Actor;
use super::{Reply, SessionRecord};
use crate::state_dir::remove_tree;
use crate::{blocking, lock, millis, now_ms};

/// How long a supervisor with no job stays, to spare the next command its start.
const SUPERVISOR_LINGER: Duration = Duration::from_secs(120);

impl Actor {
    fn has_open_jobs(&self) -> bool {
        !(self.queue.is_empty() && self.starting.is_empty() && self.dispatched.is_empty())
    }

    fn is_busy(&self, record: &SessionRecord) -> bool {
        if record.ends_with_client {
            !self.queue.is_empty()
                || self.dispatched.values().any(|entry| !entry.job.state().is_over())
        } else {
            self.has_open_jobs()
        }
    }

    pub(super) fn link_expiry(&self) -> Option<Instant> {
        (self.link.is_some() && !self.has_open_jobs())
            .then(|| self.last_job_closed + SUPERVISOR_LINGER)
    }

    /// The soonest that the session can expire.
    pub(super) fn expiry(&self) -> Option<Instant> {
        let record = lock(&self.session.record);
        let period =
            Duration::from_secs(record.idle_secs.filter(|_| self.destroyers.is_none())?.into());
        Some(
            Instant::now()
                + self
                    .session
                    .usage
                    .time_until_idle(period, self.is_busy(&record))
                    .unwrap_or_default(),
        )
    }

    pub(super) async fn expire(&mut self) {
        if self.expiry().is_some_and(|due| due <= Instant::now()) {
            tracing::info!(session = self.session.id, "session expired");
            self.doom();
        } else if self.link_expiry().is_some_and(|due| due <= Instant::now()) {
            self.close_link().await;
        }
    }

    /// Refuses new jobs from now on, and stops all the others.
    pub(super) fn doom(&mut self) {
        self.destroyers.get_or_insert_default();
        self.stop_all();
    }

    pub(super) fn stop_all(&mut self) {
        let entries = self.queue.iter().chain(&self.starting).chain(self.dispatched.values());
        for job_id in entries.map(|entry| entry.job.id.clone()).collect::<Vec<_>>() {
            if let Err(error) = self.stop(&job_id) {
                self.retry_later(&error);
            }
        }
    }

    /// Breaks once a doomed session is gone.
    pub(super) async fn finish_destroying(&mut self) -> ControlFlow<()> {
        if self.destroyers.is_none() || self.has_open_jobs() || self.retry_at.is_some() {
            return ControlFlow::Continue(());
        }
        let result = self.remove().await;
        let ended = result.is_ok() && self.session.id != DEFAULT_SESSION;
        if let Err(error) = &result {
            self.retry_later(error);
        }
        for reply in self.destroyers.take().into_iter().flatten() {
            let _ = reply.send(result.clone());
        }
        if result.is_err() {
            self.destroyers = Some(Vec::new());
        }
        if ended { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    async fn remove(&mut self) -> Result<()> {
        if let Some(place) = &self.session.remote {
            self.core.release_remote(&self.session, place).await?;
        }
        self.close_link().await;
        let (id, state) = (&self.session.id, &self.core.state);
        let record = lock(&self.session.record).clone();
        let successor = (id == DEFAULT_SESSION).then(|| SessionRecord {
            attachment: record.attachment,
            ..SessionRecord::new(record.id, record.tenant, record.attached)
        });
        self.core.journal.remove_session(id, successor.as_ref())?;
        match successor {
            Some(successor) => {
                *lock(&self.session.record) = successor;
                *lock(&self.session.secrets) =
                    self.core.secrets.of(&self.session.tenant).clone().into();
                lock(&self.session.credentials).clear();
                lock(&self.session.blocked_hosts).clear();
            }
            None => drop(lock(&self.core.sessions).remove(id)),
        }
        tracing::info!(session = id, "session destroyed");
        let (files, logs) = (state.session(id), state.logs(id));
        blocking(move || {
            remove_tree(&files);
            // Fails while it has logs, which retention removes.
            let _ = std::fs::remove_dir(logs);
        })
        .await;
        Ok(())
    }

    /// The server is stopping. Jobs go on under the supervisor, for the next server to find.
    pub(super) async fn close(mut self, reply: Reply<()>) {
        self.launch().await;
        let record = lock(&self.session.record).clone();
        if record.idle_secs.is_some() && !self.is_busy(&record) {
            let idle_since_ms =
                Some(now_ms().saturating_sub(millis(self.session.usage.idle_time())));
            let _ = self.core.journal.save_session(&SessionRecord { idle_since_ms, ..record });
        }
        self.close_link().await;
        let _ = reply.send(());
    }
}
