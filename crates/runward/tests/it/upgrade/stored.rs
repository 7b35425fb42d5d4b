//! A state directory of the last release opens whole.

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::fixture;
use super::installation::{Installation, Version};
use crate::harness::{Api, assert_fields, text};
use crate::runners::site::NAME;

const ANSWERS: [&str; 3] = ["once", "session", "deny"];

/// Each would change `runs` or `note` if it were carried out again.
fn keyed_actions() -> [(&'static str, Value); 3] {
    let job = json!({"command": "echo $A >>runs", "env": {"A": "x"}, "idempotency_key": "job"});
    let write = json!({"path": "note", "content": "one\n", "idempotency_key": "write"});
    let edit = json!({"path": "note", "old_text": "one", "new_text": "one two", "idempotency_key": "edit"});
    [("run_shell", job), ("write_file", write), ("edit_file", edit)]
}

fn removal(name: &str) -> Value {
    json!({"command": format!("rm -rf {name}")})
}

/// Its approval is bound to the variable's value.
fn removal_by_variable() -> Value {
    removal("$GREETING")
}

#[track_caller]
fn question(api: &Api, request: Value) -> Value {
    api.send("run_shell", request).error(403, "approval_required")
}

fn approval_path(question: &Value) -> String {
    format!("/api/v1/approvals/{}", text(question, "approval_id"))
}

/// Leaves jobs, keys, files and shell state in a session, and returns the replies that must last.
fn fill_session(api: &Api) -> Value {
    let jobs = [
        api.shell("echo out; echo err >&2; exit 3"),
        // Long enough for a log file.
        api.shell("seq 200"),
        api.shell_with("sleep 300", json!({"timeout_secs": 0.05})),
        api.act("run_process", json!({"executable": "no-such-program"})),
        api.act("exec", json!({"files": {"main.js": "console.log(6 * 7)"}, "entry": "main.js"})),
        api.shell("export GREETING=hello"),
        api.shell_with(
            "mkdir sub; cd sub; touch f; V=kept; greet() { echo function; }; alias hail='echo alias'",
            json!({"shell_id": "main"}),
        ),
    ];
    let keyed = keyed_actions().map(|(action, request)| api.act(action, request));
    let ids = [&jobs[0]["job_id"], &keyed[1]["action_id"], &keyed[2]["action_id"]];
    let records =
        ids.map(|id| api.request("GET", &format!("/api/v1/records/{}", id.as_str().unwrap())).ok());
    json!({"id": api.session, "jobs": jobs, "keyed": keyed, "records": records})
}

/// A reply may gain fields, and word its message anew.
#[track_caller]
fn assert_same(now: &Value, then: &Value) {
    let mut then = then.clone();
    then.as_object_mut().unwrap().remove("message");
    assert_fields(now, then);
}

#[track_caller]
fn list<'a>(facts: &'a Value, name: &str) -> &'a [Value] {
    facts[name].as_array().unwrap()
}

fn assert_session_whole(api: &Api, facts: &Value) {
    let listed = api.act("list_jobs", json!({"session_id": api.session}));
    for job in list(facts, "jobs") {
        assert_same(&api.job(job), job);
        assert!(list(&listed, "jobs").iter().any(|summary| summary["job_id"] == job["job_id"]));
    }
    for record in list(facts, "records") {
        assert_same(
            &api.request("GET", &format!("/api/v1/records/{}", text(record, "id"))).ok(),
            record,
        );
    }
    for ((action, mut request), first) in keyed_actions().into_iter().zip(list(facts, "keyed")) {
        let resent = api.act(action, request.clone());
        assert_same(&resent, first);
        assert_eq!(resent["replayed"], true);
        request[if action == "run_shell" { "command" } else { "path" }] = "other".into();
        api.send(action, request).error(409, "idempotency_conflict");
    }
    assert_eq!(api.stdout("cat runs note; echo $GREETING"), "x\none two\nhello\n");
    let in_shell = api.shell_with("echo ${PWD##*/} $V; greet; hail", json!({"shell_id": "main"}));
    assert_eq!(in_shell["stdout"], "sub kept\nfunction\nalias\n", "{in_shell}");
    // `exec` replaces only a file that the journal knows it wrote.
    let rewritten = json!({"files": {"main.js": "console.log(1)"}, "entry": "main.js"});
    assert_eq!(api.finish(&api.act("exec", rewritten))["stdout"], "1\n");
}

/// Uses the last release, and then ends its processes as a reboot would. Returns what its callers were told.
fn fill(installation: &Installation) -> Value {
    installation.await_runner();
    let (agent, owner) = (&installation.server.api, &installation.server.owner_api);
    let attached = fill_session(agent);
    owner.post(&agent.session_path("/allow"), json!({"host": "allowed.invalid"})).ok();
    let answer = |request, decision| {
        owner.post(&approval_path(&question(agent, request)), json!({"decision": decision})).ok()
    };
    let mut approvals = ANSWERS.map(|decision| answer(removal(decision), decision)).to_vec();
    approvals.push(answer(removal_by_variable(), "once"));
    let pending = question(agent, removal("pending"));
    approvals.push(owner.request("GET", &approval_path(&pending)).ok());

    let [guest_token, revoked_token] = ["guest", "revoked"]
        .map(|name| owner.post("/api/v1/tokens", json!({"name": name})).ok()["token"].take());
    owner.request("DELETE", "/api/v1/tokens/revoked").ok();
    let guest = Api::new(&agent.url, guest_token.as_str().unwrap());
    let guest = guest.in_new_session(json!({"idle_secs": u32::MAX, "name": "named"}));
    let scratch = fill_session(&guest);
    let running = guest.await_output(&guest.start("echo began; sleep 300"), "began");
    let queued = json!({"env": {"A": "env"}, "stdin": "stdin\n", "wait_secs": 0});
    let queued = guest.shell_with("{ echo $A; cat; } >>queued", queued);
    assert_eq!(queued["execution_state"], "queued");

    let remote =
        fill_session(&agent.in_new_session(json!({"runner": NAME, "idle_secs": u32::MAX})));
    let sessions = owner.request("GET", "/api/v1/sessions").ok();
    let session_ids: Vec<_> =
        list(&sessions, "sessions").iter().map(|session| &session["session_id"]).collect();
    let facts = json!({
        "attached": attached, "scratch": scratch, "remote": remote, "session_ids": session_ids,
        "running": running, "queued": queued, "approvals": approvals, "pending": pending,
        "agent_token": agent.token, "owner_token": owner.token, "guest_token": guest_token,
        "revoked_token": revoked_token, "runner_token": installation.runner_token,
    });
    // The server goes first, so that it sees no other process die.
    kill_process(installation.server.pid(), Signal::KILL).unwrap();
    installation.server.host.kill_everything();
    installation.runner.host.kill_everything();
    facts
}

fn assert_whole(installation: &Installation, facts: &Value) {
    let with_token = |name| Api::new(&installation.server.url, text(facts, name));
    let (agent, owner) = (with_token("agent_token"), with_token("owner_token"));
    with_token("revoked_token").send("list_jobs", json!({})).error(401, "unauthenticated");
    let sessions = owner.request("GET", "/api/v1/sessions").ok();
    let ids: Vec<_> =
        list(&sessions, "sessions").iter().map(|session| &session["session_id"]).collect();
    assert_eq!(ids.len(), 3, "{sessions}");
    assert!(list(facts, "session_ids").iter().all(|id| ids.contains(&id)), "{sessions}");

    assert_session_whole(&agent, &facts["attached"]);
    let default = agent.request("GET", &agent.session_path("")).ok();
    assert_eq!(default["allowed_hosts"], json!(["allowed.invalid"]));
    for approval in list(facts, "approvals") {
        assert_same(&owner.request("GET", &approval_path(approval)).ok(), approval);
    }
    assert_eq!(
        question(&agent, removal("pending"))["approval_id"],
        facts["pending"]["approval_id"]
    );
    agent.send("run_shell", removal("deny")).error(403, "policy_denied");
    for request in [removal("session"), removal("session"), removal("once"), removal_by_variable()]
    {
        assert_eq!(agent.finish(&agent.act("run_shell", request))["exit_code"], 0);
    }
    question(&agent, removal("once"));

    let guest = with_token("guest_token").in_new_session(json!({"name": "named"}));
    assert_eq!(guest.session, facts["scratch"]["id"]);
    assert_eq!(guest.finish(&facts["running"])["execution_state"], "outcome_unknown");
    assert_eq!(guest.finish(&facts["queued"])["exit_code"], 0);
    assert_eq!(guest.stdout("cat queued"), "env\nstdin\n");
    assert_session_whole(&guest, &facts["scratch"]);
    agent.request("GET", &guest.session_path("")).error(404, "not_found");

    installation.await_runner();
    assert_session_whole(&installation.in_session(&facts["remote"]["id"]), &facts["remote"]);
    for log in [installation.server.log(), installation.runner.log()] {
        assert!(
            !log.lines().any(|line| line.contains("WARN") && line.contains("journal")),
            "{log}"
        );
    }
}

#[test]
fn the_saved_state_opens_whole() {
    let (installation, facts) = fixture::open();
    assert_whole(&installation, &facts);
}

#[test]
#[ignore = "needs the last release: scripts/test-with-tools"]
fn freshly_made_state_opens_whole() {
    let mut installation = Installation::new(Version::Released, Version::Released);
    let facts = fill(&installation);
    if std::env::var_os("RUNWARD_SAVE_FIXTURE").is_some() {
        fixture::save(&installation, &facts);
    }
    installation.upgrade_server();
    installation.upgrade_runner();
    assert_whole(&installation, &facts);
}
