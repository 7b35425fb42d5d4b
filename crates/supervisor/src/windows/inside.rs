//! The service's handle on its jobs' processes. There is no sandbox, so they share the host's network.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use runward_sandbox::{Amendments, Broker};
use tokio::net::TcpSocket;
use tokio::task::JoinHandle;

use super::process::Process;
use super::reaper::{Reaper, Trees};
use crate::Setup;
use crate::orders::TreeId;

pub struct Inside {
    setup: Arc<Setup>,
    trees: Trees,
}

impl Inside {
    pub(super) fn new(setup: &Setup) -> Self {
        Self { setup: setup.clone().into(), trees: Trees::default() }
    }

    pub fn is_usable(&self) -> bool {
        true
    }

    /// A supervisor's Job Objects end with it, so none leaves a process behind.
    pub fn kill_strays(&self) {}

    pub fn open_channel(
        &self,
        socket: super::Socket,
        first: &impl serde::Serialize,
    ) -> crate::channel::Channel {
        let mut channel = crate::channel::Channel::new(socket);
        channel.send_later(first, &[]);
        channel
    }

    pub async fn new_reaper(&self) -> io::Result<Reaper> {
        Ok(Reaper::start(Arc::clone(&self.setup), Rc::clone(&self.trees)))
    }

    pub fn measure(&self, trees: &[TreeId]) -> Option<Vec<Usage<'_>>> {
        let known = self.trees.borrow();
        let usage = |tree| {
            let job = known.get(tree);
            let processes = job.map(|job| job.processes()).unwrap_or_default();
            let written_bytes = job.map_or(0, |job| job.written_bytes());
            Usage { processes, written_bytes, _inside: self }
        };
        Some(trees.iter().map(usage).collect())
    }

    /// Windows refuses memory, and kills nothing for it.
    pub fn has_new_memory_kill(&self) -> bool {
        false
    }

    pub async fn tcp_socket(&self, ipv6: bool) -> io::Result<TcpSocket> {
        if ipv6 { TcpSocket::new_v6() } else { TcpSocket::new_v4() }
    }

    /// There is no sandbox to amend.
    pub async fn amend(&self, _: &Broker, _: &Amendments, _: bool) -> io::Result<bool> {
        Ok(false)
    }

    pub async fn renew_spawner(&self, _: &Broker) -> io::Result<()> {
        Ok(())
    }

    /// Only a sandbox's proxy asks.
    pub fn holder_of_port(&self, _: u16, _: &[TreeId]) -> Option<usize> {
        None
    }

    pub fn lend_ssh_agent(&self, _: PathBuf, _: &Path, _: &str) -> io::Result<JoinHandle<()>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Windows does not ask a process without a console or a window to end.
    pub async fn told_to_end(&self) {
        std::future::pending().await
    }

    /// There is no init to lose.
    pub async fn gone(&self) {
        std::future::pending().await
    }
}

/// One tree at one moment.
pub struct Usage<'a> {
    processes: Vec<Process>,
    written_bytes: u64,
    _inside: &'a Inside,
}

impl Usage<'_> {
    pub fn processes(&self) -> u64 {
        self.processes.len() as u64
    }

    pub fn resident_bytes(&self) -> u64 {
        self.processes.iter().map(|process| process.memory_bytes().0).sum()
    }

    pub fn own_bytes(&self) -> u64 {
        self.processes.iter().map(|process| process.memory_bytes().1).sum()
    }

    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }
}
