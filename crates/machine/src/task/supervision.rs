//! Keeps a session's supervisor reached, under the right sandbox and with the right network rules.

use std::collections::HashMap;
use std::sync::Arc;

use runward_journal::{
    JobId, JobRow, Permissions, Phase, Plan, Status, Transaction, now_ms, require_room,
};
use runward_os::create_private_dir;
use runward_protocol::{Result, SandboxLevel};
use runward_proxy::HostRule;
use runward_supervisor::{ConnectError, Connection, Hello, NetworkState, Request, Setup};
use serde_json::json;

use super::state::{Fit, Supervisor, Task, Tracked, needs};
use crate::error::supervisor_error;
use crate::job::Job;
use crate::scheduler::{Event, Restored};
use crate::session::{RecordEdit, Reply};

/// Trouble may pass. After this many tries, queued jobs fail rather than wait for ever.
const MAX_FAILED_CONNECTS: u32 = 5;

impl Task {
    /// Reaches a supervisor if there is none, and replaces one whose sandbox is out of date and empty.
    pub(super) async fn connect(&mut self) {
        if self.supervisor.is_none() && self.retry_at.is_none() {
            self.try_to_connect().await;
        }
        if self.fit() != Fit::Current && !self.scheduler.uses_supervisor() {
            self.disconnect().await;
            self.try_to_connect().await;
        }
    }

    /// [`Self::connect`], for a job that may do this.
    pub(super) async fn connect_for(&mut self, permissions: &Permissions) {
        if self.context.confinement.level == SandboxLevel::Seatbelt {
            self.latest_permissions = permissions.clone();
            self.refit();
        }
        self.connect().await;
    }

    pub(super) fn fit(&self) -> Fit {
        self.supervisor.as_ref().map_or(Fit::Current, |supervisor| supervisor.fit)
    }

    /// A supervisor with no live job has exited when this returns.
    pub(super) async fn disconnect(&mut self) {
        if let Some(connection) = self.forget_supervisor() {
            connection.close().await;
        }
    }

    pub(super) fn forget_supervisor(&mut self) -> Option<Connection> {
        let Supervisor { connection, network_requests, .. } = self.supervisor.take()?;
        // The next supervisor mounts the same layers, which two overlays must not share.
        let overlays = self.session.state.lock().overlays.take();
        drop(overlays);
        let gone = || Err(supervisor_error("the session's supervisor has gone", "Send it again."));
        network_requests.into_values().for_each(|reply| _ = reply.send(gone()));
        self.step(Event::Disconnected);
        Some(connection)
    }

    async fn try_to_connect(&mut self) {
        let Err(error) = self.open_connection().await else { return };
        tracing::warn!(session = &*self.session.id, %error, "will try again");
        // On a full disk, queued jobs wait for as long as it takes.
        let has_room = self
            .session
            .blocking_at_once(|session| require_room(session.context.state.root()).is_ok())
            .await;
        self.connect_failures = (self.connect_failures.0 + u32::from(has_room), error.to_string());
        if self.connect_failures.0 >= MAX_FAILED_CONNECTS {
            self.step(Event::GaveUp);
        }
        self.retry_later();
    }

    async fn open_connection(&mut self) -> Result<(), ConnectError> {
        let directories = self.session.blocking_at_once(|session| {
            let profile = session.profile();
            let scratch = (!profile.is_attached()).then(|| profile.workspace_dir());
            let mut all = [&profile.log_dir, &profile.private_dir].into_iter().chain(&scratch);
            all.try_for_each(|path| create_private_dir(path))?;
            std::io::Result::Ok(session.context.state.ledger_bytes(&session.id))
        });
        if directories.await?.is_none() && self.scheduler.uses_supervisor() {
            self.give_up_proof().await.map_err(std::io::Error::other)?;
        }
        let setup = self.setup();
        #[cfg_attr(windows, allow(unused_mut))]
        let (mut connection, mut hello) = Connection::open(&setup).await?;
        #[cfg(unix)]
        {
            let (trees, handles) = (setup.profile.overlaid(), connection.take_overlays());
            self.session.state.lock().overlays = (trees.len() == handles.len()).then(|| {
                trees.into_iter().zip(handles).map(|(tree, it)| (tree.own, it.into())).collect()
            });
        }
        let (reports, ledger_is_whole) = (std::mem::take(&mut hello.jobs), !hello.new_ledger);
        let (inputs, network_requests, fit) = (HashMap::new(), HashMap::new(), fit(&hello, &setup));
        self.supervisor =
            Some(Supervisor { connection, hello, fit, inputs, network_requests, last_request: 0 });
        (self.connect_failures.0, self.last_busy) = (0, tokio::time::Instant::now());
        self.send_network_rules(None);
        let known: Vec<_> =
            reports.iter().map(|report| JobId::from(report.job_id.as_str())).collect();
        for (id, _) in known.iter().zip(&reports).filter(|(_, report)| !report.closed) {
            self.adopt_if_unknown(id).await;
        }
        self.confirm_tracking(&reports);
        self.step(Event::Connected { known, ledger_is_whole });
        for report in reports {
            self.take_report(report).await;
        }
        Ok(())
    }

    /// The ledger is gone, and the next supervisor begins another. Its silence must not prove to a later server that
    /// the running jobs never started, so they are journalled as being from no known boot.
    async fn give_up_proof(&mut self) -> Result<()> {
        let mut transaction = Transaction::default();
        for Tracked { job, status, .. } in self.jobs.values_mut() {
            if let (Phase::Running { boot_id }, true) =
                (&mut status.phase, self.scheduler.is_dispatched(&job.id))
            {
                boot_id.clear();
                transaction = transaction.update_job(job.seq, status);
            }
        }
        self.context.journal.write(transaction).await.map(drop)
    }

    /// A live job that the journal has lost gets a row, so that it can be listed and stopped.
    async fn adopt_if_unknown(&mut self, id: &JobId) {
        let journal = self.context.journal.clone();
        if self.jobs.contains_key(id) || !matches!(journal.job(id).await, Ok(None)) {
            return;
        }
        tracing::warn!(
            job = &**id,
            "a supervisor runs a job that the journal has lost, with its key if it had one"
        );
        let status =
            Status { phase: Phase::Running { boot_id: String::new() }, ..Status::default() };
        let (row, plan) =
            (self.new_row(id.clone(), "unknown", String::new(), status), Plan::unknown());
        let _ = journal.write(Transaction::default().insert_job(&row, &json!(plan), None)).await;
        let job = Arc::new(Job::from(row));
        self.context.jobs.open(&job);
        let state = Restored::Running { in_this_boot: false };
        self.step(Event::Restored { job: id.clone(), needs: needs(&plan.request), state });
        self.jobs.insert(id.clone(), Tracked::new(job, plan.into()));
        self.resume_tracking(id);
    }

    pub(super) fn new_row(&self, id: JobId, action: &str, label: String, status: Status) -> JobRow {
        JobRow {
            seq: self.context.journal.next_seq(),
            id,
            session_id: self.session.id.clone(),
            tenant: self.session.tenant.clone(),
            action: action.into(),
            label: Some(label),
            created_ms: now_ms(),
            status,
        }
    }

    pub(super) async fn edit_record(&mut self, edit: RecordEdit) -> Result<()> {
        let before = self.session.record();
        let mut record = (*before).clone();
        edit(&mut record)?;
        if record != *before {
            self.context.journal.write(Transaction::default().save_session(&record)).await?;
            if record.attachment != before.attachment {
                let profile = self.context.confinement.profile(&self.context.state, &record);
                self.session.state.lock().profile = profile.into();
                self.refit();
            }
            self.set_record(record);
            self.session.set_guard_scope();
        }
        Ok(())
    }

    /// `reply` is answered once the supervisor has applied the rules, or at once if there is no supervisor.
    pub(super) fn send_network_rules(&mut self, reply: Option<Reply<Result<NetworkState>>>) {
        // Seatbelt is told of loopback ports only when the sandbox is built.
        self.refit();
        let rules = self.supervisor.is_some().then(|| Box::new(self.network_rules()));
        let Some((supervisor, rules)) = self.supervisor.as_mut().zip(rules) else {
            return drop(reply.map(|reply| reply.send(Ok(NetworkState::default()))));
        };
        supervisor.last_request += 1;
        supervisor.network_requests.extend(reply.map(|reply| (supervisor.last_request, reply)));
        supervisor
            .connection
            .send(&Request::Network { request: supervisor.last_request, rules }, &[]);
    }

    /// Remembers which host port each published port got.
    pub(super) async fn network_applied(&mut self, request: u64, state: NetworkState) {
        let actual = state.published.clone();
        let noted = self.edit_record(Box::new(move |record| {
            for known in &mut record.published {
                *known = *actual.iter().find(|actual| actual.port == known.port).unwrap_or(known);
            }
            Ok(())
        }));
        let _ = noted.await;
        let reply = self.supervisor.as_mut().and_then(|it| it.network_requests.remove(&request));
        let _ = reply.map(|reply| reply.send(Ok(state)));
    }

    fn setup(&self) -> Setup {
        let mut setup =
            self.context.confinement.setup((*self.session.profile()).clone(), self.session.limits);
        let allowed = self.session.allowed_hosts();
        let loopback = allowed.iter().filter_map(HostRule::loopback).flatten();
        setup.profile.open_ports(loopback.map(|address| address.port()));
        if matches!(setup.profile.level, SandboxLevel::Full | SandboxLevel::Seatbelt) {
            setup.profile.opened =
                [self.session.opened_paths(), self.latest_permissions.paths.clone()].concat();
            setup.profile.unlocked = self.latest_permissions.unlocked();
        }
        setup
    }

    fn refit(&mut self) {
        let setup = self.setup();
        self.supervisor
            .iter_mut()
            .for_each(|supervisor| supervisor.fit = fit(&supervisor.hello, &setup));
    }
}

fn fit(hello: &Hello, wanted: &Setup) -> Fit {
    let mut json = json!(wanted);
    if (hello.level, &hello.workspace) != (wanted.profile.level, &wanted.profile.workspace) {
        return Fit::Wrong;
    } else if json == hello.setup {
        return Fit::Current;
    }
    json["profile"]["opened"] = hello.setup["profile"]["opened"].clone();
    if json == hello.setup && hello.level == SandboxLevel::Full { Fit::Amended } else { Fit::Dated }
}
