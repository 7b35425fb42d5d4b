//! Starts a server that owes nothing to the client that needed it.
//!
//! The client starts a launcher in a new process group. The launcher starts the server and exits, so that a kill of the
//! client's group or process tree misses it. The server's first stderr is a pipe to the client: it writes there why it
//! cannot start, or else [`LISTENING`].

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use runward_client::Presence;

use super::presence;
use crate::dirs::Dirs;
use crate::platform::spawn_apart;

/// Closing the pipe would not be enough: on Windows, the host of the server's console may have inherited it.
pub const LISTENING: u8 = 0;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    Launcher,
    Server,
}

pub(super) struct Starter {
    /// Looked up early: after an upgrade the system names the deleted file instead.
    program: PathBuf,
}

impl Starter {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { program: own_program()? })
    }

    /// Returns once a server holds the state directory, or at once if another client is starting one.
    pub(super) async fn start(&self, dirs: &Dirs, time_limit: Duration) -> Result<()> {
        dirs.make_state_dir()?;
        let path = dirs.state.join("start.lock");
        let turn = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        match turn.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(()),
            result => result.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        if !matches!(presence(dirs)?, Presence::Absent) {
            return Ok(());
        }

        let command = serve_command(&self.program, dirs, "launcher");
        let report = tokio::task::spawn_blocking(|| start_and_read_report(command));
        let report = tokio::time::timeout(time_limit, report)
            .await
            .context("the server takes too long to start")??
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        // It is no failure to lose the directory to a server that somebody started by hand.
        if !report.is_empty() && matches!(presence(dirs)?, Presence::Absent) {
            bail!("cannot start the server: {}", report.trim().trim_start_matches("runward: "));
        }
        Ok(())
    }
}

fn start_and_read_report(mut command: Command) -> std::io::Result<String> {
    let mut launcher = spawn_apart(command.stderr(Stdio::piped()))?;
    let mut report = Vec::new();
    let read = BufReader::new(launcher.stderr.take().expect("it is piped"))
        .read_until(LISTENING, &mut report);
    report.pop_if(|last| *last == LISTENING);
    launcher.wait()?;
    read.map(|_| String::from_utf8_lossy(&report).into_owned())
}

/// The launcher's whole life.
pub fn launch(dirs: &Dirs) -> Result<ExitCode> {
    // The server must have the client's pipe once, as its stderr, or it could not close it.
    runward_supervisor::keep_stdio_from_children();
    serve_command(&own_program()?, dirs, "server").spawn().context("cannot start the server")?;
    Ok(ExitCode::SUCCESS)
}

fn serve_command(program: &Path, dirs: &Dirs, stage: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["serve", "--on-demand", "--detach", stage, "--state-dir"]).arg(&dirs.state);
    if dirs.config_is_named {
        command.arg("--config").arg(&dirs.config);
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null());
    command
}

fn own_program() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find this program's own file")
}
