//! `runward mcp`, beyond the protocol itself.

use serde_json::{Value, json};

use super::user::{Editor, User, finish, text};
use crate::harness::{GATE, Server, wait_until};

fn editor(user: &User) -> Editor {
    Editor::open(&mut user.runward(&["mcp"]))
}

fn session_of_newest_job(user: &User) -> Value {
    let id = user.newest_job()["session_id"].take();
    let list = user.json(&["sessions"]);
    list["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|info| info["session_id"] == id)
        .unwrap()
        .clone()
}

#[test]
fn each_client_has_its_own_session_and_sees_no_other() {
    let user = User::new();
    let (mut first, mut second) = (editor(&user), editor(&user));
    assert!(first.instructions.contains(text(&user.workspace)), "{}", first.instructions);
    let job = first.call("run_shell", json!({"command": "pwd"}));
    assert_eq!(job["stdout"], format!("{}\n", text(&user.workspace)));
    let session = session_of_newest_job(&user);
    assert_eq!((&session["tenant"], &session["idle_secs"]), (&json!("owner"), &json!(3600)));
    assert_eq!(second.call("read_output", json!({"job_id": job["job_id"]}))["kind"], "not_found");

    first.process.close_stdin();
    assert_eq!(first.process.finish().success(), "");
}

#[test]
fn a_home_directory_is_scratch_when_started_in_and_an_error_when_named() {
    let user = User::new();
    user.cli(&["mcp", "--workspace", text(&user.home)]).exits(1, "cannot attach");
    user.cli(&["mcp", "--workspace", "missing"]).exits(1, "cannot attach");
    let mut editor = Editor::open(user.runward(&["mcp"]).current_dir(&user.home));
    assert!(editor.instructions.contains("scratch"), "{}", editor.instructions);
    editor.call("run_shell", json!({"command": "true"}));
    assert_eq!(session_of_newest_job(&user)["workspace_kind"], "scratch");
}

#[test]
fn a_call_outlives_a_killed_server_and_runs_once() {
    let user = User::new();
    let mut editor = editor(&user);
    editor.begin("run_shell", json!({"command": format!("echo once >>effect; {GATE}; echo done")}));
    wait_until("the job to start", || !user.read("effect").is_empty());
    user.kill_server();
    user.open_gate();
    let job = editor.observation();
    assert_eq!((&job["stdout"], &job["replayed"]), (&json!("done\n"), &Value::Null), "{job}");
    assert_eq!(user.read("effect"), "once\n");
}

#[test]
fn the_models_own_key_shows_a_replay() {
    let user = User::new();
    let mut editor = editor(&user);
    let request = json!({"command": "true", "idempotency_key": "mine"});
    editor.call("run_shell", request.clone());
    assert_eq!(editor.call("run_shell", request)["replayed"], true);
}

#[test]
fn a_lost_session_is_replaced() {
    let user = User::new();
    let mut editor = editor(&user);
    user.cli(&["shutdown"]).success();
    std::fs::remove_dir_all(&user.state).unwrap();
    assert_eq!(editor.call("run_shell", json!({"command": "echo new"}))["stdout"], "new\n");
}

#[test]
fn the_hold_never_starts_a_server_and_keeps_the_next_one() {
    let user = User::new();
    let editor = editor(&user);
    // Both checks are of something not happening, so there is no event to wait for.
    let pause = |secs| std::thread::sleep(std::time::Duration::from_secs(secs));
    user.cli(&["shutdown"]).success();
    pause(2);
    assert_eq!(user.cli(&["status"]).code, Some(3));

    finish(user.runward(&["jobs"]).env("RUNWARD_IDLE_EXIT_SECS", "3")).success();
    pause(4);
    assert!(user.server_file().is_some());
    drop(editor);
    wait_until("the server to go", || user.server_file().is_none());
}

#[test]
fn without_its_server_it_says_whether_the_job_may_have_run() {
    let user = User::new();
    let _server = user.serve(&[]);
    let mut editor = Editor::open(user.runward(&["mcp"]).env("RUNWARD_SERVER_WAIT_SECS", "0.5"));
    editor.begin("run_shell", json!({"command": format!("echo once >effect; {GATE}")}));
    wait_until("the job to start", || !user.read("effect").is_empty());
    user.kill_server();
    let lost = editor.observation();
    assert_eq!(
        (&lost["execution_state"], &lost["retry_safe"]),
        (&json!("outcome_unknown"), &json!(false))
    );

    wait_until("the server to go", || user.cli(&["status"]).code == Some(3));
    let unsent = editor.call("run_shell", json!({"command": "true"}));
    assert_eq!(
        (&unsent["execution_state"], &unsent["retry_safe"]),
        (&json!("not_started"), &json!(true))
    );
}

#[test]
#[cfg(debug_assertions)]
fn an_edit_outlives_a_killed_server_and_lands_once() {
    let mut server = Server::builder().env("RUNWARD_TEST_CRASH_AT", "file-renamed").start();
    server.write("f", "a\n");
    let mut editor = Editor::open(&mut server.host.runward(&["mcp"]));
    editor.begin("edit_file", json!({"path": "f", "old_text": "a", "new_text": "ab"}));
    server.wait_for_exit();
    server.launch.env.clear();
    server.restart();
    let edit = editor.observation();
    assert_eq!(
        (&edit["type"], &edit["replayed"]),
        (&json!("edit_applied"), &Value::Null),
        "{edit}"
    );
    assert_eq!(server.file("f").unwrap(), "ab\n");
}
