//! `run_shell` on an SSH resource, against a real sshd.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{GATE, Host, Server, ServerBuilder, assert_fields, text, wait_until};

/// A relay on loopback that starts an sshd for each connection, and that can be cut.
struct Remote {
    port: u16,
    /// `None` once it refuses connections.
    accepted: Arc<Mutex<Option<Vec<TcpStream>>>>,
    host: Host,
}

impl Remote {
    fn start() -> Self {
        let host = Host::new();
        let root = host.root.display().to_string();
        for key in ["host-key", "key"] {
            let mut keygen = host.program("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(host.root.join(key));
            assert!(keygen.status().unwrap().success());
        }
        let write = |name, content: String| std::fs::write(host.root.join(name), content).unwrap();
        let host_key = std::fs::read_to_string(host.root.join("host-key.pub")).unwrap();
        write("known", format!("box {host_key}"));
        write(
            "ssh_config",
            format!("HostKeyAlias box\nUserKnownHostsFile {root}/known\nSendEnv *\n"),
        );
        write(
            "sshd_config",
            format!(
                "HostKey {root}/host-key\nAuthorizedKeysFile {root}/key.pub\nStrictModes no\n\
                 PermitUserRC no\nPasswordAuthentication no\nAcceptEnv *\nSetEnv HOME={root}/home\n"
            ),
        );
        write("home/.bashrc", "echo login noise; echo login noise >&2".into());
        // As root, sshd insists on this empty directory, which only its service would make.
        let _ = std::fs::create_dir("/run/sshd");

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let accepted = Arc::new(Mutex::new(Some(Vec::new())));
        let mut sshd = host.program("/usr/sbin/sshd");
        sshd.args(["-i", "-E", &format!("{root}/log"), "-f", &format!("{root}/sshd_config")]);
        let shared = Arc::clone(&accepted);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(accepted) = &mut *shared.lock().unwrap() else { return };
                accepted.push(client.try_clone().unwrap());
                let (ours, theirs) = UnixStream::pair().unwrap();
                sshd.stdin(OwnedFd::from(theirs.try_clone().unwrap()));
                let mut daemon = sshd.stdout(OwnedFd::from(theirs)).spawn().unwrap();
                let (mut from, mut to) = (ours.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut &client, &mut &ours);
                    let _ = ours.shutdown(Shutdown::Both);
                    daemon.wait()
                });
            }
        });
        Self { port, accepted, host }
    }

    fn builder(&self, more_config: &str) -> ServerBuilder {
        let (root, port) = (self.host.root.display(), self.port);
        Server::builder().config(&format!(
            "[ssh.box]\nhost = '127.0.0.1'\nport = {port}\nidentity_file = '{root}/key'\n\
             ssh_config = '{root}/ssh_config'\ndefault_cwd = '{root}/workspace'\n{more_config}"
        ))
    }

    fn connections(&self) -> usize {
        self.accepted.lock().unwrap().as_ref().unwrap().len()
    }

    fn cut(&self) {
        for connection in self.accepted.lock().unwrap().iter().flatten() {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    fn refuse(&self) {
        self.cut();
        self.accepted.lock().unwrap().take();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }

    fn sleepers(&self) -> usize {
        self.host.count("sleep 600")
    }

    /// Returns once a plain child, a detached one and one that ignores SIGTERM are running.
    fn start_tree(&self, server: &Server) -> Value {
        let tree = "(setsid sleep 600 &); (trap '' TERM; sleep 600) & echo up; sleep 600";
        let job = on_box(server, tree, json!({"wait_secs": 0}));
        server.await_output(&job, "up");
        wait_until("the remote tree", || self.sleepers() == 3);
        job
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.refuse();
    }
}

#[track_caller]
fn on_box(server: &Server, command: &str, mut fields: Value) -> Value {
    fields["resource"] = "box".into();
    server.shell_with(command, fields)
}

fn ssh_processes(server: &Server) -> usize {
    server.host.processes().iter().filter(|process| process.name == "ssh").count()
}

#[test]
#[ignore = "needs sshd"]
fn commands_give_their_own_output_and_code_over_one_connection() {
    let remote = Remote::start();
    let server = remote.builder("").start();
    assert_fields(
        &on_box(&server, r"printf 'out\036'; printf err >&2; exit 255", json!({})),
        json!({"execution_state": "completed", "exit_code": 255, "stdout": "out\u{1e}", "stderr": "err",
            "sandbox": "none", "background": null, "message": null}),
    );
    std::fs::create_dir(remote.host.workspace.join("it's here")).unwrap();
    let value = "a'b\n$(c) é";
    let fields = json!({"cwd": "it's here", "env": {"V": value}, "stdin": "fed"});
    let expected = format!("{}/it's here\n{value}\nfed", remote.host.workspace.display());
    assert_eq!(on_box(&server, r#"pwd; echo "$V"; cat"#, fields)["stdout"], expected);
    let long = format!("x='{}'; echo ${{#x}}; wc -c", "y".repeat(300_000));
    let output = on_box(&server, &long, json!({"stdin": "z".repeat(500_000)}));
    assert_eq!(output["stdout"], "300000\n500000\n");
    assert_fields(
        &on_box(&server, "head -c 5000000 /dev/zero; kill 0", json!({})),
        json!({"exit_code": 143, "stdout_bytes": 5_000_000, "stderr": ""}),
    );
    assert_eq!(remote.connections(), 1);
}

#[test]
#[ignore = "needs sshd"]
fn the_sessions_environment_and_programs_stay_out_of_it() {
    let remote = Remote::start();
    let builder = remote.builder("[secrets]\nTOKEN = { from_env = 'TOKEN' }");
    let path = format!("{}:{}", builder.host.workspace.display(), std::env::var("PATH").unwrap());
    let server = builder.env("TOKEN", "canary-secret").env("PATH", path).start();
    server.write("ssh", "#!/bin/sh\nexit 9\n");
    let planted = server.host.workspace.join("ssh");
    std::fs::set_permissions(planted, std::fs::Permissions::from_mode(0o755)).unwrap();
    server.stdout("export KEPT=canary-session");

    let command = r#"echo "[$TOKEN$KEPT${HTTP_PROXY}] ${#OWN}"; read -r line; echo "$line""#;
    let fields = json!({"env": {"OWN": "canary-own"}, "keep_stdin": true, "wait_secs": 0});
    let job = on_box(&server, command, fields);
    server.await_output(&job, "10");
    for process in server.host.processes().into_iter().chain(remote.host.processes()) {
        assert!(!process.command.contains("canary"), "{process:?}");
    }
    server.act("send_input", json!({"job_id": job["job_id"], "input": "typed\n"}));
    assert_eq!(server.finish(&job)["stdout"], "[] 10\ntyped\n");
}

#[test]
#[ignore = "needs sshd"]
fn the_sandbox_reaches_neither_the_connection_nor_the_key() {
    let remote = Remote::start();
    for level in ["full", "landlock"] {
        let shown = format!("[sandbox]\nread = ['{}']", remote.host.root.display());
        let server = remote.builder(&shown).args(&["--sandbox", level]).start();
        assert_eq!(on_box(&server, "true", json!({}))["exit_code"], 0);
        let socket = server.host.state.join("sessions/default/ssh-0");
        let check = format!("ssh -F /dev/null -S {} -O check 127.0.0.1", socket.display());
        assert!(server.host.program("sh").args(["-c", &check]).output().unwrap().status.success());
        let inside = server.shell(&check);
        assert!(text(&inside, "stderr").contains("Control socket connect"), "{level}: {inside}");
        let root = remote.host.root.display();
        let read = server.shell(&format!("cat {root}/key.pub {root}/key"));
        let read = text(&read, "stdout");
        assert!(read.contains("ssh-ed25519") && !read.contains("PRIVATE KEY"), "{level}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn stop_and_timeout_end_the_remote_tree() {
    let remote = Remote::start();
    let server = remote.builder("").start();
    let stopped = server.stop(&remote.start_tree(&server));
    assert_fields(&stopped, json!({"execution_state": "stopped", "stdout": "up\n", "stderr": ""}));
    assert_eq!(remote.sleepers(), 0);
    let late = on_box(&server, "setsid sleep 600 & sleep 600", json!({"timeout_secs": 3}));
    assert_eq!((text(&late, "execution_state"), remote.sleepers()), ("timed_out", 0));
}

#[test]
#[ignore = "needs sshd"]
fn background_processes_and_the_connection_end_with_the_session() {
    let remote = Remote::start();
    let server = remote.builder("").start();
    let session = server.in_new_session(json!({}));
    let command = format!("({GATE}; echo later; exec sleep 600) & echo now");
    let job = session.shell_with(&command, json!({"resource": "box"}));
    assert_fields(&job, json!({"execution_state": "completed", "stdout": "now\n"}));
    assert!(text(&job, "message").contains("left processes"), "{job}");
    std::fs::write(remote.host.workspace.join("gate"), "").unwrap();
    wait_until("later output", || session.job(&job)["stdout"] == "now\nlater\n");
    wait_until("the sleeper", || remote.sleepers() == 1);
    assert_eq!(ssh_processes(&server), 2);
    session.request("DELETE", &session.session_path("")).ok();
    assert_eq!(remote.sleepers(), 0);
    wait_until("ssh to end", || ssh_processes(&server) == 0);
}

#[test]
#[ignore = "needs sshd"]
fn failures_say_whether_the_command_may_have_run() {
    let remote = Remote::start();
    let server = remote.builder("").start();
    let not_started = json!({"execution_state": "not_started", "retry_safe": true, "stderr": ""});
    let nowhere = on_box(&server, "true", json!({"cwd": "missing"}));
    assert_fields(&nowhere, not_started.clone());
    assert!(text(&nowhere, "message").contains("cannot enter"), "{nowhere}");

    let unknown =
        json!({"execution_state": "outcome_unknown", "retry_safe": false, "stdout": "up\n"});
    let job = remote.start_tree(&server);
    remote.cut();
    assert_fields(&server.finish(&job), unknown.clone());
    wait_until("the remote tree to end", || remote.sleepers() == 0);

    let job = remote.start_tree(&server);
    server.host.supervisors().iter().for_each(|supervisor| supervisor.signal(Signal::KILL));
    assert_fields(&server.finish(&job), unknown);
    wait_until("both sides to end", || remote.sleepers() + ssh_processes(&server) == 0);

    std::fs::write(remote.host.root.join("known"), "").unwrap();
    let stranger = on_box(&server, "true", json!({}));
    assert_fields(&stranger, not_started.clone());
    assert!(text(&stranger, "message").contains("Host key"), "{stranger}");
    remote.refuse();
    assert_fields(&on_box(&server, "true", json!({})), not_started);
}

#[test]
#[ignore = "needs sshd"]
fn keyed_and_queued_jobs_survive_a_restart() {
    let remote = Remote::start();
    let builder = remote.builder("");
    let config = std::fs::read_to_string(&builder.host.config).unwrap();
    let mut server = builder.config(&format!("max_concurrent_jobs = 1\n{config}")).start();
    let command = format!("echo first >>runs; echo up; {GATE}; echo done");
    let fields = json!({"idempotency_key": "k", "wait_secs": 0});
    let job = on_box(&server, &command, fields.clone());
    let queued = on_box(&server, "cat runs", json!({"wait_secs": 0}));
    assert_eq!(queued["execution_state"], "queued");
    server.await_output(&job, "up");
    server.restart();
    assert_fields(
        &on_box(&server, &command, fields),
        json!({"job_id": job["job_id"], "replayed": true}),
    );
    std::fs::write(remote.host.workspace.join("gate"), "").unwrap();
    assert_fields(&server.finish(&job), json!({"exit_code": 0, "stdout": "up\ndone\n"}));
    assert_fields(&server.finish(&queued), json!({"stdout": "first\n", "sandbox": "none"}));
}

#[test]
#[ignore = "needs sshd"]
fn what_is_refused_never_connects() {
    let remote = Remote::start();
    let rule = "[[policy.rules]]\ncommand = ['touch']\ndecision = 'ask'\nreason = 'a canary'";
    let server = remote.builder(rule).start();
    let send = |action, mut fields: Value| {
        fields.as_object_mut().unwrap().entry("resource").or_insert("box".into());
        server.send(action, fields)
    };
    for (action, fields) in [
        ("run_shell", json!({"command": "true", "resource": "other"})),
        ("run_process", json!({"executable": "true"})),
        ("run_script", json!({"language": "sh", "script": "true"})),
    ] {
        send(action, fields).error(422, "unsupported_resource");
    }
    for fields in
        [json!({"command": "true", "pty": true}), json!({"command": "true", "shell_id": "a"})]
    {
        send("run_shell", fields).error(422, "capability_unavailable");
    }
    send("run_shell", json!({"command": "true", "env": {"a-b": "c"}}))
        .error(400, "invalid_arguments");
    let guest = server.owner_api.in_new_session(json!({"tenant": "guest"}));
    let ungranted = guest.send("run_shell", json!({"command": "true", "resource": "box"}));
    ungranted.error(422, "unsupported_resource");

    let local =
        server.send("run_shell", json!({"command": "touch x"})).error(403, "approval_required");
    let approval = format!("/api/v1/approvals/{}", text(&local, "approval_id"));
    server.owner_api.post(&approval, json!({"decision": "session"})).ok();
    send("run_shell", json!({"command": "touch x"})).error(403, "approval_required");
    assert_eq!(remote.connections(), 0);
}

#[test]
#[ignore = "needs sshd"]
fn more_jobs_than_one_connection_carries_still_run_and_take_interrupts() {
    let remote = Remote::start();
    let server = remote.builder("").start();
    let fields = json!({"keep_stdin": true, "wait_secs": 0});
    let start = |_| {
        let job = on_box(&server, "trap 'exit 7' INT; sh -c 'echo up; exec cat'", fields.clone());
        server.await_output(&job, "up")
    };
    // sshd allows ten sessions on a connection.
    let jobs: Vec<_> = (0..11).map(start).collect();
    assert_eq!(remote.connections(), 2);
    for job in &jobs {
        server.act(
            "send_input",
            json!({"job_id": job["job_id"], "input": "", "interrupt": true, "wait_secs": 0}),
        );
        assert_fields(&server.finish(job), json!({"exit_code": 7, "stderr": ""}));
    }
}
