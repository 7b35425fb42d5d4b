//! Keeps the sandbox's open paths and locks up to date, and its broker told of the jobs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use runward_sandbox::{Amendments, Broker, BrokerState, Grant, Profile};
use tokio::sync::Notify;

use super::Shared;
use crate::JobSpec;
use crate::orders::TreeId;

pub struct Sandbox {
    /// Or why there is none.
    broker: io::Result<Broker>,
    state: Arc<Mutex<BrokerState>>,
    pub has_refusals: Arc<Notify>,
    applied: tokio::sync::Mutex<Option<Amendments>>,
    /// The paths that are open for one job, by its id.
    job_paths: RefCell<BTreeMap<String, Vec<Grant>>>,
    /// Counts the amendments. A reaper serves only under those that it was made with.
    pub generation: Cell<u64>,
}

impl Sandbox {
    pub fn new(profile: &Profile) -> Self {
        let (state, has_refusals) = (Arc::default(), Arc::new(Notify::new()));
        let waker = Arc::clone(&has_refusals);
        Self {
            broker: Broker::new(profile, Arc::clone(&state), move || waker.notify_one()),
            state,
            has_refusals,
            applied: None.into(),
            job_paths: RefCell::default(),
            generation: Cell::new(0),
        }
    }

    pub fn broker(&self) -> io::Result<&Broker> {
        self.broker
            .as_ref()
            .map_err(|error| io::Error::other(format!("cannot build the sandbox: {error}")))
    }

    pub fn state(&self) -> MutexGuard<'_, BrokerState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget_tree(&self, tree: TreeId) {
        let mut state = self.state();
        state.jobs.remove(&tree);
        state.tried_addresses.retain(|(its, _), _| *its != tree);
    }

    /// The job's own paths are closed before the next one starts.
    pub fn end_job(&self, job_id: &str) {
        let mut job_paths = self.job_paths.borrow_mut();
        job_paths.remove(job_id);
        if let (true, Ok(broker)) = (job_paths.is_empty(), &self.broker) {
            broker.rest();
        }
    }
}

impl Shared {
    pub(super) async fn amend_for(
        &self,
        JobSpec { job_id, access, .. }: &JobSpec,
    ) -> io::Result<()> {
        let sandbox = &self.sandbox;
        sandbox.job_paths.borrow_mut().insert(job_id.clone(), access.paths.clone());
        let mut applied = sandbox.applied.lock().await;
        let mut wanted = access.amendments.clone();
        wanted.opened.extend(sandbox.job_paths.borrow().values().flatten().cloned());
        let is_new = applied.take().as_ref() != Some(&wanted);
        if self.inside.amend(sandbox.broker()?, &wanted, is_new).await? {
            sandbox.generation.update(|count| count + 1);
            self.idle_reapers.borrow_mut().clear();
        }
        *applied = Some(wanted);
        Ok(())
    }
}
