//! Programs whose connections are cut and whose server is killed.

use std::io::{self, BufRead, BufReader, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use runward_client::Resending;
use runward_protocol::find_action;
use rustix::process::Signal;
use serde_json::json;

use super::{node, python, succeed};
use crate::harness::{GATE, Server, repository, wait_until};

/// A proxy that ends each connection partway through a reply.
struct Cutter {
    url: String,
    upstream: Arc<Mutex<String>>,
    connections: Arc<AtomicU64>,
}

impl Cutter {
    /// A connection passes between `least_bytes` and twice as many.
    fn start(server: &Server, least_bytes: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let cutter = Self { url, upstream: Arc::default(), connections: Arc::default() };
        cutter.follow(server);
        let (upstream, connections) = (cutter.upstream.clone(), cutter.connections.clone());
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let Ok(server) = TcpStream::connect(&*upstream.lock().unwrap()) else { continue };
                let bytes =
                    least_bytes + connections.fetch_add(1, Ordering::Relaxed) * 7919 % least_bytes;
                relay(client.try_clone().unwrap(), server.try_clone().unwrap(), u64::MAX);
                relay(server, client, bytes);
            }
        });
        cutter
    }

    fn follow(&self, server: &Server) {
        *self.upstream.lock().unwrap() = server.url.trim_start_matches("http://").into();
    }

    fn connections(&self) -> u64 {
        self.connections.load(Ordering::Relaxed)
    }
}

fn relay(from: TcpStream, mut to: TcpStream, bytes: u64) {
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        _ = io::copy(&mut from.take(bytes), &mut to);
        _ = to.shutdown(Shutdown::Both);
    });
}

fn programs() -> [fn(&Server) -> Command; 2] {
    [
        |server| with_script(python(server), &[], "sdk/python/tests/interrupted.py"),
        // A heap that cannot hold the stream.
        |server| {
            with_script(
                node(server),
                &["--max-old-space-size=32"],
                "sdk/typescript/test/interrupted.js",
            )
        },
    ]
}

fn with_script(mut command: Command, options: &[&str], script: &str) -> Command {
    command.args(options).arg(repository().join(script));
    command
}

#[test]
#[ignore = "needs both libraries: run scripts/test-with-tools"]
fn each_of_500_commands_runs_once() {
    for program in programs() {
        let mut server = Server::start();
        let cutter = Cutter::start(&server, 4000);
        let mut command = program(&server);
        command.arg("calls").env("RUNWARD_URL", &cutter.url).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        for (done, _) in BufReader::new(child.stdout.take().unwrap()).lines().enumerate() {
            if done % 50 == 25 {
                server.end_with(Signal::KILL);
                server.restart();
                cutter.follow(&server);
            }
        }
        assert!(child.wait().unwrap().success());
        let each_once: String = (0..500).map(|number| format!("{number}\n")).collect();
        assert_eq!(server.file("ran").unwrap(), each_once);
        assert!(cutter.connections() > 40);
    }
}

#[test]
#[ignore = "needs both libraries: run scripts/test-with-tools"]
fn a_stream_of_100_mb_arrives_whole_and_is_not_held() {
    for program in programs() {
        let server = Server::start();
        let cutter = Cutter::start(&server, 9_000_000);
        let said = succeed(program(&server).arg("stream").env("RUNWARD_URL", &cutter.url));
        assert_eq!(said, "100000000\n");
        assert!(cutter.connections() > 5);
    }
}

#[test]
#[ignore = "needs both libraries: run scripts/test-with-tools"]
fn a_lost_outcome_is_raised_and_the_command_is_not_sent_again() {
    for program in programs() {
        let server = Server::start();
        thread::scope(|scope| {
            let mut command = program(&server);
            let said = scope.spawn(move || succeed(command.arg("lost")));
            wait_until("the command to start", || {
                server.file("ran").is_some_and(|it| !it.is_empty())
            });
            server.host.supervisors().iter().for_each(|it| it.signal(Signal::KILL));
            assert_eq!(said.join().unwrap(), "unknown\n");
        });
        assert_eq!(server.file("ran").unwrap(), "once\n");
    }
}

#[test]
fn a_call_from_rust_outlasts_its_server_and_runs_once() {
    let mut server = Server::start();
    let state = server.host.state.clone();
    let line = format!("echo once >>ran; {GATE}; echo done");
    let fields = [("command".into(), line.into())].into_iter().collect();
    let action = find_action("run_shell").unwrap().parse(fields).unwrap();
    let caller = thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime
            .block_on(async { Resending::open(state).await.unwrap().act("default", action).await })
    });
    wait_until("the command to start", || server.file("ran").is_some());
    server.end_with(Signal::KILL);
    server.restart();
    server.open_gate();
    assert_eq!(json!(caller.join().unwrap().unwrap())["stdout"], "done\n");
    assert_eq!(server.file("ran").unwrap(), "once\n");
}
