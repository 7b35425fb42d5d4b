//! Each hog stops by itself at a size that harms nothing, in case its limit fails.

use serde_json::json;

use super::{BOTH, at, message};
use crate::harness::{GATE, Server, assert_fields, wait_until};

const CONFIG: &str = "[limits]\nmemory_bytes = 60_000_000\nprocesses = 40\ndisk_bytes = 8_000_000";
const HOGS: [(&str, &str); 3] = [
    ("memory_limit", "x=$(head -c 100000000 /dev/zero | tr '\\0' x)"),
    ("process_limit", "for i in $(seq 60); do sleep 300 & done"),
    ("disk_limit", "head -c 30000000 /dev/zero >$TMPDIR/big"),
];

fn assert_hogs_end_and_neighbours_carry_on(server: &Server) {
    let neighbour = server.start(GATE);
    for (kind, hog) in HOGS {
        let output = server.shell(&format!("{hog}; sleep 300; true"));
        assert_fields(&output, json!({"execution_state": "stopped", "failure_kind": kind}));
        assert!(message(&output).contains("limits."));
        assert_eq!(server.host.count("sleep 300"), 0);
    }
    server.stdout("sleep 0.5; rm $TMPDIR/big; touch gate");
    assert_fields(&server.finish(&neighbour), json!({"exit_code": 0, "failure_kind": null}));
}

#[test]
fn a_job_past_a_limit_ends_with_its_name_and_its_neighbours_carry_on() {
    assert_hogs_end_and_neighbours_carry_on(&Server::builder().config(CONFIG).start());
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn that_holds_at_each_level_for_each_user() {
    at(
        BOTH,
        |builder| builder.config(CONFIG),
        |case| assert_hogs_end_and_neighbours_carry_on(case),
    );
}

#[test]
fn without_that_limit_the_same_jobs_run() {
    let server = Server::start();
    HOGS.iter().for_each(|(_, hog)| {
        assert_fields(
            &server.shell(&format!("{hog}; sleep 0.5")),
            json!({"exit_code": 0, "failure_kind": null}),
        )
    });
}

#[test]
fn background_processes_count_too() {
    let server = Server::builder().config(CONFIG).start();
    let job = server.shell(&format!("({GATE}; {}; wait) &", HOGS[1].1));
    server.open_gate();
    wait_until("them to be ended", || server.job(&job)["background"].is_null());
    assert_fields(&server.job(&job), json!({"exit_code": 0, "failure_kind": "process_limit"}));
}
