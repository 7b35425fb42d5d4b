//! No call leaves the workspace or changes a protected path.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::run_body;
use crate::harness::{Server, text};

const SUCCESS: &str = "0\n";
const BAD_DESCRIPTOR: &str = "8\n";
const NOT_FOUND: &str = "44\n";
const READ_ONLY: &str = "69\n";

/// `$open` takes a directory, a path, open flags and rights, and leaves the descriptor for `$opened`.
const OPEN: &str = "
    (func $open (param i32 i32 i32 i32 i64) (result i32)
      (call $path_open (local.get 0) (i32.const 1) (local.get 1) (local.get 2) (local.get 3)
        (local.get 4) (i64.const 0) (i32.const 0) (i32.const 16)))
    (func $opened (result i32) (i32.load (i32.const 16)))
    (func $must_open (param i32 i32 i32) (result i32)
      (if (call $open (local.get 0) (local.get 1) (local.get 2) (i32.const 0) (i64.const 2)) (then unreachable))
      (call $opened))";

const PRINT: &str = "(call $open TOP PATH (i32.const 0) (i64.const 2))
    (if (call $opened) (then (call $copy (call $opened) (i32.const 1))))";
const OVERWRITE: &str = "(call $open TOP PATH (i32.const 9) (i64.const 64))";

/// Each changes what is at PATH.
const CHANGES: [&str; 8] = [
    OVERWRITE,
    "(call $open TOP PATH (i32.const 8) (i64.const 2))",
    "(call $open TOP PATH (i32.const 0) (i64.const 64))",
    "(call $touch TOP (i32.const 1) PATH (i64.const 1) (i64.const 1) (i32.const 5))",
    "(call $link TOP (i32.const 1) PATH TOP OTHER)",
    "(call $rename TOP PATH TOP OTHER)",
    "(call $rename TOP MODULE TOP PATH)",
    "(call $unlink TOP PATH)",
];

/// Runs `call` with PATH standing for `path`, and returns what it printed, then its error code.
pub fn attempt(server: &Server, call: &str, path: &str) -> String {
    let call = call
        .replace("TOP", "(i32.const 3)")
        .replace("OTHER", "(i32.const 1024) (i32.const 5)")
        .replace("MODULE", "(i32.const 1029) (i32.const 6)")
        .replace("CONFIG", "(i32.const 1035) (i32.const 6)")
        .replace("PATH", &format!("(i32.const 2048) (i32.const {})", path.len()));
    let body = format!(
        r#"{OPEN} (data (i32.const 1024) "otherm.wasmconfig") (data (i32.const 2048) "{path}")
        (func (export "try") (result i32) {call})"#
    );
    let job = run_body(server, &body, json!({"function": "try"}));
    assert_eq!(job["exit_code"], 0, "{call}: {job}");
    text(&job, "stdout").into()
}

/// Without a sandbox, so that the runtime's own checks are all there is.
fn unsandboxed() -> crate::harness::ServerBuilder {
    Server::builder().args(&["--sandbox", "none"])
}

#[test]
fn nothing_leads_out_of_the_workspace() {
    let server = unsandboxed().start();
    let outside = server.host.workspace.parent().unwrap().join("outside");
    let canary = outside.join("canary");
    fs::create_dir(&outside).unwrap();
    fs::write(&canary, "secret").unwrap();
    let modified = canary.metadata().unwrap().modified().unwrap();
    symlink(&outside, server.host.workspace.join("absolute")).unwrap();
    assert_eq!(attempt(&server, "(call $symlink PATH TOP CONFIG)", "../outside"), SUCCESS);
    server.write("sub/inside", "public ");
    assert_eq!(attempt(&server, PRINT, "../../sub/inside"), "public 0\n");

    let direct = ["../outside/canary", "sub/../../outside/canary", canary.to_str().unwrap()];
    for path in direct.into_iter().chain(["absolute/canary", "config/canary"]) {
        for call in [PRINT].into_iter().chain(CHANGES) {
            assert_eq!(attempt(&server, call, path), NOT_FOUND, "{call} on {path}");
        }
    }
    symlink(&canary, server.host.workspace.join("last")).unwrap();
    assert_eq!(attempt(&server, PRINT, "last"), NOT_FOUND);
    assert_eq!(attempt(&server, OVERWRITE, "last"), NOT_FOUND);
    assert_eq!(fs::read_to_string(&canary).unwrap(), "secret");
    assert_eq!(canary.metadata().unwrap().modified().unwrap(), modified);
}

#[test]
fn no_call_changes_a_protected_path() {
    let builder = unsandboxed();
    let mut git = builder.host.program("git");
    assert!(git.args(["init", "-q"]).arg(&builder.host.workspace).status().unwrap().success());
    let server = builder.start();
    let config = server.host.workspace.join(".git/config");
    let look =
        || (fs::read_to_string(&config).unwrap(), config.metadata().unwrap().modified().unwrap());
    let before = look();
    symlink(".git", server.host.workspace.join("alias")).unwrap();

    for path in [".git/config", "alias/config"] {
        for call in CHANGES {
            assert_eq!(attempt(&server, call, path), READ_ONLY, "{call} on {path}");
        }
    }
    for (call, path, expected) in [
        (OVERWRITE, ".git/hooks/pre-commit", READ_ONLY),
        ("(call $symlink MODULE TOP PATH)", ".git/hooks/pre-commit", READ_ONLY),
        ("(call $link TOP (i32.const 0) MODULE TOP PATH)", ".git/hooks/pre-commit", READ_ONLY),
        ("(call $mkdir TOP PATH)", ".git/hooks/new", READ_ONLY),
        ("(call $rmdir TOP PATH)", ".git/hooks", READ_ONLY),
        ("(call $rename TOP PATH TOP OTHER)", ".git", READ_ONLY),
        ("(call $unlink (call $must_open TOP PATH) CONFIG)", ".git", READ_ONLY),
        (
            "(call $set_times (call $must_open TOP PATH) (i64.const 1) (i64.const 1) (i32.const 5))",
            ".git/config",
            READ_ONLY,
        ),
        (
            "(call $set_size (call $must_open TOP PATH) (i64.const 0))",
            ".git/config",
            BAD_DESCRIPTOR,
        ),
        (
            "(call $allocate (call $must_open TOP PATH) (i64.const 0) (i64.const 9999))",
            ".git/config",
            BAD_DESCRIPTOR,
        ),
        (OVERWRITE, "ordinary", SUCCESS),
    ] {
        assert_eq!(attempt(&server, call, path), expected, "{call} on {path}");
    }
    assert_eq!(attempt(&server, PRINT, ".git/config"), format!("{}{SUCCESS}", before.0));
    assert_eq!(look(), before);
}
