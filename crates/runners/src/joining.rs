//! How runners join a server and leave it, and what a server takes over from the last one.

use std::sync::Arc;

use runward_journal::{RunnerAccess, RunnerHello, RunnerRecord, Transaction};
use runward_machine::{BlockedHosts, Context, Job};
use runward_protocol::{Error, ErrorKind, Result, VERSION};
use tokio::time::Instant;

use crate::calls::PROTOCOL;
use crate::link::{Link, LinkEnd};
use crate::mirror;
use crate::registry::{Runners, SessionMirror};
use crate::runner::{Presence, Runner};
use crate::sessions::destroy_abandoned;
use crate::snapshots::drop_stale;

const MAX_FENCED: usize = 16;

impl Runners {
    /// Reads the runners and the mirrors from the journal, and goes on following the open jobs.
    pub async fn open(context: &Arc<Context>) -> Result<Arc<Self>> {
        let known = context.journal.runners().await?.into_iter();
        let sessions =
            context.journal.sessions().await?.into_iter().filter(|record| record.remote.is_some());
        let sessions = sessions.map(|record| {
            (
                record.id.clone(),
                SessionMirror { record: record.into(), blocked_hosts: BlockedHosts::default() },
            )
        });
        let runners = Arc::new(Self {
            context: Arc::clone(context),
            runners: known
                .map(|record| (record.name.clone(), Runner::new(record)))
                .collect::<std::collections::BTreeMap<_, _>>()
                .into(),
            sessions: parking_lot::Mutex::new(sessions.collect()),
            joined: Default::default(),
        });
        for open in context
            .journal
            .open_jobs(None)
            .await?
            .into_iter()
            .filter(|open| open.row.status.remote.is_some())
        {
            let job = Arc::new(Job::from(open.row));
            context.jobs.open(&job);
            tokio::spawn(mirror::follow(Arc::clone(&runners), job));
        }
        Ok(runners)
    }

    /// A second process under a name replaces the first, which is then refused. `while_linked` is kept until the link ends.
    pub fn accept(
        self: &Arc<Self>,
        name: &str,
        access: RunnerAccess,
        hello: RunnerHello,
        while_linked: impl Send + 'static,
    ) -> Result<LinkEnd> {
        if hello.protocol != PROTOCOL {
            let message =
                format!("the runner speaks protocol {} and the server {PROTOCOL}", hello.protocol);
            let older = if hello.protocol < PROTOCOL { "runner" } else { "server" };
            let suggestion = format!(
                "Upgrade the {older}, so that both run one build (the server is {VERSION}). Jobs go on meanwhile."
            );
            return Err(Error::new(ErrorKind::CapabilityUnavailable, message, suggestion));
        }
        let mut runners = self.runners.lock();
        let runner = Arc::clone(runners.entry(name.into()).or_insert_with(|| {
            let (name, access, hello) = (name.into(), access.clone(), hello.clone());
            Runner::new(RunnerRecord {
                name,
                access,
                hello,
                fenced: Vec::new(),
                abandoned: Vec::new(),
            })
        }));
        let mut record = runner.record.lock();
        if record.fenced.contains(&hello.instance) {
            let message = format!(
                "another process has joined as runner `{name}`, and this one is fenced off"
            );
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "Give each runner a name of its own.",
            ));
        }
        let (link, end, read) = Link::new(hello.journal.clone());
        let replaced = std::mem::replace(&mut record.hello, hello).instance;
        if replaced != record.hello.instance {
            record.fenced.insert(0, replaced);
            record.fenced.truncate(MAX_FENCED);
        }
        record.access = access;
        drop(self.context.journal.write(Transaction::default().save_runner(&record)));
        // Taken before anybody can reach the runner, since a session that is being made is on this list too.
        let abandoned = record.abandoned.clone();
        drop(record);
        runner.set_presence(Presence::Online(Arc::clone(&link)));
        self.joined.notify_waiters();
        tracing::info!(runner = name, "runner joined");

        let registry = Arc::clone(self);
        tokio::spawn(async move {
            let _kept = while_linked;
            tokio::join!(
                destroy_abandoned(&registry, &runner, &link, abandoned),
                drop_stale(&registry, &runner),
                read
            );
            runner.presence.send_if_modified(|presence| {
                let is_current =
                    matches!(presence, Presence::Online(now) if Arc::ptr_eq(now, &link));
                if is_current {
                    *presence = Presence::AwaySince(Instant::now());
                }
                is_current
            });
            tracing::info!(runner = runner.name, "runner's link ended");
        });
        Ok(end)
    }

    /// A runner that has sessions stays known, since it may come back with a new token.
    pub fn disconnect(&self, name: &str) {
        let has_sessions = self
            .records()
            .iter()
            .flat_map(|record| &record.remote)
            .any(|place| place.runner == name);
        match self.runner(name) {
            Ok(runner) if has_sessions || !runner.record.lock().abandoned.is_empty() => {
                runner.link().iter().for_each(|link| link.end());
            }
            _ => self.forget(name),
        }
    }

    /// The runner will never return, so its open jobs are `outcome_unknown` for good.
    pub fn forget(&self, name: &str) {
        if let Some(runner) = self.runners.lock().remove(name) {
            runner.set_presence(Presence::Forgotten);
            drop(self.context.journal.write(Transaction::default().remove_runner(name)));
        }
    }

    /// Resolves once the runner is online.
    pub async fn wait_for(&self, name: &str) {
        loop {
            let joined = self.joined.notified();
            if self.is_online(name) {
                return;
            }
            joined.await;
        }
    }
}
