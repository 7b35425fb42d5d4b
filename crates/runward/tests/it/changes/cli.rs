//! `runward changes` and `runward undo`.

use serde_json::json;

use super::*;
use crate::harness::Host;

/// Its exit code, stdout and stderr.
fn cli(host: &Host, directory: &str, args: &[&str]) -> (i32, String, String) {
    let output = host.runward(args).current_dir(host.workspace.join(directory)).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[test]
fn the_owner_sees_and_undoes_what_any_session_did_even_one_that_has_ended() {
    let server =
        server_with("git init -q; mkdir src; printf 'a\\tb\\n' >src/a; echo plan >plan.md");
    let (host, original) = (&server.host, tree(&server.host.workspace));
    let agent = server.in_new_session(json!({"workspace": host.workspace}));
    let first = agent.shell("sed -i s/a/A/ src/a; touch src/b");
    agent.request("DELETE", &agent.session_path("")).ok();
    assert_eq!(cli(host, "", &["run", "-c", "rm plan.md"]), (0, String::new(), String::new()));
    cli(host, "", &["run", "-c", "mkdir node_modules"]);

    let (_, table, notes) = cli(host, "src", &["changes"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        rows[2..],
        [["modified", "src/a", id(&first), "yes"], ["created", "src/b", id(&first), "yes"]]
    );
    assert_eq!(notes, "runward: not undoable: node_modules/ (ignored directory)\n");
    let diff = cli(host, "src", &["changes", id(&first), "--diff", "--path", "a"]).1;
    assert_eq!(diff, "--- a/src/a\n+++ b/src/a\n@@ -1,1 +1,1 @@\n-a\tb\n+A\tb\n");

    let (code, said, _) = cli(host, "", &["undo"]);
    assert!(
        code == 0
            && said.starts_with(&format!(
                "undid {}: run_shell rm plan.md\n  created  plan.md\n",
                rows[1][2]
            )),
        "{said}"
    );
    server.write("src/b", "mine");
    let (code, _, refusal) = cli(host, "", &["undo", id(&first)]);
    assert!(
        code == 1 && refusal.contains("since: src/b") && refusal.contains("--path"),
        "{refusal}"
    );
    server.write("src/b", "");
    by_owner(&server, "rmdir node_modules");
    let undone: Value =
        serde_json::from_str(&cli(host, "", &["undo", "--since", id(&first), "--json"]).1).unwrap();
    assert_eq!(lines(&undone["files"]), ["modified src/a", "deleted src/b"]);
    assert_eq!(tree(&host.workspace), original);
}

#[test]
fn with_nothing_to_go_on_it_says_why() {
    let host = Host::new();
    assert_eq!(
        cli(&host, "", &["changes"]),
        (0, String::new(), "runward: no file changed\n".into())
    );
    for (directory, args, expected) in [
        ("", &["undo"][..], "no action has changed a file"),
        ("", &["undo", "job_unknown"], "no record of `job_unknown`"),
        ("../home", &["changes"], "no changes are tracked here"),
    ] {
        let (code, _, said) = cli(&host, directory, args);
        assert!(code == 1 && said.contains(expected), "{said}");
    }
}
