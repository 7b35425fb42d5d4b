//! The floor: the same bash in the same surroundings, started directly.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Server;

pub struct Bare {
    /// Absolute, so that no search of `PATH` is timed and the standard library can use `posix_spawn`.
    pub bash: PathBuf,
    env: Vec<(String, String)>,
    pub directory: PathBuf,
}

impl Bare {
    /// Asks a job what it was given, since bash starts more slowly in a larger environment. A sandboxed job's proxy
    /// does not exist out here, so nothing that is run this way may use the network.
    pub fn like_jobs_of(server: &Server) -> Result<Self> {
        let mut client = server.client()?;
        let bash = client.run("run_shell", &json!({"command": r#"printf %s "$BASH""#}))?;
        let env = client.run("run_process", &json!({"executable": "env", "args": ["-0"]}))?;
        let entries = env.text("stdout")?.split('\0').filter_map(|entry| entry.split_once('='));
        // It names a file that only the sandbox has.
        let entries = entries.filter(|(name, _)| *name != "NODE_OPTIONS");
        Ok(Self {
            bash: bash.text("stdout")?.into(),
            env: entries.map(|(name, value)| (name.into(), value.into())).collect(),
            directory: server.host.workspace(),
        })
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.iter().cloned());
        command.current_dir(&self.directory).stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Result<(String, Duration)> {
        time(self.command(&self.bash).args(["-c", line]))
    }

    pub fn expect(&self, line: &str, expected: &str) -> Result<Duration> {
        time_printing(self.command(&self.bash).args(["-c", line]), expected)
    }

    pub fn echo(&self) -> Result<Duration> {
        self.expect("echo hi", "hi\n")
    }
}

/// Returns its stdout, and the time from the spawn until it has exited and both its streams are read.
fn time(command: &mut Command) -> Result<(String, Duration)> {
    let began = Instant::now();
    let output = command.output();
    let took = began.elapsed();
    super::check_interrupt()?;
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success() && output.stderr.is_empty(), "{program} gave {output:?}");
    Ok((String::from_utf8(output.stdout)?, took))
}

pub fn time_printing(command: &mut Command, expected: &str) -> Result<Duration> {
    let (stdout, took) = time(command)?;
    ensure!(stdout == expected, "{} printed {stdout:?}", command.get_program().display());
    Ok(took)
}
