//! Tells the workspace's tracker and its warden when each job begins and ends.
//!
//! Where nothing has changed, which is after most commands, that takes no other thread.

use std::sync::Arc;

use runward_changes::{ActionRef, Actor, Left, Locks, Restrictions, SetAside, Tracker, Writer};
use runward_journal::{JobId, Plan};
use runward_protocol::{JobChanges, SandboxLevel, Work};
use runward_supervisor::JobReport;

use super::state::{Fit, Task, Tracked};
use crate::files::exec::has_exec_files;
use crate::offload::blocking;
use crate::session::Command;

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
        self.session.tracker.warden.forget(|writer| writer.id == **id);
        for tracker in self.overlapping_trackers().iter().chain([&self.session.tracker]) {
            tracker.forget(|action| action.id == **id);
        }
    }

    pub(super) async fn begin_guarding(&mut self, id: &JobId) -> Restrictions {
        match self.writer(id).map(|writer| self.session.tracker.warden.try_begin(writer)) {
            Some(Err(writer)) => {
                self.session.blocking_at_once(|it| it.tracker.warden.begin(*writer)).await
            }
            begun => begun.and_then(Result::ok).unwrap_or_default(),
        }
    }

    /// Comes before [`Self::end_tracking`], so that what was set aside is not among the job's changes.
    pub(super) async fn end_guarding(&mut self, id: &JobId, closed: bool) -> Vec<SetAside> {
        let (id, left) = (id.clone(), if closed { Left::Nothing } else { Left::Processes });
        if self.session.tracker.warden.try_end(&id, left) {
            return Vec::new();
        }
        self.session.blocking_at_once(move |it| it.tracker.warden.end(&id, left)).await
    }

    fn writer(&self, id: &JobId) -> Option<Writer> {
        let (Plan { request, permissions, .. }, session) = (&*self.jobs[id].plan, &self.session);
        let locks = match session.profile().level {
            _ if request.work.resource().is_some() || !session.is_guarded() => return None,
            _ if !self.supervisor.as_ref().is_some_and(|it| it.hello.takes_amendments) => {
                Locks::None
            }
            SandboxLevel::Full => Locks::Existing,
            SandboxLevel::Landlock => Locks::Both,
            SandboxLevel::Seatbelt if self.fit() == Fit::Current => Locks::Names,
            _ => Locks::None,
        };
        let mut writer = Writer::new(id.to_string(), session.id.to_string(), locks);
        (writer.unlocked, writer.may_configure_git) =
            (permissions.unlocked(), permissions.git_config);
        writer.permitted =
            permissions.guarded.iter().map(|path| session.workspace.join(path)).collect();
        let (session, id) = (Arc::downgrade(session), id.clone());
        writer.alert = Some(Arc::new(move || {
            session.upgrade().into_iter().for_each(|it| it.tell(Command::SetAside(id.clone())))
        }));
        Some(writer)
    }

    /// For a job that was dispatched before this task.
    pub(super) fn resume_tracking(&self, id: &JobId) {
        let is_over = self.jobs[id].status.is_over();
        self.writer(id).into_iter().for_each(|writer| self.session.tracker.warden.resume(writer));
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
        self.context.trackers.overlapping(&self.session.profile().workspace_dir())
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
