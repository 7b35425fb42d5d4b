//! The OpenAPI description, and real tools that read it. `scripts/test-with-tools` runs the ignored tests.

use std::process::{Command, Output};

use runward_protocol::ACTIONS;
use runward_protocol::limits::MAX_PAGE_JOBS;
use serde_json::{Value, json};

use crate::harness::{Server, repository, text, tool};

fn description(server: &Server) -> Value {
    server.request("GET", "/openapi.json").ok()
}

/// Redocly, in a directory that holds the server's description.
fn redocly(server: &Server) -> Command {
    std::fs::write(server.host.root.join("openapi.json"), description(server).to_string()).unwrap();
    let mut command = server.host.program(repository().join("interop/node_modules/.bin/redocly"));
    command.current_dir(&server.host.root);
    command.env("REDOCLY_TELEMETRY", "off").env("REDOCLY_SUPPRESS_UPDATE_NOTICE", "true");
    command
}

fn workflow(server: &Server, path: &str) -> Command {
    std::fs::copy(repository().join(path), server.host.root.join("flow.arazzo.yaml")).unwrap();
    let mut command = redocly(server);
    command.args(["respect", "flow.arazzo.yaml", "--input", &format!("token={}", server.token)]);
    command
}

fn run(command: &mut Command) -> (bool, String) {
    let Output { status, stdout, stderr } =
        command.output().expect("scripts/test-with-tools installs the tool");
    (status.success(), String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned())
}

#[track_caller]
fn assert_passes(command: &mut Command) {
    let (passed, said) = run(command);
    assert!(passed, "{said}");
}

#[test]
fn every_action_is_described_at_the_address_in_use() {
    let server = Server::start();
    let description = description(&server);
    assert_eq!(description["openapi"], "3.1.0");
    assert_eq!(description["servers"], json!([{"url": server.url}]));

    let operations: Vec<_> =
        description["paths"].as_object().unwrap().values().map(|path| &path["post"]).collect();
    for def in ACTIONS {
        let operation = operations.iter().find(|found| found["operationId"] == def.name).unwrap();
        let schema = |body: &Value| body["content"]["application/json"]["schema"].clone();
        assert_eq!(schema(&operation["requestBody"]), Value::from(def.input_schema()));
        let reply = schema(&operation["responses"]["200"]);
        let reply = description.pointer(&text(&reply, "$ref")[1..]).unwrap();
        assert_eq!(reply["allOf"][0]["properties"]["type"]["const"], def.observation);
    }
}

#[test]
#[ignore = "needs redocly"]
fn the_description_lints_clean() {
    let server = Server::start();
    let config = repository().join("interop/openapi/redocly.yaml");
    assert_passes(redocly(&server).args(["lint", "openapi.json", "--config"]).arg(config));
}

#[test]
#[ignore = "needs redocly"]
fn the_example_workflow_runs_and_checks_the_exit_code() {
    let server = Server::start();
    let mut example = workflow(&server, "examples/write-file.arazzo.yaml");
    example.args(["--input", "text=it's $(literal) > text"]);
    assert_passes(&mut example);
    assert_eq!(server.file("greeting.txt").unwrap(), "it's $(literal) > text");

    server.stdout("rm greeting.txt; mkdir greeting.txt");
    let (passed, said) = run(&mut example);
    assert!(!passed && said.contains("exitCode"), "{said}");
}

/// Schemathesis never sees a host program's job, since its server may run none.
#[test]
#[ignore = "needs redocly"]
fn the_observations_of_a_real_job_match_their_schemas() {
    let server = Server::start();
    assert_passes(&mut workflow(&server, "interop/openapi/observations.arazzo.yaml"));
    assert_eq!(server.act("list_jobs", json!({}))["jobs"][0]["execution_state"], "stopped");
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error_or_mismatch() {
    // Its random text must never reach the host: hence no host programs, and a token that can attach nothing.
    let server = Server::builder().args(&["--no-native"]).start();
    server.send("run_shell", json!({"command": "true"})).error(422, "capability_unavailable");
    let asked_for = server.post("/api/v1/sessions", json!({"native": true}));
    assert_ne!(asked_for.body["native"], true);

    let mut schemathesis = server.host.program(tool("venv/bin/schemathesis"));
    schemathesis
        .current_dir(&server.host.root)
        .args(["run", &format!("{}/openapi.json", server.url)])
        .args(["--header", &format!("Authorization: Bearer {}", server.token)])
        .args(["--seed", "1", "--max-examples", "15", "--request-timeout", "60"])
        .args(["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"])
        .args(["--exclude-operation-id", "hold_session"])
        .args(["--checks", "not_a_server_error,status_code_conformance,content_type_conformance"])
        .args(["--checks", "response_headers_conformance,response_schema_conformance"])
        .args(["--checks", "unsupported_method,allow_header_conformance"]);
    assert_passes(&mut schemathesis);
    let listed = server.owner_api.act("list_jobs", json!({"limit": MAX_PAGE_JOBS}));
    let jobs = listed["jobs"].as_array().unwrap();
    assert!(jobs.iter().all(|job| job["action"] == "exec"), "{listed}");
}
