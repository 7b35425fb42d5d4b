use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::user::{User, finish};
use crate::harness::{assert_fields, text};

/// The exit code, and the checks by name.
fn examine(command: &mut Command) -> (Option<i32>, Value) {
    let finished = finish(command.args(["doctor", "--json"]));
    let report: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    assert_eq!(report["can_run_commands"], finished.code == Some(0));
    let checks = report["checks"].as_array().unwrap().iter();
    (finished.code, checks.map(|check| (text(check, "name").to_owned(), check.clone())).collect())
}

#[test]
fn it_finds_the_level_that_a_server_takes_and_leaves_nothing_behind() {
    let user = User::new();
    let temporary = user.root.join("tmp");
    fs::create_dir(&temporary).unwrap();
    let (code, checks) = examine(user.runward(&[]).env("TMPDIR", &temporary));
    assert_eq!(code, Some(0), "{checks}");
    for name in ["config", "commands", "bash", "sh", "git"] {
        assert_eq!(checks[name]["status"], "ok", "{checks}");
    }
    assert!(text(&checks["git"], "detail").starts_with("git version"));
    assert!(!user.state.exists() && user.processes().is_empty());
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);

    let _server = user.serve(&[]);
    let level = user.json(&["status"])["sandbox"].take();
    let level = level.as_str().unwrap();
    assert_eq!(checks[format!("sandbox_{level}")]["status"], "ok");
    assert!(user.cli(&["doctor"]).success().contains(&format!("ran a command at level {level}")));
}

#[test]
fn a_tool_that_is_there_but_broken_is_a_warning_with_a_remedy() {
    let user = User::new();
    let bin = user.root.join("tools/bin");
    fs::create_dir_all(&bin).unwrap();
    for name in ["git", "pwsh", "python3"] {
        fs::write(bin.join(name), "#!/bin/sh\necho out of order >&2; exit 1").unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", bin.display());
    let (code, checks) = examine(user.runward(&[]).env("PATH", path));
    assert_eq!(code, Some(0));
    for (name, remedy) in [("git", "git"), ("powershell", "pwsh"), ("notebook_kernel", "ipykernel")]
    {
        assert_fields(&checks[name], json!({"status": "warning", "detail": "out of order"}));
        assert!(text(&checks[name], "fix").contains(remedy));
    }
}

#[test]
fn a_bad_configuration_or_state_directory_fails() {
    let user = User::new();
    user.configure("\nno_such_key = 1");
    fs::create_dir(&user.state).unwrap();
    fs::set_permissions(&user.state, fs::Permissions::from_mode(0o755)).unwrap();
    let (code, checks) = examine(&mut user.runward(&[]));
    assert_eq!((code, text(&checks["config"], "status")), (Some(1), "failed"));
    assert!(text(&checks["config"], "detail").contains("line 2"));
    assert!(text(&checks["state_dir"], "detail").contains("open to other users"));

    user.configure("");
    let (code, checks) = examine(user.runward(&["--state-dir"]).arg(user.config.join("state")));
    assert_eq!((code, text(&checks["state_dir"], "status")), (Some(1), "failed"));
}
