//! Revisions, the list of tools, and the edges of the transports.

use runward_protocol::ACTIONS;
use runward_protocol::limits::MAX_BODY_BYTES;
use serde_json::json;

use super::peer::{CURRENT, Peer, REVISIONS, Transport, on_both};
use crate::harness::{Server, assert_fields, text};

fn without_runners() -> impl Iterator<Item = &'static runward_protocol::ActionDef> {
    ACTIONS.iter().filter(|action| action.name != "list_runners")
}

#[test]
fn every_revision_lists_and_calls_tools() {
    on_both(|server, transport| {
        for revision in REVISIONS {
            let mut peer = Peer::new(server, transport);
            let info = peer.greet(revision);
            if revision == CURRENT {
                assert_eq!(info["supportedVersions"], json!(REVISIONS));
            } else {
                assert_eq!(info["protocolVersion"], revision);
                assert_eq!(info["serverInfo"]["name"], "runward");
            }
            assert!(info["capabilities"]["tools"].is_object(), "{info}");
            let workspace = server.host.workspace.to_str().unwrap();
            assert!(text(&info, "instructions").contains(workspace), "{info}");

            let names: Vec<_> = without_runners().map(|action| action.name).collect();
            assert_eq!(peer.tool_names(), names);
            assert_fields(&peer.shell("echo hi").data, json!({"stdout": "hi\n", "exit_code": 0}));
        }
    });
}

#[test]
fn the_list_of_tools_is_plain_and_small() {
    on_both(|server, transport| {
        let listed = Peer::new(server, transport).result("tools/list", json!({}));
        let json = listed.to_string();
        let banned = [
            "oneOf",
            "anyOf",
            "allOf",
            "$ref",
            "\"type\":[",
            "\"format\"",
            "outputSchema",
            "approved",
        ];
        for word in banned {
            assert!(!json.contains(word), "{word} in {json}");
        }
        assert!(json.len() <= 12_000, "{} bytes: {json}", json.len());

        for (tool, action) in listed["tools"].as_array().unwrap().iter().zip(ACTIONS) {
            assert_eq!(tool["inputSchema"]["type"], "object");
            assert_eq!(tool["annotations"]["readOnlyHint"], action.read_only);
        }
    });
}

#[test]
fn tools_that_start_host_programs_are_hidden_and_refused_under_no_native() {
    let server = Server::builder().args(&["--no-native"]).start();
    for transport in [Transport::Stdio, Transport::Http] {
        let mut peer = Peer::new(&server, transport);
        let portable = without_runners().filter(|action| !action.needs_native);
        assert_eq!(peer.tool_names(), portable.map(|action| action.name).collect::<Vec<_>>());

        let refused = peer.shell("touch canary");
        assert!(refused.is_error, "{refused:?}");
        assert_eq!(refused.data["kind"], "capability_unavailable");
        assert_eq!(server.file("canary"), None);
    }
}

#[test]
fn an_unknown_tool_is_a_protocol_error_that_ends_nothing() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let reply = peer.reply("tools/call", json!({"name": "run_shel"}));
        assert_eq!(reply["error"]["code"], -32602, "{reply}");
        assert_eq!(peer.shell("true").data["exit_code"], 0);
    });
}

#[test]
fn a_message_may_be_as_large_as_an_http_body_and_no_larger() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let call = |command, bytes| json!({"name": "run_shell", "arguments": {"command": command, "stdin": "x".repeat(bytes)}});
        // Above the defaults of the MCP library for both transports.
        let bytes = 17 << 20;
        let counted = peer.result("tools/call", call("wc -c", bytes));
        let job = peer.finish(&counted["structuredContent"]);
        assert_eq!(text(&job, "stdout").trim(), bytes.to_string());

        let refused = peer.reply("tools/call", call("touch canary", MAX_BODY_BYTES));
        match transport {
            Transport::Stdio => assert_eq!(refused["error"]["code"], -32600, "{refused}"),
            Transport::Http => assert_eq!(refused["http_status"], 413, "{refused}"),
        }
        assert_eq!(peer.shell("test -e canary").data["exit_code"], 1);
    });
}

#[test]
fn stdio_answers_a_line_that_it_cannot_read_and_goes_on() {
    let server = Server::start();
    let mut peer = Peer::stdio(&server.host);
    let call = |command: &str| {
        let params = format!(r#"{{"name":"run_shell","arguments":{{"command":"{command}"}}}}"#);
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":"last"}}"#)
    };
    let (surrogate, huge) = (call(r"echo \ud83d"), call(&" ".repeat(MAX_BODY_BYTES)));
    // The first comes before any request, and the others after one.
    for (line, id, code, cause) in [
        (&b"{bad"[..], json!(null), -32700, "key must be a string"),
        (surrogate.as_bytes(), json!("last"), -32700, "surrogate"),
        (b"{\"id\":70,\"method\":\"\xff\"}", json!(70), -32700, "unicode"),
        (br#"{"id":71,"method":"ping"}"#, json!(71), -32600, "jsonrpc"),
        (huge.as_bytes(), json!("last"), -32600, "limit of 32 MiB"),
    ] {
        peer.wire.send_line(" \r");
        peer.wire.send_line(line);
        let reply = peer.await_message(|_| true);
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
        assert!(text(&reply["error"], "message").contains(cause), "{reply}");
        assert_eq!(peer.shell("echo hi").data["stdout"], "hi\n");
    }
}

#[test]
fn an_older_http_client_needs_no_new_handshake_after_a_restart() {
    let mut server = Server::start();
    let mut peer = Peer::http(&server, "/mcp");
    peer.greet("2025-06-18");
    peer.shell("export KEPT=yes");
    server.restart();
    peer.follow(&server);
    assert_eq!(peer.shell("echo $KEPT").data["stdout"], "yes\n");
}

#[test]
fn stdio_ends_cleanly_when_the_client_goes() {
    let server = Server::start();
    assert!(Peer::stdio(&server.host).wire.hang_up().success());

    let mut peer = Peer::stdio(&server.host);
    peer.greet("2025-11-25");
    assert!(peer.wire.hang_up().success());
}
