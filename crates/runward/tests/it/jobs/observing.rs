use serde_json::{Value, json};

use crate::harness::{GATE, Server, assert_fields};

fn since(seen: &Value) -> Value {
    json!({"job_id": seen["job_id"], "observation_token": seen["observation_token"]})
}

#[test]
fn a_token_gives_only_what_is_new_even_after_a_restart() {
    let mut server = Server::start();
    let job = server.start(&format!("echo one; {GATE}; echo two >&2; sleep 300"));
    let first = server.await_output(&job, "one\n");
    let quiet = server.act("observe_jobs", json!({"jobs": [since(&first)], "wait_secs": 0.05}));
    assert_eq!(
        (&quiet["wake_reason"], &quiet["jobs"][0]["stdout"]),
        (&json!("timeout"), &json!(""))
    );
    server.restart();
    server.open_gate();
    let next = server.act("observe_jobs", json!({"jobs": [since(&first)]}));
    assert_eq!(next["wake_reason"], "change");
    assert_fields(
        &next["jobs"][0],
        json!({"stdout": "", "stderr": "two\n", "execution_state": "running"}),
    );
}

#[test]
fn without_a_token_change_wakes_at_once() {
    let server = Server::start();
    let jobs = json!([{"job_id": server.start("sleep 300")["job_id"]}]);
    assert_eq!(
        server.act("observe_jobs", json!({"jobs": jobs, "wait_secs": 300}))["wake_reason"],
        "change"
    );
}

#[test]
fn exit_wakes_only_for_an_end_not_yet_seen_and_every_entry_is_fresh() {
    let server = Server::start();
    let seen_end = server.shell("echo done");
    let chatty = server.start("echo chatter; sleep 300");
    let ending = server.start("until [ -e go ]; do sleep 0.01; done");
    server.await_output(&chatty, "chatter");
    let mut request = json!({"jobs": [since(&seen_end), {"job_id": chatty["job_id"]}, since(&ending)], "until": "exit"});
    request["wait_secs"] = 0.05.into();
    assert_eq!(server.act("observe_jobs", request.clone())["wake_reason"], "timeout");
    request["wait_secs"] = 60.into();
    server.write("go", "");
    let observed = server.act("observe_jobs", request);
    assert_eq!(observed["wake_reason"], "exit");
    assert_eq!([0, 1].map(|at| &observed["jobs"][at]["stdout"]), ["", "chatter\n"]);
    assert_eq!(observed["jobs"][2]["exit_code"], 0);
}

#[test]
fn a_pattern_matches_new_output_across_writes() {
    let server = Server::start();
    let job = server.start(&format!(
        "echo 'port 1'; printf 'listening on po'; {GATE}; printf 'rt 80'; sleep 300"
    ));
    let seen = server.await_output(&job, "on po");
    let old = server.act(
        "observe_jobs",
        json!({"jobs": [since(&seen)], "pattern": "port 1", "wait_secs": 0.05}),
    );
    assert_eq!(old["wake_reason"], "timeout");
    std::thread::scope(|scope| {
        scope.spawn(|| server.await_output(&job, r"^listening on port \d+"));
        server.open_gate();
    });
}

#[test]
fn waiting_for_a_pattern_ends_when_the_job_does() {
    let server = Server::start();
    let jobs = json!([{"job_id": server.start("exit 1")["job_id"]}]);
    assert_eq!(
        server.act("observe_jobs", json!({"jobs": jobs, "pattern": "ready"}))["wake_reason"],
        "exit"
    );
}

#[test]
fn a_flood_of_output_does_not_outlast_the_wait() {
    let server = Server::builder().config("max_job_log_bytes = 1000000").start();
    let jobs = json!([{"job_id": server.start("yes")["job_id"]}]);
    assert_eq!(
        server.act("observe_jobs", json!({"jobs": jobs, "pattern": "no", "wait_secs": 0.2}))["wake_reason"],
        "timeout"
    );
}

#[test]
fn a_bad_id_or_token_spoils_only_its_own_entry() {
    let server = Server::start();
    let job = server.shell("echo fine");
    let jobs = json!([{"job_id": "job_none"}, {"job_id": job["job_id"], "observation_token": "junk"}, {"job_id": job["job_id"]}]);
    let observed = server.act("observe_jobs", json!({"jobs": jobs}));
    assert_fields(&observed["jobs"][0], json!({"type": "error", "kind": "not_found"}));
    assert_fields(&observed["jobs"][1], json!({"type": "error", "kind": "invalid_arguments"}));
    assert_fields(&observed["jobs"][2], json!({"type": "shell_output", "stdout": "fine\n"}));
}

#[test]
fn one_to_eight_jobs_and_a_valid_pattern_are_required() {
    let server = Server::start();
    let jobs = |count| vec![json!({"job_id": "job_none"}); count];
    for request in [
        json!({"jobs": jobs(0)}),
        json!({"jobs": jobs(9)}),
        json!({"jobs": jobs(1), "pattern": "("}),
    ] {
        server.send("observe_jobs", request).error(400, "invalid_arguments");
    }
}

#[test]
fn a_pattern_is_awaited_from_a_background_process_until_that_ends() {
    let server = Server::start();
    let job = server.shell(&format!("({GATE}; echo listening) &"));
    let observe = |pattern: &str, wait_secs: u64| {
        let jobs = json!([{"job_id": job["job_id"]}]);
        let request = json!({"jobs": jobs, "pattern": pattern, "wait_secs": wait_secs});
        server.act("observe_jobs", request)["wake_reason"].take()
    };
    assert_eq!(observe("listening", 0), "timeout");
    server.open_gate();
    assert_eq!(observe("listening", 60), "pattern");
    assert_eq!(observe("never printed", 60), "exit");
}
