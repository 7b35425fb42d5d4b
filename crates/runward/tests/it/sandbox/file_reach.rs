//! File actions and `cwd` reach what the session's commands reach, and no more.

use serde_json::json;

use super::{BOTH, Case, at, put};
use crate::harness::{ServerBuilder, text};

fn with_files_outside(builder: ServerBuilder) -> ServerBuilder {
    let files = ["closed/file", "readable/file", "writable/file", "home/.ssh/id"];
    files.into_iter().for_each(|file| put(builder.host.root.join(file), "outside"));
    let [read, write] = ["readable", "writable"].map(|name| builder.host.root.join(name));
    builder.config(&format!("[sandbox]\nread = [{read:?}]\nwrite = [{write:?}]"))
}

impl Case {
    fn content(&self, path: &str) -> Option<String> {
        self.send("read_file", json!({"path": path})).body["content"].as_str().map(Into::into)
    }

    fn can_write(&self, path: &str) -> bool {
        self.send("write_file", json!({"path": path, "content": "written"})).status == 200
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn actions_and_commands_agree_on_every_path() {
    at(BOTH, with_files_outside, |case| {
        let root = case.host.root.display();
        case.stdout(&format!(
            "ln -s {root}/closed shut; ln -s {root}/readable open; ln -s /etc/shadow ~/shadow"
        ));
        let whole = ["home/.ssh/id", "state/token", "closed/file", "readable/file"]
            .map(|it| format!("{root}/{it}"));
        let others = [
            "shut/file",
            "open/file",
            "../writable/file",
            "../closed/file",
            "~/shadow",
            "/etc/shadow",
            "/etc/passwd",
        ];
        for path in whole.iter().map(String::as_str).chain(others) {
            let job = case.shell(&format!("cat {path}"));
            let by_command = Some(text(&job, "stdout").to_owned()).filter(|it| !it.is_empty());
            assert_eq!(case.content(path), by_command, "{path}");
        }
        for path in
            ["open/new", "shut/new", "../closed/file", "../new", "/usr/runward-canary", "/tmp"]
        {
            assert!(!case.can_write(path), "{path}");
        }
        assert!(case.can_write("../writable/a/new"));
        assert_eq!(case.as_owner("cat ../writable/a/new ../closed/file"), "writtenoutside");
        case.send("run_shell", json!({"command": "true", "cwd": "shut"}))
            .error(403, "path_outside_workspace");
        assert_eq!(case.shell_with("cat file", json!({"cwd": "open"}))["stdout"], "outside");
        assert_eq!(case.shell_with("pwd", json!({"cwd": "/usr/bin"}))["stdout"], "/usr/bin\n");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_sessions_home_and_tmp_are_shared_with_its_commands() {
    at(BOTH, with_files_outside, |case| {
        let name = format!("/tmp/{}", runward_protocol::random_id("reach-", 12));
        // At level `landlock`, the session's part of /tmp lies elsewhere while it has no process.
        for before in ["true", "sleep 300 &"] {
            case.stdout(before);
            for path in [
                &format!("{name}{}", before.len()),
                &format!("{name}/a/b"),
                "~/.toolrc",
                "$HOME/x",
                "$TMPDIR/y",
            ] {
                assert!(case.can_write(path), "{path}");
                assert_eq!(case.stdout(&format!("cat {path}; echo made >{path}")), "written");
                assert_eq!(case.content(path).unwrap(), "made\n");
                case.act(
                    "edit_file",
                    json!({"path": path, "old_text": "made", "new_text": "edited"}),
                );
                assert_eq!(case.stdout(&format!("cat {path}")), "edited\n");
            }
        }
        assert_eq!(
            case.act("list_files", json!({"path": name, "glob": "**/b"}))["entries"][0]["name"],
            "a/b"
        );
        assert_eq!(case.shell_with("ls", json!({"cwd": format!("{name}/a")}))["stdout"], "b\n");
        assert_eq!(case.as_owner("ls -A . ../home"), ".:\n\n../home:\n.ssh\n");
        let embedded = case.in_new_session(json!({"native": false}));
        embedded
            .send("read_file", json!({"path": "/etc/passwd"}))
            .error(403, "path_outside_workspace");
        embedded
            .send("write_file", json!({"path": "~/x", "content": ""}))
            .error(403, "path_outside_workspace");
    });
}
