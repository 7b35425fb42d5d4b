//! Makes and ends sessions on a runner.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use runward_journal::{RemotePlace, SessionId, SessionRecord, Transaction};
use runward_machine::{BlockedHosts, no_such_session};
use runward_protocol::{Error, ErrorKind, Result, SessionInfo};

use crate::calls::{Call, NewSession};
use crate::link::{CallError, Link};
use crate::registry::{Runners, SessionMirror};
use crate::runner::{Presence, Runner};
use crate::snapshots;

/// For the last reports of a destroyed session's jobs.
const LAST_REPORTS_TIMEOUT: Duration = Duration::from_secs(2);

impl Runners {
    /// Makes the session on the runner, and returns its mirror's row. Do not drop the future.
    pub async fn create_session(
        &self,
        name: &str,
        wanted: SessionRecord,
        pool: Option<String>,
        may_pull: bool,
    ) -> Result<Arc<SessionRecord>> {
        let runner = self.runner(name)?;
        let link = runner.reach().await?;
        if !runner.serves(&link.journal, &wanted.tenant) {
            return Err(Error::invalid("runner", "belongs to another tenant"));
        }
        // If the server never hears back, or dies, the session must not be left there for ever.
        let id = wanted.id.clone();
        note_abandoned(self, &runner, &id, Some(&link.journal)).await?;
        let made = async {
            if let Some(snapshot) = &wanted.snapshot {
                snapshots::send(self, &runner, &id, snapshot).await?;
            }
            let native = wanted.native && self.context.native;
            let call =
                Call::CreateSession(NewSession { native, ..NewSession::of(&wanted, may_pull) });
            let info: SessionInfo =
                link.call(&call).await.map_err(|error| runner.failure(error))?;
            let (runner, journal) = (runner.name.clone(), link.journal.clone());
            let remote =
                Some(RemotePlace { runner, journal, pool, workspace: info.workspace.into() });
            let record = SessionRecord {
                native: info.native,
                track_changes: Some(info.track_changes),
                env: Default::default(),
                remote,
                ..wanted
            };
            self.context
                .journal
                .write(Transaction::default().save_session(&record).needing_room())
                .await?;
            Ok(Arc::new(record))
        };
        let record = match made.await {
            Ok(record) => record,
            Err(error) => {
                destroy_there(self, &runner, &link, &id).await;
                return Err(error);
            }
        };
        let mirror =
            SessionMirror { record: Arc::clone(&record), blocked_hosts: BlockedHosts::default() };
        self.sessions.lock().insert(id.clone(), mirror);
        tracing::info!(session = &*id, tenant = record.tenant, "session made");
        // The session exists by now, whatever becomes of these.
        let _ = note_abandoned(self, &runner, &id, None).await;
        let _ = self.context.journal.sync().await;
        Ok(record)
    }
}

/// A refusal leaves the session as it was.
pub async fn destroy(runners: &Runners, id: &SessionId) -> Result<()> {
    let place = runners.sessions.lock().get(id).and_then(|session| session.record.remote.clone());
    let place = place.ok_or_else(|| no_such_session(id))?;
    if let Ok(runner) = runners.runner(&place.runner) {
        let is_overdue = matches!(*runner.presence.borrow(), Presence::AwaySince(since) if since.elapsed() > runners.grace());
        let link = if is_overdue { None } else { Some(runner.reach().await?) };
        match link.filter(|link| link.journal == place.journal) {
            // The runner is long gone or replaced, and destroys the session if it ever returns.
            None => note_abandoned(runners, &runner, id, Some(&place.journal)).await?,
            Some(link) if destroy_there(runners, &runner, &link, id).await => {
                let jobs = runners.context.jobs.select(|job| job.session_id == *id);
                let closed = join_all(jobs.iter().map(|job| job.wait_for(|status| status.closed)));
                let _ = tokio::time::timeout(LAST_REPORTS_TIMEOUT, closed).await;
            }
            Some(_) => return Err(runner.failure(CallError::Unanswered)),
        }
    }
    runners.context.journal.write(Transaction::default().remove_session(id, true)).await?;
    runners.sessions.lock().remove(id);
    tracing::info!(session = &**id, "session destroyed");
    Ok(())
}

pub async fn destroy_abandoned(
    runners: &Runners,
    runner: &Runner,
    link: &Link,
    abandoned: Vec<(SessionId, String)>,
) {
    for (id, _) in abandoned.iter().filter(|(_, journal)| *journal == link.journal) {
        // A crash can leave the note about a session that was made after all.
        if runners.sessions.lock().contains_key(id) {
            let _ = note_abandoned(runners, runner, id, None).await;
        } else {
            destroy_there(runners, runner, link, id).await;
        }
    }
}

/// Says whether the session is gone from the runner.
async fn destroy_there(runners: &Runners, runner: &Runner, link: &Link, id: &SessionId) -> bool {
    let is_gone = match link.call::<()>(&Call::Destroy(id.clone())).await {
        Err(CallError::Refused(error)) => error.kind == ErrorKind::NotFound,
        answer => answer.is_ok(),
    };
    is_gone && note_abandoned(runners, runner, id, None).await.is_ok()
}

/// Notes that the runner's journal of this identity has a session that must go. `None` removes the note.
async fn note_abandoned(
    runners: &Runners,
    runner: &Runner,
    id: &SessionId,
    journal: Option<&str>,
) -> Result<()> {
    let saved = {
        let mut record = runner.record.lock();
        record.abandoned.retain(|(other, _)| other != id);
        record.abandoned.extend(journal.map(|journal| (id.clone(), journal.to_owned())));
        if matches!(*runner.presence.borrow(), Presence::Forgotten) {
            return Ok(());
        }
        runners.context.journal.write(Transaction::default().save_runner(&record))
    };
    saved.await.map(drop)
}
