//! Starting, restarting and stopping.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::wire::Reply;
use super::{RUN_SHELL, Wire};
use crate::harness::{GATE, Host, Server, assert_fields, wait_for};

pub fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// What `serve` says as it refuses to start.
pub fn refusal_to_start(host: &Host, args: &[&str]) -> String {
    let mut child = host.runward(&["serve"]).args(args).stderr(Stdio::piped()).spawn().unwrap();
    wait_for("the server to refuse", || child.try_wait().unwrap());
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success());
    assert!(!host.state.join("server.json").exists());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_state_is_private_whatever_the_umask() {
    let server = Server::builder().wrapper(&["sh", "-c", r#"umask 0; exec "$@""#, "sh"]).start();
    assert_eq!(mode(&server.host.state), 0o700);
    for name in ["token", "owner-token", "server.json"] {
        assert_eq!(mode(&server.host.state.join(name)), 0o600, "{name}");
    }
    assert_ne!(server.token, server.owner_api.token);
}

#[test]
fn tokens_outlast_a_restart_until_their_file_is_deleted() {
    let mut server = Server::start();
    let (agent, owner) = (server.token.clone(), server.owner_api.token.clone());
    let file = server.host.state.join("token");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();

    server.restart();
    assert_eq!((&server.token, &server.owner_api.token), (&agent, &owner));
    assert_eq!(mode(&file), 0o600);
    server.agent("GET /api/v1/sessions").ok();

    fs::remove_file(file).unwrap();
    server.restart();
    assert_eq!(server.owner_api.token, owner);
    let with_the_old = server.anonymous("GET /api/v1/sessions").token(&agent);
    with_the_old.send().refused(401, "unauthenticated", "token");
    server.agent("GET /api/v1/sessions").ok();
}

#[test]
fn a_weak_or_shared_token_stops_the_start() {
    let mut server = Server::start();
    server.end_with(Signal::TERM);
    for (token, cause) in
        [("short", "at least 16"), (&server.owner_api.token, "same as the owner's")]
    {
        fs::write(server.host.state.join("token"), token).unwrap();
        let said = refusal_to_start(&server.host, &[]);
        assert!(said.contains(cause), "{said}");
    }
}

/// On an address of its own, where no other test can take a port in the moment that it is free.
#[cfg(target_os = "linux")]
#[test]
fn the_port_is_reused_while_it_is_free() {
    let pid = std::process::id().to_be_bytes();
    let address = format!("127.{}.{}.{}", 128 | pid[1], pid[2], pid[3]);
    let mut server = Server::builder().args(&["--hostname", &address]).start();
    let first = server.port();
    server.agent("GET /api/v1/sessions").ok();
    server.restart();
    assert_eq!(server.port(), first);

    server.end_with(Signal::TERM);
    let squatter = TcpListener::bind((&*address, first)).unwrap();
    let said = refusal_to_start(&server.host, &["--hostname", &address, "-p", &first.to_string()]);
    assert!(said.contains(&format!("cannot listen on {address}:{first}")), "{said}");
    server.restart();
    let second = server.port();
    assert_ne!(second, first);

    drop(squatter);
    server.restart();
    assert_eq!(server.port(), second);
}

/// The address is reserved for documentation, so nothing could listen there even if the check failed.
#[test]
fn an_address_other_than_loopback_is_refused() {
    let said = refusal_to_start(&Host::new(), &["--hostname", "192.0.2.1"]);
    assert!(said.contains("--behind-tls-proxy"), "{said}");
}

#[test]
fn sigterm_answers_a_waiting_call_and_leaves_its_job_running() {
    let mut server = Server::start();
    let command = format!("touch started; {GATE}; echo done");
    let waiting =
        server.agent(RUN_SHELL).json(json!({"command": command, "wait_secs": 300})).start();
    wait_for("the job to start", || server.file("started"));
    let id = server.act("list_jobs", json!({}))["jobs"][0]["job_id"].take();
    let mut followed = server
        .agent(&format!("GET /api/v1/jobs/{}/stdout?follow=exit", id.as_str().unwrap()))
        .send();
    let hold = server.agent("GET /api/v1/sessions/default/hold").send();

    assert!(server.end_with(Signal::TERM).success());
    let job = Reply::read(waiting).json();
    assert_fields(&job, json!({"job_id": id, "execution_state": "running"}));
    assert!(followed.read_to_end(&mut Vec::new()).is_err(), "unfinished output passed as whole");
    assert_eq!(hold.bytes(), b"");
    assert!(!server.host.state.join("server.json").exists());

    server.open_gate();
    server.restart();
    assert_fields(&server.finish(&job), json!({"exit_code": 0, "stdout": "done\n"}));
}

#[test]
fn sigterm_answers_a_waiting_mcp_call_too() {
    let mut server = Server::start();
    let arguments = json!({"command": format!("touch started; {GATE}"), "wait_secs": 300});
    let params = json!({"name": "run_shell", "arguments": arguments});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = server
        .agent("POST /mcp?structured=true")
        .header("accept", "application/json, text/event-stream");
    let waiting = request.json(call).start();
    wait_for("the job to start", || server.file("started"));

    assert!(server.end_with(Signal::TERM).success());
    let reply = Reply::read(waiting).json();
    assert_eq!(reply["result"]["structuredContent"]["execution_state"], "running", "{reply}");
}

#[test]
fn no_connection_can_keep_the_server_from_stopping() {
    let mut server = Server::start();
    let connect = || TcpStream::connect(("127.0.0.1", server.port())).unwrap();
    let (_silent, mut half_a_head) = (connect(), connect());
    half_a_head.write_all(b"GET /health HTTP/1.1\r\nho").unwrap();
    let _body_never_comes = server.agent(RUN_SHELL).header("content-length", 10).start();
    let job =
        server.job_path(json!({"command": "head -c 30000000 /dev/zero", "max_output_bytes": 0}));
    let mut never_read = server.agent(&format!("GET {job}/stdout")).send();

    assert_eq!(server.owner("POST /api/v1/shutdown").ok(), json!({}));
    assert!(server.wait_for_exit().success());
    assert!(io::copy(&mut never_read, &mut io::sink()).is_err());
}

#[test]
fn requests_are_logged_without_what_they_hold() {
    let server = Server::builder().args(&["--log-level", "trace", "--log-format", "json"]).start();
    server.shell_with("echo private-command", json!({"env": {"A": "private-value"}}));
    server.anonymous("GET /private-path?private-query").token("private-guess").send();

    let log = server.log();
    for secret in ["private-", &server.token] {
        assert!(!log.contains(secret), "{log}");
    }
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let requests: Vec<_> = lines.filter(|line| line["message"] == "request").collect();
    let route = "/api/v1/sessions/{session_id}/run_shell";
    assert_fields(&requests[0], json!({"level": "DEBUG", "route": route, "status": 200}));
    assert_fields(&requests[1], json!({"method": "GET", "status": 401}));
}
