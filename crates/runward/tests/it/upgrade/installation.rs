//! A server and a runner, each of which can be the last release or this build.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Api, Host, RUNWARD, Server, ServerBuilder, text, tool, wait_until};
use crate::runners::relay::Relay;
use crate::runners::site::{NAME, Runner, is_online};

/// Nothing expires, however old the fixture gets.
const CONFIG: &str = "max_concurrent_jobs = 1
[retention]
max_age_secs = 4_000_000_000
[approvals]
expire_secs = 4_000_000_000
session_expire_secs = 4_000_000_000";
/// Sessions store their `PATH`, and the fixture must not hold a developer's.
const PLAIN_PATH: &str = "/usr/bin:/bin";

#[derive(Clone, Copy)]
pub enum Version {
    Released,
    Current,
}

impl Version {
    fn program(self) -> PathBuf {
        match self {
            Self::Released => tool("released/runward"),
            Self::Current => RUNWARD.into(),
        }
    }
}

pub struct Installation {
    pub runner: Runner,
    pub runner_token: String,
    relay: Relay,
    pub server: Server,
}

impl Installation {
    pub fn new(server: Version, runner: Version) -> Self {
        let server = start_server(Server::builder(), server);
        let made = server.owner_api.post("/api/v1/tokens", json!({"name": NAME, "runner": true}));
        Self::with_runner(server, Host::new(), runner, text(&made.ok(), "token"))
    }

    /// This build, on hosts that already hold a state directory.
    pub fn open(server: ServerBuilder, runner: Host, runner_token: &str) -> Self {
        let server = start_server(server, Version::Current);
        Self::with_runner(server, runner, Version::Current, runner_token)
    }

    fn with_runner(server: Server, host: Host, version: Version, token: &str) -> Self {
        let relay = Relay::to(&server.url);
        fs::write(&host.config, CONFIG).unwrap();
        let program = install(&host, version);
        let runner = Runner::start_on(host, &program, &relay.url, NAME, token, |_, command| {
            if matches!(version, Version::Released) {
                command.env("PATH", PLAIN_PATH);
            }
        });
        Self { runner, runner_token: token.into(), relay, server }
    }

    pub fn await_runner(&self) {
        wait_until("the runner to be online", || is_online(&self.server, NAME));
    }

    pub fn upgrade_server(&mut self) {
        install(&self.server.host, Version::Current);
        self.server.restart();
        self.relay.lead_to(&self.server.url);
    }

    pub fn upgrade_runner(&mut self) {
        if !self.runner.has_exited() {
            self.runner.end_with(Signal::KILL);
        }
        wait_until("the server to miss the runner", || !is_online(&self.server, NAME));
        install(&self.runner.host, Version::Current);
        self.runner.start_again();
    }

    /// The agent, in a session that an earlier server made.
    pub fn in_session(&self, id: &Value) -> Api {
        Api { session: id.as_str().unwrap().into(), ..self.server.api.clone() }
    }
}

fn start_server(builder: ServerBuilder, version: Version) -> Server {
    let program = install(&builder.host, version);
    let builder = builder.config(CONFIG).program(program);
    match version {
        Version::Released => builder.env("PATH", PLAIN_PATH).start(),
        Version::Current => builder.start(),
    }
}

/// Both versions get the same path, as in a real upgrade.
fn install(host: &Host, version: Version) -> PathBuf {
    let (program, link) = (version.program(), host.root.join("runward"));
    assert!(program.exists(), "scripts/test-with-tools builds {}", program.display());
    let _ = fs::remove_file(&link);
    std::os::unix::fs::symlink(program, &link).unwrap();
    link
}
