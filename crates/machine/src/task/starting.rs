//! Journals a job and sends it to the supervisor, or ends it before it starts.

use std::sync::Arc;

use runward_journal::{JobId, JobRow, Phase, Plan, Status, Transaction, now_ms};
use runward_protocol::limits::MAX_QUEUED_JOBS;
use runward_protocol::person::brief;
use runward_protocol::{Error, ErrorKind, FailureKind, Result, RunShell, SandboxLevel, Work};
use runward_supervisor::{Request, SPARE_SHELL_LIFETIME};

use super::saved_input;
use super::state::{Completion, Fit, Task, Tracked, needs, write};
use crate::crash;
use crate::error::no_such_session;
use crate::job::Job;
use crate::offload::compute;
use crate::record::stored_plan;
use crate::scheduler::{Event, Rejection, Withdrawal, Written};
use crate::session::NewJob;
use crate::spec::job_spec;

impl Task {
    /// Offers a new job to the scheduler, if the job has consent.
    pub(super) async fn submit(&mut self, new: NewJob) -> Result<()> {
        let NewJob { id, judged, key, durable, reservation } = new;
        crash::point("received");
        self.context.lifecycle.check_takes_jobs()?;
        let grant = self.obtain_consent(&judged, None).await?;
        let approved_digest = judged.question.as_ref().map(|question| question.digest.clone());
        let admitted = self.admit(judged, &grant);
        self.connect_for(&admitted.plan.permissions).await;
        let (plan, judged) = (Arc::clone(&admitted.plan), admitted.state.version);
        let mut needs = needs(&plan.request);
        needs.preparation |= self.obstacle(&plan).is_some();
        let must_sync = durable || key.is_some() || !grant.uses.is_empty();
        let row = self.new_row(
            id.clone(),
            plan.request.action_name(),
            self.label(&plan),
            Status::default(),
        );
        let mut tracked = Tracked::new(Arc::new(Job::from(row)), plan);
        if self.may_lack_keys && key.is_some() {
            let note =
                "The journal lost keys before this server started, so this may have run before.";
            tracked.notes.push(note.into());
        }
        let (admitted, claims) = (Some(admitted), (key, reservation));
        self.jobs.insert(
            id.clone(),
            Tracked {
                admitted,
                approved_digest,
                uses: grant.uses,
                given: grant.permissions,
                claims,
                ..tracked
            },
        );
        let slot = Arc::clone(&self.context.slots).try_acquire_owned().ok();
        self.step(Event::Submitted { job: id, needs, judged, must_sync, has_slot: slot.is_some() });
        self.slots.extend(slot);
        Ok(())
    }

    pub(super) fn insert(&mut self, id: JobId, running: bool, sync: bool) {
        let status =
            if running { self.running_status(&self.jobs[&id].plan) } else { Status::default() };
        let (session, secrets) = (Arc::clone(&self.session), self.session.secrets());
        let tracked = self.jobs.get_mut(&id).expect("the job was just submitted");
        self.approvals.use_up(&tracked.uses);
        let requested = tracked.admitted.as_ref().expect("a new job is admitted").requested.clone();
        let Job { seq, ref session_id, ref tenant, ref action, created_ms, .. } = *tracked.job;
        let (session_id, tenant, action) = (session_id.clone(), tenant.clone(), action.clone());
        let label = tracked.job.label.get().cloned();
        let row =
            JobRow { seq, id: id.clone(), session_id, tenant, action, label, created_ms, status };
        let (transaction, abridged, holds_secret) = compute(requested.size(), || {
            let (plan, key) = (stored_plan(&tracked.plan, &secrets), tracked.claims.0.as_ref());
            let transaction =
                Transaction::default().insert_job(&row, &plan, key.map(|held| &held.key));
            (
                transaction,
                plan["abridged"] == true,
                plan["masked"] == true || requested.private.holds(&secrets),
            )
        });
        let transaction = transaction.use_up_approvals(&tracked.uses).needing_room();
        tracked.job.status.send_replace(row.status.clone());
        tracked.status = row.status;
        tracked.has_saved_input =
            !running && !holds_secret && saved_input::is_needed(&requested.request, abridged);
        if !tracked.has_saved_input {
            self.begin(id.clone(), write(&self.context, transaction, sync));
            return self.announce(&id);
        }
        self.begin(id, async move {
            match session
                .blocking(move |it| saved_input::save(it, &row.id, &requested, abridged))
                .await
            {
                Ok(()) => write(&session.context, transaction, sync).await,
                Err(error) => Completion::Written(Err(Error::storage(error))),
            }
        });
    }

    /// After a pause no shell is waiting, and one can start while the journal syncs.
    fn announce(&mut self, id: &JobId) {
        let Tracked { admitted: Some(admitted), plan, .. } = &self.jobs[id] else { return };
        if self.jobs.len() == 1
            && self.last_busy.elapsed() >= SPARE_SHELL_LIFETIME
            && matches!(plan.request.work, Work::RunShell(RunShell { resource: None, .. }))
            && self.obstacle(plan).is_none()
            && self.supervisor.as_ref().is_some_and(|it| it.hello.starts_shells_ahead)
        {
            let spec = || job_spec(&self.session, id, admitted, Default::default());
            self.send(&Request::Expect(compute(admitted.requested.size(), spec).into()), &[]);
        }
    }

    pub(super) fn written(&mut self, id: JobId, result: Result<Result<()>>) {
        let tracked = self.tracked(&id);
        if result.is_ok() {
            (tracked.left, tracked.uses) = (None, Vec::new());
            let has_run = tracked.status.is_over() && tracked.status.started_ms.is_some();
            crash::point(if has_run { "recorded" } else { "journalled" });
        }
        let (written, error) = match result {
            Ok(Ok(())) => (Written::Done, None),
            Ok(Err(error)) => (Written::Unsynced, Some(error)),
            Err(error) => (Written::Failed, Some(error)),
        };
        if let Some(error) = error {
            tracing::warn!(job = &*id, %error, "cannot write to the journal");
            // A job that callers cannot see yet will be rejected for this reason.
            if written == Written::Failed && self.context.jobs.get(&id).is_none() {
                self.answer_submitter(&id, error);
            }
        }
        self.step(Event::Written { job: id, result: written });
    }

    pub(super) fn accept(&mut self, id: &JobId) {
        self.context.jobs.open(&self.jobs[id].job);
        self.tracked(id).claims = (None, None);
    }

    pub(super) async fn reject(&mut self, id: &JobId, rejection: Rejection) {
        self.erase_saved_input(id).await;
        let unused = self.jobs.remove(id).into_iter().flat_map(|tracked| tracked.uses);
        let error = match rejection {
            Rejection::NotJournalled => {
                return unused.for_each(|approval| self.approvals.put(approval));
            }
            Rejection::Destroyed => no_such_session(&self.session.id),
            Rejection::QueueFull => Error::new(
                ErrorKind::LimitExceeded,
                format!("the session's queue is at its limit of {MAX_QUEUED_JOBS} jobs"),
                "Wait for some jobs to end, or stop them.",
            ),
        };
        self.answer_submitter(id, error);
    }

    pub(super) fn record_start(&mut self, id: JobId) {
        let (status, secrets) = (self.running_status(&self.jobs[&id].plan), self.session.secrets());
        let Tracked { job, plan, uses, plan_changed, .. } = &self.jobs[&id];
        let mut transaction =
            Transaction::default().update_job(job.seq, &status).use_up_approvals(uses);
        if *plan_changed {
            let stored = compute(plan.request.work.size(), || stored_plan(plan, &secrets));
            transaction = transaction.describe_job(job.seq, job.label(), &stored);
        }
        self.tracked(&id).status = status;
        self.begin(id, write(&self.context, transaction.needing_room(), true));
    }

    pub(super) async fn start(&mut self, id: &JobId) {
        crash::point("synced");
        let restrictions = self.begin_guarding(id).await;
        self.begin_tracking(id).await;
        let admitted = self.jobs[id].admitted.as_ref().expect("only an admitted job starts");
        if let Some(supervisor) = &mut self.supervisor {
            compute(admitted.requested.size(), || {
                let start =
                    Request::Start(Box::new(job_spec(&self.session, id, admitted, restrictions)));
                supervisor.connection.send(&start, admitted.requested.private.stdin.as_bytes());
            });
        }
        crash::point("dispatched");
        if self.fit() == Fit::Dated {
            let note =
                "The sandbox gets its new PATH or settings only once the session has no processes.";
            self.tracked(id).notes.push(note.into());
        }
        self.publish(id);
        self.erase_saved_input(id).await;
    }

    pub(super) fn requeue(&mut self, id: &JobId) {
        self.cancel_tracking(id);
        self.tracked(id).status = Status::default();
        self.publish(id);
    }

    pub(super) fn withdraw(&mut self, id: JobId, reason: Withdrawal) {
        let status = match reason {
            Withdrawal::Stopped => Status {
                stopped_by_user: self.tracked(&id).status.stopped_by_user,
                ..Status::not_started(FailureKind::Cancelled, "It was stopped before it started.")
            },
            Withdrawal::Refused => self.tracked(&id).status.clone(),
            Withdrawal::NoSupervisor => match &self.connect_failures {
                (0, _) => Status::not_started(
                    FailureKind::SpawnFailed,
                    "the session's supervisor keeps exiting",
                ),
                (_, cause) => Status::not_started(FailureKind::SpawnFailed, cause),
            },
        };
        let tracked = self.tracked(&id);
        let transaction = Transaction::default()
            .update_job(tracked.job.seq, &status)
            .use_up_approvals(&tracked.uses);
        tracked.status = status;
        self.begin(id, write(&self.context, transaction, true));
    }

    fn answer_submitter(&mut self, id: &JobId, refusal: Error) {
        let waiting = self.unsettled.extract_if(.., |(job, _)| job == id);
        waiting.for_each(|(_, reply)| _ = reply.send(Err(refusal.clone())));
    }

    /// A kernel is found again by its label, so that is whole.
    fn label(&self, Plan { request, .. }: &Plan) -> String {
        if request.starts_kernel {
            return request.text().into_owned();
        }
        compute(request.work.size(), || {
            brief(&self.session.secrets().mask(&request.text())).to_owned()
        })
    }

    fn running_status(&self, plan: &Plan) -> Status {
        let is_confined = plan.request.work.resource().is_none();
        Status {
            phase: Phase::Running { boot_id: self.context.boot_id.clone() },
            sandbox: Some(if is_confined {
                self.session.profile().level
            } else {
                SandboxLevel::None
            }),
            started_ms: Some(now_ms()),
            shell: plan.shell,
            ..Status::default()
        }
    }
}
