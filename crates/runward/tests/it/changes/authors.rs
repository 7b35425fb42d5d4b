//! Whose a change is: the owner's, one job's, or not known.

use serde_json::json;

use super::*;
use crate::harness::{assert_fields, wait_until};

/// A job that runs each line that it is sent, so that a test decides when it writes without touching the workspace.
fn puppet(api: &Api) -> Value {
    api.shell_with("bash", json!({"keep_stdin": true, "wait_secs": 0}))
}

fn tell(api: &Api, job: &Value, line: &str) {
    let marker = format!("did {line}");
    api.act(
        "send_input",
        json!({"job_id": id(job), "input": format!("{line}; echo '{marker}'\n"), "wait_secs": 0}),
    );
    api.await_output(job, &regex::escape(&marker));
}

fn end(api: &Api, job: &Value) -> Value {
    api.act("send_input", json!({"job_id": id(job), "close": true}));
    api.finish(job)
}

#[test]
fn what_the_owner_edits_between_commands_is_never_the_agents() {
    let mut server = server_with("echo 1 >a; echo 1 >b");
    let first = run(&server, "touch one");
    by_owner(&server, "echo mine >a; rm b; mkdir d; echo mine >d/c");
    assert_eq!(lines(&run(&server, "touch two")["changes"]), ["created two"]);
    by_owner(&server, "echo mine >>a");
    server.restart();
    by_owner(&server, "echo mine >>d/c");
    assert_eq!(lines(&run(&server, "rm a")["changes"]), ["deleted a"]);
    server.act("undo", json!({"since": id(&first)}));
    assert_eq!(tree(&server.host.workspace).into_keys().collect::<Vec<_>>(), ["a", "d", "d/c"]);
    assert_eq!(server.file("a").unwrap(), "mine\nmine\n");
}

#[test]
fn jobs_that_overlap_share_their_changes_and_say_so() {
    let server = server_with("");
    let elsewhere = server.in_new_session(json!({"workspace": server.host.workspace}));
    let first = puppet(&server);
    tell(&server, &first, "touch alone");
    let second = puppet(&elsewhere);
    tell(&server, &first, "touch a");
    tell(&elsewhere, &second, "touch b");
    let [first, second] = [end(&server, &first), end(&elsewhere, &second)];
    let shared = |path| json!({"path": path, "change": "created", "shared": "overlap"});
    let alone = json!({"path": "alone", "change": "created"});
    assert_fields(
        &first,
        json!({"changes": [shared("a"), alone, shared("b")], "shared_with": [id(&second)]}),
    );
    assert_fields(
        &second,
        json!({"changes": [shared("a"), shared("b")], "shared_with": [id(&first)]}),
    );

    assert_eq!(listed(&elsewhere, &second)[0]["undoable"], false);
    let error = elsewhere.send("undo", json!({"id": id(&second)})).error(409, "edit_conflict");
    assert!(
        text(&error, "message").contains(id(&first)) && text(&error, "message").ends_with(": a, b"),
        "{error}"
    );
    let chosen =
        elsewhere.act("undo", json!({"id": id(&second), "paths": ["b"], "include_shared": true}));
    assert_eq!(lines(&chosen["files"]), ["deleted b"]);
    server.act("undo", json!({"since": id(&first), "all_sessions": true}));
    assert_eq!(tree(&server.host.workspace), Tree::new());
}

#[test]
fn a_job_of_a_session_that_tracks_nothing_is_still_named_as_a_possible_author() {
    let server = server_with("");
    let untracked =
        server.in_new_session(json!({"workspace": server.host.workspace, "track_changes": false}));
    let (theirs, ours) = (puppet(&untracked), puppet(&server));
    tell(&untracked, &theirs, "touch a");
    untracked.act("write_file", json!({"path": "written", "content": ""}));
    assert_eq!(end(&untracked, &theirs)["changes"], Value::Null);
    let expected = json!([{"path": "a", "change": "created", "shared": "overlap"}]);
    assert_fields(&end(&server, &ours), json!({"changes": expected, "shared_with": [id(&theirs)]}));
}

#[test]
fn a_file_action_beside_a_running_job_is_its_own_alone() {
    let server = server_with("");
    let job = puppet(&server);
    tell(&server, &job, "touch before");
    let write = server.act("write_file", json!({"path": "d/written", "content": ""}));
    assert_eq!(lines(&undo(&server, &write)["files"]), ["deleted d/written"]);
    assert_eq!(end(&server, &job)["changes"], json!([{"path": "before", "change": "created"}]));
}

#[test]
fn what_changes_while_only_background_processes_live_is_labelled_and_left() {
    let server = server_with("mkfifo pipe");
    let job = run(&server, "touch now; (read _ <pipe; touch later; read _ <pipe) &");
    assert_eq!(lines(&job["changes"]), ["created now"]);
    by_owner(&server, "echo >pipe");
    wait_until("the background process to write", || server.file("later").is_some());
    let beside = run(&server, "touch beside");
    assert_fields(&beside, json!({"changes_total": 1, "shared_with": [id(&job)]}));
    assert_eq!(lines(&undo(&server, &beside)["files"]), ["deleted beside"]);

    let files = listed(&server, &job);
    assert_fields(
        &files[0],
        json!({"path": "later", "shared": "background", "undoable": false, "changed_by": [id(&job)]}),
    );
    assert_fields(&files[1], json!({"path": "now", "shared": null, "undoable": true}));
    let undone = undo(&server, &job);
    assert_eq!(lines(&undone["files"]), ["deleted now"]);
    assert!(
        reasons(&undone["not_restored"])[0].starts_with("later: changed between commands"),
        "{undone}"
    );
    let forced = server.act("undo", json!({"id": id(&job), "include_shared": true}));
    assert_eq!(lines(&forced["files"]), ["deleted later"]);

    server.stop(&job);
    server.write("mine", "");
    assert!(!server.act("list_changes", json!({})).to_string().contains("mine"));
}

#[test]
fn the_last_write_of_a_background_process_is_not_dropped() {
    let server = server_with("mkfifo pipe");
    let job = run(&server, "(read _ <pipe; touch last) &");
    by_owner(&server, "echo >pipe");
    wait_until("the job to close", || server.job(&job)["background"].is_null());
    server.write("mine", "");
    assert_eq!(lines(&listed(&server, &job)), ["created last"]);
}

#[test]
fn a_job_that_runs_through_a_restart_keeps_its_changes() {
    let mut server = server_with("echo 1 >a; echo 1 >b");
    let original = tree(&server.host.workspace);
    let job = puppet(&server);
    tell(&server, &job, "rm a");
    server.restart();
    tell(&server, &job, "echo 2 >b");
    assert_fields(&end(&server, &job), json!({"changes_total": 2, "not_undoable": null}));
    undo(&server, &job);
    assert_eq!(tree(&server.host.workspace), original);
}

#[test]
fn what_changes_after_a_job_has_ended_unseen_is_not_pinned_on_it() {
    let mut server = server_with("mkdir d; echo 1 >d/a; echo 1 >b; mkfifo pipe");
    let job = server.start("echo ready; read _ <pipe; rm d/a; touch theirs");
    server.await_output(&job, "ready");
    server.end_with(rustix::process::Signal::KILL);
    by_owner(&server, "echo >pipe");
    wait_until("the supervisor to leave", || server.host.supervisors().is_empty());
    // Files' times lag the clock by up to a tick.
    by_owner(&server, "sleep 0.05; echo mine >b");
    server.restart();
    let job = server.finish(&job);
    assert_eq!(lines(&job["changes"]), ["deleted d/a", "created theirs"]);
    assert_fields(
        &listed(&server, &job)[0],
        json!({"path": "b", "shared": "unobserved", "undoable": false}),
    );
    undo(&server, &job);
    assert_eq!(
        [server.file("b"), server.file("d/a"), server.file("theirs")],
        [Some("mine\n".into()), Some("1\n".into()), None]
    );
}

#[test]
#[ignore = "needs ipykernel: scripts/test-with-tools"]
fn a_cell_lists_its_changes_as_its_own() {
    let server = server_with("");
    for (code, expected) in
        [("open('a', 'w').close()", "created"), ("import os; os.remove('a')", "deleted")]
    {
        let cell = server.act("ipython", json!({"code": code, "wait_secs": 60}));
        assert_fields(
            &cell,
            json!({"changes": [{"path": "a", "change": expected}], "shared_with": null}),
        );
    }
}

#[test]
fn a_job_in_a_workspace_inside_this_one_is_a_possible_author() {
    let server = server_with("mkdir inner");
    let inner = server.in_new_session(json!({"workspace": server.host.workspace.join("inner")}));
    let outer = puppet(&server);
    let writer = inner.shell("touch made");
    assert_fields(&end(&server, &outer), json!({"shared_with": [id(&writer)]}));
    server.send("undo", json!({"id": id(&outer)})).error(409, "edit_conflict");
}

#[test]
fn a_directory_that_the_owner_renames_while_no_server_runs_is_not_the_jobs() {
    let mut server = server_with("mkdir docs; echo mine >docs/thesis");
    let job =
        server.start(&format!("{}; touch made", crate::harness::GATE.replace("gate", "docs/gate")));
    wait_until("the job to wait", || server.host.count("sleep 0.01") > 0);
    server.end_with(rustix::process::Signal::KILL);
    server.write("docs/gate", "");
    wait_until("the job to end", || server.host.supervisors().is_empty());
    // File times move in ticks.
    by_owner(&server, "sleep 0.05; mv docs writing");
    server.restart();
    server.finish(&job);
    undo(&server, &job);
    assert_eq!(
        (server.file("writing/thesis").unwrap(), server.file("made")),
        ("mine\n".into(), None)
    );
}
