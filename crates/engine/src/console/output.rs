//! One job's state and output.

use runward_machine::{Observe, Query};
use runward_protocol::{
    AwaitChange, FindInOutput, OutputContent, OutputMatches, ReadOutput, Result, ShellOutput,
    TerminalScreen,
};
use serde::de::DeserializeOwned;

use crate::caller::Caller;
use crate::directory::Engine;
use crate::observe::wait_time;
use crate::oversight::typed;

impl Engine {
    /// A job's state and totals, once they differ from those of the observation token in `wait`.
    pub async fn watch_job(
        &self,
        caller: &Caller,
        job_id: &str,
        wait: AwaitChange,
    ) -> Result<ShellOutput> {
        caller.require_owner("use the console")?;
        let held = self.hold_job(caller, job_id).await?;
        let request = Observe {
            token: wait.since,
            max_output_bytes: Some(0),
            wait: wait_time(wait.wait_secs),
            ..Observe::default()
        };
        Ok(held.backend.observe(&held.job, request).await?.1)
    }

    /// `read_output`, without a record of it.
    pub async fn peek_output(&self, caller: &Caller, request: ReadOutput) -> Result<OutputContent> {
        self.ask_about_job(caller, &request.job_id.clone(), Query::Output(request)).await
    }

    pub async fn find_in_output(
        &self,
        caller: &Caller,
        request: FindInOutput,
    ) -> Result<OutputMatches> {
        self.ask_about_job(caller, &request.job_id.clone(), Query::Find(request)).await
    }

    pub async fn terminal_screen(&self, caller: &Caller, job_id: &str) -> Result<TerminalScreen> {
        self.ask_about_job(caller, job_id, Query::Screen(job_id.into())).await
    }

    async fn ask_about_job<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        job_id: &str,
        query: Query,
    ) -> Result<T> {
        caller.require_owner("use the console")?;
        typed(self.hold_job(caller, job_id).await?.backend.query(query).await?)
    }
}
