//! Calls that outlast a restart of the server.

use std::fmt;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use runward_client::{Client, Resend};
use runward_protocol::{Action, CreateSession, DEFAULT_SESSION, Observation, Record, SessionInfo};

use super::detach::Starter;
use super::discover::{Connected, WhenAbsent, discover, find_running};
use crate::dirs::Dirs;
use crate::refusal;

/// A call's failure, in the command line's words.
#[derive(Debug)]
pub struct Failure(pub runward_client::Failure);

impl Deref for Failure {
    type Target = runward_client::Failure;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.refusal().map_or_else(|| self.0.to_string(), refusal::describe))
    }
}

impl std::error::Error for Failure {}

/// The command line's way to the user's server. It is unrelated to a runner's link.
pub struct Link {
    dirs: Dirs,
    starter: Starter,
    latest: Mutex<Connected>,
}

impl Link {
    /// Starts a server if none runs.
    pub async fn open(dirs: Dirs) -> Result<Self> {
        let config = dirs.config.display();
        ensure!(!dirs.config_is_named || dirs.config.exists(), "{config} does not exist");
        let starter = Starter::new()?;
        let connected = discover(&dirs, WhenAbsent::Start(&starter)).await?.context("no server")?;
        connected.check_version()?;
        connected.warn_of_other_config(&dirs);
        Ok(Self { dirs, starter, latest: Mutex::new(connected) })
    }

    /// Makes a call, and makes it again on the next server if this one is lost and `resend` allows it.
    pub async fn call<T, Call>(
        &self,
        resend: Resend,
        call: impl Fn(Client) -> Call,
    ) -> Result<T, Failure>
    where
        Call: Future<Output = runward_client::Result<T>>,
    {
        let client = self.latest().client.clone();
        let reconnect = || async { self.reconnect().await.map_err(|error| format!("{error:#}")) };
        resend.call(client, reconnect, call).await.map_err(Failure)
    }

    pub async fn act_in(&self, session_id: &str, action: &Action) -> Result<Observation, Failure> {
        self.call(Resend::of(action), |client| async move { client.act(session_id, action).await })
            .await
    }

    /// For an action that belongs to no session.
    pub async fn act(&self, action: &Action) -> Result<Observation, Failure> {
        self.act_in(DEFAULT_SESSION, action).await
    }

    /// The request must have a name, so that a resend returns the same session.
    pub async fn create_session(&self, request: &CreateSession) -> Result<SessionInfo, Failure> {
        self.call(Resend::Safe, |client| async move { client.create_session(request).await }).await
    }

    pub async fn session(&self, id: &str) -> Result<SessionInfo, Failure> {
        self.call(Resend::Safe, |client| async move { client.session(id).await }).await
    }

    pub async fn record(&self, id: &str) -> Result<Record, Failure> {
        self.call(Resend::Safe, |client| async move { client.record(id).await }).await
    }

    /// The server that runs now, if any. Never starts one.
    pub async fn running(&self) -> Option<Client> {
        let connected = find_running(&self.dirs).await.ok()??;
        *self.latest() = connected.clone();
        Some(connected.client)
    }

    /// Takes any version: work that is under way must get through an upgrade.
    async fn reconnect(&self) -> Result<Client> {
        // A server of ours would lack the flags of one that was started by hand, and would keep that one out.
        let on_demand = self.latest().health.on_demand;
        let absent = if on_demand { WhenAbsent::Start(&self.starter) } else { WhenAbsent::Wait };
        let connected = discover(&self.dirs, absent).await?.context("no server")?;
        *self.latest() = connected.clone();
        Ok(connected.client)
    }

    pub fn latest(&self) -> MutexGuard<'_, Connected> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
