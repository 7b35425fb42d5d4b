//! One suite, which cannot tell where its session lives.

use std::io::{BufRead, BufReader, Read};

use serde_json::{Value, json};

use super::site::{Site, Way};
use crate::harness::{Api, GATE, assert_fields, text, wait_until};

super::each_way!(locally = Local, by_websocket = WebSocket, by_polling = Polling; [
    commands_run_and_report_their_ends,
    a_key_runs_its_work_once,
    jobs_queue_in_order_and_stop_with_their_trees,
    one_call_observes_jobs_here_and_there_and_holds_up_no_other,
    events_and_raw_output_are_live_and_whole,
    stdin_and_terminals_take_input,
    the_environment_lasts,
    files_are_edited_and_carried_raw,
    changes_are_listed_and_undone,
    an_ended_session_gets_one_stand_in_however_its_path_was_typed,
    grants_are_listed_and_revoked,
    an_approval_is_asked_answered_and_recorded,
    mcp_works_in_the_session,
    destroying_the_session_ends_its_processes,
    #[ignore = "needs ipykernel: scripts/test-with-tools"]
    a_notebook_keeps_its_state,
]);

fn job_path(job: &Value, rest: &str) -> String {
    format!("/api/v1/jobs/{}{rest}", text(job, "job_id"))
}

fn live(api: &Api, path: &str) -> BufReader<impl Read + use<>> {
    let request = api.agent.get(format!("{}{path}", api.url));
    let response = request.header("authorization", format!("Bearer {}", api.token)).call().unwrap();
    assert_eq!(response.status(), 200);
    BufReader::new(response.into_body().into_reader())
}

fn grants_are_listed_and_revoked(way: Way) {
    let site = Site::new(way);
    let (owner, data) = (&site.server.owner_api, site.host().workspace.with_file_name("elsewhere"));
    owner.post(&site.session_path("/allow"), json!({"host": "example.com", "project": true})).ok();
    // It is under none of a runner's roots.
    let opened = owner.post(&site.session_path("/allow"), json!({"write": [data]}));
    assert_eq!(
        (opened.status == 200, data.exists()),
        (matches!(way, Way::Local), matches!(way, Way::Local))
    );
    let list = || owner.request("GET", "/api/v1/grants").ok()["grants"][0].clone();
    assert_fields(&list(), json!({"kind": "host", "value": "example.com", "scope": "project"}));
    owner.request("DELETE", &format!("/api/v1/grants/{}", text(&list(), "grant_id"))).ok();
    assert_ne!(list()["kind"], "host");
    let job = site.shell("mkdir app; echo x >app/.mcp.json");
    assert_eq!(site.file("app/.mcp.json"), None);
    owner
        .post(
            &format!("/api/v1/approvals/{}", text(&job, "approval_id")),
            json!({"decision": "once"}),
        )
        .ok();
    assert_eq!(site.file("app/.mcp.json").unwrap(), "x\n");
}

fn changes_are_listed_and_undone(way: Way) {
    let site = Site::new(way);
    site.write("a", "1\n");
    let job = site.shell("echo 2 >a");
    assert_eq!(job["changes"], json!([{"path": "a", "change": "modified"}]));
    assert_eq!(site.job(&job)["changes"], job["changes"]);
    let list = site.act("list_changes", json!({"diff": true}));
    assert!(text(&list["files"][0], "diff").ends_with("-1\n+2\n"), "{list}");
    let request = json!({"id": job["job_id"], "idempotency_key": "k"});
    assert_eq!(site.act("undo", request.clone())["files"], job["changes"]);
    assert_eq!(
        (site.file("a").unwrap(), &site.act("undo", request)["replayed"]),
        ("1\n".into(), &json!(true))
    );
    let scratch = site.in_new_session(json!({"runner": site.request("GET", &site.session_path("")).ok()["runner"], "track_changes": true}));
    assert_eq!(scratch.shell("touch b")["changes_total"], 1);
}

fn an_ended_session_gets_one_stand_in_however_its_path_was_typed(way: Way) {
    let site = Site::new(way);
    let owner = &site.server.owner_api;
    let runner = site.request("GET", &site.session_path("")).ok()["runner"].take();
    let typed = format!("{}/", site.workspace.display());
    let ended = owner.in_new_session(json!({"runner": runner, "workspace": typed}));
    ended.shell("touch made");
    ended.request("DELETE", &ended.session_path("")).ok();
    for _ in 0..2 {
        let path = format!("/api/v1/console/sessions/{}/changes", ended.session);
        assert_eq!(owner.post(&path, json!({})).ok()["files"][0]["path"], "made");
    }
    let live = owner.request("GET", "/api/v1/sessions").ok();
    let stand_ins = live["sessions"].as_array().unwrap().iter();
    assert_eq!(stand_ins.filter(|it| it["client"] == "console").count(), 1, "{live}");
}

fn commands_run_and_report_their_ends(way: Way) {
    let site = Site::new(way);
    assert_fields(
        &site.shell("pwd; echo é >&2; exit 3"),
        json!({"exit_code": 3, "stdout": format!("{}\n", site.workspace.display()), "stderr": "é\n"}),
    );
    for (action, fields) in [
        ("run_process", json!({"executable": "echo", "args": ["*"]})),
        ("run_script", json!({"language": "sh", "script": "echo \"$1\"", "args": ["*"]})),
        ("exec", json!({"command": "echo '*'"})),
        ("exec", json!({"source": "console.log('*')"})),
    ] {
        assert_eq!(site.act(action, fields)["stdout"], "*\n", "{action}");
    }
    let missing = site.act("run_process", json!({"executable": "no-such-program"}));
    assert_fields(&missing, json!({"execution_state": "not_started", "retry_safe": true}));
    assert_eq!(site.shell_with(GATE, json!({"timeout_secs": 1}))["execution_state"], "timed_out");
    site.send("run_shell", json!({"command": "true", "cwd": ".."}))
        .error(403, "path_outside_workspace");
}

fn a_key_runs_its_work_once(way: Way) {
    let site = Site::new(way);
    let send = || site.shell_with("echo ran >> count", json!({"idempotency_key": "k"}));
    let ids = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(send)).map(|sender| sender.join().unwrap()["job_id"].take())
    });
    assert_fields(&send(), json!({"job_id": ids[0], "replayed": true, "exit_code": 0}));
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    site.send("run_shell", json!({"command": "true", "idempotency_key": "k"}))
        .error(409, "idempotency_conflict");
    assert_eq!(site.file("count").unwrap(), "ran\n");
}

fn jobs_queue_in_order_and_stop_with_their_trees(way: Way) {
    let site = Site::new(way);
    let running = [(); 4].map(|()| site.start("echo up; sleep 701 & wait"));
    let [cancelled, next] = ["touch canary", "echo next"].map(|command| site.start(command));
    assert_eq!(next["execution_state"], "queued");
    assert!(next["jobs_ahead"].as_array().unwrap().contains(&cancelled["job_id"]), "{next}");
    assert_eq!(site.stop(&cancelled)["failure_kind"], "cancelled");
    wait_until("the sleepers", || site.host().count("sleep 701") == 4);
    assert_fields(&site.stop(&running[0]), json!({"execution_state": "stopped", "stdout": "up\n"}));
    assert_eq!(site.host().count("sleep 701"), 3);
    assert_eq!((&site.finish(&next)["stdout"], site.file("canary")), (&json!("next\n"), None));
    let listed = site.act("list_jobs", json!({"session_id": site.session, "state": "running"}));
    assert_eq!(listed["jobs"].as_array().unwrap().len(), 3, "{listed}");
}

fn one_call_observes_jobs_here_and_there_and_holds_up_no_other(way: Way) {
    let site = Site::new(way);
    let here = site.server.start("echo here; sleep 702");
    let there = site.await_output(&site.start(&format!("echo one; {GATE}; echo two")), "one");
    site.server.await_output(&here, "here");
    let jobs = json!([
        {"job_id": here["job_id"]},
        {"job_id": there["job_id"], "observation_token": there["observation_token"]},
        {"job_id": "job_none"},
    ]);
    let observed = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            site.act("observe_jobs", json!({"jobs": jobs, "until": "exit", "wait_secs": 60}))
        });
        site.stdout("sleep 0.1; touch gate");
        waiting.join().unwrap()
    });
    assert_eq!(observed["wake_reason"], "exit");
    assert_fields(&observed["jobs"][0], json!({"execution_state": "running", "stdout": "here\n"}));
    assert_fields(&observed["jobs"][1], json!({"exit_code": 0, "stdout": "two\n"}));
    assert_eq!(observed["jobs"][2]["kind"], "not_found");
}

fn events_and_raw_output_are_live_and_whole(way: Way) {
    let site = Site::new(way);
    let job = site.start(&format!("echo first; {GATE}; seq 300000"));
    let whole: String = (1..=300_000).map(|number| format!("{number}\n")).collect();
    let mut raw = live(&site, &job_path(&job, "/stdout?follow=exit"));
    let mut events = live(&site, &job_path(&job, "/events")).lines().filter_map(|line| {
        serde_json::from_str::<Value>(line.unwrap().strip_prefix("data: ")?).ok()
    });
    assert_eq!(raw.by_ref().lines().next().unwrap().unwrap(), "first");
    assert_eq!(events.find(|event| event["text"].is_string()).unwrap()["text"], "first\n");
    site.open_gate();
    assert!(std::io::read_to_string(raw).unwrap() == whole);
    let events: Vec<_> = events.collect();
    assert!(events.iter().filter_map(|event| event["text"].as_str()).collect::<String>() == whole);
    assert_eq!(events.last().unwrap()["exit_code"], 0);

    let (_, download) = site.try_bytes("GET", &job_path(&job, "/stdout"), &[]).unwrap();
    assert!(download == format!("first\n{whole}").as_bytes());
    let page = site.act("read_output", json!({"job_id": job["job_id"], "line_range": [2, 3]}));
    assert_eq!(page["content"], "1\n2\n");
}

fn stdin_and_terminals_take_input(way: Way) {
    let site = Site::new(way);
    assert_eq!(site.shell_with("cat", json!({"stdin": "fed"}))["stdout"], "fed");
    let counter = site.shell_with("wc -c", json!({"keep_stdin": true, "wait_secs": 0}));
    let path = job_path(&counter, "/stdin?close=true");
    assert_eq!(site.try_bytes("POST", &path, &[0xff; 700_000]).unwrap().0, 200);
    assert_eq!(site.finish(&counter)["stdout"], "700000\n");

    let line = "test -t 0 && read -p 'name? ' name && echo \"hello $name\"";
    let terminal = site.shell_with(line, json!({"pty": true, "wait_secs": 0}));
    site.await_output(&terminal, "name");
    site.act("send_input", json!({"job_id": terminal["job_id"], "input": "you\n"}));
    assert!(text(&site.finish(&terminal), "stdout").contains("hello you"));
}

fn the_environment_lasts(way: Way) {
    let site = Site::new(way);
    site.post(&site.session_path("/env"), json!({"SET": "1"})).ok();
    site.stdout("export EXPORTED=2");
    let echoed = site.shell_with("echo $SET $EXPORTED $OWN", json!({"env": {"OWN": "3"}}));
    assert_eq!(echoed["stdout"], "1 2 3\n");
    let env = site.request("GET", &site.session_path("/env")).ok();
    assert_fields(&env["env"], json!({"SET": "1", "EXPORTED": "2", "OWN": null}));
}

fn files_are_edited_and_carried_raw(way: Way) {
    let site = Site::new(way);
    site.act("write_file", json!({"path": "d/f", "content": "one\n"}));
    site.act("edit_file", json!({"path": "d/f", "old_text": "one", "new_text": "two"}));
    assert_eq!(site.act("read_file", json!({"path": "d/f"}))["content"], "two\n");
    assert_eq!(site.act("list_files", json!({"glob": "**/f"}))["entries"][0]["name"], "d/f");
    site.send("read_file", json!({"path": "../config.toml"})).error(403, "path_outside_workspace");
    let large = "larger than any batch\n".repeat(50_000);
    site.act("write_file", json!({"path": "large", "content": large}));
    assert!(site.file("large").unwrap() == large);

    let bytes: Vec<u8> = (0..3_000_000).map(|at| (at % 251) as u8).collect();
    let path = site.session_path("/files/d/raw");
    assert_eq!(site.try_bytes("PUT", &path, &bytes).unwrap().0, 200);
    assert!(std::fs::read(site.workspace.join("d/raw")).unwrap() == bytes);
    assert!(site.try_bytes("GET", &path, &[]).unwrap() == (200, bytes));
    site.request("DELETE", &path).ok();
    site.request("GET", &path).error(404, "not_found");
}

fn an_approval_is_asked_answered_and_recorded(way: Way) {
    let site = Site::new(way);
    let written = site.act("write_file", json!({"path": "d/canary", "content": ""}));
    let remove = json!({"command": "rm -rf d"});
    let asked = site.send("run_shell", remove.clone()).error(403, "approval_required");
    let owner = &site.server.owner_api;
    let waiting = owner.request("GET", "/api/v1/approvals").ok();
    assert_eq!(waiting["approvals"][0]["command"], "rm -rf d");
    let path = format!("/api/v1/approvals/{}", text(&asked, "approval_id"));
    site.post(&path, json!({"decision": "once"})).error(403, "forbidden");
    site.send("run_shell", json!({"command": "rm -rf d", "approved": true}))
        .error(403, "forbidden");
    assert!(site.file("d/canary").is_some());
    owner.post(&path, json!({"decision": "once"})).ok();
    let job = site.act("run_shell", remove.clone());
    assert_eq!(site.file("d/canary"), None);
    site.send("run_shell", remove).error(403, "approval_required");

    let record = |id| site.request("GET", &format!("/api/v1/records/{id}")).ok();
    assert_eq!(record(text(&job, "job_id"))["policy"]["approved_by"], asked["approval_id"]);
    assert_eq!(record(text(&written, "action_id"))["action"], "write_file");
}

fn mcp_works_in_the_session(way: Way) {
    let site = Site::new(way);
    let mut peer = crate::mcp::peer::Peer::http(&site, &format!("/mcp/{}", site.session));
    assert!(peer.tool_names().contains(&"run_shell".to_owned()));
    peer.shell("pwd").assert_says(&["exit_code=0", site.workspace.to_str().unwrap()]);
}

fn destroying_the_session_ends_its_processes(way: Way) {
    let site = Site::new(way);
    assert_eq!(site.shell("sleep 703 &")["background"].as_array().unwrap().len(), 1);
    wait_until("the sleeper", || site.host().count("sleep 703") == 1);
    site.request("DELETE", &site.session_path("")).ok();
    assert_eq!(site.host().count("sleep 703"), 0);
    site.send("run_shell", json!({"command": "true"})).error(404, "not_found");
}

fn a_notebook_keeps_its_state(way: Way) {
    let site = Site::new(way);
    let cell = |code| site.act("ipython", json!({"code": code, "wait_secs": 100}));
    cell("x = 6");
    assert_eq!(cell("x * 7")["results"], json!([{"text/plain": "42"}]));
}
