//! Keeping a session's supervisor reached, under the right sandbox and with the right network rules.

use std::sync::Arc;

use runward_protocol::{PublishedPort, Result, SandboxLevel};
use runward_proxy::HostRule;
use runward_supervisor::{
    ConnectError, Connection, Hello, NetworkRules, NetworkState, Request, Setup,
};

use super::actor::Actor;
use super::{Reply, SessionRecord};
use crate::lock;
use crate::state_dir::{create_private_dir, storage_error};

/// How the supervisor's sandbox compares with the one that the session should have now. A sandbox cannot change while
/// it holds processes, and is replaced as soon as it holds none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Current,
    /// It shows other files, or has other limits.
    Dated,
    /// It has another level or workspace, so no new job may start in it.
    Wrong(SandboxLevel),
}

pub enum NetworkChange {
    /// The rules for all sessions have changed.
    None,
    Allow(HostRule),
    Publish(u16),
    SshAgent(std::path::PathBuf),
}

impl Actor {
    pub(super) async fn connect(&mut self) -> Result<(), ConnectError> {
        if self.link.is_none() {
            self.open_link().await?;
        }
        if self.fit != Fit::Current && self.dispatched.is_empty() && self.starting.is_empty() {
            self.close_link().await;
            self.open_link().await?;
        }
        Ok(())
    }

    async fn open_link(&mut self) -> Result<(), ConnectError> {
        let mut setup = self.core.confinement.setup((*self.session.profile()).clone());
        let allowed = self.allowed_hosts(&lock(&self.session.record));
        let loopback = allowed.iter().filter_map(HostRule::loopback).flatten();
        setup.profile.open_ports(loopback.map(|address| address.port()));
        let profile = &setup.profile;
        [&profile.log_dir, &profile.private_dir]
            .into_iter()
            .try_for_each(|path| create_private_dir(path))?;
        if profile.workspace.starts_with(&profile.private_dir) {
            create_private_dir(&profile.workspace)?;
        }
        let (link, hello) = Connection::open(&setup).await?;
        (self.link, self.failed_connects, self.fit) = (Some(link), 0, fit(&hello, &setup));
        self.last_job_closed = tokio::time::Instant::now();
        self.send_network_rules();
        self.reconcile(hello);
        Ok(())
    }

    pub(super) async fn close_link(&mut self) {
        if let Some(link) = self.drop_link() {
            link.close().await;
        }
    }

    pub(super) fn drop_link(&mut self) -> Option<Connection> {
        self.inputs.clear();
        for (_, reply) in self.network_requests.drain() {
            let _ = reply.send(Err(storage_error("the session's supervisor has gone")));
        }
        self.link.take()
    }

    /// The owner has attached the workspace again.
    pub(super) fn renew_attachment(&mut self, path: Option<&str>) {
        let mut record = lock(&self.session.record);
        let mut attachment = record.attachment.clone().unwrap_or_default();
        attachment.renew(&self.core.confinement.host, record.attached.as_deref(), path);
        if record.attachment.as_ref() != Some(&attachment) {
            record.attachment = Some(attachment);
            let _ = self.core.journal.save_session(&record);
            *lock(&self.session.profile) = Arc::new(record.profile(&self.core));
            if self.fit == Fit::Current {
                self.fit = Fit::Dated;
            }
        }
    }

    pub(super) async fn change_network(
        &mut self,
        change: NetworkChange,
        reply: Reply<Result<NetworkState>>,
    ) {
        let may_open_port = match &change {
            NetworkChange::Allow(rule) => rule.loopback().is_some(),
            other => matches!(other, NetworkChange::None),
        };
        // Seatbelt is told of loopback ports only when the sandbox is built.
        if may_open_port
            && self.fit == Fit::Current
            && self.session.profile().level == SandboxLevel::Seatbelt
        {
            self.fit = Fit::Dated;
        }
        if let Err(error) = self.record_network_change(change).await {
            let _ = reply.send(Err(error));
        } else if let Some(request) = self.send_network_rules() {
            self.network_requests.insert(request, reply);
        } else {
            let _ = reply.send(Ok(NetworkState::default()));
        }
    }

    async fn record_network_change(&mut self, change: NetworkChange) -> Result<()> {
        if matches!(change, NetworkChange::Publish(_)) {
            self.connect().await.map_err(storage_error)?;
        }
        let mut record = lock(&self.session.record).clone();
        match change {
            NetworkChange::Allow(rule) if !record.allowed_hosts.contains(&rule) => {
                record.allowed_hosts.push(rule)
            }
            NetworkChange::Publish(port)
                if record.published.iter().all(|known| known.port != port) =>
            {
                record.published.push(PublishedPort { port, host_port: port });
            }
            NetworkChange::SshAgent(socket) => record.ssh_agent = Some(socket),
            _ => return Ok(()),
        }
        self.core.journal.save_session(&record).map(|()| *lock(&self.session.record) = record)
    }

    fn allowed_hosts(&self, record: &SessionRecord) -> Vec<HostRule> {
        lock(&self.core.allowed_hosts).iter().chain(&record.allowed_hosts).cloned().collect()
    }

    /// Returns the request's number, if there is a supervisor to send it to.
    pub(super) fn send_network_rules(&mut self) -> Option<u64> {
        let record = lock(&self.session.record);
        let rules = NetworkRules {
            allow: self.allowed_hosts(&record),
            upstream: self.core.upstream.clone(),
            publish: record.published.clone(),
            ssh_agent: record.ssh_agent.clone(),
        };
        self.next_request += 1;
        self.link
            .as_mut()?
            .send(&Request::Network { request: self.next_request, rules: Box::new(rules) }, &[]);
        Some(self.next_request)
    }

    pub(super) fn network_applied(&mut self, request: u64, state: NetworkState) {
        let mut record = lock(&self.session.record);
        let before = record.published.clone();
        for known in &mut record.published {
            *known = state
                .published
                .iter()
                .copied()
                .find(|actual| actual.port == known.port)
                .unwrap_or(*known);
        }
        if record.published != before {
            let _ = self.core.journal.save_session(&record);
        }
        if let Some(reply) = self.network_requests.remove(&request) {
            let _ = reply.send(Ok(state));
        }
    }
}

fn fit(hello: &Hello, wanted: &Setup) -> Fit {
    if (hello.level, &hello.workspace) != (wanted.profile.level, &wanted.profile.workspace) {
        Fit::Wrong(hello.level)
    } else if serde_json::to_value(wanted).is_ok_and(|wanted| wanted == hello.setup) {
        Fit::Current
    } else {
        Fit::Dated
    }
}
