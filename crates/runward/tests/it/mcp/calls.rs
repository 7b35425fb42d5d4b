//! Arguments and results.

use runward_protocol::limits::MCP_OUTPUT_BYTES;
use serde_json::json;

use super::peer::{Peer, Transport, on_both};
use crate::harness::{GATE, Server, assert_fields, text};

fn connect() -> (Server, Peer) {
    let server = Server::start();
    let peer = Peer::new(&server, Transport::Http);
    (server, peer)
}

#[test]
fn echo_hi_is_short() {
    on_both(|server, transport| {
        let called = Peer::new(server, transport).shell("echo hi");
        called.assert_says(&["completed exit_code=0", "[stdout]\nhi\n"]);
        assert_eq!(called.word("job_id"), called.data["job_id"]);
        assert!(called.text.len() <= 120, "{called:?}");
    });
}

#[test]
fn a_command_that_ran_is_never_an_error() {
    let (_server, mut peer) = connect();
    for (arguments, says) in [
        (
            json!({"command": "echo o; echo e >&2; exit 3"}),
            ["exit_code=3", "[stdout]\no\n[stderr]\ne\n"],
        ),
        (json!({"command": "kill -SEGV $$"}), ["completed", "signal=11"]),
        (json!({"command": GATE, "timeout_secs": 0.1}), ["timed_out", "timeout_secs"]),
    ] {
        let called = peer.call("run_shell", arguments);
        called.assert_says(&says);
        assert!(!called.is_error, "{called:?}");
    }
}

#[test]
fn a_job_that_did_not_start_is_an_error() {
    let (_server, mut peer) = connect();
    let called = peer.call("run_process", json!({"executable": "./missing"}));
    assert!(called.is_error);
    assert_fields(&called.data, json!({"type": "shell_output", "execution_state": "not_started"}));
    called.assert_says(&[
        "not_started",
        "spawn_failed",
        "retry_safe",
        text(&called.data, "message"),
    ]);
}

#[test]
fn loose_arguments_are_read_as_meant() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let quoted =
            json!({"executable": "echo", "timeout_secs": "50", "args": "[\"a\"]", "pty": "false"});
        assert_eq!(peer.call("run_process", quoted).data["stdout"], "a\n");
        let numbers =
            json!({"language": "sh", "script": "echo $1 $N", "args": [1], "env": {"N": 2}});
        assert_eq!(peer.call("run_script", numbers).data["stdout"], "1 2\n");
    });
}

#[test]
fn a_number_is_never_respelled_as_text() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        for (arguments, field) in [
            (json!({"executable": "touch", "args": ["canary"], "env": {"V": 3.10}}), "`env.V`"),
            (json!({"executable": "touch", "args": r#"["canary", 3.10, 1e3]"#}), "`args[1]`"),
        ] {
            let called = peer.call("run_process", arguments);
            assert!(called.is_error, "{called:?}");
            called.assert_says(&["invalid_arguments", "not_started", field, "in quotes"]);
        }
        assert_eq!(server.file("canary"), None);
    });
}

#[test]
fn bad_arguments_are_results_that_name_the_field() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        for (field, value) in
            [("timeout", json!(5)), ("wait_secs", json!("soon")), ("approved", json!(true))]
        {
            let called = peer.call("run_shell", json!({"command": "touch canary", field: value}));
            assert!(called.is_error, "{called:?}");
            let refusal = json!({"type": "error", "kind": "invalid_arguments", "retry_safe": true});
            assert_fields(&called.data, refusal);
            called.assert_says(&["invalid_arguments", "not_started", &format!("`{field}`")]);
        }
        assert_eq!(server.file("canary"), None);
    });
}

#[test]
fn output_is_clean_and_capped_unless_asked_otherwise() {
    let (_server, mut peer) = connect();
    let coloured = r"printf '\e[32mok\e[0m'";
    assert_eq!(peer.shell(coloured).data["stdout"], "ok");
    let exact = peer.call("run_shell", json!({"command": coloured, "output": "exact"}));
    assert_eq!(exact.data["stdout"], "\x1b[32mok\x1b[0m");

    let long = peer.shell("seq 100000");
    assert!(text(&long.data, "stdout").len() as u64 <= MCP_OUTPUT_BYTES);
    long.assert_says(&["truncated stdout_bytes=588895", "\n1\n", "\n100000\n"]);
    let middle = json!({"job_id": long.word("job_id"), "line_range": [50000, 50001]});
    peer.call("read_output", middle).assert_says(&["total_bytes=588895", "\n50000\n50001\n"]);
}

#[test]
fn a_background_process_is_listed_and_its_later_output_can_be_followed() {
    let (server, mut peer) = connect();
    let called = peer.shell(&format!("({GATE}; echo late) & sleep 300 & echo up"));
    let survivors = called.data["background"].as_array().unwrap();
    let sleeper = survivors.iter().find(|process| process["label"] == "sleep 300").unwrap();
    let line =
        format!("[bg] pid={} label=sleep 300 log={}\n", sleeper["pid"], text(sleeper, "log"));
    called.assert_says(&[&line]);

    server.open_gate();
    let job = json!({"job_id": called.word("job_id"), "observation_token": called.word("observation_token")});
    let later = peer.call("observe_jobs", json!({"jobs": [job], "pattern": "late"}));
    later.assert_says(&["wake_reason=pattern", "[stdout]\nlate\n"]);
}

#[test]
fn a_terminal_is_shown_once() {
    let (_server, mut peer) = connect();
    let command = "read -p 'Name? ' name; echo \"Hello $name\"";
    let started = peer.call("run_shell", json!({"command": command, "pty": true, "wait_secs": 0}));
    let jobs = json!([{"job_id": started.word("job_id")}]);
    let prompt = peer.call("observe_jobs", json!({"jobs": jobs, "pattern": "Name"}));
    prompt.assert_says(&["send_input", "[screen]\nName?"]);

    peer.call("send_input", json!({"job_id": started.word("job_id"), "input": "world\n"}));
    let ended = peer.call("observe_jobs", json!({"jobs": jobs, "until": "exit"}));
    ended.assert_says(&["[screen]\nName? world\nHello world"]);
    assert_eq!(ended.text.matches("Hello").count(), 1, "{ended:?}");

    let scrolled = peer.call("run_shell", json!({"command": "seq 1001 1200", "pty": true}));
    let ended = json!({"jobs": [{"job_id": scrolled.word("job_id")}], "until": "exit"});
    let shown = peer.call("observe_jobs", ended).text;
    let numbers: Vec<u32> = shown.lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(numbers, (1001..=1200).collect::<Vec<_>>(), "{shown}");
}

#[test]
fn a_resend_says_that_it_was_replayed() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let arguments = json!({"command": "echo x >>n", "idempotency_key": "k"});
        let first = peer.call("run_shell", arguments.clone());
        assert!(!first.text.contains("replayed"), "{first:?}");
        peer.call("run_shell", arguments).assert_says(&["replayed", first.word("job_id")]);
        assert_eq!(server.file("n").unwrap(), "x\n");
    });
}

#[test]
fn a_bad_id_in_a_batch_spoils_nothing() {
    let (_server, mut peer) = connect();
    let jobs = json!([{"job_id": "job_none"}, {"job_id": peer.shell("echo hi").word("job_id")}]);
    let observed = peer.call("observe_jobs", json!({"jobs": jobs}));
    assert!(!observed.is_error);
    observed.assert_says(&["[job] error kind=not_found", "job_none", "[job] completed", "hi\n"]);
}

#[test]
fn status_and_an_empty_list_are_told_in_text() {
    let (_server, mut peer) = connect();
    peer.call("runtime_status", json!({}))
        .assert_says(&["limit=4 running=0 queued=0", "run_shell"]);
    peer.call("list_jobs", json!({})).assert_says(&["no jobs"]);
}

#[test]
fn the_model_is_told_when_its_user_stopped_a_job_and_only_then() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let [servers_id, own_id] =
            ["sleep 901 &", "sleep 902 &"].map(|line| peer.shell(line).word("job_id").to_owned());
        let own = peer.call("stop_job", json!({"job_id": own_id}));
        assert!(own.data["message"].is_null() && peer.shell("true").data["message"].is_null());
        assert!(peer.call("stop_job", json!({"job_id": servers_id, "by_user": true})).is_error);

        assert!(server.host.runward(&["stop", &servers_id]).output().unwrap().status.success());
        let told = format!("[note] The user stopped the earlier job {servers_id} (`sleep 901 &`).");
        peer.shell("true").assert_says(&[&told]);
        assert!(peer.shell("true").data["message"].is_null());
        let request = json!({"jobs": [{"job_id": servers_id}]});
        peer.call("observe_jobs", request).assert_says(&["[note] The user stopped it."]);
    });
}
