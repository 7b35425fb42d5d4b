//! Tells the workspace's tracker when each job begins and ends.
//!
//! Where nothing has changed, which is after most commands, that takes no other thread.

use std::sync::Arc;

use runward_changes::{ActionRef, Actor, Left, Tracker};
use runward_journal::JobId;
use runward_protocol::{JobChanges, Work};
use runward_supervisor::JobReport;

use super::state::{Task, Tracked};
use crate::files::exec::has_exec_files;
use crate::offload::blocking;

impl Task {
    pub(super) async fn begin_tracking(&mut self, id: &JobId) {
        let Some(actor) = self.actor(id) else { return };
        let mut outsider = actor.clone();
        outsider.is_tracked = false;
        let others = self.overlapping_trackers().into_iter().map(|it| (it, outsider.clone()));
        for (tracker, actor) in others.chain([(Arc::clone(&self.session.tracker), actor)]) {
            if let Some(actor) = tracker.try_begin(actor) {
                blocking(move || tracker.begin(actor)).await;
            }
        }
    }

    /// For a job that never started after all.
    pub(super) fn cancel_tracking(&self, id: &JobId) {
        for tracker in self.overlapping_trackers().iter().chain([&self.session.tracker]) {
            tracker.forget(|action| action.id == **id);
        }
    }

    /// For a job that was dispatched before this task.
    pub(super) fn resume_tracking(&self, id: &JobId) {
        let is_over = self.jobs[id].status.is_over();
        self.actor(id).into_iter().for_each(|actor| self.session.tracker.resume(actor, is_over));
    }

    /// Comes before any of the reports is taken, since one scan serves all the jobs that ended meanwhile.
    pub(super) fn confirm_tracking(&self, reports: &[JobReport]) {
        for JobReport { job_id, ending, .. } in reports {
            match ending.as_ref().map(|ending| ending.ended_ms) {
                Some(None) => {}
                ended_ms => self.session.tracker.confirm(job_id, ended_ms.flatten()),
            }
        }
    }

    pub(super) async fn end_tracking(
        &mut self,
        id: &JobId,
        closed: bool,
    ) -> Option<Box<JobChanges>> {
        let (id, left) = (id.clone(), if closed { Left::Nothing } else { Left::Processes });
        for (tracker, id) in self.overlapping_trackers().into_iter().map(|it| (it, id.clone())) {
            if !tracker.try_end(&id, left) {
                blocking(move || tracker.end(&id, left)).await;
            }
        }
        if self.session.tracker.try_end(&id, left) {
            return None;
        }
        self.session
            .blocking_at_once(move |session| session.tracker.end(&id, left))
            .await
            .map(Box::new)
    }

    fn overlapping_trackers(&self) -> Vec<Arc<Tracker>> {
        self.context.trackers.overlapping(&self.session.workspace)
    }

    /// `None` for a job on an SSH host, which cannot reach the workspace.
    fn actor(&self, id: &JobId) -> Option<Actor> {
        let Tracked { job, plan, .. } = &self.jobs[id];
        let (work, session) = (&plan.request.work, self.session.id.to_string());
        let kernel = match work {
            Work::Ipython(cell) => Some(format!("{session} {}", cell.kernel())),
            _ => None,
        };
        let action = ActionRef { id: id.to_string(), session, created_ms: job.created_ms };
        let mut actor = Actor::new(action, self.session.tracks_changes);
        (actor.kernel, actor.has_steps) = (kernel, has_exec_files(work));
        work.resource().is_none().then_some(actor)
    }
}
