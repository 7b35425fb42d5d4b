use serde_json::json;

use crate::harness::{Server, assert_fields, text};

#[test]
fn closing_stdin_lets_a_filter_finish() {
    let server = Server::start();
    let job =
        server.shell_with("sort", json!({"keep_stdin": true, "stdin": "c\n", "wait_secs": 0}));
    let open = server
        .act("send_input", json!({"job_id": job["job_id"], "input": "b\na\n", "wait_secs": 0}));
    assert_fields(&open, json!({"execution_state": "running", "stdout": ""}));
    let closed =
        server.act("send_input", json!({"job_id": job["job_id"], "close": true, "wait_secs": 60}));
    assert_fields(&closed, json!({"exit_code": 0, "stdout": "a\nb\nc\n"}));
}

#[test]
fn the_reply_holds_what_followed_the_input_also_after_a_restart() {
    let mut server = Server::start();
    let job = server.shell_with(
        "echo banner; while read -r line; do echo \"<$line>\"; done",
        json!({"keep_stdin": true, "wait_secs": 0}),
    );
    server.await_output(&job, "banner");
    for word in ["one", "two"] {
        let reply = server.act(
            "send_input",
            json!({"job_id": job["job_id"], "input": format!("{word}\n"), "wait_secs": 60}),
        );
        assert_eq!(reply["stdout"], format!("<{word}>\n"));
        server.restart();
    }
}

#[test]
fn input_that_cannot_arrive_is_refused() {
    let server = Server::start();
    for (job, cause) in
        [(server.start("sleep 300"), "no open stdin"), (server.shell("true"), "completed")]
    {
        let refusal = server
            .send("send_input", json!({"job_id": job["job_id"], "input": "x"}))
            .error(400, "invalid_arguments");
        assert!(text(&refusal, "message").contains(cause), "{refusal}");
    }
}

#[test]
fn a_job_that_does_not_read_does_not_hang_the_caller() {
    let server = Server::start();
    let job = server.shell_with("sleep 300", json!({"keep_stdin": true, "wait_secs": 0}));
    let reply = server.act(
        "send_input",
        json!({"job_id": job["job_id"], "input": "x".repeat(1 << 20), "wait_secs": 0}),
    );
    assert!(text(&reply, "message").contains("not read"), "{reply}");
    assert_eq!(server.stop(&job)["execution_state"], "stopped");
}

#[test]
fn interrupt_reaches_a_job_without_a_terminal() {
    let server = Server::start();
    let job =
        server.start("trap 'echo caught; exit 9' INT; echo ready; while :; do sleep 0.01; done");
    server.await_output(&job, "ready");
    server.act("send_input", json!({"job_id": job["job_id"], "interrupt": true, "wait_secs": 0}));
    assert_fields(&server.finish(&job), json!({"exit_code": 9, "stdout": "ready\ncaught\n"}));
}
