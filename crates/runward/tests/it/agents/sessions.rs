//! Which session an agent gets. This process plays the agent.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{Server, text, wait_until};
use crate::mcp::peer::{CURRENT, Peer};

fn sessions(server: &Server) -> Vec<Value> {
    let mut all = server.owner_api.request("GET", "/api/v1/sessions").ok()["sessions"].take();
    all.as_array_mut().unwrap().split_off(1)
}

/// As opencode starts it.
fn agents_shell(server: &Server, line: &str) -> Command {
    let mut command = Command::new("sh");
    let launcher = server.host.home.join(".config/opencode/runward-shell");
    // The shell stands for the agent, whose own directory is the project.
    command.args(["-c", r#"(cd "${DIR-.}"; exec "$0" -c "$1"); exit $?"#]).arg(launcher).arg(line);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &server.host.home);
    command.current_dir(&server.host.workspace).stdin(Stdio::null());
    command
}

#[test]
fn a_restarted_client_has_its_session_again_and_a_second_one_does_not() {
    let server = Server::start();
    let (mut first, mut second) = (Peer::stdio(&server.host), Peer::stdio(&server.host));
    first.shell("export WHO=first; sleep 300 &");
    assert_eq!(second.shell("echo $WHO; export WHO=second").data["stdout"], "\n");
    drop(first);
    let mut again = Peer::stdio(&server.host);
    assert_eq!(again.shell("echo $WHO").data["stdout"], "first\n");
    again.call("list_jobs", json!({})).assert_says(&["[bg]"]);
    assert_eq!(
        Vec::from_iter(sessions(&server).iter().map(|it| text(it, "client"))),
        ["test", "test"]
    );
}

#[test]
fn a_client_that_starts_in_the_home_directory_works_in_its_first_root() {
    for revision in ["2025-06-18", CURRENT] {
        let server = Server::start();
        let project = server.host.root.join("my project");
        std::fs::create_dir(&project).unwrap();
        let uris = [
            server.host.home.display().to_string(),
            project.display().to_string().replace(' ', "%20"),
        ];
        let roots = json!({"roots": uris.map(|it| json!({"uri": format!("file://{it}")}))});
        let mut peer = Peer::spawn(server.host.runward(&["mcp"]).current_dir(&server.host.home));
        peer.capabilities = json!({"roots": {}});
        peer.greet(revision);
        let mut call = json!({"name": "run_shell", "arguments": {"command": "pwd"}});
        let mut id = peer.send("tools/call", call.clone());
        if revision == CURRENT {
            assert_eq!(peer.await_result(id)["inputRequests"]["roots"]["method"], "roots/list");
            call["inputResponses"] = json!({"roots": roots});
            id = peer.send("tools/call", call);
        } else {
            let asked = peer.await_message(|message| message["method"] == "roots/list");
            peer.wire
                .send(revision, &json!({"jsonrpc": "2.0", "id": asked["id"], "result": roots}));
        }
        let reply =
            peer.await_message(|message| message["id"] == id && message["method"].is_null());
        assert!(reply.to_string().contains("/my project\\n"), "{reply}");
    }
}

#[test]
fn a_commands_directory_never_becomes_the_workspace() {
    let server = Server::start();
    server.host.setup(&["opencode"], 0);
    let elsewhere = server.host.put("../elsewhere/canary", "canary");
    let output = agents_shell(&server, "cat canary")
        .env("DIR", elsewhere.parent().unwrap())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(125), &b""[..]), "{output:?}");
    assert_eq!(text(&sessions(&server)[0], "workspace"), server.host.workspace.to_str().unwrap());
}

#[test]
fn a_command_ends_when_the_agent_kills_its_shell() {
    let server = Server::start();
    server.host.setup(&["opencode"], 0);
    let mut agent =
        agents_shell(&server, "echo up; sleep 301").stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(agent.stdout.as_mut().unwrap(), &mut [0; 3]).unwrap();
    wait_until("the job", || server.host.count("sleep 301") == 1);
    let shells =
        server.host.processes().into_iter().filter(|it| it.command.contains("agent-shell"));
    shells.for_each(|it| it.signal(rustix::process::Signal::KILL));
    wait_until("the job to end", || server.host.count("sleep 301") == 0);
    agent.wait().unwrap();
}
