//! The sandbox's promises. Each guard is tried on a canary that the test made, at every level that claims it, as root
//! and as `nobody`; and again under `--sandbox none`, where the same attempt must succeed.
//!
//! Most need root, user namespaces and Landlock, so `scripts/test-with-tools` runs them.

mod file_reach;
mod files;
mod git;
mod grants;
mod guarded;
mod levels;
mod limits;
mod network;
mod paths;
mod processes;
mod real_work;
mod secrets;
mod tools;
mod trial;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Host, Server, ServerBuilder, text};

const FULL: &[&str] = &["full"];
const BOTH: &[&str] = &["full", "landlock"];
const FULL_AND_NONE: &[&str] = &["full", "none"];
const BOTH_AND_NONE: &[&str] = &["full", "landlock", "none"];

struct Case {
    server: Server,
    level: &'static str,
}

/// Runs `test` at each level, as root and as `nobody`, on a fresh host that `prepare` has set up.
fn at(
    levels: &[&'static str],
    prepare: impl Fn(ServerBuilder) -> ServerBuilder,
    test: impl Fn(&mut Case),
) {
    for level in levels {
        for as_root in [true, false] {
            println!("at level {level}, as {}", if as_root { "root" } else { "nobody" });
            let builder = prepare(Server::builder()).args(&["--sandbox", level]);
            test(&mut Case {
                server: if as_root { builder } else { builder.unprivileged() }.start(),
                level,
            });
        }
    }
}

impl Case {
    fn is_guarded(&self) -> bool {
        self.level != "none"
    }

    /// The command fails in a sandbox, and succeeds without one.
    #[track_caller]
    fn assert_guarded(&self, command: &str) {
        let output = self.shell(command);
        assert_eq!(output["execution_state"], "completed", "{command}: {output}");
        assert_eq!(output["exit_code"] != 0, self.is_guarded(), "{command}: {output}");
    }

    /// The stdout of a command that must succeed with no note and no question.
    #[track_caller]
    fn quietly(&self, command: &str) -> String {
        let output = self.shell(command);
        assert!(output["exit_code"] == 0 && output["message"].is_null(), "{command}: {output}");
        text(&output, "stdout").to_owned()
    }

    /// Answers the question that a result or an error carries, and returns it.
    #[track_caller]
    fn answer(&self, asking: &Value, decision: &str) -> Value {
        let path = format!("/api/v1/approvals/{}", text(asking, "approval_id"));
        self.owner_api.post(&path, json!({"decision": decision})).ok()
    }

    /// Runs a line outside the sandbox, as the user who owns the server's files.
    #[track_caller]
    fn as_owner(&self, line: &str) -> String {
        let mut words =
            self.launch.wrapper.iter().cloned().chain(["bash", "-ec", line].map(Into::into));
        succeed(self.host.program(words.next().unwrap()).args(words))
    }
}

impl std::ops::Deref for Case {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

#[track_caller]
fn succeed(command: &mut std::process::Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a line in a host's workspace before its server starts.
#[track_caller]
fn set_up(host: &Host, line: &str) {
    succeed(host.program("bash").args(["-ec", line]));
}

/// An executable file, with its directories.
fn put(path: impl AsRef<Path>, content: &str) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn message(output: &Value) -> &str {
    text(output, "message")
}
