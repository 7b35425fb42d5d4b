//! The routes that run things, and those that offer them to models.

use runward_protocol::ACTIONS;
use serde_json::{Value, json};

use super::{RUN_SHELL, Wire, canary_job};
use crate::harness::Server;

fn post_root(server: &Server, command: &str, args: &[&str]) -> Value {
    server.agent("POST /").json(json!({"command": command, "args": args})).ok()
}

#[test]
fn the_root_route_involves_no_shell() {
    let server = Server::start();
    let result = post_root(&server, "echo", &["hello > world.txt"]);
    let expected = json!({
        "stdout": "hello > world.txt\n",
        "stderr": "",
        "exitCode": 0,
        "executionState": "completed",
        "truncated": false,
        "jobId": result["jobId"].as_str().unwrap(),
    });
    assert_eq!(result, expected);
    assert_eq!(server.file("world.txt"), None);

    post_root(&server, "sh", &["-c", "echo hello > world.txt"]);
    assert_eq!(server.file("world.txt").unwrap(), "hello\n");
}

#[test]
fn the_root_route_passes_any_value_unchanged() {
    let server = Server::start();
    for value in
        ["", "-n", "a  b\n\tc\n", "'\"\\ $(touch canary) `touch canary` * %s", "日本 €\u{1b}[0m"]
    {
        post_root(&server, "sh", &["-c", r#"printf %s "$1" > out"#, "sh", value]);
        assert_eq!(server.file("out").unwrap(), value);
    }
    assert_eq!(server.file("canary"), None);
}

#[test]
fn a_command_that_fails_or_is_missing_is_still_a_200() {
    let server = Server::start();
    let failed = post_root(&server, "sh", &["-c", "echo no >&2; exit 3"]);
    assert_eq!((&failed["exitCode"], &failed["stderr"]), (&json!(3), &json!("no\n")));

    let missing = post_root(&server, "no-such-program", &[]);
    assert_eq!(missing.get("exitCode"), Some(&Value::Null));
    assert_eq!(missing["executionState"], "not_started");
    assert!(missing["message"].as_str().unwrap().contains("no-such-program"), "{missing}");
}

#[test]
fn a_body_is_json_whatever_it_is_called() {
    let server = Server::start();
    let request = server.agent(RUN_SHELL).body(r#"{"command": "printf 'a+b\\033[0m'"}"#);
    let job = request.header("content-type", "application/x-www-form-urlencoded").ok();
    assert_eq!((&job["type"], &job["stdout"]), (&json!("shell_output"), &json!("a+b\u{1b}[0m")));
    assert_eq!(server.agent("POST /api/v1/runtime_status").ok()["type"], "runtime_status");
}

#[test]
fn the_key_header_and_the_key_field_are_one_key() {
    let server = Server::start();
    let keyed = |line, body| server.agent(line).header("idempotency-key", "k").json(body);
    let with_field = json!({"command": "echo x >>n", "idempotency_key": "k"});

    let first = keyed(RUN_SHELL, json!({"command": "echo x >>n"})).ok();
    for again in [server.agent(RUN_SHELL).json(with_field.clone()), keyed(RUN_SHELL, with_field)] {
        let again = again.ok();
        assert_eq!((&again["job_id"], &again["replayed"]), (&first["job_id"], &json!(true)));
    }
    assert_eq!(server.file("n").unwrap(), "x\n");
    keyed(RUN_SHELL, canary_job()).send().refused(409, "idempotency_conflict", "");
    keyed("POST /", json!({"command": "true"})).send().refused(409, "idempotency_conflict", "");
}

#[test]
fn a_key_header_that_cannot_be_honoured_is_refused() {
    let server = Server::start();
    let send =
        |line, key: &str, body| server.agent(line).header("idempotency-key", key).json(body).send();
    let too_long = "k".repeat(257);
    for (line, key, body) in [
        (RUN_SHELL, "a", json!({"command": "touch canary", "idempotency_key": "b"})),
        (RUN_SHELL, "", canary_job()),
        (RUN_SHELL, &too_long, canary_job()),
        ("POST /", &too_long, json!({"command": "touch", "args": ["canary"]})),
    ] {
        send(line, key, body).refused_job(400, "invalid_arguments", "idempotency_key");
    }
    let input = send("POST /api/v1/send_input", "a", json!({"job_id": "job_x"}));
    input.refused(400, "invalid_arguments", "Idempotency-Key");
    server.assert_nothing_ran();
}

#[test]
fn the_root_route_tells_of_a_signal() {
    let server = Server::start();
    let result = server.post("/", json!({"command": "sh", "args": ["-c", "kill -TERM $$"]})).ok();
    assert_eq!(
        (&result["exitCode"], &result["message"]),
        (&json!(null), &json!("ended by signal 15"))
    );
}

#[test]
fn tools_come_in_both_formats() {
    let server = Server::start();
    let openai = server.agent("GET /api/v1/tools?format=openai").ok();
    let anthropic = server.agent("GET /api/v1/tools?format=anthropic").ok();
    for (index, def) in ACTIONS.iter().enumerate() {
        let (name, description, schema) = (def.name, def.description, def.model_schema());
        let function = json!({"name": name, "description": description, "parameters": schema});
        assert_eq!(openai[index], json!({"type": "function", "function": function}));
        let tool = json!({"name": name, "description": description, "input_schema": schema});
        assert_eq!(anthropic[index], tool);
    }
    assert!(!format!("{openai}{anthropic}").contains("approved"));
}

#[test]
fn mcp_runs_in_the_session_that_its_path_names() {
    let server = Server::start();
    let session = server.in_new_session(json!({})).session;
    let call = json!({
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "run_shell", "arguments": {"command": "pwd -P"}},
    });
    for (path, session) in [("/mcp".to_owned(), "default"), (format!("/mcp/{session}"), &session)] {
        let request = server.agent(&format!("POST {path}?structured=true")).json(call.clone());
        let reply = request.header("accept", "application/json, text/event-stream").ok();
        let info = server.agent(&format!("GET /api/v1/sessions/{session}")).ok();
        let expected = format!("{}\n", info["workspace"].as_str().unwrap());
        assert_eq!(reply["result"]["structuredContent"]["stdout"], expected, "{reply}");
    }
}
