//! Which session a connection works in.

use serde_json::json;

use super::peer::{Called, Peer};
use crate::harness::{GATE, Host, Server, assert_fields, wait_until};

#[test]
fn the_path_names_the_session() {
    let server = Server::start();
    let scratch = server.in_new_session(json!({"env": {"WHERE": "scratch"}}));
    let mut there = Peer::http(&server, &format!("/mcp/{}", scratch.session));
    let mut here = Peer::http(&server, "/mcp");

    let job = there.shell("echo $WHERE; touch made");
    assert_eq!(job.data["stdout"], "scratch\n");
    assert_eq!(server.file("made"), None);

    there.call("list_jobs", json!({})).assert_says(&[job.word("job_id"), "echo $WHERE"]);
    assert_eq!(here.call("list_jobs", json!({})).data["jobs"], json!([]));
    here.call("list_jobs", json!({"session_id": scratch.session}))
        .assert_says(&[job.word("job_id")]);

    let reply = Peer::http(&server, "/mcp/none").reply("tools/list", json!({}));
    assert_eq!(reply["http_status"], 404, "{reply}");
}

#[test]
fn each_stdio_client_has_a_session_of_its_own() {
    let server = Server::start();
    let (mut one, mut other) = (Peer::stdio(&server.host), Peer::stdio(&server.host));
    let job = one.shell("export MINE=1");
    assert_eq!(one.shell("echo $MINE").data["stdout"], "1\n");
    assert_eq!(other.shell("echo $MINE").data["stdout"], "\n");
    assert_eq!(server.stdout("echo $MINE"), "\n");
    let stolen = other.call("stop_job", json!({"job_id": job.word("job_id")}));
    assert_eq!(stolen.data["kind"], "not_found");
}

#[test]
fn a_stdio_call_crosses_a_killed_server_and_acts_once() {
    let mut server = Server::start();
    let mut peer = Peer::stdio(&server.host);
    let command = format!("echo x >>n; {GATE}; echo done");
    let id = peer.send_call("run_shell", json!({"command": command, "wait_secs": 120}));
    wait_until("the side effect", || server.file("n").is_some());

    server.restart();
    server.open_gate();
    let called = Called::from(&peer.await_result(id));
    assert_fields(&called.data, json!({"exit_code": 0, "stdout": "done\n", "replayed": null}));
    assert_eq!(server.file("n").unwrap(), "x\n");
}

#[test]
fn stdio_starts_a_server_when_there_is_none() {
    let host = Host::new();
    let called = Peer::stdio(&host).shell("pwd");
    assert_eq!(called.data["stdout"], format!("{}\n", host.workspace.display()));
}
