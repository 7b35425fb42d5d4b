//! Pools, with a real Nomad agent and without one.

mod cluster;
mod nomad;

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};

use rustix::net::{self, AddressFamily, SocketType};
use serde_json::{Value, json};

use crate::harness::{Api, Host, Server, text};

/// Asks for a session in `pool`, which must fail in this way and say these words.
#[track_caller]
fn assert_refused(api: &Api, pool: &str, (status, kind): (u16, &str), words: &[&str]) -> Value {
    let error = api.post("/api/v1/sessions", json!({"pool": pool})).error(status, kind);
    assert!(words.iter().all(|word| text(&error, "message").contains(word)), "{error}");
    error
}

#[test]
fn an_unreachable_nomad_is_a_clear_error_and_leaves_no_session() {
    // One port is ours but takes no connections; the other takes them and never answers.
    let closed = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    net::bind(&closed, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0)).unwrap();
    let closed_at = SocketAddrV4::try_from(net::getsockname(&closed).unwrap()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "pools.closed = {{ address = 'http://{closed_at}', max_runners = 1 }}
         pools.silent = {{ address = 'http://{}' }}",
        silent.local_addr().unwrap()
    );
    let server = Server::builder().config(&config).start();

    // The second would be over the limit if the first had kept its place.
    for _ in 0..2 {
        let words = ["cannot reach Nomad", &closed_at.to_string(), "refused"];
        assert_refused(&server, "closed", (503, "runner_offline"), &words);
    }
    assert_refused(&server, "silent", (503, "runner_offline"), &["no answer within"]);
    let sessions = server.owner_api.request("GET", "/api/v1/sessions").ok();
    assert_eq!(sessions["sessions"].as_array().unwrap().len(), 1, "{sessions}");
    assert_eq!(server.stdout("echo local"), "local\n");
}

#[test]
fn requests_that_no_runner_could_grant_are_refused_before_nomad_is_asked() {
    let nomad = TcpListener::bind("127.0.0.1:0").unwrap();
    let common =
        format!("address = 'http://{}', token_from_env = 'UNSET'", nomad.local_addr().unwrap());
    let config = format!(
        "pools.ours = {{ {common} }}
         pools.theirs = {{ {common}, tenants = ['other'] }}"
    );
    let server = Server::builder().config(&config).start();

    for pool in ["absent", "theirs"] {
        let error = assert_refused(&server, pool, (404, "not_found"), &[pool]);
        assert_eq!(error["suggestion"], "Use one of: ours.");
    }
    let create = |api: &Api, fields| api.post("/api/v1/sessions", fields);
    create(&server, json!({"pool": "ours", "runner": "a"})).error(400, "invalid_arguments");
    create(&server.owner_api, json!({"pool": "ours", "workspace": server.host.workspace}))
        .error(400, "invalid_arguments");
    create(&server, json!({"pool": "ours", "tenant": "other"})).error(403, "forbidden");
    assert_refused(&server, "ours", (422, "capability_unavailable"), &["UNSET"]);

    nomad.set_nonblocking(true).unwrap();
    assert!(nomad.accept().is_err(), "Nomad was asked");
}

#[test]
fn a_bad_setting_stops_the_start() {
    for (setting, complaint) in [
        ("server_url = 'http://runward.example.com'", "needs https://"),
        ("server_url = 'http://127.0.0.1:80@runward.example.com'", "needs https://"),
        ("address = 'nomad'", "expected an http"),
        ("runner_config = 'colour = 1'", "unknown field `colour`"),
        ("memory_mib = 0", "nonzero"),
    ] {
        let host = Host::new();
        // Without its token, a pool that did start would send nothing.
        let config = format!("[pools.a]\ntoken_from_env = 'UNSET'\n{setting}\n");
        std::fs::write(&host.config, config).unwrap();
        let mut serve = host.program("timeout");
        let output = serve.args(["60", crate::harness::RUNWARD, "serve"]).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains("line 3") && stderr.contains(complaint), "{setting}: {stderr}");
        assert!(!output.status.success());
    }
}
