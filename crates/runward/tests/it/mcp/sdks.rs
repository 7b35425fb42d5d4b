//! The clients in interop/mcp, which make their own assertions.

use std::path::{Path, PathBuf};

use crate::harness::{RUNWARD, Server};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn python() -> PathBuf {
    let tools = std::env::var_os("RUNWARD_TEST_TOOLS").map(PathBuf::from);
    tools.unwrap_or_else(|| repository().join("target/tools")).join("venv/bin/python")
}

fn check(interpreter: &Path, client: &str) {
    for transport in ["stdio", "http"] {
        let server = Server::start();
        let mut command = server.host.program(interpreter);
        command.arg(repository().join("interop/mcp").join(client)).arg(transport);
        match transport {
            "stdio" => command.args([RUNWARD, "mcp"]),
            _ => command.arg(format!("{}/mcp", server.url)).env("RUNWARD_TOKEN", &server.token),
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
    check(&python(), "client.py");
}

#[test]
#[ignore = "needs the TypeScript SDK: run scripts/test-with-tools"]
fn the_typescript_sdk_works_over_both_transports() {
    check(Path::new("node"), "client.js");
}
