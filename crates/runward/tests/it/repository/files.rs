use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::harness::{Server, assert_fields, text};

const TWO_FILES: &str = "--- a/one\n+++ b/one\n@@\n-1\n+uno\n--- a/two\n+++ b/two\n@@\n-2\n+dos\n";

#[test]
fn files_are_written_read_edited_and_listed_where_commands_see_them() {
    let server = Server::start();
    let written =
        server.act("write_file", json!({"path": "src/a.txt", "content": "one\ntwo\nthree\n"}));
    assert_fields(&written, json!({"type": "file_written", "created": true, "size": 14}));
    let edited =
        server.act("edit_file", json!({"path": "src/a.txt", "old_text": "two", "new_text": "2"}));
    assert!(text(&edited["files"][0], "diff").contains("-two\n+2\n"), "{edited}");
    let path = server.host.workspace.join("src/a.txt");
    assert_fields(
        &server.act("read_file", json!({"path": path, "line_range": [2, 3]})),
        json!({"content": "2\nthree\n", "total_lines": 3}),
    );
    assert_eq!(
        server.act("list_files", json!({"glob": "**/*.txt"}))["entries"],
        json!([{"name": "src/a.txt", "is_dir": false, "size": 12}])
    );
    assert_eq!(server.stdout("cat src/a.txt"), "one\n2\nthree\n");
}

#[test]
fn they_work_in_a_session_without_host_programs() {
    let server = Server::start();
    let session = server.in_new_session(json!({"native": false}));
    session.act("write_file", json!({"path": "f", "content": "x"}));
    assert_eq!(session.act("read_file", json!({"path": "f"}))["content"], "x");
}

#[test]
fn no_path_leads_out_or_to_what_the_sandbox_protects() {
    let builder = Server::builder();
    assert!(builder.host.program("git").args(["init", "-q"]).status().unwrap().success());
    std::fs::write(builder.host.home.join("canary"), "canary").unwrap();
    let server = builder.start();
    server.stdout("ln -s ../home out; ln -s .git/hooks hooks; mkfifo pipe");
    for path in ["../home/canary", "out/canary", server.host.home.join("canary").to_str().unwrap()]
    {
        server.send("read_file", json!({"path": path})).error(403, "path_outside_workspace");
        server
            .send("write_file", json!({"path": path, "content": "x"}))
            .error(403, "path_outside_workspace");
    }
    for path in [".git/config", "hooks/pre-commit", ".git/commondir", ".git/HEAD"] {
        server.send("write_file", json!({"path": path, "content": "x"})).error(403, "forbidden");
    }
    server.send("read_file", json!({"path": "pipe"})).error(400, "invalid_arguments");
    assert_eq!(std::fs::read_to_string(server.host.home.join("canary")).unwrap(), "canary");
}

#[test]
fn reading_and_writing_back_cannot_destroy_a_secret() {
    let server = Server::builder()
        .config("[secrets]\nKEY = { from_env = 'K' }")
        .env("K", "fake123456")
        .start();
    server.write(".env", "KEY=fake123456\nMODE=a\n");
    let content = server.act("read_file", json!({"path": ".env"}))["content"].take();
    assert_eq!(content, "KEY=[secret:KEY]\nMODE=a\n");
    assert_ne!(server.send("write_file", json!({"path": ".env", "content": content})).status, 200);
    let edited = server
        .act("edit_file", json!({"path": ".env", "old_text": "MODE=a", "new_text": "MODE=b"}));
    assert!(!edited.to_string().contains("fake123456"));
    assert_eq!(
        server.try_bytes("GET", &server.session_path("/files/.env"), &[]).unwrap().1,
        b"KEY=[secret:KEY]\nMODE=b\n"
    );
    assert_eq!(server.file(".env").unwrap(), "KEY=fake123456\nMODE=b\n");
}

#[test]
fn a_keyed_change_is_made_once_and_shares_its_keys_with_jobs() {
    let server = Server::start();
    server.write("f", "a\n");
    let edit = json!({"path": "f", "old_text": "a", "new_text": "aa!", "idempotency_key": "k"});
    let first = server.act("edit_file", edit.clone());
    assert_fields(
        &server.act("edit_file", edit),
        json!({"action_id": first["action_id"], "files": first["files"], "replayed": true}),
    );
    assert_eq!(server.file("f").unwrap(), "aa!\n");
    server
        .send("write_file", json!({"path": "f", "content": "", "idempotency_key": "k"}))
        .error(409, "idempotency_conflict");
    server
        .send("run_shell", json!({"command": "true", "idempotency_key": "k"}))
        .error(409, "idempotency_conflict");
}

#[test]
fn edits_of_one_file_at_the_same_moment_all_land() {
    let server = Server::start();
    server.write("f", (0..16).map(|number| format!("<{number}>\n")).collect::<String>());
    std::thread::scope(|scope| {
        for number in 0..16 {
            let edit = json!({"path": "f", "old_text": format!("<{number}>"), "new_text": "done"});
            scope.spawn(|| server.act("edit_file", edit));
        }
    });
    assert_eq!(server.file("f").unwrap(), "done\n".repeat(16));
}

#[test]
#[cfg(debug_assertions)]
fn a_crash_midway_is_reported_with_the_files_that_changed() {
    for step in ["change-journalled", "file-renamed"] {
        let mut server = Server::builder().env("RUNWARD_TEST_CRASH_AT", step).start();
        server.write("one", "1\n");
        server.write("two", "2\n");
        let edit = json!({"diff": TWO_FILES, "idempotency_key": "k"});
        assert!(server.try_post(&server.session_path("/edit_file"), &edit).is_err());
        assert_eq!(server.wait_for_exit().signal(), Some(9));
        server.launch.env.clear();
        server.restart();
        let resent = server.send("edit_file", edit);
        if step == "file-renamed" {
            assert_eq!(resent.error(409, "edit_conflict")["changed_files"], json!(["one"]));
            assert_eq!(server.stdout("cat *; ls -A"), "uno\n2\none\ntwo\n");
        } else {
            resent.ok();
            assert_eq!(server.stdout("cat *; ls -A"), "uno\ndos\none\ntwo\n");
        }
    }
}

#[test]
fn a_config_file_reads_the_same_however_it_was_saved() {
    let config = "# 設定\nmax_concurrent_jobs = 7\n[[policy.rules]]\ncommand = ['道具']\ndecision = 'deny'\n";
    for variant in [
        config.to_owned(),
        config.replace('\n', "\r\n"),
        format!("\u{feff}{config}"),
        config.trim_end().to_owned(),
    ] {
        let server = Server::builder().config(&variant).start();
        assert_eq!(server.act("runtime_status", json!({}))["job_concurrency"]["limit"], 7);
        server.send("run_process", json!({"executable": "道具"})).error(403, "policy_denied");
    }
    let host = crate::harness::Host::new();
    std::fs::write(
        &host.config,
        "\u{feff}a = 1".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    )
    .unwrap();
    assert!(
        String::from_utf8(host.runward(&["serve"]).output().unwrap().stderr)
            .unwrap()
            .contains("UTF-8")
    );
}
