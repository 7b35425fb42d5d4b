//! Jobs that wait for input, and commands that wanted a terminal.

use serde_json::{Value, json};

use crate::harness::{Api, GATE, Server, assert_fields, text};

/// The wait is longer than a test may take, so only the news of a prompt can end it.
fn until_prompt(api: &Api, line: &str, input: &str) -> Value {
    let job = api.shell_with(line, json!({input: true, "wait_secs": 300}));
    assert_fields(&job, json!({"execution_state": "running", "waiting_for_input": true}));
    job
}

#[test]
fn a_call_returns_when_its_job_reads_and_again_after_an_answer() {
    let server = Server::start();
    for input in ["pty", "keep_stdin"] {
        let job = until_prompt(&server, "echo Name?; read a; read -t 500 b; echo $a$b", input);
        assert!(text(&job, "stdout").contains("Name?"));
        let answer = |line| {
            server.act(
                "send_input",
                json!({"job_id": job["job_id"], "input": line, "wait_secs": 300}),
            )
        };
        assert_eq!(answer("1\n")["waiting_for_input"], true);
        answer("2\n");
        let ended = server.finish(&job);
        assert!(
            text(&ended, "stdout").contains("12") && ended["waiting_for_input"].is_null(),
            "{ended}"
        );
    }
    until_prompt(&server, "read a </dev/tty", "pty");
}

#[test]
fn silence_and_reading_something_else_are_not_waiting() {
    let server = Server::start();
    let line = format!("({GATE}) | cat; read a");
    let job = server.shell_with(&line, json!({"pty": true, "wait_secs": 0.5}));
    assert_eq!(job["waiting_for_input"], Value::Null);
    server.open_gate();
    let observe = |job: &Value, wait| {
        let jobs =
            json!([{"job_id": job["job_id"], "observation_token": job["observation_token"]}]);
        server.act(
            "observe_jobs",
            json!({"jobs": jobs, "until": "exit", "or_input": true, "wait_secs": wait}),
        )
    };
    let woken = observe(&job, 300);
    assert_eq!(woken["wake_reason"], "input");
    assert_eq!(observe(&woken["jobs"][0], 0)["wake_reason"], "timeout");
}

#[test]
#[ignore = "needs user namespaces, Landlock, Node, Python and vim"]
fn real_programs_are_found_at_their_prompts() {
    for level in ["full", "landlock", "none"] {
        let server = Server::builder().args(&["--sandbox", level]).start();
        server.write("x.py", "1\n");
        for (line, prompt) in [
            ("npm init", "package name"),
            ("python3 -m pdb x.py", "(Pdb)"),
            ("vim -u NONE x.py", "x.py"),
        ] {
            let job = until_prompt(&server, line, "pty");
            assert!(text(&job, "screen").contains(prompt), "{level}: {job}");
            server.stop(&job);
        }
        assert!(text(&server.shell("npm init"), "message").contains("pty: true"));
    }
}

#[test]
fn a_command_that_wanted_a_terminal_or_an_editor_is_told_so() {
    let server = Server::start();
    server.stdout(
        "git init -q; git config user.name A; git config user.email a@example.com
        for n in 1 2 3; do echo $n >f; git add f; git commit -qm $n; done",
    );
    for (line, wanted) in [
        ("git rebase -i HEAD~2", "editor"),
        ("git -C . rebase 'HEAD~2' -i", "editor"),
        ("read -rp 'Name: ' name", "terminal"),
        ("echo 4 >f; git commit -a", "editor"),
        ("git add -p", "terminal"),
        ("rm -i f", "terminal"),
        ("stty size", "terminal"),
    ] {
        let job = server.shell(line);
        assert!(
            text(&job, "message").contains(wanted) && text(&job, "message").contains("pty: true"),
            "{job}"
        );
    }
    for line in [
        "echo 'Sure? '; git commit -qam 4",
        "echo y | rm -i f 2>/dev/null",
        "grep -i x /dev/null",
        "printf 'Result: '",
        "echo run git rebase -i later",
    ] {
        assert_eq!(server.shell(line)["message"], Value::Null, "{line}");
    }
}
