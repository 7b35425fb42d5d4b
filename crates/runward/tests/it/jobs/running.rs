use serde_json::json;

use crate::harness::{GATE, Server, assert_fields, text, wait_until};

#[test]
fn a_result_has_both_streams_and_the_exit_code() {
    let output = Server::start().shell("echo out; echo err >&2; exit 3");
    let expected = json!({
        "type": "shell_output", "execution_state": "completed", "exit_code": 3, "retry_safe": false,
        "stdout": "out\n", "stderr": "err\n", "stdout_bytes": 4, "stderr_bytes": 4, "truncated": false,
    });
    assert_fields(&output, expected);
}

#[test]
fn stdin_is_empty_whatever_the_servers_own_is() {
    assert_eq!(Server::start().stdout("cat; echo eof"), "eof\n");
}

#[test]
fn stdin_text_is_fed_and_closed_even_when_it_is_large_or_unread() {
    let server = Server::start();
    let large = "x".repeat(3 << 20);
    assert_eq!(
        server.shell_with("wc -c", json!({"stdin": large}))["stdout"],
        format!("{}\n", large.len())
    );
    assert_eq!(server.shell_with("echo ignored", json!({"stdin": large}))["stdout"], "ignored\n");
    assert_eq!(server.shell_with("cat; echo eof", json!({"stdin": ""}))["stdout"], "eof\n");
}

#[test]
fn no_editor_or_pager_waits() {
    let server = Server::start();
    server.stdout("git init -q repo && cd repo && git config user.name t && git config user.email t@example.com");
    server.stdout("cd repo; for i in $(seq 200); do git commit -q --allow-empty -m c$i; done; touch f; git add f");
    assert_fields(
        &server.shell("cd repo; git commit"),
        json!({"execution_state": "completed", "exit_code": 1}),
    );
    let log = server.shell_with("cd repo; git log", json!({"pty": true}));
    assert_eq!(log["exit_code"], 0);
    assert_eq!(text(&log, "stdout").matches("Author:").count(), 200);
}

#[test]
fn a_command_line_behaves_as_under_bash_c() {
    let server = Server::start();
    for line in [
        "cat <<E\nx\nE",
        "cat <<E\n\tx\ty\nE\n",
        "cat <<E\nx",
        "a=(1 2); echo $(( $(echo 2) + ${a[0]} ))",
        "echo $((3 & 1)) '&' \"\\&\"",
        "cat <<E\na & b\nE\necho `echo x & wait`",
        "sleep 0.01 & false",
        "(exit 7) & wait $!",
        "echo fg; true && true &",
        "true & true && true &",
        "echo a\nif",
        "nosuchcommand",
        "-x",
        "",
        "set -x; echo hi",
        "set -eu; echo $?; echo $nope",
        "trap 'echo err' ERR; false",
        "set -e; trap 'echo bye $?' EXIT; (exit 4)",
        "trap 'echo one' EXIT; (trap 'echo two' EXIT); trap - EXIT",
        "exec 3>&1 9>/dev/null; echo $0 $# $LINENO ${BASH_ENV-unset} >&3",
        "yes | head -1; echo ${PIPESTATUS[0]}",
        "sleep 5 & kill $!; wait $! 2>/dev/null; echo $?",
    ] {
        let real = server.host.program("bash").args(["-c", "--", line]).output().unwrap();
        let [stdout, stderr] =
            [real.stdout, real.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let ours = server.shell(line);
        assert_eq!((text(&ours, "stdout"), text(&ours, "stderr")), (&*stdout, &*stderr), "{line}");
        assert_eq!(ours["exit_code"], json!(real.status.code()), "{line}");
    }
}

#[test]
fn the_order_of_the_servers_path_is_kept() {
    let builder = Server::builder();
    let path =
        format!("{}/bin:{}", builder.host.workspace.display(), std::env::var("PATH").unwrap());
    assert_eq!(builder.env("PATH", &path).start().stdout("echo $PATH"), format!("{path}\n"));
}

#[test]
fn cwd_and_env_apply_to_one_call() {
    let server = Server::start();
    server.write("sub/f", "");
    let workspace = server.host.workspace.display();
    let output = server.shell_with("pwd; echo $A", json!({"cwd": "sub", "env": {"A": "b c"}}));
    assert_eq!(output["stdout"], format!("{workspace}/sub\nb c\n"));
    assert_eq!(server.stdout("pwd; echo $A"), format!("{workspace}\n\n"));
}

#[test]
fn a_symlink_does_not_lead_cwd_out_of_the_workspace() {
    let server = Server::start();
    std::os::unix::fs::symlink(&server.host.home, server.host.workspace.join("out")).unwrap();
    for cwd in ["out", "out/missing", "../home", "../missing"] {
        server
            .send("run_shell", json!({"command": "true", "cwd": cwd}))
            .error(403, "path_outside_workspace");
    }
}

#[test]
fn a_timeout_keeps_both_streams() {
    let output =
        Server::start().shell_with("echo o; echo e >&2; sleep 300", json!({"timeout_secs": 1}));
    let expected = json!({"execution_state": "timed_out", "exit_code": null, "stdout": "o\n", "stderr": "e\n"});
    assert_fields(&output, expected);
}

const ESCAPERS: &str = "sleep 301 & setsid sleep 302 & (sleep 303 &); (setsid sh -c 'sleep 304 &' &); (trap '' TERM; sleep 305)";

fn escapers(server: &Server) -> usize {
    (301..=305).map(|seconds| server.host.count(&format!("sleep {seconds}"))).sum()
}

#[test]
fn a_timeout_ends_the_whole_tree_and_no_other() {
    let server = Server::start();
    let sibling = server.start("setsid env -i HOME=$HOME PWD=$PWD sleep 401 & sleep 402");
    let job = server.shell_with(ESCAPERS, json!({"timeout_secs": 3, "wait_secs": 0}));
    wait_until("all five to start", || escapers(&server) == 5);
    assert_eq!(server.finish(&job)["execution_state"], "timed_out");
    assert_eq!(escapers(&server), 0);
    assert_eq!((server.host.count("sleep 401"), server.host.count("sleep 402")), (1, 1));
    assert_eq!(server.job(&sibling)["execution_state"], "running");
}

#[test]
fn a_stop_returns_once_the_whole_tree_is_gone_and_can_be_repeated() {
    let server = Server::start();
    let job = server.start(&format!("echo begun; {ESCAPERS}"));
    wait_until("all five to start", || escapers(&server) == 5);
    let stopped = server.stop(&job);
    assert_eq!(escapers(&server), 0);
    assert_fields(
        &stopped,
        json!({"execution_state": "stopped", "stdout": "begun\n", "exit_code": null}),
    );
    assert_eq!(server.stop(&job)["observation_token"], stopped["observation_token"]);
}

#[test]
fn a_stop_asks_politely_first() {
    let server = Server::start();
    let job = server.start(&format!("trap 'echo cleaned; exit 0' TERM; echo ready; {GATE}"));
    server.await_output(&job, "ready");
    assert_fields(
        &server.stop(&job),
        json!({"execution_state": "stopped", "stdout": "ready\ncleaned\n"}),
    );
}

#[test]
fn death_by_a_signal_is_a_completion_without_an_exit_code() {
    let output = Server::start().shell("ulimit -c 0; kill -SEGV $$");
    assert_fields(
        &output,
        json!({"execution_state": "completed", "exit_code": null, "signal": 11}),
    );
}

#[test]
fn commands_do_not_inherit_ignored_signals() {
    let server =
        Server::builder().wrapper(&["sh", "-c", "trap '' INT HUP; exec \"$@\"", "sh"]).start();
    let output = server.act(
        "run_process",
        json!({"executable": "grep", "args": ["^Sig[IB]", "/proc/self/status"]}),
    );
    assert_eq!(output["stdout"], "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

#[test]
fn short_output_is_never_lost_under_load() {
    let server = Server::start();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..250).for_each(|_| assert_eq!(server.stdout("echo hi"), "hi\n")));
        }
    });
}

#[test]
fn a_call_that_outlives_its_wait_hands_over_the_same_process() {
    let server = Server::start();
    let job = server
        .shell_with(&format!("echo $$; echo x >>runs; {GATE}; echo $$"), json!({"wait_secs": 0.2}));
    assert_fields(
        &job,
        json!({"execution_state": "running", "exit_code": null, "retry_safe": false}),
    );
    let pid = text(&server.await_output(&job, r"\d+\n"), "stdout").to_owned();
    assert_eq!(server.stdout("echo served meanwhile"), "served meanwhile\n");
    server.open_gate();
    assert_fields(
        &server.finish(&job),
        json!({"job_id": job["job_id"], "exit_code": 0, "stdout": pid.repeat(2)}),
    );
    assert_eq!(server.file("runs").unwrap(), "x\n");
}

#[test]
fn observing_does_not_reset_the_timeout() {
    let server = Server::start();
    let job = server.shell_with("sleep 300", json!({"timeout_secs": 0.5, "wait_secs": 0.1}));
    let observe = json!({"jobs": [{"job_id": job["job_id"]}], "until": "exit", "wait_secs": 0.05});
    wait_until("the timeout", || {
        server.act("observe_jobs", observe.clone())["jobs"][0]["execution_state"] == "timed_out"
    });
}

#[test]
fn exit_timeout_and_stop_race_to_one_final_state() {
    let server = Server::start();
    for round in 0..60 {
        let timeout_secs = 0.010 + f64::from(round % 10) * 0.002;
        let job = server.shell_with(
            "sleep 0.015",
            json!({"timeout_secs": timeout_secs, "wait_secs": 0.01 + f64::from(round) * 0.0003}),
        );
        let seen = std::thread::scope(|scope| {
            let watchers = [scope.spawn(|| server.stop(&job)), scope.spawn(|| server.finish(&job))];
            watchers.map(|watcher| watcher.join().unwrap())
        });
        let last = server.stop(&job);
        let state = text(&last, "execution_state");
        assert!(["completed", "timed_out", "stopped"].contains(&state), "{last}");
        assert_eq!(last["exit_code"] == 0, state == "completed", "{last}");
        seen.iter().for_each(|output| {
            assert_fields(output, json!({"execution_state": state, "exit_code": last["exit_code"]}))
        });
    }
}
