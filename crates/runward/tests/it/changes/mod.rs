//! Each action's changed files, and undoing them.

mod authors;
mod cli;
mod coverage;
#[cfg(debug_assertions)]
mod crashes;
mod listing;
mod property;
mod store;
mod undo;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Api, Server, ServerBuilder, text};

#[derive(Clone, Debug, PartialEq)]
enum Found {
    File(u32, Vec<u8>),
    Link(Vec<u8>),
    Directory(u32),
}

type Tree = BTreeMap<String, Found>;

/// All that is below `root`, apart from what is in any `.git`. It shares no code with the product.
fn tree(root: &Path) -> Tree {
    let (mut tree, mut unread) = (Tree::new(), vec![root.to_owned()]);
    while let Some(directory) = unread.pop() {
        for path in std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let mode = metadata.permissions().mode() & 0o7777;
            let found = if path.ends_with(".git") {
                continue;
            } else if metadata.is_symlink() {
                Found::Link(path.read_link().unwrap().as_os_str().as_bytes().to_vec())
            } else if metadata.is_dir() {
                unread.push(path.clone());
                Found::Directory(mode)
            } else {
                Found::File(mode, std::fs::read(&path).unwrap())
            };
            tree.insert(path.strip_prefix(root).unwrap().to_string_lossy().into_owned(), found);
        }
    }
    tree
}

/// Runs a line as the workspace's owner would, outside runward.
#[track_caller]
fn by_owner(server: &Server, line: &str) {
    let output = server.host.program("bash").args(["-ec", line]).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A server whose workspace `line` has filled. The policy asks nothing, so that a test can remove what it likes.
fn server_with(line: &str) -> Server {
    start_with(Server::builder(), line)
}

fn start_with(builder: ServerBuilder, line: &str) -> Server {
    assert!(builder.host.program("bash").args(["-ec", line]).status().unwrap().success(), "{line}");
    let mut server = builder.start();
    server.api = server.owner_api.clone();
    server
}

/// Runs a line that must succeed, whatever the policy thinks of it.
#[track_caller]
fn run(server: &Server, line: &str) -> Value {
    let api = Api { session: server.session.clone(), ..server.owner_api.clone() };
    let job = api.shell_with(line, json!({"approved": true}));
    assert_eq!(job["exit_code"], 0, "{line}: {job}");
    job
}

/// Each entry as `change path`.
fn lines(files: &Value) -> Vec<String> {
    let line = |file| format!("{} {}", text(file, "change"), text(file, "path"));
    files.as_array().into_iter().flatten().map(line).collect()
}

/// Each entry as `path: reason`.
fn reasons(paths: &Value) -> Vec<String> {
    let line = |path| format!("{}: {}", text(path, "path"), text(path, "reason"));
    paths.as_array().into_iter().flatten().map(line).collect()
}

/// Of a job, or of another action.
fn id(result: &Value) -> &str {
    result["job_id"].as_str().unwrap_or_else(|| text(result, "action_id"))
}

#[track_caller]
fn undo(api: &Api, result: &Value) -> Value {
    api.act("undo", json!({"id": id(result)}))
}

#[track_caller]
fn listed(api: &Api, result: &Value) -> Value {
    api.act("list_changes", json!({"id": id(result)}))["files"].take()
}

const GIT: &str = "git -c user.name=t -c user.email=t@example.com";

/// A server that can have no inotify watch. The limit holds only in the namespace that `unshare` makes.
fn without_watches() -> ServerBuilder {
    let turn_off = r#"echo 0 >/proc/sys/user/max_inotify_watches && exec "$@""#;
    Server::builder().wrapper(&["unshare", "-Ur", "sh", "-c", turn_off, "sh"])
}
