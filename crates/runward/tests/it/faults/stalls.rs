//! Work that blocks in some sessions stalls no other, even when there is more of it than the server has threads.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::thread;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Pid;
use serde_json::json;

use super::asked;
use super::preload::{control_dir, server_with};
use crate::harness::{Api, Server, wait_for, wait_until};

/// The server's runtime has at most eight threads.
const BLOCKED_CALLS: usize = 9;

fn assert_answers(bystander: &Api) {
    bystander.request("GET", "/health").ok();
    let keyed = json!({"idempotency_key": runward_protocol::random_id("", 12)});
    assert_eq!(bystander.shell_with("echo hi", keyed)["stdout"], "hi\n");
}

/// Makes `call` in each session at once, and runs `meanwhile`. `release` lets the calls end, even after a panic.
fn while_calling<T>(
    sessions: &[Api],
    call: impl Fn(&Api) + Sync,
    meanwhile: impl FnOnce() -> T,
    release: impl FnOnce(),
) -> T {
    thread::scope(|scope| {
        for session in sessions {
            scope.spawn(|| call(session));
        }
        let seen = catch_unwind(AssertUnwindSafe(meanwhile));
        release();
        seen.unwrap_or_else(|panic| resume_unwind(panic))
    })
}

/// Also returns the path of a file that the workspace's git settings include.
fn server_with_git_include() -> (Server, PathBuf) {
    let server = Server::start();
    let include = server.host.root.join("included");
    for args in [&["init", "--quiet"][..], &["config", "include.path", include.to_str().unwrap()]] {
        assert!(server.host.program("git").args(args).status().unwrap().success());
    }
    (server, include)
}

fn gits(server: &Server) -> Vec<Pid> {
    let processes = server.host.processes().into_iter();
    processes.filter(|process| process.name == "git").map(|process| process.pid).collect()
}

/// `call` has the server ask git for the workspace's settings, which include a FIFO that nobody writes to.
fn assert_a_blocked_git_stalls_nobody(call: impl Fn(&Server, &Api) + Sync) {
    let (server, include) = server_with_git_include();
    let attach = json!({"workspace": server.host.workspace});
    let sessions = [(); BLOCKED_CALLS].map(|()| server.owner_api.in_new_session(attach.clone()));
    let bystander = server.in_new_session(json!({}));
    assert_answers(&bystander);
    let blocked_gits = || gits(&server);

    // The server gives up on git after some seconds, which on a busy machine can spoil a round.
    let answered_meanwhile = (0..3).any(|_| {
        mkfifoat(CWD, &include, Mode::RWXU).unwrap();
        let held = File::options().read(true).write(true).open(&include).unwrap();
        let watch = || {
            let first = wait_for("git to block", || blocked_gits().first().copied());
            let before = wait_for("every git to block, or the first to be given up", || {
                Some(blocked_gits())
                    .filter(|now| now.len() >= BLOCKED_CALLS || !now.contains(&first))
            });
            before.len() >= BLOCKED_CALLS && {
                assert_answers(&bystander);
                let after = blocked_gits();
                before.iter().all(|pid| after.contains(pid))
            }
        };
        let release = || {
            fs::remove_file(&include).unwrap();
            drop(held);
        };
        while_calling(&sessions, |session| call(&server, session), watch, release)
    });
    assert!(answered_meanwhile, "the server did nothing else while git was blocked");
}

#[test]
fn looking_up_a_pushs_host_stalls_nobody() {
    assert_a_blocked_git_stalls_nobody(|_, session| {
        asked(session, "run_shell", &json!({"command": "git pu''sh"}));
    });
}

#[test]
fn a_session_whose_threads_are_all_blocked_still_stops_a_queued_job() {
    const SESSION_THREADS: usize = 16;
    let (server, include) = server_with_git_include();
    let in_lane = |command| {
        server.shell_with(command, json!({"shell_id": "a", "env": {"A": "1"}, "wait_secs": 0}))
    };
    in_lane("sleep 300");
    let stopped_meanwhile = (0..3).any(|_| {
        let queued = in_lane("true");
        mkfifoat(CWD, &include, Mode::RWXU).unwrap();
        let held = File::options().read(true).write(true).open(&include).unwrap();
        let push = |api: &Api| _ = asked(api, "run_shell", &json!({"command": "git push"}));
        let stop = || {
            let before = wait_for("every thread to block", || {
                Some(gits(&server)).filter(|now| now.len() >= SESSION_THREADS)
            });
            assert_eq!(server.stop(&queued)["execution_state"], "not_started");
            let after = gits(&server);
            before.iter().all(|pid| after.contains(pid))
        };
        let release = || {
            fs::remove_file(&include).unwrap();
            drop(held);
        };
        while_calling(&vec![server.api.clone(); 2 * SESSION_THREADS], push, stop, release)
    });
    assert!(stopped_meanwhile, "the session's task waited for a thread");
}

#[test]
fn attaching_a_repository_stalls_nobody() {
    assert_a_blocked_git_stalls_nobody(|server, _| {
        server.owner_api.in_new_session(json!({"workspace": server.host.workspace}));
    });
}

/// `call` writes a file that begins with `STALL`.
fn assert_a_stalled_write_stalls_nobody(call: impl Fn(&Api) + Sync) {
    let server = server_with(include_str!("stalled_disk.c")).start();
    let sessions = [(); BLOCKED_CALLS].map(|()| server.in_new_session(json!({})));
    let stalled = control_dir(&server).join("stalled");
    fs::write(&stalled, "").unwrap();
    let watch = || {
        wait_until("every session's write to be under way", || {
            fs::read(&stalled).unwrap().len() >= BLOCKED_CALLS
        });
        assert_answers(&server);
    };
    while_calling(&sessions, call, watch, || fs::remove_file(&stalled).unwrap());
}

#[test]
fn writing_the_files_of_exec_stalls_nobody() {
    assert_a_stalled_write_stalls_nobody(|session| {
        let files = json!({"main.sh": "cat data", "data": "STALL"});
        let job = session.act("exec", json!({"files": files, "entry": "main.sh"}));
        assert_eq!(session.finish(&job)["stdout"], "STALL");
    });
}

#[test]
fn write_file_stalls_nobody() {
    assert_a_stalled_write_stalls_nobody(|session| {
        session.act("write_file", json!({"path": "data", "content": "STALL"}));
    });
}

#[test]
fn an_upload_stalls_nobody() {
    assert_a_stalled_write_stalls_nobody(|session| {
        let path = session.session_path("/files/data");
        assert_eq!(session.try_bytes("PUT", &path, b"STALL").unwrap().0, 200);
    });
}
