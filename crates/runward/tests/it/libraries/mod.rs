//! The libraries in `sdk`, whose own tests make their own assertions.

mod interrupted;

use std::fs::File;
use std::process::Command;

use crate::harness::{Host, RUNWARD, Server, repository, tool};

fn python(server: &Server) -> Command {
    as_a_program(server, "venv/bin/python")
}

fn node(server: &Server) -> Command {
    as_a_program(server, "node/bin/node")
}

fn as_a_program(server: &Server, interpreter: &str) -> Command {
    let mut command = server.host.program(tool(interpreter));
    command.env("RUNWARD_URL", &server.url).env("RUNWARD_TOKEN", &server.owner_api.token);
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// Returns what it printed.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("scripts/test-with-tools has installed it");
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{said}");
    said
}

/// Root would pass over the permissions that some cases set.
#[track_caller]
fn conformance(file: &str, options: &[&str]) -> String {
    pytest(&Server::builder().unprivileged().start(), file, options)
}

/// Returns the report's last line.
#[track_caller]
fn pytest(server: &Server, file: &str, options: &[&str]) -> String {
    let tests = repository().join("sdk/python/tests").join(file);
    let report =
        succeed(python(server).args(["-m", "pytest", "-q", "--tb=short"]).args(options).arg(tests));
    println!("{report}");
    report.lines().last().unwrap().into()
}

#[test]
#[ignore = "needs the Python library: run scripts/test-with-tools"]
fn the_python_library_works() {
    pytest(&Server::start(), "test_library.py", &[]);
}

#[test]
#[ignore = "needs the TypeScript library: run scripts/test-with-tools"]
fn the_typescript_library_works_and_serves_the_ai_sdk() {
    let server = Server::start();
    let tests = repository().join("sdk/typescript/test");
    succeed(node(&server).arg("--test").args(["library.js", "ai-sdk.js"].map(|it| tests.join(it))));
}

#[test]
#[ignore = "needs deepagents: run scripts/test-with-tools"]
fn the_conformance_suite_of_deepagents_passes() {
    assert!(!conformance("test_deepagents.py", &[]).contains("skipped"));
}

#[test]
#[ignore = "needs pydantic-ai: run scripts/test-with-tools"]
fn the_conformance_suite_of_pydantic_ai_passes() {
    // It brings anyio's plugin, and skips the case for a backend that resolves paths without a shell.
    let summary = conformance("test_pydantic_ai.py", &["-p", "no:asyncio"]);
    assert!(summary.contains(" passed, 1 skipped"), "{summary}");
}

#[test]
#[ignore = "needs Inspect: run scripts/test-with-tools"]
fn the_conformance_suite_of_inspect_passes() {
    assert!(!conformance("test_inspect.py", &[]).contains("skipped"));
}

#[test]
#[ignore = "needs the OpenAI Agents SDK: run scripts/test-with-tools"]
fn an_openai_agent_runs_its_commands_here() {
    pytest(&Server::start(), "test_openai_agents.py", &[]);
}

#[test]
#[ignore = "needs Python: run scripts/test-with-tools"]
fn the_generated_files_have_not_drifted() {
    let server = Server::start();
    let reply = server.agent.get(format!("{}/openapi.json", server.url)).call();
    server.write("openapi.json", reply.unwrap().body_mut().read_to_vec().unwrap());
    let description = File::open(server.host.workspace.join("openapi.json")).unwrap();
    let generator = repository().join("sdk/generate.py");
    succeed(python(&server).arg(generator).arg("--check").stdin(description));
}

#[test]
#[ignore = "needs both libraries: run scripts/test-with-tools"]
fn with_no_arguments_a_library_starts_the_server_and_starts_it_again() {
    let python_program = "import os, runward
with runward.connect().session() as session:
    os.kill(session._connection._endpoint.pid, 9)
    print(session.run('echo hi').stdout, end='')";
    let node_program = format!(
        "import {{ readFileSync }} from 'node:fs';
const session = await (await (await import({:?})).connect()).session();
process.kill(JSON.parse(readFileSync(`${{process.env.RUNWARD_STATE_DIR}}/server.json`)).pid, 9);
process.stdout.write((await session.run('echo hi')).stdout);",
        repository().join("sdk/typescript/dist/index.js")
    );
    for (interpreter, arguments) in [
        ("venv/bin/python", ["-B", "-c", python_program]),
        ("node/bin/node", ["--input-type=module", "-e", &node_program]),
    ] {
        let host = Host::new();
        let directory = std::path::Path::new(RUNWARD).parent().unwrap();
        let mut command = host.program(tool(interpreter));
        command.env("PATH", format!("{}:/usr/bin:/bin", directory.display()));
        assert_eq!(succeed(command.args(arguments)), "hi\n");
    }
}
