//! `runward serve` in throw-away directories.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Rig, WAIT_TIMEOUT};

/// Short, because the wait for a server to listen is itself a figure.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// One user's directories, which servers can use one after another.
pub struct Host<'a> {
    rig: &'a Rig,
    root: TempDir,
}

/// Dropping it stops the server, its supervisors and their jobs.
pub struct Server<'a> {
    pub host: &'a Host<'a>,
    child: Child,
    /// From the spawn to the reply to a first authenticated action.
    pub first_answer: Duration,
    pub sandbox: String,
}

impl<'a> Host<'a> {
    pub fn new(rig: &'a Rig) -> Result<Self> {
        Self::configured(rig, "")
    }

    pub fn configured(rig: &'a Rig, toml: &str) -> Result<Self> {
        Self::under(rig, rig.directory(), toml)
    }

    /// For sessions by the hundred, whose directories can take minutes to remove from a disk.
    pub fn in_memory(rig: &'a Rig) -> Result<Self> {
        Self::under(rig, rig.memory_directory.path(), "")
    }

    fn under(rig: &'a Rig, parent: &Path, toml: &str) -> Result<Self> {
        let host = Self { rig, root: TempDir::new_in(parent)? };
        fs::create_dir(host.path("home"))?;
        fs::create_dir(host.workspace())?;
        fs::write(host.path("config.toml"), toml)?;
        Ok(host)
    }

    pub fn workspace(&self) -> PathBuf {
        self.path("workspace")
    }

    pub fn state(&self) -> PathBuf {
        self.path("state")
    }

    /// Holds each tracked workspace's store.
    pub fn stores(&self) -> PathBuf {
        self.path("state/changes")
    }

    pub fn runward(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.rig.binary);
        command.args(args).current_dir(self.workspace()).stdin(Stdio::null()).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // Without these two bash reads the user database, which would pad the floor.
        command.env("HOME", self.path("home")).env("SHELL", "/bin/bash");
        command.env("RUNWARD_STATE_DIR", self.path("state"));
        command.env("RUNWARD_CONFIG", self.path("config.toml"));
        // Ctrl-C must reach the benchmark alone, which then stops things in order.
        command.process_group(0);
        command
    }

    pub fn serve(&self) -> Result<Server<'_>> {
        self.start(self.runward(&["serve"]).args(&self.rig.options.serve_args))
    }

    /// A home is never attached, so this server has not touched the workspace yet.
    pub fn serve_from_home(&self) -> Result<Server<'_>> {
        let args = &self.rig.options.serve_args;
        self.start(self.runward(&["serve"]).args(args).current_dir(self.path("home")))
    }

    fn start(&self, command: &mut Command) -> Result<Server<'_>> {
        command.stdout(Stdio::null()).stderr(File::create(self.path("server.log"))?);
        let began = Instant::now();
        let child = command.spawn().context("cannot start runward")?;
        let mut server =
            Server { host: self, child, first_answer: Duration::ZERO, sandbox: String::new() };
        while server.url().is_none() {
            if let Some(status) = server.child.try_wait()? {
                bail!("the server ended ({status}): {}", self.read("server.log")?.trim());
            }
            ensure!(began.elapsed() < WAIT_TIMEOUT, "the server does not listen");
            std::thread::sleep(POLL_INTERVAL);
        }
        let status = server.client()?.ask("runtime_status", &json!({}))?;
        server.first_answer = began.elapsed();
        ensure!(status.body["type"] == "runtime_status", "runtime_status gave {}", status.body);
        server.sandbox = status.text("sandbox")?.into();
        Ok(server)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub(super) fn read(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.path(name)).with_context(|| format!("cannot read {name}"))
    }
}

impl Server<'_> {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The server hangs up on a connection that is unused for 30 seconds, so make one when it is needed.
    pub fn client(&self) -> Result<Client> {
        self.client_with("state/token")
    }

    pub fn owner_client(&self) -> Result<Client> {
        self.client_with("state/owner-token")
    }

    fn client_with(&self, token_file: &str) -> Result<Client> {
        let url = self.url().context("the server has stopped")?;
        Client::connect(&url, self.host.read(token_file)?.trim())
    }

    pub fn clients(&self, count: usize) -> Result<Vec<Client>> {
        (0..count).map(|_| self.client()).collect()
    }

    pub(super) fn url(&self) -> Option<String> {
        let file: Value = serde_json::from_str(&self.host.read("state/server.json").ok()?).ok()?;
        file["url"].as_str().filter(|_| file["pid"] == self.child.id()).map(String::from)
    }

    fn shut_down(&mut self) -> Result<()> {
        if self.child.try_wait()?.is_some() {
            return Ok(());
        }
        let mut request = self.host.runward(&["shutdown", "--stop-jobs"]).spawn()?;
        let began = Instant::now();
        while self.child.try_wait()?.is_none() || request.try_wait()?.is_none() {
            ensure!(began.elapsed() < WAIT_TIMEOUT, "it did not exit in time");
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            // The rig ends what this leaves behind.
            eprintln!("killing a server that would not shut down: {error:#}");
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
