//! Several of our processes killed at once, or stopped.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Api, Server, assert_fields, wait_until};

const SUPERVISOR: &str = "runward-super";
const INIT: &str = "runward-init";
const REAPER: &str = "runward-reaper";
const GROUPS: [&[&str]; 5] =
    [&[SUPERVISOR], &[INIT], &[REAPER], &[SUPERVISOR, INIT], &[SUPERVISOR, INIT, REAPER]];

fn signal(server: &Server, names: &[&str], signal: Signal) {
    let ours = server.host.processes();
    for name in names {
        ours.iter().filter(|process| process.name == *name).for_each(|it| it.signal(signal));
    }
}

/// One of its processes leaves its POSIX session, and keeps only the variable by which the test finds it.
fn start_sleepers(server: &Server, session: &Api) -> Value {
    let mark = server.host.workspace.display();
    let job = session.start(&format!(
        "export MARK={mark}; env -i MARK=$MARK setsid sleep 300 <&- >&- 2>&- & sleep 300; true"
    ));
    wait_until("them to start", || server.host.count("sleep 300") == 2);
    job
}

#[track_caller]
fn assert_only_the_server_is_left(server: &Server) {
    wait_until("the session's processes to end", || {
        server.host.processes().iter().all(|process| process.pid == server.pid())
    });
}

fn assert_killing_ours_together_ends_the_job(server: &mut Server) {
    // A neighbour in another state directory has the same session name, and must be left alone.
    let neighbour = Server::builder().args(&["--sandbox", "none"]).start();
    start_sleepers(&neighbour, &neighbour);
    let together: [&[&str]; 3] = [GROUPS[3], &[INIT, REAPER], GROUPS[4]];
    for (names, server_is_up) in together.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let job = start_sleepers(server, server);
        if !server_is_up {
            server.end_with(Signal::KILL);
        }
        // Stopped first, so that none has time to clear up after another.
        signal(server, names, Signal::STOP);
        signal(server, names, Signal::KILL);
        if !server_is_up {
            server.restart();
        }
        assert_eq!(server.finish(&job)["execution_state"], "outcome_unknown");
        assert_eq!(server.host.count("sleep 300"), 0, "{names:?}");
    }
    assert_eq!(neighbour.host.count("sleep 300"), 2);
}

#[test]
fn a_job_is_ended_when_our_processes_are_killed_together() {
    let mut server = Server::builder().args(&["--sandbox", "none"]).start();
    assert_killing_ours_together_ends_the_job(&mut server);
}

#[test]
#[ignore = "needs root, user namespaces and Landlock: scripts/test-with-tools"]
fn that_holds_at_each_level_for_each_user() {
    for level in ["full", "landlock"] {
        let builder = || Server::builder().args(&["--sandbox", level]);
        assert_killing_ours_together_ends_the_job(&mut builder().start());
        assert_killing_ours_together_ends_the_job(&mut builder().unprivileged().start());
    }
}

#[test]
fn a_reaper_that_is_left_alone_ends_its_job_without_a_server() {
    let mut server = Server::builder().args(&["--sandbox", "none"]).start();
    start_sleepers(&server, &server);
    server.end_with(Signal::KILL);
    signal(&server, &[SUPERVISOR, INIT, REAPER], Signal::STOP);
    signal(&server, &[INIT, SUPERVISOR], Signal::KILL);
    wait_until("every process to end", || server.host.processes().is_empty());
}

/// Runs `test` for each group of our processes at once, since each spends its time waiting.
fn for_each_group(test: impl Fn(&mut Server, &[&str]) + Sync) {
    std::thread::scope(|scope| {
        for names in GROUPS {
            scope
                .spawn(|| test(&mut Server::builder().args(&["--sandbox", "none"]).start(), names));
        }
    });
}

#[test]
fn a_session_whose_processes_are_stopped_runs_stops_and_is_destroyed() {
    for_each_group(|server, names| {
        let session = server.in_new_session(json!({}));
        let job = start_sleepers(server, &session);
        signal(server, names, Signal::STOP);
        assert_eq!(session.stdout("echo new"), "new\n");
        signal(server, names, Signal::STOP);
        assert_eq!(session.stop(&job)["execution_state"], "stopped");

        start_sleepers(server, &session);
        signal(server, names, Signal::STOP);
        session.request("DELETE", &session.session_path("")).ok();
        assert_only_the_server_is_left(server);
    });
}

#[test]
fn a_shutdown_leaves_no_stopped_process() {
    for_each_group(|server, names| {
        server.stdout("true");
        signal(server, names, Signal::STOP);
        assert!(server.end_with(Signal::TERM).success());
        assert_eq!(format!("{:?}", server.host.processes()), "[]");
    });
}

#[test]
fn the_next_server_takes_over_a_stopped_supervisor() {
    for_each_group(|server, names| {
        let job = start_sleepers(server, server);
        signal(server, names, Signal::STOP);
        server.restart();
        assert_eq!(server.stop(&job)["execution_state"], "stopped");
        assert_eq!(server.host.count("sleep 300"), 0);
    });
}

#[test]
fn a_deadline_holds_under_a_stopped_supervisor() {
    let server = Server::start();
    let job = server
        .shell_with("sleep 1; echo up; sleep 300", json!({"timeout_secs": 4, "wait_secs": 0}));
    server.await_output(&job, "up");
    signal(&server, &[SUPERVISOR], Signal::STOP);
    assert_eq!(server.finish(&job)["execution_state"], "timed_out");
}

#[test]
#[ignore = "needs root and Python, to hold a process as a debugger does: scripts/test-with-tools"]
fn a_supervisor_that_cannot_be_resumed_is_killed() {
    let server = Server::start();
    let job = start_sleepers(&server, &server);
    let attach = "import ctypes, os, sys, time
assert ctypes.CDLL(None).ptrace(16, int(sys.argv[1]), 0, 0) == 0  # PTRACE_ATTACH
os.waitpid(int(sys.argv[1]), 0)
open('held', 'w')
os.waitpid(int(sys.argv[1]), 0)";
    let supervisor = server.host.supervisors()[0].pid.to_string();
    let mut debugger =
        server.host.program("python3").args(["-c", attach, &supervisor]).spawn().unwrap();
    wait_until("the supervisor to be held", || server.file("held").is_some());
    server.stop(&job);
    assert_fields(&server.finish(&job), json!({"execution_state": "outcome_unknown"}));
    assert_eq!(server.host.count("sleep 300"), 0);
    assert_eq!(server.stdout("echo new"), "new\n");
    wait_until("the debugger to exit", || debugger.try_wait().unwrap().is_some());
}
