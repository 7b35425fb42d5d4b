//! What undo restores, and what it refuses.

use serde_json::json;

use super::*;
use crate::harness::{GATE, assert_fields};

const PROJECT: &str = "git init -q; echo .env >.gitignore; echo KEY=1 >.env; mkdir -p src/deep empty private nested
    echo code >src/a; printf '\\0\\377\\r\\n' >src/deep/binary; echo 1 >run.sh; chmod 751 run.sh; chmod 2750 private
    ln -s src/a link; ln -s /nowhere dangling; echo plan >plan.md; echo 1 >$'odd\\377\\nname'
    git -C nested init -q; echo inner >nested/file; git add src";

#[test]
fn undo_gives_the_tree_back_and_can_itself_be_undone() {
    let server = server_with(PROJECT);
    let original = tree(&server.host.workspace);
    for line in [
        "sed -i s/code/broken/ src/a; : >.env; rm plan.md; echo 2 >nested/file",
        "rm -r src empty private link dangling odd*",
        "mv src moved; mv run.sh moved/deep/; chmod 600 moved/deep/run.sh; chmod 700 empty",
        "rm -r src; echo 1 >src; rm plan.md; mkdir -p plan.md/x; ln -sfn elsewhere link; rmdir empty; ln -s . empty",
        "mkdir -p new/empty; echo 1 >new/file; chmod 555 new; git clean -fdxq",
    ] {
        let job = run(&server, line);
        let changed = tree(&server.host.workspace);
        assert_ne!(changed, original);
        assert!(
            listed(&server, &job).as_array().unwrap().iter().all(|file| file["undoable"] == true),
            "{line}"
        );
        let undone = undo(&server, &job);
        assert_fields(
            &undone,
            json!({"type": "undone", "undid": [id(&job)], "not_restored": null}),
        );
        assert_eq!(tree(&server.host.workspace), original, "{line}");
        let redone = undo(&server, &undone);
        assert_eq!(tree(&server.host.workspace), changed, "{line}");
        undo(&server, &redone);
    }
}

#[test]
fn file_actions_are_covered() {
    let server = server_with("echo 1 >a; echo 1 >b; echo 1 >c; echo 1 >d");
    let original = tree(&server.host.workspace);
    let first = server.act("write_file", json!({"path": "new/deep/file", "content": "1"}));
    assert_eq!(lines(&listed(&server, &first)), ["created new/deep/file"]);
    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: z\n@@\n-1\n+2\n*** Delete File: b\n*** End Patch";
    let edit = server.act("edit_file", json!({"diff": patch}));
    assert_eq!(lines(&listed(&server, &edit)), ["deleted a", "deleted b", "created z"]);
    assert_eq!(server.try_bytes("PUT", &server.session_path("/files/c"), b"raw").unwrap().0, 200);
    server.request("DELETE", &server.session_path("/files/d")).ok();
    server.act("undo", json!({"since": id(&first)}));
    assert_eq!(tree(&server.host.workspace), original);
}

#[test]
fn a_later_change_by_anyone_is_a_conflict_and_nothing_is_restored() {
    for later in [
        "echo mine >>a",
        "chmod 600 a",
        "rm a",
        "echo mine >gone",
        "rm -r dir",
        "rm new; mkdir new",
    ] {
        for is_owners in [true, false] {
            let server =
                server_with("echo 1 >a; echo 1 >b; echo 1 >gone; mkdir dir; echo 1 >dir/gone");
            let job = run(&server, "echo 2 >a; echo 2 >b; rm gone dir/gone; echo 2 >new");
            if is_owners {
                by_owner(&server, later)
            } else {
                drop(run(&server, later))
            }
            let before = tree(&server.host.workspace);
            let files = listed(&server, &job);
            let blocked: Vec<_> =
                files.as_array().unwrap().iter().filter(|file| file["undoable"] == false).collect();
            assert_eq!(blocked.len(), 1, "{later}: {files}");
            let error = server.send("undo", json!({"id": id(&job)})).error(409, "edit_conflict");
            assert!(
                text(&error, "message").ends_with(&format!(": {}", text(blocked[0], "path"))),
                "{error}"
            );
            assert_eq!(tree(&server.host.workspace), before, "{later}");
            assert_eq!(
                lines(&server.act("undo", json!({"id": id(&job), "paths": ["b"]}))["files"]),
                ["modified b"]
            );
        }
    }
}

#[test]
fn the_owners_edit_between_two_commands_is_in_no_diff_and_is_never_undone() {
    let server = server_with("echo 1 >f");
    let first = run(&server, "echo 2 >>f");
    by_owner(&server, "echo mine >>f");
    let second = run(&server, "echo 3 >>f");
    let list = server.act("list_changes", json!({"diff": true}));
    assert!(!text(&list["files"][0], "diff").contains("+mine"), "{list}");
    server.send("undo", json!({"since": id(&first)})).error(409, "edit_conflict");
    undo(&server, &second);
    assert_eq!(server.file("f").unwrap(), "1\n2\nmine\n");
}

#[test]
fn actions_are_undone_one_by_one_or_path_by_path() {
    let server = server_with("mkdir -p d/e; echo 1 >d/e/f; echo 1 >d/g; echo 1 >h");
    let original = tree(&server.host.workspace);
    let jobs = ["echo 2 >h", "echo 3 >h", "rm -r d h"].map(|line| run(&server, line));
    let part = server
        .act("undo", json!({"id": id(&jobs[2]), "paths": [server.host.workspace.join("d/e/f")]}));
    assert_eq!(lines(&part["files"]), ["created d/e/f"]);
    assert_eq!(lines(&undo(&server, &jobs[2])["files"]), ["created d/g", "created h"]);
    undo(&server, &jobs[1]);
    undo(&server, &jobs[0]);
    assert_eq!(tree(&server.host.workspace), original);
    assert_fields(
        &undo(&server, &jobs[0]),
        json!({"files": [], "message": "The files are as they were already."}),
    );
    server
        .send("undo", json!({"id": id(&jobs[0]), "paths": ["../x"]}))
        .error(403, "path_outside_workspace");
}

#[test]
fn a_new_directory_stays_if_the_owner_has_put_a_file_in_it() {
    let server = server_with("");
    let job = run(&server, "mkdir -p d/e; touch d/e/theirs");
    server.write("d/mine", "1");
    assert_eq!(reasons(&undo(&server, &job)["not_restored"]), ["d/: it holds files that stay"]);
    assert_eq!(tree(&server.host.workspace).into_keys().collect::<Vec<_>>(), ["d", "d/mine"]);
}

#[test]
fn undo_follows_no_link_out_of_the_workspace() {
    let server = server_with(
        "mkdir d ../outside; echo 1 >d/f; echo canary >../outside/f; echo canary >../outside/new; echo 1 >g",
    );
    let outside = tree(&server.host.root.join("outside"));
    let job = run(&server, "echo canary >d/f; echo canary >d/new");
    by_owner(&server, "mv d ../d; ln -s ../outside d");
    server.send("undo", json!({"id": id(&job)})).error(409, "edit_conflict");
    let job = run(&server, "rm g d; ln -s ../outside/f g; mkdir d; echo 1 >d/f");
    undo(&server, &job);
    assert_eq!(server.file("g").unwrap(), "1\n");
    assert_eq!(tree(&server.host.root.join("outside")), outside);
}

#[test]
fn undo_leaves_git_alone_and_says_when_head_moved() {
    let server = server_with(&format!("git init -q; echo 1 >a; git add a; {GIT} commit -qm one"));
    assert_eq!(
        run(&server, "git status; git pack-refs --all; git branch other")["not_undoable"],
        Value::Null
    );
    let job = run(&server, &format!("echo 2 >a; {GIT} commit -qam two"));
    assert_eq!(
        (lines(&job["changes"]), reasons(&job["not_undoable"])),
        (vec!["modified a".into()], vec![".git/: HEAD moved".into()])
    );
    let git = tree(&server.host.workspace.join(".git"));
    let undone = undo(&server, &job);
    assert!(text(&undone, "message").starts_with("HEAD moved"), "{undone}");
    assert_eq!(
        (server.file("a").unwrap(), tree(&server.host.workspace.join(".git"))),
        ("1\n".into(), git)
    );
    assert_eq!(
        reasons(&run(&server, "git reset -q --soft HEAD~")["not_undoable"]),
        [".git/: HEAD moved"]
    );
}

#[test]
fn a_resent_undo_happens_once() {
    let server = server_with("echo 1 >a");
    let request = json!({"id": id(&run(&server, "echo 2 >a")), "idempotency_key": "k"});
    let first = server.act("undo", request.clone());
    run(&server, "echo 2 >a");
    assert_fields(
        &server.act("undo", request),
        json!({"replayed": true, "action_id": first["action_id"], "files": first["files"]}),
    );
    assert_eq!(server.file("a").unwrap(), "2\n");
}

#[test]
fn a_job_that_still_runs_is_not_undone() {
    let server = server_with("");
    let job = server.start(&format!("touch a; echo ready; {GATE}"));
    server.await_output(&job, "ready");
    assert_eq!(listed(&server, &job)[0]["undoable"], false);
    let error = server.send("undo", json!({"id": id(&job)})).error(409, "edit_conflict");
    assert!(text(&error, "message").contains("still running"), "{error}");
    assert_eq!(lines(&server.stop(&job)["changes"]), ["created a"]);
    assert_eq!(lines(&undo(&server, &job)["files"]), ["deleted a"]);
}

#[test]
#[ignore = "needs root, to run a server as another user: scripts/test-with-tools"]
fn permissions_do_not_stand_in_the_way_and_a_failure_changes_nothing() {
    let builder = Server::builder();
    let fill = "mkdir -p locked/in closed z; echo 1 >locked/in/f; echo 1 >closed/f; echo 1 >a; echo 1 >z/f; chmod 555 locked/in locked";
    assert!(builder.host.program("bash").args(["-ec", fill]).status().unwrap().success());
    let server = start_with(builder.unprivileged(), "");
    let original = tree(&server.host.workspace);
    for line in [
        "chmod -R u+w locked; rm -r locked",
        "chmod 000 closed a",
        "mkdir -p n/m; touch n/m/f; chmod -R 500 n",
    ] {
        undo(&server, &run(&server, line));
        assert_eq!(tree(&server.host.workspace), original, "{line}");
    }
    let job = run(&server, "echo 2 >a; rm -r closed; touch new; echo 2 >z/f");
    // The server can now neither write there nor tell from the mode that it cannot.
    by_owner(&server, "chown root z");
    let before = tree(&server.host.workspace);
    let error = server.send("undo", json!({"id": id(&job)})).error(403, "forbidden");
    assert_eq!(error["message"], "nothing was undone: z/f: permission denied");
    assert_eq!(tree(&server.host.workspace), before);
}
