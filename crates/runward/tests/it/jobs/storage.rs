//! The state directory: its versions, its limits and what is never kept in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{GATE, Server, assert_fields, text, wait_until};

fn top_level_files(server: &Server) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(&server.host.state).unwrap().map(|entry| entry.unwrap().path());
    paths.filter_map(|path| Some((path.clone(), std::fs::read(path).ok()?))).collect()
}

#[test]
fn a_journal_from_a_newer_version_is_refused_untouched() {
    let mut server = Server::start();
    server.stdout("true");
    server.end_with(Signal::TERM);
    let journal = rusqlite::Connection::open(server.host.state.join("journal.db")).unwrap();
    journal.pragma_update(None, "user_version", 999).unwrap();
    drop(journal);
    let before = top_level_files(&server);
    let refused = server.host.runward(&["serve"]).output().unwrap();
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("newer runward")
    );
    assert!(top_level_files(&server) == before);
}

#[test]
fn records_expire_by_age_but_live_jobs_do_not() {
    let server = Server::builder().config("[retention]\nmax_age_secs = 1").start();
    let live = [server.start("echo live; sleep 300"), server.shell("echo live; sleep 300 &")];
    let old = server.shell_with("echo x >>runs; echo old", json!({"idempotency_key": "k"}));
    let path = format!("/api/v1/jobs/{}", text(&old, "job_id"));
    wait_until("the record to expire", || server.request("GET", &path).status == 404);
    live.iter().for_each(|job| assert_eq!(server.job(job)["stdout"], "live\n"));
    assert!(
        !server.host.state.join(format!("logs/default/{}.stdout", text(&old, "job_id"))).exists()
    );
    server.shell_with("echo x >>runs; echo old", json!({"idempotency_key": "k"}));
    assert_eq!(server.file("runs").unwrap(), "x\nx\n");
}

#[test]
fn the_size_limit_evicts_the_oldest_logs_and_never_a_key() {
    let server = Server::builder().config("[retention]\nmax_log_bytes = 250000").start();
    let run = |key: &str| {
        server.shell_with("echo x >>runs; printf %0100000d 0", json!({"idempotency_key": key}))
    };
    let slow = server.start(&format!("{GATE}; printf %0100000d 0"));
    let jobs = ["a", "b"].map(run);
    server.open_gate();
    server.finish(&slow);
    wait_until("the oldest log to go", || server.job(&jobs[0])["truncated"] == true);
    assert_eq!([&jobs[1], &slow].map(|job| server.job(job)["truncated"].take()), [false, false]);
    assert_fields(
        &run("a"),
        json!({"replayed": true, "exit_code": 0, "stdout_bytes": 100_000, "truncated": true}),
    );
    assert_eq!(server.file("runs").unwrap(), "x\nx\n");
}

#[test]
fn stdin_env_and_typed_input_are_not_kept() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    let private = |extra: &str| json!({"env": {"P": "hunter2-env"}, "stdin": "hunter2-stdin", "wait_secs": 0, "idempotency_key": extra});
    server.shell_with(GATE, private("running"));
    let queued = server.shell_with("cat >/dev/null", private("queued"));
    let typed = server.shell_with("cat >/dev/null", json!({"keep_stdin": true, "wait_secs": 0}));
    server.act(
        "send_input",
        json!({"job_id": typed["job_id"], "input": "hunter2-typed", "close": true}),
    );
    let files_with = |secret: &str| {
        let grep = server
            .host
            .program("grep")
            .args(["-rlsF", "-D", "skip", secret])
            .arg(&server.host.state)
            .output();
        String::from_utf8(grep.unwrap().stdout).unwrap()
    };
    assert_ne!(files_with("hunter2-stdin"), "", "a queued job's input has to be somewhere");
    server.open_gate();
    server.finish(&queued);
    assert_eq!(files_with("hunter2"), "");
}

fn server_on_a_small_disk() -> Server {
    let mount = r#"mkdir "$RUNWARD_STATE_DIR" && mount -t tmpfs -o size=8m none "$RUNWARD_STATE_DIR" && exec "$@""#;
    Server::builder().wrapper(&["unshare", "-Urm", "sh", "-c", mount, "sh"]).start()
}

/// Returns the file that fills it.
fn fill_disk(server: &Server) -> String {
    let filler = format!("/proc/{}/root{}/filler", server.pid(), server.host.state.display());
    assert!(std::fs::write(&filler, vec![0; 9 << 20]).is_err());
    filler
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk: scripts/test-with-tools"]
fn a_full_disk_refuses_new_work_and_does_not_wedge_running_jobs() {
    let server = server_on_a_small_disk();
    let writer = server.start(&format!("{GATE}; head -c 20000000 /dev/zero; exit 7"));
    let sleeper = server.start("echo ready; sleep 300");
    server.await_output(&sleeper, "ready");
    let filler = fill_disk(&server);

    let refusal =
        server.send("run_shell", json!({"command": "touch ran"})).error(503, "storage_unavailable");
    assert_fields(&refusal, json!({"execution_state": "not_started", "retry_safe": true}));
    server.open_gate();
    assert_fields(
        &server.finish(&writer),
        json!({"exit_code": 7, "stdout_bytes": 20_000_000, "truncated": true}),
    );
    assert_eq!(server.stop(&sleeper)["execution_state"], "stopped");

    std::fs::remove_file(filler).unwrap();
    assert_eq!(server.stdout("ls"), "gate\n");
    wait_until("the journal to catch up", || {
        server.act("list_jobs", json!({"state": "stopped"}))["jobs"][0]["job_id"]
            == sleeper["job_id"]
    });
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk: scripts/test-with-tools"]
fn on_a_full_disk_a_file_is_deleted_and_a_failed_destroy_is_finished_later() {
    let server = server_on_a_small_disk();
    let named = json!({"name": "n"});
    let session = server.in_new_session(named.clone());
    server.write("large", "content");
    // These use up the room that the write-ahead log has from the start.
    (0..20).for_each(|_| _ = server.shell("true"));
    let filler = fill_disk(&server);

    server.request("DELETE", &server.session_path("/files/large")).ok();
    assert_eq!(server.file("large"), None);
    session.request("DELETE", &session.session_path("")).error(503, "storage_unavailable");

    std::fs::remove_file(filler).unwrap();
    wait_until("the name to be free", || {
        server.in_new_session(named.clone()).session != session.session
    });
}
