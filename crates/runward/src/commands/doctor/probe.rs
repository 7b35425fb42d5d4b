//! A real engine on a state directory of its own.

use anyhow::{Context, Result, anyhow, bail};
use runward_engine::{Caller, Config, DefaultWorkspace, Engine, OpenError, Options, SandboxChoice};
use runward_protocol::{DEFAULT_SESSION, Observation, SandboxLevel, find_action, parse_object};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands::unexpected;
use crate::dirs::Dirs;

const TIMEOUT_SECS: u32 = 30;

pub struct Probe {
    engine: Engine,
    _directory: TempDir,
}

impl Probe {
    /// Without `sandbox`, the configuration chooses the level.
    pub async fn open(
        dirs: &Dirs,
        config: &Config,
        sandbox: Option<SandboxChoice>,
    ) -> Result<Self> {
        let directory = TempDir::with_prefix("runward-doctor-")
            .context("cannot make a temporary directory; set TMPDIR to a writable one")?;
        let options = Options {
            state_dir: directory.path().join("state"),
            config: config.clone(),
            config_path: dirs.config.clone(),
            workspace: DefaultWorkspace::Unchanged,
            native: true,
            sandbox,
        };
        let engine = Engine::open(options).await.map_err(|error| match error {
            // Its whole text would send the user to this very command.
            OpenError::Sandbox { level, reason } => anyhow!("level {level}: {reason}"),
            other => anyhow!("{other}"),
        })?;
        if engine.sandbox_level() == SandboxLevel::Unavailable {
            engine.close().await;
            bail!(if cfg!(windows) {
                "Windows has no sandbox level yet"
            } else {
                "no sandbox level works on this machine"
            });
        }
        Ok(Self { engine, _directory: directory })
    }

    /// The last line that a job prints, if it succeeds.
    pub async fn run(&self, action: &str, mut fields: Value) -> Result<String> {
        fields["timeout_secs"] = TIMEOUT_SECS.into();
        fields["wait_secs"] = (2 * TIMEOUT_SECS).into();
        let def = find_action(action).expect("probes name known actions");
        let action = def.parse(parse_object(fields.to_string().as_bytes())?)?;
        let job = match self.engine.act(&Caller::owner(), DEFAULT_SESSION, action).await? {
            Observation::ShellOutput(job) => job,
            other => return Err(unexpected(&other)),
        };
        let last_line = |text: &str| text.trim().lines().next_back().map(str::to_owned);
        if job.exit_code == Some(0) {
            return last_line(&job.stdout).context("it printed nothing");
        }
        let cause = job.message.or_else(|| last_line(&job.stderr));
        Err(anyhow!(cause.unwrap_or_else(|| match job.exit_code {
            Some(code) => format!("it exited with {code}"),
            None => format!("it ended as {}", job.execution_state),
        })))
    }

    /// Tries a command line that uses the workspace, and leaves nothing behind.
    pub async fn finish(self) -> Result<String> {
        // On Windows the shell may be PowerShell.
        let command = if cfg!(windows) {
            "echo ran >probe; cat probe"
        } else {
            "echo ran >probe && read word <probe && echo $word"
        };
        let ran = self.run("run_shell", json!({"command": command})).await;
        let _ = self.engine.destroy_session(&Caller::owner(), DEFAULT_SESSION).await;
        self.engine.close().await;
        ran.map(|_| format!("ran a command at level {}", self.engine.sandbox_level()))
    }
}
