//! Starts and observes a job on a runner.

use std::sync::Arc;
use std::time::Duration;

use runward_journal::{JobRow, Plan, RemoteMark, SessionId, Status, Transaction, now_ms};
use runward_machine::{Job, Observe, Submission, decode_token, describe};
use runward_output::Rendered;
use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{Error, ErrorKind, Result, ShellOutput, Until, WakeReason};
use serde_json::json;
use tokio::time::Instant;

use crate::calls::{Call, Report};
use crate::link::{CallError, Link};
use crate::mirror::{self, is_confirmed};
use crate::registry::Runners;
use crate::runner::{Presence, Runner};

/// Even a call that does not wait for its job should hear of a refusal.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long past its own wait a runner gets to answer, on a link that may be dead without having said so.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Journals a mirror, and then sends the job. Do not drop the future.
pub async fn submit(
    runners: Arc<Runners>,
    (runner, link): (Arc<Runner>, Arc<Link>),
    (session_id, tenant): (SessionId, String),
    Submission { job_id, request, key, durable, reservation }: Submission,
) -> Result<Arc<Job>> {
    let context = Arc::clone(&runners.context);
    let (name, journal) = (runner.name.clone(), link.journal.clone());
    let mark =
        RemoteMark { runner: name, journal, confirmed: false, unsettled: false, overdue: false };
    let row = JobRow {
        seq: context.journal.next_seq(),
        id: job_id.clone(),
        session_id: session_id.clone(),
        tenant,
        action: request.work.action_name().to_owned(),
        label: None,
        created_ms: now_ms(),
        status: Status { remote: Some(mark), ..Status::default() },
    };
    let insertion = Transaction::default().insert_job(
        &row,
        &json!(Plan::unknown()),
        key.as_ref().map(|held| &held.key),
    );
    let (inserted, synced) = (
        context.journal.write(insertion.needing_room()),
        (durable || key.is_some()).then(|| context.journal.sync()),
    );
    inserted.await.map_err(Error::refusing_job)?;
    let job = Arc::new(Job::from(row));
    context.jobs.open(&job);
    drop((key, reservation));

    let wait = Duration::from_secs_f64(request.options.wait_secs.unwrap_or(DEFAULT_WAIT_SECS));
    let (call, sent) = (Call::Submit(session_id, job_id, Box::new(request)), Arc::clone(&job));
    let sending = tokio::spawn(async move {
        let answer = match futures_util::future::OptionFuture::from(synced).await {
            Some(Err(error)) => Err(CallError::Refused(error)),
            _ => link.call(&call).await,
        };
        let refusal = match answer {
            Ok(report) => {
                mirror::update(&runners, &sent, report);
                None
            }
            // The runner may have the job, and only it can say.
            Err(CallError::Unanswered) => None,
            Err(CallError::Refused(error)) if error.kind == ErrorKind::Internal => None,
            Err(refusal) => Some(runner.failure(refusal).refusing_job()),
        };
        refusal.iter().for_each(|refusal| {
            mirror::conclude_unstarted(&runners, &sent, Status::refused(refusal.clone()))
        });
        tokio::spawn(mirror::follow(runners, sent));
        refusal
    });
    if let Some(Ok(Some(refusal))) =
        context.lifecycle.wait(Some(Instant::now() + wait.max(ACCEPT_TIMEOUT)), sending).await
    {
        // Nobody has been given the job's id.
        let _ = context.journal.write(Transaction::default().delete_job(job.seq)).await;
        return Err(refusal);
    }
    Ok(job)
}

/// While the runner is away, the answer is what the mirror knows. `runner` is `None` if it is gone for good.
pub async fn observe(
    runners: &Runners,
    runner: Option<&Runner>,
    job: &Job,
    request: Observe,
) -> Result<(WakeReason, ShellOutput)> {
    let (deadline, lifecycle) = (Instant::now() + request.wait, &runners.context.lifecycle);
    let token = decode_token(request.token.as_deref(), job)?;
    let wants_exit =
        request.until.map_or(request.pattern.is_some(), |until| until != Until::Change);
    let mut changes = job.status.subscribe();
    let reason = loop {
        let mark = changes.borrow_and_update().remote.clone().filter(|mark| mark.confirmed);
        let (runner, mut link) = (runner.filter(|_| mark.is_some()), None);
        if let Some(runner) = runner {
            link = runner.reach().await.ok();
        }
        let is_its_runner = runner
            .zip(mark)
            .is_some_and(|(runner, mark)| runner.serves(&mark.journal, &job.tenant));
        if let Some(link) = link.as_ref().filter(|_| is_its_runner) {
            let wait = deadline.saturating_duration_since(Instant::now());
            let call = Call::Observe(job.id.clone(), Observe { wait, ..request.clone() });
            match lifecycle.wait(Some(deadline + ANSWER_TIMEOUT), link.call(&call)).await {
                Some(Ok((reason, output, status))) => {
                    mirror::update(runners, job, Report { status, description: None });
                    // A runner that is shutting down answers at once, and the next one goes on.
                    if reason != WakeReason::Timeout || Instant::now() >= deadline {
                        return Ok((reason, output));
                    }
                }
                Some(Err(CallError::Refused(error)))
                    if error.kind == ErrorKind::InvalidArguments =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        let state = job.state();
        if token.is_none_or(|token| token.state != state) && (state.is_over() || !wants_exit) {
            break if wants_exit { WakeReason::Exit } else { WakeReason::Change };
        }
        let news = async {
            tokio::select! { () = new_link(runner, link.as_ref()) => {}, _ = changes.changed() => {} }
        };
        if Instant::now() >= deadline || lifecycle.wait(Some(deadline), news).await.is_none() {
            break WakeReason::Timeout;
        }
    };
    Ok((reason, last_known(runners, job, token.map_or([0, 0], |token| token.offsets))))
}

/// Waits until a job's runner has the job, or the job has ended without that.
pub async fn settle(job: &Job) {
    job.wait_for(|status| status.is_over() || is_confirmed(status)).await;
}

async fn new_link(runner: Option<&Runner>, tried: Option<&Arc<Link>>) {
    let Some(runner) = runner else { return std::future::pending().await };
    let is_new = |presence: &Presence| matches!(presence, Presence::Online(now) if now.is_open() && tried.is_none_or(|tried| !Arc::ptr_eq(tried, now)));
    let _ = runner.presence.subscribe().wait_for(is_new).await;
}

fn last_known(runners: &Runners, job: &Job, from: [u64; 2]) -> ShellOutput {
    let status = job.status();
    let truncated = status.progress.totals.iter().zip(from).any(|(total, from)| *total > from);
    let stale = !status.frees_key();
    let output = describe(
        &runners.context,
        job,
        status,
        Rendered { text: Default::default(), next: from, truncated },
    );
    let unasked = || {
        Some("Its runner cannot be asked: this is its last known state, without its output.".into())
    };
    ShellOutput { stale, message: output.message.clone().or_else(unasked), ..output }
}
