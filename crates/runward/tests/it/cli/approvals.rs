//! `approve`, `deny`, `policy` and `grant`, and the questions that `run` asks.

use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use super::user::{User, finish};
use crate::harness::{RUNWARD, Server, text};
use crate::http::connect_line;

fn waiting(user: &User) -> String {
    text(&user.json(&["approve"])["approvals"][0], "approval_id").to_owned()
}

#[test]
fn without_a_terminal_run_says_how_to_approve() {
    let user = User::new();
    user.run("mkdir d e").success();
    let line = "echo '\x1b[2J\u{202e}' >/dev/null\nrm -r d";
    let refused = user.run(line);
    let id = waiting(&user);
    refused.exits(125, &format!("runward approve {id}"));
    let listed = user.cli(&["approve"]).success();
    for part in
        [&id, "  | echo '\\u{1b}[2J\\u{202e}'", "  | rm -r d\n", "recursive-removal", "ses_"]
    {
        assert!(listed.contains(part), "no {part} in {listed}");
    }
    assert_eq!(user.cli(&["approve", &id]).success(), listed);
    assert!(user.workspace.join("d").exists());
    user.run(line).success();
    assert!(!user.workspace.join("d").exists());

    user.run(line).exits(125, "runward approve");
    user.cli(&["approve", &waiting(&user), "--session"]).success();
    (0..2).for_each(|_| user.run(line).exits(1, "No such file"));

    user.run("rm -r e").exits(125, "runward approve");
    user.cli(&["deny", &waiting(&user)]).success();
    user.run("rm -r e").exits(125, "said no");
    user.cli(&["approve"]).exits(0, "nothing waits");
    user.cli(&["approve", "apr_x"]).exits(1, "apr_x");
    assert!(user.workspace.join("e").exists());
}

/// A second server lends the terminal, in which `runward run` talks to `server`.
pub fn run_at_terminal(server: &Server, line: &str, typed: &[(&str, &str)]) -> Value {
    let terminal = Server::builder().args(&["--sandbox", "none"]).start();
    let host = &server.host;
    let request = json!({
        "executable": "sh", "args": ["-c", r#"cd "$1" && exec "$0" run -c "$2""#, RUNWARD, host.workspace, line],
        "env": {"RUNWARD_STATE_DIR": host.state, "RUNWARD_CONFIG": host.config}, "pty": true, "wait_secs": 0,
    });
    let job = terminal.act("run_process", request);
    for (prompt, input) in typed {
        terminal.await_output(&job, prompt);
        terminal
            .act("send_input", json!({"job_id": job["job_id"], "input": input, "wait_secs": 0}));
    }
    terminal.finish(&job)
}

#[test]
fn at_a_terminal_run_asks_and_leaves_stdin_to_the_command() {
    let server = Server::start();
    server.write("d/canary", "");
    let line = "rm -r d; echo up$?; read word; echo got $word";
    for no in ["\n", "\x03"] {
        assert_eq!(run_at_terminal(&server, line, &[("not now:", no)])["exit_code"], 125);
        assert!(server.file("d/canary").is_some());
    }
    let ran = run_at_terminal(&server, line, &[("not now:", "y\n"), ("up0", "mine\n")]);
    assert!(ran["exit_code"] == 0 && text(&ran, "stdout").contains("got mine"), "{ran}");
    assert_eq!(server.file("d/canary"), None);
}

#[test]
fn at_a_terminal_run_opens_a_blocked_host_while_the_connection_waits() {
    let server = Server::start();
    let (_listener, line) = connect_line();
    let typed = [("not now:", "s\n"), ("\n200", "mine\n")];
    let blocked =
        run_at_terminal(&server, &format!("{line}; read word; echo got $word; exit 7"), &typed);
    assert!(text(&blocked, "stdout").contains("got mine"), "{blocked}");
    assert_eq!(blocked["exit_code"], 7);
    assert_eq!(finish(&mut server.host.runward(&["run", "-c", &line])).success(), "200\n");
}

#[test]
fn policy_lists_its_rules_and_judges_a_line_without_running_it() {
    let user = User::new();
    user.configure("[[policy.rules]]\ncommand = ['touch']\ndecision = 'deny'\nreason = 'not here'");
    let rules = user.cli(&["policy"]).success();
    assert!(rules.find("not here").unwrap() < rules.find("git-push").unwrap(), "{rules}");
    assert_eq!(user.cli(&["policy", "check", "mkdir made"]).success(), "allow\n");
    assert!(
        user.cli(&["policy", "check", "rm -r src"]).success().starts_with("ask\n  ask `rm -r src`")
    );
    assert_eq!(user.json(&["policy", "check", "env touch a"])["decision"], "deny");
    assert_eq!(user.json(&["jobs"])["jobs"], json!([]));
    assert_eq!(user.json(&["approve"])["approvals"], json!([]));
}

#[test]
fn grant_lends_a_password_from_stdin_and_the_ssh_agent() {
    let user = User::new();
    let grant = r#"echo open-sesame | "$0" grant --credential git.example.com --username me"#;
    finish(&mut user.shell(grant)).exits(0, "lent the credential for git.example.com");
    let fill = "printf 'url=https://git.example.com\n' | git credential fill >filled; cat filled";
    assert!(!user.run(fill).success().contains("open-sesame"));
    assert!(user.read("filled").contains("username=me\npassword=open-sesame\n"));

    user.cli(&["grant"]).exits(2, "--ssh-agent");
    user.cli(&["grant", "--ssh-agent"]).exits(1, "SSH_AUTH_SOCK");
    let socket = user.root.join("agent.sock");
    let _agent = UnixListener::bind(&socket).unwrap();
    finish(user.runward(&["grant", "--ssh-agent"]).env("SSH_AUTH_SOCK", socket)).success();
    user.run(r#"test -S "$SSH_AUTH_SOCK""#).success();
}
