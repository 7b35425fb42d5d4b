use std::path::Path;

use serde_json::json;

use super::Wire;
use crate::harness::{Server, assert_fields, wait_until};

#[test]
fn a_session_is_made_listed_used_and_destroyed() {
    let server = Server::start();
    let made = server.agent("POST /api/v1/sessions").ok();
    assert_eq!(made["workspace_kind"], "scratch");
    let id = made["session_id"].as_str().unwrap();
    let path = format!("/api/v1/sessions/{id}");
    let workspace = Path::new(made["workspace"].as_str().unwrap());

    assert_eq!(server.agent(&format!("GET {path}")).ok(), made);
    let listed = server.agent("GET /api/v1/sessions").ok();
    assert!(listed["sessions"].as_array().unwrap().contains(&made), "{listed}");
    server.agent(&format!("POST {path}/run_shell")).json(json!({"command": "touch here"})).ok();
    assert!(workspace.join("here").exists());

    assert_eq!(server.agent(&format!("DELETE {path}")).ok()["session_id"], id);
    assert!(!workspace.exists());
    server.agent(&format!("GET {path}")).send().refused(404, "not_found", id);
}

#[test]
fn env_is_merged_and_null_unsets() {
    let server = Server::start();
    let made =
        server.agent("POST /api/v1/sessions").json(json!({"env": {"A": "1", "B": "2"}})).ok();
    let path = format!("/api/v1/sessions/{}", made["session_id"].as_str().unwrap());
    let merge = |changes| server.agent(&format!("POST {path}/env")).json(changes);

    let merged = merge(json!({"B": null, "C": "3"})).ok();
    assert_fields(&merged["env"], json!({"A": "1", "C": "3"}));
    assert_eq!(merged["env"].get("B"), None);
    merge(json!({"A": "9", "D": 4})).send().refused(400, "invalid_arguments", "`D`");
    assert_eq!(server.agent(&format!("GET {path}/env")).ok(), merged);

    let echo = json!({"command": "echo $A ${B-unset} $C"});
    assert_eq!(
        server.agent(&format!("POST {path}/run_shell")).json(echo).ok()["stdout"],
        "1 unset 3\n"
    );
}

#[test]
fn another_tenants_session_does_not_exist() {
    let server = Server::start();
    let made = server.owner("POST /api/v1/sessions").json(json!({"tenant": "other"})).ok();
    let id = made["session_id"].as_str().unwrap();
    for line in [
        format!("GET /api/v1/sessions/{id}/env"),
        format!("GET /api/v1/sessions/{id}/hold"),
        format!("DELETE /api/v1/sessions/{id}"),
        format!("POST /mcp/{id}"),
    ] {
        server.agent(&line).send().refused(404, "not_found", id);
    }
    server.owner(&format!("GET /api/v1/sessions/{id}")).ok();
}

#[test]
fn a_session_without_host_programs_does_not_offer_them() {
    let server = Server::start();
    let made = server.agent("POST /api/v1/sessions").json(json!({"native": false})).ok();
    for (id, native) in [("default", true), (made["session_id"].as_str().unwrap(), false)] {
        for line in [
            format!("GET /api/v1/sessions/{id}/actions"),
            format!("GET /api/v1/tools?session_id={id}"),
        ] {
            let offered = server.agent(&line).ok().to_string();
            assert_eq!(offered.contains("\"run_shell\""), native, "{offered}");
            assert!(offered.contains("\"list_jobs\""), "{offered}");
        }
    }
}

#[test]
fn a_hold_answers_at_once_and_ends_with_its_session() {
    let server = Server::start();
    let path = format!("/api/v1/sessions/{}", server.in_new_session(json!({})).session);
    let hold = server.agent(&format!("GET {path}/hold")).send();
    assert_eq!(hold.status, 200);
    server.agent(&format!("DELETE {path}")).ok();
    assert_eq!(hold.bytes(), b"");
}

#[test]
fn a_hold_keeps_its_session_until_the_client_goes() {
    let server = Server::start();
    let is_listed = |id: &str| server.agent("GET /api/v1/sessions").ok().to_string().contains(id);
    let held = server.in_new_session(json!({"idle_secs": 2})).session;
    let hold = server.agent(&format!("GET /api/v1/sessions/{held}/hold")).send();
    let younger = server.in_new_session(json!({"idle_secs": 2})).session;

    wait_until("the session without a hold to expire", || !is_listed(&younger));
    assert!(is_listed(&held));
    drop(hold);
    wait_until("the released session to expire", || !is_listed(&held));
}
