//! Making, keeping and revoking tenants' tokens.

use std::fs;
use std::io::Read;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use super::lifetime::{mode, refusal_to_start};
use super::wire::Reply;
use super::{RUN_SHELL, Wire};
use crate::harness::{GATE, Server, text, wait_until};

const SESSIONS: &str = "GET /api/v1/sessions";

#[test]
fn tokens_are_the_owners_alone_to_manage() {
    let server = Server::start();
    let alice = server.tenant(json!({"name": "alice"}));
    for line in ["POST /api/v1/tokens", "GET /api/v1/tokens", "DELETE /api/v1/tokens/alice"] {
        let narrowed = server.owner(line).header("runward-session", "default");
        for request in [server.agent(line), server.anonymous(line).token(&alice.token), narrowed] {
            request.json(json!({"name": "more"})).send().refused(403, "forbidden", "owner");
        }
    }
    let list = server.owner("GET /api/v1/tokens").ok();
    assert_eq!(list["tokens"].as_array().unwrap().len(), 1);
    assert!(!list.to_string().contains(&alice.token));
}

#[test]
fn a_bad_request_makes_no_token() {
    let server = Server::start();
    server.tenant(json!({"name": "alice"}));
    for (fields, cause) in [
        (json!({"name": "alice"}), "already"),
        (json!({"name": "owner"}), "`tenant`"),
        (json!({"name": "a", "tenant": "owner"}), "`tenant`"),
        (json!({"name": "a", "tenant": ""}), "`tenant`"),
        (json!({"name": "../a"}), "`name`"),
        (json!({"name": "a".repeat(65)}), "`name`"),
        (json!({"name": "a", "max_jobs": -1}), "`max_jobs`"),
    ] {
        server.owner("POST /api/v1/tokens").json(fields).send().refused(
            400,
            "invalid_arguments",
            cause,
        );
    }
    assert_eq!(server.owner("GET /api/v1/tokens").ok()["tokens"].as_array().unwrap().len(), 1);
}

#[test]
fn only_a_hash_is_kept_and_both_tokens_and_revocations_outlast_a_crash() {
    let mut server = Server::builder().args(&["--log-level", "trace"]).start();
    let kept = server.tenant(json!({"name": "kept", "max_sessions": 1}));
    kept.in_new_session(json!({})).stdout("true");
    let revoked = server.tenant(json!({"name": "revoked"}));
    server.owner("DELETE /api/v1/tokens/revoked").ok();

    let is_on_disk = |token: &str| {
        let mut grep = Command::new("grep");
        grep.args(["-rqsF", "-D", "skip", &token[4..]]).arg(&server.host.root);
        grep.status().unwrap().success()
    };
    assert!(is_on_disk(&server.token) && !is_on_disk(&kept.token));
    assert_eq!(mode(&server.host.state.join("tokens.json")), 0o600);

    server.restart();
    server.anonymous(SESSIONS).token(&revoked.token).send().refused(401, "unauthenticated", "");
    let another = server.anonymous("POST /api/v1/sessions").token(&kept.token);
    another.send().refused(429, "limit_exceeded", "");
}

#[test]
fn revoking_ends_open_calls_and_streams_but_no_job() {
    let server = Server::start();
    let token = server.tenant(json!({"name": "guest", "tenant": "default"})).token;
    let guest = |line: &str| server.anonymous(line).token(&token);
    let command = format!("touch started; {GATE}; echo later");
    let waiting = guest(RUN_SHELL).json(json!({"command": command, "wait_secs": 300})).start();
    wait_until("the job to start", || server.file("started").is_some());
    let job = server.act("list_jobs", json!({}))["jobs"][0].take();
    let id = text(&job, "job_id");
    let streams = [
        format!("GET /api/v1/jobs/{id}/stdout?follow=exit"),
        format!("GET /api/v1/jobs/{id}/events"),
        "GET /api/v1/sessions/default/hold".to_owned(),
    ]
    .map(|line| guest(&line).send());

    server.owner("DELETE /api/v1/tokens/guest").ok();
    let refusal = Reply::read(waiting).refused(401, "unauthenticated", "revoked");
    assert_eq!(refusal.get("retry_safe"), None, "the job did start");
    for mut stream in streams {
        assert_eq!(stream.status, 200);
        let cut = stream.read_to_end(&mut Vec::new()).unwrap_err();
        assert_eq!(cut.kind(), std::io::ErrorKind::UnexpectedEof);
    }
    server.tenant(json!({"name": "guest"}));
    guest(SESSIONS).send().refused(401, "unauthenticated", "token");
    server.open_gate();
    assert_eq!(server.finish(&job)["stdout"], "later\n");
}

#[test]
fn a_revocation_that_cannot_be_stored_holds_and_can_be_repeated() {
    let server = Server::start();
    let alice = server.tenant(json!({"name": "alice"}));
    let in_the_way = server.host.state.join("tokens.new");
    fs::create_dir(&in_the_way).unwrap();
    let revoke = || server.owner("DELETE /api/v1/tokens/alice");
    revoke().send().refused(503, "storage_unavailable", "accept the token again");
    alice.request("GET", "/api/v1/sessions").error(401, "unauthenticated");
    fs::remove_dir(in_the_way).unwrap();
    revoke().ok();
    revoke().send().refused(404, "not_found", "alice");
}

#[test]
fn a_newer_or_damaged_file_stops_the_start_and_is_left_alone() {
    let mut server = Server::start();
    server.end_with(Signal::TERM);
    let file = server.host.state.join("tokens.json");
    for (content, cause) in [(r#"{"version": 2, "tokens": {}}"#, "upgrade"), ("{", "tokens.json")] {
        fs::write(&file, content).unwrap();
        let said = refusal_to_start(&server.host, &[]);
        assert!(said.contains(cause), "{said}");
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
}

#[test]
fn refused_access_is_logged_without_the_token() {
    let server = Server::start();
    server.anonymous(SESSIONS).token("a-guess").send();
    server.agent("POST /api/v1/shutdown").send();
    let log = server.log();
    assert!(log.contains("status=401") && log.contains("status=403"), "{log}");
    assert!(!log.contains("a-guess") && !log.contains(&server.token), "{log}");
}
