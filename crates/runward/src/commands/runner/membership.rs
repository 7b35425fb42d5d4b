//! Joins the server, and joins it again whenever the link is lost.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use runward_engine::RunnerService;
use runward_protocol::ErrorKind;
use runward_server::link::socket::Socket;
use runward_server::link::{DEFAULT_SILENCE_LIMIT, Welcome, within};
use tokio::time::{sleep, timeout};

use super::polling::Polling;
use super::requests::Requests;
use super::websocket;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A link that is lost sooner than this counts as a failed try.
const STEADY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Transport {
    Auto,
    Websocket,
    Poll,
}

pub struct Membership {
    pub server: Requests,
    pub service: Arc<RunnerService>,
    pub transport: Transport,
    pub offline_limit: Option<Duration>,
}

enum Link {
    Socket(Box<Socket>, Welcome),
    Polling(Polling),
}

impl Membership {
    /// Fails when the server refuses the runner, or has been away for too long.
    pub async fn keep(&self) -> Result<Infallible> {
        let mut pause = Duration::ZERO;
        loop {
            let joining = self.join_in_the_end(&mut pause);
            let link = match self.offline_limit {
                Some(limit) => timeout(limit, joining).await.ok().with_context(|| {
                    format!("no server for {limit:?}, so all jobs were stopped")
                })?,
                None => joining.await,
            }?;
            let joined = Instant::now();
            let lost = self.carry(link).await;
            tracing::warn!("lost the server: {lost:#}");
            if joined.elapsed() >= STEADY {
                pause = Duration::ZERO;
            }
        }
    }

    async fn join_in_the_end(&self, pause: &mut Duration) -> Result<Link> {
        let mut reported = String::new();
        loop {
            sleep(jittered(*pause)).await;
            *pause = (*pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            let error = match self.join().await {
                Ok(link) => return Ok(link),
                Err(error) => error,
            };
            if let Some(refusal) = final_refusal(&error) {
                bail!(
                    "the server refused this runner: {}\n{}",
                    refusal.message,
                    refusal.suggestion
                );
            }
            let reason = format!("{error:#}");
            if reason != reported {
                tracing::warn!("cannot join, and will keep trying: {reason}");
                reported = reason;
            }
        }
    }

    async fn join(&self) -> Result<Link> {
        let (server, hello) = (&self.server, &self.service.hello());
        if self.transport != Transport::Poll {
            match within(DEFAULT_SILENCE_LIMIT, websocket::join(server, hello)).await {
                Ok((socket, welcome)) => return Ok(Link::Socket(socket.into(), welcome)),
                Err(error) if self.transport == Transport::Websocket => return Err(error),
                Err(error) if final_refusal(&error).is_some() => return Err(error),
                Err(error) => tracing::debug!("no WebSocket: {error:#}"),
            }
        }
        within(DEFAULT_SILENCE_LIMIT, Polling::join(server, hello)).await.map(Link::Polling)
    }

    /// Returns why the link was lost.
    async fn carry(&self, link: Link) -> anyhow::Error {
        let transport = if matches!(link, Link::Polling(_)) { "poll" } else { "websocket" };
        tracing::info!(server = %self.server.dialer.url, transport, "joined");
        let end = self.service.serve();
        let Err(lost) = match link {
            Link::Socket(socket, Welcome { silence_limit }) => {
                socket.carry(end, silence_limit).await.map_err(Into::into)
            }
            Link::Polling(polling) => polling.carry(&self.server, end).await,
        };
        lost
    }
}

/// A refusal that trying again cannot change.
fn final_refusal(error: &anyhow::Error) -> Option<&runward_protocol::Error> {
    error.downcast_ref::<runward_protocol::Error>().filter(|refusal| {
        use ErrorKind::{CapabilityUnavailable, Forbidden, Unauthenticated};
        matches!(refusal.kind, Unauthenticated | Forbidden | CapabilityUnavailable)
    })
}

/// Between half and all of it, so that a restarted server's runners do not all come at once.
fn jittered(pause: Duration) -> Duration {
    let percent = 50 + RandomState::new().hash_one(()) % 51;
    pause * percent as u32 / 100
}
