//! `run_shell` and `run_script` through PowerShell 7, and through MSYS2's bash, which Git's is a build of.

use std::fs;

use serde_json::{Value, json};

use super::programs::awkward_words;
use super::{Site, Wine};
use crate::harness::{TIMEOUT, assert_fields, text, tool};

fn with_powershell() -> Site {
    let mut wine = Wine::new();
    wine.more_path.push(tool("windows-powershell/powershell"));
    let site = Site::on(wine);
    let quiet = json!({"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"});
    site.post(&site.session_path("/env"), quiet).ok();
    site
}

fn with_bash() -> Site {
    let mut wine = Wine::new();
    let git = wine.host.root.join("Git");
    fs::create_dir_all(git.join("cmd")).unwrap();
    fs::copy(wine.bin.join("fixture.exe"), git.join("cmd/git.exe")).unwrap();
    std::os::unix::fs::symlink(tool("windows-bash/Library/usr/bin"), git.join("bin")).unwrap();
    wine.more_path.push(git.join("cmd"));
    Site::on(wine)
}

fn script(site: &Site, language: &str, script: &str, args: &[&str]) -> Value {
    let request = json!({"language": language, "script": script, "args": args, "wait_secs": TIMEOUT.as_secs()});
    site.act("run_script", request)
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_powershell_script_has_its_parameters_first_and_its_text_intact() {
    let site = with_powershell();
    let text = "param($First, [int]$Count, [switch]$Loud)\n\"żółć 日本語 $First $($Count + 1) $Loud\"\nexit 5";
    let output = script(&site, "powershell", text, &["-Count", "2", "é \"q\" $x", "-Loud"]);
    assert_fields(&output, json!({"stdout": "żółć 日本語 é \"q\" $x 3 True\n", "exit_code": 5}));
    let text =
        "param([switch]$Force, $Name, $Rest)\n\"$Force [$Name] [$Rest] $(@($input) -join ',')\"";
    let request = json!({"language": "powershell", "script": text, "args": ["-Force:$false", "-Name:a"], "stdin": "x\ny\n"});
    assert_fields(
        &site.finish(&site.act("run_script", request)),
        json!({"stdout": "False [a] [] x,y\n"}),
    );
    for (text, code) in [("fixture exit 3", 0), ("throw 'no'", 1), ("if (", 1)] {
        assert_fields(&script(&site, "powershell", text, &[]), json!({"exit_code": code}));
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn without_git_a_line_is_powershells() {
    let site = with_powershell();
    let output = site.shell("$env:KEPT = '日本'; [pscustomobject]@{Name = 'é'}; fixture exit 7");
    assert_fields(&output, json!({"shell": "pwsh", "exit_code": 7}));
    assert!(text(&output, "stdout").contains('é'), "{output}");
    assert_fields(&site.fixture(&["env", "KEPT"]), json!({"stdout": "日本"}));

    assert_fields(&site.shell("$env:KEPT = $null; exit 0"), json!({"exit_code": 0}));
    assert_fields(&site.fixture(&["env", "KEPT"]), json!({"exit_code": 1}));
    let lines = [
        ("No-SuchCommand", 1),
        ("echo a |", 1),
        ("fixture exit 4; return", 4),
        ("fixture exit 3; break", 3),
        ("fixture exit 3; echo a", 0),
    ];
    for (line, code) in lines {
        assert_eq!(site.shell(line)["exit_code"], code, "{line}");
    }
}

/// Only builtins are used: under Wine 8 this bash hangs when it forks, as it also does for a `shell_id`.
#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn with_git_a_line_is_bashs() {
    let site = with_bash();
    let before = site.request("GET", &site.session_path("/env")).ok();
    let output = site.shell(r#"export KEPT='日本 "q" \'; echo "$KEPT" '*'; exit 7"#);
    assert_fields(&output, json!({"shell": "bash", "exit_code": 7, "stdout": "日本 \"q\" \\ *\n"}));
    let mut after = site.request("GET", &site.session_path("/env")).ok();
    assert_eq!(after["env"].as_object_mut().unwrap().remove("KEPT").unwrap(), r#"日本 "q" \"#);
    assert_eq!(after["env"], before["env"]);

    let printed = site.shell("pwd");
    let directory = text(&printed, "stdout").trim_end();
    assert!(directory.starts_with("/z/"), "{directory}");
    site.act("write_file", json!({"path": format!("{directory}/made/file"), "content": "x"}));
    assert_eq!(site.file("made/file").unwrap(), "x");
    let inside = format!("{directory}/made");
    assert_fields(
        &site.shell_with("pwd", json!({"cwd": inside})),
        json!({"stdout": inside + "\n"}),
    );

    let mut args = awkward_words();
    args.extend(
        ["@sub/file", r"C:\dir\\a b\", r"\\server\my share", "~", "{a,b}"].map(String::from),
    );
    site.write("sub/file", "for @ to read");
    let given: Vec<&str> = args.iter().map(String::as_str).collect();
    let output = script(&site, "bash", r#"printf '%s\0' "$@""#, &given);
    assert_eq!(text(&output, "stdout").split_terminator('\0').collect::<Vec<_>>(), args);
}
