//! Keeps the server's copy of a runner's job true.

use std::sync::Arc;
use std::time::Duration;

use runward_protocol::FailureKind;
use runward_supervisor::Outcome;
use serde::{Deserialize, Serialize};

use super::link::CallError;
use super::runner::Presence;
use super::{Operation, Runner};
use crate::job::{Job, Phase, Status};
use crate::journal::SideEffect;
use crate::{Caller, Core, lock, millis, now_ms};

/// Part of a mirror's status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteMark {
    pub runner: String,
    /// The identity of the journal that the job was sent to.
    pub journal: String,
    /// The runner has said that it has the job.
    pub confirmed: bool,
    /// We call it `outcome_unknown` only because the runner is away.
    pub unsettled: bool,
}

impl Status {
    /// Whether a runner has said that it has the job.
    pub(crate) fn is_confirmed(&self) -> bool {
        self.remote.as_ref().is_some_and(|mark| mark.confirmed)
    }

    /// Whether the two differ in their output at most.
    pub(super) fn tells_the_same(&self, other: &Self) -> bool {
        fn facts(status: &Status) -> impl PartialEq {
            (&status.phase, &status.background, &status.blocked_hosts, status.limit, status.closed)
        }
        facts(self) == facts(other)
    }
}

impl Core {
    /// Takes in what the runner has said. Answers can overtake each other, so a mirror never goes back.
    pub(super) fn mirror(&self, job: &Job, mut status: Status) {
        // The logs are on the runner.
        (status.progress.stored_bytes, status.progress.text) = (0, None);
        self.change_mirror(job, |known, mark| {
            let is_behind = known.is_over() && !mark.unsettled && !status.is_over();
            (!is_behind).then_some(Status {
                remote: Some(RemoteMark { confirmed: true, unsettled: false, ..mark }),
                ..status
            })
        });
    }

    pub(super) fn conclude_unstarted(&self, job: &Job, message: &str) {
        // The runner knows nothing of it, so from here on it is this server's alone.
        self.change_mirror(job, |_, _| {
            Some(Status::not_started(FailureKind::Interrupted, message))
        });
    }

    /// A result that is known stays.
    fn conclude_lost(&self, job: &Job, for_good: bool, message: &str) {
        self.change_mirror(job, |known, mark| {
            let has_result = known.is_over() && !mark.unsettled;
            let lost = Phase::Over {
                outcome: Outcome::Lost { message: message.into() },
                duration_ms: 0,
                notes: Vec::new(),
            };
            Some(Status {
                phase: if has_result { known.phase.clone() } else { lost },
                background: if for_good { Vec::new() } else { known.background.clone() },
                closed: for_good,
                remote: Some(RemoteMark { unsettled: !for_good && !has_result, ..mark }),
                ..known.clone()
            })
        });
    }

    fn change_mirror(&self, job: &Job, change: impl FnOnce(&Status, RemoteMark) -> Option<Status>) {
        let mut is_final = false;
        job.status.send_if_modified(|known| {
            let mark = known.remote.clone().filter(|_| !known.closed);
            let Some(status) = mark.and_then(|mark| change(known, mark)) else { return false };
            // After a failure the row stays open, and the next server asks the runner again.
            if !status.tells_the_same(known) || status.remote != known.remote {
                is_final = self.journal.update_job(job, &status, &SideEffect::None).is_ok()
                    && status.closed;
            }
            *known = status;
            true
        });
        if is_final {
            lock(&self.live).remove(&job.id);
        }
        if let Some(session) = lock(&self.sessions).get(&job.session_id).cloned() {
            session.note_blocked(&job.status.borrow().blocked_hosts);
        }
    }

    /// Follows a job until it is closed, through every absence of its runner and every restart of this server.
    pub(crate) async fn keep_mirror(self: Arc<Self>, job: Arc<Job>) {
        self.follow_mirror(Arc::clone(&job)).await;
        if job.status.borrow().closed {
            self.tally.count_closed(&job);
        }
    }

    async fn follow_mirror(self: &Arc<Self>, job: Arc<Job>) {
        let gone = "Its runner is gone for good. It may have run.";
        let Some(Ok(runner)) = job.runner().map(|name| self.runner(&name)) else {
            return self.conclude_lost(&job, true, gone);
        };
        loop {
            // A job that nobody can account for no longer keeps its session from expiring.
            let in_use = self.use_session_of(&job);
            self.follow_while_present(&job, &runner).await;
            drop(in_use);
            if job.status.borrow().closed || self.is_shutting_down() {
                return;
            }
            let message = "Its runner has been away too long. It may have run, and gets its real result \
                           if the runner returns.";
            self.conclude_lost(&job, false, message);
            let journal = job.status.borrow().remote.as_ref().map(|mark| mark.journal.clone());
            let mut presence = runner.presence.subscribe();
            let news = presence.wait_for(|presence| match presence {
                Presence::Online(link) => link.is_open() && Some(&link.journal) == journal.as_ref(),
                Presence::AwaySince(_) => false,
                Presence::Forgotten => true,
            });
            if !matches!(
                tokio::time::timeout(self.config.retention.max_age(), news)
                    .await
                    .as_ref()
                    .map(|news| news.as_deref()),
                Ok(Ok(Presence::Online(_)))
            ) {
                return self.conclude_lost(&job, true, gone);
            }
        }
    }

    async fn follow_while_present(&self, job: &Job, runner: &Runner) {
        while !job.status.borrow().closed
            && let Some(link) = runner.link_within(self.runner_grace()).await
        {
            let status = job.status();
            // Another machine under the same name can say nothing about it.
            let Some(mark) = status.remote.clone().filter(|mark| mark.journal == link.journal)
            else {
                return;
            };
            let known = (mark.confirmed && !mark.unsettled).then(|| Box::new(status));
            match link
                .call::<Option<Status>>(
                    &Caller::owner(),
                    Operation::Watch { job_id: job.id.clone(), known },
                    &[],
                )
                .await
            {
                Ok((Some(status), _)) => self.mirror(job, status),
                Ok((None, _)) => {
                    // Later, the runner may have removed its record.
                    let retention = lock(&runner.record).hello.retention;
                    let is_recent = now_ms().saturating_sub(job.created_ms) < millis(retention);
                    if !mark.confirmed && is_recent {
                        self.conclude_unstarted(
                            job,
                            "The link broke before it reached its runner. Send it again.",
                        );
                    } else {
                        self.conclude_lost(
                            job,
                            true,
                            "Its runner has no record of it. It may have run.",
                        );
                    }
                }
                // The runner is shutting down, or cannot read its journal just now.
                Err(CallError::Refused(_)) => tokio::time::sleep(Duration::from_millis(250)).await,
                Err(CallError::NotSent | CallError::Unanswered) => {}
            }
        }
    }
}
