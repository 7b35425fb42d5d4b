//! Calls that outlast their wait: handoff, progress and cancellation.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::peer::{Called, Peer, REVISIONS, Transport, on_both};
use crate::harness::{GATE, Server, assert_fields, text, wait_until};

fn send_with_progress(peer: &mut Peer, tool: &str, arguments: Value) -> u64 {
    let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "p"}});
    peer.send("tools/call", params)
}

fn await_progress(peer: &mut Peer, ending: &str) -> Value {
    let mut notification = peer.await_message(|message| {
        message["method"] == "notifications/progress"
            && text(&message["params"], "message").ends_with(ending)
    });
    assert_eq!(notification["params"]["progressToken"], "p");
    notification["params"].take()
}

#[test]
fn a_long_call_hands_over_its_job_and_the_same_process_finishes() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let command = format!("echo $$ >>pids; {GATE}; echo $$");
        let handed = peer.call("run_shell", json!({"command": command, "wait_secs": 0}));
        assert!(!handed.is_error);
        handed.assert_says(&["observe_jobs", text(&handed.data, "next")]);
        assert_eq!(handed.word("observation_token"), handed.data["observation_token"]);

        server.open_gate();
        let job = peer.finish(&handed.data);
        assert_fields(&job, json!({"exit_code": 0, "stdout": server.file("pids"), "next": null}));
    });
}

/// The test's client, like many real ones, gives up after 60 seconds.
#[test]
#[ignore = "sits out the default wait of 25 seconds: run scripts/test-with-tools"]
fn the_default_wait_ends_before_a_client_gives_up() {
    let server = Server::start();
    let mut peer = Peer::stdio(&server.host);
    let handed = peer.shell(&format!("echo up; {GATE}; echo ok"));
    handed.assert_says(&["running", "[stdout]\nup\n"]);
    server.open_gate();
    assert_eq!(peer.finish(&handed.data)["stdout"], "up\nok\n");
}

#[test]
fn a_queued_job_names_the_jobs_ahead() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    let ahead = server.start(GATE);
    let queued =
        Peer::http(&server, "/mcp").call("run_shell", json!({"command": "true", "wait_secs": 0}));
    queued.assert_says(&["queued", "observe_jobs"]);
    assert_eq!(queued.word("jobs_ahead"), ahead["job_id"]);
}

#[test]
fn progress_quotes_the_latest_line_and_the_result_is_whole() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let command = format!("echo one; {GATE}; echo two; until [ -e end ]; do sleep 0.01; done");
        let id = send_with_progress(
            &mut peer,
            "run_shell",
            json!({"command": command, "wait_secs": 120}),
        );
        let first = await_progress(&mut peer, "running: one");
        server.open_gate();
        let second = await_progress(&mut peer, "running: two");
        assert!(second["progress"].as_f64() > first["progress"].as_f64(), "{first} {second}");

        server.write("end", "");
        let called = Called::from(&peer.await_result(id));
        assert_fields(&called.data, json!({"exit_code": 0, "stdout": "one\ntwo\n"}));
        assert!(text(&first, "message").starts_with(called.word("job_id")), "{first}");
    });
}

#[test]
fn progress_keeps_the_wait_and_the_mark_of_a_replay() {
    let server = Server::start();
    server.shell_with(GATE, json!({"idempotency_key": "k", "wait_secs": 0}));
    let mut peer = Peer::http(&server, "/mcp");
    let arguments = json!({"command": GATE, "idempotency_key": "k", "wait_secs": 2});
    let id = send_with_progress(&mut peer, "run_shell", arguments);
    let result = peer.await_result(id);
    assert_fields(
        &result["structuredContent"],
        json!({"execution_state": "running", "replayed": true}),
    );
}

#[test]
fn an_observer_of_an_older_revision_gets_progress_too() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        peer.greet(REVISIONS[1]);
        let job = peer.call("run_shell", json!({"command": GATE, "wait_secs": 0}));
        let arguments =
            json!({"jobs": [{"job_id": job.word("job_id")}], "until": "exit", "wait_secs": 120});
        let id = send_with_progress(&mut peer, "observe_jobs", arguments);
        await_progress(&mut peer, "waiting");
        server.open_gate();
        assert_eq!(peer.await_result(id)["structuredContent"]["wake_reason"], "exit");
    });
}

#[test]
fn cancelling_a_request_stops_the_waiting_only() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let command = format!("touch started; {GATE}; echo survived");
        let id = peer.send_call("run_shell", json!({"command": command, "wait_secs": 120}));
        wait_until("the job to start", || server.file("started").is_some());
        peer.cancel_latest();

        let job = peer.call("list_jobs", json!({})).data["jobs"][0].take();
        assert_eq!(job["execution_state"], "running");
        server.open_gate();
        assert_fields(&peer.finish(&job), json!({"exit_code": 0, "stdout": "survived\n"}));
        peer.shell("true");
        assert!(peer.passed_over.iter().all(|message| message["id"] != id), "it was answered");
    });
}

#[test]
fn a_stopping_server_answers_a_waiting_call_with_its_job() {
    let mut server = Server::start();
    let mut peer = Peer::new(&server, Transport::Http);
    let command = format!("echo up; {GATE}");
    let id =
        send_with_progress(&mut peer, "run_shell", json!({"command": command, "wait_secs": 120}));
    await_progress(&mut peer, "running: up");
    assert!(server.end_with(Signal::TERM).success());
    let result = peer.await_result(id);
    assert_fields(
        &result["structuredContent"],
        json!({"execution_state": "running", "stdout": "up\n"}),
    );
}
