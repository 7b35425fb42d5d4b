//! Real tools with default settings. They use this machine's toolchains, read-only or through a layer.

use std::path::PathBuf;

use serde_json::json;

use super::{BOTH, put, set_up, succeed};
use crate::harness::{Server, ServerBuilder, tool, wait_for};

/// The test's home is an empty directory, so the toolchains' real places are named.
fn with_toolchains(level: &str) -> ServerBuilder {
    let mut builder = Server::builder().args(&["--sandbox", level]);
    for (variable, usual) in
        [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]
    {
        let root = std::env::var_os(variable)
            .map_or_else(|| std::env::home_dir().unwrap().join(usual), PathBuf::from);
        if root.exists() {
            builder = builder.env(variable, root);
        }
    }
    builder
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn cargo_builds_and_tests_with_a_cached_dependency() {
    for level in BOTH {
        let server = with_toolchains(level).start();
        // This project depends on memchr, so its build has put that crate in the cache.
        server.write(
            "Cargo.toml",
            "[package]\nname = 'demo'\nedition = '2021'\n[dependencies]\nmemchr = '2'\n",
        );
        server.write(
            "src/lib.rs",
            "#[test] fn finds() { assert_eq!(memchr::memchr(b'b', b\"ab\"), Some(1)); }",
        );
        assert!(server.stdout("cargo test --offline --lib").contains("1 passed"), "{level}");
        assert_eq!(std::fs::read_dir(&server.host.home).unwrap().count(), 0);
    }
}

#[test]
#[ignore = "needs user namespaces, Landlock, make and npm"]
fn make_and_npm_test_work() {
    for level in BOTH {
        let server = with_toolchains(level).start();
        server.write("hello.c", "int main(void) { return 7; }");
        server.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
        server.write(
            "one.test.js",
            "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2));",
        );
        assert_eq!(server.shell("make hello && ./hello")["exit_code"], 7, "{level}");
        assert!(server.stdout("npm test").contains("pass 1"), "{level}");
    }
}

#[test]
#[ignore = "needs user namespaces, Landlock and the wheels of scripts/test-with-tools"]
fn pip_is_refused_then_allowed_and_pytest_runs_in_a_venv() {
    let wheels = tool("wheels");
    for level in BOTH {
        let server = with_toolchains(level).start();
        let index = server.host.root.join("index");
        let lay_out = r#"for wheel in "$0"/*.whl; do name=$(basename "${wheel%%-[0-9]*}"); mkdir -p "$1/${name,,}"; cp "$wheel" "$1/${name,,}"; done"#;
        succeed(server.host.program("bash").args(["-ec", lay_out]).args([&wheels, &index]));
        set_up(
            &server.host,
            "/usr/bin/python3 -um http.server 0 --bind 127.0.0.2 -d ../index >../index.log 2>&1 &",
        );
        let address = wait_for("the index to listen", || {
            let log = std::fs::read_to_string(server.host.root.join("index.log")).ok()?;
            Some(log.split_once("(http://")?.1.split_once("/)")?.0.to_owned())
        });

        put(
            server.host.workspace.join("test_one.py"),
            "def test_one(tmp_path):\n    assert tmp_path.is_dir()\n",
        );
        server.stdout("python3 -m venv venv && . venv/bin/activate");
        let install = format!(
            "pip install --retries 0 --disable-pip-version-check -i http://{address}/ pytest"
        );
        let refused = server.shell(&install);
        assert_eq!(
            (refused["exit_code"] != 0, &refused["blocked_hosts"]),
            (true, &json!([address])),
            "{refused}"
        );
        succeed(&mut server.host.runward(&["allow", &address]));
        server.stdout(&install);
        assert!(server.stdout("pytest").contains("1 passed"), "{level}");
    }
}
