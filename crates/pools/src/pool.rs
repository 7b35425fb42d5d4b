//! One pool's table of runners, and how a session gets one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use runward_engine::{Caller, Engine, PoolConfig};
use runward_protocol::{CreateSession, Error, ErrorKind, Result, SessionInfo, random_id};
use tokio::sync::{Notify, RwLock, watch};

use crate::ledger::{Entry, JoinKey, Ledger};
use crate::nomad::Nomad;

pub struct Pool {
    pub name: String,
    pub config: PoolConfig,
    pub engine: Engine,
    pub nomad: Nomad,
    ledger: Ledger,
    table: Mutex<Table>,
    /// Tells the keeper that the table has changed.
    pub changed: Notify,
    /// Held for reading by each dispatch, so that a stop can wait for the jobs that are on their way.
    pub dispatching: RwLock<()>,
}

#[derive(Default)]
pub struct Table {
    pub runners: HashMap<String, Runner>,
    pub closed: bool,
    /// Starts that have failed since one last succeeded.
    pub failed_starts: u32,
}

pub struct Runner {
    key: JoinKey,
    pub role: Role,
    start: Start,
}

/// A runner only ever moves down this list.
#[derive(PartialEq, Eq)]
pub enum Role {
    Warm,
    Claimed,
    Serving { session_id: String },
}

/// How a runner's start ended, once it has.
type Start = watch::Receiver<Option<Result<()>>>;

impl Runner {
    pub fn has_joined(&self) -> bool {
        matches!(*self.start.borrow(), Some(Ok(())))
    }
}

impl Pool {
    pub fn new(
        name: &str,
        config: PoolConfig,
        engine: Engine,
        nomad: Nomad,
        ledger: Ledger,
    ) -> Self {
        let (table, changed, dispatching) = Default::default();
        Self { name: name.to_owned(), config, engine, nomad, ledger, table, changed, dispatching }
    }

    pub fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn restore(&self, runner: String, key: JoinKey, session_id: &str) {
        let role = Role::Serving { session_id: session_id.to_owned() };
        let start = watch::channel(Some(Ok(()))).1;
        self.table().runners.insert(runner, Runner { key, role, start });
    }

    pub fn admits(&self, token: &[u8], runner: &str, instance: &str) -> bool {
        self.table().runners.get_mut(runner).is_some_and(|known| known.key.admits(token, instance))
    }

    pub async fn create_session(
        self: Arc<Self>,
        caller: Caller,
        request: CreateSession,
    ) -> Result<SessionInfo> {
        let (runner, start) = self.claim().or_else(|_| {
            self.retire_finished();
            self.claim()
        })?;
        self.changed.notify_one();
        let created = self.open_session(&runner, start, &caller, request).await;
        match &created {
            Ok(session) => {
                if let Some(claimed) = self.table().runners.get_mut(&runner) {
                    claimed.role = Role::Serving { session_id: session.session_id.clone() };
                }
            }
            Err(_) => self.retire(&runner),
        }
        created
    }

    /// Takes a warm runner that is connected, or else one that is on its way, or else starts one.
    fn claim(self: &Arc<Self>) -> Result<(String, Start)> {
        let mut table = self.table();
        if table.closed {
            return Err(shutting_down());
        }
        let warm = table.runners.iter_mut().filter(|(_, runner)| runner.role == Role::Warm);
        let usable = warm
            .filter(|(name, runner)| !runner.has_joined() || self.engine.runners.is_online(name));
        if let Some((name, runner)) = usable.max_by_key(|(_, runner)| runner.has_joined()) {
            runner.role = Role::Claimed;
            return Ok((name.clone(), runner.start.clone()));
        }
        self.add(&mut table, Role::Claimed).ok_or_else(|| {
            let (name, limit) = (&self.name, self.config.max_runners);
            let message =
                format!("pool `{name}` is at its limit of {limit} runners (`max_runners`)");
            Error::new(ErrorKind::LimitExceeded, message, "Destroy one of its sessions first.")
        })
    }

    /// Starts a runner, if the pool has room for one.
    pub fn add(self: &Arc<Self>, table: &mut Table, role: Role) -> Option<(String, Start)> {
        if table.closed || table.runners.len() >= self.config.max_runners.get() as usize {
            return None;
        }
        let (name, token) = (random_id("pool-", 12), random_id("rwj_", 48));
        let (outcome, start) = watch::channel(None);
        let runner = Runner { key: JoinKey::of(&token), role, start: start.clone() };
        table.runners.insert(name.clone(), runner);
        tokio::spawn(Arc::clone(self).launch(name.clone(), token, outcome));
        Some((name, start))
    }

    async fn open_session(
        &self,
        runner: &str,
        mut start: Start,
        caller: &Caller,
        request: CreateSession,
    ) -> Result<SessionInfo> {
        let outcome = start.wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone());
        outcome.ok_or_else(shutting_down)??;
        let key = self.table().runners.get(runner).map(|claimed| claimed.key.clone());
        let key = key.ok_or_else(|| self.offline("the runner ended just after it joined"))?;
        // Before the session exists, so that no crash leaves a session whose runner cannot return.
        self.ledger.save(runner, Entry { pool: self.name.clone(), key }).await?;
        self.engine.create_pool_session(caller, request, runner).await
    }

    /// Gives a runner up for good. The keeper purges its job.
    pub fn retire(&self, runner: &str) {
        self.table().runners.remove(runner);
        self.engine.runners.forget(runner);
        self.ledger.remove(runner);
        self.changed.notify_one();
    }

    pub fn offline(&self, why: impl std::fmt::Display) -> Error {
        Error::new(
            ErrorKind::RunnerOffline,
            format!("pool `{}`: {why}", self.name),
            "Send it again later. If it keeps failing, the server's log says more.",
        )
    }
}

pub fn shutting_down() -> Error {
    Error::new(
        ErrorKind::RunnerOffline,
        "the server is shutting down",
        "Send it again when the server is back.",
    )
}
