//! A session's task panics at each step between accepting a job and recording its end.

use serde_json::json;

use crate::harness::{Api, GATE, Server, assert_fields};

fn assert_recovers_from_a_panic_at(point: &str) {
    let mut server = Server::start();
    let other = server.in_new_session(json!({}));
    let lasting = format!("echo before; {GATE}; echo after");
    let [neighbour, others_job] =
        [&server.api, &other].map(|api| api.await_output(&api.start(&lasting), "before"));
    // The first job to reach the point panics, so the jobs that look on are started by an earlier server.
    server.launch.env.push(("RUNWARD_TEST_PANIC_AT".into(), point.into()));
    server.restart();
    let other = Api { session: other.session, ..server.api.clone() };

    let request =
        json!({"command": "echo x >>runs; echo out", "idempotency_key": "k", "wait_secs": 60});
    let first = server.send("run_shell", request.clone()).body;
    assert!(first["kind"] == "internal" || first["stdout"] == "out\n", "{first}");
    let resent = server.act("run_shell", request);
    assert!(server.log().contains("panic"), "nothing panicked");
    let runs = server.file("runs").unwrap_or_default();
    if resent["execution_state"] == "outcome_unknown" {
        assert!(runs.len() <= "x\n".len(), "{runs:?}");
    } else {
        assert_fields(&resent, json!({"exit_code": 0, "stdout": "out\n"}));
        assert_eq!(runs, "x\n");
    }
    if first["retry_safe"] == true {
        assert_ne!(resent["replayed"], true, "the caller was told that it never ran: {first}");
    }

    for (api, job) in [(&other, &others_job), (&server.api, &neighbour)] {
        assert_eq!(api.job(job)["execution_state"], "running");
        api.stdout("touch gate");
        assert_fields(&api.finish(job), json!({"exit_code": 0, "stdout": "before\nafter\n"}));
    }
    let status = server.act("runtime_status", json!({}));
    assert_fields(&status["job_concurrency"], json!({"running": 0, "queued": 0}));
}

macro_rules! at_each_point {
    ($($point:ident),*) => {
        $(#[test] fn $point() { assert_recovers_from_a_panic_at(stringify!($point)); })*
    };
}

at_each_point!(received, journalled, synced, dispatched, reported, recorded);
