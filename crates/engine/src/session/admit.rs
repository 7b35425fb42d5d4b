//! Accepting a job: its key, its limits, its first record.

use std::io::Write;
use std::sync::Arc;

use runward_protocol::limits::MAX_QUEUED_JOBS;
use runward_protocol::{Error, ErrorKind, Result, SandboxLevel, random_id};
use runward_supervisor::Stdin;
use tokio::sync::watch;

use super::actor::{Actor, Entry};
use super::not_found;
use crate::job::{Job, Status};
use crate::journal::Key;
use crate::judge::Judgement;
use crate::plan::{Plan, PrivateInput};
use crate::state_dir::{create_private_dir, storage_error};
use crate::workspace::directory_inside;
use crate::{Caller, Core, crash, lock, now_ms, platform, shutting_down};

pub struct Submission {
    pub plan: Plan,
    pub private: PrivateInput,
    pub key: Option<Key>,
    pub caller: Caller,
    /// On a runner: the id that the server has already given it.
    pub job_id: Option<String>,
    pub judgement: Judgement,
    /// The owner sent it with `approved`.
    pub by_owner: bool,
    /// Sentences for its final `message`.
    pub notes: Vec<String>,
}

pub struct Accepted {
    pub job: Arc<Job>,
    pub replayed: bool,
}

impl Actor {
    pub(super) async fn admit(&mut self, submission: Submission) -> Result<Accepted> {
        let Submission { mut plan, private, key, caller, job_id, judgement, by_owner, notes } =
            submission;
        crash::point("received");
        if let Some(job) = key.as_ref().map(|key| self.job_with_key(key)).transpose()?.flatten() {
            return Ok(Accepted { job, replayed: true });
        }
        self.check_can_run(&plan, &caller)?;
        plan.workspace.clone_from(&self.session.workspace);
        plan.shell = self.core.shells.announced_for(&plan.work);
        if let Some(cwd) = plan.cwd.as_mut().filter(|_| plan.work.resource().is_none()) {
            *cwd = directory_inside(&self.session.workspace, &cwd.to_string_lossy())?;
        }

        self.check_exec_files(&plan.work)?;

        // Earlier jobs go first. A job that can start now is recorded as running, which saves it a commit.
        self.promote().await;
        let slot = if self.has_turn(&plan) && self.connect().await.is_ok() && self.has_turn(&plan) {
            self.take_machine_slot()
        } else {
            None
        };
        if slot.is_none() && self.queue.len() >= MAX_QUEUED_JOBS {
            let message = format!("the session's queue is at its limit of {MAX_QUEUED_JOBS} jobs");
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                message,
                "Wait for some jobs to end, or stop them.",
            ));
        }
        // Last of the checks, so that no other refusal uses an approval up.
        self.obtain_consent(&mut plan, judgement, by_owner)?;
        let secrets = &*self.session.secrets();
        let mut job = Job {
            seq: 0,
            id: job_id.unwrap_or_else(|| random_id("job_", 12)),
            session_id: self.session.id.clone(),
            tenant: self.session.tenant.clone(),
            action: plan.action_name().to_owned(),
            label: plan.label(secrets),
            created_ms: now_ms(),
            status: watch::Sender::new(if slot.is_some() {
                self.running_status(&plan)
            } else {
                Status::default()
            }),
        };
        if slot.is_none() && plan.has_private_input() && !private.holds(secrets) {
            self.store_private_input(&job.id, &private).map_err(storage_error)?;
        }
        job.seq = self
            .core
            .journal
            .insert_job(&job, &plan.stored(secrets), key.as_ref())
            .inspect_err(|_| self.erase_private_input(&job.id))?;
        crash::point("journalled");

        let job = Arc::new(job);
        lock(&self.core.live).insert(job.id.clone(), Arc::clone(&job));
        let entry = Entry { notes, ..Entry::new(Arc::clone(&job), plan, Some(private), slot) };
        self.must_sync |= key.is_some();
        if entry.slot.is_some() {
            self.starting.push(entry);
        } else {
            self.queue.push_back(entry);
        }
        Ok(Accepted { job, replayed: false })
    }

    fn job_with_key(&self, key: &Key) -> Result<Option<Arc<Job>>> {
        self.core
            .holder_of(&self.session.id, key)?
            .map_or(Ok(None), |job_id| self.core.load_job(&job_id))
    }

    fn check_can_run(&self, plan: &Plan, caller: &Caller) -> Result<()> {
        let unavailable = |message, suggestion| {
            Err(Error::new(ErrorKind::CapabilityUnavailable, message, suggestion))
        };
        if self.destroyers.is_some() {
            return Err(not_found(&self.session.id));
        }
        if self.core.refuses_jobs() {
            return Err(shutting_down());
        }
        self.core.check_tenants_jobs(&self.session.tenant, caller.rights.max_jobs)?;
        self.core.state.require_room()?;
        let features = [
            Some(plan.work.action_name()),
            (plan.stdin == Stdin::Terminal).then_some("pty"),
            plan.work.resource().map(|_| "resource"),
        ];
        features.into_iter().flatten().try_for_each(platform::require)?;
        if !plan.work.needs_native() {
            return Ok(());
        }
        if !self.session.native {
            return unavailable(
                "host programs are forbidden in this session",
                "Use `exec`, or ask the owner for a native session.",
            );
        }
        caller.require_native()?;
        if let Some(notice) = self
            .core
            .confinement
            .notice()
            .filter(|_| self.core.confinement.level == SandboxLevel::Unavailable)
        {
            let suggestion =
                "The owner can mend that, or accept the risk with `runward serve --sandbox none`.";
            return Err(Error::new(ErrorKind::CapabilityUnavailable, notice, suggestion));
        }
        if let Some(name) = plan.work.resource() {
            return self.core.check_remote(&self.session.tenant, name, plan);
        }
        if plan.work.shell_id().is_some() && !self.core.shells.has_named_shells() {
            return unavailable(
                "named shells need bash, which is not installed",
                "Leave out `shell_id`.",
            );
        }
        Ok(())
    }

    fn store_private_input(&self, job_id: &str, private: &PrivateInput) -> std::io::Result<()> {
        create_private_dir(&self.core.state.session(&self.session.id))?;
        let path = self.core.state.private_input(&self.session.id, job_id);
        let mut file = runward_os::private_file().write(true).create_new(true).open(path)?;
        file.write_all(&serde_json::to_vec(private)?)
            .inspect_err(|_| self.erase_private_input(job_id))
    }

    pub(super) fn load_private_input(&self, entry: &Entry) -> Option<PrivateInput> {
        if entry.plan.masked {
            return None;
        }
        if !entry.plan.has_private_input() {
            return Some(PrivateInput::default());
        }
        serde_json::from_slice(
            &std::fs::read(self.core.state.private_input(&self.session.id, &entry.job.id)).ok()?,
        )
        .ok()
    }

    pub(super) fn erase_private_input(&self, job_id: &str) {
        let _ = std::fs::remove_file(self.core.state.private_input(&self.session.id, job_id));
    }
}

impl Core {
    pub(crate) fn check_tenants_jobs(&self, tenant: &str, max_jobs: u32) -> Result<()> {
        let live = lock(&self.live);
        let unfinished = live.values().filter(|job| job.tenant == tenant && !job.state().is_over());
        if live.len() >= max_jobs as usize && unfinished.count() >= max_jobs as usize {
            let message =
                format!("the tenant is at its limit of {max_jobs} unfinished jobs (`max_jobs`)");
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                message,
                "Wait for some jobs to end, or stop them.",
            ));
        }
        Ok(())
    }
}
