//! What becomes of jobs when a process of ours dies.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{GATE, Server, assert_fields, wait_until};

#[test]
fn running_and_queued_jobs_go_on_under_the_next_server() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut server = Server::builder().config("max_concurrent_jobs = 1").start();
        let running = server
            .start(&format!("echo before; {GATE}; echo after; export LEFT=1; touch ended; exit 4"));
        let queued = ["a", "b", "c"].map(|name| {
            let fields = json!({"env": {"NAME": name}, "stdin": "!", "wait_secs": 0});
            server.shell_with("echo $NAME$LEFT$(cat) >>order", fields)
        });
        server.await_output(&running, "before");
        server.end_with(signal);
        server.open_gate();
        wait_until("the supervisor to record the end and leave", || {
            server.host.supervisors().is_empty()
        });
        server.restart();
        assert_fields(
            &server.finish(&running),
            json!({"exit_code": 4, "stdout": "before\nafter\n"}),
        );
        server.finish(&queued[2]);
        assert_eq!(server.file("order").unwrap(), "a1!\nb1!\nc1!\n");
    }
}

#[test]
fn a_deadline_holds_while_no_server_runs() {
    let mut server = Server::start();
    let job =
        server.shell_with("echo begun; sleep 300", json!({"timeout_secs": 2, "wait_secs": 0}));
    wait_until("it to start", || server.host.count("sleep 300") == 1);
    server.end_with(Signal::KILL);
    wait_until("the timeout", || server.host.count("sleep 300") == 0);
    server.restart();
    assert_fields(
        &server.finish(&job),
        json!({"execution_state": "timed_out", "stdout": "begun\n"}),
    );
}

#[test]
fn the_next_server_can_stop_what_the_last_one_started() {
    let mut server = Server::start();
    let jobs = [server.shell("sleep 300 &"), server.start("sleep 300")];
    wait_until("them to start", || server.host.count("sleep 300") == 2);
    server.restart();
    assert_eq!(server.job(&jobs[0])["background"][0]["pid"], jobs[0]["background"][0]["pid"]);
    assert_eq!(
        jobs.map(|job| server.stop(&job)["execution_state"].take()),
        ["completed", "stopped"]
    );
    assert_eq!(server.host.count("sleep 300"), 0);
}

#[test]
fn a_clean_stop_leaves_no_idle_supervisor() {
    let mut server = Server::start();
    server.stdout("true");
    assert!(server.end_with(Signal::TERM).success());
    assert_eq!(format!("{:?}", server.host.processes()), "[]");
}

#[test]
fn a_killed_supervisor_means_an_unknown_outcome_and_no_stray_process() {
    for server_is_up in [true, false] {
        let mut server = Server::start();
        let command = "echo x >>runs; echo so far; setsid sleep 300 & sleep 300";
        let job = server.shell_with(command, json!({"idempotency_key": "k", "wait_secs": 0}));
        wait_until("it to start", || {
            server.host.count("sleep 300") == 2 && server.job(&job)["stdout"] != ""
        });
        if !server_is_up {
            server.end_with(Signal::KILL);
        }
        server.host.supervisors().iter().for_each(|supervisor| supervisor.signal(Signal::KILL));
        if !server_is_up {
            server.restart();
        }
        let expected = json!({"execution_state": "outcome_unknown", "retry_safe": false, "stdout": "so far\n"});
        assert_fields(&server.finish(&job), expected.clone());
        assert_eq!(server.host.count("sleep 300"), 0);
        assert_fields(&server.shell_with(command, json!({"idempotency_key": "k"})), expected);
        assert_eq!(server.stdout("cat runs"), "x\n");
    }
}

#[test]
fn after_a_reboot_a_missing_record_proves_nothing() {
    let mut server = Server::start();
    let job = server.start("echo x >>runs; echo so far; sleep 300");
    server.await_output(&job, "so far");
    server.host.kill_everything();
    // A power cut can lose the ledger's last lines, and the next boot has another id.
    std::fs::write(server.host.state.join("sessions/default/ledger"), "").unwrap();
    let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let journal = rusqlite::Connection::open(server.host.state.join("journal.db")).unwrap();
    assert_eq!(
        journal.execute("UPDATE jobs SET status = replace(status, ?, 'earlier')", [boot_id.trim()]),
        Ok(1)
    );
    drop(journal);
    server.restart();
    assert_fields(
        &server.finish(&job),
        json!({"execution_state": "outcome_unknown", "stdout": "so far\n"}),
    );
    assert_eq!(server.stdout("cat runs"), "x\n");
}

#[test]
fn a_command_that_kills_its_reaper_does_not_escape() {
    let server = Server::start();
    let sibling = server.start(GATE);
    let output = server.shell("setsid sleep 300 & echo so far; kill -9 $PPID; sleep 300");
    assert_fields(&output, json!({"execution_state": "outcome_unknown", "stdout": "so far\n"}));
    assert_eq!(server.host.count("sleep 300"), 0);
    server.stdout("touch gate");
    assert_eq!(server.finish(&sibling)["exit_code"], 0);
}

#[test]
fn a_command_that_stops_its_reaper_still_times_out() {
    let output = Server::start()
        .shell_with("kill $PPID; kill -STOP $PPID; sleep 300", json!({"timeout_secs": 0.5}));
    assert_eq!(output["execution_state"], "timed_out");
}

#[test]
fn killing_an_idle_reaper_costs_no_job() {
    let server = Server::start();
    let both = [
        server.start(&format!("echo $PPID >one; {GATE}")),
        server.start(&format!("echo $PPID >two; {GATE}")),
    ];
    server.open_gate();
    both.iter().for_each(|job| _ = server.finish(job));
    server.stdout("for pid in $(cat one two); do [ $pid = $PPID ] || kill -9 $pid; done");
    [server.start("sleep 0.1"), server.start("sleep 0.1")]
        .iter()
        .for_each(|job| assert_eq!(server.finish(job)["exit_code"], 0));
}

#[test]
fn a_queued_job_never_runs_in_another_workspace() {
    let mut server = Server::builder().config("max_concurrent_jobs = 1").start();
    let (running, queued) = (server.start("sleep 300"), server.start("touch ran"));
    let other = server.host.root.join("other");
    std::fs::create_dir(&other).unwrap();
    server.launch.args.extend(["--workspace".into(), other.clone().into()]);
    server.restart();
    server.stop(&running);
    assert_eq!(server.finish(&queued)["execution_state"], "not_started");
    assert!(!other.join("ran").exists());
}

#[test]
fn a_shutdown_that_stops_jobs_takes_no_new_one_meanwhile() {
    let mut server = Server::start();
    let stubborn =
        server.start("trap 'touch asked' TERM; echo ready; while :; do sleep 0.01; done");
    server.await_output(&stubborn, "ready");
    std::thread::scope(|scope| {
        scope.spawn(|| server.owner_api.post("/api/v1/shutdown", json!({"stop_jobs": true})).ok());
        wait_until("the stop to begin", || server.file("asked").is_some());
        if let Ok(reply) =
            server.try_post("/api/v1/sessions/default/run_shell", &json!({"command": "sleep 300"}))
        {
            reply.error(503, "storage_unavailable");
        }
    });
    server.wait_for_exit();
    assert_eq!(format!("{:?}", server.host.processes()), "[]");
}
