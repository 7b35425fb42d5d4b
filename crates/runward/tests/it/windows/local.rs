//! The Windows binary as a server and a command line of its own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};

use super::{Wine, windows_path};
use crate::harness::{Api, assert_fields, text, wait_for};

fn unconfined() -> Wine {
    let wine = Wine::new();
    fs::write(&wine.host.config, "[sandbox]\nlevel = \"none\"\n").unwrap();
    wine
}

fn serve(wine: &Wine, args: &[&str]) -> (Child, Api) {
    let mut child = wine.runward(&["serve"]).args(args).stderr(Stdio::null()).spawn().unwrap();
    let read = |name| fs::read_to_string(wine.host.state.join(name)).ok();
    let announced: Value = wait_for("the server to listen", || {
        assert!(child.try_wait().unwrap().is_none(), "the server exited");
        serde_json::from_str(&read("server.json")?).ok()
    });
    (child, Api::new(text(&announced, "url"), read("token").unwrap().trim()))
}

/// Reads stdout to its end, which a server that had kept the pipe would put off. Wine itself hands stderr on to every
/// process, so that is a file.
fn output(wine: &Wine, command: &mut Command, input: &[u8]) -> Output {
    let log = wine.host.root.join("stderr");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(fs::File::create(&log).unwrap());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    Output { stderr: fs::read(log).unwrap(), ..output }
}

#[track_caller]
fn run(wine: &Wine, args: &[&str], code: i32) -> String {
    let output = output(wine, &mut wine.runward(args), b"");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(code), "{args:?}: {text}");
    text
}

fn status(wine: &Wine) -> Value {
    serde_json::from_str(&run(wine, &["status", "--json"], 0)).unwrap()
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn host_programs_need_the_owners_word_and_exec_does_not() {
    let wine = Wine::new();
    let append = json!({"executable": "fixture", "args": ["append", "ran"]});
    let (mut server, api) = serve(&wine, &[]);
    let refusal = api.send("run_process", append.clone()).body;
    assert_fields(
        &refusal,
        json!({"kind": "capability_unavailable", "execution_state": "not_started"}),
    );
    assert!(text(&refusal, "message").contains("--sandbox none"), "{refusal}");
    assert!(!wine.host.workspace.join("ran").exists());
    assert_eq!(api.act("exec", json!({"command": "echo hi | tr a-z A-Z"}))["stdout"], "HI\n");
    assert!(run(&wine, &["serve"], 1).contains("another server"));
    run(&wine, &["shutdown"], 0);
    assert!(server.wait().unwrap().success());

    let (mut server, api) = serve(&wine, &["--sandbox", "none"]);
    assert_fields(&api.act("run_process", append), json!({"exit_code": 0, "sandbox": "none"}));
    assert!(wine.host.workspace.join("ran").exists());

    // What a killed server leaves behind is not taken for a live one, and does not hinder the next.
    server.kill().unwrap();
    server.wait().unwrap();
    run(&wine, &["status"], 3);
    assert!(run(&wine, &["jobs"], 0).contains("fixture append ran"));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn run_starts_a_server_and_behaves_like_the_program() {
    let wine = unconfined();
    let bytes: Vec<u8> = (0..=255).chain(*b"\r\n\x1a\n").collect();
    let echoed = output(&wine, &mut wine.runward(&["run", "--", "fixture", "cat"]), &bytes);
    assert_eq!((echoed.status.code(), &echoed.stdout), (Some(0), &bytes), "{echoed:?}");
    let first = status(&wine);
    assert_fields(&first, json!({"on_demand": true, "platform": "windows-x86_64"}));

    run(&wine, &["run", "--", "fixture", "exit", "7"], 7);
    // Linux sees only the low byte of a code, which is still not the 255 that a clamp would give.
    run(&wine, &["run", "--", "fixture", "exit", "0xC0000005"], 5);
    run(&wine, &["run", "--", "absent"], 127);
    run(&wine, &["run", "--timeout", "0.1", "--", "fixture", "sleep"], 124);
    assert_eq!(status(&wine)["pid"], first["pid"]);

    run(&wine, &["shutdown"], 0);
    run(&wine, &["status"], 3);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_command_runs_once_it_is_approved() {
    let wine = unconfined();
    let source = wine.host.workspace.join("src");
    fs::create_dir(&source).unwrap();
    let remove = ["run", "--", "CMD.EXE", "/c", "rd", "/s", "/q", "src"];
    assert!(run(&wine, &remove, 125).contains("approval_required"));
    assert!(source.exists());
    let waiting: Value = serde_json::from_str(&run(&wine, &["approve", "--json"], 0)).unwrap();
    run(&wine, &["approve", text(&waiting["approvals"][0], "approval_id")], 0);
    run(&wine, &remove, 0);
    assert!(!source.exists());
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn mcp_on_stdio_offers_only_what_works() {
    let wine = unconfined();
    let mut command = wine.runward(&["mcp"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut id = 0;
    let mut ask = |method: &str, params: Value| {
        id += 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        writeln!(stdin, "{request}").unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let greeting = ask("initialize", hello);
    let instructions = text(&greeting, "instructions");
    assert!(instructions.contains("run_shell uses Windows PowerShell 5.1"), "{instructions}");
    assert!(instructions.contains(&windows_path(&wine.host.workspace)), "{instructions}");

    let listed = ask("tools/list", json!({}));
    let tool = |name| listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name);
    let run_shell = tool("run_shell").unwrap();
    assert!(text(run_shell, "description").contains("PowerShell"));
    let has = |field| run_shell["inputSchema"]["properties"].get(field).is_some();
    assert_eq!(["command", "pty", "shell_id", "resource"].map(has), [true, false, false, false]);
    assert!(tool("ipython").is_none());

    let mut call = |name: &str, arguments: Value| {
        let result = ask("tools/call", json!({"name": name, "arguments": arguments}));
        text(&result["content"][0], "text").to_owned()
    };
    let printed =
        call("run_process", json!({"executable": "fixture", "args": ["bytes", "820d0a"]}));
    assert!(printed.ends_with("[stdout]\né\n"), "{printed}");
    assert!(call("run_shell", json!({"command": "1"})).contains(" shell=powershell "));
    assert!(call("runtime_status", json!({})).contains("windows-x86_64 shell=powershell "));
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn what_is_not_built_is_refused_and_not_advertised() {
    let wine = unconfined();
    let (mut server, api) = serve(&wine, &[]);
    super::machine::assert_lacks_what_is_not_built(&api);
    let capabilities = api.act("runtime_status", json!({}))["capabilities"].to_string();
    assert!(capabilities.contains("run_shell"), "{capabilities}");
    assert!(!capabilities.contains("pty") && !capabilities.contains("ipython"), "{capabilities}");
    run(&wine, &["shutdown"], 0);
    server.wait().unwrap();
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_drives_root_and_the_users_own_directories_are_never_attached() {
    let wine = unconfined();
    for (directory, reason) in [
        (r"C:\", "root directory"),
        (r"c:\USERS", "home directory"),
        (r"C:\users\Public", "home directory"),
        (r"C:\Windows\System32", "operating system"),
    ] {
        let refusal = run(&wine, &["mcp", "--workspace", directory], 1);
        assert!(refusal.contains(reason), "{directory}: {refusal}");
    }
}
