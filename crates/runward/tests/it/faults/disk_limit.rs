//! File actions count against `limits.disk_bytes` like commands, and their content stays out of the journal.

use serde_json::{Value, json};

use crate::harness::{Api, Server};

const LIMIT: usize = 1_000_000;

/// Puts a file of this name and content into the workspace, and returns the reply.
type Writer = fn(&Api, &str, &str) -> Value;

fn write_file(session: &Api, path: &str, content: &str) -> Value {
    session.send("write_file", json!({"path": path, "content": content})).body
}

fn edit_file(session: &Api, path: &str, content: &str) -> Value {
    let diff = format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+{content}\n");
    session.send("edit_file", json!({"diff": diff})).body
}

fn put(session: &Api, path: &str, content: &str) -> Value {
    let route = session.session_path(&format!("/files/{path}"));
    serde_json::from_slice(&session.try_bytes("PUT", &route, content.as_bytes()).unwrap().1)
        .unwrap()
}

fn exec(session: &Api, path: &str, content: &str) -> Value {
    let files = json!({"main.sh": "true", path: content});
    session.send("exec", json!({"files": files, "entry": "main.sh", "wait_secs": 60})).body
}

/// With a scratch session.
fn limited() -> (Server, Api) {
    let server = Server::builder().config(&format!("[limits]\ndisk_bytes = {LIMIT}")).start();
    let session = server.in_new_session(json!({}));
    (server, session)
}

fn workspace_bytes(session: &Api) -> usize {
    let listed = session.act("list_files", json!({}));
    let entries = listed["entries"].as_array().unwrap().iter();
    entries.map(|entry| entry["size"].as_u64().unwrap() as usize).sum()
}

#[track_caller]
fn assert_written(reply: &Value) {
    assert_ne!(reply["type"], "error", "{reply}");
}

#[track_caller]
fn assert_over_the_limit(reply: &Value) {
    assert_eq!(reply["kind"], "limit_exceeded", "{:.500}", reply.to_string());
    assert!(reply["message"].as_str().unwrap().contains("limits.disk_bytes"), "{reply}");
}

#[track_caller]
fn assert_journal_is_small(server: &Server) {
    let size = |name| std::fs::metadata(server.host.state.join(name)).map_or(0, |file| file.len());
    let bytes = size("journal.db") + size("journal.db-wal");
    assert!(bytes < 2_000_000, "the journal has {bytes} bytes");
}

fn a_file_over_the_limit_is_refused(write: Writer) {
    let (server, session) = limited();
    assert_over_the_limit(&write(&session, "big", &"x".repeat(4 * LIMIT)));
    assert_eq!(workspace_bytes(&session), 0);
    assert_journal_is_small(&server);
}

fn small_files_add_up_and_deleting_one_makes_room(write: Writer) {
    let (_server, session) = limited();
    // Three fit even beside the directories of a sandbox.
    let content = "x".repeat(LIMIT * 26 / 100);
    for name in ["a", "b", "c"] {
        assert_written(&write(&session, name, &content));
    }
    assert_over_the_limit(&write(&session, "d", &content));
    assert!(workspace_bytes(&session) <= LIMIT);
    session.request("DELETE", &session.session_path("/files/a")).ok();
    assert_written(&write(&session, "d", &content));
}

fn a_large_file_that_is_allowed_stays_out_of_the_journal(write: Writer) {
    let server = Server::start();
    assert_written(&write(&server, "big", &"x".repeat(4_000_000)));
    assert_eq!(server.file("big").unwrap().trim_end().len(), 4_000_000);
    assert_journal_is_small(&server);
}

fn a_large_file_with_a_bad_path_stays_out_of_the_journal(write: Writer) {
    let server = Server::start();
    server.write("plain", "");
    assert_eq!(write(&server, "plain/big", &"x".repeat(4_000_000))["type"], "error");
    assert_journal_is_small(&server);
}

macro_rules! each_writer {
    ($($module:ident = $writer:ident),*; $tests:tt) => {
        $(mod $module { each_writer!(@tests $writer $tests); })*
    };
    (@tests $writer:ident [$($test:ident,)*]) => {
        $(#[test] fn $test() { super::$test(super::$writer); })*
    };
}

each_writer!(by_write_file = write_file, by_edit_file = edit_file, by_put = put, by_exec = exec; [
    a_file_over_the_limit_is_refused,
    small_files_add_up_and_deleting_one_makes_room,
    a_large_file_that_is_allowed_stays_out_of_the_journal,
    a_large_file_with_a_bad_path_stays_out_of_the_journal,
]);

#[test]
fn twenty_megabytes_are_refused_and_leave_nothing_behind() {
    let (server, session) = limited();
    assert_over_the_limit(&write_file(&session, "big", &"x".repeat(20 * LIMIT)));
    session.request("DELETE", &session.session_path("")).ok();
    assert_journal_is_small(&server);
}

#[test]
fn what_commands_wrote_and_removed_counts_too() {
    let (_server, session) = limited();
    let content = "x".repeat(LIMIT * 6 / 10);
    assert_written(&write_file(&session, "small", "x"));
    session.stdout(&format!("yes | head -c {} >by-command", content.len()));
    assert_over_the_limit(&write_file(&session, "by-action", &content));
    session.stdout("rm by-command");
    assert_written(&write_file(&session, "by-action", &content));
}

#[test]
fn the_count_outlasts_a_restart() {
    let (mut server, session) = limited();
    let content = "x".repeat(LIMIT * 6 / 10);
    assert_written(&write_file(&session, "first", &content));
    server.restart();
    let session = Api { session: session.session, ..server.api.clone() };
    assert_over_the_limit(&write_file(&session, "second", &content));
}

#[test]
fn replacing_a_file_counts_only_its_growth() {
    let (_server, session) = limited();
    for letter in ["a", "b", "c"] {
        assert_written(&write_file(&session, "same", &letter.repeat(LIMIT * 6 / 10)));
    }
}

#[test]
fn an_attached_workspace_does_not_count() {
    let (server, _) = limited();
    assert_written(&write_file(&server, "big", &"x".repeat(2 * LIMIT)));
}
