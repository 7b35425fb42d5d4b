//! Generated programs in the embedded runtime and in the real bash, jq and GNU tools. See `interop/differential`.
//!
//! The number of refusals is exact, so that it cannot grow unnoticed. Change it when a change is meant to refuse more or
//! less, or when a generator changes.

use std::process::Command;

use crate::harness::{repository, tool};

fn compare(kind: &str, refused: usize) {
    let output = Command::new(tool("venv/bin/python"))
        .arg(repository().join("interop/differential/compare.py"))
        .args([kind, "--binary", env!("CARGO_BIN_EXE_runward"), "--count", "1500", "--seed", "1"])
        .args(["--refused", &refused.to_string()])
        .output()
        .unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "expected {refused} refused, 0 wrong:\n{}",
        String::from_utf8_lossy(&said)
    );
}

#[test]
#[ignore = "needs the test tools"]
fn shell_programs_agree_with_bash_or_are_refused() {
    compare("shell", 128);
}

#[test]
#[ignore = "needs the test tools"]
fn jq_programs_agree_with_jq_or_are_refused() {
    compare("jq", 60);
}

#[test]
#[ignore = "needs the test tools"]
fn tool_calls_agree_with_gnu_or_are_refused() {
    compare("tools", 148);
}
