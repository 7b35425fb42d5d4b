//! A job's whole tree ends with it, and the job runs once whatever else ends.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Site, Wine};
use crate::harness::{assert_fields, text, wait_until};

/// The sleepers that `fixture tree` starts.
const SLEEPERS: usize = 3;

fn start(site: &Site, mode: &str, first_words: &str) -> Value {
    site.await_output(&site.fixture_with(&[mode], json!({"wait_secs": 0})), first_words)
}

/// Wine reports a process as ended a moment before its Linux process is gone.
fn await_count(site: &Site, mode: &str, count: usize) {
    wait_until("the processes to be counted", || site.wine.count(mode) == count);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_timeout_ends_the_whole_tree_and_keeps_the_output() {
    let site = Site::new();
    // On a busy machine the tree may need longer to grow.
    let output = [2, 8, 30]
        .into_iter()
        .map(|seconds| site.fixture_with(&["tree"], json!({"timeout_secs": seconds})))
        .find(|output| output["stdout"] == "ready\n")
        .unwrap();
    assert_fields(
        &output,
        json!({"execution_state": "timed_out", "exit_code": null, "background": null}),
    );
    await_count(&site, "sleep", 0);
    await_count(&site, "tree", 0);
    assert_fields(&site.stop(&output), json!({"execution_state": "timed_out"}));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_stop_ends_one_tree_once_and_leaves_its_sibling() {
    let site = Site::new();
    let [first, second] = [(); 2].map(|()| start(&site, "tree", "ready"));
    await_count(&site, "sleep", 2 * SLEEPERS);

    let output = site.stop(&first);
    let stopped = json!({"execution_state": "stopped", "exit_code": null, "stdout": "ready\n", "duration_ms": output["duration_ms"]});
    assert_fields(&output, stopped.clone());
    await_count(&site, "sleep", SLEEPERS);
    assert_fields(&site.stop(&first), stopped);
    assert_fields(&site.job(&second), json!({"execution_state": "running"}));
    assert_eq!((site.wine.count("tree"), site.wine.count("sleep")), (1, SLEEPERS));

    site.server.owner_api.request("DELETE", &site.session_path("")).ok();
    await_count(&site, "sleep", 0);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_command_that_leaves_a_process_returns_and_lists_it() {
    let site = Site::new();
    let output = site.fixture(&["leave"]);
    assert_fields(&output, json!({"execution_state": "completed", "exit_code": 0}));
    let [left] = output["background"].as_array().unwrap().as_slice() else { panic!("{output}") };
    assert_eq!(text(left, "label"), "fixture.exe sleep");
    await_count(&site, "sleep", 1);

    assert_fields(&site.stop(&output), json!({"execution_state": "completed", "background": null}));
    await_count(&site, "sleep", 0);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn long_work_is_handed_off_and_outlives_the_runner() {
    let mut site = Site::new();
    let job = site.fixture_with(&["gate"], json!({"wait_secs": 0.2}));
    assert_fields(&job, json!({"execution_state": "running"}));
    site.await_output(&job, "waiting");
    site.restart_runner(|site| assert_eq!(site.wine.count("gate"), 1));
    site.write("gate", "");
    assert_fields(&site.finish(&job), json!({"exit_code": 0, "stdout": "waiting\npassed\n"}));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_resend_runs_nothing_again() {
    let mut site = Site::new();
    let send =
        |site: &Site| site.fixture_with(&["append", "count"], json!({"idempotency_key": "k"}));
    let first = send(&site);
    let replay = json!({"job_id": first["job_id"], "exit_code": 0, "replayed": true});
    assert_fields(&send(&site), replay.clone());
    site.restart_runner(|_| {});
    assert_fields(&send(&site), replay);
    assert_eq!(site.file("count").unwrap(), "x\n");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_killed_supervisor_takes_its_trees_along_and_their_outcome_is_unknown() {
    let site = Site::new();
    let job = start(&site, "tree", "ready");
    await_count(&site, "sleep", SLEEPERS);
    let processes = site.wine.host.processes();
    processes.iter().find(|it| it.command.ends_with("__supervise")).unwrap().signal(Signal::KILL);

    assert_fields(
        &site.finish(&job),
        json!({"execution_state": "outcome_unknown", "retry_safe": false}),
    );
    await_count(&site, "sleep", 0);
    await_count(&site, "tree", 0);
    assert_fields(&site.fixture(&["exit", "4"]), json!({"exit_code": 4}));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn an_interrupt_reaches_one_job() {
    let site = Site::new();
    let [first, second] = [(); 2].map(|()| start(&site, "gate", "waiting"));
    site.act("send_input", json!({"job_id": first["job_id"], "interrupt": true, "wait_secs": 0}));
    assert_fields(
        &site.finish(&first),
        json!({"execution_state": "completed", "stdout": "waiting\n"}),
    );
    site.write("gate", "");
    assert_fields(&site.finish(&second), json!({"exit_code": 0, "stdout": "waiting\npassed\n"}));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_tree_over_the_process_limit_is_ended() {
    let wine = Wine::new();
    std::fs::write(&wine.host.config, "[limits]\nprocesses = 3").unwrap();
    let site = Site::on(wine);
    let output = site.fixture(&["tree"]);
    assert_fields(&output, json!({"execution_state": "stopped", "failure_kind": "process_limit"}));
    await_count(&site, "sleep", 0);
}
