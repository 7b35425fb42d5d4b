//! Directories that the owner removes or replaces under a live session.

use std::process::Stdio;

use serde_json::json;

use crate::cli::user::{Running, User};
use crate::harness::{GATE, Server, assert_fields, text};

/// Each leaves the workspace with `f` holding `new`.
const REPLACEMENTS: [&str; 2] = [
    "rm -rf workspace; mkdir workspace; echo new >workspace/f",
    "mv workspace $(mktemp -u old.XXXX); mkdir workspace; echo new >workspace/f",
];

fn serve(level: &str) -> Server {
    Server::builder().args(&["--sandbox", level]).start()
}

#[track_caller]
fn as_owner(server: &Server, line: &str) {
    let mut bash = server.host.program("bash");
    assert!(bash.current_dir(&server.host.root).args(["-ec", line]).status().unwrap().success());
}

#[track_caller]
fn assert_all_see_the_new_workspace(server: &Server) {
    assert_eq!(server.stdout("cat f; echo command >g"), "new\n");
    assert_eq!(server.act("exec", json!({"command": "cat f g"}))["stdout"], "new\ncommand\n");
    assert!(server.act("read_file", json!({"path": "g"})).to_string().contains("command"));
}

#[test]
fn the_command_line_works_in_a_project_that_was_cloned_again() {
    let user = User::new();
    user.run("true").success();
    for content in ["first\n", "second\n", "third\n"] {
        std::fs::remove_dir_all(&user.workspace).unwrap();
        std::fs::create_dir(&user.workspace).unwrap();
        std::fs::write(user.workspace.join("f"), content).unwrap();
        let mut run =
            Running::spawn_with(&mut user.runward(&["run", "-c", "cat f -"]), Stdio::piped());
        run.write("typed\n");
        run.close_stdin();
        assert_eq!(run.finish().success(), format!("{content}typed\n"));
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock: scripts/test-with-tools"]
fn commands_and_file_actions_see_the_current_workspace() {
    for server in ["full", "landlock", "none"].map(serve) {
        for replacement in REPLACEMENTS {
            server.stdout("echo old >f");
            as_owner(&server, replacement);
            assert_all_see_the_new_workspace(&server);
        }
        as_owner(&server, "mv workspace elsewhere");
        assert_eq!(server.shell("touch ran")["execution_state"], "not_started");
        as_owner(&server, "test ! -e elsewhere/ran; mkdir workspace; echo new >workspace/f");
        assert_all_see_the_new_workspace(&server);
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock: scripts/test-with-tools"]
fn nothing_starts_while_a_live_job_holds_the_old_workspace() {
    for server in ["full", "landlock"].map(serve) {
        for replacement in REPLACEMENTS {
            for line in ["echo up; sleep 300 &", "echo up; sleep 300"] {
                let live = server.start(line);
                server.await_output(&live, "up");
                as_owner(&server, replacement);
                let refused = server.shell("cat f");
                assert_fields(
                    &refused,
                    json!({"execution_state": "not_started", "retry_safe": true}),
                );
                assert!(text(&refused, "message").contains(text(&live, "job_id")), "{refused}");
                server.stop(&live);
                assert_all_see_the_new_workspace(&server);
            }
        }
    }
}

#[test]
#[ignore = "needs user namespaces: scripts/test-with-tools"]
fn a_new_git_directory_is_guarded_like_the_old() {
    let builder = Server::builder().args(&["--sandbox", "full"]);
    assert!(builder.host.program("git").args(["init", "-q"]).status().unwrap().success());
    let server = builder.start();
    server.stdout("true");
    as_owner(&server, "cd workspace; rm -rf .git; git init -q");
    assert_eq!(server.shell("echo canary >>.git/config")["exit_code"], 1);
    assert!(!server.file(".git/config").unwrap().contains("canary"));
}

fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn output_is_stored_after_the_logs_were_removed() {
    for removed in ["logs/default", "logs"] {
        let server = Server::start();
        let live = server.shell("sleep 300 &");
        std::fs::remove_dir_all(server.host.state.join(removed)).unwrap();
        assert_fields(
            &server.shell("seq 1000"),
            json!({"stdout": numbers(1000), "truncated": false}),
        );

        // Commands find the logs again once the sandbox can be renewed.
        server.stop(&live);
        let job = server.shell("echo logged; sleep 300 &");
        let log = text(&job["background"][0], "log");
        assert_eq!(server.stdout(&format!("cat {log}")), "logged\n");
    }
}

#[test]
fn a_session_gets_a_new_home_after_its_directory_was_removed() {
    let server = Server::start();
    server.shell("true");
    std::fs::remove_dir_all(server.host.state.join("sessions/default")).unwrap();
    // The ledger went too, so nothing can prove that the old supervisor left this one alone.
    assert_eq!(server.shell("true")["execution_state"], "outcome_unknown");
    assert_eq!(server.stdout("mktemp >/dev/null && touch ~/x && echo made"), "made\n");
}

#[test]
fn a_running_job_loses_only_the_output_that_was_removed() {
    let server = Server::start();
    let job = server.start(&format!("echo early; {GATE}; seq 1000"));
    server.await_output(&job, "early");
    std::fs::remove_dir_all(server.host.state.join("logs")).unwrap();
    server.open_gate();
    let output = server.finish(&job);
    assert!(text(&output, "stdout").ends_with(&numbers(1000)), "{output}");
    assert_eq!(output["truncated"], true);
}
