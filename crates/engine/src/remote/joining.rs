//! How runners join a server and leave it.

use std::sync::Arc;

use runward_protocol::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::link::Link;
use super::operations::PROTOCOL;
use super::runner::Presence;
use super::{LinkEnd, Runner, RunnerAccess, RunnerHello, RunnerRecord};
use crate::session::Session;
use crate::{Engine, lock};

const MAX_FENCED: usize = 16;

impl Engine {
    /// A second process under a name replaces the first, which is then refused.
    pub fn accept_runner(
        &self,
        name: &str,
        access: RunnerAccess,
        hello: RunnerHello,
    ) -> Result<LinkEnd> {
        if hello.protocol != PROTOCOL {
            let message =
                format!("the runner speaks protocol {} and the server {PROTOCOL}", hello.protocol);
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                message,
                "Run the same version of runward on both.",
            ));
        }
        let mut runners = lock(&self.0.runners);
        let fresh = || RunnerRecord {
            name: name.to_owned(),
            access: access.clone(),
            hello: hello.clone(),
            fenced: Vec::new(),
            abandoned: Vec::new(),
        };
        let mut record =
            runners.get(name).map_or_else(fresh, |runner| lock(&runner.record).clone());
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
        if record.hello.instance != hello.instance {
            record.fenced.insert(0, record.hello.instance.clone());
            record.fenced.truncate(MAX_FENCED);
        }
        let (link, end, read) = Link::new(hello.journal.clone());
        (record.access, record.hello) = (access, hello);
        self.0.journal.save_runner(&record)?;
        let runner = Arc::clone(
            runners.entry(name.to_owned()).or_insert_with(|| Runner::new(record.clone())),
        );
        // Taken before anybody can reach the runner, since a session that is being made is on this list too.
        let abandoned = record.abandoned.clone();
        *lock(&runner.record) = record;
        runner.leave(Presence::Online(Arc::clone(&link)));
        self.0.runner_joined.notify_waiters();
        tracing::info!(runner = name, "runner joined");

        let core = Arc::clone(&self.0);
        tokio::spawn(async move {
            let _in_use = core.usage.enter();
            tokio::join!(core.destroy_abandoned(&runner, &link, abandoned), read);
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

    /// One that has sessions stays known, since it may come back with a new token.
    pub fn disconnect_runner(&self, name: &str) {
        let is_on_it = |session: &Arc<Session>| {
            session.remote.as_ref().is_some_and(|place| place.runner == name)
        };
        let has_sessions = lock(&self.0.sessions).values().any(is_on_it);
        match self.0.runner(name) {
            Ok(runner) if has_sessions || !lock(&runner.record).abandoned.is_empty() => {
                runner.link().iter().for_each(|link| link.end())
            }
            _ => self.forget_runner(name),
        }
    }

    /// It will never return, so its open jobs are `outcome_unknown` for good.
    pub fn forget_runner(&self, name: &str) {
        if let Some(runner) = lock(&self.0.runners).remove(name) {
            runner.leave(Presence::Forgotten);
            let _ = self.0.journal.remove_runner(name);
        }
    }

    pub async fn runner_online(&self, name: &str) {
        loop {
            let joined = self.0.runner_joined.notified();
            if lock(&self.0.runners).get(name).is_some_and(|runner| runner.link().is_some()) {
                return;
            }
            joined.await;
        }
    }
}
