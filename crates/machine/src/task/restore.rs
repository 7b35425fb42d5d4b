//! Rebuilds a task from the journal, after a restart of the server or a panic of the last task.

use std::sync::Arc;

use runward_journal::{Damage, OpenJob, Permissions, Phase};
use runward_protocol::Result;

use super::saved_input;
use super::state::{Task, Tracked, needs};
use crate::consent::Approvals;
use crate::job::Job;
use crate::scheduler::{Event, Restored};
use crate::session::Session;

impl Task {
    /// After a panic, callers are still watching the open jobs, so those are kept.
    pub async fn restore(session: &Arc<Session>) -> Result<Self> {
        let (mut task, context) = (Self::new(session), &session.context);
        let (approvals, jobs) = (
            context.journal.approvals(Some(&session.id)),
            context.journal.open_jobs(Some(&session.id)),
        );
        task.approvals = Approvals(approvals.await?);
        // A journal that has gone back in time proves nothing about the jobs that it had.
        let is_trusted = context.journal.damage != Some(Damage::Lost);
        task.may_lack_keys = !is_trusted;
        for OpenJob { row, plan, approved_digest } in jobs.await? {
            let state = match &row.status.phase {
                Phase::Queued if is_trusted => Restored::Queued,
                Phase::Queued => Restored::Running { in_this_boot: false },
                Phase::Running { boot_id } => {
                    Restored::Running { in_this_boot: is_trusted && *boot_id == context.boot_id }
                }
                Phase::Over { .. } => Restored::Lingering,
            };
            let (needs, status) = (needs(&plan.request), row.status.clone());
            if needs.machine_slot && matches!(state, Restored::Running { .. }) {
                task.slots.extend(Arc::clone(&context.slots).try_acquire_owned());
            }
            let job = context.jobs.get(&row.id).unwrap_or_else(|| {
                let job = Arc::new(Job::from(row));
                context.jobs.open(&job);
                job
            });
            task.step(Event::Restored { job: job.id.clone(), needs, state });
            let has_saved_input = saved_input::is_needed(&plan.request, plan.abridged);
            let tracked = Tracked {
                status,
                approved_digest,
                has_saved_input,
                // The plan does not say which of its permissions came with the policy's question.
                given: if plan.ruling.objections.is_empty() {
                    plan.permissions.clone()
                } else {
                    Permissions { hosts: plan.permissions.hosts.clone(), ..Permissions::default() }
                },
                ..Tracked::new(job, plan.into())
            };
            let id = tracked.job.id.clone();
            task.jobs.insert(id.clone(), tracked);
            if !matches!(state, Restored::Queued) {
                task.resume_tracking(&id);
            }
        }
        session.tracker.forget(|it| *it.session == *session.id && !task.jobs.contains_key(&*it.id));
        session.tracker.warden.forget(|it| {
            *it.session == *session.id && it.alert.is_some() && !task.jobs.contains_key(&*it.id)
        });
        // The last task may have panicked between a job's last commit and publishing it.
        for job in context
            .jobs
            .select(|job| job.session_id == session.id && !task.jobs.contains_key(&job.id))
        {
            if let Some(row) = context.journal.job(&job.id).await? {
                context.jobs.close(&job, row.status);
            }
        }
        Ok(task)
    }
}
