//! A host on which, at first, no server runs.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Host, RUNWARD, wait_for, wait_until};

/// Longer than a command's own wait for a server, so that its message is what a test shows.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(150);

pub struct User(Host);

impl User {
    pub fn new() -> Self {
        Self(Host::new())
    }

    /// A bash line in which `$0` is runward.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.program("bash");
        command.args(["-c", line, RUNWARD]);
        command
    }

    pub fn cli(&self, args: &[&str]) -> Finished {
        finish(&mut self.runward(args))
    }

    pub fn run(&self, line: &str) -> Finished {
        self.cli(&["run", "-c", line])
    }

    pub fn start(&self, line: &str) -> Running {
        Running::spawn(&mut self.runward(&["run", "-c", line]))
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&finish(self.runward(args).arg("--json")).success()).unwrap()
    }

    pub fn newest_job(&self) -> Value {
        self.json(&["jobs"])["jobs"][0].clone()
    }

    pub fn newest_job_id(&self) -> String {
        self.newest_job()["job_id"].as_str().unwrap().into()
    }

    /// A server started by hand.
    pub fn serve(&self, args: &[&str]) -> Running {
        let server = Running::spawn(self.runward(&["serve", "--log-level", "warn"]).args(args));
        wait_until("the server to listen", || self.server_pid() == Some(server.child.id()));
        server
    }

    pub fn server_file(&self) -> Option<Value> {
        serde_json::from_slice(&std::fs::read(self.state.join("server.json")).ok()?).ok()
    }

    pub fn server_pid(&self) -> Option<u32> {
        self.server_file()?["pid"].as_u64()?.try_into().ok()
    }

    pub fn kill_server(&self) {
        signal(self.server_pid().unwrap(), Signal::KILL);
    }

    pub fn configure(&self, toml: &str) {
        std::fs::write(&self.config, toml).unwrap();
    }

    pub fn open_gate(&self) {
        std::fs::write(self.workspace.join("gate"), "").unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.workspace.join(name)).unwrap_or_default()
    }
}

impl Deref for User {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.0
    }
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its stdout.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn exits(&self, code: i32, stderr_has: &str) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(self.stderr.contains(stderr_has), "{}", self.stderr);
    }
}

/// Like [`Command::output`], but a command that hangs fails the test.
pub fn output(command: &mut Command) -> Output {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    ended.recv_timeout(COMMAND_TIMEOUT).unwrap_or_else(|_| panic!("{command:?} hangs")).unwrap()
}

pub fn finish(command: &mut Command) -> Finished {
    let Output { status, stdout, stderr } = output(command);
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Finished { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
}

/// A pipe that fails its reader once the time is up, however much or little comes through it.
struct Bounded<P> {
    pipe: P,
    give_up: Instant,
}

impl<P> Bounded<P> {
    fn new(pipe: P) -> Self {
        Self { pipe, give_up: Instant::now() + COMMAND_TIMEOUT }
    }
}

impl<P: Read + AsFd> Read for Bounded<P> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let left = self.give_up.saturating_duration_since(Instant::now());
        let mut watched = [PollFd::new(&self.pipe, PollFlags::IN)];
        if left.is_zero() || poll(&mut watched, Some(&left.try_into().unwrap()))? == 0 {
            return Err(std::io::ErrorKind::TimedOut.into());
        }
        self.pipe.read(buffer)
    }
}

/// A process whose three streams are pipes.
pub struct Running {
    pub child: Child,
    stdout: BufReader<Bounded<ChildStdout>>,
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with(command, Stdio::piped())
    }

    pub fn spawn_with(command: &mut Command, stdin: Stdio) -> Self {
        let command = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(Bounded::new(child.stdout.take().unwrap())), child }
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    pub fn write(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child.id(), which);
    }

    /// Leaves its stdin open.
    pub fn finish(mut self) -> Finished {
        let mut stdout = String::new();
        self.stdout.read_to_string(&mut stdout).unwrap();
        let stderr =
            std::io::read_to_string(Bounded::new(self.child.stderr.take().unwrap())).unwrap();
        let status = wait_for("the command to exit", || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// An editor that has started `runward mcp`.
pub struct Editor {
    pub process: Running,
    pub instructions: String,
}

impl Editor {
    pub fn open(command: &mut Command) -> Self {
        let process = Running::spawn(command.arg("--structured"));
        let mut editor = Self { process, instructions: String::new() };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        editor.send(json!({"id": 0, "method": "initialize", "params": hello}));
        editor.instructions = editor.result()["instructions"].as_str().unwrap().into();
        editor.send(json!({"method": "notifications/initialized"}));
        editor
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        let params = json!({"name": tool, "arguments": arguments});
        self.send(json!({"id": runward_protocol::random_id("", 8), "method": "tools/call", "params": params}));
    }

    pub fn observation(&mut self) -> Value {
        self.result()["structuredContent"].take()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        self.observation()
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.write(&format!("{message}\n"));
    }

    fn result(&mut self) -> Value {
        let mut reply: Value = serde_json::from_str(&self.process.line()).expect("only MCP");
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }
}

pub fn signal(pid: u32, which: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), which).unwrap();
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
