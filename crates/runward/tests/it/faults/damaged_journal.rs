//! The journal loses commits that were synced, as after a bad disk, a careless backup or a tidy owner.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Api, Server, assert_fields, text, wait_until};

const KEYS: usize = 40;
const LONG_JOB: &str = "sleep 300";

type Damage = fn(&Path);

fn cut_in_half(log: &Path) {
    let file = File::options().write(true).open(log).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}

fn remove(log: &Path) {
    fs::remove_file(log).unwrap();
}

const DAMAGES: [Damage; 2] = [cut_in_half, remove];

fn warns_of_journal(server: &Server) -> bool {
    let log = server.log().to_lowercase();
    log.lines().any(|line| line.contains("warn") && line.contains("journal"))
}

/// Returns the same session under the new server.
fn restart_with(server: &mut Server, session: &Api, damage: Damage) -> Api {
    server.end_with(Signal::KILL);
    damage(&server.host.state.join("journal.db-wal"));
    server.restart();
    Api { session: session.session.clone(), ..server.api.clone() }
}

fn send_keyed_jobs(session: &Api) -> Vec<Value> {
    let send = |number| {
        let key = json!({"idempotency_key": format!("key-{number}")});
        session.shell_with(&format!("echo {number} >>runs"), key)
    };
    (0..KEYS).map(send).collect()
}

#[track_caller]
fn assert_resends_run_nothing(session: &Api, workspace: &Path) {
    let resent = send_keyed_jobs(session);
    let once_each: String = (0..KEYS).map(|number| format!("{number}\n")).collect();
    assert_eq!(fs::read_to_string(workspace.join("runs")).unwrap(), once_each);
    for job in resent {
        assert!(job["exit_code"] == 0 || job["execution_state"] == "outcome_unknown", "{job}");
        assert_eq!(job["retry_safe"], false, "{job}");
    }
    let fresh = session.shell_with("echo new", json!({"idempotency_key": "never used"}));
    assert_fields(&fresh, json!({"stdout": "new\n", "replayed": null}));
}

fn start_long_job(server: &Server, session: &Api) -> Value {
    let job = session.start(&format!("{LONG_JOB}; true"));
    wait_until("the job to start", || server.host.count(LONG_JOB) == 1);
    job
}

#[track_caller]
fn assert_listed_and_stoppable(server: &Server, job: &Value) {
    let listed = server.act("list_jobs", json!({"state": "running"}));
    assert_eq!(listed["jobs"][0]["job_id"], job["job_id"], "{listed}");
    assert_eq!(server.host.count(LONG_JOB), 1);
    assert_eq!(server.stop(job)["execution_state"], "stopped");
    assert_eq!(server.host.count(LONG_JOB), 0);
}

#[test]
fn no_key_runs_twice_and_the_loss_is_reported() {
    for damage in DAMAGES {
        let mut server = Server::start();
        let session = server.api.clone();
        send_keyed_jobs(&session);
        start_long_job(&server, &session);
        let session = restart_with(&mut server, &session, damage);
        assert_resends_run_nothing(&session, &server.host.workspace);
        assert!(warns_of_journal(&server));
    }
}

#[test]
fn no_key_runs_twice_when_the_supervisor_has_gone_too() {
    for damage in DAMAGES {
        let mut server = Server::start();
        let session = server.api.clone();
        send_keyed_jobs(&session);
        server.end_with(Signal::KILL);
        wait_until("the idle supervisor to leave", || server.host.supervisors().is_empty());
        let session = restart_with(&mut server, &session, damage);
        assert_resends_run_nothing(&session, &server.host.workspace);
        assert!(warns_of_journal(&server));
    }
}

#[test]
fn a_running_job_is_listed_and_can_be_stopped() {
    for damage in DAMAGES {
        let mut server = Server::start();
        let session = server.api.clone();
        send_keyed_jobs(&session);
        let job = start_long_job(&server, &session);
        restart_with(&mut server, &session, damage);
        assert_listed_and_stoppable(&server, &job);
    }
}

#[test]
fn a_session_whose_own_row_was_lost_keeps_its_files_keys_and_running_job() {
    for damage in DAMAGES {
        let mut server = Server::start();
        // These fill the first half of the log.
        (0..2 * KEYS).for_each(|_| _ = server.shell("true"));
        let session = server.in_new_session(json!({}));
        let info = session.request("GET", &session.session_path("")).ok();
        let workspace = PathBuf::from(text(&info, "workspace"));
        send_keyed_jobs(&session);
        let job = start_long_job(&server, &session);
        let session = restart_with(&mut server, &session, damage);
        assert_listed_and_stoppable(&server, &job);
        assert_resends_run_nothing(&session, &workspace);
        assert!(warns_of_journal(&server));
    }
}

#[test]
fn no_keyed_file_change_is_made_twice() {
    for damage in DAMAGES {
        let mut server = Server::start();
        let session = server.api.clone();
        let names = || (0..KEYS).map(|number| format!("file-{number}"));
        let write = |name: &str| json!({"path": name, "content": "first", "idempotency_key": name});
        for name in names() {
            server.act("write_file", write(&name));
            server.write(&name, "later");
        }
        restart_with(&mut server, &session, damage);
        for name in names() {
            let resent = server.send("write_file", write(&name)).body;
            assert_eq!(server.file(&name).unwrap(), "later", "{name}: {resent}");
            assert!(resent["replayed"] == true || resent["type"] == "error", "{resent}");
        }
        assert!(warns_of_journal(&server));
    }
}

#[test]
fn a_loss_that_the_redo_log_shares_is_told_to_the_owner_and_to_each_resend() {
    let with_redo_log: [Damage; 2] = [
        |log| [log, &log.with_extension("redo")].into_iter().for_each(cut_in_half),
        |log| [log, &log.with_extension("redo")].into_iter().for_each(remove),
    ];
    for damage in with_redo_log {
        let mut server = Server::start();
        let session = server.api.clone();
        send_keyed_jobs(&session);
        let session = restart_with(&mut server, &session, damage);
        assert!(warns_of_journal(&server));
        let mut resent = send_keyed_jobs(&session);
        resent.retain(|job| job["replayed"] != true);
        assert!(!resent.is_empty());
        for job in resent {
            assert!(text(&job, "message").contains("may have run before"), "{job}");
        }
        let fresh = server.in_new_session(json!({}));
        assert_eq!(send_keyed_jobs(&fresh)[0]["message"], Value::Null);
    }
}

#[test]
fn a_crash_that_loses_nothing_raises_no_alarm() {
    let mut server = Server::start();
    let session = server.api.clone();
    send_keyed_jobs(&session);
    let job = start_long_job(&server, &session);
    let session = restart_with(&mut server, &session, |_| {});
    assert_resends_run_nothing(&session, &server.host.workspace);
    assert_listed_and_stoppable(&server, &job);
    assert!(!warns_of_journal(&server));
}
