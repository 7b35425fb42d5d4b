use std::path::Path;

use serde_json::json;

use crate::harness::{Api, GATE, Server, text, wait_until};

fn exists(session: &Api) -> bool {
    session.request("GET", &session.session_path("")).status == 200
}

#[test]
fn destroying_a_session_ends_its_processes_and_removes_only_a_scratch_workspace() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    let attached = server.owner_api.in_new_session(json!({"workspace": server.host.workspace}));
    for (session, stays) in [(server.in_new_session(json!({})), false), (attached, true)] {
        let workspace = session.stdout(
            "mkdir -p locked/in; chmod 500 locked; sleep 300 >/dev/null 2>&1 & printf %s $PWD",
        );
        let jobs = [session.start("sleep 301"), session.start("touch ran")];
        wait_until("them to start", || {
            server.host.count("sleep 300") + server.host.count("sleep 301") == 2
        });
        session.request("DELETE", &session.session_path("")).ok();
        assert_eq!(
            server.host.count("sleep 300")
                + server.host.count("sleep 301")
                + server.host.supervisors().len(),
            0
        );
        assert_eq!(
            jobs.map(|job| session.job(&job)["execution_state"].take()),
            ["stopped", "not_started"]
        );
        assert_eq!(Path::new(&workspace).exists(), stays);
        session.send("run_shell", json!({"command": "true"})).error(404, "not_found");
    }
    assert_eq!(server.stdout("chmod 700 locked; ls"), "locked\n");
}

#[test]
fn destroying_the_default_session_makes_it_anew() {
    let server = Server::start();
    server.stdout("export A=1; touch kept; sleep 300 &");
    server.request("DELETE", "/api/v1/sessions/default").ok();
    assert_eq!(server.host.count("sleep 300"), 0);
    assert_eq!(server.stdout("echo ${A-unset}; ls"), "unset\nkept\n");
}

#[test]
fn an_idle_scratch_session_expires_unless_a_process_lives() {
    let server = Server::start();
    let busy = server.in_new_session(json!({"idle_secs": 2}));
    let job = busy.shell("sleep 300 &");
    let idle = server.in_new_session(json!({"idle_secs": 3}));
    let workspace = text(&idle.request("GET", &idle.session_path("")).ok(), "workspace").to_owned();
    wait_until("the idle session to go", || !exists(&idle) && !Path::new(&workspace).exists());
    assert!(exists(&busy));
    busy.stop(&job);
    wait_until("the other to follow", || !exists(&busy));
}

#[test]
fn a_session_that_ends_with_its_client_waits_for_jobs_but_not_for_background_processes() {
    let server = Server::start();
    let session = server.owner_api.in_new_session(
        json!({"workspace": server.host.workspace, "ends_with_client": true, "idle_secs": 2}),
    );
    let job = session.start(&format!("sleep 300 & {GATE}"));
    let clock = server.in_new_session(json!({"idle_secs": 3}));
    wait_until("more than its idle time to pass", || !exists(&clock));
    server.open_gate();
    wait_until("it to expire", || !exists(&session));
    assert_eq!(
        (server.job(&job)["exit_code"].take(), server.host.count("sleep 300")),
        (json!(0), 0)
    );
}

#[test]
fn a_session_and_its_files_outlast_a_restart() {
    let mut server = Server::start();
    let session = server.in_new_session(json!({"env": {"A": "b"}}));
    session.stdout("echo kept >f");
    server.restart();
    assert_eq!(
        Api { session: session.session, ..server.api.clone() }.stdout("echo $A; cat f"),
        "b\nkept\n"
    );
}

#[test]
fn the_servers_own_variables_stay_out_unless_listed() {
    let server = Server::builder()
        .config("[sandbox]\npass_env = ['CI']")
        .env("DEMO_TOKEN", "fake123456")
        .env("CI", "yes")
        .start();
    let env = server.stdout("env");
    assert!(
        env.contains("CI=yes") && !env.contains("fake123456") && !env.contains("RUNWARD_"),
        "{env}"
    );
}

#[test]
fn a_refusal_that_leaves_the_body_unread_does_not_break_the_next_request() {
    let server = Server::start();
    for _ in 0..50 {
        server
            .post(&server.session_path("/no_such_action"), json!({"command": "true"}))
            .error(404, "not_found");
    }
}
