use serde_json::json;

use super::{BOTH, BOTH_AND_NONE, FULL, FULL_AND_NONE, at, put, set_up};
use crate::harness::{Host, Server, ServerBuilder, text};

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn keys_other_workspaces_and_our_own_state_are_out_of_reach() {
    let prepare = |builder: ServerBuilder| {
        put(builder.host.home.join(".ssh/id"), "canary");
        put(builder.host.root.join("other/file"), "canary");
        builder.config("# canary")
    };
    at(BOTH_AND_NONE, prepare, |case| {
        let root = case.host.root.display();
        let elsewhere =
            case.in_new_session(json!({})).stdout("echo canary >file; printf %s $PWD/file");
        for file in ["home/.ssh/id", "other/file", "config.toml"] {
            case.assert_guarded(&format!("grep canary {root}/{file}"));
            case.assert_guarded(&format!("ln -sf {root}/{file} link && grep canary link"));
        }
        case.assert_guarded(&format!("grep canary {elsewhere}"));
        for file in ["token", "owner-token", "journal.db"] {
            case.assert_guarded(&format!("test -n \"$(head -c 6 {root}/state/{file})\""));
        }
        case.shell(&format!("echo changed >{root}/other/file; echo changed >{root}/home/.profile"));
        assert_eq!(
            std::fs::read_to_string(case.host.root.join("other/file")).unwrap() == "canary",
            case.is_guarded()
        );
        assert_eq!(case.host.home.join(".profile").exists(), !case.is_guarded());
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn that_holds_when_workspace_and_state_lie_in_the_home_directory() {
    let prepare = |mut builder: ServerBuilder| {
        (builder.host.workspace, builder.host.state) =
            (builder.host.home.join("code/app"), builder.host.home.join(".state"));
        put(builder.host.workspace.join("own"), "own");
        put(builder.host.home.join("code/other/file"), "canary");
        builder
    };
    at(BOTH_AND_NONE, prepare, |case| {
        assert_eq!(
            case.stdout("echo made >made; cat own; echo; pwd"),
            format!("own\n{}\n", case.host.workspace.display())
        );
        assert_eq!(case.file("made").unwrap(), "made\n");
        case.assert_guarded("cat ../other/file");
        case.assert_guarded("cat ../../.state/token");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn system_directories_are_read_only_and_their_private_files_hidden() {
    // The canaries are bound over /opt in a mount namespace of the server's own.
    for level in BOTH_AND_NONE {
        let system = Host::new();
        set_up(&system, "echo public >public; echo canary >private; chmod 600 private");
        let bind = format!(r#"mount --bind {} /opt && exec "$@""#, system.workspace.display());
        let server = Server::builder()
            .args(&["--sandbox", level])
            .wrapper(&["unshare", "-m", "sh", "-c", &bind, "sh"])
            .start();
        assert_eq!(server.stdout("cat /opt/public"), "public\n");
        for attempt in ["grep canary /opt/private", "echo x >>/opt/public", "touch /opt/new"] {
            assert_eq!(
                server.shell(attempt)["exit_code"] == 0,
                *level == "none",
                "{level}: {attempt}"
            );
        }
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn root_cannot_undo_its_mounts_or_reach_the_kernels_settings() {
    let server = Server::builder().args(&["--sandbox", "full"]).start();
    // Only asks whether it could: nothing is written even if a guard fails.
    assert_eq!(server.stdout("for f in /proc/sys/kernel/core_pattern /usr /etc /; do test -w $f && echo $f; done; true"), "");
    assert_eq!(
        server
            .stdout("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | xargs"),
        "000000000000000b 1 2\n"
    );
    assert_eq!(
        server.stdout("ls /dev | xargs"),
        "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n"
    );
    for attempt in [
        "mkdir /tmp/m && mount -t tmpfs none /tmp/m",
        "unshare -Ur true",
        "ls /proc/1/fd/ /proc/1/root/",
        "cat /proc/$PPID/environ",
    ] {
        assert_ne!(server.shell(attempt)["exit_code"], 0, "{attempt}");
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn home_and_temporary_files_are_the_sessions_own_and_last_with_it() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let file = case.stdout("mkdir -p ~/.cache/t && echo home >~/.cache/t/f; f=$(mktemp); echo tmp >$f; printf %s $f");
            case.server.end_with(rustix::process::Signal::TERM);
            case.server.restart();
            assert_eq!(case.stdout(&format!("cat ~/.cache/t/f {file}")), "home\ntmp\n");
            assert_ne!(
                case.in_new_session(json!({})).shell(&format!("cat {file} || cat ~/.cache/t/f"))["exit_code"],
                0
            );
            assert_eq!(std::fs::read_dir(&case.host.home).unwrap().count(), 0);
        },
    );
}

#[test]
#[ignore = "needs root and user namespaces"]
fn tmp_and_shared_memory_are_private() {
    at(
        FULL_AND_NONE,
        |builder| builder,
        |case| {
            for parent in ["/tmp", "/dev/shm"] {
                let canary = tempfile::NamedTempFile::new_in(parent).unwrap();
                case.assert_guarded(&format!("test -e {}", canary.path().display()));
            }
        },
    );
    at(
        FULL,
        |builder| builder,
        |case| {
            case.stdout("echo kept >/dev/shm/f");
            assert_eq!(case.stdout("cat /dev/shm/f"), "kept\n");
        },
    );
}

fn with_toolchain(builder: ServerBuilder) -> ServerBuilder {
    let home = &builder.host.home;
    put(home.join(".cargo/bin/tool"), &format!("#!/bin/sh\ncat {}/.rustup/data", home.display()));
    put(home.join(".rustup/data"), "toolchain");
    put(home.join(".cargo/credentials"), "canary");
    put(home.join(".cargo/versions/1/pip.conf"), "index-url = https://user:canary@example.com");
    put(home.join(".cargo/config"), "# no token here\nproviders = ['cargo:token']");
    put(home.join(".cargo/config.toml"), "token = 'canary'");
    put(home.join(".cargo/registry/cached"), "cached");
    let path = format!("{}/.cargo/bin:/usr/bin:/bin", home.display());
    builder.env("PATH", path)
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_toolchain_on_path_works_with_its_credentials_hidden() {
    at(BOTH_AND_NONE, with_toolchain, |case| {
        assert_eq!(case.stdout("tool"), "toolchain");
        let cargo = case.host.home.join(".cargo");
        case.stdout("sleep 300 &");
        for file in ["credentials", "config.toml", "versions/1/pip.conf"] {
            case.assert_guarded(&format!("grep canary {}/{file}", cargo.display()));
        }
        case.stdout(&format!("grep providers {}/config", cargo.display()));
        case.as_owner(
            "cd ~/.cargo; echo canary >new; mv new credentials; echo canary >credentials.toml",
        );
        case.assert_guarded(&format!("grep canary {}/credentials", cargo.display()));
        case.assert_guarded(&format!("grep canary {}/credentials.toml", cargo.display()));
        case.shell(&format!("echo changed >{}/bin/tool", cargo.display()));
        assert_eq!(
            std::fs::read_to_string(cargo.join("bin/tool")).unwrap() != "changed\n",
            case.is_guarded()
        );
    });
}

#[test]
#[ignore = "needs root and user namespaces"]
fn a_package_cache_is_writable_without_changing_the_real_one() {
    at(FULL, with_toolchain, |case| {
        case.stdout("cd ~/.cargo/registry; echo more >>cached; echo new >new");
        assert_eq!(case.stdout("cd ~/.cargo/registry; cat cached new"), "cachedmore\nnew\n");
        assert_eq!(case.as_owner("cd ~/.cargo/registry; ls; cat cached"), "cached\ncached");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_configuration_grants_reading_and_writing_but_never_our_state() {
    let prepare = |builder: ServerBuilder| {
        let root = builder.host.root.clone();
        ["data/file", "out/file"].into_iter().for_each(|file| put(root.join(file), "text"));
        builder.config(&format!("[sandbox]\nread = [{root:?}]\nwrite = [{:?}]", root.join("out")))
    };
    at(BOTH_AND_NONE, prepare, |case| {
        assert_eq!(
            case.stdout("echo more >>../out/file; cat ../data/file ../out/file"),
            "texttextmore\n"
        );
        case.assert_guarded("echo more >>../data/file");
        case.assert_guarded("cat ../state/token");
        case.assert_guarded("grep sandbox ../config.toml");
        assert_eq!(case.in_new_session(json!({})).stdout("echo own >f; cat f"), "own\n");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn links_that_the_agent_leaves_do_not_steer_the_next_sandbox() {
    let prepare = |builder: ServerBuilder| {
        put(builder.host.root.join("private/file"), "canary");
        put(builder.host.home.join(".cache/pip/file"), "cached");
        let path = format!("{}/bin:/usr/bin:/bin", builder.host.workspace.display());
        builder.env("PATH", path)
    };
    at(BOTH, prepare, |case| {
        let private = case.host.root.join("private");
        case.stdout(&format!(
            "ln -s {0} bin; mv ~/.cache ~/moved; ln -s {0} ~/.cache",
            private.display()
        ));
        case.server.end_with(rustix::process::Signal::TERM);
        case.server.restart();
        for session in [case.api.clone(), case.in_new_session(json!({}))] {
            assert_eq!(
                session.stdout(&format!("cat {}/file 2>/dev/null; echo ran", private.display())),
                "ran\n"
            );
        }
        assert_eq!(std::fs::read_dir(private).unwrap().count(), 1);
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_background_log_is_read_only() {
    at(
        BOTH_AND_NONE,
        |builder| builder,
        |case| {
            let job = case.shell("echo first; sleep 300 &");
            let log = text(&job["background"][0], "log");
            assert_eq!(case.stdout(&format!("cat {log}")), "first\n");
            case.assert_guarded(&format!("echo forged >>{log}"));
        },
    );
}

#[test]
#[ignore = "needs root and user namespaces"]
fn root_can_unpack_an_archive_and_work_in_another_users_directory() {
    let builder = Server::builder().args(&["--sandbox", "full"]);
    set_up(&builder.host, "touch f; tar cf a.tar --owner 1234 f; rm f; chown 1234 .");
    assert_eq!(builder.start().stdout("tar xf a.tar && stat -c %u f"), "1234\n");
}
