//! What a Windows runner decides for itself: its shell, its environment, its paths and its policy.

use std::fs;

use serde_json::{Value, json};

use super::{Site, Wine, windows_path};
use crate::harness::{Api, assert_fields};

/// For a machine whose shell is PowerShell.
#[track_caller]
pub fn assert_lacks_what_is_not_built(api: &Api) {
    for (action, fields) in [
        ("run_process", json!({"executable": "fixture", "pty": true})),
        ("ipython", json!({"code": "1"})),
        ("run_shell", json!({"command": "1", "resource": "build"})),
        ("run_shell", json!({"command": "1", "shell_id": "one"})),
    ] {
        assert_fields(
            &api.send(action, fields).body,
            json!({"kind": "capability_unavailable", "execution_state": "not_started"}),
        );
    }
}

/// Only asks the policy: nothing runs.
fn asks(site: &Site, line: &str) -> bool {
    site.post(&site.session_path("/check_policy"), json!({"command": line})).ok()["decision"]
        == "ask"
}

fn runner(site: &Site) -> Value {
    site.act("list_runners", json!({}))["runners"][0].take()
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn without_git_the_shell_is_powershell() {
    let wine = Wine::new();
    // As WSL's would be.
    fs::copy(wine.bin.join("fixture.exe"), wine.bin.join("bash.exe")).unwrap();
    let site = Site::on(wine);
    assert_fields(&runner(&site), json!({"platform": "windows-x86_64", "shell": "powershell"}));
    assert_eq!(site.shell("1")["shell"], "powershell");
    assert_eq!(site.fixture(&["exit", "0"]).get("shell"), None);
    assert_eq!(site.server.shell("true").get("shell"), None);
    assert_lacks_what_is_not_built(&site);
    assert_fields(
        &site.act("run_script", json!({"language": "bash", "script": "true"})),
        json!({"execution_state": "not_started", "failure_kind": "interpreter_unavailable"}),
    );

    let workspace = windows_path(&site.workspace);
    for (line, expected) in [
        ("ri -Recurse src".into(), true),
        (format!(r"ri -Recurse {}\Target", workspace.to_uppercase()), false),
        (format!(r"cd {workspace}\target; ri -Recurse ..\src"), true),
        (r"ri -Recurse C:\data\target".into(), true),
        (r"ri -Recurse /tmp/x".into(), true),
        (r"cmd /c rd /s %DIR%".into(), true),
        (r"& 'C:\Program Files\Git\cmd\GIT.exe' push".into(), true),
    ] {
        assert_eq!(asks(&site, &line), expected, "{line}");
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn gits_bash_is_found_beside_git() {
    let mut wine = Wine::new();
    let git = wine.host.root.join("Git");
    for file in ["cmd/git.exe", "bin/bash.exe"].map(|file| git.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::copy(wine.bin.join("fixture.exe"), file).unwrap();
    }
    wine.more_path.push(git.join("cmd"));
    let site = Site::on(wine);
    assert_eq!(runner(&site)["shell"], "bash");
    // The fixture stands in for bash, and exits with 2 at arguments that it does not know.
    let named = site.shell_with("true", json!({"shell_id": "one"}));
    assert_fields(&named, json!({"shell": "bash", "exit_code": 2}));
    assert_eq!(site.act("run_script", json!({"language": "sh", "script": "true"}))["exit_code"], 2);

    let workspace = format!("/z{}", site.workspace.display());
    assert!(!asks(&site, "ri -Recurse src"));
    assert!(asks(&site, &format!("rm -rf {workspace}/src")));
    assert!(!asks(&site, &format!("rm -rf {workspace}/target")));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn with_no_shell_a_line_does_not_start() {
    let wine = Wine::new();
    // Wine always sets the variables that lead to its PowerShell. As secrets, they are kept from the search too.
    let withheld = ["PATH", "SystemRoot"]
        .map(|name| format!("[secrets.{name}]\nfrom_env = '{name}'\ntenants = []\n"));
    fs::write(&wine.host.config, withheld.concat()).unwrap();
    let site = Site::on(wine);
    assert_eq!(runner(&site).get("shell"), None);
    assert_fields(
        &site.shell("1"),
        json!({"execution_state": "not_started", "failure_kind": "interpreter_unavailable", "retry_safe": true}),
    );
    assert_eq!(site.act("exec", json!({"command": "echo hi"}))["stdout"], "hi\n");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn variables_ignore_case_and_the_runners_own_stay_behind() {
    let site = Site::new();
    let value = |name, env| site.fixture_with(&["env", name], json!({"env": env}))["stdout"].take();
    for name in ["SystemRoot", "ComSpec", "PATHEXT", "TEMP", "USERPROFILE", "LOCALAPPDATA"] {
        assert_ne!(value(name, json!({})), "", "{name}");
    }
    for name in ["RUNWARD_TOKEN", "RUNWARD_CONFIG"] {
        assert_eq!(value(name, json!({})), "", "{name}");
    }
    let change = |changes| site.post(&site.session_path("/env"), changes).ok();
    change(json!({"colour": "red"}));
    change(json!({"COLOUR": "green", "temp": null}));
    assert_eq!(value("Colour", json!({})), "green");
    assert_eq!(value("colour", json!({"Colour": "blue"})), "blue");
    assert_eq!(value("TEMP", json!({})), "");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn cwd_follows_the_runners_path_rules() {
    let site = Site::new();
    site.write("Sub/dir/keep", "");
    let absolute = windows_path(&site.workspace.join("sub/dir"));
    for cwd in [r"sub\dir", "SUB/DIR", &absolute, &absolute.to_lowercase()] {
        assert_eq!(site.fixture_with(&["append", "ran"], json!({"cwd": cwd}))["exit_code"], 0);
    }
    assert_eq!(site.file("Sub/dir/ran").unwrap().lines().count(), 4);
    for cwd in [r"sub\..\..", r"C:\windows", r"\"] {
        let refusal = site.send("run_process", json!({"executable": "fixture", "cwd": cwd})).body;
        assert_eq!(refusal["kind"], "path_outside_workspace", "{cwd}: {refusal}");
    }
}
