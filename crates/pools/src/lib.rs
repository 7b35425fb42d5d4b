//! Pools: runners that Nomad places, each for one session.
//!
//! [`Pools::create_session`] claims a warm runner or dispatches a Nomad job for a new one (`pool`, `launch`), waits for
//! the runner to join, and has the engine make the session there. A keeper for each pool (`keeper`) starts warm runners,
//! and retires those whose sessions have ended. The `ledger` holds what the next server needs to take runners back.
//!
//! A runner is in its pool's table before its job is dispatched, and the job's id holds the ids of this server and of
//! the runner. So one rule prevents leaks, whenever a crash comes: a job of ours whose runner is not in the table is
//! purged.

mod keeper;
mod launch;
mod ledger;
mod nomad;
mod pool;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use runward_engine::{Caller, Engine, PoolConfig};
use runward_protocol::{CreateSession, Error, ErrorKind, Result, SessionInfo};

use crate::ledger::Ledger;
use crate::nomad::Nomad;
use crate::pool::Pool;

#[derive(Clone)]
pub struct Pools {
    engine: Engine,
    pools: Arc<BTreeMap<String, Result<Arc<Pool>>>>,
}

impl Pools {
    /// Takes back the runners of live sessions, and starts keeping each pool in step with Nomad.
    pub fn start(engine: Engine, server_url: String) -> Self {
        let (configured, ledger) = (&engine.config().pools, Ledger::new(engine.state_dir()));
        let open = |name: &str, config: &PoolConfig| {
            let nomad = Nomad::new(&ledger.server_id()?, name, config, &server_url);
            Ok(Arc::new(Pool::new(name, config.clone(), engine.clone(), nomad, ledger.clone())))
        };
        let pools: BTreeMap<_, Result<_>> =
            configured.iter().map(|(name, config)| (name.clone(), open(name, config))).collect();

        let entries = ledger.entries();
        let sessions = engine.sessions(&Caller::owner()).sessions;
        let session_of: BTreeMap<_, _> = sessions
            .into_iter()
            .filter_map(|session| Some((session.runner?, session.session_id)))
            .collect();
        for (runner, entry) in entries {
            match (pools.get(&entry.pool), session_of.get(&runner)) {
                (Some(Ok(pool)), Some(session)) => pool.restore(runner, entry.key, session),
                (Some(Err(_)), Some(_)) => {}
                _ => {
                    engine.runners.forget(&runner);
                    ledger.remove(&runner);
                }
            }
        }
        for pool in pools.values().flatten() {
            tokio::spawn(Arc::clone(pool).keep());
        }
        Self { engine, pools: Arc::new(pools) }
    }

    pub async fn create_session(
        &self,
        caller: &Caller,
        request: CreateSession,
    ) -> Result<SessionInfo> {
        let pool = self.find(caller, request.pool.as_deref().unwrap_or_default())?;
        self.engine.check_pool_request(caller, &request)?;
        // In a task of its own, so that a caller who goes away leaves no runner half claimed.
        match tokio::spawn(pool.create_session(caller.clone(), request)).await {
            Ok(created) => created,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_) => Err(pool::shutting_down()),
        }
    }

    /// Whether `token` is this runner's join token. The first instance to show it keeps it.
    pub fn admits(&self, token: &[u8], name: &str, instance: &str) -> bool {
        self.pools.values().flatten().any(|pool| pool.admits(token, name, instance))
    }

    /// Ends the runners that serve no session.
    pub async fn close(&self) {
        join_all(self.pools.values().flatten().map(|pool| pool.close())).await;
    }

    /// A pool that is closed to a tenant is as absent as one that never was.
    fn find(&self, caller: &Caller, name: &str) -> Result<Arc<Pool>> {
        let configured = self.engine.config().pools.iter();
        let open: Vec<_> = configured
            .filter(|(_, config)| config.is_open_to(caller.only_tenant()))
            .map(|(name, _)| name.as_str())
            .collect();
        if open.contains(&name) {
            return self.pools[name].clone();
        }
        let suggestion = match open.as_slice() {
            [] => "Leave out `pool`: none is open to this token.".into(),
            names => format!("Use one of: {}.", names.join(", ")),
        };
        let message = format!("there is no pool `{name:.200}`");
        Err(Error::new(ErrorKind::NotFound, message, suggestion))
    }
}
