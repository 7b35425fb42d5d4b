//! Takes in what the supervisor says of a job, and makes it last in the journal.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use runward_journal::{JobId, NamedShell, Phase, Status, Transaction};
use runward_protocol::{BackgroundEnd, EnvChanges, FailureKind};
use runward_supervisor::{
    Ending, ExitReport, JobReport, NamedShellState, Outcome, Progress, Request,
};

use super::saved_input;
use super::state::{LeftState, Task, write};
use crate::scheduler::Event;
use crate::{crash, environment};

/// Every later line pays for reading these.
const MAX_SOURCED_BYTES: usize = 1 << 20;
const TOO_LARGE: &str =
    "The exports were not kept: together they are too large to start a program with.";

impl Task {
    pub(super) fn take_progress(&mut self, id: &JobId, progress: Progress) {
        if self.scheduler.is_dispatched(id) {
            let before = std::mem::replace(&mut self.tracked(id).status.progress, progress);
            if before.input_wait != self.jobs[id].status.progress.input_wait {
                self.context.journal.note_change();
            }
            self.publish_unless_saving(id);
        }
        crash::point("output");
    }

    pub(super) async fn take_report(&mut self, report: JobReport) {
        let JobReport {
            job_id,
            progress,
            ending,
            background,
            background_failure,
            ports,
            blocked_hosts,
            private_names,
            locked_paths,
            limit,
            closed,
        } = report;
        let id = JobId::from(job_id.as_str());
        if !self.scheduler.is_dispatched(&id) {
            // An earlier server recorded the job, and died before saying so.
            return self.send(&Request::Forget { job_id }, &[]);
        }
        self.erase_saved_input(&id).await;
        let mut status = self.tracked(&id).status.clone();
        if blocked_hosts != status.blocked_hosts {
            self.session.state.lock().blocked_hosts.note(&blocked_hosts);
            (status.blocked_hosts, status.private_names) = (blocked_hosts, private_names);
            status.approval_id = self.ask_for_hosts(&id, &status).await;
        }
        if (&background, &ports) != (&status.background, &status.ports)
            || progress.input_wait != status.progress.input_wait
        {
            self.context.journal.note_change();
        }
        // The first ending is the only one: a final state never changes.
        let ending = ending.filter(|_| !status.is_over());
        let has_ended = ending.is_some() || closed;
        if ending.is_some() {
            crash::point("reported");
        }
        if has_ended {
            let set_aside = self.end_guarding(&id, closed).await;
            let mut findings = match &ending {
                Some(ending) => self.examine(&id, &ending.outcome, &progress, &locked_paths).await,
                None => Default::default(),
            };
            findings.set_aside = set_aside;
            self.report_files(&id, findings, &mut status).await;
            if closed {
                self.use_up_answers(&id, &status.blocked_hosts).await;
            }
            status.changes = self.end_tracking(&id, closed).await.or(status.changes);
        }
        if let Some(Ending { outcome, duration_ms, cost, exit_report, .. }) = ending {
            status.cost = cost;
            let mut exit_report = exit_report.unwrap_or_default();
            status.final_cwd = exit_report.moved_to.take();
            let (left, mut notes) = self.absorb(&id, &outcome, exit_report).await;
            notes.extend(self.tell_of_stops(&id));
            // It may have ended by itself just before the stop came.
            status.stopped_by_user &= !closed || !matches!(outcome, Outcome::Exited { .. });
            let tracked = self.tracked(&id);
            notes.append(&mut tracked.notes);
            (tracked.left, tracked.admitted) = (left, None);
            status.phase = Phase::Over { outcome, duration_ms, notes };
        }
        status.background_end = status
            .background_end
            .filter(|end| *end == BackgroundEnd::Stopped)
            .or(background_failure);
        self.tracked(&id).status = Status { progress, background, ports, limit, closed, ..status };
        if has_ended {
            self.step(Event::Ended { job: id, closed });
        } else {
            self.publish_unless_saving(&id);
        }
    }

    /// Ends a job that no supervisor has heard of, and that may have run all the same.
    pub(super) async fn lose(&mut self, id: JobId) {
        let job_id = id.to_string();
        let extent = self.session.blocking_at_once(move |it| {
            runward_output::measure(&it.context.state.logs(&it.id), &id)
        });
        let extent = extent.await;
        let message =
            "The machine restarted, or the supervisor's record of it is gone. It may have run."
                .into();
        let progress = Progress {
            totals: extent.totals,
            stored_bytes: extent.stored_bytes,
            ..Progress::default()
        };
        let ending = Some(Ending::untimed(Outcome::Lost { message }));
        self.take_report(JobReport {
            job_id,
            progress,
            ending,
            closed: true,
            ..JobReport::default()
        })
        .await;
    }

    pub(super) fn save(&mut self, id: JobId) {
        let tracked = &self.jobs[&id];
        let result = Transaction::default().update_job(tracked.job.seq, &tracked.status);
        let transaction = match &tracked.left {
            None => result,
            Some(LeftState::Session) => result.save_session(&self.session.record()),
            Some(LeftState::Shell(shell_id, shell)) => {
                result.save_shell(&self.session.id, shell_id, shell)
            }
            Some(LeftState::Results(results)) => result.save_results(tracked.job.seq, results),
        };
        let changes_shell = matches!(tracked.left, Some(LeftState::Shell(..)));
        self.begin(id, write(&self.context, transaction, false));
        if changes_shell {
            self.state_changed();
        }
    }

    pub(super) fn publish(&mut self, id: &JobId) {
        let tracked = self.tracked(id);
        tracked.job.status.send_replace(tracked.status.clone());
    }

    /// From here on the journal answers for the job.
    pub(super) async fn retire(&mut self, id: &JobId) {
        self.erase_saved_input(id).await;
        let Some(tracked) = self.jobs.remove(id) else { return };
        self.remember_stop(&tracked);
        self.context.log_budget.add(tracked.status.progress.stored_bytes);
        self.context.jobs.close(&tracked.job, tracked.status);
        self.send(&Request::Forget { job_id: id.to_string() }, &[]);
        self.last_busy = tokio::time::Instant::now();
    }

    pub(super) async fn erase_saved_input(&mut self, id: &JobId) {
        if std::mem::take(&mut self.tracked(id).has_saved_input) {
            let id = id.clone();
            self.session.blocking_at_once(move |session| saved_input::erase(session, &id)).await;
        }
    }

    pub(super) fn publish_unless_saving(&mut self, id: &JobId) {
        if !self.scheduler.is_saving(id) {
            self.publish(id);
        }
    }

    /// Takes over the shell state that a job left. Returns what must be saved, and sentences about what was not kept.
    async fn absorb(
        &mut self,
        id: &JobId,
        outcome: &Outcome,
        report: ExitReport,
    ) -> (Option<LeftState>, Vec<String>) {
        let ExitReport { mut env, named, mut sourced, mut notes, results, .. } = report;
        let request = Arc::clone(&self.tracked(id).plan.request);
        env.0.retain(|_, _| !request.discards_exports);
        sourced.retain(|_, _| !request.discards_exports);
        let left = match request.work.shell_id() {
            _ if !results.is_empty() => Some(LeftState::Results(results)),
            None if env.is_empty() && sourced.is_empty() => None,
            None => {
                notes.extend(
                    self.merge_exports(env, sourced, request.path.as_deref())
                        .then(|| TOO_LARGE.into()),
                );
                Some(LeftState::Session)
            }
            Some(shell_id) => self.shell_before(id, shell_id, &mut notes).await.map(|mut shell| {
                notes.extend(
                    environment::merge_env(&mut shell.env, env).err().map(|_| TOO_LARGE.into()),
                );
                let failed_to_spawn =
                    matches!(outcome, Outcome::NotStarted { kind: FailureKind::SpawnFailed, .. });
                if let Some(NamedShellState { cwd, definitions }) = named {
                    // What the call's own `env` hid is still the shell's, and its own `cwd` was for that call alone.
                    shell.definitions.retain(|(name, _)| request.env_names.contains(name));
                    shell.definitions.extend(definitions);
                    if request.cwd.is_none() && Path::new(&cwd).is_absolute() {
                        shell.cwd = Some(cwd.into());
                    }
                } else if failed_to_spawn && request.cwd.is_none() && shell.cwd.take().is_some() {
                    // Running the command somewhere else instead could do harm, and staying would break the shell.
                    notes.push("The shell is now back in the workspace root.".into());
                }
                LeftState::Shell(shell_id.into(), shell)
            }),
        };
        (left, notes)
    }

    /// Says whether the exports were too large.
    fn merge_exports(
        &mut self,
        mut exports: EnvChanges,
        sourced: BTreeMap<String, Option<String>>,
        own_path: Option<&str>,
    ) -> bool {
        let mut record = (*self.session.record()).clone();
        for (name, code) in sourced {
            match code {
                Some(code) => record.sourced.insert(name, code),
                None => record.sourced.remove(&name),
            };
        }
        if record.sourced.values().map(String::len).sum::<usize>() > MAX_SOURCED_BYTES {
            record.sourced.clone_from(&self.session.record().sourced);
        }
        let name = environment::spelling(&exports.0, "PATH".into());
        environment::rebase_path(
            exports.0.get_mut(&name).and_then(Option::as_mut),
            own_path,
            record.path.as_deref(),
        );
        environment::merge_env(&mut record.env, exports).map(|()| self.set_record(record)).is_err()
    }

    /// The job has had the shell to itself, so the shell is as the job found it.
    async fn shell_before(
        &mut self,
        id: &JobId,
        shell_id: &str,
        notes: &mut Vec<String>,
    ) -> Option<NamedShell> {
        if let Some(admitted) = &self.tracked(id).admitted {
            return Some((*admitted.state.shell).clone());
        }
        let stored = self.context.journal.shell(&self.session.id, shell_id).await;
        let unreadable = "The shell's state was not kept: the journal could not be read.";
        stored.inspect_err(|_| notes.push(unreadable.into())).ok().map(Option::unwrap_or_default)
    }
}
