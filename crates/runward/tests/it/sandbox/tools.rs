//! Single tools that a sandbox easily breaks.

use serde_json::{Value, json};

use super::{BOTH, at, message, put, set_up};
use crate::harness::{Server, ServerBuilder, repository, text, tool};

/// The tools are copied beside the workspace, since the build directory may be closed to other users.
pub fn with_node(builder: ServerBuilder) -> ServerBuilder {
    set_up(
        &builder.host,
        &format!("mkdir ../node; cp -a {0}/bin {0}/lib ../node", tool("node").display()),
    );
    let path = format!("{}/node/bin:/usr/bin:/bin", builder.host.root.display());
    // The copy would look for its settings where it was installed.
    builder
        .env("PATH", path)
        .env("OPENSSL_CONF", "/dev/null")
        .config("[sandbox]\npass_env = ['OPENSSL_CONF']")
}

#[test]
#[ignore = "needs root, user namespaces, Landlock, Python and zsh"]
fn temporary_files_shared_memory_and_text_work_as_outside() {
    at(
        BOTH,
        |builder| builder.env("LANG", ""),
        |case| {
            let name = case.host.root.file_name().unwrap().display();
            for (line, expected) in [
                (
                    "/usr/bin/python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]), m.Manager().list())'",
                    "[1] []\n",
                ),
                ("zsh -c 'cat <<E\nhere\nE'", "here\n"),
                (
                    &format!(
                        "echo a >/tmp/out{name}; mkdir /tmp/dir{name}; cp /tmp/out{name} /tmp/dir{name}; cat /tmp/dir{name}/*"
                    ),
                    "a\n",
                ),
                ("printf é | wc -m", "1\n"),
            ] {
                assert_eq!(case.quietly(line), expected);
            }
            case.owner_api.request("DELETE", &case.session_path("")).ok();
            assert!(!std::path::Path::new(&format!("/tmp/out{name}")).exists());
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and ssh"]
fn ssh_accepts_the_systems_configuration() {
    let prepare = |builder: ServerBuilder| {
        let line = r#"d=/etc/ssh/ssh_config.d; mount -t tmpfs -o mode=755 none $d && echo 'Port 2222' >$d/a.conf; exec "$@""#;
        builder.wrapper(&["unshare", "-m", "sh", "-c", line, "sh"])
    };
    at(BOTH, prepare, |case| assert!(case.quietly("ssh -G localhost").contains("port 2222")));
}

#[test]
#[ignore = "needs root, user namespaces, Landlock, and the Node and Yarn of scripts/test-with-tools"]
fn node_is_quiet_and_yarn_takes_the_proxy() {
    at(BOTH, with_node, |case| {
        let node = case.shell("node -e 'console.log(process.versions.node.split(`.`)[0]); fetch(`https://a.example.com`).catch(() => {})'");
        assert_eq!(
            (text(&node, "stdout"), text(&node, "stderr"), &node["blocked_hosts"]),
            ("22\n", "", &json!(["a.example.com"]))
        );
        case.write(
            "yarn.cjs",
            std::fs::read(repository().join("interop/node_modules/@yarnpkg/cli-dist/bin/yarn.js"))
                .unwrap(),
        );
        case.write("package.json", "{}");
        let yarn = case.shell("YARN_HTTP_RETRY=0 YARN_ENABLE_TELEMETRY=0 YARN_NPM_REGISTRY_SERVER=https://b.example.com node yarn.cjs add left-pad");
        assert_eq!(yarn["blocked_hosts"], json!(["b.example.com"]), "{yarn}");
    });
}

#[test]
#[ignore = "needs root, user namespaces, Landlock, a JDK and Maven"]
fn java_and_maven_have_a_home_temporary_files_and_the_proxy() {
    let prepare = |builder: ServerBuilder| {
        let mirror = "<mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://user:canary@maven.example.com/</url></mirror>";
        put(
            builder.host.home.join(".m2/settings.xml"),
            &format!("<settings><mirrors>{mirror}</mirrors></settings>"),
        );
        builder
    };
    at(BOTH, prepare, |case| {
        let body = r#"java.io.File.createTempFile("abc", ""); new java.net.URL("https://a.example.com").openStream();"#;
        case.write(
            "A.java",
            format!(
                "class A {{ public static void main(String[] a) throws Exception {{ {body} }} }}"
            ),
        );
        assert_eq!(case.shell("java A.java")["blocked_hosts"], json!(["a.example.com"]));
        let maven = case.shell("mvn -B help:help; grep -r canary ~/.m2");
        assert_eq!(
            (&maven["blocked_hosts"], &maven["exit_code"]),
            (&json!(["maven.example.com"]), &json!(1)),
            "{maven}"
        );
    });
}

#[test]
#[ignore = "needs user namespaces, Landlock, and the mise of scripts/test-with-tools"]
fn mise_trusts_the_workspace() {
    for level in BOTH {
        let path = format!("{}:/usr/bin:/bin", tool("mise/bin").display());
        let server = Server::builder().args(&["--sandbox", level]).env("PATH", path).start();
        server.write("mise.toml", "[env]\nGREETING = '{{ 1 + 1 }}'");
        assert_eq!(server.stdout("MISE_OFFLINE=1 mise exec -- printenv GREETING"), "2\n");
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_users_mirrors_hold_without_their_passwords() {
    let prepare = |builder: ServerBuilder| {
        for (file, content) in [
            (
                ".config/pip/pip.conf",
                "[global]\r\nindex-url = https://user:canary@pip.example.com/simple\r\n",
            ),
            (
                ".npmrc",
                "\u{feff}registry=https://npm.example.com/\n//npm.example.com/:_authToken=canary\n",
            ),
            (
                ".cargo/config.toml",
                "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://cargo.example.com/'\n[registry]\ntoken = 'canary'",
            ),
        ] {
            put(builder.host.home.join(file), content);
        }
        builder
            .env("PIP_EXTRA_INDEX_URL", "https://user:canary@extra.example.com/")
            .env("PATH", "/usr/bin:/bin")
    };
    at(BOTH, prepare, |case| {
        let seen = case.quietly(
            "cat ~/.config/pip/pip.conf ~/.npmrc ${CARGO_HOME:-~/.cargo}/config.toml; env",
        );
        for host in ["pip", "npm", "cargo", "extra"] {
            assert!(seen.contains(&format!("https://{host}.example.com/")), "{host}: {seen}");
        }
        assert!(!seen.contains("canary"), "{seen}");
    });
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and Python"]
fn a_limit_that_nobody_can_open_is_named() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            assert!(message(&case.shell("unshare -U true")).contains("cannot make namespaces"));
            let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let code = format!(
                "import socket; socket.create_server(('127.0.0.1', {}))",
                taken.local_addr().unwrap().port()
            );
            let job = case.shell(&format!("/usr/bin/python3 -c \"{code}\""));
            assert_eq!(
                job["message"].to_string().contains("ports are shared"),
                case.level == "landlock",
                "{job}"
            );
            assert_eq!(case.shell("false")["message"], Value::Null);
        },
    );
}

/// No package has bash 3.2 for Linux, so a script gives that version and passes all else on.
#[test]
#[ignore = "needs root and user namespaces"]
fn a_newer_bash_is_preferred_and_an_old_one_gets_no_text_that_it_misreads() {
    let commit = "echo \"$(cat <<'E'\nDocs: 1) never run `touch ran` here\nE\n)\"";
    for has_newer in [false, true] {
        let builder = Server::builder().args(&["--sandbox", "none"]);
        let root = builder.host.root.display().to_string();
        set_up(&builder.host, "mkdir ../new; cp /bin/bash ../new/");
        put(
            format!("{root}/old"),
            &format!(
                "#!/bin/sh\n[ \"$2\" = 'echo $BASH_VERSION' ] && echo '3.2.57(1)' || exec {root}/new/bash \"$@\""
            ),
        );
        let bind = format!(r#"mount --bind {root}/old /bin/bash && exec "$@""#);
        let path = format!("/usr/bin:/bin:{root}/{}", if has_newer { "new" } else { "none" });
        let server =
            builder.env("PATH", path).wrapper(&["unshare", "-m", "sh", "-c", &bind, "sh"]).start();
        let (reply, info) = (
            server.send("run_shell", json!({"command": commit})),
            server.request("GET", &server.session_path("")).ok(),
        );
        if has_newer {
            assert_eq!((&reply.ok()["exit_code"], &info["old_bash"]), (&json!(0), &Value::Null));
        } else {
            assert!(
                text(&reply.error(400, "invalid_arguments"), "suggestion")
                    .contains("git commit -F -")
            );
            assert_eq!(info["old_bash"], "3.2.57");
        }
    }
}
