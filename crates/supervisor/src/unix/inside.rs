//! The service's handle on the sandbox: init, and what only a process inside can make.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runward_sandbox::{Amendments, Broker, Profile};
use rustix::process::Pid;
use tokio::io::Interest;
use tokio::net::TcpSocket;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;

use super::cgroup::Cgroup;
use super::errands::{Errand, Ready};
use super::os::{self, Census, Processes, Tag};
use super::{Socket, StreamEnd, Usage, socket, ssh_agent};
use crate::channel::{Channel, Inbox};
use crate::orders::{News, Order, TreeId};

const ERRAND_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Inside {
    init: Socket,
    /// The sandbox's, or why there is no sandbox.
    processes: Result<Processes, String>,
    census: RefCell<Census>,
    tag: Option<Tag>,
    overlays: Vec<OwnedFd>,
    /// Until the broker takes them.
    broker_handles: Cell<Vec<OwnedFd>>,
    /// At level `landlock`, the rules for files that new jobs get.
    ruleset: RefCell<Option<OwnedFd>>,
    cgroup: Option<Cgroup>,
    memory_kills_seen: Cell<u64>,
    terminate: RefCell<Signal>,
}

/// The service's end of its conversation with one reaper.
pub struct Reaper(Channel);

impl Reaper {
    pub fn send(&mut self, order: &Order) {
        self.0.send(order, &[]);
    }

    /// Safe to cancel. An error means that the reaper is lost.
    pub async fn receive(&mut self) -> io::Result<News> {
        Ok(self.0.receive().await?.0)
    }

    /// What came with [`News::Streams`].
    pub fn take_streams(&mut self) -> Vec<StreamEnd> {
        self.0.inbox.take_descriptors()
    }
}

impl Inside {
    /// Waits for init to build the sandbox.
    pub(super) fn new(
        init_pid: Pid,
        init: UnixStream,
        profile: &Profile,
        cgroup: Option<Cgroup>,
        tag: Option<Tag>,
    ) -> io::Result<Self> {
        tokio::task::spawn_local(keep_running(init_pid, signal(SignalKind::child())?));
        let mut inbox = Inbox::default();
        let ready: Ready = inbox.receive_blocking(&init)?;
        let mut handles = inbox.take_descriptors().into_iter();
        let processes = ready.and_then(|()| {
            Processes::from_handles(&mut handles)
                .ok_or_else(|| "too many files are open".to_owned())
        });
        Ok(Self {
            init: Socket::new(init)?,
            processes,
            census: RefCell::default(),
            tag,
            overlays: handles.by_ref().take(profile.overlaid().len()).collect(),
            broker_handles: Cell::new(handles.collect()),
            ruleset: None.into(),
            memory_kills_seen: cgroup.as_ref().map_or(0, Cgroup::memory_kills).into(),
            cgroup,
            terminate: signal(SignalKind::terminate())?.into(),
        })
    }

    /// The handles to the sandbox's overlays go with the first message, for the server's file actions.
    pub fn open_channel(&self, server: Socket, first: &impl serde::Serialize) -> Channel {
        // The socket is new, and so has room. If the server has gone, the channel says so.
        let _ =
            socket::send(&server.0, first, &Vec::from_iter(self.overlays.iter().map(AsFd::as_fd)));
        Channel::new(server)
    }

    /// Whether the sandbox was built.
    pub fn is_usable(&self) -> bool {
        self.processes.is_ok()
    }

    /// Call it before each job. Says whether the reapers so far are out of date.
    pub async fn amend(
        &self,
        broker: &Broker,
        amendments: &Amendments,
        are_new: bool,
    ) -> io::Result<bool> {
        broker.serve(self.broker_handles.take());
        if let Some(ruleset) = broker.prepare_job(amendments)? {
            self.ruleset.replace(Some(ruleset));
            return self.renew_spawner(broker).await.map(|()| true);
        } else if !are_new || self.ruleset.borrow().is_some() {
            return Ok(false);
        }
        let mut init = self.ask(&Errand::Amend).await?;
        init.send(amendments, &[]);
        init.receive::<Ready>().await?.0.map(|()| true).map_err(io::Error::other)
    }

    /// Does nothing at a level that has no spawner.
    pub async fn renew_spawner(&self, broker: &Broker) -> io::Result<()> {
        let sockets = match &*self.ruleset.borrow() {
            Some(ruleset) => UnixStream::pair()
                .and_then(|pair| socket::send(&pair.0, &(), &[ruleset.as_fd()]).map(|()| pair))?,
            None => return Ok(()),
        };
        let mut spawner = self.ask_on(&Errand::Spawner, sockets).await?;
        spawner.receive::<Ready>().await?.0.map_err(io::Error::other)?;
        broker.serve(spawner.inbox.take_descriptors());
        Ok(())
    }

    /// Serves the owner's agent under `name`, until the task is aborted.
    pub fn lend_ssh_agent(
        &self,
        agent: PathBuf,
        directory: &Path,
        name: &str,
    ) -> io::Result<JoinHandle<()>> {
        ssh_agent::lend(agent, directory, name)
    }

    /// What each tree uses at this moment.
    pub fn measure(&self, trees: &[TreeId]) -> Option<Vec<Usage<'_>>> {
        let (processes, reapers) = (self.processes.as_ref().ok()?, reapers(trees)?);
        let trees = self.census.borrow_mut().trees(processes, &reapers);
        Some(trees.into_iter().map(|tree| Usage::new(processes, tree)).collect())
    }

    /// Kills what the session's earlier supervisors left running. Call it before any job starts.
    pub fn kill_strays(&self) {
        self.tag.iter().for_each(Tag::kill_bearers);
    }

    /// Whether the kernel has killed a process for want of memory since this was last asked.
    pub fn has_new_memory_kill(&self) -> bool {
        let kills = self.cgroup.as_ref().map_or(0, Cgroup::memory_kills);
        kills > self.memory_kills_seen.replace(kills)
    }

    /// Which of `trees` has a TCP socket on that local port.
    pub fn holder_of_port(&self, port: u16, trees: &[TreeId]) -> Option<usize> {
        self.processes.as_ref().ok()?.holder_of_port(port, &reapers(trees)?)
    }

    /// Returns when the supervisor is asked to stop its jobs and leave. Safe to cancel.
    pub async fn told_to_end(&self) {
        std::future::poll_fn(|context| self.terminate.borrow_mut().poll_recv(context)).await;
    }

    pub async fn new_reaper(&self) -> io::Result<Reaper> {
        self.ask(&Errand::Reaper).await.map(Reaper)
    }

    pub async fn tcp_socket(&self, ipv6: bool) -> io::Result<TcpSocket> {
        let mut answer = self.ask(&Errand::TcpSocket { ipv6 }).await?;
        answer.receive::<()>().await?;
        let socket = std::net::TcpStream::from(
            answer.inbox.take_descriptors().pop().ok_or(io::ErrorKind::NotFound)?,
        );
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    async fn ask(&self, errand: &Errand) -> io::Result<Channel> {
        self.ask_on(errand, UnixStream::pair()?).await
    }

    async fn ask_on(
        &self,
        errand: &Errand,
        (ours, theirs): (UnixStream, UnixStream),
    ) -> io::Result<Channel> {
        if let Err(reason) = &self.processes {
            return Err(io::Error::other(reason.clone()));
        }
        self.init.when_writable(|| socket::send(&self.init.0, errand, &[theirs.as_fd()])).await?;
        let mut channel = Channel::new(Socket::new(ours)?);
        if !os::KEEPS_SOCKETS_IN_FLIGHT {
            // `theirs` stays open until init has it, so the stream would not end if init never got it.
            tokio::time::timeout(ERRAND_TIMEOUT, channel.receive::<()>()).await??;
        }
        Ok(channel)
    }

    /// Init writes nothing more, so its socket becomes readable only when it is gone.
    pub async fn gone(&self) {
        let _ = self
            .init
            .0
            .async_io(Interest::READABLE, || Ok(rustix::io::read(&self.init.0, &mut [0])?))
            .await;
    }
}

/// A stopped init could neither fork a reaper nor clear up after one. Init is reaped only after the runtime has ended,
/// so its pid cannot go stale here.
async fn keep_running(init: Pid, mut child_changes: Signal) {
    loop {
        let _ = rustix::process::kill_process(init, rustix::process::Signal::CONT);
        if child_changes.recv().await.is_none() {
            return;
        }
    }
}

fn reapers(trees: &[TreeId]) -> Option<Vec<Pid>> {
    trees.iter().map(|tree| Pid::from_raw(*tree)).collect()
}
