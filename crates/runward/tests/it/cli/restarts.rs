//! `run` while its server comes and goes.

use rustix::process::Signal;

use super::user::{Running, User};
use crate::harness::GATE;

#[test]
fn run_outlives_a_killed_server_with_whole_output_and_one_side_effect() {
    let user = User::new();
    let mut run = user.start(&format!("echo once >>effect; echo up; seq 200000; {GATE}; exit 5"));
    assert_eq!(run.line(), "up");
    user.kill_server();
    user.open_gate();
    let run = run.finish();
    run.exits(5, "");
    assert!(run.stdout.lines().eq((1..=200_000).map(|number| number.to_string())));
    assert_eq!(user.read("effect"), "once\n");
}

#[test]
fn stdin_resumes_on_each_next_server() {
    let user = User::new();
    let mut run = user.start("cat");
    for word in ["one", "two", "three"] {
        run.write(&format!("{word}\n"));
        assert_eq!(run.line(), word);
        user.kill_server();
    }
    run.write("last\n");
    run.close_stdin();
    assert_eq!(run.finish().success(), "last\n");
}

#[test]
fn run_waits_for_a_server_that_was_started_by_hand() {
    let user = User::new();
    let server = user.serve(&[]);
    let mut run = user.start(&format!("echo up; {GATE}; echo done"));
    assert_eq!(run.line(), "up");
    server.signal(Signal::TERM);
    server.finish().success();
    user.open_gate();
    let _next = user.serve(&["--port", "0"]);
    assert_eq!(run.finish().success(), "done\n");
}

#[test]
fn run_never_replaces_such_a_server_and_says_how_to_look() {
    let user = User::new();
    let _server = user.serve(&[]);
    let mut command = user.runward(&["run", "-c", &format!("echo up; {GATE}")]);
    let mut run = Running::spawn(command.env("RUNWARD_SERVER_WAIT_SECS", "1"));
    assert_eq!(run.line(), "up");
    let id = user.newest_job_id();
    user.kill_server();
    let run = run.finish();
    run.exits(125, "may have run");
    run.exits(125, &format!("runward logs -f {id}"));
    assert_eq!(user.cli(&["status"]).code, Some(3));
}
