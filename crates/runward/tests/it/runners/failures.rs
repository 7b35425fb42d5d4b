//! Cut links and killed processes: nothing runs twice, no output is lost, and every state is true.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::relay::Mode;
use super::site::{Site, Way};
use crate::harness::{GATE, Server, assert_fields, wait_for, wait_until};

super::each_way!(by_websocket = WebSocket, by_polling = Polling; [
    what_never_left_the_server_is_not_started,
    a_swallowed_request_runs_once_when_sent_again,
    a_cut_during_the_run_makes_it_stale_and_loses_nothing,
    a_swallowed_result_is_unknown_after_the_grace_and_real_in_the_end,
    a_silent_link_is_noticed_by_both_sides_and_an_idle_one_lasts,
    a_job_outlives_the_server,
    a_job_outlives_the_runner,
    a_job_outlives_both,
]);

/// Counts its runs, and writes before and after the gate.
fn work(wait_secs: u32) -> Value {
    let command = format!("echo ran >> count; echo before; {GATE}; echo after; touch done; exit 7");
    json!({"command": command, "idempotency_key": "k", "wait_secs": wait_secs})
}

fn start_work(site: &Site) -> Value {
    site.await_output(&site.act("run_shell", work(0)), "before")
}

fn finish_unseen(site: &Site) {
    site.open_gate();
    wait_until("the job to end", || site.file("done").is_some());
}

#[track_caller]
fn assert_stale(site: &Site, job: &Value) {
    let stale = json!({"execution_state": "running", "stale": true, "retry_safe": false});
    assert_fields(&site.job(job), stale);
}

#[track_caller]
fn assert_ran_once(site: &Site, job: &Value) {
    site.await_online(true);
    site.open_gate();
    let result = json!({"job_id": job["job_id"], "exit_code": 7, "stdout": "before\nafter\n"});
    let ended = site.finish(job);
    assert_fields(&ended, result.clone());
    assert_ne!(ended["stale"], true);
    assert_fields(&site.act("run_shell", work(60)), result);
    assert_eq!(site.file("count").unwrap(), "ran\n");
}

fn what_never_left_the_server_is_not_started(way: Way) {
    let site = Site::new(way);
    site.relay.set(Mode::Cut);
    site.await_online(false);
    let refusal = site.send("run_shell", work(0)).error(503, "runner_offline");
    assert_fields(&refusal, json!({"execution_state": "not_started", "retry_safe": true}));
    site.send("read_file", json!({"path": "count"})).error(503, "runner_offline");
    site.relay.set(Mode::Open);
    site.await_online(true);
    assert_eq!(site.stdout("ls"), "");
    assert_ran_once(&site, &start_work(&site));
}

fn a_swallowed_request_runs_once_when_sent_again(way: Way) {
    let site = Site::new(way);
    site.relay.set(Mode::CutAt("echo before"));
    let doubtful = site.act("run_shell", work(1));
    // The server cannot know that it did not arrive.
    assert_fields(&doubtful, json!({"stale": true, "retry_safe": false}));
    site.relay.set(Mode::Open);
    site.await_online(true);
    let settled = site.finish(&doubtful);
    assert_fields(&settled, json!({"execution_state": "not_started", "retry_safe": true}));
    assert_eq!(site.file("count"), None);
    assert_ran_once(&site, &start_work(&site));
}

fn a_cut_during_the_run_makes_it_stale_and_loses_nothing(way: Way) {
    let site = Site::new(way);
    let job = start_work(&site);
    site.relay.set(Mode::Cut);
    site.await_online(false);
    assert_stale(&site, &job);
    let mut peer = crate::mcp::peer::Peer::http(&site, "/mcp");
    let glance = json!({"jobs": [{"job_id": job["job_id"]}], "wait_secs": 0});
    peer.call("observe_jobs", glance).assert_says(&["running stale"]);
    finish_unseen(&site);
    let since = json!([{"job_id": job["job_id"], "observation_token": job["observation_token"]}]);
    let observed = std::thread::scope(|scope| {
        let fields = json!({"jobs": since, "until": "exit", "wait_secs": 60});
        let waiting = scope.spawn(|| site.act("observe_jobs", fields));
        assert_stale(&site, &job);
        site.relay.set(Mode::Open);
        waiting.join().unwrap()
    });
    assert_fields(&observed["jobs"][0], json!({"exit_code": 7, "stdout": "after\n"}));
    assert_ran_once(&site, &job);
}

fn a_swallowed_result_is_unknown_after_the_grace_and_real_in_the_end(way: Way) {
    let site = Site::on(Server::builder().config("runner_grace_secs = 1"), way);
    let job = start_work(&site);
    site.relay.set(Mode::Deaf);
    finish_unseen(&site);
    site.relay.set(Mode::Cut);
    let unknown = wait_for("the grace to pass", || {
        Some(site.job(&job)).filter(|seen| seen["execution_state"] != "running")
    });
    assert_fields(&unknown, json!({"execution_state": "outcome_unknown", "retry_safe": false}));
    site.relay.set(Mode::Open);
    assert_ran_once(&site, &job);
}

fn a_silent_link_is_noticed_by_both_sides_and_an_idle_one_lasts(way: Way) {
    let mut site = Site::on(Server::builder().env("RUNWARD_LINK_PATIENCE_SECS", "3"), way);
    let job = start_work(&site);
    site.stdout("sleep 4");
    assert!(!site.runner().log().contains("lost"));
    site.relay.set(Mode::Silent);
    site.await_online(false);
    assert_stale(&site, &job);
    site.runner().await_log("lost the server: no answer");
    site.relay.set(Mode::Cut);
    site.relay.set(Mode::Open);
    assert_ran_once(&site, &job);
}

fn a_job_outlives_the_server(way: Way) {
    let mut site = Site::new(way);
    let job = start_work(&site);
    assert!(site.server.end_with(Signal::TERM).success());
    assert!(!site.server.log().contains("cutting off"));
    site.restart_server();
    site.await_online(true);
    assert_fields(&site.job(&job), json!({"execution_state": "running", "stdout": "before\n"}));
    site.server.end_with(Signal::KILL);
    finish_unseen(&site);
    site.restart_server();
    assert_ran_once(&site, &job);
}

fn a_job_outlives_the_runner(way: Way) {
    let mut site = Site::new(way);
    let job = start_work(&site);
    for signal in [Signal::TERM, Signal::KILL] {
        assert_eq!(site.runner().end_with(signal).success(), signal == Signal::TERM);
        site.await_online(false);
        assert_stale(&site, &job);
        site.runner().start_again();
        site.await_online(true);
        assert_fields(&site.job(&job), json!({"execution_state": "running", "stdout": "before\n"}));
    }
    assert_ran_once(&site, &job);
}

fn a_job_outlives_both(way: Way) {
    let mut site = Site::new(way);
    let job = start_work(&site);
    site.server.end_with(Signal::KILL);
    site.runner().end_with(Signal::KILL);
    finish_unseen(&site);
    site.restart_server();
    assert_stale(&site, &job);
    site.runner().start_again();
    assert_ran_once(&site, &job);
}
