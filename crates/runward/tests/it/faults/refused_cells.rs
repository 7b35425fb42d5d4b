//! A notebook's kernel starts only for a cell that may run.

use serde_json::{Value, json};

use super::{answer, asked};
use crate::harness::Server;

/// Its `python3` only notes that it was started.
fn server_with_rule(decision: &str) -> Server {
    let rule = format!("[[policy.rules]]\ncommand = ['python']\ndecision = '{decision}'");
    let server = Server::builder().config(&rule).start();
    server.write("bin/python3", "#!/bin/sh\n: >started\nexit 1\n");
    server.stdout("chmod +x bin/python3; export PATH=$PWD/bin:$PATH");
    server
}

fn cell(code: &str) -> Value {
    json!({"code": code, "wait_secs": 60})
}

#[track_caller]
fn assert_no_kernel(server: &Server) {
    let listed = server.act("list_jobs", json!({}));
    assert_eq!(listed["jobs"].as_array().unwrap().len(), 1, "more than the setup ran: {listed}");
    assert_eq!(server.file("started"), None);
}

#[test]
fn a_denied_cell_starts_nothing() {
    let server = server_with_rule("deny");
    let reply = server.send("ipython", cell("1"));
    assert_no_kernel(&server);
    reply.error(403, "policy_denied");
}

#[test]
fn a_cell_that_needs_approval_starts_nothing_until_it_has_it() {
    for (decision, code) in [("ask", "1"), ("allow", "!rm -rf src")] {
        let server = server_with_rule(decision);
        server.send("ipython", cell(code));
        assert_no_kernel(&server);
        answer(&server, &asked(&server, "ipython", &cell(code)), "once");
        server.send("ipython", cell(code));
        assert!(server.file("started").is_some());
    }
}

#[test]
fn a_cell_that_is_refused_for_its_directory_starts_nothing() {
    let server = server_with_rule("allow");
    let reply = server.send("ipython", json!({"code": "1", "cwd": ".."}));
    assert_no_kernel(&server);
    reply.error(403, "path_outside_workspace");
}
