//! A session's ways out and in: its proxy, forwarded loopback ports, and published ports.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use runward_protocol::{Env, PublishedPort};
use runward_proxy::{Gate, HostRule, Upstream};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, spawn_local};

use super::Shared;
use crate::{NetworkRules, NetworkState};

/// On the session's own loopback. It is below the range that the kernel hands out, and no well-known program uses it.
const PROXY_PORT: u16 = 19_128;
const BACKLOG: u32 = 256;
const MAX_BLOCKED_HOSTS: usize = 16;

#[derive(Default)]
pub struct Network {
    rules: RefCell<NetworkRules>,
    proxy: RefCell<Option<SocketAddr>>,
    forwarded: RefCell<HashMap<SocketAddr, JoinHandle<()>>>,
    published: RefCell<Vec<PublishedPort>>,
    /// Where the loopback is the host's: the addresses there that commands may connect to.
    open_addresses: Arc<Mutex<Vec<SocketAddr>>>,
}

impl Network {
    /// The variables that lead ordinary tools to the proxy.
    pub fn add_env(&self, env: &mut Env) {
        let Some(proxy) = *self.proxy.borrow() else { return };
        // A SOCKS address in ALL_PROXY stops Python's httpx from starting unless an extra package is installed.
        let through_proxy = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
            .map(|name| (name, format!("http://{proxy}")));
        let others = [
            ("NO_PROXY", "localhost,127.0.0.1,::1".into()),
            ("SOCKS_PROXY", format!("socks5h://{proxy}")),
        ];
        for (name, value) in through_proxy.into_iter().chain(others) {
            env.entry(name.to_lowercase()).or_insert_with(|| value.clone());
            env.entry(name.to_owned()).or_insert(value);
        }
    }
}

impl Gate for Shared {
    fn rules(&self, _: SocketAddr) -> Vec<HostRule> {
        self.network.rules.borrow().allow.clone()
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
    pub(super) async fn start_network(
        self: &Rc<Self>,
        socket_requests: Option<OwnedFd>,
    ) -> io::Result<()> {
        if let Some(requests) = socket_requests {
            let open = Arc::clone(&self.network.open_addresses);
            let is_open = move |address| {
                open.lock().unwrap_or_else(PoisonError::into_inner).contains(&address)
            };
            runward_sandbox::landlock::serve_sockets(requests, is_open);
        }
        if !self.setup.profile.needs_proxy() || self.inside.proc().is_none() {
            return Ok(());
        }
        let listener = match self.setup.profile.has_own_network() {
            true => self.listen_inside((Ipv4Addr::LOCALHOST, PROXY_PORT).into()).await?,
            false => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        self.network.proxy.replace(Some(listener.local_addr()?));
        spawn_local(runward_proxy::serve(listener, Rc::clone(self)));
        Ok(())
    }

    pub(super) async fn apply_network(self: &Rc<Self>, rules: NetworkRules) -> NetworkState {
        let loopback: Vec<SocketAddr> =
            rules.allow.iter().filter_map(HostRule::loopback).flatten().collect();
        let wanted_ports = rules.publish.clone();
        self.network.rules.replace(rules);
        let open = loopback.iter().copied().chain(*self.network.proxy.borrow()).collect();
        *self.network.open_addresses.lock().unwrap_or_else(PoisonError::into_inner) = open;

        let mut unforwarded = Vec::new();
        if self.setup.profile.has_own_network() {
            self.network
                .forwarded
                .borrow_mut()
                .extract_if(|address, _| !loopback.contains(address))
                .for_each(|(_, relay)| relay.abort());
            for address in loopback {
                if self
                    .forward(address)
                    .await
                    .is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
                {
                    unforwarded.push(address.port());
                }
            }
            for port in wanted_ports {
                let _ = self.publish(port).await;
            }
        }
        NetworkState { published: self.network.published.borrow().clone(), unforwarded }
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
        let mut jobs = self.registry.borrow().reapers();
        if jobs.len() > 1 {
            let proc = self.inside.proc()?;
            let mut sockets = proc.tcp_sockets(jobs[0].1);
            sockets.retain(|socket| socket.local_port == client.port());
            let mut processes = proc.snapshot(|_| false);
            jobs.retain(|(_, reaper)| {
                let held = proc.socket_inodes(&processes.take_descendants(*reaper));
                sockets.iter().any(|socket| held.contains(&socket.inode))
            });
        }
        jobs.pop().map(|(job_id, _)| job_id)
    }
}
