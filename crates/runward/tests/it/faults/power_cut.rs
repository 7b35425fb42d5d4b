//! The power fails just as work begins. SIGKILL keeps the page cache, so only these tests notice a missing sync.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::preload::{control_dir, server_with};
use crate::harness::{GATE, Server, ServerBuilder, assert_fields, text};
use crate::runners::site::{Site, Way};

const COUNT_RUN: &str = "echo x >>runs";

fn builder() -> ServerBuilder {
    let builder = server_with(include_str!("power_cut.c"));
    fs::create_dir(builder.host.root.join("control/disk")).unwrap();
    builder
}

fn cut_power_when_written(server: &Server, file: &Path) {
    std::os::unix::fs::symlink(file, control_dir(server).join("cut")).unwrap();
}

/// Ends every process, and leaves only the tokens and what was synced of the journal.
fn lose_unsynced_state(server: &mut Server) {
    server.host.kill_everything();
    server.launch.env.clear();
    let disk = control_dir(server).join("disk");
    for entry in fs::read_dir(&server.host.state).unwrap().flatten() {
        if entry.file_name().to_string_lossy().contains("token") {
            fs::rename(entry.path(), disk.join(entry.file_name())).unwrap();
        }
    }
    fs::remove_dir_all(&server.host.state).unwrap();
    fs::rename(disk, &server.host.state).unwrap();
}

fn start(builder: ServerBuilder) -> Server {
    let server = builder.start();
    cut_power_when_written(&server, &server.host.workspace.join("runs"));
    server
}

fn reboot(server: &mut Server) {
    lose_unsynced_state(server);
    server.restart();
}

#[test]
fn a_keyed_job_is_on_disk_before_it_starts() {
    let mut server = start(builder());
    let first = server.shell_with(COUNT_RUN, json!({"idempotency_key": "k"}));
    reboot(&mut server);
    assert_fields(
        &server.shell_with(COUNT_RUN, json!({"idempotency_key": "k"})),
        json!({"job_id": first["job_id"], "execution_state": "outcome_unknown", "replayed": true}),
    );
    assert_eq!(server.file("runs").unwrap(), "x\n");
}

#[test]
fn a_queued_jobs_start_is_on_disk_before_it_starts() {
    let mut server = start(builder().config("max_concurrent_jobs = 1"));
    server.start(GATE);
    let queued = server.start(COUNT_RUN);
    // A key puts everything so far on disk, and so the first queued job as queued.
    server.shell_with("true", json!({"idempotency_key": "k", "wait_secs": 0}));
    server.open_gate();
    server.finish(&queued);
    reboot(&mut server);
    assert_eq!(server.finish(&queued)["execution_state"], "outcome_unknown");
    assert_eq!(server.file("runs").unwrap(), "x\n");
}

#[test]
fn the_use_of_a_once_approval_is_on_disk_before_its_job_starts() {
    let mut server = start(builder());
    let request = json!({"command": format!("{COUNT_RUN}; rm -rf junk"), "wait_secs": 60});
    let question = server.send("run_shell", request.clone()).error(403, "approval_required");
    let path = format!("/api/v1/approvals/{}", text(&question, "approval_id"));
    server.owner_api.post(&path, json!({"decision": "once"})).ok();
    // A key puts everything so far on disk, and so the approval as unused.
    server.shell_with("true", json!({"idempotency_key": "k"}));
    server.act("run_shell", request.clone());
    reboot(&mut server);
    server.send("run_shell", request).error(403, "approval_required");
    assert_eq!(server.file("runs").unwrap(), "x\n");
}

#[test]
fn a_keyed_file_change_is_on_disk_before_it_is_made() {
    let write = json!({"path": "runs", "content": "x\n", "idempotency_key": "k"});
    let edit =
        json!({"diff": "--- /dev/null\n+++ runs\n@@ -0,0 +1 @@\n+x\n", "idempotency_key": "k"});
    for (action, request) in [("write_file", write), ("edit_file", edit)] {
        let mut server = start(builder());
        let first = server.act(action, request.clone());
        reboot(&mut server);
        assert_fields(
            &server.act(action, request),
            json!({"action_id": first["action_id"], "replayed": true}),
        );
    }
}

#[test]
fn a_keyed_job_is_on_the_servers_disk_before_it_goes_to_a_runner() {
    let mut site = Site::on(builder(), Way::WebSocket);
    cut_power_when_written(&site.server, &site.workspace.join("runs"));
    let first = site.shell_with(COUNT_RUN, json!({"idempotency_key": "k"}));
    lose_unsynced_state(&mut site.server);
    site.restart_server();
    site.await_online(true);
    assert_fields(
        &site.shell_with(COUNT_RUN, json!({"idempotency_key": "k"})),
        json!({"job_id": first["job_id"], "exit_code": 0, "replayed": true}),
    );
    assert_eq!(site.file("runs").unwrap(), "x\n");
}
