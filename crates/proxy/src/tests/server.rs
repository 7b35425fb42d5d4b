use std::rc::Rc;

use tokio::net::TcpStream;
use tokio::task::spawn_local;

use super::rig::{ESTABLISHED, Peer, Policy, Rig, listen, run};
use crate::connection::HEAD_TIME;
use crate::server::MAX_CONNECTIONS;
use crate::{relay, serve};

#[test]
fn the_real_network_reaches_a_listed_loopback_port() {
    run(async {
        let ((listener, proxy), (origin, address)) = (listen().await, listen().await);
        let policy = Rc::new(Policy::default());
        spawn_local(serve(listener, policy.clone()));
        let request = format!("CONNECT {address} HTTP/1.1\r\n\r\nhello");
        Peer::connect(proxy, &request).await.expect("HTTP/1.1 403 ").await;
        policy.rules.borrow_mut().push(address.to_string().parse().unwrap());
        let mut client = Peer::connect(proxy, &request).await;
        client.expect(ESTABLISHED).await;
        Peer(origin.accept().await.unwrap().0).expect("hello").await;
    });
}

#[test]
fn finished_connections_free_their_places() {
    run(async {
        let rig = Rig::start(&[]).await;
        for _ in 0..MAX_CONNECTIONS + 10 {
            rig.tunnel("a.test:443").await.expect("HTTP/1.1 403 ").await;
        }
    });
}

#[test]
fn a_client_that_stalls_is_dropped() {
    run(async {
        let rig = Rig::start(&[]).await;
        let mut client = rig.client([5, 1, 0]).await;
        client.expect([5, 0]).await;
        tokio::time::pause();
        tokio::time::advance(HEAD_TIME).await;
        tokio::time::resume();
        assert_eq!(client.rest().await, "");
    });
}

#[test]
fn a_relay_half_closes_and_ends_its_connections_when_dropped() {
    run(async {
        let ((listener, front), (origin, back)) = (listen().await, listen().await);
        let relay = spawn_local(relay(listener, move || TcpStream::connect(back)));
        let mut client = Peer::connect(front, "").await;
        client.finish("question").await;
        let mut server = Peer(origin.accept().await.unwrap().0);
        assert_eq!(server.rest().await, "question");
        server.send("answer").await;
        client.expect("answer").await;
        relay.abort();
        assert_eq!(client.rest().await, "");
    });
}
