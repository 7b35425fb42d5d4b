//! Progress notifications while a call waits.

use std::time::Duration;

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use runward_protocol::limits::{DEFAULT_WAIT_SECS, MCP_OUTPUT_BYTES};
use runward_protocol::{Action, JobRequest, Observation, ObserveJobs, Result, ShellOutput, Until};
use tokio::time::{Instant, sleep};

use crate::backend::{Link, current_state};
use crate::{Backend, text};

const PERIOD: Duration = Duration::from_secs(1);
/// Enough for the tail of a reply to hold a whole line.
const PROGRESS_TAIL_BYTES: u64 = 2048;
const MAX_LINE_CHARS: usize = 200;

pub(crate) struct Progress<'a> {
    peer: &'a Peer<RoleServer>,
    token: ProgressToken,
    started: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(peer: &'a Peer<RoleServer>, token: ProgressToken) -> Self {
        Self { peer, token, started: Instant::now() }
    }

    /// Carries out `action`, with a notification about once a second.
    pub async fn act(&self, link: &Link<'_, impl Backend>, action: Action) -> Result<Observation> {
        match action {
            Action::Job(request) => self.run(link, request).await,
            other => while_doing(link.act(other), self.report_waiting()).await,
        }
    }

    /// Waits in two parts, since the job's id, and with it its output, is known only once the first has returned.
    async fn run(
        &self,
        link: &Link<'_, impl Backend>,
        mut request: Box<JobRequest>,
    ) -> Result<Observation> {
        let wait = Duration::from_secs_f64(request.options.wait_secs.unwrap_or(DEFAULT_WAIT_SECS));
        request.options.wait_secs = Some(wait.min(PERIOD).as_secs_f64());
        let (output, max_output_bytes) = (request.options.output, request.options.max_output_bytes);

        let first = while_doing(link.act(Action::Job(request)), self.report_waiting()).await?;
        let Observation::ShellOutput(job) = &first else { return Ok(first) };
        // An early reply had a reason of its own, such as a server that is stopping.
        if job.execution_state.is_over() || !(PERIOD..wait).contains(&self.started.elapsed()) {
            return Ok(first);
        }

        let rest = link.observe(ObserveJobs {
            wait_secs: Some(wait.saturating_sub(self.started.elapsed()).as_secs_f64()),
            until: Some(Until::Exit),
            output,
            ..current_state(&job.job_id, None, max_output_bytes.unwrap_or(MCP_OUTPUT_BYTES))
        });
        Ok(match while_doing(rest, self.report_job(link, job)).await {
            Ok(last) => ShellOutput { replayed: job.replayed, ..last }.into(),
            // The job has been accepted, so the caller must get its id and not an error.
            Err(_) => first,
        })
    }

    async fn report_waiting(&self) -> Never {
        // Offset from the first part of a job's wait, so that the two do not report at the same moment.
        sleep(PERIOD / 2).await;
        loop {
            sleep(PERIOD).await;
            self.notify("waiting".to_owned()).await;
        }
    }

    async fn report_job(&self, link: &Link<'_, impl Backend>, first: &ShellOutput) -> Never {
        let (mut job, mut line) = (first.clone(), String::new());
        loop {
            if let Some(newest) = last_line(&job) {
                line = format!(": {}", text::one_line(&format!("{newest:.MAX_LINE_CHARS$}")));
            }
            self.notify(format!("{} {}{line}", job.job_id, job.execution_state)).await;
            sleep(PERIOD).await;
            let token = Some(job.observation_token.clone());
            if let Ok(newer) =
                link.observe(current_state(&job.job_id, token, PROGRESS_TAIL_BYTES)).await
            {
                job = newer;
            }
        }
    }

    async fn notify(&self, message: String) {
        let waited = self.started.elapsed().as_secs_f64();
        let progress = ProgressNotificationParam::new(self.token.clone(), waited);
        // A client that has gone cancels the request, which ends the wait.
        let _ = self.peer.notify_progress(progress.with_message(message)).await;
    }
}

enum Never {}

async fn while_doing<T>(work: impl Future<Output = T>, reports: impl Future<Output = Never>) -> T {
    tokio::select! {
        biased;
        result = work => result,
        never = reports => match never {},
    }
}

fn last_line(job: &ShellOutput) -> Option<&str> {
    let texts = [job.screen.as_deref().unwrap_or_default(), &job.stdout, &job.stderr];
    texts.into_iter().find_map(|text| text.trim_end().lines().next_back())
}
