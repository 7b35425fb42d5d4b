//! Guests that would not end by themselves.

use serde_json::json;

use super::{assert_prints, assert_says, exec, run};
use crate::harness::{Server, assert_fields};

#[test]
fn spinning_and_endless_writing_end_at_the_timeout() {
    let server = Server::start();
    let guests = [
        "while :; do :; done",
        "awk 'BEGIN { while (1); }'",
        "jq -n 'range(1e18) | empty'",
        "while :; do echo y; done",
        "awk 'BEGIN { while (1) print }' | cat",
    ];
    for guest in guests {
        let output = exec(&server, json!({"command": guest, "timeout_secs": 0.3}));
        assert_fields(&output, json!({"execution_state": "timed_out"}));
    }
    assert_prints(&server, "echo alive", "alive\n");
}

#[test]
fn endless_recursion_is_a_clean_error() {
    let server = Server::start();
    server.write("self.sh", ". ./self.sh");
    server.write("deep.sh", format!("echo {}1{}", "$(".repeat(5000), ")".repeat(5000)));
    let guests = [
        "f() { f; }; f",
        "f() { (f); }; f",
        "x='eval $x'; eval $x",
        "x=x; echo $((x))",
        "bash self.sh",
        "bash deep.sh",
        "awk 'function f(n) { return f(n + 1) } BEGIN { f(0) }'",
        "jq -n 'def f: 1 + f; f'",
    ];
    for guest in guests {
        let output = run(&server, guest);
        assert_fields(&output, json!({"exit_code": 2}));
        assert_says(&output, "does not support");
    }
}

#[test]
fn text_that_invites_backtracking_is_read_to_its_end() {
    let server = Server::start();
    server
        .write("subshells.sh", format!("echo {}echo 1{}", "$((echo ".repeat(40), ") )".repeat(40)));
    server.write("brackets.sh", format!("echo {} | wc -c", "[".repeat(200_000)));
    assert_prints(&server, "bash subshells.sh; bash brackets.sh", "echo 1\n200001\n");
}

#[test]
fn endless_allocation_ends_at_the_memory_limit() {
    let server = Server::builder().config("[limits]\nmemory_bytes = 100_000_000").start();
    // Each stops by itself at 1 GiB, in case the limit fails.
    let guests = [
        "x=y; for i in {1..30}; do x=$x$x; done",
        "(x=y; for i in {1..30}; do x=$x$x; done)",
        "x=$(head -c 1G /dev/zero)",
        "awk 'BEGIN { x = 1; for (i = 0; i < 30; i++) x = x x }'",
        "jq -n 'reduce range(30) as $i (\"y\"; . + .) | length'",
    ];
    for guest in guests {
        let output = run(&server, &format!("{guest}; echo survived"));
        assert_fields(&output, json!({"stdout": "", "failure_kind": "memory_limit"}));
        assert_says(&output, "memory");
    }
    assert_prints(&server, "echo alive", "alive\n");
}
