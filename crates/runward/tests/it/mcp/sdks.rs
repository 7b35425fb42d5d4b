//! The clients in interop/mcp, which make their own assertions.

use std::path::Path;

use crate::harness::{RUNWARD, Server, repository, tool};

fn check(interpreter: &Path, client: &str) {
    for transport in ["stdio", "http"] {
        let server = Server::start();
        let mut command = server.host.program(interpreter);
        command.arg(repository().join("interop/mcp").join(client)).arg(transport);
        match transport {
            "stdio" => command.args([RUNWARD, "mcp", "--structured"]),
            _ => command
                .arg(format!("{}/mcp?structured=true", server.url))
                .env("RUNWARD_TOKEN", &server.token),
        };
        let output = command.output().expect("scripts/test-with-tools has installed it");
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "over {transport}: {stderr}");
        assert_eq!(output.stdout, b"passed\n");
    }
}

#[test]
#[ignore = "needs the Python SDK: run scripts/test-with-tools"]
fn the_python_sdk_works_over_both_transports() {
    check(&tool("venv/bin/python"), "client.py");
}

#[test]
#[ignore = "needs the TypeScript SDK: run scripts/test-with-tools"]
fn the_typescript_sdk_works_over_both_transports() {
    check(Path::new("node"), "client.js");
}

/// interop/mcp/scenarios.js names the scenarios that are left out, and why.
#[test]
#[ignore = "needs the conformance suite and Node 22: run scripts/test-with-tools"]
fn the_conformance_suite_passes_wherever_it_applies() {
    // The suite leaves some of its long jobs running.
    let server = Server::builder().config("max_concurrent_jobs = 64").start();
    let mut command = server.host.program(tool("node/bin/node"));
    command.arg(repository().join("interop/mcp/conformance.js")).arg(format!("{}/mcp", server.url));
    let output = command.env("RUNWARD_TOKEN", &server.owner_api.token).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.stdout.starts_with(b"passed "));
}
