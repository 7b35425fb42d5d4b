//! Sessions from images and snapshots, and what batches of them need.

mod batches;
mod fixtures;
mod images;
mod registry;
mod snapshots;

use serde_json::{Value, json};

use crate::harness::{Api, Host, text};

fn make(api: &Api, fields: Value) -> crate::harness::Reply {
    api.post("/api/v1/sessions", fields)
}

fn snapshot(session: &Api) -> String {
    text(&session.post(&session.session_path("/snapshots"), json!({})).ok(), "snapshot_id").into()
}

fn fork(api: &Api, snapshot: &str) -> Api {
    api.in_new_session(json!({"snapshot": snapshot}))
}

fn destroy(session: &Api) {
    session.request("DELETE", &session.session_path("")).ok();
}

fn read(session: &Api, path: &str) -> String {
    let (status, bytes) =
        session.try_bytes("GET", &session.session_path(&format!("/files/{path}")), &[]).unwrap();
    assert_eq!(status, 200, "{path}: {}", String::from_utf8_lossy(&bytes));
    String::from_utf8(bytes).unwrap()
}

/// The names in a directory of the state directory.
fn stored(host: &Host, directory: &str) -> Vec<String> {
    let entries = std::fs::read_dir(host.state.join(directory)).into_iter().flatten();
    entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
}

/// Runs a script on the host, in its root directory.
#[track_caller]
fn sh(host: &Host, script: &str) -> String {
    let output =
        host.program("bash").current_dir(&host.root).args(["-euc", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
