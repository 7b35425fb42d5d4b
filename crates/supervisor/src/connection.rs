//! The server's connection to a session's supervisor.
//!
//! A supervisor can stop answering and yet keep its socket open, as it does under SIGSTOP. So a request is soon followed
//! by a ping, and so is every few seconds of a live job. While a ping has no answer, the supervisor is resumed, and in
//! the end killed. The caller sees only that it has gone. An idle session has no timer.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use runward_protocol::SandboxLevel;
use serde::{Deserialize, Serialize};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep};

use crate::channel::Channel;
use crate::message::WIRE_VERSION;
use crate::platform::{self, Address, LockHolders};
use crate::timer::sleep_until_some;
use crate::{Event, JobReport, Request, Setup};

const LOCK_FILE: &str = "lock";
const SOCKET_FILE: &str = "socket";
/// How often to look again while the last supervisor is on its way out.
const RETRY_INTERVAL: Duration = Duration::from_millis(2);
const MAX_LAUNCHES: usize = 3;

/// The number of the request that serves as a ping: input for no job, which supervisors of every version answer.
const PING: u64 = u64::MAX;
/// From a request to the ping that follows it. All requests in that time share the ping.
const PING_DELAY: Duration = Duration::from_millis(250);
/// Between pings while a job is live, since a stopped supervisor keeps no deadline.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);
/// Silence is counted in these, and not by the clock, so that a server that was itself suspended blames nobody.
const REVIVE_INTERVAL: Duration = Duration::from_secs(1);
const REVIVALS_BEFORE_KILL: u32 = 10;
/// The same, for a supervisor that is running or waiting for the disk, and so probably only slow.
const REVIVALS_BEFORE_KILL_IF_BUSY: u32 = 120;
/// How long connecting and closing may take. It leaves time to replace a supervisor that had to be killed.
const REVIVALS_BEFORE_GIVING_UP: u32 = 15;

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
    /// It acts on a job's [`crate::JobAccess`].
    #[serde(default)]
    pub takes_amendments: bool,
    /// It knows [`Request::Expect`].
    #[serde(default)]
    pub starts_shells_ahead: bool,
}

pub struct Connection {
    channel: Channel,
    lock: Arc<Path>,
    open_jobs: HashSet<String>,
    ping: Ping,
    /// Held until it is over, so that it cannot strike the next supervisor.
    revival: Option<JoinHandle<bool>>,
}

enum Ping {
    Unneeded,
    Due(Instant),
    Sent { revive_at: Instant, revivals: u32, has_later_request: bool },
}

impl Connection {
    /// Connects to the supervisor, starting one if there is none.
    pub async fn open(setup: &Setup) -> Result<(Self, Hello), ConnectError> {
        let connected = Self::connect(&setup.profile.private_dir, Some(setup)).await?;
        connected.ok_or(ConnectError::Exits)
    }

    /// Connects to the supervisor of a session's directory, if one is there. The supervisor hangs up on its server.
    pub async fn find(private_dir: &Path) -> Result<Option<(Self, Hello)>, ConnectError> {
        Self::connect(private_dir, None).await
    }

    async fn connect(
        private_dir: &Path,
        setup: Option<&Setup>,
    ) -> Result<Option<(Self, Hello)>, ConnectError> {
        let lock: Arc<Path> = private_dir.join(LOCK_FILE).into();
        let greeted = while_reviving(&lock, true, greet(private_dir, setup)).await;
        Ok(greeted.ok_or(ConnectError::Silent)??.map(|(channel, hello)| {
            let open = hello.jobs.iter().filter(|job| !job.closed);
            let open_jobs = open.map(|job| job.job_id.clone()).collect();
            let mut connection =
                Self { channel, lock, open_jobs, ping: Ping::Unneeded, revival: None };
            connection.schedule_heartbeat();
            (connection, hello)
        }))
    }

    /// A handle to each of the profile's overlays, or none if the sandbox could not be built.
    #[cfg(unix)]
    pub fn take_overlays(&mut self) -> Vec<std::os::fd::OwnedFd> {
        self.channel.inbox.take_descriptors()
    }

    /// Never waits. If the supervisor has gone, [`Self::receive`] says so.
    pub fn send(&mut self, request: &Request, payload: &[u8]) {
        match request {
            Request::Forget { .. } => return self.channel.send_later(request, payload),
            Request::Start(spec) => _ = self.open_jobs.insert(spec.job_id.clone()),
            _ => {}
        }
        self.channel.send(request, payload);
        let soon = Instant::now() + PING_DELAY;
        match &mut self.ping {
            Ping::Unneeded => self.ping = Ping::Due(soon),
            Ping::Due(due) => *due = soon.min(*due),
            Ping::Sent { has_later_request, .. } => *has_later_request = true,
        }
    }

    /// Safe to cancel. `None` when the supervisor has gone, or was killed because it did not answer.
    pub async fn receive(&mut self) -> Option<Event> {
        loop {
            if let Some(revival) = &mut self.revival {
                let was_killed = revival.await.unwrap_or(false);
                self.revival = None;
                if was_killed {
                    return None;
                }
            }
            let alarm = match self.ping {
                Ping::Unneeded => None,
                Ping::Due(moment) | Ping::Sent { revive_at: moment, .. } => Some(moment),
            };
            tokio::select! {
                biased;
                received = self.channel.receive() => {
                    if let Some(event) = self.note(received.ok()?.0) {
                        return Some(event);
                    }
                }
                () = sleep_until_some(alarm) => self.ping_or_revive(),
            }
        }
    }

    /// An event that came with an earlier one.
    pub fn arrived(&mut self) -> Option<Event> {
        loop {
            let (event, _) = self.channel.inbox.take().ok()??;
            if let Some(event) = self.note(event) {
                return Some(event);
            }
        }
    }

    /// Hangs up. A supervisor with no live job then exits, and has done so when this returns.
    pub async fn close(mut self) {
        if let Some(revival) = self.revival.take() {
            let _ = revival.await;
        }
        self.channel.finish();
        // Live jobs are left for the next server to decide on.
        let may_kill = self.open_jobs.is_empty();
        let end_of_stream = async { while self.channel.receive::<Event>().await.is_ok() {} };
        while_reviving(&self.lock, may_kill, end_of_stream).await;
    }

    /// Returns the event, unless it is the answer to a ping.
    fn note(&mut self, event: Event) -> Option<Event> {
        match (&event, &mut self.ping) {
            (Event::Input { request: PING, .. }, Ping::Sent { has_later_request: true, .. }) => {
                self.ping = Ping::Due(Instant::now() + PING_DELAY);
                return None;
            }
            (Event::Input { request: PING, .. }, _) => {
                self.schedule_heartbeat();
                return None;
            }
            (_, Ping::Sent { revive_at, revivals, .. }) => {
                (*revive_at, *revivals) = (Instant::now() + REVIVE_INTERVAL, 0)
            }
            _ => {}
        }
        if let Event::Job(report) = &event
            && report.closed
        {
            self.open_jobs.remove(&report.job_id);
        }
        Some(event)
    }

    fn schedule_heartbeat(&mut self) {
        self.ping = match self.open_jobs.is_empty() {
            true => Ping::Unneeded,
            false => Ping::Due(Instant::now() + HEARTBEAT_INTERVAL),
        };
    }

    fn ping_or_revive(&mut self) {
        let next = Instant::now() + REVIVE_INTERVAL;
        if let Ping::Sent { revive_at, revivals, .. } = &mut self.ping {
            (*revive_at, *revivals) = (next, *revivals + 1);
            self.revival = Some(revive(&self.lock, *revivals));
        } else {
            let ping =
                Request::Input { job_id: String::new(), request: PING, offset: None, close: false };
            self.channel.send(&ping, &[]);
            self.ping = Ping::Sent { revive_at: next, revivals: 0, has_later_request: false };
        }
    }
}

/// Reaches a supervisor and hears its first words. Given a `setup`, it starts one where there is none.
async fn greet(
    private_dir: &Path,
    setup: Option<&Setup>,
) -> Result<Option<(Channel, Hello)>, ConnectError> {
    let directory = private_dir.to_owned();
    let address = Arc::new(blocking(move || Address::new(&directory, SOCKET_FILE)).await?);
    let mut launches = 0;
    loop {
        let lock = private_dir.join(LOCK_FILE);
        let socket = match (blocking(move || platform::claim(&lock)).await?, setup) {
            (None, _) => address.connect().await.ok(),
            (Some(lock), Some(setup)) if launches < MAX_LAUNCHES => {
                launches += 1;
                let (setup, address) = (setup.clone(), Arc::clone(&address));
                blocking(move || platform::start(&setup, &address, lock)).await?
            }
            (Some(_), _) => return Ok(None),
        };
        if let Some(mut channel) = socket.map(Channel::new) {
            match channel.receive::<u32>().await {
                Ok((WIRE_VERSION, _)) => {
                    if let Ok((hello, _)) = channel.receive().await {
                        return Ok(Some((channel, hello)));
                    }
                }
                Ok((version, _)) => return Err(ConnectError::Version(version)),
                Err(_) => {}
            }
        }
        sleep(RETRY_INTERVAL).await;
    }
}

/// Waits for something that only the supervisor can bring about. `None` if it never comes.
async fn while_reviving<T>(
    lock: &Arc<Path>,
    may_kill: bool,
    awaited: impl Future<Output = T>,
) -> Option<T> {
    let (mut awaited, mut revivals) = (pin!(awaited), 0);
    for _ in 0..REVIVALS_BEFORE_GIVING_UP {
        if let Ok(outcome) = tokio::time::timeout(REVIVE_INTERVAL, &mut awaited).await {
            return Some(outcome);
        }
        revivals += u32::from(may_kill);
        if revive(lock, revivals).await.unwrap_or(false) {
            revivals = 0;
        }
    }
    None
}

/// Resumes a supervisor that has been silent through this many revivals, or kills it. Gives `true` for a kill.
fn revive(lock: &Arc<Path>, revivals: u32) -> JoinHandle<bool> {
    let lock = Arc::clone(lock);
    spawn_blocking(move || {
        let holders = LockHolders::find(&lock);
        let limit =
            if holders.are_busy() { REVIVALS_BEFORE_KILL_IF_BUSY } else { REVIVALS_BEFORE_KILL };
        if revivals >= limit {
            holders.kill();
        }
        holders.resume();
        revivals >= limit
    })
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    spawn_blocking(work).await?
}
