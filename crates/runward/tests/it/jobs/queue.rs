use serde_json::{Value, json};

use crate::harness::{GATE, Server, assert_fields, text};

fn concurrency(server: &Server) -> Value {
    server.act("runtime_status", json!({}))["job_concurrency"].take()
}

#[test]
fn four_run_at_once_and_the_rest_name_the_jobs_ahead() {
    let server = Server::start();
    let jobs: Vec<_> =
        (0..6).map(|number| server.start(&format!("echo {number} >>runs; {GATE}"))).collect();
    let states: Vec<_> = jobs.iter().map(|job| text(job, "execution_state")).collect();
    assert_eq!(states, ["running", "running", "running", "running", "queued", "queued"]);
    assert_eq!(
        jobs[5]["jobs_ahead"],
        json!(jobs[..5].iter().map(|job| &job["job_id"]).collect::<Vec<_>>())
    );
    assert_eq!(concurrency(&server), json!({"limit": 4, "running": 4, "queued": 2}));
    server.open_gate();
    jobs.iter().for_each(|job| assert_eq!(server.finish(job)["exit_code"], 0));
    assert_eq!(server.stdout("sort runs | xargs"), "0 1 2 3 4 5\n");
    assert_eq!(concurrency(&server), json!({"limit": 4, "running": 0, "queued": 0}));
}

#[test]
fn the_limit_is_brought_into_range() {
    for (configured, limit) in [(0, 1), (-3, 1), (7, 7), (1000, 64)] {
        let server =
            Server::builder().config(&format!("max_concurrent_jobs = {configured}")).start();
        assert_eq!(concurrency(&server)["limit"], limit);
    }
}

#[test]
fn queued_jobs_start_in_order_and_a_stopped_one_never_does() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    server.start(GATE);
    let jobs: Vec<_> =
        (0..5).map(|number| server.start(&format!("echo {number} >>runs"))).collect();
    let expected =
        json!({"execution_state": "not_started", "failure_kind": "cancelled", "retry_safe": true});
    assert_fields(&server.stop(&jobs[2]), expected);
    server.open_gate();
    server.finish(&jobs[4]);
    assert_eq!(server.file("runs").unwrap(), "0\n1\n3\n4\n");
}

#[test]
fn the_timeout_starts_with_the_job_and_not_with_its_wait() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    server.shell_with("sleep 300", json!({"timeout_secs": 2, "wait_secs": 0}));
    assert_eq!(server.shell_with("echo ran", json!({"timeout_secs": 1.5}))["stdout"], "ran\n");
}

#[test]
fn interactive_jobs_and_background_processes_hold_no_slot() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    server.stdout("sleep 300 &");
    assert_eq!(server.start(GATE)["execution_state"], "running");
    for field in ["keep_stdin", "pty"] {
        assert_eq!(
            server.shell_with("cat", json!({field: true, "wait_secs": 0}))["execution_state"],
            "running"
        );
    }
    server.open_gate();
    assert_eq!(server.stdout("echo ran"), "ran\n");
}

#[test]
fn the_machines_cap_holds_across_sessions() {
    let server = Server::builder().config("max_total_jobs = 2").start();
    let other = server.in_new_session(json!({}));
    let running = [server.start("sleep 300"), server.start("sleep 300")];
    let waiting = [other.start("echo one"), other.start("echo two")];
    waiting.iter().for_each(|job| assert_eq!(job["execution_state"], "queued"));
    server.stop(&running[0]);
    assert_eq!(waiting.map(|job| other.finish(&job)["stdout"].take()), ["one\n", "two\n"]);
}

#[test]
fn a_full_queue_refuses() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    (0..=1024).for_each(|_| _ = server.start("sleep 300"));
    let refusal = server.send("run_shell", json!({"command": "true"})).error(429, "limit_exceeded");
    assert_fields(&refusal, json!({"execution_state": "not_started", "retry_safe": true}));
    assert!(text(&refusal, "message").contains("1024"));
}

#[test]
fn listing_filters_and_pages_newest_first() {
    let server = Server::start();
    let other = server.in_new_session(json!({}));
    (0..5).for_each(|number| _ = server.stdout(&format!("echo {number}")));
    other.start("sleep 300");
    let list = |fields: Value| {
        let mut page = server.act("list_jobs", fields);
        let commands: Vec<_> =
            page["jobs"].as_array().unwrap().iter().map(|job| text(job, "command")).collect();
        (commands.join(","), page["next_cursor"].take())
    };
    assert_eq!(list(json!({"state": "running"})), ("sleep 300".into(), Value::Null));
    assert_eq!(list(json!({"session_id": other.session, "state": "completed"})).0, "");
    let (first, cursor) = list(json!({"session_id": "default", "limit": 3}));
    assert_eq!(first, "echo 4,echo 3,echo 2");
    assert_eq!(list(json!({"limit": 3, "cursor": cursor})), ("echo 1,echo 0".into(), Value::Null));
}
