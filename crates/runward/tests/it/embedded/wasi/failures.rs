//! Modules that cannot run, and guests that must be stopped.

use serde_json::{Value, json};

use super::{run, run_body};
use crate::harness::{Server, assert_fields, text};

#[track_caller]
fn assert_failure(job: &Value, exit_code: i32, expected: &str) {
    assert_fields(job, json!({"exit_code": exit_code}));
    assert!(text(job, "message").contains(expected), "{job}");
    assert!(text(job, "stderr").contains(expected), "{job}");
}

#[test]
fn what_cannot_run_is_named() {
    let server = Server::start();
    assert_failure(&run(&server, json!({})), 127, "m.wasm does not exist");
    let module = |text: &str| wat::parse_str(format!("(module {text})")).unwrap();
    for (content, expected) in [
        (b"(module)".to_vec(), "is not a WebAssembly module"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "is a component"),
        (b"\0asm\x01\0\0\0\x01\x7f".to_vec(), "cannot be compiled"),
        (module(r#"(import "env" "draw" (func)) (func (export "_start"))"#), "imports `env.draw`"),
        (
            module(r#"(func (export "add"))"#),
            "no function `_start`: `function` can be one of `add`",
        ),
    ] {
        server.write("m.wasm", content);
        assert_failure(&run(&server, json!({})), 126, expected);
    }
    assert_failure(&run(&server, json!({"function": "sub"})), 126, "no function `sub`");
}

#[test]
fn a_trap_comes_with_its_backtrace() {
    let body = r#"(func $inner (drop (i32.div_u (i32.const 1) (i32.const 0))))
        (func $outer (export "_start") (call $inner))"#;
    let job = run_body(&Server::start(), body, json!({}));
    assert_failure(&job, 134, "integer divide by zero");
    let (_, callers) = text(&job, "stderr").split_once("inner").unwrap();
    assert!(callers.contains("outer"), "{job}");
}

#[test]
fn endless_recursion_is_a_stack_overflow() {
    let body = r#"(func $again (export "_start") (call $again))"#;
    assert_failure(&run_body(&Server::start(), body, json!({})), 134, "stack overflow");
}

#[test]
fn a_spinning_guest_ends_at_its_timeout() {
    let server = Server::start();
    let body = r#"(func (export "_start") (loop $again (br $again)))"#;
    let job = run_body(&server, body, json!({"timeout_secs": 1}));
    assert_fields(&job, json!({"execution_state": "timed_out"}));
    let next = run_body(&server, r#"(func (export "_start"))"#, json!({}));
    assert_fields(&next, json!({"exit_code": 0}));
}

#[test]
fn memories_and_tables_stop_at_the_memory_limit() {
    let server = Server::builder().config("[limits]\nmemory_bytes = 200_000_000").start();
    for body in [
        r#"(func (export "_start") (loop $again (drop (memory.grow (i32.const 16))) (br $again)))"#,
        r#"(memory 2000) (memory 2000) (func (export "_start"))"#,
        r#"(table 0 funcref) (func (export "_start") (drop (table.grow (ref.null func) (i32.const 30000000))))"#,
    ] {
        let job = run_body(&server, body, json!({}));
        assert_fields(&job, json!({"failure_kind": "memory_limit"}));
        assert!(text(&job, "stderr").contains("memory limit"), "{job}");
    }
}

#[test]
fn a_pointer_outside_memory_is_an_error_code() {
    let body = r#"(func (export "try") (result i32)
        (call $fd_write (i32.const 1) (call $vector (i32.const -8) (i32.const 64))))"#;
    let job = run_body(&Server::start(), body, json!({"function": "try"}));
    assert_fields(&job, json!({"stdout": "21\n"}));
}
