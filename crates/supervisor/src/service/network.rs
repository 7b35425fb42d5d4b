//! A session's ways out and in: its proxy, forwarded loopback ports, and published ports.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use runward_protocol::{Env, PublishedPort, SandboxLevel};
use runward_proxy::{Gate, HostRule, Upstream};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, spawn_local};

use super::Shared;
use crate::{NetworkRules, NetworkState};

/// On the session's own loopback. It is below the range that the kernel hands out, and no well-known program uses it.
const PROXY_PORT: u16 = 19_128;
const AGENT_SOCKET: &str = "ssh-agent";
const BACKLOG: u32 = 256;
const MAX_BLOCKED_HOSTS: usize = 16;

#[derive(Default)]
pub struct Network {
    rules: RefCell<NetworkRules>,
    proxy: RefCell<Option<SocketAddr>>,
    forwarded: RefCell<HashMap<SocketAddr, JoinHandle<()>>>,
    /// The hosts that are open to one job alone, by its id.
    job_hosts: RefCell<HashMap<String, Vec<HostRule>>>,
    ssh_agent: RefCell<Option<JoinHandle<()>>>,
    published: RefCell<Vec<PublishedPort>>,
    /// Where the loopback is the host's: the addresses there that commands may connect to.
    open_addresses: Arc<Mutex<Vec<SocketAddr>>>,
}

impl Shared {
    /// The variables that lead ordinary tools to the proxy.
    pub(super) fn add_network_env(&self, env: &mut Env) {
        if self.network.ssh_agent.borrow().is_some() {
            let socket = self.setup.profile.lent_inside().join(AGENT_SOCKET);
            let own = self
                .network
                .rules
                .borrow()
                .ssh_agent
                .clone()
                .filter(|_| self.setup.profile.level == SandboxLevel::None);
            env.insert(
                "SSH_AUTH_SOCK".into(),
                own.unwrap_or(socket).to_string_lossy().into_owned(),
            );
        }
        let Some(proxy) = *self.network.proxy.borrow() else { return };
        // A SOCKS address in ALL_PROXY stops Python's httpx from starting unless an extra package is installed.
        let through_proxy = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
            .map(|name| (name, format!("http://{proxy}")));
        let others = [
            ("NO_PROXY", self.setup.profile.unproxied_hosts().into()),
            ("SOCKS_PROXY", format!("socks5h://{proxy}")),
        ];
        env.entry("NODE_USE_ENV_PROXY".into()).or_insert_with(|| "1".into());
        for (name, value) in through_proxy.into_iter().chain(others) {
            env.entry(name.to_lowercase()).or_insert_with(|| value.clone());
            env.entry(name.to_owned()).or_insert(value);
        }
    }
}

impl Gate for Shared {
    fn rules(&self, client: SocketAddr) -> Vec<HostRule> {
        let job_hosts = self.network.job_hosts.borrow();
        let own = (!job_hosts.is_empty()).then(|| job_hosts.get(&self.owner_of(client)?)).flatten();
        self.network.rules.borrow().allow.iter().chain(own.into_iter().flatten()).cloned().collect()
    }

    fn upstream(&self) -> Upstream {
        self.network.rules.borrow().upstream.clone()
    }

    fn refused(&self, client: SocketAddr, blocked: HostRule) {
        let Some(job_id) = self.owner_of(client) else { return };
        self.registry.borrow_mut().note_blocked(&job_id, &blocked.to_string(), MAX_BLOCKED_HOSTS);
    }
}

impl Shared {
    pub(super) async fn start_network(self: &Rc<Self>) -> io::Result<()> {
        let open = Arc::clone(&self.network.open_addresses);
        self.inside.serve_sockets(move |address| {
            open.lock().unwrap_or_else(PoisonError::into_inner).contains(&address)
        });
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
        self.network.proxy.replace(Some(listener.local_addr()?));
        spawn_local(runward_proxy::serve(listener, Rc::clone(self)));
        Ok(())
    }

    pub(super) async fn apply_network(self: &Rc<Self>, rules: NetworkRules) -> NetworkState {
        let (wanted_ports, agent) = (rules.publish.clone(), rules.ssh_agent.clone());
        if self.network.rules.replace(rules).ssh_agent != agent {
            let relay = agent.and_then(|agent| {
                self.inside.lend_ssh_agent(agent, &self.setup.profile.lent_dir(), AGENT_SOCKET).ok()
            });
            self.network.ssh_agent.replace(relay).inspect(|earlier| earlier.abort());
        }
        let unforwarded = self.open_loopback_ports().await;
        for port in wanted_ports.into_iter().filter(|_| self.setup.profile.has_own_network()) {
            let _ = self.publish(port).await;
        }
        NetworkState { published: self.network.published.borrow().clone(), unforwarded }
    }

    /// `None` closes them again.
    pub(super) async fn open_to_job(&self, job_id: &str, hosts: Option<Vec<HostRule>>) {
        match hosts {
            Some(hosts) => self.network.job_hosts.borrow_mut().insert(job_id.to_owned(), hosts),
            None => self.network.job_hosts.borrow_mut().remove(job_id),
        };
        self.open_loopback_ports().await;
    }

    /// Returns those that a process of the session is itself using. The loopback is the whole session's, so a port that
    /// is open to one job is open to its neighbours for as long.
    async fn open_loopback_ports(&self) -> Vec<u16> {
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
        let open = loopback.iter().copied().chain(*self.network.proxy.borrow()).collect();
        *self.network.open_addresses.lock().unwrap_or_else(PoisonError::into_inner) = open;
        let closed: Vec<_> = self
            .network
            .forwarded
            .borrow_mut()
            .extract_if(|address, _| !loopback.contains(address))
            .collect();
        for (_, relay) in closed {
            relay.abort();
            let _ = relay.await;
        }
        let mut unforwarded = Vec::new();
        for address in loopback.into_iter().filter(|_| self.setup.profile.has_own_network()) {
            if self
                .forward(address)
                .await
                .is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
            {
                unforwarded.push(address.port());
            }
        }
        unforwarded
    }

    async fn listen_inside(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.inside.tcp_socket(address.is_ipv6()).await?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    /// Makes a port on the host's loopback appear on the session's.
    async fn forward(&self, address: SocketAddr) -> io::Result<()> {
        if !self.network.forwarded.borrow().contains_key(&address) {
            let relay = runward_proxy::relay(self.listen_inside(address).await?, move || {
                TcpStream::connect(address)
            });
            self.network.forwarded.borrow_mut().insert(address, spawn_local(relay));
        }
        Ok(())
    }

    async fn publish(
        self: &Rc<Self>,
        PublishedPort { port, host_port }: PublishedPort,
    ) -> io::Result<()> {
        if self.network.published.borrow().iter().any(|published| published.port == port) {
            return Ok(());
        }
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, host_port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        self.network
            .published
            .borrow_mut()
            .push(PublishedPort { port, host_port: listener.local_addr()?.port() });
        let shared = Rc::clone(self);
        spawn_local(runward_proxy::relay(listener, move || {
            Rc::clone(&shared).connect_inside(port)
        }));
        Ok(())
    }

    /// A server that binds `localhost` may be on either address.
    async fn connect_inside(self: Rc<Self>, port: u16) -> io::Result<TcpStream> {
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
