//! What has no copy, and how a job's result says so.

use serde_json::json;

use super::*;
use crate::harness::assert_fields;

fn check_ignored_directories(builder: ServerBuilder) {
    let fill = "echo build/ >.gitignore; mkdir -p build/a node_modules/p/lib; echo 1 >build/a/f; echo 1 >node_modules/p/lib/f; echo 1 >a";
    let server = start_with(builder, fill);
    for line in [
        "echo 2 >node_modules/p/lib/f",
        "echo 3 >node_modules/p/lib/f",
        "mkdir -p node_modules/q/r; touch node_modules/q/r/f",
        "mv node_modules/q node_modules/s",
        "echo 2 >node_modules/s/r/f",
        "mkdir node_modules/s/r/t",
        "touch node_modules/s/r/t/f",
        "rm -r node_modules; mkdir -p node_modules/u",
        "touch node_modules/u/f",
        "rm -r node_modules",
    ] {
        let job = run(&server, line);
        assert_eq!(reasons(&job["not_undoable"]), ["node_modules/: ignored directory"], "{line}");
        assert_eq!(job["changes"], Value::Null, "{line}");
        by_owner(&server, "echo mine >build/a/f");
        assert_eq!(run(&server, "cat build/a/f")["not_undoable"], Value::Null, "after {line}");
    }
    let job = run(&server, "echo 2 >a; echo 2 >build/a/f");
    let list = server.act("list_changes", json!({"id": id(&job)}));
    assert_eq!(reasons(&list["not_undoable"]), ["build/: ignored directory"]);
    let undone = undo(&server, &job);
    assert_eq!(
        (lines(&undone["files"]), &undone["not_restored"]),
        (vec!["modified a".into()], &list["not_undoable"])
    );
    assert_eq!(server.file("build/a/f").unwrap(), "2\n");
}

#[test]
fn a_job_that_touches_an_ignored_directory_says_so() {
    check_ignored_directories(Server::builder());
}

#[test]
#[ignore = "needs user namespaces, to take inotify's watches away: scripts/test-with-tools"]
fn a_job_that_touches_an_ignored_directory_says_so_without_watches() {
    check_ignored_directories(without_watches());
}

#[test]
fn a_large_file_is_listed_and_never_called_undoable() {
    let server = server_with(
        "echo '*.log' >.gitignore; truncate -s 17M big; echo 1 >grown; echo 1 >small.log; echo 1 >a",
    );
    let job = run(
        &server,
        "echo 1 >>big; truncate -s 17M grown new; truncate -s 2M out.log; rm small.log; echo 2 >a",
    );
    let uncovered = [
        "big: over 16 MiB",
        "grown: over 16 MiB",
        "new: over 16 MiB",
        "out.log: ignored, and over 1 MiB",
    ];
    assert_eq!(
        (&job["changes_total"], reasons(&job["not_undoable"])),
        (&json!(6), uncovered.map(String::from).into())
    );
    let files = listed(&server, &job);
    let undoable = files.as_array().unwrap().iter().filter(|file| file["undoable"] == true);
    assert_eq!(undoable.map(|file| text(file, "path")).collect::<Vec<_>>(), ["a", "small.log"]);
    let undone = undo(&server, &job);
    assert_eq!(
        (lines(&undone["files"]).len(), reasons(&undone["not_restored"])),
        (2, uncovered.map(String::from).into())
    );
    assert!(server.host.workspace.join("new").exists());
}

#[test]
fn a_job_cannot_take_a_directory_out_of_tracking() {
    let server = server_with("mkdir src; echo 1 >src/a");
    run(&server, "echo '*' >.gitignore; touch src/CACHEDIR.TAG");
    undo(&server, &run(&server, "rm -r src"));
    assert_eq!(server.file("src/a").unwrap(), "1\n");
    by_owner(&server, "echo src >.gitignore");
    assert_eq!(
        reasons(&run(&server, "echo 2 >src/a")["not_undoable"]),
        ["src/: ignored directory"]
    );
}

#[test]
fn files_that_are_no_longer_ignored_do_not_count_as_created() {
    let server = server_with("echo out >.gitignore; mkdir out; echo 1 >out/kept");
    let job = run(&server, "rm .gitignore");
    assert_eq!(lines(&job["changes"]), ["deleted .gitignore"]);
    let edit = run(&server, "echo 2 >out/kept");
    assert_eq!(lines(&edit["changes"]), ["modified out/kept"]);
    server.act("undo", json!({"since": id(&job)}));
    assert_eq!(server.file("out/kept").unwrap(), "1\n");
}

#[test]
fn a_nested_repository_is_covered_even_if_the_outer_one_ignores_it() {
    let server = server_with(
        "git init -q; printf 'inner\\nsrc\\n' >.gitignore; git init -q inner; mkdir inner/src; echo 1 >inner/src/a",
    );
    let job = run(&server, "rm -rf inner");
    assert_eq!(reasons(&job["not_undoable"]), ["inner/.git/: git's own directory"]);
    undo(&server, &job);
    assert_eq!(server.file("inner/src/a").unwrap(), "1\n");
}

#[test]
fn what_is_nested_too_deeply_or_is_no_file_is_named() {
    let server = server_with("");
    let job = run(&server, &format!("mkfifo pipe; mkdir -p {}", "d/".repeat(200)));
    let expected =
        [format!("{}: nested too deeply", "d/".repeat(129)), "pipe: not a regular file".into()];
    assert_eq!(reasons(&job["not_undoable"]), expected);
}

#[test]
fn more_new_files_than_a_scan_copies_are_undone_all_the_same() {
    let server = server_with("");
    let job = run(&server, "mkdir d; cd d; for i in {1..3000}; do echo $i >$i; done");
    assert_fields(&job, json!({"changes_total": 3000, "not_undoable": null}));
    let made = tree(&server.host.workspace);
    let undone = undo(&server, &job);
    assert_eq!((tree(&server.host.workspace), &undone["files_total"]), (Tree::new(), &json!(3000)));
    undo(&server, &undone);
    assert_eq!(tree(&server.host.workspace), made);
}

#[test]
fn a_file_that_was_moved_from_where_there_is_no_copy_keeps_its_new_name() {
    let server = server_with(
        "printf 'data\\n*.db\\n' >.gitignore; mkdir data; echo 1 >data/x; head -c 2000000 /dev/zero >a.db
         touch -d yesterday data/x",
    );
    let job = run(&server, "mv data dataset; mv a.db a.bak; touch new");
    let said = reasons(&job["not_undoable"]);
    for path in ["a.bak", "dataset/x"] {
        assert!(
            said.contains(&format!(
                "{path}: it may have been moved from where undo cannot put it back"
            )),
            "{job}"
        );
    }
    assert_eq!(lines(&undo(&server, &job)["files"]), ["deleted new"]);
}

#[test]
fn thousands_of_files_are_undone_job_by_job() {
    let server = server_with("seq 2500 | xargs touch");
    let [first, second] =
        ["1", "2"].map(|text| run(&server, &format!("for f in *; do echo {text} >>$f; done")));
    undo(&server, &second);
    assert_eq!(undo(&server, &first)["files_total"], 2500);
}
