//! The server's connection to a session's supervisor.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use runward_protocol::SandboxLevel;
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::message::WIRE_VERSION;
use crate::platform::{self, Address};
use crate::{Event, JobReport, Request, Setup};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How often to look again while the last supervisor is on its way out.
const RETRY_INTERVAL: Duration = Duration::from_millis(2);
const MAX_LAUNCHES: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot start the session's supervisor: {0}")]
    Io(#[from] io::Error),
    #[error("the session's supervisor exits as soon as it starts")]
    Exits,
    #[error("the session's supervisor does not answer")]
    Silent,
    #[error(
        "the session's supervisor speaks version {0} and this server {WIRE_VERSION}; it leaves when its jobs end"
    )]
    Version(u32),
}

/// A supervisor's first words after its version. It has hung up on any earlier server by then, so a job that is not
/// listed can no longer be started by a request that is still on its way.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub jobs: Vec<JobReport>,
    /// The ledger was missing, so the absence of a job proves nothing.
    pub new_ledger: bool,
    pub level: SandboxLevel,
    pub workspace: PathBuf,
    /// Its whole [`Setup`], in a form that a server of another version can still compare.
    pub setup: serde_json::Value,
}

pub struct Connection(Channel);

impl Connection {
    /// Connects to the supervisor, starting one if there is none.
    pub async fn open(setup: &Setup) -> Result<(Self, Hello), ConnectError> {
        tokio::time::timeout(CONNECT_TIMEOUT, Self::connect(setup))
            .await
            .map_err(|_| ConnectError::Silent)?
    }

    async fn connect(setup: &Setup) -> Result<(Self, Hello), ConnectError> {
        let directory = &setup.profile.private_dir;
        let address = Address::new(directory, "socket")?;
        let mut launches = 0;
        loop {
            let socket = match platform::claim(&directory.join("lock"))? {
                Some(_) if launches == MAX_LAUNCHES => return Err(ConnectError::Exits),
                Some(lock) => {
                    launches += 1;
                    platform::start(setup, &address, lock)?
                }
                None => address.connect().await.ok(),
            };
            if let Some(mut channel) = socket.map(Channel::new) {
                match channel.receive::<u32>().await {
                    Ok((WIRE_VERSION, _)) => {
                        if let Ok((hello, _)) = channel.receive().await {
                            return Ok((Self(channel), hello));
                        }
                    }
                    Ok((version, _)) => return Err(ConnectError::Version(version)),
                    Err(_) => {}
                }
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Never waits. If the supervisor has gone, [`Self::receive`] says so.
    pub fn send(&mut self, request: &Request, payload: &[u8]) {
        match request {
            Request::Forget { .. } => self.0.send_later(request, payload),
            _ => self.0.send(request, payload),
        }
    }

    /// Safe to cancel. `None` when the supervisor has gone.
    pub async fn receive(&mut self) -> Option<Event> {
        self.0.receive().await.ok().map(|(event, _)| event)
    }

    /// An event that came with an earlier one.
    pub fn arrived(&mut self) -> Option<Event> {
        self.0.inbox.take().ok()?.map(|(event, _)| event)
    }

    /// Hangs up. A supervisor with no live job then exits, and has done so when this returns.
    pub async fn close(mut self) {
        self.0.finish();
        let _ = tokio::time::timeout(CONNECT_TIMEOUT, async {
            while self.receive().await.is_some() {}
        })
        .await;
    }
}
