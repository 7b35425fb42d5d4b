use serde_json::{Value, json};

use crate::harness::{GATE, Server, assert_fields, text, wait_until};

fn labels(job: &Value) -> Vec<&str> {
    job["background"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|process| text(process, "label"))
        .collect()
}

#[test]
fn every_way_of_backgrounding_returns_and_lists_its_survivors() {
    let server = Server::start();
    for (line, expected) in [
        ("sleep 300 & echo up", &["sleep 300"][..]),
        ("sleep 300 2>err &", &["sleep 300"]),
        ("sleep 300 2>&1 &", &["sleep 300"]),
        ("(sleep 300 &)", &["sleep 300"]),
        ("if true; then sleep 300 & fi", &["sleep 300"]),
        ("for i in 1 2; do sleep 30$i & done", &["sleep 301", "sleep 302"]),
        ("true && sleep 300 >log &", &["sleep 300"]),
        ("(sleep 300; echo late) &", &["sleep 300"]),
        ("sleep 300 | cat &", &["cat", "sleep 300"]),
        ("nohup sleep 300 &", &["sleep 300"]),
        ("# it's a comment\nsleep 300 &", &["sleep 300"]),
        ("setsid sleep 300 >/dev/null 2>&1 &", &["sleep 300"]),
    ] {
        let job = server.shell(line);
        assert_fields(&job, json!({"execution_state": "completed", "exit_code": 0}));
        // On a busy machine a survivor can be slower than the reply, and is then labelled a little later.
        wait_until(line, || {
            let job = server.job(&job);
            let mut listed = labels(&job);
            listed.sort_unstable();
            listed == expected
        });
        assert_fields(
            &server.stop(&job),
            json!({"execution_state": "completed", "exit_code": 0, "background": null}),
        );
        expected.iter().for_each(|command| assert_eq!(server.host.count(command), 0, "{line}"));
    }
}

#[test]
fn the_log_is_the_file_that_output_really_goes_to() {
    let server = Server::start();
    let job = server.shell("sleep 300 >own.log 2>&1 &");
    let own_log = json!(server.host.workspace.join("own.log"));
    wait_until("the redirection", || server.job(&job)["background"][0]["log"] == own_log);
}

#[test]
fn later_output_reaches_the_job_and_its_log() {
    let server = Server::start();
    let job = server.shell(&format!("({GATE}; echo late; sleep 300) & echo now"));
    assert_fields(&job, json!({"execution_state": "completed", "stdout": "now\n"}));
    server.open_gate();
    let jobs = json!([{"job_id": job["job_id"], "observation_token": job["observation_token"]}]);
    assert_eq!(server.act("observe_jobs", json!({"jobs": jobs}))["jobs"][0]["stdout"], "late\n");
    assert_eq!(
        server.stdout(&format!("cat {}", text(&job["background"][0], "log"))),
        "now\nlate\n"
    );
}

#[test]
fn a_later_command_can_read_an_empty_log_and_kill_the_process() {
    let server = Server::start();
    let job = server.shell("sleep 300 &");
    wait_until("it to start", || server.host.count("sleep 300") == 1);
    let process = &job["background"][0];
    assert_eq!(
        server.stdout(&format!("cat {} && kill {}", text(process, "log"), process["pid"])),
        ""
    );
    wait_until("the job to let go of it", || server.job(&job)["background"].is_null());
    assert_eq!(server.host.count("sleep 300"), 0);
}

#[test]
fn a_survivor_has_no_deadline() {
    let server = Server::start();
    server.shell_with("sleep 300 &", json!({"timeout_secs": 1}));
    assert_eq!(
        server.shell_with("sleep 301", json!({"timeout_secs": 1.5}))["execution_state"],
        "timed_out"
    );
    assert_eq!(server.host.count("sleep 300"), 1);
}

#[test]
fn a_survivor_that_floods_does_not_hold_the_reply() {
    let server = Server::builder().config("max_job_log_bytes = 1000000").start();
    assert_eq!(server.shell("yes &")["exit_code"], 0);
    assert_eq!(server.stdout("echo served"), "served\n");
}
