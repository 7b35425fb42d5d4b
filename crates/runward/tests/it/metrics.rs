//! `/metrics`, as a monitoring system reads it.

use std::collections::BTreeMap;
use std::fs::File;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Api, GATE, Server, repository, text, tool, wait_for};
use crate::runners::site::{Site, Way};

fn page(server: &Server) -> String {
    let (status, body) = server.owner_api.try_bytes("GET", "/metrics", &[]).unwrap();
    assert_eq!(status, 200);
    String::from_utf8(body).unwrap()
}

/// Each series, without its `runward_`.
fn scrape(server: &Server) -> BTreeMap<String, f64> {
    let page = page(server);
    let samples = page.lines().filter_map(|line| line.strip_prefix("runward_")?.split_once(' '));
    samples.map(|(series, value)| (series.replace('"', ""), value.parse().unwrap())).collect()
}

/// A job is counted when it closes, which can be a moment after its caller is answered.
#[track_caller]
fn await_values(server: &Server, expected: &[(&str, u32)]) -> BTreeMap<String, f64> {
    wait_for(&format!("{expected:?}"), || {
        let seen = scrape(server);
        expected.iter().all(|(series, value)| seen[*series] == f64::from(*value)).then_some(seen)
    })
}

#[test]
fn jobs_are_counted_by_state_with_their_waits_durations_and_output() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    let series_at_first: Vec<_> = scrape(&server).into_keys().collect();
    let first = server.shell_with("printf abc; printf de >&2; sleep 300", json!({"wait_secs": 0}));
    server.await_output(&first, "de");
    let keyed = json!({"idempotency_key": "k", "wait_secs": 0.3});
    let second = server.shell_with("exit 3", keyed.clone());
    let cancelled = server.start("true");
    await_values(&server, &[("open_jobs{state=running}", 1), ("open_jobs{state=queued}", 2)]);

    server.stop(&cancelled);
    let ran_ms = [server.stop(&first), server.finish(&second)]
        .map(|job| job["duration_ms"].as_f64().unwrap());
    assert_eq!(server.shell_with("exit 3", keyed)["replayed"], true);
    server.send("run_shell", json!({"command": "rm -r src"})).error(403, "approval_required");
    server.in_new_session(json!({}));
    let seen = await_values(
        &server,
        &[
            ("open_jobs{state=running}", 0),
            ("open_jobs{state=queued}", 0),
            ("closed_jobs_total{state=completed}", 1),
            ("closed_jobs_total{state=stopped}", 1),
            ("closed_jobs_total{state=not_started}", 1),
            ("job_output_bytes_total{stream=stdout}", 3),
            ("job_output_bytes_total{stream=stderr}", 2),
            ("job_queue_wait_seconds_count", 2),
            ("job_duration_seconds_bucket{le=+Inf}", 2),
            ("sessions{place=server}", 2),
        ],
    );
    assert_eq!(seen["job_duration_seconds_sum"], (ran_ms[0] + ran_ms[1]) / 1000.0);
    // The second job was still queued when its call's wait ended.
    assert!(seen["job_queue_wait_seconds_sum"] >= 0.25, "{seen:?}");
    assert_eq!(seen.into_keys().collect::<Vec<_>>(), series_at_first);
}

#[test]
fn a_job_stays_open_while_it_has_processes_and_the_server_that_sees_it_close_counts_it() {
    let mut server = Server::start();
    server.stdout("true");
    server.stdout(&format!("({GATE}; printf late) &"));
    let completed = |open, closed| {
        [("open_jobs{state=completed}", open), ("closed_jobs_total{state=completed}", closed)]
    };
    await_values(&server, &completed(1, 1));
    server.restart();
    await_values(&server, &completed(1, 0));
    server.open_gate();
    let seen = await_values(&server, &completed(0, 1));
    assert_eq!(seen["job_output_bytes_total{stream=stdout}"], 4.0);
}

#[test]
fn a_runners_job_counts_once_with_its_real_result() {
    let mut site = Site::on(Server::builder().config("runner_grace_secs = 1"), Way::WebSocket);
    site.send("run_shell", json!({"command": "rm -r src"})).error(403, "approval_required");
    let job = site.await_output(&site.start(&format!("printf up; {GATE}")), "up");
    let running = ("open_jobs{state=running}", 1);
    await_values(&site.server, &[running, ("runners{state=online}", 1)]);

    site.runner().end_with(Signal::KILL);
    let unknown = ("open_jobs{state=outcome_unknown}", 1);
    await_values(&site.server, &[unknown, ("runners{state=offline}", 1)]);
    site.open_gate();
    site.runner().start_again();
    await_values(&site.server, &[("closed_jobs_total{state=completed}", 1)]);
    assert_eq!(site.job(&job)["exit_code"], 0);
    site.stdout("printf more");
    await_values(
        &site.server,
        &[
            ("closed_jobs_total{state=completed}", 2),
            ("closed_jobs_total{state=outcome_unknown}", 0),
            ("closed_jobs_total{state=not_started}", 0),
            ("job_duration_seconds_count", 2),
            ("job_queue_wait_seconds_count", 2),
            ("job_output_bytes_total{stream=stdout}", 6),
            ("sessions{place=runner}", 1),
        ],
    );
}

#[test]
fn only_the_owner_reads_them() {
    let server = Server::start();
    let made = server.owner_api.post("/api/v1/tokens", json!({"name": "team"})).ok();
    for token in [&server.token, text(&made, "token")] {
        let refusal =
            Api::new(&server.url, token).request("GET", "/metrics").error(403, "forbidden");
        assert!(text(&refusal, "message").contains("only the owner"), "{refusal}");
    }
    Api::new(&server.url, "wrong").request("GET", "/metrics").error(401, "unauthenticated");
}

#[test]
#[ignore = "needs prometheus_client: run scripts/test-with-tools"]
fn prometheus_reads_the_same_values() {
    let server = Server::start();
    server.stdout("echo hi");
    let ours = await_values(&server, &[("closed_jobs_total{state=completed}", 1)]);
    let saved = server.host.root.join("scrape");
    std::fs::write(&saved, page(&server)).unwrap();
    let mut parser = server.host.program(tool("venv/bin/python"));
    parser.arg(repository().join("interop/metrics/parse.py")).stdin(File::open(saved).unwrap());
    let output = parser.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let families: BTreeMap<String, Value> = serde_json::from_slice(&output.stdout).unwrap();
    let mut theirs = BTreeMap::new();
    for (family, parsed) in &families {
        // A sample that does not fit its `TYPE` line would be in an untyped family of its own.
        assert!(["counter", "gauge", "histogram"].contains(&text(parsed, "type")), "{family}");
        for sample in parsed["samples"].as_array().unwrap() {
            let mut series = sample[0].as_str().unwrap().replace("runward_", "");
            for (label, word) in sample[1].as_object().unwrap() {
                series += &format!("{{{label}={}}}", word.as_str().unwrap());
            }
            theirs.insert(series, sample[2].as_f64().unwrap());
        }
    }
    assert_eq!(theirs, ours);
}
