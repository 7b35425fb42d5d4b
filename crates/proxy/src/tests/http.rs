use super::rig::{ESTABLISHED, Rig, run};

const SECOND_REQUEST: &str = "GET http://b.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n";

#[test]
fn a_tunnel_keeps_early_bytes_and_half_closes() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let mut client = rig.client("").await;
        client.finish("CONNECT a.test:443 HTTP/1.1\r\n\r\nhello").await;
        let mut server = rig.server().await;
        assert_eq!(server.rest().await, "hello");
        server.finish("bye").await;
        assert_eq!(client.rest().await, format!("{ESTABLISHED}bye"));
    });
}

#[test]
fn heads_are_rewritten_for_the_next_hop() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let mut client = rig
            .client("GET http://b.test@A.test:81?q HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: x\r\n\
                     Connection: keep-alive, X-Hop\r\nX-Hop: 1\r\nAccept: */*\r\n\r\n")
            .await;
        let mut server = rig.server().await;
        server
            .expect(
                "GET /?q HTTP/1.1\r\nHost: a.test:81\r\nAccept: */*\r\nConnection: close\r\n\r\n",
            )
            .await;
        server
            .finish("HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nContent-Length: 2\r\n\r\nhi")
            .await;
        assert_eq!(
            client.rest().await,
            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi"
        );
    });
}

#[test]
fn a_second_request_never_follows_the_first() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        for (sent, passed_on) in [
            ("\r\n", "Connection: close\r\n\r\n"),
            (
                "Connection: content-length\r\nContent-Length: 2\r\n\r\nhi",
                "Content-Length: 2\r\nConnection: close\r\n\r\nhi",
            ),
            (
                "Transfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nHost: b.test\r\n\r\n",
                "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
            ),
            ("Upgrade: websocket\r\n\r\n", "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"),
        ] {
            let mut client =
                rig.client(format!("POST http://a.test/ HTTP/1.1\r\n{sent}{SECOND_REQUEST}")).await;
            let mut server = rig.server().await;
            server.expect(format!("POST / HTTP/1.1\r\nHost: a.test\r\n{passed_on}")).await;
            server.finish("HTTP/1.1 204 No Content\r\n\r\n").await;
            assert_eq!(client.rest().await, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
            assert_eq!(server.rest().await, "");
        }
    });
}

#[test]
fn bodies_stream_both_ways_after_an_interim_response() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let mut client =
            rig.client("PUT http://a.test/ HTTP/1.1\r\nContent-Length: 9000000000\r\n\r\n").await;
        let mut server = rig.server().await;
        server.expect("PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 9000000000\r\nConnection: close\r\n\r\n").await;
        server.send("HTTP/1.1 100 Continue\r\n\r\n").await;
        client.expect("HTTP/1.1 100 Continue\r\n\r\n").await;
        let part = "x".repeat(1 << 20);
        tokio::join!(client.send(&part), server.expect(&part));
        server.send("HTTP/1.1 200 OK\r\n\r\nso far").await;
        client.expect("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nso far").await;
    });
}

#[test]
fn a_websocket_upgrade_becomes_a_tunnel() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
        let mut client = rig.client(format!("GET http://a.test/ws HTTP/1.1\r\n{upgrade}")).await;
        let mut server = rig.server().await;
        server.expect(format!("GET /ws HTTP/1.1\r\nHost: a.test\r\n{upgrade}")).await;
        let consent = format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}ping");
        server.send(&consent).await;
        client.expect(&consent).await;
        client.send("pong").await;
        server.expect("pong").await;
    });
}

#[test]
fn bad_requests_go_nowhere() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let post = "POST http://a.test/ HTTP/1.1\r\n";
        for head in [
            String::new(),
            "GET / HTTP/1.1\r\nHost: a.test\r\n".into(),
            "GET https://a.test/ HTTP/1.1\r\n".into(),
            "CONNECT a.test HTTP/1.1\r\n".into(),
            "CONNECT $(id).test:443 HTTP/1.1\r\n".into(),
            format!("{post}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"),
            format!("{post}Content-Length: 1\r\nContent-Length: 2\r\n"),
            format!("{post}X: {}\r\n", "x".repeat(70_000)),
        ] {
            rig.client(head + "\r\n").await.expect("HTTP/1.1 400 ").await;
        }
        assert!(rig.dialled.take().is_empty() && rig.refused().is_empty());
    });
}

#[test]
fn a_server_that_hangs_up_is_a_bad_gateway() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let mut client = rig.client("GET http://a.test/ HTTP/1.1\r\n\r\n").await;
        let mut server = rig.server().await;
        server.finish("").await;
        client.expect("HTTP/1.1 502 ").await;
    });
}
