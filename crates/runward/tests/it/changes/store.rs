//! The store: what it keeps, who can reach it, and what happens when it is full or damaged.

use std::path::PathBuf;

use serde_json::json;

use super::*;
use crate::harness::{assert_fields, wait_until};

const SECRET: &str = "hunter2-of-the-tests";
const WITH_SECRET: &str = "[secrets.KEY]\nfrom_env = 'SOURCE'";

fn store_files(server: &Server) -> Vec<(PathBuf, Found)> {
    let root = server.host.state.join("changes");
    tree(&root).into_iter().map(|(path, found)| (root.join(path), found)).collect()
}

fn store_bytes(server: &Server) -> u64 {
    runward_os::tree_bytes(&server.host.state.join("changes"))
}

/// The files in the state directory that hold `text`.
fn holding(server: &Server, text: &str) -> String {
    let grep = server
        .host
        .program("grep")
        .args(["-rlaF", "-D", "skip", text])
        .arg(&server.host.state)
        .output();
    String::from_utf8(grep.unwrap().stdout).unwrap()
}

#[test]
fn only_the_owner_can_read_the_store_and_nothing_is_written_into_the_workspace() {
    let server = server_with("git init -q; echo canary-content >a");
    let (workspace, git) = (server.host.workspace.clone(), server.host.workspace.join(".git"));
    run(&server, "true");
    let before = (tree(&workspace), tree(&git));
    undo(&server, &run(&server, "rm a"));
    assert_eq!((tree(&workspace), tree(&git)), before);
    assert_ne!(holding(&server, "canary-content"), "");
    for (path, found) in store_files(&server) {
        assert!(matches!(found, Found::File(0o600, _) | Found::Directory(0o700)), "{path:?}");
        let attempt = server.shell(&format!("cat '{0}' || ls '{0}' || rm '{0}'", path.display()));
        assert!(attempt["exit_code"] != 0 && attempt["stdout"] == "" && path.exists(), "{attempt}");
    }
}

#[test]
fn a_content_is_stored_once() {
    let server = server_with("head -c 1000000 /dev/urandom >a");
    run(&server, "for i in {1..20}; do cp a copy$i; done");
    run(&server, "mv a b; rm copy*");
    assert!((1_000_000..2_500_000).contains(&store_bytes(&server)), "{}", store_bytes(&server));
}

#[test]
fn a_secret_is_restored_and_masked_and_stored_nowhere() {
    let builder = Server::builder().config(WITH_SECRET).env("SOURCE", SECRET);
    let server = start_with(
        builder,
        &format!("printf 'A=1\\nKEY={SECRET}\\n' >.env; ln -s {SECRET} link; echo 1 >{SECRET}.txt"),
    );
    let original = tree(&server.host.workspace);
    let job = run(&server, r#"sed -i s/A=1/A=2/ .env; rm link; echo "$KEY" >leak"#);
    let list = server.act("list_changes", json!({"diff": true})).to_string();
    assert!(list.contains(" KEY=[secret:KEY]") && !list.contains(SECRET), "{list}");
    undo(&server, &job);
    assert_eq!(tree(&server.host.workspace), original);

    let named = run(&server, r#"rm "$KEY.txt"; mkdir "$KEY"; touch "$KEY/f""#);
    let expected =
        ["[secret:KEY]/: its name holds a secret", "[secret:KEY].txt: its name holds a secret"];
    assert_eq!(reasons(&named["not_undoable"]), expected);
    assert_eq!(undo(&server, &named)["files"], json!([]));
    assert_eq!(holding(&server, SECRET), "");
}

#[test]
fn a_secret_that_is_configured_later_is_cut_out_of_the_older_copies() {
    let mut server = server_with(&format!("echo KEY={SECRET} >.env"));
    let job = run(&server, "rm .env");
    assert_ne!(holding(&server, SECRET), "");
    std::fs::write(&server.host.config, WITH_SECRET).unwrap();
    let restart_with = |server: &mut Server, value: &str| {
        server.launch.env = vec![("SOURCE".into(), value.into())];
        server.restart();
        listed(server, &job)[0]["undoable"] == true
    };
    assert!(restart_with(&mut server, SECRET));
    assert_eq!(holding(&server, SECRET), "");
    assert!(!restart_with(&mut server, "another value"));
    assert!(restart_with(&mut server, SECRET));
    undo(&server, &job);
    assert_eq!(server.file(".env").unwrap(), format!("KEY={SECRET}\n"));
}

#[test]
fn the_store_keeps_to_its_cap_by_forgetting_the_oldest_changes() {
    let server = start_with(Server::builder().config("[retention]\nmax_undo_bytes = 4000000"), "");
    let jobs: Vec<_> = (0..40).map(|_| run(&server, "head -c 300000 /dev/urandom >f")).collect();
    assert!(jobs.iter().all(|job| job["not_undoable"].is_null()));
    assert_eq!(lines(&undo(&server, &jobs[39])["files"]), ["modified f"]);
    assert!(store_bytes(&server) < 5_000_000, "{}", store_bytes(&server));
    let error = server.send("undo", json!({"since": id(&jobs[0])})).error(404, "not_found");
    assert!(text(&error, "message").contains("not kept"), "{error}");
    let list = server.act("list_changes", json!({"since": id(&jobs[0])}));
    assert!(
        list["files"][0]["undoable"] == false && text(&list, "message").contains("not kept"),
        "{list}"
    );

    let job = run(&server, "head -c 3000000 /dev/urandom >large");
    assert_eq!(reasons(&job["not_undoable"]), ["large: the store or its disk was full"]);
    assert_eq!(listed(&server, &job)[0]["undoable"], false);
}

#[test]
fn old_changes_are_pruned_and_a_scratch_sessions_store_goes_with_it() {
    let server = start_with(
        Server::builder().config("[retention]\nmax_age_secs = 1"),
        "echo old-content >a; echo kept-content >b",
    );
    run(&server, "rm a");
    wait_until("the copy to be pruned", || holding(&server, "old-content").is_empty());
    assert_ne!(holding(&server, "kept-content"), "");

    let server = server_with("");
    let scratch = server.in_new_session(json!({"track_changes": true}));
    scratch.shell("echo scratch''-content >a");
    assert!(holding(&server, "scratch-content").contains("/changes/"));
    scratch.request("DELETE", &scratch.session_path("")).ok();
    assert_eq!(holding(&server, "scratch-content"), "");
}

#[test]
fn a_damaged_or_unusable_store_stops_no_command() {
    let mut server = server_with("echo 1 >a; echo 1 >b; echo 1 >c");
    let lost = run(&server, "rm a");
    server.end_with(rustix::process::Signal::KILL);
    for (path, _) in store_files(&server).into_iter().filter(|(path, _)| path.is_file()) {
        std::fs::write(path, "no database at all, but long enough to be taken for a header")
            .unwrap();
    }
    server.restart();
    server.send("undo", json!({"id": id(&lost)})).error(404, "not_found");
    assert_eq!(lines(&undo(&server, &run(&server, "rm b"))["files"]), ["created b"]);

    server.end_with(rustix::process::Signal::KILL);
    let stores = server.host.state.join("changes");
    std::fs::remove_dir_all(&stores).and_then(|()| std::fs::write(&stores, "")).unwrap();
    server.restart();
    let job = run(&server, "rm c");
    assert_eq!(
        (lines(&job["changes"]), reasons(&job["not_undoable"]).len()),
        (vec!["deleted c".into()], 1)
    );
    assert_fields(&listed(&server, &job)[0], json!({"undoable": false}));
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk: scripts/test-with-tools"]
fn the_store_never_fills_the_disk() {
    let mount = r#"mkdir "$RUNWARD_STATE_DIR" && mount -t tmpfs -o size=80m none "$RUNWARD_STATE_DIR" && exec "$@""#;
    let builder = Server::builder().wrapper(&["unshare", "-Urm", "sh", "-c", mount, "sh"]);
    let server = start_with(
        builder,
        "echo 1 >a; for i in {1..10}; do head -c 10000000 /dev/urandom >big$i; done",
    );
    let job = run(&server, "rm a big*");
    assert_eq!(job["changes_total"], 11);
    assert!(
        reasons(&job["not_undoable"]).contains(&"big9: the store or its disk was full".into()),
        "{job}"
    );
    undo(&server, &job);
    assert_eq!(server.file("a").unwrap(), "1\n");
}

#[test]
fn another_tenants_secret_is_masked_in_diffs_too() {
    let config = format!("{WITH_SECRET}\ntenants = ['other']");
    let builder = Server::builder().config(&config).env("SOURCE", SECRET);
    let server = start_with(builder, &format!("echo KEY={SECRET} >.env"));
    run(&server, "echo more >>.env");
    let list = server.act("list_changes", json!({"diff": true})).to_string();
    assert!(list.contains(" KEY=[secret:KEY]") && holding(&server, SECRET).is_empty(), "{list}");
}
