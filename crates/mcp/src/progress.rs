//! A call's wait for its job, with progress notifications.

use std::time::Duration;

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use runward_protocol::limits::{DEFAULT_WAIT_SECS, MCP_OUTPUT_BYTES};
use runward_protocol::{Action, JobRequest, Observation, ObserveJobs, Result, ShellOutput, Until};
use tokio::time::{Instant, sleep};

use crate::backend::{Link, current_state};
use crate::{Backend, text};

const PERIOD: Duration = Duration::from_secs(1);
/// Well within the time that a blocked connection waits for somebody to see its question.
const QUESTION_DELAY: Duration = Duration::from_millis(300);
/// Enough for the tail of a reply to hold a whole line.
const PROGRESS_TAIL_BYTES: u64 = 2048;
const MAX_LINE_CHARS: usize = 200;

pub(crate) struct Progress<'a> {
    peer: &'a Peer<RoleServer>,
    /// `None` if the client wants no notifications.
    token: Option<ProgressToken>,
    started: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(peer: &'a Peer<RoleServer>, token: Option<ProgressToken>) -> Self {
        Self { peer, token, started: Instant::now() }
    }

    /// Carries out `action`, with a notification about once a second. A job's wait also ends as `until` says.
    ///
    /// That wait is in two parts, since the job's id, and with it its output, is known only once the first has returned.
    pub async fn act(
        &self,
        link: &Link<'_, impl Backend>,
        action: &Action,
        until: Until,
    ) -> Result<Observation> {
        let first_wait = match (until, &self.token) {
            (Until::Question, _) => QUESTION_DELAY,
            (_, Some(_)) => PERIOD,
            (_, None) => return link.act(action.clone()).await,
        };
        let Action::Job(request) = action else {
            return while_doing(link.act(action.clone()), self.report_waiting()).await;
        };
        let (mut first_part, sent) = (request.clone(), Instant::now());
        first_part.options.wait_secs = Some(wait_of(request).min(first_wait).as_secs_f64());
        match while_doing(link.act(Action::Job(first_part)), self.report_waiting()).await? {
            // An early reply had a reason of its own, such as a server that is stopping.
            Observation::ShellOutput(job) if sent.elapsed() >= first_wait => {
                Ok(self.wait_on(link, request, *job, until).await.into())
            }
            first => Ok(first),
        }
    }

    /// Waits for what is left of the request's time.
    pub async fn wait_on(
        &self,
        link: &Link<'_, impl Backend>,
        request: &JobRequest,
        job: ShellOutput,
        until: Until,
    ) -> ShellOutput {
        let left = wait_of(request).saturating_sub(self.started.elapsed());
        if job.execution_state.is_over() || job.waiting_for_input || left.is_zero() {
            return job;
        }
        let rest = link.observe(ObserveJobs {
            wait_secs: Some(left.as_secs_f64()),
            until: Some(until),
            or_input: true,
            output: request.options.output,
            ..current_state(
                &job.job_id,
                None,
                request.options.max_output_bytes.unwrap_or(MCP_OUTPUT_BYTES),
            )
        });
        match while_doing(rest, self.report_job(link, &job)).await {
            Ok(last) => ShellOutput { replayed: job.replayed, ..last },
            // The job has been accepted, so the caller must get its id and not an error.
            Err(_) => job,
        }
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
        if self.token.is_none() {
            return std::future::pending().await;
        }
        sleep(PERIOD.saturating_sub(self.started.elapsed())).await;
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
        let Some(token) = self.token.clone() else { return };
        let waited = self.started.elapsed().as_secs_f64();
        let progress = ProgressNotificationParam::new(token, waited);
        // A client that has gone cancels the request, which ends the wait.
        let _ = self.peer.notify_progress(progress.with_message(message)).await;
    }
}

fn wait_of(request: &JobRequest) -> Duration {
    Duration::from_secs_f64(request.options.wait_secs.unwrap_or(DEFAULT_WAIT_SECS))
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
