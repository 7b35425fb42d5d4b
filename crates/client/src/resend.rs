//! Calls that outlast a broken connection or a restart of the server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use runward_protocol::{Action, Error, ErrorKind, Observation, random_id};
use tokio::time::{Instant, sleep, timeout};

use crate::{Client, ClientError, LocalServer, Presence};

/// How long a stopping server may still accept connections after it began to refuse jobs.
const SHUTDOWN_NOTICE: Duration = Duration::from_millis(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const SERVER_TIMEOUT: Duration = Duration::from_secs(60);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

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

    /// Makes a call, and while that is safe makes it again on the client that `reconnect` gives.
    pub async fn call<T, Call, Next>(
        self,
        mut client: Client,
        reconnect: impl Fn() -> Next,
        call: impl Fn(Client) -> Call,
    ) -> Result<T, Failure>
    where
        Call: Future<Output = crate::Result<T>>,
        Next: Future<Output = Result<Client, String>>,
    {
        let (mut may_have_acted, mut retries) = (false, Retries::default());
        let cause = loop {
            let error = match call(client.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            may_have_acted |= error.may_have_acted();
            let try_again = match &error {
                ClientError::NotDelivered(_) => true,
                ClientError::Broken(_) => self == Self::Safe,
                ClientError::Unreadable(_) => false,
                ClientError::Refused(refusal) => {
                    refusal.kind == ErrorKind::StorageUnavailable
                        && (self == Self::Safe || refusal.retry_safe == Some(true))
                        && is_going(&client).await
                }
            };
            if !try_again || !retries.pause().await {
                break match error {
                    ClientError::Refused(refusal) => Cause::Refused(Box::new(refusal)),
                    other => Cause::NoAnswer(other.to_string()),
                };
            }
            match reconnect().await {
                Ok(next) => client = next,
                Err(problem) => break Cause::NoAnswer(problem),
            }
        };
        Err(Failure { cause, may_have_acted })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: Cause,
    /// Some attempt may have been carried out, whatever the last one was told.
    pub may_have_acted: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Refused(Box<Error>),
    #[error("{0}")]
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

/// Calls whichever server has a state directory, and waits for the next if that one goes. It starts none.
pub struct Resending {
    state_dir: PathBuf,
    latest: tokio::sync::watch::Sender<Client>,
}

impl Resending {
    pub async fn open(state_dir: PathBuf) -> Result<Self, String> {
        let latest = tokio::sync::watch::Sender::new(wait_for_server(&state_dir).await?);
        Ok(Self { state_dir, latest })
    }

    /// Gives the action a key if it takes one and has none, so that it is carried out once.
    pub async fn act(&self, session_id: &str, mut action: Action) -> Result<Observation, Failure> {
        if let Some(key @ None) = action.idempotency_key() {
            *key = Some(random_id("", 26));
        }
        let action = &action;
        self.call(Resend::of(action), |client| async move { client.act(session_id, action).await })
            .await
    }

    pub async fn call<T, Call>(
        &self,
        resend: Resend,
        call: impl Fn(Client) -> Call,
    ) -> Result<T, Failure>
    where
        Call: Future<Output = crate::Result<T>>,
    {
        let reconnect = || async {
            wait_for_server(&self.state_dir)
                .await
                .inspect(|next| _ = self.latest.send_replace(next.clone()))
        };
        let client = self.latest.borrow().clone();
        resend.call(client, reconnect, call).await
    }
}

async fn wait_for_server(state_dir: &Path) -> Result<Client, String> {
    let give_up = Instant::now() + SERVER_TIMEOUT;
    loop {
        match LocalServer::find(state_dir).map_err(|error| error.to_string())? {
            Presence::Running(server) => return Ok(Client::new(server)),
            _ if Instant::now() > give_up => {
                return Err(format!("no server has {}", state_dir.display()));
            }
            _ => sleep(LOOK_INTERVAL).await,
        }
    }
}

/// Tells a server that is shutting down from one whose disk is full: only the second takes new connections.
async fn is_going(client: &Client) -> bool {
    sleep(SHUTDOWN_NOTICE).await;
    let fresh = Client::new(client.server().clone());
    !matches!(timeout(PROBE_TIMEOUT, fresh.health()).await, Ok(Ok(_)))
}
