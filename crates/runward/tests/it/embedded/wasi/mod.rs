//! `exec` with `wasm_path`.

mod cache;
mod calls;
mod confinement;
mod failures;
mod programs;

use serde_json::{Value, json};

use crate::harness::Server;

/// Addresses below 1024 are scratch space for these functions.
const PRELUDE: &str = r#"
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_tell" (func $tell (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_advise" (func $advise (param i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_get" (func $describe (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_set_flags" (func $set_flags (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_allocate" (func $allocate (param i32 i64 i64) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_set_size" (func $set_size (param i32 i64) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_set_times" (func $set_times (param i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_create_directory" (func $mkdir (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_remove_directory" (func $rmdir (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_unlink_file" (func $unlink (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_rename" (func $rename (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_link" (func $link (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_symlink" (func $symlink (param i32 i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_filestat_set_times" (func $touch (param i32 i32 i32 i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 4)
  (func $vector (param $at i32) (param $length i32) (result i32 i32 i32)
    (i32.store (i32.const 0) (local.get $at))
    (i32.store (i32.const 4) (local.get $length))
    (i32.const 0) (i32.const 1) (i32.const 8))
  (func $write (param $fd i32) (param $at i32) (param $length i32)
    (drop (call $fd_write (local.get $fd) (call $vector (local.get $at) (local.get $length)))))
  (func $copy (param $from i32) (param $to i32)
    (loop $more
      (if (call $fd_read (local.get $from) (call $vector (i32.const 4096) (i32.const 4096))) (then unreachable))
      (if (i32.load (i32.const 8))
        (then (call $write (local.get $to) (i32.const 4096) (i32.load (i32.const 8))) (br $more)))))
"#;

/// Writes `m.wasm`, made of the prelude and `body`.
fn install(server: &Server, body: &str) {
    server.write("m.wasm", wat::parse_str(format!("(module {PRELUDE} {body})")).unwrap());
}

fn run(server: &Server, mut fields: Value) -> Value {
    fields["wasm_path"] = json!("m.wasm");
    server.act("exec", fields)
}

fn run_body(server: &Server, body: &str, fields: Value) -> Value {
    install(server, body);
    run(server, fields)
}
