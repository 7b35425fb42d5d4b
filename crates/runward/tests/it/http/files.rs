//! The raw file routes on the wire, and the example application.

use std::io::Write;
use std::net::Shutdown;
use std::process::Stdio;

use runward_protocol::limits::MAX_BODY_BYTES;
use serde_json::json;

use super::Wire;
use super::wire::Reply;
use crate::harness::{Server, assert_fields, repository};

const FILES: &str = "/api/v1/sessions/default/files";

#[test]
fn a_file_larger_than_any_other_body_goes_up_comes_down_and_is_deleted() {
    let server = Server::start();
    let request = |method: &str| server.agent(&format!("{method} {FILES}/a%20b/%C3%A9.html"));
    let bytes: Vec<u8> = (0..=MAX_BODY_BYTES).map(|index| (index % 251) as u8).collect();
    assert_fields(
        &request("PUT").body(bytes.clone()).ok(),
        json!({"type": "file_written", "path": "a b/é.html", "size": bytes.len(), "created": true}),
    );
    let reply = request("GET").send();
    assert_eq!(reply.header("content-type"), Some("application/octet-stream"));
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    assert!(reply.bytes() == bytes);
    request("DELETE").ok();
    request("GET").send().refused(404, "not_found", "é.html");
}

#[test]
fn a_part_of_a_file_replaces_nothing() {
    let server = Server::start();
    server.write("f", "whole");
    let put = || server.agent(&format!("PUT {FILES}/f")).body("part");
    let cut = put().header("content-length", 100).start();
    cut.shutdown(Shutdown::Write).unwrap();
    Reply::read(cut).refused(400, "invalid_arguments", "cut short");
    let ranged = put().header("content-range", "bytes 0-3/5");
    ranged.send().refused(400, "invalid_arguments", "Content-Range");
    assert_eq!(server.file("f").unwrap(), "whole");
    server.agent(&format!("GET {FILES}/%FF")).send().refused(400, "invalid_arguments", "`path`");
}

#[test]
#[ignore = "needs python3"]
fn the_example_fixes_a_test_and_commits_only_if_the_owner_agrees() {
    for agrees in [true, false] {
        let server = Server::start();
        let example = repository().join("examples/fix_test.py");
        let mut command = server.host.program("python3");
        command.arg(example).arg(&server.host.state).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        writeln!(child.stdin.take().unwrap(), "{}", if agrees { "y" } else { "n" }).unwrap();
        let output = child.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(said.contains("before: AssertionError") && said.contains("Allow 'rm -r"), "{said}");
        assert_eq!(output.status.success(), agrees, "{said}");
        assert_eq!(server.file("scratch/notes.txt").is_none(), agrees);
        let committed = server.shell("git show HEAD:mean.py | grep -F ') / len'");
        assert_eq!(committed["exit_code"] == 0, agrees, "{committed}");
    }
}
