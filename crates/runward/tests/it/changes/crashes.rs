//! The server dies in the middle of a job, a file action or an undo.

use serde_json::json;

use super::*;

fn crash_in(server: &mut Server, step: &str, action: &str, request: &Value) {
    server.launch.env.push(("RUNWARD_TEST_CRASH_AT".into(), step.into()));
    server.restart();
    assert!(
        server.try_post(&server.session_path(&format!("/{action}")), request).is_err(),
        "{step}"
    );
    server.wait_for_exit();
    server.launch.env.clear();
}

const FILES: &str = "mkdir -p d/e; echo 1 >d/e/f; echo 1 >a; echo 1 >b; ln -s a link";

#[test]
fn an_undo_that_is_cut_short_happens_whole_or_not_at_all() {
    // The first line makes the undo begin with a removal, and the second with a replacement.
    for line in ["rm -r d b; echo 2 >a; mkdir -p b/c; touch b/c/x z", "echo 2 >a; rm -r d link"] {
        for (step, is_made) in [
            ("change-journalled", false),
            ("file-renamed", false),
            ("undo-applied", true),
            ("change-made", true),
        ] {
            let mut server = server_with(FILES);
            let original = tree(&server.host.workspace);
            let request = json!({"id": id(&run(&server, line)), "idempotency_key": "k"});
            let changed = tree(&server.host.workspace);
            crash_in(&mut server, step, "undo", &request);
            server.restart();
            assert_eq!(
                &tree(&server.host.workspace),
                if is_made { &original } else { &changed },
                "{step}"
            );
            let undone = server.act("undo", request);
            assert_eq!(
                (tree(&server.host.workspace), undone["replayed"] == true),
                (original, is_made),
                "{step}"
            );
            undo(&server, &undone);
            assert_eq!(tree(&server.host.workspace), changed, "{step}");
        }
    }
}

#[test]
fn a_file_action_that_was_made_before_the_crash_can_be_undone() {
    let mut server = server_with(FILES);
    run(&server, "true");
    let request = json!({"path": "a", "content": "2", "idempotency_key": "k"});
    crash_in(&mut server, "file-renamed", "write_file", &request);
    server.write("b", "mine");
    server.restart();
    assert_eq!(lines(&undo(&server, &server.act("write_file", request))["files"]), ["modified a"]);
    assert_eq!([server.file("a").unwrap(), server.file("b").unwrap()], ["1\n", "mine"]);
}

#[test]
fn a_job_has_its_changes_wherever_the_server_died() {
    for step in ["journalled", "synced", "dispatched", "reported", "recorded"] {
        let mut server = server_with(FILES);
        run(&server, "true");
        server.write("b", "mine");
        let request = json!({"command": "rm a", "idempotency_key": "k"});
        crash_in(&mut server, step, "run_shell", &request);
        server.restart();
        let job = server.act("run_shell", request);
        assert_eq!(lines(&job["changes"]), ["deleted a"], "{step}: {job}");
        assert_eq!(lines(&listed(&server, &job)), ["deleted a"], "{step}");
        undo(&server, &job);
        assert_eq!(
            [server.file("a").unwrap(), server.file("b").unwrap()],
            ["1\n", "mine"],
            "{step}"
        );
    }
}
