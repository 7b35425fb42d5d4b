//! A session's ways out and in: its proxy, forwarded loopback ports, and published ports.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::rc::Rc;

use runward_protocol::{PublishedPort, SandboxLevel};
use runward_proxy::{Blocked, Gate, HostRule, Target, Upstream};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, spawn_local};

use super::Shared;
use crate::{NetworkRules, NetworkState};

/// On the session's own loopback. It is below the range that the kernel hands out, and no well-known program uses it.
const PROXY_PORT: u16 = 19_128;
const AGENT_SOCKET: &str = "ssh-agent";
const BACKLOG: u32 = 256;

#[derive(Default)]
pub struct Network {
    pub rules: RefCell<NetworkRules>,
    pub proxy: Cell<Option<SocketAddr>>,
    /// Locked while it is brought up to date.
    forwarded: tokio::sync::Mutex<HashMap<SocketAddr, JoinHandle<()>>>,
    /// The hosts that are open to one job alone, by its id.
    job_hosts: RefCell<HashMap<String, Vec<HostRule>>>,
    ssh_agent: RefCell<Option<JoinHandle<()>>>,
    published: RefCell<Vec<(PublishedPort, JoinHandle<()>)>>,
}

impl Gate for Shared {
    fn rules(&self, client: SocketAddr) -> Vec<HostRule> {
        let has_job_hosts = !self.network.job_hosts.borrow().is_empty();
        self.rules_of(has_job_hosts.then(|| self.owner_of(client)).flatten().as_deref())
    }

    fn upstream(&self) -> Upstream {
        self.network.rules.borrow().upstream.clone()
    }

    fn may_look_up(&self, target: &Target) -> bool {
        let (hosts, rules) = (
            std::fs::read_to_string("/etc/hosts").unwrap_or_default(),
            self.network.rules.borrow(),
        );
        let local =
            hosts.lines().flat_map(|line| line.split('#').take(1)).flat_map(str::split_whitespace);
        local
            .chain(rules.mirrors.iter().map(String::as_str))
            .any(|name| Some(name) == target.name())
    }

    async fn connect_inside(&self, address: SocketAddr) -> Option<TcpStream> {
        if self.setup.profile.has_own_network() {
            return self
                .inside
                .tcp_socket(address.is_ipv6())
                .await
                .ok()?
                .connect(address)
                .await
                .ok();
        }
        self.sandbox.broker().ok().filter(|broker| broker.has_server_at(address))?;
        TcpStream::connect(address).await.ok()
    }

    async fn ask(&self, client: SocketAddr, blocked: &Blocked) -> bool {
        let Some(job_id) = self.owner_of(client) else { return false };
        self.ask_owner(&job_id, blocked).await
    }
}

impl Shared {
    pub(super) fn rules_of(&self, job_id: Option<&str>) -> Vec<HostRule> {
        let job_hosts = self.network.job_hosts.borrow();
        let own = job_id.and_then(|job_id| job_hosts.get(job_id));
        self.network.rules.borrow().allow.iter().chain(own.into_iter().flatten()).cloned().collect()
    }

    /// Where commands find the SSH agent, if it is lent.
    pub(super) fn ssh_agent_inside(&self) -> Option<PathBuf> {
        self.network.ssh_agent.borrow().as_ref()?;
        match self.setup.profile.level {
            SandboxLevel::None => self.network.rules.borrow().ssh_agent.clone(),
            _ => Some(self.setup.profile.lent_inside().join(AGENT_SOCKET)),
        }
    }

    pub(super) async fn start_network(self: &Rc<Self>) -> io::Result<()> {
        if !self.setup.profile.needs_proxy() || !self.inside.is_usable() {
            return Ok(());
        }
        let listener = match self.setup.profile.has_own_network() {
            true => self.listen_inside((Ipv4Addr::LOCALHOST, PROXY_PORT).into()).await?,
            false => {
                let port = self.setup.profile.proxy_port.unwrap_or(0);
                TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?
            }
        };
        self.network.proxy.set(Some(listener.local_addr()?));
        self.open_loopback_ports().await;
        spawn_local(runward_proxy::serve(listener, Rc::clone(self)));
        Ok(())
    }

    pub(super) async fn apply_network(self: &Rc<Self>, rules: NetworkRules) -> NetworkState {
        let (wanted_ports, agent) = (rules.publish.clone(), rules.ssh_agent.clone());
        for (job_id, hosts) in &rules.job_hosts {
            if self.registry.borrow().open_jobs().any(|open| open == job_id) {
                self.network.job_hosts.borrow_mut().insert(job_id.clone(), hosts.clone());
            }
        }
        if self.network.rules.replace(rules).ssh_agent != agent {
            let relay = agent.and_then(|agent| {
                self.inside.lend_ssh_agent(agent, &self.setup.profile.lent_dir(), AGENT_SOCKET).ok()
            });
            self.network.ssh_agent.replace(relay).inspect(|earlier| earlier.abort());
        }
        let unforwarded = self.open_loopback_ports().await;
        self.waits.rules_changed.notify_waiters();
        let is_closed =
            |(open, _): &mut (PublishedPort, _)| wanted_ports.iter().all(|it| it.port != open.port);
        let closed: Vec<_> =
            self.network.published.borrow_mut().extract_if(.., is_closed).collect();
        for (_, relay) in closed {
            end(relay).await;
        }
        for port in wanted_ports.into_iter().filter(|_| self.setup.profile.has_own_network()) {
            let _ = self.publish(port).await;
        }
        let published = self.network.published.borrow().iter().map(|(port, _)| *port).collect();
        NetworkState { published, unforwarded }
    }

    /// With no hosts, it closes the job's own again.
    pub(super) async fn open_to_job(&self, job_id: &str, hosts: &[HostRule]) {
        let earlier = match hosts {
            [] => self.network.job_hosts.borrow_mut().remove(job_id),
            _ => self.network.job_hosts.borrow_mut().insert(job_id.to_owned(), hosts.to_vec()),
        };
        if earlier.is_some() || !hosts.is_empty() {
            self.open_loopback_ports().await;
        }
    }

    /// Returns those that a process of the session is itself using. The loopback is the whole session's, so a port that
    /// is open to one job is open to its neighbours for as long.
    pub(super) async fn open_loopback_ports(&self) -> Vec<u16> {
        let mut forwarded = self.network.forwarded.lock().await;
        let of_jobs: Vec<HostRule> =
            self.network.job_hosts.borrow().values().flatten().cloned().collect();
        let loopback: Vec<SocketAddr> = self
            .network
            .rules
            .borrow()
            .allow
            .iter()
            .chain(&of_jobs)
            .filter_map(HostRule::loopback)
            .flatten()
            .collect();
        for (_, relay) in forwarded.extract_if(|address, _| !loopback.contains(address)) {
            end(relay).await;
        }
        let mut unforwarded = Vec::new();
        for &address in loopback.iter().filter(|_| self.setup.profile.has_own_network()) {
            if forwarded.contains_key(&address) {
                continue;
            }
            // This makes the port on the host's loopback appear on the session's.
            match self.listen_inside(address).await {
                Ok(listener) => {
                    let relay = runward_proxy::relay(listener, move || TcpStream::connect(address));
                    forwarded.insert(address, spawn_local(relay));
                }
                Err(error) => unforwarded
                    .extend((error.kind() == io::ErrorKind::AddrInUse).then_some(address.port())),
            }
        }
        self.sandbox.state().open_addresses =
            loopback.into_iter().chain(self.network.proxy.get()).collect();
        unforwarded
    }

    async fn listen_inside(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.inside.tcp_socket(address.is_ipv6()).await?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    async fn publish(
        self: &Rc<Self>,
        PublishedPort { port, host_port }: PublishedPort,
    ) -> io::Result<()> {
        if self.network.published.borrow().iter().any(|(published, _)| published.port == port) {
            return Ok(());
        }
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, host_port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        let (shared, host_port) = (Rc::clone(self), listener.local_addr()?.port());
        let relay =
            runward_proxy::relay(listener, move || Rc::clone(&shared).connect_to_port(port));
        self.network
            .published
            .borrow_mut()
            .push((PublishedPort { port, host_port }, spawn_local(relay)));
        Ok(())
    }

    /// A server that binds `localhost` may be on either address.
    async fn connect_to_port(self: Rc<Self>, port: u16) -> io::Result<TcpStream> {
        match self.inside.tcp_socket(false).await?.connect((Ipv4Addr::LOCALHOST, port).into()).await
        {
            Err(_) => {
                self.inside
                    .tcp_socket(true)
                    .await?
                    .connect((Ipv6Addr::LOCALHOST, port).into())
                    .await
            }
            connected => connected,
        }
    }

    /// The job that has the client's end of a connection to the proxy.
    fn owner_of(&self, client: SocketAddr) -> Option<String> {
        let (jobs, trees) = self.registry.borrow().trees();
        let holder =
            if trees.len() > 1 { self.inside.holder_of_port(client.port(), &trees)? } else { 0 };
        jobs.into_iter().nth(holder)
    }
}

/// Its port is free when this returns.
async fn end(relay: JoinHandle<()>) {
    relay.abort();
    let _ = relay.await;
}
