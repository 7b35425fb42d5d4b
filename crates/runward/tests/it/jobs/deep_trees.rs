//! Directories nested deeper than a path can name, a stack can follow or descriptors can hold open.

use serde_json::json;

use crate::harness::{Api, Host, Server, ServerBuilder, assert_fields, wait_until};

/// A line that makes `top`, runs `filling` in it, and buries the result under that many thousand directories.
fn nest(top: &str, thousands: usize, filling: &str) -> String {
    format!(
        "chain=$(printf 'd/%.0s' {{1..999}}); mkdir {top}; (cd {top}; {filling})
         for _ in {{1..{thousands}}}; do mkdir -p new/$chain && mv {top} new/${{chain}}d && mv new {top} || exit; done"
    )
}

/// Removes its own files, since a deep tree would overflow the stack of a temporary directory's destructor.
struct DeepServer(Server);

impl std::ops::Deref for DeepServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

impl Drop for DeepServer {
    fn drop(&mut self) {
        self.host.kill_everything();
        for top in [&self.host.workspace, &self.host.state] {
            let _ = runward_os::remove_tree(top);
        }
    }
}

/// A busy disk can take a minute to make and remove that many directories.
fn in_memory() -> ServerBuilder {
    let mut builder = Server::builder();
    builder.host = Host::within("/dev/shm".as_ref());
    builder
}

fn with_few_descriptors(builder: ServerBuilder) -> DeepServer {
    DeepServer(builder.wrapper(&["sh", "-c", r#"ulimit -n 256 && exec "$@""#, "sh"]).start())
}

fn assert_destroyed_without_trace(server: &Server, session: &Api) {
    session.request("DELETE", &session.session_path("")).ok();
    assert!(!server.host.state.join("sessions").join(&session.session).exists());
    assert_eq!(server.stdout("echo alive"), "alive\n");
}

#[test]
fn a_session_with_a_very_deep_tree_is_destroyed() {
    let server = with_few_descriptors(in_memory());
    let scratch = server.in_new_session(json!({}));
    scratch.stdout(&nest("deep", 15, "touch file"));
    assert_eq!(scratch.act("list_files", json!({"glob": "**/file"}))["entries"], json!([]));
    assert_destroyed_without_trace(&server, &scratch);
}

fn assert_modes_and_links_do_not_matter(server: &Server) {
    server.write("kept/canary", "alive");
    let kept = server.host.workspace.join("kept");
    let scratch = server.in_new_session(json!({}));
    let filling = format!(
        "for mode in 000 400 500; do mkdir -p $mode/inner; ln -s {} $mode/inner/link; chmod $mode $mode/inner $mode; done",
        kept.display()
    );
    scratch.stdout(&format!("{}; chmod 000 deep", nest("deep", 3, &filling)));
    assert_destroyed_without_trace(server, &scratch);
    assert_eq!(server.file("kept/canary").unwrap(), "alive");
}

#[test]
fn closed_directories_are_removed_and_links_are_not_followed() {
    assert_modes_and_links_do_not_matter(&DeepServer(in_memory().start()));
}

#[test]
#[ignore = "needs root, to run the server as another user: scripts/test-with-tools"]
fn that_holds_for_a_user_whom_modes_bind() {
    assert_modes_and_links_do_not_matter(&Server::builder().unprivileged().start());
}

#[test]
fn the_next_server_removes_a_deep_tree_that_has_no_session() {
    let mut server = with_few_descriptors(in_memory());
    server.stdout(&nest("deep", 15, "true"));
    let abandoned = server.host.state.join("sessions/abandoned");
    std::fs::rename(server.host.workspace.join("deep"), &abandoned).unwrap();
    server.0.restart();
    wait_until("the tree to go", || !abandoned.exists());
    assert_eq!(server.stdout("echo alive"), "alive\n");
}

#[test]
fn the_disk_limit_counts_files_that_no_path_can_name() {
    let server = Server::builder().config("[limits]\ndisk_bytes = 30_000_000").start();
    let scratch = server.in_new_session(json!({}));
    let line = format!(
        "exec 3>big; {}; head -c 60000000 /dev/zero >&3; sleep 300",
        nest("deep", 3, "mv ../big .")
    );
    let expected = json!({"execution_state": "stopped", "failure_kind": "disk_limit"});
    assert_fields(&scratch.shell(&line), expected);
    assert_destroyed_without_trace(&server, &scratch);
}

#[test]
#[ignore = "needs user namespaces and Landlock: scripts/test-with-tools"]
fn deep_trees_in_a_repository_break_no_guard() {
    for level in ["full", "landlock"] {
        let builder = in_memory().args(&["--sandbox", level]);
        let set_up = format!("git init -q; {}; mv deep .git/modules", nest("deep", 3, "true"));
        assert!(builder.host.program("bash").args(["-ec", &set_up]).status().unwrap().success());
        let server = with_few_descriptors(builder);
        server.shell(&format!("cd .git; {}; echo /tmp >commondir", nest("deep", 15, "true")));
        assert_eq!(server.stdout("ls .git | grep -c commondir || true"), "0\n", "{level}");
    }
}
