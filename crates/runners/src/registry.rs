//! The runners that a server knows, and the sessions that live on them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use parking_lot::Mutex;
use runward_journal::{RunnerAccess, RunnerHello, SessionId, SessionRecord};
use runward_machine::{BlockedHosts, Context, Query};
use runward_protocol::person::brief;
use runward_protocol::{Error, ErrorKind, JobConcurrency, Result, RunnerInfo};
use serde_json::Value;
use tokio::sync::Notify;

use crate::calls::Call;
use crate::runner::Runner;

/// A runner that does not answer must not keep the others' answers from a listing.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(5);

/// The server's side of all its runners.
pub struct Runners {
    pub(crate) context: Arc<Context>,
    pub(crate) runners: Mutex<BTreeMap<String, Arc<Runner>>>,
    pub(crate) sessions: Mutex<HashMap<SessionId, SessionMirror>>,
    pub(crate) joined: Notify,
}

pub struct SessionMirror {
    /// Its `remote` is set, and its environment is the runner's to keep.
    pub record: Arc<SessionRecord>,
    pub blocked_hosts: BlockedHosts,
}

impl Runners {
    /// The rows of all the sessions on runners.
    pub fn records(&self) -> Vec<Arc<SessionRecord>> {
        self.sessions.lock().values().map(|session| Arc::clone(&session.record)).collect()
    }

    /// Every runner by name, with no job counted, and who may use it.
    pub fn list(&self) -> Vec<(RunnerInfo, RunnerAccess)> {
        let describe = |runner: &Arc<Runner>| {
            let (name, online, record) =
                (runner.name.clone(), runner.link().is_some(), runner.record.lock());
            let RunnerHello {
                protocol,
                version,
                platform,
                shell,
                capabilities,
                sandbox,
                job_limit,
                ..
            } = record.hello.clone();
            let job_concurrency = JobConcurrency { limit: job_limit, running: 0, queued: 0 };
            let info = RunnerInfo {
                name,
                online,
                platform,
                shell,
                version,
                protocol,
                capabilities,
                sandbox,
                job_concurrency,
            };
            (info, record.access.clone())
        };
        self.runners.lock().values().map(describe).collect()
    }

    pub fn is_online(&self, name: &str) -> bool {
        self.runner(name).is_ok_and(|runner| runner.link().is_some())
    }

    pub async fn query(&self, name: &str, query: Query) -> Result<Value> {
        self.context.lifecycle.unless_stopping(self.runner(name)?.call(&Call::Query(query))).await
    }

    /// Asks every runner that is online. A runner that is slow to answer is left out.
    pub async fn survey(&self, query: impl Fn(&str) -> Query) -> BTreeMap<String, Result<Value>> {
        let asked = self.online().into_iter().map(|runner| {
            let call = Call::Query(query(&runner.name));
            async move {
                let answer = tokio::time::timeout(SURVEY_TIMEOUT, runner.call(&call)).await;
                Some((runner.name.clone(), answer.ok()?))
            }
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Resolves when a runner's journal has another version than the `known` one, or a known runner goes.
    pub async fn change(&self, known: &BTreeMap<String, u64>) {
        let online = self.online();
        if !known.keys().all(|name| online.iter().any(|runner| runner.name == *name)) {
            return;
        } else if online.is_empty() {
            return std::future::pending().await;
        }
        let changes = online.iter().map(|runner| {
            let call = Call::Query(Query::Version { unlike: known.get(&runner.name).copied() });
            Box::pin(async move { runner.call::<u64>(&call).await })
        });
        let _ = select_all(changes).await;
    }

    pub fn end_links(&self) {
        self.online().iter().filter_map(|runner| runner.link()).for_each(|link| link.end());
    }

    pub(crate) fn runner(&self, name: &str) -> Result<Arc<Runner>> {
        self.runners.lock().get(name).cloned().ok_or_else(|| {
            let message = format!("runner `{}` is gone for good", brief(name));
            Error::new(ErrorKind::RunnerOffline, message, "Make a new session.")
        })
    }

    /// How long a runner may be away before its jobs become `outcome_unknown`.
    pub(crate) fn grace(&self) -> Duration {
        Duration::from_secs(self.context.config.runner_grace_secs.get().into())
    }

    pub(crate) fn online(&self) -> Vec<Arc<Runner>> {
        self.runners.lock().values().filter(|runner| runner.link().is_some()).cloned().collect()
    }
}
