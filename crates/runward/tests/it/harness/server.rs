use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::ops::Deref;
use std::process::{Child, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Api, Host, RUNWARD, text, wait_for};

/// `runward serve` on a [`Host`]. It dereferences to an [`Api`] with the agent's token in session `default`.
pub struct Server {
    child: Child,
    pub api: Api,
    pub owner_api: Api,
    /// Used again by [`Server::restart`], so a test can change it in between.
    pub launch: Launch,
    pub host: Host,
}

#[derive(Default)]
pub struct Launch {
    /// A program and arguments that go before runward's own, such as `setpriv …`.
    pub wrapper: Vec<OsString>,
    /// In place of the binary that Cargo built.
    pub program: Option<OsString>,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
}

pub struct ServerBuilder {
    pub host: Host,
    launch: Launch,
}

impl ServerBuilder {
    pub fn config(self, toml: &str) -> Self {
        std::fs::write(&self.host.config, toml).unwrap();
        self
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.launch.args.extend(args.iter().map(OsString::from));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.launch.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn program(mut self, path: impl AsRef<OsStr>) -> Self {
        self.launch.program = Some(path.as_ref().into());
        self
    }

    pub fn wrapper(mut self, words: &[&str]) -> Self {
        self.launch.wrapper.extend(words.iter().map(OsString::from));
        self
    }

    /// Gives the host's files to `nobody`, and runs the server as that user. It takes root.
    pub fn unprivileged(mut self) -> Self {
        // The build directory may be closed to other users.
        let copy = self.host.root.join("runward");
        let prepare =
            r#"chown -R 65534:65534 "$2" && { ln "$0" "$1" 2>/dev/null || cp "$0" "$1"; }"#;
        let prepared = self
            .host
            .program("sh")
            .args(["-c", prepare, RUNWARD])
            .args([&copy, &self.host.root])
            .status();
        assert!(prepared.unwrap().success(), "only root can run a server as another user");
        self.launch.program = Some(copy.into());
        self.wrapper(&["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"])
    }

    pub fn start(self) -> Server {
        let (child, api, owner_api) = self.launch.spawn(&self.host);
        Server { child, api, owner_api, launch: self.launch, host: self.host }
    }
}

impl Launch {
    fn spawn(&self, host: &Host) -> (Child, Api, Api) {
        let log_path = host.root.join("server.log");
        let log = File::options().create(true).append(true).open(&log_path).unwrap();
        let mut words = self
            .wrapper
            .iter()
            .cloned()
            .chain([self.program.clone().unwrap_or(RUNWARD.into()), "serve".into()])
            .chain(self.args.clone());
        let mut command = host.program(words.next().unwrap());
        // An open stdin that never has anything to read, as under an editor.
        command
            .args(words)
            .envs(self.env.clone())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log);
        let mut child = command.spawn().unwrap();
        // Through this path it is found even when the wrapper gave the server mounts of its own.
        let state = format!("/proc/{}/root{}", child.id(), host.state.display());
        let read = |name: &str| std::fs::read_to_string(format!("{state}/{name}")).ok();
        let announced: Value = wait_for("the server to listen", || {
            let ended = child.try_wait().unwrap();
            assert!(
                ended.is_none(),
                "the server exited: {}",
                std::fs::read_to_string(&log_path).unwrap()
            );
            serde_json::from_str(&read("server.json")?)
                .ok()
                .filter(|file: &Value| file["pid"] == child.id())
        });
        let [api, owner_api] = ["token", "owner-token"]
            .map(|name| Api::new(text(&announced, "url"), read(name).unwrap().trim()));
        (child, api, owner_api)
    }
}

impl Server {
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> ServerBuilder {
        ServerBuilder { host: Host::new(), launch: Launch::default() }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Sends a signal and waits for the server's exit.
    pub fn end_with(&mut self, signal: Signal) -> ExitStatus {
        if self.child.try_wait().unwrap().is_none() {
            kill_process(self.pid(), signal).unwrap();
        }
        self.wait_for_exit()
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.child.try_wait().unwrap())
    }

    /// Kills the server if it is still there, and starts another on the same directories.
    pub fn restart(&mut self) {
        self.end_with(Signal::KILL);
        (self.child, self.api, self.owner_api) = self.launch.spawn(&self.host);
    }

    /// What its servers have written to stderr.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.host.root.join("server.log")).unwrap()
    }

    /// A file in the workspace, or `None` if there is none.
    pub fn file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.host.workspace.join(name)).ok()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.host.workspace.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Lets the jobs that wait at [`super::GATE`] go on.
    pub fn open_gate(&self) {
        self.write("gate", "");
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("server log:\n{}", self.log());
        }
    }
}
