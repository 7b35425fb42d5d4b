//! What a job's result and `list_changes` say.

use serde_json::json;

use super::*;
use crate::harness::assert_fields;

#[test]
fn a_job_lists_what_it_created_modified_and_deleted() {
    let server =
        server_with("echo 1 >kept; echo 1 >edited; echo 1 >gone; echo 1 >moved; echo 1 >run.sh");
    let job = run(
        &server,
        "echo 2 >edited; rm gone; mv moved here; chmod +x run.sh; mkdir -p a/b empty; echo 1 >a/b/c; ln -s kept link",
    );
    let expected = [
        "created a/b/c",
        "modified edited",
        "created empty/",
        "deleted gone",
        "created here",
        "created link",
        "deleted moved",
        "modified run.sh",
    ];
    assert_eq!(lines(&job["changes"]), expected);
    assert_eq!(job["changes"][0], json!({"path": "a/b/c", "change": "created"}));
    assert_fields(&job, json!({"changes_total": 8, "not_undoable": null, "shared_with": null}));
    assert_eq!(lines(&listed(&server, &job)), expected);
    assert_eq!(server.job(&job)["changes"], job["changes"]);
}

#[test]
fn a_job_that_leaves_everything_as_it_was_lists_nothing() {
    let server = server_with("echo 1 >a");
    for line in
        ["true", "touch a", "echo 1 >a", "sed -i s/x/y/ a", "echo 2 >b; rm b", "mv a b; mv b a"]
    {
        assert_fields(
            &run(&server, line),
            json!({"changes": null, "changes_total": null, "not_undoable": null}),
        );
    }
}

#[test]
fn every_kind_of_job_lists_its_changes_with_and_without_a_sandbox() {
    check_every_kind_of_job(["auto", "none"]);
}

#[test]
#[ignore = "needs user namespaces and Landlock: scripts/test-with-tools"]
fn every_kind_of_job_lists_its_changes_at_each_level() {
    check_every_kind_of_job(["full", "landlock"]);
}

fn check_every_kind_of_job(levels: [&str; 2]) {
    for level in levels {
        let server = start_with(
            Server::builder().args(&["--sandbox", level]),
            "git init -q; echo 1 >tracked; git add tracked; echo 2 >tracked",
        );
        for (action, request, expected) in [
            ("run_process", json!({"executable": "touch", "args": ["p"]}), "created p"),
            ("run_script", json!({"language": "sh", "script": "rm p"}), "deleted p"),
            ("run_shell", json!({"command": "echo 1 >t", "pty": true}), "created t"),
            ("run_shell", json!({"command": "echo 2 >t", "shell_id": "a"}), "modified t"),
            (
                "run_shell",
                json!({"command": "echo 3 >t; sleep 60", "timeout_secs": 1}),
                "modified t",
            ),
            ("exec", json!({"command": "echo 4 >t"}), "modified t"),
            ("exec", json!({"source": "require('fs').unlinkSync('t')"}), "deleted t"),
            ("exec", json!({"files": {"main.js": "1"}, "entry": "main.js"}), "created main.js"),
            (
                "git",
                json!({"op": "restore", "args": ["tracked"], "approved": true}),
                "modified tracked",
            ),
        ] {
            let before = tree(&server.host.workspace);
            let job = server.act(action, request);
            assert_eq!(lines(&job["changes"]), [expected], "{job}");
            let undone = undo(&server, &job);
            assert_eq!(tree(&server.host.workspace), before, "{action}");
            undo(&server, &undone);
        }
    }
}

#[test]
fn a_long_list_is_cut_at_fifty_and_names_losses_first() {
    let server = server_with("echo 1 >zz");
    let job = run(&server, "touch f{100..199}; rm zz");
    assert_eq!((lines(&job["changes"]).len(), &job["changes_total"]), (50, &json!(101)));
    assert_eq!(lines(&job["changes"])[0], "deleted zz");
    assert_eq!(lines(&listed(&server, &job)).len(), 101);
    let cut = server.act("list_changes", json!({"max_output_bytes": 1000}));
    assert!(lines(&cut["files"]).len() < 20 && text(&cut, "message").contains("`paths`"), "{cut}");
    assert_eq!(cut["files_total"], 101);
}

fn check_same_size_and_time(server: &Server) {
    // Once the file is at rest, nothing but its status tells a walk to read it.
    run(server, "echo aaaa >f; touch -d 2020-01-01 f; sleep 0.1");
    run(server, "true");
    for content in ["bbbb", "cccc", "dddd"] {
        let job = run(server, &format!("echo {content} >f; touch -d 2020-01-01 f"));
        assert_eq!(lines(&job["changes"]), ["modified f"]);
    }
}

#[test]
fn a_change_that_keeps_size_and_time_is_seen() {
    check_same_size_and_time(&server_with(""));
}

#[test]
#[ignore = "needs user namespaces, to take inotify's watches away: scripts/test-with-tools"]
fn a_change_that_keeps_size_and_time_is_seen_without_watches() {
    let server = start_with(without_watches(), "");
    check_same_size_and_time(&server);
    assert!(server.log().contains("no watches left"), "{}", server.log());
}

#[test]
fn a_write_through_another_name_of_a_file_is_seen() {
    let server = server_with("mkdir d; echo 1 >d/a; echo 1 >x; ln x ../outside");
    assert_eq!(
        lines(&run(&server, "ln d/a b; echo 2 >>b")["changes"]),
        ["created b", "modified d/a"]
    );
    assert_eq!(lines(&run(&server, "echo 3 >>b; rm b")["changes"]), ["deleted b", "modified d/a"]);
    by_owner(&server, "echo mine >../outside");
    undo(&server, &run(&server, "echo 2 >x"));
    assert_eq!(server.file("x").unwrap(), "mine\n");
}

#[test]
fn a_directory_is_followed_through_renames() {
    let server = server_with("mkdir -p a/sub b; echo 1 >a/sub/f; echo 2 >b/g");
    run(&server, "mv a t; mv b a; mv t b");
    assert_eq!(
        lines(&run(&server, "echo 3 >b/sub/f; echo 4 >a/g")["changes"]),
        ["modified a/g", "modified b/sub/f"]
    );
    by_owner(&server, "mv b ../away; mkdir -p b/sub");
    by_owner(&server, "echo 5 >../away/sub/f");
    assert_eq!(lines(&run(&server, "touch b/sub/new")["changes"]), ["created b/sub/new"]);
}

#[test]
fn a_workspace_that_is_replaced_is_tracked_anew() {
    let server = server_with("echo 1 >a");
    run(&server, "true");
    let workspace = server.host.workspace.clone();
    std::fs::rename(&workspace, server.host.root.join("old")).unwrap();
    server.write("b", "1");
    assert_eq!(lines(&run(&server, "rm b")["changes"]), ["deleted b"]);
}

#[test]
fn a_span_comes_to_one_change_for_each_file() {
    let server = server_with("printf 'a\\nb\\n' >f");
    let earlier = run(&server, "echo 1 >earlier");
    let first = run(&server, "true");
    let edit = server.act("edit_file", json!({"path": "f", "old_text": "a", "new_text": "A"}));
    let last = run(&server, "sed -i s/b/B/ f; chmod 600 f; echo 1 >temporary");
    run(&server, "rm temporary");
    let list = server.act("list_changes", json!({"since": id(&first), "diff": true}));
    let diff = "old mode 644\nnew mode 600\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-a\n-b\n+A\n+B\n";
    let file = json!({"path": "f", "change": "modified", "undoable": true, "changed_by": [id(&edit), id(&last)], "diff": diff});
    assert_eq!(list["files"], json!([file]));
    assert_eq!(
        lines(&server.act("list_changes", json!({}))["files"]),
        ["created earlier", "modified f"]
    );
    assert_eq!(
        lines(&server.act("list_changes", json!({"paths": ["./f"], "id": ""}))["files"]),
        ["modified f"]
    );
    assert_eq!(listed(&server, &earlier)[0]["diff"], Value::Null);
}

#[test]
fn tracking_is_on_for_an_attached_workspace_and_on_request() {
    let server = server_with("");
    let attached = json!({"workspace": server.host.workspace, "track_changes": false});
    for (fields, is_tracked) in
        [(json!({}), false), (json!({"track_changes": true}), true), (attached, false)]
    {
        let session = server.in_new_session(fields);
        assert_eq!(
            session.request("GET", &session.session_path("")).ok()["track_changes"],
            is_tracked
        );
        let job = session.shell("touch f");
        assert_eq!(job["changes"].is_array(), is_tracked, "{job}");
        let offered = session.request("GET", &session.session_path("/actions")).ok();
        assert_eq!(offered["actions"].as_array().unwrap().contains(&json!("undo")), is_tracked);
        if is_tracked {
            assert_eq!(lines(&undo(&session, &job)["files"]), ["deleted f"]);
        } else {
            session.send("undo", json!({"id": id(&job)})).error(422, "capability_unavailable");
        }
    }
    let turned_off = Server::builder().config("track_changes = false").start();
    assert_eq!(turned_off.shell("touch f")["changes"], Value::Null);
    assert!(!turned_off.host.state.join("changes").exists());
}

#[test]
fn a_session_sees_only_its_own_changes_unless_the_owner_asks() {
    let server = Server::start();
    let other = server
        .owner_api
        .in_new_session(json!({"workspace": server.host.workspace, "tenant": "other"}));
    let theirs = other.shell("touch theirs");
    server.shell("touch mine");
    assert_eq!(lines(&server.act("list_changes", json!({}))["files"]), ["created mine"]);
    for action in ["list_changes", "undo"] {
        server.send(action, json!({"id": id(&theirs)})).error(404, "not_found");
        server.send(action, json!({"since": id(&theirs)})).error(404, "not_found");
        server
            .send(action, json!({"id": id(&theirs), "all_sessions": true}))
            .error(403, "forbidden");
        server.send(action, json!({"id": "a", "since": "b"})).error(400, "invalid_arguments");
    }
    server.send("undo", json!({})).error(400, "invalid_arguments");
    let all = server.owner_api.act("list_changes", json!({"all_sessions": true}));
    assert_eq!(lines(&all["files"]), ["created mine", "created theirs"]);
}
