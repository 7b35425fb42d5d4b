//! Who may join, what a runner offers, and to whom.

use std::fs;

use serde_json::json;

use super::relay::{Mode, Relay};
use super::site::{NAME, Runner, Site, Way, is_online, runners, token};
use crate::harness::{Api, GATE, Server, assert_fields, text, wait_until};

super::each_way!(by_websocket = WebSocket, by_polling = Polling; [
    only_its_own_token_joins_a_runner,
    revoking_the_token_ends_the_runner,
    a_second_process_fences_off_the_first,
]);

fn join(server: &Server, name: &str, token: &str, args: &[&str]) -> Runner {
    let mut runner = Runner::start(&server.url, name, token, args);
    runner.await_log("joined");
    wait_until("the runner to be online", || is_online(server, name));
    runner
}

fn only_its_own_token_joins_a_runner(way: Way) {
    let server = Server::start();
    let (agents, others) = (token(&server, &[NAME]), token(&server, &["other", "--runner"]));
    for (wrong, reason) in [
        (&*server.owner_api.token, "not that of runner"),
        (&agents, "not that of runner"),
        (&others, "not that of runner"),
        ("rwt_made_up", "not one of this server's"),
        ("", "RUNWARD_TOKEN must hold"),
    ] {
        Runner::start(&server.url, NAME, wrong, &way.args()).assert_fails_saying(reason);
    }
    assert_eq!(runners(&server.owner_api).len(), 0);
}

#[test]
fn a_runners_token_can_do_nothing_else() {
    let server = Server::start();
    let api = Api::new(&server.url, &token(&server, &[NAME, "--runner", "--tenant", "default"]));
    api.send("run_shell", json!({"command": "touch canary"})).error(403, "forbidden");
    for path in ["/api/v1/sessions", "/api/v1/list_runners", "/api/v1/tokens", "/mcp"] {
        api.post(path, json!({})).error(403, "forbidden");
    }
    assert_eq!(server.file("canary"), None);
}

fn revoking_the_token_ends_the_runner(way: Way) {
    let mut site = Site::new(way);
    site.server.owner_api.request("DELETE", &format!("/api/v1/tokens/{NAME}")).ok();
    site.send("run_shell", json!({"command": "true"})).error(503, "runner_offline");
    site.runner().assert_fails_saying("revoked");
}

fn a_second_process_fences_off_the_first(way: Way) {
    let server = Server::start();
    let token = token(&server, &[NAME, "--runner"]);
    let mut first = join(&server, NAME, &token, &way.args());
    let second = join(&server, NAME, &token, &way.args());
    first.assert_fails_saying("the server refused this runner");
    let home = server.in_new_session(json!({"runner": NAME})).stdout("pwd");
    assert!(home.starts_with(second.host.state.to_str().unwrap()), "{home}");
}

#[test]
fn a_poll_that_is_repeated_ends_the_link() {
    use runward_server::link::{LINK_HEADER, NAME_HEADER, NUMBER_HEADER, SEND_PATH};
    let server = Server::start();
    let (relay, token) = (Relay::to(&server.url), token(&server, &[NAME, "--runner"]));
    let mut runner = Runner::start(&relay.url, NAME, &token, &Way::Polling.args());
    runner.await_log("joined");
    server.in_new_session(json!({"runner": NAME}));
    let repeat = server.agent.post(format!("{}{SEND_PATH}", server.url));
    let repeat =
        repeat.header("authorization", format!("Bearer {token}")).header(NAME_HEADER, NAME);
    let link_id = relay.header_seen(LINK_HEADER);
    let answer = repeat.header(LINK_HEADER, link_id).header(NUMBER_HEADER, "0").send_empty();
    assert!(answer.unwrap().body_mut().read_to_string().unwrap().contains("lost or repeated"));
    runner.await_log("lost the server");
}

#[test]
fn only_directories_under_a_root_are_attached() {
    let site = Site::new(Way::WebSocket);
    let outside = site.host().root.join("outside");
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, site.workspace.join("link")).unwrap();
    for path in [outside, site.workspace.join("link"), site.workspace.join("../outside")] {
        let request = json!({"runner": NAME, "workspace": path});
        let refusal = site.server.owner_api.post("/api/v1/sessions", request);
        assert!(
            refusal.status != 200 && text(&refusal.body, "message").contains("root"),
            "{refusal:?}"
        );
    }
    let request = json!({"runner": NAME, "workspace": site.workspace});
    site.post("/api/v1/sessions", request).error(403, "forbidden");
}

#[test]
fn what_a_runner_lacks_is_refused_and_never_run_elsewhere() {
    let server = Server::start();
    let _runner = join(&server, NAME, &token(&server, &[NAME, "--runner"]), &["--no-native"]);
    let session = server.in_new_session(json!({"runner": NAME}));
    let touch = json!({"command": format!("touch {}/canary", server.host.workspace.display())});
    let refusal = session.send("run_shell", touch).error(422, "capability_unavailable");
    assert_eq!((&refusal["execution_state"], server.file("canary")), (&json!("not_started"), None));
    assert_eq!(session.act("exec", json!({"command": "echo hi"}))["stdout"], "hi\n");
}

#[test]
fn a_tenant_sees_and_uses_only_the_runners_that_serve_it() {
    let server = Server::start();
    let _shared = join(&server, "shared", &token(&server, &["shared", "--runner"]), &[]);
    let _own = join(&server, "own", &token(&server, &["own", "--runner", "--tenant", "team"]), &[]);
    let team = Api::new(&server.url, &token(&server, &["team"]));
    let names = |api| runners(api).iter().map(|seen| seen["name"].clone()).collect::<Vec<_>>();
    assert_eq!(names(&server), ["shared"]);
    assert_eq!(names(&team), ["own", "shared"]);
    server.post("/api/v1/sessions", json!({"runner": "own"})).error(404, "not_found");

    let session = team.in_new_session(json!({"runner": "shared"}));
    let job = session.await_output(&session.start("echo up; sleep 704"), "up");
    assert_fields(&runners(&team)[1]["job_concurrency"], json!({"running": 1, "queued": 0}));
    assert_eq!(runners(&server)[0]["job_concurrency"]["running"], 0);
    server.send("stop_job", json!({"job_id": job["job_id"]})).error(404, "not_found");

    let printed = |command| server.host.runward(&[command]).output().unwrap().stdout;
    let [status, sessions] = ["status", "sessions"].map(printed).map(String::from_utf8);
    assert!(status.unwrap().contains("own online") && sessions.unwrap().contains(" shared "));
    let mut peer = crate::mcp::peer::Peer::http(&server, "/mcp");
    peer.call("runtime_status", json!({})).assert_says(&["[runner] shared online"]);
}

#[test]
fn it_has_its_own_state_and_policy_and_hides_its_token() {
    let server = Server::start();
    let token = token(&server, &[NAME, "--runner"]);
    let mut runner = Runner::start_with(&server.url, NAME, &token, |host, command| {
        let config = "[sandbox]\npass_env = ['RUNWARD_TOKEN']\n\
                      [[policy.rules]]\ncommand = ['uname']\ndecision = 'deny'";
        fs::write(&host.config, config).unwrap();
        command.env_remove("RUNWARD_STATE_DIR").args(["--sandbox", "none"]);
    });
    runner.await_log("joined");
    wait_until("the runner to be online", || is_online(&server, NAME));
    let session = server.in_new_session(json!({"runner": NAME}));
    session.send("run_shell", json!({"command": "uname"})).error(403, "policy_denied");
    let seen = session.stdout(&format!("pwd; env; cat /proc/{}/{{environ,cmdline}}", runner.pid()));
    assert!(seen.contains(".local/state/runward-runners/box/") && seen.contains("RUNWARD_CONFIG"));
    assert!(!seen.contains(&token));
}

#[test]
fn exit_after_offline_stops_the_jobs() {
    let server = Server::start();
    let (relay, token) = (Relay::to(&server.url), token(&server, &[NAME, "--runner"]));
    let mut runner = Runner::start(&relay.url, NAME, &token, &["--exit-after-offline", "2"]);
    wait_until("the runner to be online", || is_online(&server, NAME));
    server.in_new_session(json!({"runner": NAME})).start("sleep 705");
    wait_until("the sleeper", || runner.host.count("sleep 705") == 1);
    relay.set(Mode::Cut);
    runner.assert_fails_saying("all jobs were stopped");
    assert_eq!(runner.host.count("sleep 705"), 0);
}

#[test]
fn another_machine_under_the_same_name_neither_settles_nor_ends_the_firsts_work() {
    let server = Server::start();
    let token = token(&server, &[NAME, "--runner"]);
    let mut first = join(&server, NAME, &token, &[]);
    let [kept, doomed] = [(); 2].map(|()| server.in_new_session(json!({"runner": NAME})));
    let job = kept.start(&format!("echo begun; {GATE}"));
    kept.await_output(&job, "begun");
    doomed.stdout("sleep 300 &");

    let _second = join(&server, NAME, &token, &[]);
    first.assert_fails_saying("the server refused this runner");
    assert_fields(&kept.finish(&job), json!({"execution_state": "outcome_unknown", "stale": true}));
    assert_eq!(
        server.act("list_jobs", json!({"session_id": kept.session}))["jobs"][0]["stale"],
        true
    );
    kept.send("stop_job", json!({"job_id": job["job_id"]})).error(503, "runner_offline");
    kept.send("run_shell", json!({"command": "true"})).error(503, "runner_offline");
    doomed.request("DELETE", &doomed.session_path("")).ok();

    first.start_again();
    wait_until("the job's real state", || kept.job(&job)["execution_state"] == "running");
    wait_until("the destroyed session's process to go", || first.host.count("sleep 300") == 0);
    assert_fields(&kept.stop(&job), json!({"execution_state": "stopped", "stdout": "begun\n"}));
}
