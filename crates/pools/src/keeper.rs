//! Keeps a pool's table, the engine's sessions and Nomad's jobs in step.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use runward_engine::Caller;
use tokio::time::{Instant, timeout};

use crate::nomad::NomadError;
use crate::pool::{Pool, Role, Runner};

const ROUND: Duration = Duration::from_secs(1);
/// An empty pool only looks for dispatches that Nomad carried out after we had given up on them.
const EMPTY_ROUND: Duration = Duration::from_secs(30);
const LONGEST_WARMING_PAUSE: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
const PURGES_AT_ONCE: usize = 8;

impl Pool {
    pub async fn keep(self: Arc<Self>) {
        let (mut last_warming, mut was_in_step) = (Instant::now(), true);
        while !self.table().closed {
            self.retire_finished();
            let reconciled = self.reconcile().await;
            match &reconciled {
                Ok(()) => self.warm_up(&mut last_warming),
                Err(error) if was_in_step => {
                    tracing::warn!(pool = self.name, %error, "cannot check a pool; still trying");
                }
                Err(_) => {}
            }
            was_in_step = reconciled.is_ok();
            let is_quiet = was_in_step && self.config.warm == 0 && self.table().runners.is_empty();
            let _ =
                timeout(if is_quiet { EMPTY_ROUND } else { ROUND }, self.changed.notified()).await;
        }
    }

    pub async fn close(&self) {
        self.table().closed = true;
        self.retire_finished();
        for runner in self.runners_where(|runner| !matches!(runner.role, Role::Serving { .. })) {
            self.retire(&runner);
        }
        let clear_up = async {
            drop(self.dispatching.write().await);
            self.reconcile().await?;
            let is_empty = self.table().runners.is_empty();
            if is_empty { self.nomad.deregister().await } else { Ok(()) }
        };
        if !matches!(timeout(CLOSE_TIMEOUT, clear_up).await, Ok(Ok(()))) {
            tracing::warn!(pool = self.name, "cannot clear up in Nomad; the next start will");
        }
    }

    /// Retires the runners whose sessions have been destroyed or have expired, and warm ones that have dropped off.
    pub fn retire_finished(&self) {
        let warm = self.runners_where(|runner| runner.role == Role::Warm && runner.has_joined());
        for runner in warm.iter().filter(|runner| !self.engine.runners.is_online(runner)) {
            self.retire(runner);
        }
        // Read first: a runner is marked as serving only once its session exists.
        let serving: Vec<_> = (self.table().runners.iter())
            .filter_map(|(name, runner)| match &runner.role {
                Role::Serving { session_id } => Some((name.clone(), session_id.clone())),
                Role::Warm | Role::Claimed => None,
            })
            .collect();
        if serving.is_empty() {
            return;
        }
        let sessions = self.engine.sessions(&Caller::owner()).sessions;
        let live: HashSet<_> = sessions.into_iter().map(|session| session.session_id).collect();
        for (runner, _) in serving.iter().filter(|(_, session_id)| !live.contains(session_id)) {
            self.retire(runner);
        }
    }

    /// Retires the runners that have no live job, and purges the jobs that have no runner.
    async fn reconcile(&self) -> Result<(), NomadError> {
        // Read first: the job of a runner that joins later may be missing from the list.
        let joined = self.runners_where(Runner::has_joined);
        let mut jobs = self.nomad.jobs().await?;
        let alive: HashSet<_> =
            jobs.iter().filter(|job| job.is_alive).map(|job| &job.runner).collect();
        for runner in joined.iter().filter(|runner| !alive.contains(runner)) {
            tracing::warn!(pool = self.name, runner, "a runner's allocation has ended");
            self.retire(runner);
        }
        jobs.retain(|job| !self.table().runners.contains_key(&job.runner));
        let purges = stream::iter(jobs).map(Ok);
        purges
            .try_for_each_concurrent(PURGES_AT_ONCE, |job| async move {
                // It may date from before a restart.
                self.engine.runners.forget(&job.runner);
                self.nomad.purge(&job.id).await
            })
            .await
    }

    /// Starts the missing warm runners, less and less often while starts fail.
    fn warm_up(self: &Arc<Self>, last_warming: &mut Instant) {
        let mut table = self.table();
        let pause = ROUND * ((1 << table.failed_starts.min(16)) - 1);
        if last_warming.elapsed() < pause.min(LONGEST_WARMING_PAUSE) {
            return;
        }
        let warm = table.runners.values().filter(|runner| runner.role == Role::Warm).count();
        for _ in warm..self.config.warm as usize {
            if self.add(&mut table, Role::Warm).is_none() {
                break;
            }
            *last_warming = Instant::now();
        }
    }

    fn runners_where(&self, wanted: impl Fn(&Runner) -> bool) -> Vec<String> {
        let table = self.table();
        let found = table.runners.iter().filter(|(_, runner)| wanted(runner));
        found.map(|(name, _)| name.clone()).collect()
    }
}
