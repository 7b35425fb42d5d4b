//! What holds in a session whose root is an image.

use serde_json::json;
use tar::EntryType::{Directory, Link, Regular, Symlink};

use super::fixtures::{busybox, tar_of};
use super::{fork, make, read, sh, snapshot, stored};
use crate::harness::{Server, assert_fields, text, wait_until};

/// For `nobody`, with the image's reference.
fn with_busybox(config: &str) -> (Server, String) {
    let builder = Server::builder().config(config);
    let image = busybox(&builder.host);
    (builder.unprivileged().start(), image)
}

#[test]
#[ignore = "needs root, busybox, umoci and skopeo"]
fn the_root_is_the_images_and_the_sessions_own() {
    let (mut server, image) = with_busybox("");
    sh(
        &server.host,
        "skopeo copy -q oci:layout:busybox docker-archive:saved.tar; chmod a+r saved.tar",
    );
    let archive = format!("docker-archive:{}/saved.tar", server.host.root.display());
    let [one, other] =
        [&image, &archive].map(|image| server.owner_api.in_new_session(json!({"image": image})));
    for session in [&one, &other] {
        let seen = session.stdout("echo $PWD $HOME $FROM_IMAGE $(id -u); test ! -e /usr && ls /data /opaque; cat /etc/shadow");
        assert_eq!(seen, "/app /root yes 0\n/data:\ndir\nkept\n\n/opaque:\nfresh\nhash\n");
    }
    one.stdout("rm -r /data/dir; echo mine >/etc/motd; chown 5:5 /etc/motd; export KEPT=1");
    one.shell_with("cd /data", json!({"shell_id": "main"}));
    assert_eq!(other.stdout("ls /data; test ! -e /etc/motd"), "dir\nkept\n");
    let once = json!({"idempotency_key": "k", "shell_id": "main", "pty": true});
    one.shell_with("tty >>ran", once.clone());
    server.restart();
    let one = crate::harness::Api { session: one.session, ..server.owner_api.clone() };
    assert_eq!(read(&one, "%2Fetc%2Fmotd"), "mine\n");
    assert_eq!(one.shell_with("tty >>ran", once)["replayed"], true);
    assert_eq!(one.stdout("echo $KEPT; cat /data/ran"), "1\n/dev/pts/0\n");
    assert_eq!(
        one.shell(
            r"printf 'CONNECT example.com:443 HTTP/1.1\r\n\r\n' | nc 127.0.0.1 ${HTTP_PROXY##*:}"
        )["blocked_hosts"],
        json!(["example.com"])
    );
    assert_ne!(one.shell("mv /run /moved || touch /run/runward/x")["exit_code"], 0);
}

#[test]
#[ignore = "needs root, busybox and umoci"]
fn file_actions_see_what_commands_see_and_nothing_of_the_host() {
    let (server, image) = with_busybox("");
    let session = server.owner_api.in_new_session(json!({"image": image}));
    assert_eq!(read(&session, "main"), "one\n");
    for path in ["main", "/link/new", "~/dir/new", "/tmp/new"] {
        session.act("write_file", json!({"path": path, "content": "written\n"}));
    }
    assert_eq!(session.stdout("cat main /data/new /root/dir/new /tmp/new"), "written\n".repeat(4));
    let listed = session.act("list_files", json!({"path": "/"}));
    assert!(
        listed["entries"].as_array().unwrap().iter().any(|it| it["name"] == "opaque"),
        "{listed}"
    );
    assert_eq!(session.shell_with("pwd", json!({"cwd": "/link/dir"}))["stdout"], "/data/dir\n");
    assert_eq!(session.act("exec", json!({"command": "cat main"}))["stdout"], "written\n");

    let canary = server.host.root.join("canary");
    std::fs::write(&canary, "the host's").unwrap();
    session.stdout(&format!("ln -s {} out", canary.display()));
    for path in ["out", canary.to_str().unwrap(), "/usr/bin/env"] {
        session.send("read_file", json!({"path": path})).error(404, "not_found");
    }
    session.act("write_file", json!({"path": "out", "content": "changed"}));
    assert_eq!(std::fs::read_to_string(canary).unwrap(), "the host's");
}

#[test]
#[ignore = "needs root, busybox and umoci"]
fn changes_are_tracked_and_undone_in_an_attached_or_a_scratch_workspace() {
    let (server, image) = with_busybox("");
    server.stdout("git init -q; echo one >main");
    for fields in [
        json!({"image": image, "workspace": server.host.workspace}),
        json!({"image": image, "track_changes": true}),
    ] {
        let session = server.owner_api.in_new_session(fields);
        let job = session.shell("echo $FROM_IMAGE >main");
        assert_eq!(job["changes"], json!([{"path": "main", "change": "modified"}]), "{job}");
        session.act("undo", json!({"id": job["job_id"]}));
        assert_eq!(session.stdout("cat main"), "one\n");
    }
    let line = "echo $FROM_IMAGE; cat main; echo x >.git/hooks/pre-commit";
    let output =
        server.host.runward(&["run", "--image", "oci:../layout", "-c", line]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "yes\none\n", "{output:?}");
    assert_eq!(server.file(".git/hooks/pre-commit"), None);
}

#[test]
#[ignore = "needs root, busybox and umoci"]
fn a_layer_cannot_write_outside_its_root_or_past_the_limit() {
    let (server, _) = with_busybox("[images]\nmax_bytes = 8000000");
    let outside = server.host.home.to_str().unwrap();
    let (canary, climb) = (&format!("{outside}/canary"), &format!("../../../../..{outside}"));
    sh(&server.host, &format!("echo intact >{canary}; chown 65534 {canary}"));
    let large = "x".repeat(9_000_000);
    let climbing = format!("{climb}/canary");
    let layers: [(&[_], _); 9] = [
        (&[(Regular, &*climbing, "bad")], 400),
        (&[(Regular, &**canary, "bad")], 200),
        (&[(Symlink, "out", outside), (Regular, "out/canary", "bad")], 200),
        (
            &[
                (Symlink, "out", climb),
                (Regular, "out/.wh.canary", ""),
                (Regular, "out/.wh..wh..opq", ""),
            ],
            200,
        ),
        (&[(Symlink, "out", canary), (Regular, "out", "bad"), (Symlink, "etc/hosts", canary)], 200),
        (&[(Link, "out", canary)], 400),
        (&[(Symlink, "up", outside), (Link, "out", "up/canary")], 400),
        (&[(Directory, "d", ""), (Regular, "d/.wh...", "")], 400),
        (&[(Regular, "large", &large)], 413),
    ];
    for (number, (members, status)) in layers.into_iter().enumerate() {
        std::fs::write(server.host.root.join("layer.tar"), tar_of(members)).unwrap();
        sh(
            &server.host,
            &format!(
                "umoci raw add-layer --image layout:busybox --tag t{number} layer.tar; chmod -R a+rX layout"
            ),
        );
        let reply = make(
            &server.owner_api,
            json!({"image": format!("oci:{}/layout:t{number}", server.host.root.display())}),
        );
        assert_eq!(reply.status, status, "layer {number}: {}", reply.body);
        assert_eq!(
            sh(&server.host, &format!("cat {canary}; stat -c %h {canary}; ls -A {outside}")),
            "intact\n1\ncanary\n"
        );
    }
    assert_eq!(stored(&server.host, "images").len(), 4);
}

#[test]
#[ignore = "needs root, busybox and umoci"]
fn a_snapshot_of_a_fork_keeps_what_each_removed() {
    let (server, image) = with_busybox("");
    let list = "find /app /data /opaque /made /link | sort; stat -c '%n %a' /made/*";
    let mut session = server.owner_api.in_new_session(json!({"image": image}));
    for step in [
        "rm -r /data/dir main; mkdir -p /made/closed; touch /made/a /made/b /made/closed/x; ln /made/a /made/c; chmod 0 /made/a /made/closed",
        "mkdir /data/dir; rm /made/b; rm -r /opaque; mkdir /opaque; touch /opaque/new main",
        "rm /opaque/new /link /data/kept; mkdir /link",
    ] {
        let before = session.stdout(&format!("set -e; {step}; {list}"));
        session = fork(&server.owner_api, &snapshot(&session));
        assert_eq!(session.stdout(list), before, "{step}");
    }
    assert_eq!(session.request("GET", &session.session_path("")).ok()["image"], image);
    assert_eq!(session.stdout("test /made/a -ef /made/c && ls /made"), "a\nc\nclosed\n");
}

#[test]
#[ignore = "needs root, busybox and umoci"]
fn the_working_directory_may_have_the_path_of_one_that_the_host_hides_things_in() {
    let (server, image) = with_busybox("");
    sh(
        &server.host,
        "umoci config --image layout:busybox --config.workingdir $PWD; chmod -R a+rX layout",
    );
    let session = server.owner_api.in_new_session(json!({"image": image}));
    assert_eq!(session.stdout("pwd; ls -A"), format!("{}\n", server.host.root.display()));
}

#[test]
#[ignore = "needs root, busybox and umoci"]
fn limits_hold_in_an_image() {
    let (server, image) = with_busybox("");
    let session =
        server.owner_api.in_new_session(json!({"image": image, "limits": {"disk_bytes": 4 << 20}}));
    let job = session.shell("head -c 50000000 /dev/zero >/large; sleep 100");
    assert_fields(&job, json!({"failure_kind": "disk_limit"}));
    session.start("sleep 311 & wait");
    super::destroy(&session);
    wait_until("its files are gone", || {
        !stored(&server.host, "sessions").contains(&session.session)
    });
}

#[test]
fn without_mounts_an_image_is_unavailable_and_the_answer_says_why() {
    let server = Server::builder().args(&["--sandbox", "none"]).start();
    let refusal = make(&server.owner_api, json!({"image": "oci:/nowhere"}));
    assert_eq!(refusal.body["kind"], "capability_unavailable");
    assert!(text(&refusal.body, "message").contains("level `full`"), "{refusal:?}");
    make(&server.owner_api, json!({"image": "Not An Image"})).error(400, "invalid_arguments");
}
