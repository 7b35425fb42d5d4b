//! Takes in what the supervisor says, and makes it last in the journal.

use std::collections::HashSet;
use std::path::Path;

use runward_protocol::{FailureKind, MimeBundle, Result};
use runward_supervisor::{Ending, Event, ExitReport, Hello, JobReport, Outcome, Progress, Request};

use super::actor::{Actor, Entry};
use super::record::{merge_env, rebase_path};
use crate::job::{Job, Phase, Status};
use crate::journal::SideEffect;
use crate::plan::NamedShell;
use crate::{crash, environment, lock};

/// What the journal still lacks of a job: its status, and with it perhaps the shell state that it left.
pub(super) enum Unsaved {
    Status,
    StatusAndSession,
    StatusAndResults(Vec<MimeBundle>),
    StatusAndShell(String, Box<NamedShell>),
}

impl Actor {
    pub(super) fn apply(&mut self, event: Event) {
        match event {
            Event::Output { job_id, progress } => {
                if let Some(entry) = self.dispatched.get(&job_id) {
                    entry.job.status.send_modify(|status| status.progress = progress);
                }
                crash::point("output");
            }
            Event::Network { request, state } => self.network_applied(request, state),
            Event::Job(report) => self.apply_report(*report),
            Event::Input { request, outcome } => {
                _ = self.inputs.remove(&request).map(|reply| reply.send(outcome))
            }
        }
    }

    /// Settles every dispatched job against a supervisor that has just been reached.
    pub(super) fn reconcile(&mut self, hello: Hello) {
        let mut unknown: HashSet<String> = self.dispatched.keys().cloned().collect();
        for report in hello.jobs {
            if unknown.remove(&report.job_id) {
                self.erase_private_input(&report.job_id);
            }
            let job_id = report.job_id.clone();
            self.apply_report(report);
            if self.dispatched.get(&job_id).is_some_and(|entry| entry.stop_requested) {
                let _ = self.stop(&job_id);
            }
        }
        for job_id in unknown {
            // The ledger is not synced, so its silence is proof only within one boot.
            let never_started = |entry: &Entry| {
                let status = entry.job.status.borrow();
                !hello.new_ledger
                    && matches!(&status.phase, Phase::Running { boot_id, .. } if *boot_id == self.core.boot_id)
            };
            if !self.dispatched.get(&job_id).is_some_and(never_started) {
                self.erase_private_input(&job_id);
                self.apply_report(self.lost(job_id));
            } else if let Some(entry) = self.dispatched.remove(&job_id) {
                self.requeue(entry);
            }
        }
    }

    fn lost(&self, job_id: String) -> JobReport {
        let extent = runward_output::measure(&self.core.state.logs(&self.session.id), &job_id);
        let message =
            "The machine restarted, or the supervisor's record of it is gone. It may have run."
                .into();
        JobReport {
            job_id,
            progress: Progress {
                totals: extent.totals,
                stored_bytes: extent.stored_bytes,
                ..Progress::default()
            },
            ending: Some(Ending {
                outcome: Outcome::Lost { message },
                duration_ms: 0,
                exit_report: None,
            }),
            closed: true,
            ..JobReport::default()
        }
    }

    fn apply_report(&mut self, report: JobReport) {
        let Some(mut entry) = self.dispatched.remove(&report.job_id) else {
            // An earlier server recorded it, and died before saying so.
            return self.forget(report.job_id);
        };
        let Status {
            mut phase,
            sandbox,
            started_ms,
            shell,
            was_fed,
            mut approval_id,
            blocked_hosts: known_hosts,
            ..
        } = entry.job.status();
        if report.blocked_hosts != known_hosts {
            approval_id = self.ask_for_hosts(&entry.plan, &report.blocked_hosts);
        }
        self.session.note_blocked(&report.blocked_hosts);
        let was_over = matches!(phase, Phase::Over { .. });
        // The first ending is the only one: a final state never changes.
        if let Some(Ending { outcome, duration_ms, exit_report }) =
            report.ending.filter(|_| !was_over)
        {
            crash::point("reported");
            let (unsaved, mut notes) = self.absorb_shell_state(&entry, &outcome, exit_report);
            notes.append(&mut entry.notes);
            (entry.unsaved, entry.slot, entry.private) = (Some(unsaved), None, None);
            phase = Phase::Over { outcome, duration_ms, notes };
            self.session.usage.touch();
        }
        if report.closed {
            entry.unsaved.get_or_insert(Unsaved::Status);
        }
        let JobReport { progress, background, blocked_hosts, limit, closed, .. } = report;
        if background != entry.job.status.borrow().background {
            self.core.journal.note_change();
        }
        let status = Status {
            phase,
            progress,
            background,
            blocked_hosts,
            limit,
            approval_id,
            sandbox,
            started_ms,
            shell,
            was_fed,
            remote: None,
            closed,
        };
        self.save(entry, status);
    }

    /// Publishes `status` even if the journal fails, since the supervisor keeps its own record until told to forget.
    fn save(&mut self, mut entry: Entry, status: Status) {
        match self.write_unsaved(&entry, &status) {
            Ok(()) => entry.unsaved = None,
            Err(error) => self.retry_later(&error),
        }
        let finished = status.closed && entry.unsaved.is_none();
        let stored_bytes = status.progress.stored_bytes;
        entry.job.status.send_replace(status);
        if finished {
            self.retire(&entry.job);
            self.core.log_budget.add(stored_bytes);
            self.forget(entry.job.id.clone());
        } else {
            self.dispatched.insert(entry.job.id.clone(), entry);
        }
    }

    fn write_unsaved(&self, entry: &Entry, status: &Status) -> Result<()> {
        let record = lock(&self.session.record);
        let effect = match &entry.unsaved {
            None => return Ok(()),
            Some(Unsaved::Status) => SideEffect::None,
            Some(Unsaved::StatusAndResults(results)) => SideEffect::Results(results),
            Some(Unsaved::StatusAndSession) => SideEffect::Session(&record),
            Some(Unsaved::StatusAndShell(shell_id, shell)) => SideEffect::Shell(shell_id, shell),
        };
        self.core
            .journal
            .update_job(&entry.job, status, &effect)
            .inspect(|()| crash::point("recorded"))
    }

    pub(super) fn save_all(&mut self) {
        let unsaved: Vec<_> =
            self.dispatched.extract_if(|_, entry| entry.unsaved.is_some()).collect();
        for (_, entry) in unsaved {
            let status = entry.job.status();
            self.save(entry, status);
        }
    }

    fn forget(&mut self, job_id: String) {
        if let Some(link) = &mut self.link {
            link.send(&Request::Forget { job_id }, &[]);
        }
    }

    /// From here on the journal answers for the job.
    pub(super) fn retire(&mut self, job: &Job) {
        let (state, exit_code) = (job.state().as_str(), job.status.borrow().exit_code());
        tracing::info!(job = job.id, session = job.session_id, state, exit_code, "job closed");
        self.core.usage.touch();
        if !lock(&self.session.record).ends_with_client {
            self.session.usage.touch();
        }
        self.core.tally.count_closed(job);
        lock(&self.core.live).remove(&job.id);
        self.last_job_closed = tokio::time::Instant::now();
    }

    /// Returns what must be saved, and sentences about what could not be kept.
    fn absorb_shell_state(
        &self,
        entry: &Entry,
        outcome: &Outcome,
        changes: Option<ExitReport>,
    ) -> (Unsaved, Vec<String>) {
        let failed_to_spawn =
            matches!(outcome, Outcome::NotStarted { kind: FailureKind::SpawnFailed, .. });
        let ExitReport { mut env, named, mut notes, results, .. } = changes.unwrap_or_default();
        if !results.is_empty() {
            return (Unsaved::StatusAndResults(results), notes);
        }
        let too_large =
            "The exports were not kept: together they are too large to start a program with.";
        let Some(shell_id) = entry.plan.work.shell_id() else {
            if env.is_empty() {
                return (Unsaved::Status, notes);
            }
            let mut record = lock(&self.session.record);
            let exported_path = env
                .0
                .get_mut(&environment::spelling(&env.0, "PATH".into()))
                .and_then(Option::as_mut);
            rebase_path(exported_path, entry.plan.path.as_deref(), record.path.as_deref());
            notes.extend(merge_env(&mut record.env, env).err().map(|_| too_large.into()));
            return (Unsaved::StatusAndSession, notes);
        };
        let Ok(mut shell) = self.core.journal.shell(&self.session.id, shell_id) else {
            return (
                Unsaved::Status,
                vec!["The shell's state was not kept: the journal could not be read.".into()],
            );
        };
        notes.extend(merge_env(&mut shell.env, env).err().map(|_| too_large.into()));
        // A call's own `cwd` is for that call alone.
        let own_directory = entry.plan.cwd.is_none();
        if let Some(named) = named {
            // What the call's own `env` hid is still the shell's.
            shell.definitions.retain(|(name, _)| entry.plan.env_names.contains(name));
            shell.definitions.extend(named.definitions);
            if own_directory && Path::new(&named.cwd).is_absolute() {
                shell.cwd = Some(named.cwd.into());
            }
        } else if failed_to_spawn && own_directory && shell.cwd.take().is_some() {
            // Running the command somewhere else instead could do harm, and staying would break the shell for good.
            notes.push("The shell is now back in the workspace root.".into());
        }
        (Unsaved::StatusAndShell(shell_id.to_owned(), Box::new(shell)), notes)
    }
}
