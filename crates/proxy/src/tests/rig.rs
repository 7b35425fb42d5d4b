//! A proxy on a made-up network: whatever it dials, it reaches the test's own loopback listener.

use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{LocalSet, spawn_local};

use crate::network::Network;
use crate::server::serve_on;
use crate::{Blocked, Gate, HostRule, Target, Upstream};

#[derive(Default)]
pub struct Policy {
    pub rules: RefCell<Vec<HostRule>>,
    pub upstream: RefCell<Upstream>,
    pub refused: RefCell<Vec<(SocketAddr, String)>>,
}

impl Gate for Policy {
    fn rules(&self, _: SocketAddr) -> Vec<HostRule> {
        self.rules.borrow().clone()
    }

    fn upstream(&self) -> Upstream {
        self.upstream.borrow().clone()
    }

    fn may_look_up(&self, _: &Target) -> bool {
        false
    }

    async fn connect_inside(&self, _: SocketAddr) -> Option<TcpStream> {
        None
    }

    async fn ask(&self, client: SocketAddr, blocked: &Blocked) -> bool {
        self.refused
            .borrow_mut()
            .extend(blocked.rules.iter().map(|rule| (client, rule.to_string())));
        false
    }
}

pub struct Rig {
    pub policy: Rc<Policy>,
    pub resolved: RefCell<Vec<String>>,
    pub dialled: RefCell<Vec<String>>,
    proxy: SocketAddr,
    far_end: TcpListener,
}

impl Network for Rig {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.resolved.borrow_mut().push(name.into());
        let addresses: &[&str] = match name {
            "a.test" => &["203.0.113.1"],
            "b.test" => &["203.0.113.2"],
            "private.test" => &["10.0.0.5"],
            "mixed.test" => &["10.0.0.5", "203.0.113.1"],
            "loop.test" => &["::ffff:127.0.0.1"],
            "own.test" => &["203.0.113.99"],
            "flaky.test" => &["203.0.113.40", "203.0.113.41", "203.0.113.1"],
            "proxy.test" => &["10.0.0.8"],
            _ => return Err(io::Error::other("no such name")),
        };
        Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.dialled.borrow_mut().push(address.to_string());
        match address.ip().to_string().as_str() {
            "203.0.113.40" => std::future::pending().await,
            "203.0.113.41" => Err(io::ErrorKind::ConnectionRefused.into()),
            _ => TcpStream::connect(self.far_end.local_addr()?).await,
        }
    }

    fn own_addresses(&self) -> io::Result<Vec<IpAddr>> {
        Ok(vec!["203.0.113.99".parse().unwrap()])
    }
}

impl Rig {
    pub async fn start(rules: &[&str]) -> Rc<Self> {
        let (listener, proxy) = listen().await;
        let (far_end, _) = listen().await;
        let rig = Rc::new(Self {
            policy: Rc::default(),
            resolved: RefCell::default(),
            dialled: RefCell::default(),
            proxy,
            far_end,
        });
        rules.iter().for_each(|rule| rig.allow(rule));
        spawn_local(serve_on(listener, rig.policy.clone(), rig.clone()));
        rig
    }

    pub fn allow(&self, rule: &str) {
        self.policy.rules.borrow_mut().push(rule.parse().unwrap());
    }

    pub fn refused(&self) -> Vec<String> {
        self.policy.refused.take().into_iter().map(|(_, rule)| rule).collect()
    }

    pub async fn client(&self, sends: impl AsRef<[u8]>) -> Peer {
        Peer::connect(self.proxy, sends).await
    }

    pub async fn tunnel(&self, authority: &str) -> Peer {
        self.client(format!("CONNECT {authority} HTTP/1.1\r\n\r\n")).await
    }

    pub async fn server(&self) -> Peer {
        Peer(self.far_end.accept().await.unwrap().0)
    }
}

pub const ESTABLISHED: &str = "HTTP/1.1 200 Connection established\r\n\r\n";

pub struct Peer(pub TcpStream);

impl Peer {
    pub async fn connect(address: SocketAddr, sends: impl AsRef<[u8]>) -> Self {
        let mut peer = Self(TcpStream::connect(address).await.unwrap());
        peer.send(sends).await;
        peer
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
    }

    pub async fn finish(&mut self, bytes: impl AsRef<[u8]>) {
        self.send(bytes).await;
        self.0.shutdown().await.unwrap();
    }

    pub async fn expect(&mut self, bytes: impl AsRef<[u8]>) {
        let mut received = vec![0; bytes.as_ref().len()];
        self.0.read_exact(&mut received).await.unwrap();
        assert_eq!(received.escape_ascii().to_string(), bytes.as_ref().escape_ascii().to_string());
    }

    pub async fn rest(&mut self) -> String {
        let mut text = String::new();
        self.0.read_to_string(&mut text).await.unwrap();
        text
    }
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub fn run(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    LocalSet::new()
        .block_on(&runtime, async { tokio::time::timeout(Duration::from_secs(90), test).await })
        .expect("the test hung");
}
