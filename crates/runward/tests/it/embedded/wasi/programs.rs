//! Programs and functions that work.

use std::process::Command;

use serde_json::json;

use super::{install, run, run_body};
use crate::harness::{Server, assert_fields, text, tool};

const CAT: &str = r#"(func (export "_start") (call $copy (i32.const 0) (i32.const 1)))"#;

#[test]
fn a_program_has_both_streams_and_an_exit_code() {
    let body = r#"(data (i32.const 1024) "out\nerr\n")
        (func (export "_start")
          (call $write (i32.const 1) (i32.const 1024) (i32.const 4))
          (call $write (i32.const 2) (i32.const 1028) (i32.const 4))
          (call $exit (i32.const 200)))"#;
    let job = run_body(&Server::start(), body, json!({}));
    assert_fields(&job, json!({"stdout": "out\n", "stderr": "err\n", "exit_code": 200}));
}

/// Prints the strings that `{kind}_get` gives, with `|` for the NUL after each.
fn printer(kind: &str) -> String {
    format!(
        r#"(func (export "_start") (local $i i32)
          (drop (call ${kind}_sizes_get (i32.const 16) (i32.const 20)))
          (drop (call ${kind}_get (i32.const 1024) (i32.const 8192)))
          (loop $next
            (if (i32.eqz (i32.load8_u offset=8192 (local.get $i)))
              (then (i32.store8 offset=8192 (local.get $i) (i32.const 124))))
            (local.set $i (i32.add (local.get $i) (i32.const 1)))
            (br_if $next (i32.lt_u (local.get $i) (i32.load (i32.const 20)))))
          (call $write (i32.const 1) (i32.const 8192) (local.get $i)))"#
    )
}

#[test]
fn a_program_gets_its_arguments_and_environment() {
    let server = Server::start();
    let job = run_body(&server, &printer("args"), json!({"args": ["a b", "", "é"]}));
    assert_fields(&job, json!({"stdout": "m.wasm|a b||é|", "exit_code": 0}));
    server.act("exec", json!({"command": "export K=v"}));
    let job = run_body(&server, &printer("environ"), json!({"env": {"COLOUR": "deep red"}}));
    let variables: Vec<_> = text(&job, "stdout").split('|').collect();
    assert!(
        ["COLOUR=deep red", "PWD=/", "K=v"].iter().all(|entry| variables.contains(entry)),
        "{job}"
    );
}

#[test]
fn input_and_output_stream_while_it_runs() {
    let server = Server::start();
    let job = run_body(&server, CAT, json!({"stdin": "one\n", "keep_stdin": true, "wait_secs": 0}));
    assert_fields(&server.await_output(&job, "one"), json!({"execution_state": "running"}));
    server.act("send_input", json!({"job_id": job["job_id"], "input": "two\n", "close": true}));
    assert_fields(&server.finish(&job), json!({"stdout": "one\ntwo\n", "exit_code": 0}));
}

#[test]
fn the_module_is_found_from_cwd_and_the_lack_of_one_is_told() {
    let server = Server::start();
    server.write("sub/keep", "");
    install(
        &server,
        r#"(data (i32.const 1024) "made")
        (func (export "_start") (drop (call $mkdir (i32.const 3) (i32.const 1024) (i32.const 4))))"#,
    );
    let job = server.act("exec", json!({"wasm_path": "../m.wasm", "cwd": "sub"}));
    assert!(text(&job, "message").contains("started at /, not at /sub"), "{job}");
    assert!(server.host.workspace.join("made").is_dir());
}

const FUNCTIONS: &str = r#"
    (global $base (mut i32) (i32.const 0))
    (func (export "_initialize") (global.set $base (i32.add (global.get $base) (i32.const 100))))
    (func (export "add") (param i32 i32) (result i32)
      (i32.add (global.get $base) (i32.add (local.get 0) (local.get 1))))
    (func (export "same") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
      (local.get 0) (local.get 1) (local.get 2) (local.get 3))
    (func (export "lanes") (result v128) (v128.const i64x2 0 0))"#;

#[test]
fn a_function_is_called_after_initialize_and_its_results_printed() {
    let server = Server::start();
    let job = run_body(&server, FUNCTIONS, json!({"function": "add", "args": ["5", "-2"]}));
    assert_fields(&job, json!({"stdout": "103\n", "exit_code": 0}));
    let args = ["4294967295", "9007199254740993", "0.1", "-2.5e3"];
    let job = run(&server, json!({"function": "same", "args": args}));
    assert_fields(&job, json!({"stdout": "-1\n9007199254740993\n0.1\n-2500\n"}));
}

#[test]
fn arguments_are_checked_against_the_signature() {
    let server = Server::start();
    install(&server, FUNCTIONS);
    for (function, args, expected) in [
        ("add", json!(["1"]), "`add(i32, i32) -> (i32)`, but the number of arguments given is 1"),
        ("add", json!(["1", "1.5"]), "`1.5` is not an i32"),
        ("add", json!(["1", "4294967296"]), "`4294967296` is not an i32"),
        ("same", json!(["1", "1", "1e60", "1"]), "`1e60` is not an f32"),
        ("lanes", json!([]), "only i32, i64, f32 and f64"),
    ] {
        let job = run(&server, json!({"function": function, "args": args}));
        assert_fields(&job, json!({"stdout": "", "exit_code": 2}));
        assert!(text(&job, "message").contains(expected), "{job}");
    }
}

#[test]
#[ignore = "needs zig: run scripts/test-with-tools"]
fn a_c_program_reads_and_writes_workspace_files() {
    let server = Server::start();
    server.write("files.c", include_str!("files.c"));
    let compiled = Command::new(tool("venv/bin/python"))
        .args(["-m", "ziglang", "cc", "-target", "wasm32-wasi", "-O1", "files.c", "-o", "m.wasm"])
        .envs(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|name| (name, tool("zig"))))
        .current_dir(&server.host.workspace)
        .output()
        .unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    server.write("data/in.txt", "some words\n");
    let job = run(&server, json!({"args": ["data/in.txt"], "env": {"ENDING": "the end"}}));
    assert_fields(&job, json!({"stderr": "", "stdout": "removed 300\n", "exit_code": 0}));
    assert_eq!(server.file("out/final.txt").unwrap(), "SOME WORDS\nthe end\n");
    assert!(!server.host.workspace.join("many").exists());
}

#[test]
fn a_program_has_clocks_and_no_sockets() {
    let module = r#"(module
      (import "wasi_snapshot_preview1" "clock_time_get" (func $time (param i32 i64 i32) (result i32)))
      (import "wasi_snapshot_preview1" "clock_res_get" (func $resolution (param i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))
      (import "wasi_snapshot_preview1" "proc_raise" (func $raise (param i32) (result i32)))
      (import "wasi_snapshot_preview1" "sock_accept" (func $accept (param i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "sock_recv" (func $receive (param i32 i32 i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "sock_send" (func $send (param i32 i32 i32 i32 i32) (result i32)))
      (import "wasi_snapshot_preview1" "sock_shutdown" (func $shut (param i32 i32) (result i32)))
      (memory (export "memory") 1)
      (func (export "now") (result i64)
        (drop (call $time (i32.const 0) (i64.const 0) (i32.const 8)))
        (i64.load (i32.const 8)))
      (func (export "errors") (result i32 i32 i32 i32 i32 i32 i32)
        (call $resolution (i32.const 1) (i32.const 8))
        (call $time (i32.const 1) (i64.const 0) (i32.const 65535))
        (call $time (i32.const 9) (i64.const 0) (i32.const 8))
        (call $yield)
        (call $raise (i32.const 2))
        (call $accept (i32.const 0) (i32.const 0) (i32.const 8))
        (call $shut (i32.const 99) (i32.const 1))))"#;
    let server = Server::start();
    server.write("m.wasm", wat::parse_str(module).unwrap());
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let (before, job) = (now(), run(&server, json!({"function": "now"})));
    assert!((before..=now()).contains(&text(&job, "stdout").trim().parse().unwrap()), "{job}");
    // Success, EFAULT, EINVAL, success, ENOTSUP, ENOTSOCK and EBADF.
    let job = run(&server, json!({"function": "errors"}));
    assert_fields(&job, json!({"stdout": "0\n21\n28\n0\n58\n57\n8\n"}));
    assert!(text(&job, "message").contains("`proc_raise`, and answered ENOTSUP"), "{job}");
}
