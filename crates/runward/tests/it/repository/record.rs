use serde_json::{Value, json};

use super::{answer, asked};
use crate::harness::{Server, assert_fields, text};

fn record(server: &Server, id: &str) -> Value {
    server.request("GET", &format!("/api/v1/records/{id}")).ok()
}

#[test]
fn a_job_is_recorded_with_its_ruling_and_without_its_private_input() {
    let mut server = Server::start();
    let request =
        json!({"command": "rm -rf d; echo gone", "env": {"P": "hunter2"}, "stdin": "hunter2"});
    let refusal = server.send("run_shell", request.clone()).error(403, "approval_required");
    answer(&server, &asked(&server, "run_shell", request.clone()), "once");
    let job = server.act("run_shell", request);
    server.restart();

    let [refused, ran] =
        [text(&refusal, "action_id"), text(&job, "job_id")].map(|id| record(&server, id));
    assert_eq!(
        (&refused["result"]["kind"], &refused["policy"]["decision"]),
        (&json!("approval_required"), &json!("ask"))
    );
    assert_fields(
        &ran,
        json!({"action": "run_shell", "erased": ["env.P", "stdin"], "sandbox": job["sandbox"]}),
    );
    assert_eq!(
        (&ran["policy"]["approved_by"], &ran["result"]["stdout"]),
        (&refusal["approval_id"], &json!("gone\n"))
    );
    assert!(!format!("{refused}{ran}").contains("hunter2"));
}

#[test]
fn every_other_action_is_recorded_with_its_observation() {
    let server = Server::start();
    let job = server.shell_with("cat >/dev/null", json!({"keep_stdin": true, "wait_secs": 0}));
    let id = &job["job_id"];
    for (action, fields) in [
        ("write_file", json!({"path": "f", "content": "x".repeat(5000)})),
        ("read_file", json!({"path": "f"})),
        ("read_file", json!({"path": "missing"})),
        ("edit_file", json!({"diff": "nonsense"})),
        ("list_files", json!({})),
        ("send_input", json!({"job_id": id, "input": "hunter2", "wait_secs": 0})),
        ("observe_jobs", json!({"jobs": [{"job_id": id}]})),
        ("read_output", json!({"job_id": id})),
        ("stop_job", json!({"job_id": id})),
        ("list_jobs", json!({})),
        ("runtime_status", json!({})),
    ] {
        let observation = server.send(action, fields).body;
        let record = record(&server, text(&observation, "action_id"));
        assert_eq!(
            (text(&record, "action"), &record["result"]["type"]),
            (action, &observation["type"])
        );
        assert!(
            !record.to_string().contains("hunter2") && record["result"].to_string().len() < 3000,
            "{record}"
        );
    }
}

#[test]
fn another_tenants_record_is_not_found() {
    let server = Server::start();
    let theirs =
        server.owner_api.in_new_session(json!({"tenant": "guest"})).act("list_files", json!({}));
    let path = format!("/api/v1/records/{}", text(&theirs, "action_id"));
    server.request("GET", &path).error(404, "not_found");
    server.owner_api.request("GET", &path).ok();
}
