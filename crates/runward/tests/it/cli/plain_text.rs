//! Whatever a command, an agent or a runner wrote stays text in all that the command line prints, but for raw output.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::approvals::run_at_terminal;
use super::user::{User, finish};
use crate::harness::{Server, text};
use crate::http::connect_line;

/// Sequences by ESC and by C1, CR, backspace, DEL, marks that reorder or hide text, and a line of its own.
const TRICK: &str = "MARK\x1b[2J\x1b]0;t\x07\u{9b}1m\r\x08\x7f\u{85}\u{202e}\u{2066}\u{2028}\u{200b}\u{e0041}\nFORGED";

/// All that the tests' own text and ours have is ASCII and the ellipsis, so anything else came from `TRICK`.
#[track_caller]
fn assert_plain(what: &str, shown: &str) {
    let is_plain = |character| matches!(character, ' '..='~' | '\n' | '…');
    assert!(shown.chars().all(is_plain), "{what}: {shown:?}");
    assert!(!shown.lines().any(|line| line.starts_with("FORGED")), "{what}: {shown}");
}

/// Fails as well if the trick never got as far as the output.
#[track_caller]
fn assert_shows_it_as_text(command: &mut Command) -> String {
    let what = format!("{:?}", command.get_args());
    let finished = finish(command);
    let shown = finished.stdout + &finished.stderr;
    assert_plain(&what, &shown);
    assert!(shown.contains("MARK"), "{what}: {shown}");
    shown
}

#[track_caller]
fn in_both_forms(server: &Server, args: &[&str]) {
    assert_shows_it_as_text(&mut server.host.runward(args));
    assert_shows_it_as_text(server.host.runward(args).arg("--json"));
}

#[test]
fn in_listings_records_and_approvals() {
    let server = Server::start();
    let workspace = server.host.root.join(TRICK);
    std::fs::create_dir_all(workspace.join(TRICK)).unwrap();
    let agent = server.owner_api.in_new_session(json!({"workspace": workspace, "name": TRICK}));
    let fields = json!({"cwd": TRICK, "env": {TRICK: "1"}, "shell_id": TRICK});
    let line = format!("echo $$ '{TRICK}'; (exec -a '{TRICK}' sleep 300) &");
    let job = agent.shell_with(&line, fields);
    let job_id = text(&job, "job_id");
    in_both_forms(&server, &["jobs"]);
    in_both_forms(&server, &["sessions"]);
    in_both_forms(&server, &["debug", job_id]);
    assert_shows_it_as_text(&mut server.host.runward(&["replay", job_id]));
    let env = format!("{TRICK}=1");
    assert_shows_it_as_text(&mut server.host.runward(&["replay", job_id, "--env", &env]));
    assert_shows_it_as_text(&mut server.host.runward(&["stop", job_id, "--json"]));
    let allow = ["allow", "example.com", "--session", &agent.session];
    assert_shows_it_as_text(&mut server.host.runward(&allow));

    for done in [
        agent.act("write_file", json!({"path": format!("{TRICK}.txt"), "content": TRICK})),
        agent.act("list_files", json!({"path": "."})),
        agent.send("read_file", json!({"path": format!("{TRICK}.absent")})).body,
    ] {
        in_both_forms(&server, &["debug", text(&done, "action_id")]);
    }

    let removal = format!("rm -r '{TRICK}'");
    let asked = agent.send("run_shell", json!({"command": removal, "cwd": TRICK})).body;
    in_both_forms(&server, &["approve"]);
    in_both_forms(&server, &["debug", text(&asked, "action_id")]);
    assert_shows_it_as_text(&mut server.host.runward(&["replay", text(&asked, "action_id")]));
    in_both_forms(&server, &["approve", text(&asked, "approval_id")]);
    in_both_forms(&server, &["deny", text(&asked, "approval_id")]);
    in_both_forms(&server, &["policy", "check", &removal]);
    assert_plain("the log", &server.log());
}

#[test]
fn in_what_run_says_of_a_job_and_in_errors() {
    let user = User::new();
    let background = format!(
        "(exec -a '{TRICK}' sleep 300) & until grep -qa ^MARK /proc/$!/cmdline; do :; done"
    );
    let removal = format!("rm -r '{TRICK}'");
    for args in [
        &["run", "-c", &background][..],
        &["run", "-c", &removal],
        &["run", "--", TRICK],
        &["run", "--timeout", TRICK, "true"],
        &["jobs", "--state", TRICK],
        &["jobs", "--session", TRICK],
        &["stop", TRICK],
        &["logs", TRICK],
        &["debug", TRICK],
        &["approve", TRICK],
        &["allow", TRICK],
        &["token", "revoke", TRICK],
        &["mcp", "--workspace", TRICK],
        &[TRICK],
    ] {
        assert_shows_it_as_text(&mut user.runward(args));
    }
    // The one place where a continued line could pass for our own advice.
    let advice = user.run(&removal).stderr;
    assert_eq!(advice.lines().count(), 2, "{advice}");
}

#[test]
fn in_names_of_tokens_tenants_and_runners() {
    let server = Server::start();
    for args in [&[TRICK][..], &[TRICK, "--runner"], &["team", "--tenant", TRICK]] {
        let refused = finish(server.host.runward(&["token", "create"]).args(args));
        refused.exits(1, "");
        assert_plain("token create", &refused.stderr);
    }
    let join = ["runner", "--server", &server.url, "--name", TRICK];
    assert_shows_it_as_text(&mut server.host.runward(&join));
    assert_plain("the log", &server.log());
}

#[test]
fn in_doctor_status_and_the_rules() {
    let user = User::new();
    let escapes: String = TRICK.chars().map(|each| format!("\\U{:08X}", u32::from(each))).collect();
    user.configure(&format!(
        "[[policy.rules]]\ncommand = ['make']\ndecision = 'ask'\nreason = \"{escapes}\""
    ));
    let tools = user.workspace.join("bin");
    std::fs::create_dir(&tools).unwrap();
    let one_line = TRICK.replace(['\n', '\r'], "");
    std::fs::write(tools.join("pwsh"), format!("#!/bin/sh\necho '{one_line}' >&2; exit 1"))
        .unwrap();
    std::fs::set_permissions(tools.join("pwsh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let state = user.root.join(TRICK);
    for command in ["doctor", "policy", "status"] {
        for form in [&[][..], &["--json"]] {
            let mut runward = user.runward(&[command]);
            assert_shows_it_as_text(
                runward.args(form).env("PATH", &path).env("RUNWARD_STATE_DIR", &state),
            );
        }
    }
}

#[test]
fn in_the_servers_log() {
    for format in ["text", "json"] {
        let builder = Server::builder().args(&["--log-format", format]);
        // Started in a home directory, it logs the path that it does not attach.
        let home = builder.host.root.join(TRICK);
        std::fs::create_dir(&home).unwrap();
        let server =
            builder.env("HOME", &home).wrapper(&["env", "-C", home.to_str().unwrap()]).start();
        let log = server.log();
        assert_plain(format, &log);
        let line =
            log.lines().find(|line| line.contains("MARK")).unwrap_or_else(|| panic!("{log}"));
        assert!(line.contains("FORGED"), "{log}");
        if format == "json" {
            assert!(text(&serde_json::from_str::<Value>(line).unwrap(), "message").contains(TRICK));
        }
    }
}

#[test]
fn a_question_at_the_terminal_is_text_and_a_job_cannot_conceal_it() {
    let server = Server::start();
    let asked = run_at_terminal(&server, &format!("rm -r '{TRICK}'"), &[("not now:", "\n")]);
    let (_, question) = text(&asked, "stdout").split_once("apr_").unwrap();
    assert_plain("the question", &question.replace("\r\n", "\n"));
    assert!(question.contains("  | rm -r 'MARK"), "{question}");

    let (_listener, line) = connect_line();
    let concealing = format!(r"printf '\e[8mhidden'; read; {line}");
    let asked = run_at_terminal(&server, &concealing, &[("hidden", "\n"), ("not now:", "d\n")]);
    let (_, after_the_job) = text(&asked, "stdout").split_once("\x1b[8m").unwrap();
    let (before_the_question, _) = after_the_job.split_once("opens: ").unwrap();
    assert!(before_the_question.contains("\x1b[0m"), "{asked}");
}
