//! The level `seatbelt`, and jobs on macOS. Each guard is tried on a canary that the test made, and again under
//! `--sandbox none`, where the same attempt must succeed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Api, GATE, RUNWARD, assert_fields, text, wait_for, wait_until};

const LEVEL: &str = "seatbelt";

/// A server with a home and a repository of its own. The harness's finds its processes in `/proc`.
struct Mac {
    server: Child,
    api: Api,
    owner: Api,
    root: PathBuf,
    level: &'static str,
    _directory: TempDir,
}

impl Mac {
    fn start(level: &'static str, config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("home")).unwrap();
        std::fs::write(root.join("home/key"), "canary").unwrap();
        std::fs::write(root.join("config.toml"), config).unwrap();
        let workspace = root.join("work \"space\" \\ é");
        assert!(
            Command::new("git").args(["init", "-q"]).arg(&workspace).status().unwrap().success()
        );
        let mut server = Command::new(RUNWARD)
            .args(["serve", "--sandbox", level])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", root.join("home"))
            .env("RUNWARD_STATE_DIR", root.join("state"))
            .env("RUNWARD_CONFIG", root.join("config.toml"))
            .current_dir(workspace)
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let read = |name: &str| std::fs::read_to_string(root.join("state").join(name)).ok();
        let announced: Value = wait_for("the server to listen", || {
            assert_eq!(server.try_wait().unwrap(), None, "the server exited");
            serde_json::from_str(&read("server.json")?).ok()
        });
        let [api, owner] = ["token", "owner-token"]
            .map(|name| Api::new(text(&announced, "url"), read(name).unwrap().trim()));
        Self { server, api, owner, root, level, _directory: directory }
    }

    /// The command fails in the sandbox, and succeeds without it. `$ROOT` holds the home and the state directory.
    #[track_caller]
    fn assert_guarded(&self, command: &str) {
        let output = self.api.shell(&format!("ROOT='{}'; {command}", self.root.display()));
        assert_fields(&output, json!({"execution_state": "completed", "sandbox": self.level}));
        assert_eq!(output["exit_code"] != 0, self.level != "none", "{command}: {output}");
    }
}

impl Drop for Mac {
    fn drop(&mut self) {
        let _ = self.owner.try_bytes("DELETE", &self.owner.session_path(""), &[]);
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn with_and_without() -> impl Iterator<Item = Mac> {
    [LEVEL, "none"].into_iter().map(|level| Mac::start(level, ""))
}

#[test]
fn everyday_commands_work() {
    let mac = Mac::start(LEVEL, "");
    for (command, expected) in [
        (
            "echo a >file; echo b >~/file; echo c >$TMPDIR/file; cat file ~/file $TMPDIR/file",
            "a\nb\nc\n",
        ),
        ("cat <<END\nhere\nEND", "here\n"),
        ("cat <(echo piped) >/dev/stdout", "piped\n"),
        ("git --version 2>&1 >/dev/null", ""),
        ("export KEPT=yes", ""),
        ("echo $KEPT", "yes\n"),
        (
            "git add . && git -c user.name=A -c user.email=a@example.com commit -qm one && git log --format=%s",
            "one\n",
        ),
        ("echo 'int main(void) { return 0; }' >a.c && cc a.c && ./a.out && echo built", "built\n"),
    ] {
        assert_eq!(mac.api.stdout(command), expected, "{command}");
    }
    let embedded = mac.api.act("exec", json!({"command": "cat file"}));
    assert_fields(&embedded, json!({"exit_code": 0, "stdout": "a\n"}));
}

#[test]
fn the_home_and_the_state_directory_are_out_of_reach() {
    for mac in with_and_without() {
        mac.assert_guarded("cat $ROOT/home/key");
        mac.assert_guarded("cat /System/Volumes/Data$ROOT/home/key");
        mac.assert_guarded("ln $ROOT/home/key linked");
        mac.assert_guarded("cp -c $ROOT/home/key cloned");
        mac.assert_guarded("touch $ROOT/home/new");
        mac.assert_guarded("cat $ROOT/state/owner-token");
        mac.assert_guarded("cat $ROOT/config.toml");
    }
}

#[test]
fn gits_config_and_hooks_cannot_be_changed_nor_the_directory_swapped() {
    for mac in with_and_without() {
        mac.assert_guarded("echo >>.git/config");
        mac.assert_guarded("echo >>.GIT/Config");
        mac.assert_guarded("cp .git/config copy && mv copy .git/config");
        mac.assert_guarded("ln .git/config linked && echo >>linked");
        mac.assert_guarded("touch .git/hooks/pre-commit");
        mac.assert_guarded("touch .git/COMMONDIR");
        mac.assert_guarded("mv .git moved");
    }
}

#[test]
fn the_hosts_processes_ports_and_sockets_are_out_of_reach() {
    for mac in with_and_without() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let _socket = UnixListener::bind(mac.root.join("socket")).unwrap();
        let connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])";
        mac.assert_guarded(&format!("kill -0 {}", mac.server.id()));
        mac.assert_guarded(&format!(
            "true <>/dev/tcp/127.0.0.1/{}",
            listener.local_addr().unwrap().port()
        ));
        mac.api.stdout("python3 -c 'import socket'");
        mac.assert_guarded(&format!("python3 -c '{connect}' $ROOT/socket"));
    }
}

#[test]
fn a_configured_port_is_open_and_another_opens_when_it_is_allowed() {
    let [configured, later] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [first, second] = [&configured, &later].map(|listener| listener.local_addr().unwrap());
    let mac = Mac::start(LEVEL, &format!("[sandbox]\nallow_hosts = ['{first}']"));
    mac.api.stdout(&format!("true <>/dev/tcp/127.0.0.1/{}", first.port()));

    let fetch = format!("curl -fsS http://{second}/");
    assert_eq!(mac.api.shell(&fetch)["blocked_hosts"], json!([second.to_string()]));
    mac.owner.post(&mac.owner.session_path("/allow"), json!({"host": second.to_string()})).ok();
    let site = std::thread::spawn(move || {
        let (mut connection, _) = later.accept().unwrap();
        BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty);
        connection.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 6\r\n\r\ncanary").unwrap();
    });
    assert_eq!(mac.api.stdout(&fetch), "canary");
    site.join().unwrap();
}

#[test]
fn background_processes_are_listed_and_stopped() {
    for mac in with_and_without() {
        let server = "import socket, time; s = socket.create_server((\"127.0.0.1\", 0)); \
            print(s.getsockname()[1], end=\".\", flush=True); time.sleep(100)";
        let job = mac.api.shell(&format!("(sleep 100 &); python3 -c '{server}' >port &"));
        let port: u16 = wait_for("the port", || {
            text(&mac.api.shell("cat port"), "stdout").strip_suffix('.')?.parse().ok()
        });
        let listed = wait_for("both to be listed", || {
            let listed = mac.api.job(&job)["background"].as_array()?.clone();
            let has = |field: &str, value: Value| listed.iter().any(|one| one[field] == value);
            (has("label", json!("sleep 100")) && has("ports", json!([port]))).then_some(listed)
        });
        assert!(listed.iter().any(|one| text(one, "log").ends_with("/port")), "{listed:?}");
        assert_fields(&mac.api.stop(&job), json!({"background": null}));
        for process in listed {
            wait_until("its end", || {
                mac.api.shell(&format!("kill -0 {}", process["pid"]))["exit_code"] == 1
            });
        }
        let brief = mac.api.shell(&format!("{GATE} &"));
        assert!(brief["background"].is_array(), "{brief}");
        mac.api.stdout("touch gate");
        wait_until("an orphan's end to be seen", || mac.api.job(&brief)["background"].is_null());
    }
}

#[test]
fn each_job_can_have_a_terminal() {
    let mac = Mac::start(LEVEL, "");
    for _ in 0..3 {
        let output = mac.api.shell_with("stty size </dev/tty", json!({"pty": true}));
        assert_eq!(text(&output, "stdout").trim(), "40 120", "{output}");
    }
}
