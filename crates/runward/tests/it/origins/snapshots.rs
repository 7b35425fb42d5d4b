//! Snapshots of sessions that have no image.

use serde_json::json;

use super::{destroy, fork, make, read, snapshot, stored};
use crate::harness::{Api, Server, ServerBuilder, text, wait_until};

const LIST: &str = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat dir/file; stat -c %y dir/file; echo $KEPT";

/// Returns the server, and a fork.
fn forks_are_whole_and_independent(builder: ServerBuilder) -> (Server, Api) {
    let mut server = builder.start();
    let origin = server.in_new_session(json!({}));
    origin.stdout(
        "mkdir -p dir/empty; echo one >dir/file; ln -s dir/file link; mkfifo pipe; touch .wh.name; chmod 700 .wh.name
         echo \"test $PWD = \\$PWD\" >script; truncate -s 50M sparse; export KEPT=yes TOP=$PWD; sleep 300 &",
    );
    let (before, id) = (origin.stdout(LIST), snapshot(&origin));
    origin.stdout("echo later >dir/file");
    destroy(&origin);
    server.restart();
    let [one, other] = [(); 2].map(|()| fork(&server, &id));
    assert_eq!(read(&one, "dir/file"), "one\n");
    assert_eq!(one.stdout(LIST), before);
    assert_eq!(server.host.count("sleep 300"), 0);
    one.stdout("test $TOP = $PWD && sh script && test $(du -k sparse | cut -f1) -lt 999 && rm -r dir/empty link && echo two >>dir/file");
    assert_eq!(one.act("exec", json!({"command": "mv dir moved && mv moved dir"}))["exit_code"], 0);
    one.act("write_file", json!({"path": "dir/new", "content": ""}));
    let grandchild = fork(&server, &snapshot(&one));
    assert_eq!(grandchild.stdout(LIST), one.stdout(LIST));

    server.request("DELETE", &format!("/api/v1/snapshots/{id}")).ok();
    make(&server, json!({"snapshot": id})).error(404, "not_found");
    server.restart();
    let [one, other, grandchild] =
        [one, other, grandchild].map(|it| Api { session: it.session, ..server.api.clone() });
    assert_eq!(other.stdout(LIST), before);
    [one, other].iter().for_each(destroy);
    wait_until("its files go with its last fork", || {
        !stored(&server.host, "snapshots").contains(&id)
    });
    assert_eq!(grandchild.stdout("cat dir/file"), "one\ntwo\n");
    (server, grandchild)
}

#[test]
fn forks_are_copies_where_there_are_no_mounts() {
    forks_are_whole_and_independent(Server::builder().args(&["--sandbox", "none"]));
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn forks_have_the_home_too_at_each_level() {
    for level in ["full", "landlock"] {
        let (server, session) = forks_are_whole_and_independent(
            Server::builder().args(&["--sandbox", level]).unprivileged(),
        );
        session.stdout(
            "mkdir -p ~/.local/bin; echo tool >~/.local/bin/tool; echo temporary >$TMPDIR/file",
        );
        let next = fork(&server, &snapshot(&session));
        let temporary = if level == "full" { "temporary\n" } else { "" };
        assert_eq!(
            next.shell("cat ~/.local/bin/tool $TMPDIR/file")["stdout"],
            format!("tool\n{temporary}")
        );
        assert_eq!(read(&next, "~%2F.local%2Fbin%2Ftool"), "tool\n");
        // With mounts, what a virtual environment has written down still holds.
        assert_eq!(next.stdout("pwd") == session.stdout("pwd"), level == "full");
        let own = server.host.state.join("sessions").join(&next.session).join("workspace/dir");
        assert_eq!(own.exists(), level != "full");
    }
}

#[test]
#[ignore = "needs root and user namespaces"]
fn forks_are_copies_at_the_same_path_where_overlays_do_not_work() {
    let builder = Server::builder();
    // An overlay cannot have its upper layer on another, as inside a container.
    let mount = r#"cd "$RUNWARD_STATE_DIR/.." && mkdir -p state lower upper work &&
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none state && cd workspace && exec "$@""#;
    let server = builder.wrapper(&["unshare", "--mount", "sh", "-c", mount, "sh"]).start();
    let origin = server.in_new_session(json!({}));
    let before = origin.stdout("echo kept >file; pwd; cat file");
    let session = fork(&server, &snapshot(&origin));
    assert_eq!(
        (session.stdout("pwd; cat file"), read(&session, "file")),
        (before, "kept\n".into())
    );
    let refusal = make(&server.owner_api, json!({"image": "oci:/nowhere"})).body;
    assert!(text(&refusal, "message").contains("overlays do not work"), "{refusal}");
}

#[test]
fn snapshots_are_the_tenants_own_and_count_against_its_disk() {
    let server = Server::builder().config("[limits]\ndisk_bytes = 3000000").start();
    let made = server.owner_api.post("/api/v1/tokens", json!({"name": "other"})).ok();
    let (other, session) =
        (Api::new(&server.url, text(&made, "token")), server.in_new_session(json!({})));
    session.stdout("head -c 2000000 /dev/urandom >large");
    let path = format!("/api/v1/snapshots/{}", snapshot(&session));
    assert_eq!(
        session.post(&session.session_path("/snapshots"), json!({})).body["kind"],
        "limit_exceeded"
    );
    assert_eq!(other.request("GET", "/api/v1/snapshots").ok()["snapshots"], json!([]));
    other.request("DELETE", &path).error(404, "not_found");
    snapshot(&other.in_new_session(json!({})));
    server.request("DELETE", &path).ok();
    snapshot(&session);
    server.post(&server.session_path("/snapshots"), json!({})).error(400, "invalid_arguments");
}

#[test]
fn a_kill_during_a_snapshot_leaves_nothing() {
    let mut server = Server::builder().env("RUNWARD_TEST_CRASH_AT", "snapshot-copied").start();
    let session = server.in_new_session(json!({}));
    session.stdout("echo one >file");
    assert!(session.try_post(&session.session_path("/snapshots"), &json!({})).is_err());
    assert_eq!(stored(&server.host, "snapshots").len(), 1);
    server.restart();
    assert_eq!(server.request("GET", "/api/v1/snapshots").ok()["snapshots"], json!([]));
    wait_until("the half-made one is gone", || stored(&server.host, "snapshots").is_empty());
}
