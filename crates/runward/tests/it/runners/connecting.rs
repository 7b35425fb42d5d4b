//! TLS, proxies, and the fall back to polling.
//!
//! `0.0.0.0` stands for another machine: it is not a loopback address, yet a connection to it stays on this one.

use std::fs;

use serde_json::{Value, json};

use super::relay::{Mode, Relay};
use super::site::{NAME, Runner, Way, runners, token};
use crate::harness::{Api, Server, text, wait_until};

super::each_way!(by_websocket = WebSocket, by_polling = Polling; [
    tls_needs_a_trusted_certificate,
    another_machine_is_reached_through_the_proxy,
]);

/// The server, the owner at its plain loopback address, and its certificate's file.
fn secured() -> (Server, Api, String) {
    let builder = Server::builder();
    let root = builder.host.root.clone();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "0.0.0.0".into()]).unwrap();
    fs::write(root.join("own.crt"), made.cert.pem()).unwrap();
    fs::write(root.join("own.key"), made.signing_key.serialize_pem()).unwrap();
    let server = builder.args(&["--tls-cert", "../own.crt", "--tls-key", "../own.key"]).start();
    let announced = fs::read(server.host.state.join("server.json")).unwrap();
    let announced: Value = serde_json::from_slice(&announced).unwrap();
    let owner = Api::new(text(&announced, "local_url"), &server.owner_api.token);
    (server, owner, root.join("own.crt").display().to_string())
}

#[track_caller]
fn assert_works(runner: &mut Runner, api: &Api) {
    runner.await_log("joined");
    wait_until("the runner to be online", || runners(api)[0]["online"] == true);
    assert_eq!(api.in_new_session(json!({"runner": NAME})).stdout("echo hi"), "hi\n");
}

fn tls_needs_a_trusted_certificate(way: Way) {
    let (server, owner, certificate) = secured();
    let token = token(&server, &[NAME, "--runner"]);
    let mut doubting = Runner::start_with(&server.url, NAME, &token, |host, command| {
        let other = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        fs::write(host.root.join("other.crt"), other.cert.pem()).unwrap();
        command.args(way.args()).args(["--ca-cert", "../other.crt"]);
    });
    doubting.await_log("invalid peer certificate");
    assert_eq!(runners(&owner).len(), 0);
    let args = [&way.args()[..], &["--ca-cert", &certificate]].concat();
    assert_works(&mut Runner::start(&server.url, NAME, &token, &args), &owner);
}

fn another_machine_is_reached_through_the_proxy(way: Way) {
    let (server, owner, certificate) = secured();
    let (proxy, token) = (Relay::to(&server.url), token(&server, &[NAME, "--runner"]));
    proxy.set(Mode::Proxy);
    let url = server.url.replace("127.0.0.1", "0.0.0.0");
    let mut runner = Runner::start_with(&url, NAME, &token, |_, command| {
        command.args(way.args()).env("https_proxy", proxy.url.replace("//", "//user:pass@"));
        // The system's roots.
        command.env("SSL_CERT_FILE", certificate);
    });
    assert_works(&mut runner, &owner);
    assert!(proxy.has_carried_anything());
}

#[test]
fn plain_http_to_another_machine_is_refused() {
    let server = Server::start();
    let (relay, token) = (Relay::to(&server.url), token(&server, &[NAME, "--runner"]));
    let url = relay.url.replace("127.0.0.1", "0.0.0.0");
    Runner::start(&url, NAME, &token, &[]).assert_fails_saying("unencrypted");
    assert!(!relay.has_carried_anything());
}

#[test]
fn auto_polls_only_where_upgrades_are_refused() {
    let server = Server::start();
    let (relay, token) = (Relay::to(&server.url), token(&server, &[NAME, "--runner"]));
    Runner::start(&relay.url, NAME, &token, &[]).await_log("transport=\"websocket\"");
    relay.set(Mode::RefusingUpgrades);
    Runner::start(&relay.url, NAME, &token, &Way::WebSocket.args()).await_log("403 Forbidden");
    let mut runner = Runner::start(&relay.url, NAME, &token, &[]);
    runner.await_log("transport=\"poll\"");
    assert_works(&mut runner, &server);
}
