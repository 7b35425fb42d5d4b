//! An upgrade while the last release's supervisors and runners are at work.

use serde_json::{Value, json};

use super::installation::{Installation, Version};
use crate::harness::{Api, GATE, assert_fields, wait_for, wait_until};
use crate::runners::site::{NAME, is_online};

/// Counts its runs, writes before and after the gate, and leaves a variable.
fn work() -> Value {
    let command =
        format!("echo x >>runs; seq 200; echo before; {GATE}; echo after; export LEFT=yes; exit 7");
    json!({"command": command, "idempotency_key": "k", "wait_secs": 0})
}

/// Returns the running job, and one that is queued behind it.
fn start_work(api: &Api) -> [Value; 2] {
    [api.await_output(&api.act("run_shell", work()), "before"), api.start("echo $LEFT")]
}

#[track_caller]
fn assert_work_goes_on(api: &Api, [job, queued]: &[Value; 2]) {
    assert_fields(&api.job(job), json!({"execution_state": "running", "stdout": job["stdout"]}));
    api.act("write_file", json!({"path": "gate", "content": ""}));
    let since = json!([{"job_id": job["job_id"], "observation_token": job["observation_token"]}]);
    let observed =
        api.act("observe_jobs", json!({"jobs": since, "until": "exit", "wait_secs": 60}));
    assert_fields(&observed["jobs"][0], json!({"exit_code": 7, "stdout": "after\n"}));
    assert_fields(
        &api.act("run_shell", work()),
        json!({"job_id": job["job_id"], "replayed": true}),
    );
    assert_eq!(api.finish(queued)["stdout"], "yes\n");
    assert_eq!(api.stdout("cat runs"), "x\n");
}

#[test]
#[ignore = "needs the last release: scripts/test-with-tools"]
fn a_running_job_is_taken_over_with_its_output_and_result() {
    let mut installation = Installation::new(Version::Released, Version::Released);
    let jobs = start_work(&installation.server);
    installation.upgrade_server();
    assert_work_goes_on(&installation.server, &jobs);
}

#[test]
#[ignore = "needs the last release: scripts/test-with-tools"]
fn jobs_that_are_taken_over_can_be_fed_and_stopped() {
    let mut installation = Installation::new(Version::Released, Version::Released);
    let server = &installation.server;
    let background = server.shell("sleep 301 &");
    let reading = server.shell_with("cat", json!({"keep_stdin": true, "wait_secs": 0}));
    let running = server.start("sleep 302; true");
    let sleeping = |installation: &Installation| {
        ["sleep 301", "sleep 302"].map(|command| installation.server.host.count(command))
    };
    wait_until("both to sleep", || sleeping(&installation) == [1, 1]);
    installation.upgrade_server();

    let server = &installation.server;
    server.act("send_input", json!({"job_id": reading["job_id"], "input": "fed\n", "close": true}));
    assert_fields(&server.finish(&reading), json!({"exit_code": 0, "stdout": "fed\n"}));
    assert_eq!(server.stop(&running)["execution_state"], "stopped");
    // The old supervisor is still there, and must understand the new server's jobs.
    assert_eq!(server.stdout("echo new"), "new\n");
    assert_eq!(server.act("exec", json!({"command": "echo embedded"}))["stdout"], "embedded\n");
    assert_eq!(sleeping(&installation), [1, 0]);
    server.stop(&background);
    assert_eq!(sleeping(&installation), [0, 0]);
}

/// The runner joins and does work, or it exits and says what to do.
fn assert_works_or_says_to_upgrade(installation: &mut Installation) {
    let has_joined = wait_for("the runner to join or to give up", || {
        let has_joined = is_online(&installation.server, NAME);
        (has_joined || installation.runner.has_exited()).then_some(has_joined)
    });
    if has_joined {
        let session = installation.server.in_new_session(json!({"runner": NAME}));
        session.act("write_file", json!({"path": "f", "content": "mixed\n"}));
        assert_eq!(session.stdout("cat f"), "mixed\n");
    } else {
        let log = installation.runner.log().to_lowercase();
        assert!(log.contains("upgrade") || log.contains("same version"), "{log}");
    }
}

#[test]
#[ignore = "needs the last release: scripts/test-with-tools"]
fn a_server_and_a_runner_of_different_versions_work_or_say_to_upgrade() {
    use Version::{Current, Released};
    for (server, runner) in [(Current, Released), (Released, Current)] {
        assert_works_or_says_to_upgrade(&mut Installation::new(server, runner));
    }
}

#[test]
#[ignore = "needs the last release: scripts/test-with-tools"]
fn a_runners_session_and_running_job_go_on_whichever_side_is_upgraded_first() {
    let [server, runner] = [Installation::upgrade_server, Installation::upgrade_runner];
    for (first, second) in [(server, runner), (runner, server)] {
        let mut installation = Installation::new(Version::Released, Version::Released);
        installation.await_runner();
        let session = installation.server.in_new_session(json!({"runner": NAME}));
        let jobs = start_work(&session);
        first(&mut installation);
        assert_works_or_says_to_upgrade(&mut installation);
        second(&mut installation);
        // A new runner that the old server turned away has exited.
        if installation.runner.has_exited() {
            installation.runner.start_again();
        }
        installation.await_runner();
        let session = installation.in_session(&session.session.into());
        wait_until("the server to hear of the job", || session.job(&jobs[0])["stale"] != true);
        assert_work_goes_on(&session, &jobs);
    }
}
