//! What happens at a queued job's turn: the last checks, a new judgement if the old one is stale, and what the job needs.

use std::sync::Arc;

use runward_journal::{JobId, Plan, Status};
use runward_protocol::{FailureKind, Result, Work};

use super::saved_input;
use super::state::{Completion, Fit, Task, needs};
use crate::admission::check_can_run;
use crate::consent::Grant;
use crate::files::exec::write_exec_files;
use crate::judge::judge;
use crate::notebook::kernel;
use crate::record::mask_error;
use crate::scheduler::Event;
use crate::stages::{Admitted, Judged};

impl Task {
    pub(super) async fn prepare(&mut self, id: JobId, judge_again: bool) {
        self.connect_for(&Arc::clone(&self.jobs[&id].plan).permissions).await;
        let (session, tracked) = (Arc::clone(&self.session), &self.jobs[&id]);
        if let Some(status) = self.obstacle(&tracked.plan) {
            return self.refuse(id, status);
        } else if !judge_again && tracked.admitted.is_some() {
            return self.provide(id);
        }
        let (job, plan) = (id.clone(), Arc::clone(&tracked.plan));
        let mut requested = tracked.admitted.as_ref().map(|admitted| admitted.requested.clone());
        let judged = async move {
            if requested.is_none() {
                requested =
                    session.blocking(move |session| saved_input::load(session, &job, &plan)).await;
            }
            let message = "The server stopped before it started, and its `env`, `stdin` or a secret in it was not kept. Send it again.";
            let requested =
                requested.ok_or_else(|| Status::not_started(FailureKind::Interrupted, message))?;
            Ok(judge(&session, requested).await.map_err(Status::refused)?.into())
        };
        self.begin(id, async { Completion::JudgedAgain(judged.await) });
    }

    pub(super) async fn judged_again(
        &mut self,
        id: JobId,
        judged: Result<Box<Judged>, Box<Status>>,
    ) {
        let judged = match judged {
            Ok(judged) => *judged,
            Err(status) => return self.refuse(id, *status),
        };
        let tracked = self.tracked(&id);
        let (earlier, digest) = (Arc::clone(&tracked.plan), tracked.approved_digest.clone());
        let held = earlier.ruling.approved_by.as_deref().zip(digest.as_deref());
        let mut grant = match self.obtain_consent(&judged, held).await {
            Ok(grant) => grant,
            Err(refusal) => return self.refuse(id, Status::refused(refusal)),
        };
        self.approvals.use_up(&grant.uses);
        // The owner opened these for this run, perhaps with an approval that is used up by now.
        self.tracked(&id).given.add(&grant.permissions);
        grant.permissions = self.tracked(&id).given.clone();
        let digest = judged.question.as_ref().map(|question| question.digest.clone());
        let admitted = self.admit(judged, &grant);
        let tracked = self.tracked(&id);
        tracked.plan_changed |= admitted.plan.ruling != earlier.ruling
            || admitted.plan.permissions != earlier.permissions;
        tracked.uses.append(&mut grant.uses);
        (tracked.plan, tracked.approved_digest) = (Arc::clone(&admitted.plan), digest);
        tracked.admitted = Some(admitted);
        self.provide(id);
    }

    pub(super) fn provided(&mut self, id: JobId, result: Result<Option<String>>) {
        match result {
            Ok(note) => {
                self.tracked(&id).notes.extend(note);
                self.step(Event::Prepared { job: id, may_start: true });
            }
            Err(refusal) => {
                self.refuse(id, Status::refused(mask_error(refusal, &self.session.secrets())))
            }
        }
    }

    pub(super) fn admit(&self, judged: Judged, grant: &Grant) -> Admitted {
        let shell = self.context.shells.announced_for(&judged.requested.request.work);
        judged.admit(grant, self.session.workspace.clone(), shell)
    }

    /// Why the job can never start, if so.
    pub(super) fn obstacle(&self, plan: &Plan) -> Option<Status> {
        let (shells, work) = (&self.context.shells, &plan.request.work);
        let (kind, message) = if let Err(refusal) = check_can_run(&self.session, &plan.request) {
            return Some(Status::refused(refusal));
        } else if let Some(message) = shells.missing_for(work) {
            (FailureKind::InterpreterUnavailable, message.into())
        } else if plan.shell != shells.announced_for(work) {
            // The line was written in the other shell's language.
            (FailureKind::Interrupted, "The server was restarted with another shell.".into())
        } else if plan.workspace != self.session.workspace {
            (FailureKind::Interrupted, "The server was restarted on another workspace.".into())
        } else {
            let level = self.supervisor.as_ref().filter(|it| it.fit == Fit::Wrong)?.hello.level;
            let message = format!(
                "The session has processes from a server with another workspace or sandbox (`{level}`). Stop their jobs, and send it again."
            );
            (FailureKind::SpawnFailed, message)
        };
        Some(Status::not_started(kind, message))
    }

    /// Starts a cell's kernel, or writes the files of an `exec` job.
    fn provide(&mut self, id: JobId) {
        let (session, tracked) = (Arc::clone(&self.session), self.tracked(&id));
        let (job, request, stop) =
            (id.clone(), Arc::clone(&tracked.plan.request), Arc::clone(&tracked.stop));
        if !needs(&request).preparation {
            return self.provided(id, Ok(None));
        }
        self.begin(id, async move {
            Completion::Provided(match &request.work {
                Work::Ipython(cell) => {
                    kernel::ensure(&session, cell.kernel(), request.path.clone(), &stop).await
                }
                _ => write_exec_files(&session, &job, &request).await.map(|()| None),
            })
        });
    }

    fn refuse(&mut self, id: JobId, status: Status) {
        self.tracked(&id).status = status;
        self.step(Event::Prepared { job: id, may_start: false });
    }
}
