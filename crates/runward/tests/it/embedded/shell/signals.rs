//! A signal that ends a shell. These are not compared with bash 5.2, which sometimes misses one that arrives as it forks.

use serde_json::json;

use super::{assert_prints, exec};
use crate::harness::{Server, assert_fields};

const AWAIT_READY: &str = "until [ -e ready ]; do sleep 0.01; done; rm ready";

#[test]
fn the_exit_trap_runs_whatever_the_shell_waits_for() {
    let server = Server::start();
    assert_prints(&server, "mkfifo held unopened; seq 100000 > big", "");
    let waits = [
        "sleep 300",
        "x=1 command sleep 300 > /dev/null",
        "x=$(sleep 300)",
        "sleep 300 | cat",
        "sleep 300 & wait",
        "read -u 3",
        "read -t 300 -u 3",
        "read < unopened",
        "echo > unopened",
        "tee held < big > /dev/null",
        "while :; do echo filling; done >&3",
        "while :; do :; done",
    ];
    for wait in waits {
        let line = format!(
            "exec 3<> held 4>&1; (trap 'echo \"bye$x\" >&4' EXIT; : > ready; {wait}; :) & \
             {AWAIT_READY}; kill $!; wait $!; echo $?"
        );
        let output = exec(&server, json!({"command": line}));
        assert_eq!(output["stdout"], "bye\n143\n", "{wait}: {output}");
        server.stop(&output);
    }
}

#[test]
fn the_exit_trap_does_not_get_the_redirections_or_assignments_of_a_program() {
    let program = "x=1 command bash -c ': > ready; until [ -e ended ]; do sleep 0.01; done' > log";
    let line = format!(
        "(trap 'echo bye$x; : > ended' EXIT; {program}; :) & {AWAIT_READY}; kill $!; wait; wc -c < log"
    );
    assert_prints(&Server::start(), &line, "bye\n0\n");
}

#[test]
fn a_job_that_is_killed_at_once_ends_whatever_its_parent_traps() {
    let server = Server::start();
    for trap in ["'echo no' EXIT", "'' EXIT", "'echo no' EXIT TERM"] {
        let line = format!(
            "trap {trap}; for i in {{1..20}}; do sleep 300 & kill $!; wait $!; echo $?; done; trap - EXIT"
        );
        assert_prints(&server, &line, &"143\n".repeat(20));
    }
}

#[test]
fn a_stop_runs_the_exit_trap() {
    let server = Server::start();
    let command = "touch lock; trap 'rm lock' EXIT; echo up; sleep 300";
    let job = exec(&server, json!({"command": command, "wait_secs": 0}));
    server.await_output(&job, "up");
    assert_fields(&server.stop(&job), json!({"execution_state": "stopped"}));
    assert_eq!(server.file("lock"), None);
}
