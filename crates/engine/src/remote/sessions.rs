//! Making and ending sessions on a runner.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use runward_protocol::{CreateSession, Error, ErrorKind, Result, SessionInfo};
use serde::{Deserialize, Serialize};

use super::link::{CallError, Link};
use super::runner::Presence;
use super::{Operation, Runner};
use crate::session::{Session, SessionRecord};
use crate::{Caller, Core, Engine, brief, lock};

/// For the last reports of a destroyed session's jobs.
const SETTLE_PATIENCE: Duration = Duration::from_secs(2);

/// Part of a mirror's session record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemotePlace {
    pub runner: String,
    /// The identity of the journal that has it.
    pub journal: String,
    pub pool: Option<String>,
    /// On the runner.
    pub workspace: PathBuf,
}

impl Engine {
    /// `runner` is one that the pool has started for this session alone.
    pub async fn create_pool_session(
        &self,
        caller: &Caller,
        request: CreateSession,
        runner: &str,
    ) -> Result<SessionInfo> {
        self.0.create_on(caller, request, &*self.0.runner(runner)?).await
    }
}

impl Core {
    pub(crate) async fn create_remote(
        self: &Arc<Self>,
        caller: &Caller,
        request: CreateSession,
        name: &str,
    ) -> Result<SessionInfo> {
        let runner = self.runner(name).ok().filter(|runner| runner.is_open_to(caller));
        let runner = runner.ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no runner `{}`", brief(name)),
                "See list_runners.",
            )
        })?;
        self.create_on(caller, request, &runner).await
    }

    async fn create_on(
        self: &Arc<Self>,
        caller: &Caller,
        request: CreateSession,
        runner: &Runner,
    ) -> Result<SessionInfo> {
        if request.name.is_some() {
            return Err(Error::invalid("name", "cannot be given to a session on a runner"));
        }
        let mut record =
            self.describe_session(caller, request.clone(), |dir| Ok(dir.to_owned()))?;
        // The server decides when it is idle, and the runner keeps its environment.
        let there = CreateSession {
            tenant: Some(record.tenant.clone()),
            native: Some(record.native && self.native),
            idle_secs: Some(u32::MAX),
            ends_with_client: false,
            runner: None,
            pool: None,
            ..request
        };
        let link = runner.reach().await?;
        if !runner.serves(&link.journal, &record.tenant) {
            return Err(Error::invalid("runner", "belongs to another tenant"));
        }
        // If we never hear back, or die, it must not be left there for ever.
        self.note_abandoned(runner, &record.id, Some(&link.journal))?;
        let create = Operation::CreateSession { session_id: record.id.clone(), request: there };
        let made = link
            .call::<SessionInfo>(&Caller::owner(), create, &[])
            .await
            .map_err(|error| runner.failure(error));
        let session_id = record.id.clone();
        let session = made.and_then(|(info, _)| {
            let place = RemotePlace {
                runner: runner.name.clone(),
                journal: link.journal.clone(),
                pool: request.pool,
                workspace: info.workspace.into(),
            };
            record = SessionRecord {
                native: info.native,
                env: Default::default(),
                remote: Some(place),
                ..record.clone()
            };
            self.insert_session(record, caller.rights.max_sessions)
        });
        match session {
            Ok(session) => {
                self.note_abandoned(runner, &session_id, None)?;
                self.journal.sync().await.map(|()| self.info(&session))
            }
            Err(error) => {
                self.destroy_there(runner, &link, session_id).await;
                Err(error)
            }
        }
    }

    /// With no journal, it takes the note back.
    fn note_abandoned(
        &self,
        runner: &Runner,
        session_id: &str,
        journal: Option<&str>,
    ) -> Result<()> {
        let mut record = lock(&runner.record);
        record.abandoned.retain(|(id, _)| id != session_id);
        record.abandoned.extend(journal.map(|journal| (session_id.to_owned(), journal.to_owned())));
        if matches!(*runner.presence.borrow(), Presence::Forgotten) {
            Ok(())
        } else {
            self.journal.save_runner(&record)
        }
    }

    pub(super) async fn destroy_abandoned(
        &self,
        runner: &Runner,
        link: &Link,
        abandoned: Vec<(String, String)>,
    ) {
        for (session_id, _) in abandoned.into_iter().filter(|(_, journal)| *journal == link.journal)
        {
            // A crash can leave the note about a session that was made after all.
            if lock(&self.sessions).contains_key(&session_id) {
                let _ = self.note_abandoned(runner, &session_id, None);
            } else {
                self.destroy_there(runner, link, session_id).await;
            }
        }
    }

    /// Says whether it is gone.
    async fn destroy_there(&self, runner: &Runner, link: &Link, session_id: String) -> bool {
        let is_gone = match link
            .call::<SessionInfo>(
                &Caller::owner(),
                Operation::DestroySession { session_id: session_id.clone() },
                &[],
            )
            .await
        {
            Err(CallError::Refused(error)) => error.kind == ErrorKind::NotFound,
            answer => answer.is_ok(),
        };
        is_gone && self.note_abandoned(runner, &session_id, None).is_ok()
    }

    /// The link on which a session can be destroyed now. `None` means that its runner has been away past the grace
    /// period or has been replaced, and destroys it if it ever returns.
    pub(crate) async fn link_for_destroying(
        &self,
        place: &RemotePlace,
    ) -> Result<Option<Arc<Link>>> {
        let Ok(runner) = self.runner(&place.runner) else { return Ok(None) };
        let is_given_up = matches!(
            *runner.presence.borrow(),
            Presence::AwaySince(since) if since.elapsed() > self.runner_grace()
        );
        if is_given_up {
            return Ok(None);
        }
        Ok(Some(runner.reach().await?).filter(|link| link.journal == place.journal))
    }

    pub(crate) async fn release_remote(
        &self,
        session: &Session,
        place: &RemotePlace,
    ) -> Result<()> {
        let Ok(runner) = self.runner(&place.runner) else { return Ok(()) };
        let Some(link) = self.link_for_destroying(place).await? else {
            return self.note_abandoned(&runner, &session.id, Some(&place.journal));
        };
        if !self.destroy_there(&runner, &link, session.id.clone()).await {
            return Err(runner.failure(CallError::Unanswered));
        }
        let jobs: Vec<_> =
            lock(&self.live).values().filter(|job| job.session_id == session.id).cloned().collect();
        let _ = tokio::time::timeout(
            SETTLE_PATIENCE,
            join_all(jobs.iter().map(|job| job.wait_for(|status| status.closed))),
        )
        .await;
        Ok(())
    }

    /// The runner of a session that lives on one.
    pub(crate) fn runner_of(
        &self,
        caller: &Caller,
        session_id: &str,
    ) -> Result<Option<Arc<Runner>>> {
        let session = self.find_session(caller, session_id)?;
        session.usage.touch();
        session
            .remote
            .as_ref()
            .map(|place| self.runner_with(&place.runner, &place.journal, &session.tenant))
            .transpose()
    }

    /// What a runner has said of a session, with what only the server knows.
    pub(crate) fn own_view(&self, caller: &Caller, theirs: SessionInfo) -> Result<SessionInfo> {
        let session = self.find_session(caller, &theirs.session_id)?;
        lock(&session.blocked_hosts)
            .retain(|host| theirs.blocked_hosts.contains(&host.to_string()));
        let SessionInfo { runner, pool, idle_secs, created_at_ms, .. } = self.info(&session);
        Ok(SessionInfo { runner, pool, idle_secs, created_at_ms, ..theirs })
    }
}
