//! Each fault gets the error body, which names it, and nothing runs.

use std::io::Write;

use runward_protocol::limits::MAX_BODY_BYTES;
use serde_json::{Value, json};

use super::wire::Reply;
use super::{RUN_SHELL, Wire, canary_job};
use crate::harness::Server;

fn canary_job_with(field: &str, value: Value) -> Value {
    let mut job = canary_job();
    job[field] = value;
    job
}

/// A job that would run, padded with spaces.
fn canary_body(length: usize) -> Vec<u8> {
    let mut body = canary_job().to_string().into_bytes();
    body.resize(length, b' ');
    body
}

#[test]
fn malformed_json() {
    let server = Server::start();
    let too_deep = format!(r#"{{"command": "touch canary", "env": {}"#, "[".repeat(100_000));
    for body in [
        &br#"{"command": "touch canary""#[..],
        br#"{"command": "touch canary"} x"#,
        br#"["touch canary"]"#,
        b"{\"command\": \"touch canary \xff\"}",
        b"command=touch+canary",
        too_deep.as_bytes(),
    ] {
        for line in [RUN_SHELL, "POST /"] {
            server.agent(line).body(body).send().refused_job(400, "invalid_arguments", "JSON");
        }
    }
    server.assert_nothing_ran();
}

#[test]
fn a_bad_field_is_named() {
    let server = Server::start();
    for (field, value) in [
        ("timeout", json!(5)),
        ("timeout_secs", json!("soon")),
        ("wait_secs", json!(301)),
        ("env", json!({"A": 1})),
        ("env", json!({"A": "a\0b"})),
        ("command", json!("touch canary\0")),
        ("command", json!(null)),
        ("cwd", json!("missing")),
    ] {
        let reply = server.agent(RUN_SHELL).json(canary_job_with(field, value)).send();
        reply.refused_job(400, "invalid_arguments", field);
    }
    for (line, body, cause) in [
        (
            "POST /api/v1/sessions/default/run_process",
            json!({"executable": "touch", "args": ["canary", "a\0b"]}),
            "args[1]",
        ),
        ("POST /", json!({"command": "touch", "args": ["canary", "a\0b"]}), "args[1]"),
        ("POST /", json!({"command": "touch", "args": "canary"}), "args"),
        ("POST /", json!({"command": "touch", "args": ["canary"], "shell": true}), "shell"),
        ("POST /", json!({"command": ""}), "command"),
    ] {
        server.agent(line).json(body).send().refused_job(400, "invalid_arguments", cause);
    }
    server.assert_nothing_ran();
}

#[test]
fn a_cwd_outside_the_workspace() {
    let server = Server::start();
    let outside = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(outside.path(), server.host.workspace.join("link")).unwrap();
    for cwd in [json!(outside.path()), json!(".."), json!("link")] {
        let reply = server.agent(RUN_SHELL).json(canary_job_with("cwd", cwd)).send();
        reply.refused_job(403, "path_outside_workspace", "cwd");
    }
    assert!(!outside.path().join("canary").exists());
    server.assert_nothing_ran();
}

#[test]
fn a_declared_length_over_the_limit_is_refused_before_the_body_comes() {
    let server = Server::start();
    let announce = |line| server.agent(line).header("content-length", MAX_BODY_BYTES + 1);
    announce(RUN_SHELL).send().refused_job(413, "limit_exceeded", "32 MiB");
    announce("POST /").header("expect", "100-continue").send().refused(
        413,
        "limit_exceeded",
        "32 MiB",
    );
    announce("POST /mcp").send().refused(413, "limit_exceeded", "32 MiB");
}

#[test]
fn a_client_that_sends_all_before_reading_still_gets_the_refusal() {
    let server = Server::start();
    let too_large = server.agent(RUN_SHELL).body(canary_body(MAX_BODY_BYTES + 1));
    too_large.send().refused_job(413, "limit_exceeded", "32 MiB");
    server.assert_nothing_ran();

    server.agent(RUN_SHELL).body(canary_body(MAX_BODY_BYTES)).ok();
    assert!(server.file("canary").is_some());
}

#[test]
fn a_chunked_body_is_refused_as_it_passes_the_limit() {
    let server = Server::start();
    let mut stream = server.agent(RUN_SHELL).header("transfer-encoding", "chunked").start();
    for chunk in canary_body(MAX_BODY_BYTES + 1).chunks(1 << 20) {
        let size = format!("{:x}\r\n", chunk.len());
        stream.write_all(&[size.as_bytes(), chunk, b"\r\n"].concat()).unwrap();
    }
    Reply::read(stream).refused_job(413, "limit_exceeded", "32 MiB");
    server.assert_nothing_ran();
}

#[test]
fn unknown_routes_methods_and_ids() {
    let server = Server::start();
    let send = |line| server.agent(line).json(canary_job()).send();
    send("GET /nowhere").refused(404, "not_found", "/nowhere");
    send("POST /api/v1/sessions/default/run").refused(404, "not_found", "/run");
    send("POST /api/v1/sessions/nope/run_shell").refused_job(404, "not_found", "nope");
    send("POST /api/v1/sessions/%ff/run_shell").refused_job(400, "invalid_arguments", "session_id");
    send("GET /api/v1/jobs/%ff").refused(400, "invalid_arguments", "job_id");
    send("GET /api/v1/jobs/nope/events").refused(404, "not_found", "nope");
    send("GET /api/v1/jobs/..%2F..%2Ftoken/stdout").refused(404, "not_found", "");
    send("POST /mcp/nope").refused(404, "not_found", "nope");

    let misplaced = send("POST /api/v1/run_shell").refused(404, "not_found", "/api/v1/run_shell");
    assert!(misplaced["suggestion"].as_str().unwrap().contains("sessions/{session_id}/run_shell"));

    let reply = send("PUT /api/v1/sessions/default/run_shell");
    assert_eq!(reply.header("allow"), Some("POST"));
    reply.refused(405, "invalid_arguments", "PUT");
    server.assert_nothing_ran();
}

#[test]
fn a_bad_query_is_named() {
    let server = Server::start();
    let in_the_query = server.agent(&format!("{RUN_SHELL}?timeout_secs=1")).json(canary_job());
    in_the_query.send().refused_job(400, "invalid_arguments", "timeout_secs");
    server.assert_nothing_ran();

    let job = server.job_path(json!({"command": "true"}));
    for (line, cause) in [
        ("GET /api/v1/tools?format=other".to_owned(), "format"),
        (format!("GET {job}?max_output_bytes=-1"), "max_output_bytes"),
        (format!("GET {job}?max_output_bytes=999999999999"), "max_output_bytes"),
        (format!("GET {job}?observation_token=x"), "observation_token"),
        (format!("GET {job}/stdout?folow=exit"), "folow"),
        (format!("GET {job}/events?follow=ever"), "follow"),
        (format!("POST {job}/stdin?close=maybe"), "close"),
    ] {
        server.agent(&line).send().refused(400, "invalid_arguments", cause);
    }
}

#[test]
fn the_mcp_route_refuses_bad_http_like_any_other() {
    let server = Server::start();
    server.agent("POST /mcp").json(json!({})).send().refused(406, "invalid_arguments", "accept");
    let reply = server.agent("GET /mcp").send();
    assert_eq!(reply.header("allow"), Some("POST"));
    reply.refused(405, "invalid_arguments", "Method");
}
