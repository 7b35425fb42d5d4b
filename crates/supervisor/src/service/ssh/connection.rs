//! The `ssh` processes: one master for each host, and a client for each script.
//!
//! They are the service's own children, so they are outside the sandbox and belong to no job's tree.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::script::Script;
use crate::{SshTarget, platform};

/// They come first, so they win over any configuration file.
const OPTIONS: [&str; 10] = [
    "BatchMode=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ControlPersist=no",
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "LogLevel=ERROR",
];
/// `ssh` runs the local command once its socket is listening.
const MASTER_OPTIONS: [&str; 3] =
    ["ControlMaster=yes", "PermitLocalCommand=yes", "LocalCommand=echo"];
const CLIENT_OPTIONS: [&str; 2] = ["ControlMaster=no", "PermitLocalCommand=no"];
/// For what a login prints before the job starts.
const MAX_GREETING_BYTES: u64 = 1 << 20;
const MAX_REASON_BYTES: usize = 1000;

#[derive(Default)]
pub struct Connections(RefCell<Vec<Rc<Connection>>>);

pub struct Connection {
    target: SshTarget,
    /// The sandbox cannot reach it. The socket's name is relative to it, since a socket's path has to be short.
    directory: PathBuf,
    socket: String,
    master: Mutex<Option<Child>>,
}

impl Connections {
    pub fn to(&self, target: &SshTarget, directory: PathBuf) -> Rc<Connection> {
        let mut all = self.0.borrow_mut();
        all.iter().find(|known| known.target == *target).cloned().unwrap_or_else(|| {
            let (target, socket) = (target.clone(), format!("ssh-{}", all.len()));
            let new = Rc::new(Connection { target, directory, socket, master: Mutex::default() });
            all.push(Rc::clone(&new));
            new
        })
    }
}

impl Connection {
    pub async fn ensure_master(&self) -> io::Result<()> {
        let mut master = self.master.lock().await;
        if master.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None))) {
            return Ok(());
        }
        let _ = std::fs::remove_file(self.directory.join(&self.socket));
        let mut child = spawn(self.command(&MASTER_OPTIONS, &["-N"]).stdin(Stdio::null()))?;
        let (mut stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).expect("piped");
        let complaints = tokio::task::spawn_local(async move {
            let mut said = Vec::new();
            let _ = (&mut stderr).take(MAX_GREETING_BYTES).read_to_end(&mut said).await;
            said
        });
        if stdout.read_u8().await.is_err() {
            return Err(failure(&complaints.await?));
        }
        *master = Some(child);
        Ok(())
    }

    /// The script has still to be written to its stdin.
    pub fn client(&self, script: &Script) -> io::Result<Child> {
        spawn(self.command(&CLIENT_OPTIONS, &[]).arg(script.loader()).stdin(Stdio::piped()))
    }

    /// Says whether the script succeeded.
    pub async fn run(self: Rc<Self>, script: Script) -> io::Result<bool> {
        let mut client = self.client(&script)?;
        client.stdin.take().expect("piped").write_all(script.as_bytes()).await?;
        Ok(client.wait_with_output().await?.status.success())
    }

    fn command(&self, options: &[&str], flags: &[&str]) -> Command {
        let mut command = Command::new("ssh");
        command
            .args(OPTIONS.iter().chain(options).flat_map(|option| ["-o", option]))
            .args(["-S", &self.socket])
            .args(flags)
            .args(&self.target.args)
            .env_clear()
            .envs(&self.target.env)
            .current_dir(&self.directory)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        platform::end_with_this_process(command.as_std_mut());
        command
    }
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn().map_err(|error| io::Error::other(format!("cannot run `ssh`: {error}")))
}

/// Skips what the login prints, up to the line with `token`, and returns the pid on that line.
pub async fn await_greeting(stream: impl AsyncRead + Unpin, token: &str) -> io::Result<u32> {
    let mut lines = BufReader::new(stream.take(MAX_GREETING_BYTES)).split(b'\n');
    let mut said = Vec::new();
    while let Some(line) = lines.next_segment().await? {
        let pid = str::from_utf8(&line)
            .ok()
            .and_then(|line| line.strip_prefix(token)?.trim().parse().ok());
        match pid {
            Some(pid @ 2..) => return Ok(pid),
            _ => said.extend(line.into_iter().chain([b'\n'])),
        }
    }
    Err(failure(&said))
}

fn failure(said: &[u8]) -> io::Error {
    let last = String::from_utf8_lossy(&said[said.len().saturating_sub(MAX_REASON_BYTES)..]);
    let words: Vec<_> =
        last.split(|c: char| c.is_control()).filter(|part| !part.is_empty()).collect();
    io::Error::other(if words.is_empty() {
        "the connection closed".into()
    } else {
        words.join(" ")
    })
}
