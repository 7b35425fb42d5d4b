//! The server dies at each step between accepting a job and recording its end.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::harness::{Server, assert_fields};

const STEPS: [&str; 7] =
    ["received", "journalled", "synced", "dispatched", "output", "reported", "recorded"];
/// It lasts long enough for its output to be announced before its end.
const COMMAND: &str = "echo x >>runs; echo out; sleep 0.3; export N=$((N + 1))";

fn crash_and_resend(step: &str, mut request: Value) {
    let mut server = Server::builder().env("RUNWARD_TEST_CRASH_AT", step).start();
    request["idempotency_key"] = "k".into();
    assert!(server.try_post("/api/v1/sessions/default/run_shell", &request).is_err(), "{step}");
    assert_eq!(server.wait_for_exit().signal(), Some(9), "{step}");
    server.launch.env.clear();
    server.restart();
    let output = server.act("run_shell", request);
    assert_fields(
        &output,
        json!({"execution_state": "completed", "exit_code": 0, "stdout": "out\n"}),
    );
    assert_eq!(server.stdout("cat runs; echo $N"), "x\n1\n", "{step}");
}

#[test]
fn a_resend_runs_the_work_exactly_once() {
    STEPS.iter().for_each(|step| crash_and_resend(step, json!({"command": COMMAND})));
}

#[test]
fn so_does_one_whose_env_and_stdin_were_never_stored() {
    STEPS.iter().for_each(|step| {
        crash_and_resend(step, json!({"command": COMMAND, "env": {"A": "b"}, "stdin": "c"}))
    });
}

#[test]
fn a_crash_while_a_queued_job_starts_runs_it_once() {
    for step in ["synced", "dispatched"] {
        let mut server = Server::builder().config("max_concurrent_jobs = 1").start();
        server.start(crate::harness::GATE);
        let queued =
            server.shell_with("echo $A >>runs", json!({"env": {"A": "x"}, "wait_secs": 0}));
        server.launch.env.push(("RUNWARD_TEST_CRASH_AT".into(), step.into()));
        server.restart();
        server.open_gate();
        assert_eq!(server.wait_for_exit().signal(), Some(9), "{step}");
        server.launch.env.clear();
        server.restart();
        assert_eq!(server.finish(&queued)["exit_code"], 0, "{step}");
        assert_eq!(server.file("runs").unwrap(), "x\n", "{step}");
    }
}
