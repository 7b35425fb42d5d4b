//! The queue: which job starts next, and how it reaches the supervisor.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::FutureExt;
use runward_protocol::{FailureKind, Result, SandboxLevel};
use runward_supervisor::{ConnectError, Request};
use tokio::sync::OwnedSemaphorePermit;

use super::actor::{Actor, Entry, MachineSlot};
use super::record::rebase_path;
use super::supervision::Fit;
use crate::credentials::add_git_helpers;
use crate::job::{Phase, Status};
use crate::journal::SideEffect;
use crate::plan::{Plan, Start};
use crate::{crash, lock, now_ms};

/// A job that this many supervisors never received will not reach the next one either.
const MAX_DISPATCHES: u8 = 3;
const MAX_FAILED_CONNECTS: u32 = 5;

/// What the jobs ahead have taken.
struct Taken<'a> {
    free_slots: usize,
    lanes: HashSet<(&'static str, &'a str)>,
}

impl<'a> Taken<'a> {
    fn allows(&self, plan: &Plan) -> bool {
        (self.free_slots > 0 || !plan.holds_slot())
            && plan.lane().is_none_or(|lane| !self.lanes.contains(&lane))
    }

    fn reserve_lane(&mut self, plan: &'a Plan) {
        self.lanes.extend(plan.lane());
    }
}

impl Actor {
    fn taken(&self) -> Taken<'_> {
        let mut taken =
            Taken { free_slots: self.core.config.max_concurrent_jobs(), lanes: HashSet::new() };
        for entry in self.starting.iter().chain(self.dispatched.values()) {
            let running = !entry.job.state().is_over();
            if running && entry.plan.holds_slot() {
                taken.free_slots = taken.free_slots.saturating_sub(1);
            }
            if running || entry.unsaved.is_some() {
                taken.reserve_lane(&entry.plan);
            }
        }
        taken
    }

    /// The first queued job that nothing in the session holds back, or else what a new job would come up against.
    fn next_in_line(&self) -> std::result::Result<usize, Taken<'_>> {
        let mut taken = self.taken();
        for (position, entry) in self.queue.iter().enumerate() {
            if taken.allows(&entry.plan) {
                return Ok(position);
            }
            taken.reserve_lane(&entry.plan);
        }
        Err(taken)
    }

    /// Whether a new job could start now without overtaking another.
    pub(super) fn has_turn(&self, plan: &Plan) -> bool {
        !matches!(self.fit, Fit::Wrong(_))
            && self.core.shells.missing_for(&plan.work).is_none()
            && self.next_in_line().is_err_and(|taken| taken.allows(plan))
    }

    /// Joins the line for a slot if none is free.
    pub(super) fn take_machine_slot(&mut self) -> Option<OwnedSemaphorePermit> {
        let slots = Arc::clone(&self.core.machine_slots);
        match std::mem::take(&mut self.slot) {
            MachineSlot::Granted(slot) => return Some(slot),
            MachineSlot::Awaited(slot) => self.slot = MachineSlot::Awaited(slot),
            MachineSlot::Unneeded => match Arc::clone(&slots).try_acquire_owned() {
                Ok(slot) => return Some(slot),
                Err(_) => {
                    self.slot = MachineSlot::Awaited(
                        slots.acquire_owned().map(std::result::Result::ok).boxed(),
                    )
                }
            },
        }
        None
    }

    pub(super) fn running_status(&self, plan: &Plan) -> Status {
        let is_remote = plan.work.resource().is_some();
        Status {
            phase: Phase::Running { boot_id: self.core.boot_id.clone() },
            sandbox: Some(if is_remote {
                SandboxLevel::None
            } else {
                self.session.profile().level
            }),
            started_ms: Some(now_ms()),
            shell: plan.shell,
            ..Status::default()
        }
    }

    /// Records as running each queued job whose turn has come.
    pub(super) async fn promote(&mut self) {
        if self.retry_at.is_some() || (self.queue.is_empty() && self.dispatched.is_empty()) {
            self.slot = MachineSlot::Unneeded;
            return;
        }
        if let Err(error) = self.connect().await {
            return self.wait_for_supervisor(&error);
        }
        let mut result = Ok(());
        while let (Ok(()), Ok(position), false) =
            (&result, self.next_in_line().map_err(drop), self.core.is_shutting_down())
        {
            if let Some(status) = self.obstacle(position) {
                result = self.end_unstarted(position, status);
                continue;
            }
            let Some(slot) = self.take_machine_slot() else { return };
            let Entry { job, plan, .. } = &self.queue[position];
            let status = self.running_status(plan);
            result = self
                .core
                .state
                .require_room()
                .and_then(|()| self.core.journal.update_job(job, &status, &SideEffect::None));
            if result.is_ok() {
                job.status.send_replace(status);
                self.starting.extend(
                    self.queue.remove(position).map(|entry| Entry { slot: Some(slot), ..entry }),
                );
                // Were this record lost with the power, the next server would find the job queued and run it again.
                self.must_sync = true;
            }
        }
        self.slot = MachineSlot::Unneeded;
        if let Err(error) = result {
            self.retry_later(&error);
        }
    }

    /// The trouble may pass, as a full disk does. If it stays, queued jobs fail rather than wait for ever.
    fn wait_for_supervisor(&mut self, error: &ConnectError) {
        self.failed_connects += u32::from(self.core.state.require_room().is_ok());
        if self.failed_connects >= MAX_FAILED_CONNECTS {
            let status = Status::not_started(FailureKind::SpawnFailed, error.to_string());
            while !self.queue.is_empty() && self.end_unstarted(0, status.clone()).is_ok() {}
        }
        self.retry_later(error);
    }

    /// Why a queued job can never start, if so.
    fn obstacle(&mut self, position: usize) -> Option<Status> {
        if self.queue[position].private.is_none() {
            self.queue[position].private = self.load_private_input(&self.queue[position]);
        }
        let entry = &self.queue[position];
        if entry.stop_requested || self.destroyers.is_some() {
            Some(cancelled())
        } else if let Some(hindrance) = &entry.hindrance {
            Some(Status::not_started(FailureKind::SpawnFailed, hindrance))
        } else if entry.plan.work.needs_native()
            && (!self.session.native || self.core.confinement.level == SandboxLevel::Unavailable)
        {
            Some(Status::not_started(
                FailureKind::SpawnFailed,
                "host programs are now forbidden in this session",
            ))
        } else if let Some(name) = entry.plan.work.resource()
            && let Err(error) = self.core.resource(&self.session.tenant, name)
        {
            Some(Status::not_started(FailureKind::SpawnFailed, error.message))
        } else if let Some(message) = self.core.shells.missing_for(&entry.plan.work) {
            Some(Status::not_started(FailureKind::InterpreterUnavailable, message))
        } else if entry.plan.shell != self.core.shells.announced_for(&entry.plan.work) {
            // The line was written, and judged, in the other one's language.
            Some(Status::not_started(
                FailureKind::Interrupted,
                "The server was restarted with another shell.",
            ))
        } else if entry.plan.workspace != self.session.workspace {
            Some(Status::not_started(
                FailureKind::Interrupted,
                "The server was restarted on another workspace.",
            ))
        } else if let Fit::Wrong(level) = self.fit {
            let message = format!(
                "The session has processes from a server with another workspace or sandbox (`{level}`). Stop their jobs, and send it again."
            );
            Some(Status::not_started(FailureKind::SpawnFailed, message))
        } else if entry.private.is_none() {
            let message = "The server stopped before it started, and its `env`, `stdin` or a secret in it was not kept. Send it again.";
            Some(Status::not_started(FailureKind::Interrupted, message))
        } else if entry.dispatches >= MAX_DISPATCHES {
            Some(Status::not_started(
                FailureKind::SpawnFailed,
                "the session's supervisor keeps exiting",
            ))
        } else {
            None
        }
    }

    /// Nobody hears of the end until the journal has it, or the next server would start the job after all.
    fn end_unstarted(&mut self, position: usize, status: Status) -> Result<()> {
        self.core.journal.update_job(&self.queue[position].job, &status, &SideEffect::None)?;
        self.must_sync = true;
        if let Some(entry) = self.queue.remove(position) {
            self.erase_private_input(&entry.job.id);
            entry.job.status.send_replace(status);
            self.retire(&entry.job);
        }
        Ok(())
    }

    /// Hands the starting jobs to the supervisor, once their records are safe.
    pub(super) async fn launch(&mut self) {
        let synced = if std::mem::take(&mut self.must_sync) {
            self.core.journal.sync().await
        } else {
            Ok(())
        };
        for mut entry in std::mem::take(&mut self.starting) {
            crash::point("synced");
            if let Err(error) = self.write_exec_files(&entry.plan.work) {
                self.requeue(Entry { hindrance: Some(error.message), ..entry });
                // Comes round again at once, to end it.
                self.retry_at = Some(tokio::time::Instant::now());
                continue;
            }
            match synced.clone().and_then(|()| self.send_start(&entry)) {
                Ok(()) => {
                    crash::point("dispatched");
                    if entry.plan.has_private_input() {
                        self.erase_private_input(&entry.job.id);
                    }
                    entry.dispatches += 1;
                    if self.fit == Fit::Dated {
                        let note = "The sandbox gets its new PATH or settings only once \
                                    the session has no processes.";
                        entry.notes.push(note.into());
                    }
                    self.dispatched.insert(entry.job.id.clone(), entry);
                }
                Err(error) => {
                    self.retry_later(&error);
                    self.requeue(entry);
                }
            }
        }
    }

    /// With no link this sends nothing, and the next supervisor's greeting shows that the job never started.
    fn send_start(&mut self, entry: &Entry) -> Result<()> {
        let shell = entry
            .plan
            .work
            .shell_id()
            .map(|id| self.core.journal.shell(&self.session.id, id))
            .transpose()?;
        let (Some(link), Some(private)) = (&mut self.link, &entry.private) else { return Ok(()) };
        let secrets = self.session.secrets();
        let spec = if let Some(name) = entry.plan.work.resource() {
            let grant = (self.session.tenant.as_str(), name);
            self.core.remote_spec(grant, &entry.job.id, &entry.plan, private, &secrets)?
        } else {
            let record = lock(&self.session.record);
            let mut env = record.env(&self.core.base_env, &self.session.profile());
            rebase_path(env.get_mut("PATH"), record.path.as_deref(), entry.plan.path.as_deref());
            add_git_helpers(&lock(&self.session.credentials), &mut env);
            let scripts_dir = self.session.profile().scripts_inside();
            let start = Start { env, shell, private, secrets: &secrets, scripts_dir };
            entry.plan.spec(&self.core, &entry.job.id, start)
        };
        link.send(&Request::Start(Box::new(spec)), private.stdin.as_bytes());
        Ok(())
    }

    /// Puts a job that provably never started back in its place in the queue.
    pub(super) fn requeue(&mut self, entry: Entry) {
        entry.job.status.send_replace(Status::default());
        let position = self.queue.partition_point(|queued| queued.job.seq < entry.job.seq);
        self.queue.insert(position, Entry { slot: None, ..entry });
    }

    pub(super) fn stop(&mut self, job_id: &str) -> Result<()> {
        if let Some(position) = self.starting.iter().position(|entry| entry.job.id == job_id) {
            let entry = self.starting.remove(position);
            self.requeue(entry);
        }
        if let Some(position) = self.queue.iter().position(|entry| entry.job.id == job_id) {
            self.queue[position].stop_requested = true;
            return self.end_unstarted(position, cancelled());
        }
        if let Some(entry) = self.dispatched.get_mut(job_id) {
            entry.stop_requested = true;
            if let Some(link) = &mut self.link {
                link.send(&Request::Stop { job_id: job_id.to_owned() }, &[]);
            }
        }
        Ok(())
    }
}

fn cancelled() -> Status {
    Status::not_started(FailureKind::Cancelled, "It was stopped before it started.")
}
