//! Ties a job to a caller that may be killed without warning, as an agent kills a shell that takes too long.

use runward_journal::Status;
use runward_protocol::Result;

use crate::caller::Caller;
use crate::directory::{Engine, HeldJob};

/// Dropping it stops the job, unless that is over or the server is shutting down.
pub struct Tether {
    engine: Engine,
    held: HeldJob,
}

impl Engine {
    pub async fn tether(&self, caller: &Caller, job_id: &str) -> Result<Tether> {
        Ok(Tether { engine: self.clone(), held: self.hold_job(caller, job_id).await? })
    }
}

impl Tether {
    /// Resolves when the job is over or the server goes.
    pub async fn ended(self) {
        self.engine.context.lifecycle.wait(None, self.held.job.wait_for(Status::is_over)).await;
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        let (job, backend) = (self.held.job.clone(), self.held.backend.clone());
        if !job.state().is_over() && !self.engine.context.lifecycle.is_shutting_down() {
            tokio::spawn(async move { backend.stop(&job, false).await });
        }
    }
}
