use serde_json::{Value, json};

use super::{answer, asked};
use crate::harness::{Server, assert_fields, text, wait_until};
use crate::http::connect_line;

fn remove(directory: &str) -> Value {
    json!({"command": format!("rm -rf {directory}")})
}

#[test]
fn every_kind_of_job_is_judged_and_nothing_runs() {
    let server = Server::start();
    server.write("d/canary", "");
    for line in [
        "rm -rf d",
        "rm -fr d",
        "rm -r -f d",
        "cd x && /bin/rm -rf y",
        "true\nrm -rf d",
        "bash -c 'rm -rf d'",
        "echo ${y:-$(rm -rf d)}",
        "rm -rf \"$DIR\"",
        "git -C d push",
    ] {
        asked(&server, "run_shell", json!({"command": line}));
        asked(&server, "run_script", json!({"language": "bash", "script": line}));
        asked(&server, "run_process", json!({"executable": "sh", "args": ["-c", line]}));
        asked(&server, "exec", json!({"command": line}));
    }
    asked(&server, "run_process", json!({"executable": "rm", "args": ["-rf", "d"]}));
    asked(&server, "git", json!({"op": "push"}));
    assert!(server.file("d/canary").is_some());
    assert_eq!(server.act("list_jobs", json!({}))["jobs"], json!([]));
}

#[test]
fn ordinary_commands_run_unasked() {
    let server = Server::start();
    let own = format!("rm -rf /tmp/{}", runward_protocol::random_id("runward-absent-", 12));
    for line in [
        "git log --format=%h",
        "echo 'rm -rf d'",
        "grep -r 'DROP TABLE' .",
        "cd sub && git status | head -3",
        &own,
        "rm -rf node_modules target __pycache__",
        "\"$CC\" -c a.c",
    ] {
        assert_eq!(server.shell(line)["execution_state"], "completed", "{line}");
    }
    server.in_new_session(json!({})).stdout("mkdir d && rm -rf d");
}

#[test]
fn the_agent_cannot_approve_its_own_work() {
    let server = Server::start();
    server.write("d/canary", "");
    let id = asked(&server, "run_shell", remove("d"));
    let approved = json!({"command": "rm -rf d", "approved": true});
    assert_fields(
        &server.send("run_shell", approved.clone()).error(403, "forbidden"),
        json!({"execution_state": "not_started"}),
    );
    server
        .post(&format!("/api/v1/approvals/{id}"), json!({"decision": "once"}))
        .error(403, "forbidden");
    server.request("GET", "/api/v1/approvals").error(403, "forbidden");
    assert!(server.file("d/canary").is_some());
    assert_eq!(server.owner_api.act("run_shell", approved)["exit_code"], 0);
    assert_eq!(
        (server.file("d/canary"), server.owner_api.request("GET", "/api/v1/approvals").ok()),
        (None, json!({"approvals": []}))
    );
}

#[test]
fn once_fits_exactly_that_action_one_time_and_outlasts_a_restart() {
    let mut server = Server::start();
    let id = asked(&server, "run_shell", remove("d"));
    assert_eq!(asked(&server, "run_shell", remove("d")), id);
    server.restart();
    assert_eq!(answer(&server, &id, "once")["command"], "rm -rf d");
    server.restart();
    server.write("sub/f", "");
    for other in [
        remove("e"),
        json!({"command": "rm -rf d", "cwd": "sub"}),
        json!({"command": "rm -rf d", "env": {"A": "b"}}),
    ] {
        assert_ne!(asked(&server, "run_shell", other), id);
    }
    let elsewhere = server.owner_api.in_new_session(json!({"workspace": server.host.workspace}));
    elsewhere.send("run_shell", remove("d")).error(403, "approval_required");
    let statuses = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| server.send("run_shell", remove("d")).status))
            .map(|sender| sender.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1);
}

#[test]
fn a_resend_of_an_approved_job_needs_no_second_approval() {
    let server = Server::start();
    let request = json!({"command": "rm -rf d", "idempotency_key": "k"});
    answer(&server, &asked(&server, "run_shell", request.clone()), "once");
    server.act("run_shell", request.clone());
    assert_eq!(server.act("run_shell", request)["replayed"], true);
}

#[test]
fn a_session_approval_covers_later_pushes_but_no_other_removal() {
    let server = Server::start();
    answer(&server, &asked(&server, "git", json!({"op": "push"})), "session");
    server.shell("git push origin topic");
    asked(&server, "run_shell", json!({"command": "git push --force"}));
    asked(&server, "run_shell", json!({"command": "git push; rm -rf d"}));
    answer(&server, &asked(&server, "run_shell", remove("d")), "session");
    (0..2).for_each(|_| _ = server.act("run_shell", remove("d")));
    asked(&server, "run_shell", remove("e"));
}

#[test]
fn a_no_holds_and_answers_expire() {
    let server = Server::builder().config("[approvals]\nexpire_secs = 2").start();
    let id = asked(&server, "run_shell", remove("d"));
    answer(&server, &id, "deny");
    server.send("run_shell", remove("d")).error(403, "policy_denied");
    let unused = asked(&server, "run_shell", remove("e"));
    answer(&server, &unused, "once");
    wait_until("the yes to expire", || {
        server.owner_api.request("GET", &format!("/api/v1/approvals/{unused}")).status == 404
    });
    assert_ne!(asked(&server, "run_shell", remove("e")), unused);
    assert_ne!(asked(&server, "run_shell", remove("d")), id);
}

#[test]
fn configured_rules_come_first_and_a_denial_stands_even_for_the_owner() {
    let rules = "[[policy.rules]]\ncommand = ['rm']\ndecision = 'allow'\n[[policy.rules]]\ncommand = ['touch', 'ran']\ndecision = 'deny'\nreason = 'not here'";
    let server = Server::builder().config(rules).start();
    server.act("run_shell", remove("d"));
    let denied = server
        .owner_api
        .send("run_shell", json!({"command": "env touch ran", "approved": true}))
        .error(403, "policy_denied");
    assert!(text(&denied, "message").contains("not here"));
    assert_eq!(server.file("ran"), None);
}

#[test]
fn a_blocked_host_raises_one_question_and_one_answer_opens_it() {
    let server = Server::start();
    let (listener, connect) = connect_line();
    let host = listener.local_addr().unwrap();
    let blocked = server.shell(&connect);
    assert_fields(&blocked, json!({"stdout": "403\n", "blocked_hosts": [host]}));
    assert_eq!(server.shell(&connect)["approval_id"], blocked["approval_id"]);

    assert_eq!(answer(&server, text(&blocked, "approval_id"), "once")["hosts"], json!([host]));
    assert_eq!(server.stdout(&connect), "200\n");
    let again = server.shell(&connect);
    assert_eq!(again["stdout"], "403\n");
    answer(&server, text(&again, "approval_id"), "session");
    assert_eq!(server.stdout(&format!("{connect}; {connect}")), "200\n200\n");
}

#[test]
fn an_approval_shows_and_is_bound_to_the_directory_and_variables_that_it_depends_on() {
    let server = Server::start();
    server.stdout("mkdir one two");
    let in_shell = |command: &str| json!({"command": command, "shell_id": "s"});
    for (set, change, shown, request) in [
        (in_shell("cd one"), in_shell("cd ../two"), "/one", in_shell("rm -rf x")),
        (in_shell("L=one"), in_shell("L=two"), "L=\"one\"", in_shell("rm -rf $L")),
        (
            json!({"command": "export D=one"}),
            json!({"command": "export D=two"}),
            "D=\"one\"",
            remove("${D}"),
        ),
    ] {
        server.act("run_shell", set);
        let id = asked(&server, "run_shell", request.clone());
        assert!(text(&answer(&server, &id, "once"), "command").contains(shown));
        server.act("run_shell", change);
        assert_ne!(asked(&server, "run_shell", request), id);
    }
}

#[test]
fn what_stdin_would_do_is_judged_but_not_stored() {
    let server = Server::start();
    let id =
        asked(&server, "run_process", json!({"executable": "bash", "stdin": "rm -rf hunter2"}));
    let approval = answer(&server, &id, "deny").to_string();
    assert!(
        approval.contains("rm (from stdin)")
            && approval.contains("14 bytes of stdin")
            && !approval.contains("hunter2"),
        "{approval}"
    );
}
