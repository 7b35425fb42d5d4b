//! Stops a job, and lets the session's agent know when that was its user's choice.

use runward_journal::{JobId, Request as JobRequest};
use runward_protocol::BackgroundEnd;
use runward_supervisor::Request;

use super::state::{Task, Tracked};
use crate::scheduler::Event;

const MAX_UNTOLD_STOPS: usize = 8;

impl Task {
    pub(super) fn stop(&mut self, job: JobId, by_user: bool) {
        if let Some(tracked) = self.jobs.get_mut(&job).filter(|it| !it.status.closed) {
            tracked.status.stopped_by_user |= by_user;
        }
        self.step(Event::Stop(job));
    }

    pub(super) fn send_stop(&mut self, job: &JobId) {
        let tracked = self.tracked(job);
        if tracked.status.is_over() && !tracked.status.closed {
            tracked.status.background_end = Some(BackgroundEnd::Stopped);
        }
        tracked.stop.notify_one();
        self.send(&Request::Stop { job_id: job.to_string() }, &[]);
    }

    /// An agent that is not waiting for the job, as for a server, would otherwise find it gone and start it again.
    pub(super) fn remember_stop(&mut self, Tracked { job, status, .. }: &Tracked) {
        if status.stopped_by_user && self.untold_stops.len() < MAX_UNTOLD_STOPS {
            let (id, command) = (&job.id, job.label().lines().next().unwrap_or_default());
            self.untold_stops.push(format!("The user stopped the earlier job {id} (`{command}`)."));
        }
    }

    /// Sentences for the result of this job, which has just ended.
    pub(super) fn tell_of_stops(&mut self, id: &JobId) -> Vec<String> {
        // Nobody reads the result of a kernel's start.
        match self.jobs[id].job.action == JobRequest::KERNEL_ACTION {
            true => Vec::new(),
            false => std::mem::take(&mut self.untold_stops),
        }
    }
}
