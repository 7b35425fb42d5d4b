//! A server, a runner on a host of its own, and a session there.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::relay::Relay;
use crate::harness::{Api, Host, RUNWARD, Server, ServerBuilder, wait_for, wait_until};

pub const NAME: &str = "box";

#[derive(Clone, Copy)]
pub enum Way {
    Local,
    WebSocket,
    Polling,
}

impl Way {
    pub fn args(self) -> [&'static str; 2] {
        ["--transport", if matches!(self, Self::Polling) { "poll" } else { "websocket" }]
    }
}

pub fn token(server: &Server, args: &[&str]) -> String {
    let made = server.host.runward(&["token", "create"]).args(args).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    String::from_utf8(made.stdout).unwrap().trim().to_owned()
}

/// The runners that this caller sees.
pub fn runners(api: &Api) -> Vec<Value> {
    api.act("list_runners", json!({}))["runners"].as_array().unwrap().clone()
}

pub fn is_online(server: &Server, name: &str) -> bool {
    runners(&server.owner_api).iter().any(|seen| seen["name"] == name && seen["online"] == true)
}

/// `runward runner`, with its host's workspace as its root.
pub struct Runner {
    child: Child,
    command: Command,
    pub host: Host,
}

impl Runner {
    pub fn start(url: &str, name: &str, token: &str, args: &[&str]) -> Self {
        Self::start_with(url, name, token, |_, command| _ = command.args(args))
    }

    pub fn start_with(
        url: &str,
        name: &str,
        token: &str,
        prepare: impl FnOnce(&Host, &mut Command),
    ) -> Self {
        Self::start_on(Host::new(), Path::new(RUNWARD), url, name, token, prepare)
    }

    pub fn start_on(
        host: Host,
        program: &Path,
        url: &str,
        name: &str,
        token: &str,
        prepare: impl FnOnce(&Host, &mut Command),
    ) -> Self {
        let mut command = host.program(program);
        command.args(["runner", "--server", url, "--name", name, "--root", "."]);
        command.env("RUNWARD_TOKEN", token).stderr(File::create(host.root.join("log")).unwrap());
        prepare(&host, &mut command);
        Self { child: command.spawn().unwrap(), command, host }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.host.root.join("log")).unwrap()
    }

    #[track_caller]
    pub fn await_log(&mut self, part: &str) {
        wait_until(part, || {
            let ended = self.child.try_wait().unwrap();
            let is_there = self.log().contains(part);
            assert!(is_there || ended.is_none(), "the runner exited");
            is_there
        });
    }

    pub fn end_with(&mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        self.exit()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn exit(&mut self) -> ExitStatus {
        wait_for("the runner to exit", || self.child.try_wait().unwrap())
    }

    #[track_caller]
    pub fn assert_fails_saying(&mut self, part: &str) {
        assert_eq!(self.exit().code(), Some(1));
        assert!(self.log().contains(part), "no {part:?} in the log");
    }

    pub fn start_again(&mut self) {
        self.child = self.command.spawn().unwrap();
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("runner log:\n{}", self.log());
        }
    }
}

/// It dereferences to an [`Api`] with the agent's token, in a session attached to `workspace`.
pub struct Site {
    api: Api,
    pub workspace: PathBuf,
    runner: Option<Runner>,
    pub relay: Relay,
    pub server: Server,
}

impl Site {
    pub fn new(way: Way) -> Self {
        Self::on(Server::builder(), way)
    }

    pub fn on(server: ServerBuilder, way: Way) -> Self {
        Self::prepared(server, way, |_, _| {})
    }

    /// The configuration and the variables go to whichever process runs the session's commands.
    pub fn configured(way: Way, config: &str, env: &[(&str, &str)]) -> Self {
        let mut server = Server::builder();
        if matches!(way, Way::Local) {
            server =
                env.iter().fold(server.config(config), |it, (name, value)| it.env(name, value));
        }
        Self::prepared(server, way, |host, runner| {
            fs::write(&host.config, config).unwrap();
            runner.envs(env.iter().copied());
        })
    }

    fn prepared(
        server: ServerBuilder,
        way: Way,
        prepare_runner: impl FnOnce(&Host, &mut Command),
    ) -> Self {
        let server = server.start();
        let relay = Relay::to(&server.url);
        let runner = (!matches!(way, Way::Local)).then(|| {
            let token = token(&server, &[NAME, "--runner"]);
            let mut runner = Runner::start_with(&relay.url, NAME, &token, |host, command| {
                prepare_runner(host, command.args(way.args()));
            });
            runner.await_log("joined");
            wait_until("the runner to be online", || is_online(&server, NAME));
            runner
        });
        let host = runner.as_ref().map_or(&server.host, |runner| &runner.host);
        let workspace = host.workspace.clone();
        let place = runner.as_ref().map(|_| NAME);
        let request = json!({"workspace": workspace, "tenant": "default", "runner": place});
        let session = server.owner_api.in_new_session(request).session;
        Self { api: Api { session, ..server.api.clone() }, workspace, runner, relay, server }
    }

    pub fn runner(&mut self) -> &mut Runner {
        self.runner.as_mut().unwrap()
    }

    /// Where the session's commands run.
    pub fn host(&self) -> &Host {
        self.runner.as_ref().map_or(&self.server.host, |runner| &runner.host)
    }

    pub fn await_online(&self, online: bool) {
        wait_until("the server to see the change", || is_online(&self.server, NAME) == online);
    }

    pub fn restart_server(&mut self) {
        self.server.restart();
        self.relay.lead_to(&self.server.url);
        self.api = Api { session: self.session.clone(), ..self.server.api.clone() };
    }

    pub fn file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.workspace.join(name)).ok()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn open_gate(&self) {
        self.write("gate", "");
    }
}

impl Deref for Site {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
