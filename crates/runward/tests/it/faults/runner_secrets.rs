//! The server cannot mask what only a runner knows to be secret, so it stores and shows only what the runner masked.

use std::path::Path;

use serde_json::{Value, json};

use super::asked;
use crate::harness::{GATE, assert_fields, text, wait_until};
use crate::runners::relay::Mode;
use crate::runners::site::{Site, Way};

const SECRET: &str = "runners-own-value";
const PASSWORD: &str = "lent-by-the-owner";
/// What the agent types.
const BOTH: &str = "runners-own-value lent-by-the-owner";

fn site() -> Site {
    let config = "max_concurrent_jobs = 1\n[secrets.KEY]\nfrom_env = 'SOURCE'\n\
                  [[policy.rules]]\ncommand = ['forbidden']\ndecision = 'deny'";
    let site = Site::configured(Way::WebSocket, config, &[("SOURCE", SECRET)]);
    let credential = json!({"host": "git.invalid", "username": "me", "password": PASSWORD});
    site.server
        .owner_api
        .post(&site.session_path("/grant"), json!({"credential": credential}))
        .ok();
    site
}

#[track_caller]
fn assert_clean(place: &str, bytes: &[u8]) {
    let content = String::from_utf8_lossy(bytes);
    for value in [SECRET, PASSWORD] {
        assert!(!content.contains(value), "{value} is in {place}");
    }
}

fn assert_tree_clean(directory: &Path) {
    for entry in std::fs::read_dir(directory).unwrap().flatten() {
        if entry.file_type().unwrap().is_dir() {
            assert_tree_clean(&entry.path());
        } else if let Ok(bytes) = std::fs::read(entry.path()) {
            assert_clean(&entry.path().to_string_lossy(), &bytes);
        }
    }
}

/// Looks at all that the server shows and stores, and at the records of `replies`.
#[track_caller]
fn assert_nowhere(site: &Site, replies: &[Value]) {
    let owner = &site.server.owner_api;
    let mut views = vec![
        owner.send("list_jobs", json!({})),
        owner.request("GET", "/api/v1/approvals"),
        owner.post("/api/v1/console/overview", json!({})),
        owner.post("/api/v1/console/timeline", json!({})),
    ];
    views.iter().for_each(|view| assert_eq!(view.status, 200, "{}", view.body));
    let ids = replies.iter().flat_map(|reply| [&reply["job_id"], &reply["action_id"]]);
    for id in ids.filter_map(Value::as_str) {
        views.push(owner.request("GET", &format!("/api/v1/records/{id}")));
    }
    for view in views.iter().map(|view| view.body.to_string()) {
        assert_clean(&view, view.as_bytes());
    }
    assert_clean("the server's log", site.server.log().as_bytes());
    assert_tree_clean(&site.server.host.state);
}

/// The server's list has the job's command, masked.
#[track_caller]
fn assert_listed_masked(site: &Site, job: &Value) {
    let listed = site.act("list_jobs", json!({}));
    let mut jobs = listed["jobs"].as_array().unwrap().iter();
    let summary = jobs.find(|summary| summary["job_id"] == job["job_id"]).unwrap();
    assert!(text(summary, "command").contains("echo [secret:KEY] [secret:"), "{summary}");
}

#[test]
fn in_a_command_they_are_masked() {
    let mut site = site();
    let line = format!("echo {BOTH}");
    let shell = site.shell_with(&line, json!({"idempotency_key": "k"}));
    assert_eq!(shell["exit_code"], 0);
    assert_listed_masked(&site, &shell);
    let others = [
        ("run_process", json!({"executable": "echo", "args": [SECRET, PASSWORD]})),
        ("run_process", json!({"executable": BOTH})),
        ("run_script", json!({"language": "sh", "script": line})),
        ("run_shell", json!({"command": "cat", "stdin": BOTH, "env": {"A": BOTH}})),
        ("run_shell", json!({"command": format!("A='{BOTH}'"), "shell_id": "main"})),
        ("exec", json!({"command": line})),
        ("git", json!({"op": "log", "args": [SECRET, PASSWORD]})),
    ];
    let mut replies = others.map(|(action, fields)| site.act(action, fields)).to_vec();
    replies.push(shell.clone());
    assert_nowhere(&site, &replies);

    site.relay.set(Mode::Cut);
    site.restart_server();
    assert_listed_masked(&site, &shell);
}

#[test]
fn in_a_queued_command_they_are_masked() {
    let site = site();
    site.start(GATE);
    let queued = site.start(&format!("echo {BOTH}"));
    assert_eq!(queued["execution_state"], "queued");
    assert_listed_masked(&site, &queued);
    assert_nowhere(&site, &[queued]);
}

#[test]
fn in_a_refused_command_they_are_masked() {
    let site = site();
    let send = |fields| site.send("run_shell", fields);
    site.shell_with("true", json!({"idempotency_key": "taken"}));
    let line = format!("echo {BOTH}");
    let refusals = [
        asked(&site, "run_shell", &json!({"command": format!("rm -rf {BOTH}")})),
        send(json!({"command": format!("forbidden {BOTH}")})).error(403, "policy_denied"),
        send(json!({"command": line, "approved": true})).error(403, "forbidden"),
        send(json!({"command": line, "idempotency_key": "taken"}))
            .error(409, "idempotency_conflict"),
        send(json!({"command": line, "cwd": format!("/{BOTH}")})).body,
    ];
    assert_nowhere(&site, &refusals);
}

#[test]
fn in_a_file_action_they_are_masked() {
    let site = site();
    let mut replies = [
        ("write_file", json!({"path": "f", "content": BOTH, "idempotency_key": "k"})),
        ("read_file", json!({"path": "f"})),
        ("edit_file", json!({"path": "f", "old_text": BOTH, "new_text": format!("{BOTH}!")})),
        ("edit_file", json!({"path": "f", "old_text": format!("no {BOTH}"), "new_text": ""})),
        ("read_file", json!({"path": BOTH})),
        ("list_files", json!({"glob": BOTH})),
    ]
    .map(|(action, fields)| site.send(action, fields).body)
    .to_vec();
    assert_eq!(site.file("f").unwrap(), format!("{BOTH}!"));
    let raw = site.session_path(&format!("/files/{SECRET}-{PASSWORD}"));
    replies.push(serde_json::from_slice(&site.try_bytes("PUT", &raw, b"").unwrap().1).unwrap());
    site.request("DELETE", &raw).ok();
    assert_nowhere(&site, &replies);
    assert_tree_clean(&site.host().state);
}

#[test]
fn as_a_shells_name_they_are_refused() {
    let site = site();
    let replies = [SECRET, PASSWORD].map(|name| {
        site.send("run_shell", json!({"command": "true", "shell_id": name}))
            .error(400, "invalid_arguments")
    });
    assert_nowhere(&site, &replies);
    assert_tree_clean(&site.host().state);
}

#[test]
fn in_input_they_are_stored_nowhere() {
    let site = site();
    let job = site.shell_with("cat", json!({"keep_stdin": true, "wait_secs": 0}));
    let input = json!({"job_id": job["job_id"], "input": format!("{BOTH}\n"), "close": true});
    let answered = site.act("send_input", input);
    let ended = site.finish(&job);
    assert!(text(&ended, "stdout").starts_with("[secret:KEY] [secret:"), "{ended}");
    assert_nowhere(&site, &[answered]);
}

#[test]
fn in_a_pattern_they_are_stored_nowhere() {
    let site = site();
    let id = &site.shell("true")["job_id"];
    let replies = [
        site.act("read_output", json!({"job_id": id, "pattern": BOTH})),
        site.act(
            "observe_jobs",
            json!({"jobs": [{"job_id": id}], "pattern": BOTH, "wait_secs": 0}),
        ),
    ];
    assert_nowhere(&site, &replies);
}

#[test]
fn what_is_sent_while_the_runner_is_away_is_stored_nowhere() {
    let site = site();
    site.relay.set(Mode::Cut);
    site.await_online(false);
    let refusals = [
        ("run_shell", json!({"command": format!("echo {BOTH}")})),
        ("write_file", json!({"path": "f", "content": BOTH})),
        ("read_file", json!({"path": BOTH})),
    ];
    let refusals =
        refusals.map(|(action, fields)| site.send(action, fields).error(503, "runner_offline"));
    assert_nowhere(&site, &refusals);
}

#[test]
fn a_command_that_never_reached_the_runner_is_stored_nowhere() {
    let site = site();
    site.relay.set(Mode::CutAt(SECRET));
    let job = site.shell_with(&format!("echo {BOTH}"), json!({"wait_secs": 1}));
    assert_fields(&job, json!({"stale": true}));
    assert_nowhere(&site, std::slice::from_ref(&job));
    site.relay.set(Mode::Open);
    site.await_online(true);
    assert_eq!(site.finish(&job)["execution_state"], "not_started");
    assert_nowhere(&site, &[job]);
}

#[test]
fn a_command_whose_acceptance_was_lost_is_masked_when_the_runner_returns() {
    let site = site();
    site.relay.set(Mode::Deaf);
    let job = std::thread::scope(|scope| {
        let sending = scope.spawn(|| site.start(&format!("echo {BOTH}; touch ran")));
        wait_until("the runner to run it", || site.file("ran").is_some());
        site.relay.set(Mode::Cut);
        sending.join().unwrap()
    });
    site.await_online(false);
    assert_nowhere(&site, std::slice::from_ref(&job));
    site.relay.set(Mode::Open);
    site.await_online(true);
    assert_eq!(site.finish(&job)["exit_code"], 0);
    assert_listed_masked(&site, &job);
    assert_nowhere(&site, &[job]);
}
