//! Calls that outlast a restart of the server.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use runward_client::{Client, ClientError};
use runward_protocol::{Action, DEFAULT_SESSION, Error, ErrorKind, Observation};
use tokio::time::{sleep, timeout};

use super::detach::Starter;
use super::discover::{Connected, WhenAbsent, discover, find_running};
use crate::dirs::Dirs;
use crate::refusal;

/// How long a stopping server may still accept connections after it began to refuse jobs.
const SHUTDOWN_NOTICE: Duration = Duration::from_millis(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resend {
    /// Sending it twice has the effect of sending it once.
    Safe,
    IfUndelivered,
}

impl Resend {
    pub fn of(action: &Action) -> Self {
        if action.is_safe_to_resend() { Self::Safe } else { Self::IfUndelivered }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    /// Some attempt may have been carried out, whatever the last one was told.
    pub may_have_acted: bool,
}

#[derive(Debug)]
pub enum Cause {
    Refused(Box<Error>),
    NoAnswer(String),
}

impl Failure {
    pub fn is(&self, kind: ErrorKind) -> bool {
        self.refusal().is_some_and(|error| error.kind == kind)
    }

    pub fn refusal(&self) -> Option<&Error> {
        match &self.cause {
            Cause::Refused(error) => Some(error),
            Cause::NoAnswer(_) => None,
        }
    }

    pub fn approval_id(&self) -> Option<&str> {
        self.refusal()?.approval_id.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Refused(error) => formatter.write_str(&refusal::describe(error)),
            Cause::NoAnswer(problem) => formatter.write_str(problem),
        }
    }
}

impl std::error::Error for Failure {}

/// Bounds the attempts at something that makes no progress, such as a request that kills every server it meets.
#[derive(Default)]
pub struct Retries(u32);

impl Retries {
    const LIMIT: u32 = 30;

    /// Waits a little longer each time. False when it is time to give up.
    pub async fn pause(&mut self) -> bool {
        if self.0 == Self::LIMIT {
            return false;
        }
        sleep(Duration::from_millis(10) * self.0).await;
        self.0 += 1;
        true
    }
}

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
        let mut may_have_acted = false;
        let mut retries = Retries::default();
        let cause = loop {
            let client = self.latest().client.clone();
            let error = match call(client.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            may_have_acted |= error.may_have_acted();
            let try_again = match &error {
                ClientError::NotDelivered(_) => true,
                ClientError::Broken(_) => resend == Resend::Safe,
                ClientError::Unreadable(_) => false,
                ClientError::Refused(refusal) => {
                    refusal.kind == ErrorKind::StorageUnavailable
                        && (resend == Resend::Safe || refusal.retry_safe == Some(true))
                        && is_going(&client).await
                }
            };
            if !try_again || !retries.pause().await {
                break match error {
                    ClientError::Refused(refusal) => Cause::Refused(Box::new(refusal)),
                    other => Cause::NoAnswer(other.to_string()),
                };
            }
            if let Err(error) = self.reconnect().await {
                break Cause::NoAnswer(format!("{error:#}"));
            }
        };
        Err(Failure { cause, may_have_acted })
    }

    pub async fn act_in(&self, session_id: &str, action: &Action) -> Result<Observation, Failure> {
        self.call(Resend::of(action), |client| async move { client.act(session_id, action).await })
            .await
    }

    /// For an action that belongs to no session.
    pub async fn act(&self, action: &Action) -> Result<Observation, Failure> {
        self.act_in(DEFAULT_SESSION, action).await
    }

    /// The server that runs now, if any. Never starts one.
    pub async fn running(&self) -> Option<Client> {
        let connected = find_running(&self.dirs).await.ok()??;
        *self.latest() = connected.clone();
        Some(connected.client)
    }

    /// Takes any version: work that is under way must get through an upgrade.
    async fn reconnect(&self) -> Result<()> {
        // A server of ours would lack the flags of one that was started by hand, and would keep that one out.
        let on_demand = self.latest().health.on_demand;
        let absent = if on_demand { WhenAbsent::Start(&self.starter) } else { WhenAbsent::Wait };
        let connected = discover(&self.dirs, absent).await?.context("no server")?;
        *self.latest() = connected;
        Ok(())
    }

    fn latest(&self) -> MutexGuard<'_, Connected> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells a server that is shutting down from one whose disk is full: only the second takes new connections.
async fn is_going(client: &Client) -> bool {
    sleep(SHUTDOWN_NOTICE).await;
    let fresh = Client::new(client.server().clone());
    !matches!(timeout(PROBE_TIMEOUT, fresh.health()).await, Ok(Ok(_)))
}
