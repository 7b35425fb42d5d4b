//! `run_process` and `run_script`, and every way that a program can fail to start.

use serde_json::{Value, json};

use crate::harness::{Server, assert_fields, text};

#[track_caller]
fn assert_not_started(output: &Value, kind: &str, cause: &str) {
    let expected = json!({"execution_state": "not_started", "retry_safe": true, "failure_kind": kind, "exit_code": null});
    assert_fields(output, expected);
    assert!(text(output, "message").contains(cause), "{output}");
}

#[test]
fn arguments_reach_a_process_literally() {
    let server = Server::start();
    let args = ["[%s]", "a > b", "*", "$HOME", "", "日本"];
    assert_eq!(
        server.act("run_process", json!({"executable": "printf", "args": args}))["stdout"],
        "[a > b][*][$HOME][][日本]"
    );
    assert_eq!(server.file("b"), None);
}

#[test]
fn a_program_that_cannot_start_says_why_and_never_reaches_a_shell() {
    let server = Server::start();
    server.write("no-shebang", "touch ran\n");
    server.write("crlf", "#!/bin/sh\r\ntouch ran\r\n");
    server.write("not-executable", "#!/bin/sh\ntouch ran\n");
    server.stdout("chmod +x no-shebang crlf");
    for (executable, kind, cause) in [
        ("no-such-program", "spawn_failed", "not found on PATH"),
        ("touch ran", "spawn_failed", "run_shell"),
        ("./missing", "spawn_failed", "No such file"),
        ("./not-executable", "spawn_failed", "Permission denied"),
        ("./no-shebang", "unsupported_executable_type", "#!"),
        ("./crlf", "interpreter_unavailable", "CRLF"),
    ] {
        assert_not_started(
            &server.act("run_process", json!({"executable": executable})),
            kind,
            cause,
        );
    }
    let too_long = server
        .act("run_process", json!({"executable": "touch", "args": ["ran", "x".repeat(300_000)]}));
    assert_not_started(&too_long, "spawn_failed", "stdin");
    assert_eq!(server.file("ran"), None);
}

#[test]
fn script_arguments_and_stdin_travel_apart_and_the_file_is_private_and_removed() {
    let server = Server::start();
    for language in ["sh", "bash"] {
        let script = "printf '[%s]' \"$@\"; cat; stat -c ' %a' \"$0\"; printf %s \"$0\" >&2";
        let output = server.act(
            "run_script",
            json!({"language": language, "script": script, "args": ["a b", "$x"], "stdin": "in"}),
        );
        assert_eq!(output["stdout"], "[a b][$x]in 600\n");
        assert_eq!(server.shell(&format!("test -e {}", text(&output, "stderr")))["exit_code"], 1);
    }
}

#[test]
fn a_missing_interpreter_is_not_started() {
    let script =
        json!({"language": "powershell", "script": "touch ran", "env": {"PATH": "/nonexistent"}});
    let server = Server::start();
    assert_not_started(&server.act("run_script", script), "interpreter_unavailable", "pwsh");
    assert_eq!(server.file("ran"), None);
}

#[test]
fn long_commands_work() {
    let server = Server::start();
    let command = format!("export KEPT=1; cat <<'E' | wc -c\n{}\nE", "it's".repeat(75_000));
    assert_eq!(server.stdout(&command), "300001\n");
    assert_eq!(server.stdout("echo $KEPT"), "1\n");
    assert_eq!(
        server.act("run_script", json!({"language": "sh", "script": command}))["stdout"],
        "300001\n"
    );
}

#[test]
#[ignore = "needs PowerShell: scripts/test-with-tools"]
fn a_powershell_script_keeps_its_param_block() {
    let script = "param([string]$Name, [int]$Count = 1)\nWrite-Output \"$Name×$Count $([Console]::In.ReadToEnd())\"\nexit 5";
    let env = json!({"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"});
    let request = json!({
        "language": "powershell", "script": script, "args": ["-Name", "日本 $x", "-Count", "3"], "stdin": "in", "env": env,
        "wait_secs": 60,
    });
    assert_fields(
        &Server::start().act("run_script", request),
        json!({"stdout": "日本 $x×3 in\n", "exit_code": 5}),
    );
}
