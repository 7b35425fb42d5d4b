//! Keeps the server's copy of a runner's job true.

use std::sync::Arc;
use std::time::Duration;

use runward_journal::{Phase, RemoteMark, Status, Transaction, millis, now_ms};
use runward_machine::{Job, mask_strings};
use runward_protocol::FailureKind;
use runward_protocol::person::brief;
use runward_supervisor::Outcome;

use crate::calls::{Call, Report, tell_the_same};
use crate::link::CallError;
use crate::registry::Runners;
use crate::runner::{Presence, Runner};

/// After the runner has refused to answer, or the journal to write.
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Whether a runner has said that it has the job.
pub fn is_confirmed(status: &Status) -> bool {
    status.remote.as_ref().is_some_and(|mark| mark.confirmed)
}

/// Takes in what the runner has said. Answers can overtake each other, so a mirror never goes back.
pub fn update(runners: &Runners, job: &Job, Report { mut status, description }: Report) {
    if let Some((label, mut plan)) = description.filter(|_| job.label.get().is_none()) {
        let secrets = runners.context.secrets.of(&job.tenant);
        mask_strings(&mut plan, &secrets);
        // The journal must be able to read back whatever a runner sends.
        if serde::Deserialize::deserialize(&plan).is_ok_and(|_: runward_journal::Plan| true) {
            let label = job.label.get_or_init(|| brief(&secrets.mask(&label)).to_owned());
            drop(
                runners
                    .context
                    .journal
                    .write(Transaction::default().describe_job(job.seq, label, &plan)),
            );
        }
    }
    // The logs are on the runner.
    (status.progress.stored_bytes, status.progress.text) = (0, None);
    change(runners, job, |known, mark| {
        let is_behind = known.is_over() && !mark.unsettled && !status.is_over();
        let remote = Some(RemoteMark { confirmed: true, unsettled: false, overdue: false, ..mark });
        (!is_behind).then_some(Status { remote, ..status })
    });
}

/// The runner knows nothing of the job, so from here on the job is this server's alone.
pub fn conclude_unstarted(runners: &Runners, job: &Job, status: Status) {
    change(runners, job, |_, _| Some(status));
}

/// A result that is known stays.
fn conclude_lost(runners: &Runners, job: &Job, for_good: bool, message: &str) {
    change(runners, job, |known, mark| {
        let has_result = known.is_over() && !mark.unsettled;
        let outcome = Outcome::Lost { message: message.into() };
        let lost = Phase::Over { outcome, duration_ms: 0, notes: Vec::new() };
        Some(Status {
            phase: if has_result { known.phase.clone() } else { lost },
            background: if for_good { Vec::new() } else { known.background.clone() },
            closed: for_good,
            remote: Some(RemoteMark { unsettled: !for_good && !has_result, overdue: true, ..mark }),
            ..known.clone()
        })
    });
}

/// Callers see the change at once. Should its commit be lost, the next server asks the runner again.
fn change(runners: &Runners, job: &Job, next: impl FnOnce(&Status, RemoteMark) -> Option<Status>) {
    job.status.send_if_modified(|known| {
        let mark = known.remote.clone().filter(|_| !known.closed);
        let Some(status) = mark.and_then(|mark| next(known, mark)) else { return false };
        if !tell_the_same(&status, known) || status.remote != known.remote {
            drop(
                runners.context.journal.write(Transaction::default().update_job(job.seq, &status)),
            );
        }
        *known = status;
        true
    });
    if let Some(session) = runners.sessions.lock().get_mut(&job.session_id) {
        session.blocked_hosts.note(&job.status.borrow().blocked_hosts);
    }
}

/// Follows a job until it is closed, through every absence of its runner.
pub async fn follow(runners: Arc<Runners>, job: Arc<Job>) {
    let context = &runners.context;
    let Some(()) = context.lifecycle.wait(None, follow_until_closed(&runners, &job)).await else {
        return;
    };
    // The journal answers for the job from here on, so its row must be final.
    while context
        .journal
        .job(&job.id)
        .await
        .map_or(true, |row| row.is_some_and(|row| !row.status.closed))
    {
        tokio::time::sleep(RETRY_DELAY).await;
        let _ =
            context.journal.write(Transaction::default().update_job(job.seq, &job.status())).await;
    }
    match job.status() {
        // A job that the runner refused outright is no more a job than one that this server refuses.
        Status { refusal: Some(_), remote: None, .. } => context.jobs.remove(&job),
        status => context.jobs.close(&job, status),
    }
}

async fn follow_until_closed(runners: &Runners, job: &Job) {
    let Some(mark) = job.status().remote else { return };
    while let Ok(runner) = runners.runner(&mark.runner) {
        follow_while_present(runners, job, &runner).await;
        if job.is_closed() {
            return;
        }
        let message = "Its runner has been away too long. It may have run, and gets its real result if the runner returns.";
        conclude_lost(runners, job, false, message);
        let mut presence = runner.presence.subscribe();
        let news = presence.wait_for(|presence| match presence {
            Presence::Online(link) => link.is_open() && link.journal == mark.journal,
            Presence::AwaySince(_) => false,
            Presence::Forgotten => true,
        });
        let news = tokio::time::timeout(runners.context.config.retention.max_age(), news).await;
        if !matches!(news.as_ref().map(|news| news.as_deref()), Ok(Ok(Presence::Online(_)))) {
            break;
        }
    }
    conclude_lost(runners, job, true, "Its runner is gone for good. It may have run.");
}

async fn follow_while_present(runners: &Runners, job: &Job, runner: &Runner) {
    while !job.is_closed()
        && let Some(link) = runner.link_within(runners.grace()).await
    {
        let status = job.status();
        // Another machine under the same name can say nothing about the job.
        let Some(mark) = status.remote.clone().filter(|mark| mark.journal == link.journal) else {
            return;
        };
        let known = (mark.confirmed && !mark.overdue && !mark.unsettled).then(|| Box::new(status));
        // After this long, the runner may have removed its record.
        let retention_ms = millis(runner.record.lock().hello.retention);
        match link.call(&Call::Watch(job.id.clone(), known)).await {
            Ok(Some(report)) => update(runners, job, report),
            Ok(None)
                if !mark.confirmed && now_ms().saturating_sub(job.created_ms) < retention_ms =>
            {
                let message = "The link broke before it reached its runner. Send it again.";
                conclude_unstarted(
                    runners,
                    job,
                    Status::not_started(FailureKind::Interrupted, message),
                );
            }
            Ok(None) => conclude_lost(
                runners,
                job,
                true,
                "Its runner has no record of it. It may have run.",
            ),
            // The runner is shutting down, or cannot read its journal just now.
            Err(CallError::Refused(_)) => tokio::time::sleep(RETRY_DELAY).await,
            Err(CallError::NotSent | CallError::Unanswered) => {}
        }
    }
}
