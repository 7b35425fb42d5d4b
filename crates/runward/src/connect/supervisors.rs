//! Reaches jobs through their supervisors, for when no server can start, as on a full disk.
//!
//! This writes nothing. A supervisor keeps each job's end, and tells the next server.

use anyhow::{Context, Result};
use runward_client::Vacancy;
use runward_protocol::ExecutionState;
use runward_supervisor::{Connection, Event, JobReport, Outcome, Request};

use crate::dirs::Dirs;

pub struct Supervisors {
    all: Vec<(Connection, Vec<JobReport>)>,
    /// A supervisor serves one caller at a time, so servers are kept out meanwhile.
    _vacancy: Vacancy,
}

impl Supervisors {
    /// `None` if a server holds the state directory, or it cannot be read.
    pub async fn reach(dirs: &Dirs) -> Option<Self> {
        let sessions = std::fs::read_dir(dirs.state.join("sessions")).ok()?;
        let vacancy = Vacancy::take(&dirs.state).ok()??;
        let mut all = Vec::new();
        for session in sessions.flatten() {
            if let Ok(Some((connection, hello))) = Connection::find(&session.path()).await {
                all.push((connection, hello.jobs));
            }
        }
        Some(Self { all, _vacancy: vacancy })
    }

    /// The jobs that have processes.
    pub fn live_jobs(&self) -> Vec<String> {
        let jobs = self.all.iter().flat_map(|(_, jobs)| jobs);
        jobs.filter(|job| !job.closed).map(|job| job.job_id.clone()).collect()
    }

    /// Returns how the job ended once its last process is gone, or `None` if no supervisor knows it.
    pub async fn stop(&mut self, job_id: &str) -> Result<Option<ExecutionState>> {
        let found = self.all.iter_mut().find_map(|(connection, jobs)| {
            Some((connection, jobs.iter_mut().find(|job| job.job_id == job_id)?))
        });
        let Some((connection, job)) = found else { return Ok(None) };
        connection.send(&Request::Stop { job_id: job_id.to_owned() }, &[]);
        while !job.closed {
            match connection.receive().await.context("the job's supervisor has gone")? {
                Event::Job(report) if report.job_id == job_id => *job = *report,
                _ => {}
            }
        }
        Ok(Some(match job.ending.as_ref().map(|ending| &ending.outcome) {
            Some(Outcome::NotStarted { .. }) => ExecutionState::NotStarted,
            Some(Outcome::Exited { .. } | Outcome::Signalled { .. }) => ExecutionState::Completed,
            Some(Outcome::TimedOut { .. }) => ExecutionState::TimedOut,
            Some(Outcome::Stopped { .. }) => ExecutionState::Stopped,
            Some(Outcome::Lost { .. }) | None => ExecutionState::OutcomeUnknown,
        }))
    }

    /// The supervisors that have no live job left have exited when this returns.
    pub async fn close(self) {
        for (connection, _) in self.all {
            connection.close().await;
        }
    }
}
