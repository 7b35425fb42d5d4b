//! Approvals that the client's user answers.

use serde_json::{Value, json};

use super::peer::{CURRENT, Called, Peer};
use crate::harness::{Server, text};
use crate::http::connect_line;

fn offering(mut peer: Peer, revision: &'static str) -> Peer {
    peer.capabilities = json!({"elicitation": {}});
    peer.greet(revision);
    peer
}

/// Runs `test` on each kind of connection that elicits, with a new server.
fn wherever_it_asks(test: impl Fn(&Server, &mut Peer)) {
    for revision in ["2025-06-18", "2025-11-25", CURRENT] {
        let server = Server::start();
        test(&server, &mut offering(Peer::stdio(&server.host), revision));
    }
    let server = Server::start();
    test(&server, &mut offering(Peer::http(&server.owner_api, "/mcp"), CURRENT));
}

fn choose(decision: &str) -> Value {
    json!({"action": "accept", "content": {"decision": decision}})
}

fn repeat(peer: &mut Peer, command: &str, state: &Value, reply: Value) -> Called {
    let call = json!({
        "name": "run_shell", "arguments": {"command": command},
        "requestState": state, "inputResponses": {"approval": reply},
    });
    Called::from(&peer.result("tools/call", call))
}

/// Returns the question that was shown, and the call's result.
fn answer(peer: &mut Peer, command: &str, reply: Value) -> (String, Called) {
    let id = peer.send_call("run_shell", json!({"command": command}));
    let first = peer.await_message(|_| true);
    if first["method"] == "elicitation/create" {
        peer.wire
            .send_line(json!({"jsonrpc": "2.0", "id": first["id"], "result": reply}).to_string());
        return (text(&first["params"], "message").into(), Called::from(&peer.await_result(id)));
    }
    let asked = &first["result"];
    assert_eq!(asked["resultType"], "input_required", "{first}");
    let question = text(&asked["inputRequests"]["approval"]["params"], "message");
    (question.into(), repeat(peer, command, &asked["requestState"], reply))
}

#[test]
fn the_answer_decides_whether_the_action_runs() {
    wherever_it_asks(|server, peer| {
        server.write("d/canary", "");
        let (question, ran) = answer(peer, "rm -rf d", choose("once"));
        assert!(question.contains("  | rm -rf d\n"), "{question}");
        assert_eq!((&ran.data["exit_code"], server.file("d/canary")), (&json!(0), None));

        assert_eq!(answer(peer, "rm -rf d", choose("session")).1.data["exit_code"], 0);
        assert_eq!(peer.shell("rm -rf d").data["exit_code"], 0);

        server.write("e/canary", "");
        assert_eq!(answer(peer, "rm -rf e", choose("deny")).1.data["kind"], "policy_denied");
        assert!(server.file("e/canary").is_some());
    });
}

#[test]
fn without_a_choice_nothing_runs_and_the_approval_waits() {
    wherever_it_asks(|server, peer| {
        server.write("d/canary", "");
        for reply in [
            json!({"action": "decline"}),
            json!({"action": "cancel", "content": {"decision": "once"}}),
            json!({"action": "accept", "content": {}}),
        ] {
            let (_, refused) = answer(peer, "rm -rf d", reply);
            let waiting = server.owner_api.request("GET", "/api/v1/approvals").ok();
            let id = text(&waiting["approvals"][0], "approval_id");
            refused
                .assert_says(&["approval_required not_started", &format!("runward approve {id}")]);
        }
        assert!(server.file("d/canary").is_some());
    });
}

#[test]
fn a_blocked_host_is_opened_while_the_connection_waits() {
    let (_listener, line) = connect_line();
    wherever_it_asks(|server, peer| {
        let line = format!("echo ran >>runs; {line}");
        let (question, blocked) = answer(peer, &line, choose("once"));
        assert!(question.contains("opens: 127.0.0.2:"), "{question}");
        assert_eq!(
            (&blocked.data["stdout"], &blocked.data["message"]),
            (&json!("200\n"), &Value::Null)
        );
        assert_eq!(server.file("runs").unwrap(), "ran\n");
        answer(peer, &line, choose("deny")).1.assert_says(&["blocked_hosts=", "[stdout]\n403\n"]);
    });
}

#[test]
fn a_yes_puts_in_place_what_was_set_aside() {
    wherever_it_asks(|server, peer| {
        let (question, job) = answer(peer, "mkdir app; echo mine >app/.mcp.json", choose("once"));
        assert!(
            question.contains("app/.mcp.json")
                && question.contains("puts it in place. It holds: mine"),
            "{question}"
        );
        job.assert_says(&["What was set aside is in place"]);
        assert_eq!(server.file("app/.mcp.json").unwrap(), "mine\n");
    });
}

#[test]
fn an_agents_token_is_not_asked_and_a_bridge_answers_only_for_its_session() {
    let server = Server::start();
    server.write("d/canary", "");
    let mut agent = offering(Peer::http(&server, "/mcp"), CURRENT);
    let id = json!(agent.shell("rm -rf d").word("approval_id"));
    assert!(repeat(&mut agent, "rm -rf d", &id, choose("once")).is_error);
    repeat(&mut offering(Peer::stdio(&server.host), CURRENT), "true", &id, choose("once"));
    let waiting = server.owner_api.request("GET", "/api/v1/approvals").ok();
    assert_eq!(waiting["approvals"][0]["approval_id"], id);
    assert!(server.file("d/canary").is_some());
}

#[test]
fn a_request_state_that_names_no_approval_is_a_protocol_error_and_runs_nothing() {
    let server = Server::start();
    for peer in [Peer::stdio(&server.host), Peer::http(&server.owner_api, "/mcp")] {
        let call = json!({
            "name": "run_shell", "arguments": {"command": "touch canary"},
            "requestState": "apr_invented", "inputResponses": {"approval": choose("once")},
        });
        assert_eq!(offering(peer, CURRENT).reply("tools/call", call)["error"]["code"], -32602);
    }
    assert_eq!(server.file("canary"), None);
}

fn answer_as_owner(server: &Server, decision: &str) {
    let waiting = server.owner_api.request("GET", "/api/v1/approvals").ok();
    let path = format!("/api/v1/approvals/{}", text(&waiting["approvals"][0], "approval_id"));
    server.owner_api.post(&path, json!({"decision": decision})).ok();
}

/// Answers in the console while the client shows the question.
fn answer_elsewhere(server: &Server, peer: &mut Peer, command: &str, decision: &str) -> Called {
    let id = peer.send_call("run_shell", json!({"command": command}));
    let first = peer.await_message(|_| true);
    answer_as_owner(server, decision);
    if first["method"] != "elicitation/create" {
        // The call has ended already, and is repeated when the user closes the form.
        return repeat(
            peer,
            command,
            &first["result"]["requestState"],
            json!({"action": "cancel"}),
        );
    }
    let withdrawal = peer.await_message(|it| it["method"] == "notifications/cancelled");
    assert_eq!(withdrawal["params"]["requestId"], first["id"]);
    Called::from(&peer.await_result(id))
}

#[test]
fn an_answer_from_elsewhere_lets_the_call_go_on() {
    let (_listener, line) = connect_line();
    wherever_it_asks(|server, peer| {
        server.write("d/canary", "");
        server.write("e/canary", "");
        assert_eq!(answer_elsewhere(server, peer, "rm -rf d", "once").data["exit_code"], 0);
        assert_eq!(
            answer_elsewhere(server, peer, "rm -rf e", "deny").data["kind"],
            "policy_denied"
        );
        assert!(server.file("d/canary").is_none() && server.file("e/canary").is_some());
        assert_eq!(answer_elsewhere(server, peer, &line, "once").data["stdout"], "200\n");
    });
}
