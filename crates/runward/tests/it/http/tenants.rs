//! One tenant cannot reach another's work, and keeps to its own limits.

use serde_json::{Value, json};

use super::Wire;
use crate::harness::{Api, GATE, Server, assert_fields, text};

/// A session of Alice's, with a job that has printed a secret and waits for a line.
fn alice_at_work(server: &Server) -> (Api, Value) {
    let alice = server.tenant(json!({"name": "alice"})).in_new_session(json!({}));
    let fields = json!({"keep_stdin": true, "wait_secs": 0});
    let job = alice.shell_with("echo secret; read line; echo got $line", fields);
    alice.await_output(&job, "secret");
    (alice, job)
}

#[track_caller]
fn assert_undisturbed(alice: &Api, job: &Value) {
    alice.act("send_input", json!({"job_id": job["job_id"], "input": "hers\n", "wait_secs": 0}));
    assert_fields(&alice.finish(job), json!({"exit_code": 0, "stdout": "secret\ngot hers\n"}));
    assert_eq!(alice.act("list_jobs", json!({}))["jobs"].as_array().unwrap().len(), 1);
    assert_eq!(alice.stdout("echo ${PLANTED-unset}"), "unset\n");
}

/// Each action that can name a job or a session, with fields that do.
fn actions_on(session_id: &str, job_id: &str) -> [(&'static str, Value); 5] {
    [
        ("observe_jobs", json!({"jobs": [{"job_id": job_id}]})),
        ("read_output", json!({"job_id": job_id, "stream": "stdout"})),
        ("send_input", json!({"job_id": job_id, "input": "his\n", "close": true})),
        ("stop_job", json!({"job_id": job_id})),
        ("list_jobs", json!({"session_id": session_id})),
    ]
}

#[test]
fn on_every_route_anothers_work_is_as_absent_as_what_never_was() {
    let server = Server::start();
    let (alice, job) = alice_at_work(&server);
    let bob = server.tenant(json!({"name": "bob"}));
    let description = server.anonymous("GET /openapi.json").ok();

    let answers = |token: &str, session_id: &str, job_id: &str| {
        let mut requests: Vec<_> = actions_on(session_id, job_id)
            .map(|(name, fields)| (format!("POST /api/v1/{name}"), fields))
            .into();
        requests.push((format!("GET /api/v1/tools?session_id={session_id}"), json!({})));
        for (pattern, operations) in description["paths"].as_object().unwrap() {
            let path = pattern.replace("{session_id}", session_id).replace("{job_id}", job_id);
            let path = path.replace("{id}", job_id).replace("{path}", "f");
            let fields = match pattern.rsplit('/').next().unwrap() {
                "run_shell" | "exec" | "check_policy" => json!({"command": "true"}),
                "run_process" => json!({"executable": "true"}),
                "run_script" => json!({"language": "sh", "script": "true"}),
                "ipython" => json!({"code": "1"}),
                "git" => json!({"op": "status"}),
                "read_file" | "list_files" => json!({"path": "f"}),
                "write_file" => json!({"path": "f", "content": ""}),
                "edit_file" => json!({"path": "f", "old_text": "a", "new_text": "b"}),
                "list_changes" | "undo" => json!({"id": job_id}),
                "grant" => json!({"ssh_agent": "/absent"}),
                "allow" => json!({"host": "example.com"}),
                "publish" => json!({"port": 8000}),
                _ if pattern.contains("/console/") => json!({}),
                _ => json!({"PLANTED": "yes"}),
            };
            for method in operations.as_object().unwrap().keys().filter(|_| path != *pattern) {
                requests.push((format!("{} {path}", method.to_uppercase()), fields.clone()));
            }
        }
        let answers = requests.into_iter().map(|(line, fields)| {
            let reply = server.anonymous(&line).token(token).json(fields).send();
            let status = reply.status;
            let mut body = reply.json();
            body.as_object_mut().unwrap().remove("action_id");
            let answer = format!("{line} {status} {body}");
            answer.replace(session_id, "SESSION").replace(job_id, "JOB")
        });
        answers.collect::<Vec<_>>()
    };
    for token in [&bob.token, &server.token] {
        let of_hers = answers(token, &alice.session, text(&job, "job_id"));
        assert_eq!(of_hers, answers(token, "ses_000000000000", "job_000000000000"));
        assert!(of_hers.len() > 20);
        for answer in of_hers {
            assert!(answer.contains("not_found") || answer.contains("only the owner"), "{answer}");
        }
    }
    let narrowed = server.anonymous(&format!("GET /api/v1/jobs/{}", text(&job, "job_id")));
    let narrowed = narrowed.token(&bob.token).header("runward-session", &alice.session);
    narrowed.send().refused(404, "not_found", "");
    bob.post("/", json!({"command": "true"})).error(404, "not_found");
    bob.post("/api/v1/sessions", json!({"tenant": "alice"})).error(403, "forbidden");
    assert_undisturbed(&alice, &job);
}

#[test]
fn lists_and_counts_hold_only_the_tenants_own() {
    let server = Server::start();
    let (alice, _) = alice_at_work(&server);
    let seen_by = |api: &Api| {
        let count = |list: &Value| list.as_array().unwrap().len();
        json!([
            count(&api.request("GET", "/api/v1/sessions").ok()["sessions"]),
            count(&api.act("list_jobs", json!({}))["jobs"]),
            api.act("runtime_status", json!({}))["job_concurrency"]["running"],
        ])
    };
    assert_eq!(seen_by(&server.tenant(json!({"name": "bob"}))), json!([0, 0, 0]));
    assert_eq!(seen_by(&alice), json!([1, 1, 1]));
    let her_laptop = server.tenant(json!({"name": "laptop", "tenant": "alice"}));
    assert_eq!(seen_by(&her_laptop), json!([1, 1, 1]));
    assert_eq!(seen_by(&server.owner_api), json!([2, 1, 1]));
}

#[test]
fn mcp_shows_nothing_of_anothers_work() {
    let server = Server::start();
    let (alice, job) = alice_at_work(&server);
    let bob = server.tenant(json!({"name": "bob"})).in_new_session(json!({}));
    let call = |api: &Api, session_id: &str, tool: &str, arguments: Value| {
        let params = json!({"name": tool, "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = server.anonymous(&format!("POST /mcp/{session_id}")).token(&api.token);
        request.header("accept", "application/json, text/event-stream").json(message).send()
    };
    let said = |api: &Api, tool: &str, arguments: Value| {
        call(api, &api.session, tool, arguments).json()["result"].to_string()
    };

    call(&bob, &alice.session, "run_shell", json!({"command": "true"})).refused(
        404,
        "not_found",
        "",
    );
    for (tool, arguments) in actions_on(&alice.session, text(&job, "job_id")) {
        let result = said(&bob, tool, arguments);
        assert!(result.contains("kind=not_found") && !result.contains("secret"), "{result}");
    }
    assert!(said(&bob, "runtime_status", json!({})).contains("running=0"));
    assert!(said(&alice, "runtime_status", json!({})).contains("running=1"));
    assert_undisturbed(&alice, &job);
}

#[test]
fn sessions_are_limited_for_the_tenant_as_a_whole() {
    let server = Server::start();
    let token =
        |name, tenant| server.tenant(json!({"name": name, "tenant": tenant, "max_sessions": 2}));
    let (first, second) = (token("first", "team"), token("second", "team"));
    let named = first.in_new_session(json!({"name": "kept"}));
    let spare = second.in_new_session(json!({}));

    let refusal = first.post("/api/v1/sessions", json!({})).error(429, "limit_exceeded");
    assert!(text(&refusal, "message").contains("sessions"), "{refusal}");
    assert_eq!(first.in_new_session(json!({"name": "kept"})).session, named.session);
    token("other", "other").in_new_session(json!({}));
    spare.request("DELETE", &spare.session_path("")).ok();
    first.in_new_session(json!({}));
}

#[test]
fn unfinished_jobs_are_limited_across_the_tenants_sessions() {
    let server = Server::start();
    let alice = server.tenant(json!({"name": "alice", "max_jobs": 2}));
    let [one, two] = [(); 2].map(|()| alice.in_new_session(json!({})));
    let jobs = [one.start(GATE), two.start(GATE)];

    let refusal = one.send("run_shell", json!({"command": "true"})).error(429, "limit_exceeded");
    assert_fields(&refusal, json!({"execution_state": "not_started", "retry_safe": true}));
    assert_eq!(server.stdout("echo others go on"), "others go on\n");
    two.stop(&jobs[1]);
    assert_eq!(one.stdout("echo room"), "room\n");
}

#[test]
fn a_token_without_native_runs_no_host_program_even_in_a_session_that_may() {
    let server = Server::start();
    let barred = server.tenant(json!({"name": "barred", "tenant": "default", "native": false}));
    for api in [barred.clone(), barred.in_new_session(json!({}))] {
        api.send("run_shell", super::canary_job()).error(422, "capability_unavailable");
        let actions = api.request("GET", &api.session_path("/actions")).ok().to_string();
        assert!(!actions.contains("run_shell"), "{actions}");
    }
    barred
        .post("/", json!({"command": "touch", "args": ["canary"]}))
        .error(422, "capability_unavailable");
    assert_ne!(barred.post("/api/v1/sessions", json!({"native": true})).body["native"], true);
    assert!(!barred.act("runtime_status", json!({})).to_string().contains("run_shell"));
    server.assert_nothing_ran();
}

#[test]
fn a_token_without_native_cannot_type_into_its_tenants_host_program() {
    let server = Server::start();
    let (alice, job) = alice_at_work(&server);
    let barred = server.tenant(json!({"name": "barred", "tenant": "alice", "native": false}));
    let id = text(&job, "job_id");
    let typed = barred.send("send_input", json!({"job_id": id, "input": "his\n"}));
    typed.error(422, "capability_unavailable");
    barred
        .post(&format!("/api/v1/jobs/{id}/stdin"), json!("his"))
        .error(422, "capability_unavailable");
    assert_undisturbed(&alice, &job);
}
