//! The floor: the same bash in the same surroundings, started directly.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::Server;

pub struct Bare {
    /// Absolute, so that no search of `PATH` is timed and the standard library can use `posix_spawn`.
    bash: PathBuf,
    env: Vec<(String, String)>,
    directory: PathBuf,
}

impl Bare {
    /// Asks a job what it was given, since bash starts more slowly in a larger environment.
    pub fn like_jobs_of(server: &Server) -> Result<Self> {
        let mut client = server.client()?;
        let bash = client.run("run_shell", &json!({"command": r#"printf %s "$BASH""#}))?;
        let env = client.run("run_process", &json!({"executable": "env", "args": ["-0"]}))?;
        let entries = env.text("stdout")?.split('\0').filter_map(|entry| entry.split_once('='));
        Ok(Self {
            bash: bash.text("stdout")?.into(),
            env: entries.map(|(name, value)| (name.into(), value.into())).collect(),
            directory: server.host.workspace(),
        })
    }

    /// Returns its stdout, and the time from the spawn until it has exited and both its streams are read.
    pub fn run(&self, line: &str) -> Result<(String, Duration)> {
        let mut command = Command::new(&self.bash);
        command.args(["-c", line]).env_clear().envs(self.env.iter().cloned());
        command.current_dir(&self.directory).stdin(Stdio::null());
        let began = Instant::now();
        let output = command.output()?;
        let took = began.elapsed();
        super::check_interrupt()?;
        ensure!(output.status.success() && output.stderr.is_empty(), "bash gave {output:?}");
        Ok((String::from_utf8(output.stdout)?, took))
    }

    pub fn echo(&self) -> Result<Duration> {
        let (stdout, took) = self.run("echo hi")?;
        ensure!(stdout == "hi\n", "a bare `echo hi` gave {stdout:?}");
        Ok(took)
    }
}
