//! The caller's half of accepting a job: the checks and the judgement, which need not wait for the session's task.

use std::path::PathBuf;
use std::sync::Arc;

use runward_journal::Request;
use runward_protocol::{Error, ErrorKind, Result, SandboxLevel};
use runward_supervisor::Stdin;

use crate::backend::Submission;
use crate::directories::directory_inside;
use crate::error::unavailable;
use crate::files::exec::check_exec_files;
use crate::files::workspace::open_workspace;
use crate::job::Job;
use crate::judge::judge;
use crate::offload::compute;
use crate::record::job_fields;
use crate::session::{Command, NewJob, Session};
use crate::stages::Requested;
use crate::{old_bash, platform, ssh};

/// An error that says `not_started` is a refusal, and is recorded.
pub async fn submit(session: &Arc<Session>, submission: Submission) -> Result<Arc<Job>> {
    let Submission { job_id: id, request, key, durable, reservation } = submission;
    let requested = compute(request.size(), || Requested::new(request, &session.id));
    let (request, mut ruling) = (Arc::clone(&requested.request), None);
    let attempt = async {
        let judged = async { judge(session, check(session, requested).await?).await };
        let judged = judged.await.map_err(Error::refusing_job)?;
        ruling = Some(judged.ruling.clone());
        hand_over(session, NewJob { id, judged, key, durable, reservation }).await
    };
    match attempt.await {
        Err(refusal) if refusal.execution_state.is_some() => {
            let mut record = session.open_record(request.action_name());
            record = compute(request.work.size(), || {
                let fields;
                (fields, record.record.erased) = job_fields(&request);
                record.with_fields(fields)
            });
            record.record.policy = ruling;
            Err(record.finish(Err(refusal)).await.expect_err("the result was an error"))
        }
        result => result,
    }
}

/// Gives the job to the session's task.
pub async fn hand_over(session: &Session, job: NewJob) -> Result<Arc<Job>> {
    let id = job.id.clone();
    let failure = match session.ask(|reply| Command::Submit(Box::new(job), reply)).await {
        Ok(answer) => answer.map_err(Error::refusing_job).map(|()| None)?,
        // The task went before it answered. Once the next has taken over, the journal says whether the job exists.
        Err(failure) => {
            let _ = session.ask(|reply| Command::Settle(id.clone(), reply)).await;
            Some(failure.refusing_job())
        }
    };
    let expired = || Error::internal("the job's record expired as soon as it was made");
    session.context.jobs.load(&id).await?.ok_or_else(|| failure.unwrap_or_else(expired))
}

async fn check(session: &Arc<Session>, mut requested: Requested) -> Result<Requested> {
    session.context.lifecycle.check_takes_jobs()?;
    check_can_run(session, &requested.request)?;
    if let Some(version) = &session.context.shells.old_bash {
        compute(requested.size(), || old_bash::check(version, &requested.request.work))?;
    }
    if requested.request.work.shell_id().is_some_and(|name| session.secrets().appear_in(name)) {
        return Err(Error::invalid("shell_id", "holds a secret, which cannot be stored"));
    }
    if let (Some(cwd), None) = (requested.request.cwd.clone(), requested.request.work.resource()) {
        let is_native = requested.request.work.needs_native();
        let real =
            session.blocking(move |it| working_directory(it, &cwd.to_string_lossy(), is_native));
        Arc::make_mut(&mut requested.request).cwd = Some(real.await?);
    }
    check_exec_files(session, &requested.request).await?;
    Ok(requested)
}

/// A host program can start in any directory that it can reach. It blocks.
fn working_directory(session: &Session, cwd: &str, is_native: bool) -> Result<PathBuf> {
    if session.profile().is_relocated() {
        let found = open_workspace(session)?.directory(cwd).map_err(|error| match error.kind {
            ErrorKind::NotFound => Error::invalid("cwd", error.message),
            _ => error,
        })?;
        let is_fit =
            found.to_str().is_some() && (is_native || found.starts_with(&session.workspace));
        return is_fit
            .then_some(found)
            .ok_or_else(|| Error::invalid("cwd", "is outside the workspace"));
    }
    directory_inside(&session.workspace, cwd).or_else(|error| {
        let reached =
            is_native.then(|| open_workspace(session).ok()?.directory(cwd).ok()).flatten();
        reached.filter(|it| it.to_str().is_some()).ok_or(error)
    })
}

/// Whether this session can run such a job at all. A queued job is asked again at its turn, since the server may have
/// been restarted with other settings.
pub fn check_can_run(session: &Session, request: &Request) -> Result<()> {
    let (context, work) = (&session.context, &request.work);
    let terminal = (request.stdin == Stdin::Terminal).then_some("pty");
    let features = [Some(work.action_name()), terminal, work.resource().map(|_| "resource")];
    features.into_iter().flatten().try_for_each(platform::require)?;
    let base = &session.profile().base;
    if base.is_some() && !context.confinement.has_mounts() {
        let suggestion = "The owner can start the server at that level again.";
        Err(unavailable("this session's files need sandbox level `full`", suggestion))
    } else if !work.needs_native() {
        Ok(())
    } else if !session.native {
        let suggestion = "Use `exec`, or ask the owner for a native session.";
        Err(unavailable("host programs are forbidden in this session", suggestion))
    } else if context.confinement.level == SandboxLevel::Unavailable {
        let suggestion =
            "The owner can mend that, or accept the risk with `runward serve --sandbox none`.";
        Err(unavailable(context.confinement.notice().unwrap_or_default(), suggestion))
    } else if let Some(name) = work.resource() {
        ssh::check(session, name, request)
    } else if work.shell_id().is_some() && !context.shells.has_named_shells() {
        Err(unavailable("named shells need bash, which is not installed", "Leave out `shell_id`."))
    } else {
        Ok(())
    }
}
