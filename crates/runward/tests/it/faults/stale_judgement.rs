//! A queued job is judged again when its turn comes, in the state that it would run in.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{answer, asked};
use crate::harness::{GATE, assert_fields, text, wait_until};
use crate::runners::site::{Site, Way};

crate::runners::each_way!(here = Local, on_a_runner = WebSocket; [
    a_removal_asks_when_the_job_ahead_leaves_the_build_folder,
    an_approval_does_not_cover_a_variable_that_the_job_ahead_sets,
    an_approval_does_not_cover_a_variable_that_the_job_ahead_exports,
    an_approval_does_not_cover_a_function_that_the_job_ahead_defines,
    an_approval_does_not_cover_an_alias_that_the_job_ahead_defines,
    a_no_holds_for_the_state_that_the_job_ahead_leaves,
    an_approval_outlasts_a_change_that_does_not_bear_on_it,
    a_job_that_was_queued_across_a_restart_is_judged_again,
]);

const NAMED: Option<&str> = Some("main");
const REMOVE_D: &str = r#"rm -rf "$D""#;

/// A session that runs one job at a time, in a workspace with directories to lose.
fn site(way: Way) -> Site {
    let site = Site::configured(way, "max_concurrent_jobs = 1", &[]);
    for directory in ["src", "build/src", "junk", "keep"] {
        site.write(&format!("{directory}/canary"), "");
    }
    site
}

fn exists(site: &Site, directory: &str) -> bool {
    site.file(&format!("{directory}/canary")).is_some()
}

fn run(site: &Site, shell: Option<&str>, command: &str) {
    assert_eq!(site.shell_with(command, json!({"shell_id": shell}))["exit_code"], 0, "{command}");
}

/// Keyed, and counts its runs.
fn request(site: &Site, shell: Option<&str>, command: &str) -> Value {
    let command = format!("echo x >>{}/runs; {command}", site.workspace.display());
    json!({"command": command, "shell_id": shell, "idempotency_key": "k", "wait_secs": 0})
}

/// Queues `request` behind a job that will make `change` once the gate opens.
#[track_caller]
fn queue_behind(site: &Site, change: &str, request: &Value) -> Value {
    let gate = GATE.replace("gate", &format!("{}/gate", site.workspace.display()));
    let ahead = json!({"shell_id": request["shell_id"], "wait_secs": 0});
    site.shell_with(&format!("{gate}; {change}"), ahead);
    let queued = site.act("run_shell", request.clone());
    assert_eq!(queued["execution_state"], "queued");
    queued
}

#[track_caller]
fn assert_refused_in_turn(site: &Site, queued: &Value, kind: &str) -> Value {
    let ended = site.finish(queued);
    assert_fields(
        &ended,
        json!({"execution_state": "not_started", "retry_safe": true, "failure_kind": kind}),
    );
    assert_eq!(site.file("runs"), None);
    ended
}

/// The queued job asks in place of removing `directory`, and after a yes the same request runs once.
#[track_caller]
fn assert_asks_then_runs_once(site: &Site, queued: &Value, request: &Value, directory: &str) {
    let ended = assert_refused_in_turn(site, queued, "approval_required");
    assert!(exists(site, directory));
    let path = format!("/api/v1/approvals/{}", text(&ended, "approval_id"));
    assert_eq!(site.server.owner_api.request("GET", &path).ok()["answer"], Value::Null);
    assert_eq!(asked(site, "run_shell", request)["approval_id"], ended["approval_id"]);

    answer(&site.server, &ended, "once");
    let resent = site.act("run_shell", request.clone());
    assert_eq!(site.finish(&resent)["exit_code"], 0);
    assert_fields(
        &site.act("run_shell", request.clone()),
        json!({"job_id": resent["job_id"], "replayed": true}),
    );
    assert_eq!((site.file("runs").unwrap().as_str(), exists(site, directory)), ("x\n", false));
}

/// `command` is approved while it would remove `junk`. After `change` it would remove `keep`.
#[track_caller]
fn assert_asks_again(way: Way, shell: Option<&str>, [setup, command, change]: [&str; 3]) {
    for decision in ["once", "session"] {
        let site = site(way);
        run(&site, shell, setup);
        let request = request(&site, shell, command);
        answer(&site.server, &asked(&site, "run_shell", &request), decision);
        let queued = queue_behind(&site, change, &request);
        site.open_gate();
        assert_asks_then_runs_once(&site, &queued, &request, "keep");
    }
}

fn a_removal_asks_when_the_job_ahead_leaves_the_build_folder(way: Way) {
    let site = site(way);
    run(&site, NAMED, "cd build");
    let request = request(&site, NAMED, "rm -rf src");
    let queued = queue_behind(&site, "cd ..", &request);
    site.open_gate();
    assert_asks_then_runs_once(&site, &queued, &request, "src");
}

fn an_approval_does_not_cover_a_variable_that_the_job_ahead_sets(way: Way) {
    assert_asks_again(way, NAMED, ["D=junk", REMOVE_D, "D=keep"]);
}

fn an_approval_does_not_cover_a_variable_that_the_job_ahead_exports(way: Way) {
    assert_asks_again(way, None, ["export D=junk", REMOVE_D, "export D=keep"]);
}

fn an_approval_does_not_cover_a_function_that_the_job_ahead_defines(way: Way) {
    let steps = ["pick() { echo junk; }", r#"rm -rf "$(pick)""#, "pick() { echo keep; }"];
    assert_asks_again(way, NAMED, steps);
}

fn an_approval_does_not_cover_an_alias_that_the_job_ahead_defines(way: Way) {
    assert_asks_again(way, NAMED, ["true", "rm -rf junk", "alias rm='rm keep'"]);
}

#[test]
fn an_approval_does_not_cover_what_the_command_reaches_indirectly() {
    for steps in [
        ["D=junk; N=D", r#"rm -rf "${!N}""#, "D=keep"],
        ["D=junk; declare -n N=D", r#"rm -rf "$N""#, "D=keep"],
        ["A=(junk keep); i=0", r#"rm -rf "${A[i]}""#, "i=1"],
        ["cd junk; cd ..", "cd - && rm -rf canary", "cd keep; cd .."],
        ["export D=junk", r#"printenv D | xargs rm -rf"#, "export D=keep"],
    ] {
        assert_asks_again(Way::Local, NAMED, steps);
    }
}

#[test]
fn a_removal_asks_when_the_shells_state_can_redirect_it() {
    for (shell, setup, command) in [
        (NAMED, "up() { cd ..; }; cd build", "up; rm -rf src"),
        (NAMED, "alias up='cd ..'; cd build", "up; rm -rf src"),
        (NAMED, "CDPATH=$PWD; cd build", "cd src && rm -rf canary"),
        (NAMED, "HOME=$PWD", "rm -rf ~/src"),
        (NAMED, "move() { HOME=$PWD; }", "move; rm -rf ~/src"),
        (None, "export HOME=$PWD", "rm -rf $HOME/src"),
    ] {
        let site = site(Way::Local);
        run(&site, shell, setup);
        asked(&site, "run_shell", &json!({"command": command, "shell_id": shell}));
    }
    let site = site(Way::Local);
    run(&site, NAMED, "greet() { echo hi; }; export A=1; cd build");
    run(&site, NAMED, "greet; rm -rf src ~/cache");
}

fn a_no_holds_for_the_state_that_the_job_ahead_leaves(way: Way) {
    let site = site(way);
    let request = request(&site, NAMED, REMOVE_D);
    for (setting, decision) in [("D=keep", "deny"), ("D=junk", "once")] {
        run(&site, NAMED, setting);
        answer(&site.server, &asked(&site, "run_shell", &request), decision);
    }
    let queued = queue_behind(&site, "D=keep", &request);
    site.open_gate();
    assert_refused_in_turn(&site, &queued, "policy_denied");
    assert!(exists(&site, "keep"));
}

/// Kills the process that holds the session's queue, and starts another.
fn restart(site: &mut Site, way: Way, meanwhile: impl FnOnce(&Site)) {
    if matches!(way, Way::Local) {
        site.server.end_with(Signal::KILL);
        meanwhile(site);
        site.restart_server();
    } else {
        site.runner().end_with(Signal::KILL);
        site.await_online(false);
        meanwhile(site);
        site.runner().start_again();
        site.await_online(true);
    }
}

fn an_approval_outlasts_a_change_that_does_not_bear_on_it(way: Way) {
    for restarts in [false, true] {
        let mut site = site(way);
        run(&site, NAMED, "D=junk");
        let mut request = request(&site, NAMED, REMOVE_D);
        request["env"] = json!({"OWN": "value"});
        answer(&site.server, &asked(&site, "run_shell", &request), "once");
        let queued = queue_behind(&site, "OTHER=1; other() { :; }", &request);
        if restarts {
            restart(&mut site, way, |_| {});
        }
        site.open_gate();
        assert_eq!(site.finish(&queued)["exit_code"], 0);
        assert!(!exists(&site, "junk"));
        // The yes was for one run.
        request["idempotency_key"] = "another".into();
        asked(&site, "run_shell", &request);
    }
}

fn a_job_that_was_queued_across_a_restart_is_judged_again(way: Way) {
    for moves_while_down in [false, true] {
        let mut site = site(way);
        run(&site, NAMED, "cd build");
        let request = request(&site, NAMED, "rm -rf src");
        let queued = queue_behind(&site, "cd ..; touch moved", &request);
        restart(&mut site, way, |site| {
            if moves_while_down {
                site.open_gate();
                wait_until("the shell to move", || site.file("moved").is_some());
            }
        });
        site.open_gate();
        assert_asks_then_runs_once(&site, &queued, &request, "src");
    }
}

#[test]
fn a_rule_that_came_with_a_restart_denies_a_queued_job() {
    let mut site = site(Way::Local);
    let queued = queue_behind(&site, "true", &request(&site, NAMED, "rm keep/canary"));
    let rule = "[[policy.rules]]\ncommand = ['rm']\ndecision = 'deny'";
    restart(&mut site, Way::Local, |site| std::fs::write(&site.host().config, rule).unwrap());
    site.open_gate();
    assert_refused_in_turn(&site, &queued, "policy_denied");
}
