//! Finding, starting and stopping the user's server.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, getsid, kill_process_group};
use serde_json::json;

use super::user::{Running, User, finish, signal, text};
use crate::harness::{GATE, wait_until};

#[test]
fn simultaneous_starters_share_one_server() {
    let user = User::new();
    let runs: Vec<_> = (0..6).map(|number| user.start(&format!("echo {number}"))).collect();
    for (number, run) in runs.into_iter().enumerate() {
        assert_eq!(run.finish().success(), format!("{number}\n"));
    }
    let log = fs::read_to_string(user.state.join("server.log")).unwrap();
    assert_eq!(log.matches("listening").count(), 1, "{log}");
    assert_eq!(user.json(&["jobs"])["jobs"].as_array().unwrap().len(), 6);
}

#[test]
fn the_server_owes_nothing_to_its_starter() {
    let user = User::new();
    // Descriptor 7 is the test's pipe, which never ends if the server keeps it.
    let mut starter = user.shell(&format!(r#""$0" run -c 'echo up; {GATE}' 7>&1"#));
    let mut starter = Running::spawn(starter.process_group(0));
    assert_eq!(starter.line(), "up");
    let pid = user.server_pid().unwrap();
    kill_process_group(Pid::from_child(&starter.child), Signal::KILL).unwrap();
    starter.finish();

    let status = user.json(&["status"]);
    assert_eq!((&status["pid"], &status["on_demand"]), (&json!(pid), &json!(true)));
    assert_eq!(status["job_concurrency"]["running"], 1);
    let server = Pid::from_raw(pid.try_into().unwrap());
    assert_eq!(getsid(server).ok(), server);
    if cfg!(target_os = "linux") {
        assert_eq!(text(&fs::read_link(format!("/proc/{pid}/cwd")).unwrap()), "/");
    }
}

#[test]
fn a_start_failure_is_shown_to_the_user() {
    let user = User::new();
    user.configure("\nno_such_key = 1\n");
    user.run("true").exits(125, "no_such_key");
    user.cli(&["jobs", "--config", "missing.toml"]).exits(1, "workspace/missing.toml");
}

#[test]
fn directories_come_from_the_flag_the_variable_or_xdg_in_that_order() {
    let user = User::new();
    let state_dir = |args: &[&str], env: &[(&str, &str)]| {
        let mut command = user.runward(&["status", "--json"]);
        let status = finish(command.args(args).env_remove("RUNWARD_STATE_DIR").envs(env.to_vec()));
        let status: serde_json::Value = serde_json::from_str(&status.stdout).unwrap();
        status["state_dir"].as_str().unwrap().replace(text(&user.root), "")
    };
    let xdg = user.home.join("xdg");
    let env = [("XDG_STATE_HOME", text(&xdg)), ("RUNWARD_STATE_DIR", "variable")];
    assert_eq!(state_dir(&["--state-dir", "flag"], &env), "/workspace/flag");
    assert_eq!(state_dir(&[], &env), "/workspace/variable");
    assert_eq!(state_dir(&[], &env[..1]), "/home/xdg/runward");
    assert_eq!(state_dir(&[], &[("XDG_STATE_HOME", "relative")]), "/home/.local/state/runward");
}

#[test]
fn a_relative_config_reaches_the_detached_server() {
    let user = User::new();
    fs::write(user.root.join("mine.toml"), "max_concurrent_jobs = 7").unwrap();
    finish(user.runward(&["jobs"]).env("RUNWARD_CONFIG", "../mine.toml")).success();
    assert_eq!(user.json(&["status"])["job_concurrency"]["limit"], 7);
}

#[test]
fn the_default_config_is_in_the_home_directory() {
    let user = User::new();
    let dir = user.home.join(".config/runward");
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join("config.toml"), "max_concurrent_jobs = 9").unwrap();
    finish(user.runward(&["jobs"]).env_remove("RUNWARD_CONFIG")).success();
    assert_eq!(user.json(&["status"])["job_concurrency"]["limit"], 9);
}

#[test]
fn an_idle_server_exits() {
    let user = User::new();
    let mut run = user.runward(&["run", "-c", "echo ran"]);
    assert_eq!(finish(run.env("RUNWARD_IDLE_EXIT_SECS", "0.5")).success(), "ran\n");
    wait_until("the server to go", || user.processes().is_empty());
    assert!(user.server_file().is_none());
}

#[test]
fn the_log_is_bounded() {
    let user = User::new();
    fs::create_dir_all(&user.state).unwrap();
    File::create(user.state.join("server.log")).unwrap().set_len(5 << 20).unwrap();
    user.run("true").success();
    assert!(fs::metadata(user.state.join("server.log")).unwrap().len() < 1 << 20);
    assert!(user.state.join("server.log.1").exists());
}

#[test]
fn status_and_shutdown_start_nothing() {
    let user = User::new();
    assert_eq!(user.cli(&["status"]).code, Some(3));
    user.cli(&["shutdown"]).exits(0, "no server");
    assert!(!user.state.exists());
}

#[test]
fn shutdown_waits_for_the_server_and_stops_jobs_only_when_told() {
    let user = User::new();
    user.run("sleep 300 &").success();
    user.cli(&["shutdown"]).success();
    File::open(user.state.join("server.lock")).unwrap().try_lock_shared().unwrap();
    assert!(user.newest_job()["background"].is_array());
    user.cli(&["shutdown", "--stop-jobs"]).success();
    assert!(user.newest_job()["background"].is_null());
}

/// The next server, or somebody who copies the directory, must not meet a database that is still being closed.
#[test]
fn a_stopping_server_holds_the_directory_for_as_long_as_any_file() {
    let user = User::new();
    for _ in 0..10 {
        user.run("echo changed >>file").success();
        let server = user.server_pid().unwrap();
        let lock = File::open(user.state.join("server.lock")).unwrap();
        signal(server, Signal::TERM);
        lock.lock_shared().unwrap();
        // A thread may outlast the main one, whose own list is then empty.
        let threads = fs::read_dir(format!("/proc/{server}/task")).into_iter().flatten().flatten();
        let lists = threads.filter_map(|thread| fs::read_dir(thread.path().join("fd")).ok());
        let open = lists.flatten().flatten().filter_map(|entry| entry.path().read_link().ok());
        assert_eq!(open.collect::<Vec<_>>(), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_stale_server_file_gets_no_connection() {
    let user = User::new();
    user.run("true").success();
    user.cli(&["shutdown"]).success();
    let squatter = TcpListener::bind("127.0.0.1:0").unwrap();
    squatter.set_nonblocking(true).unwrap();
    announce(&user, &squatter);

    assert_eq!(user.cli(&["status"]).code, Some(3));
    // As when the next server has the directory and has not yet replaced the file.
    let lock = locked(&user, "server.lock");
    let status = finish(user.runward(&["status"]).env("RUNWARD_SERVER_WAIT_SECS", "0.2"));
    status.exits(1, "does not listen");
    lock.unlock().unwrap();
    assert_eq!(user.run("echo fresh").success(), "fresh\n");
    assert_eq!(squatter.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn another_version_is_named_and_can_be_shut_down() {
    let user = User::new();
    fs::create_dir_all(&user.state).unwrap();
    fs::write(user.state.join("owner-token"), "old-token\n").unwrap();
    fs::write(user.state.join("server.lock"), "").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    announce(&user, &listener);
    let locks = ["server.json", "server.lock"].map(|name| locked(&user, name));
    let old_server = std::thread::spawn(move || {
        let request = serve_health_until_another_request(&listener);
        locks.iter().for_each(|lock| lock.unlock().unwrap());
        request
    });

    let run = user.run("true");
    run.exits(125, "0.0.1-old");
    run.exits(125, "runward shutdown");
    for command in ["jobs", "status", "mcp"] {
        user.cli(&[command]).exits(1, "runward shutdown");
    }
    user.cli(&["shutdown"]).success();
    wait_until("the old server to be asked", || old_server.is_finished());
    let request = old_server.join().unwrap();
    assert!(request.starts_with("POST /api/v1/shutdown "), "{request}");
    assert!(request.contains("Bearer old-token\r\n"), "{request}");
}

/// Writes a `server.json` whose pid is alive.
fn announce(user: &User, listener: &TcpListener) {
    let url = format!("http://{}", listener.local_addr().unwrap());
    let file = json!({"url": url, "pid": std::process::id()});
    fs::write(user.state.join("server.json"), file.to_string()).unwrap();
}

fn locked(user: &User, name: &str) -> File {
    let file = File::open(user.state.join(name)).unwrap();
    file.lock().unwrap();
    file
}

fn serve_health_until_another_request(listener: &TcpListener) -> String {
    loop {
        let mut socket = BufReader::new(listener.accept().unwrap().0);
        let mut head = String::new();
        while socket.read_line(&mut head).unwrap() > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        socket.read_exact(&mut vec![0; length.map_or(0, |text| text.parse().unwrap())]).unwrap();
        let body = r#"{"status": "ok", "version": "0.0.1-old"}"#;
        let headers = format!("connection: close\r\ncontent-length: {}", body.len());
        write!(socket.get_mut(), "HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}").unwrap();
        if !head.starts_with("GET /health ") {
            return head;
        }
    }
}
