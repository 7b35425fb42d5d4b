//! Actions that run code. Doc comments on fields are what a model reads, so they are terse.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::{MAX_OUTPUT_BYTES, MAX_TIMEOUT_SECS, MAX_WAIT_SECS};
use crate::parse::{
    Fields, check_args, check_env_entry, check_name, check_reply, check_text, check_wait,
};
use crate::{Error, Exec, Git, Ipython, Result};

pub type Env = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }

    /// This stream's place in a `[stdout, stderr]` pair.
    pub fn index(self) -> usize {
        self as usize
    }
}

/// The data of an `output` event.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutputEvent {
    pub stream: Stream,
    pub text: String,
    /// Some of the output here is no longer stored, and `text` has a note in its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputMode {
    #[default]
    Exact,
    Clean,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunProcess {
    /// A name on PATH, or a path
    pub executable: String,
    /// Passed as they are
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub resource: Option<String>,
}

impl Fields for RunProcess {
    fn check(&self) -> Result<()> {
        if self.executable.is_empty() {
            return Err(Error::invalid("executable", "is empty"));
        }
        check_text("executable", &self.executable)?;
        check_args(&self.args)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    Sh,
    Bash,
    Powershell,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunScript {
    pub language: Language,
    /// Its whole text
    pub script: String,
    /// $1, $2, …
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub resource: Option<String>,
}

impl Fields for RunScript {
    fn check(&self) -> Result<()> {
        check_text("script", &self.script)?;
        check_args(&self.args)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunShell {
    /// The line
    pub command: String,
    /// Any name: calls that share it keep directory, variables and functions
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell_id: Option<String>,
    /// A configured SSH host to run it on
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

impl Fields for RunShell {
    fn check(&self) -> Result<()> {
        check_text("command", &self.command)?;
        check_name("shell_id", self.shell_id.as_deref())
    }
}

/// What a job runs. Its serialized form is stored in the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Work {
    RunProcess(RunProcess),
    RunScript(RunScript),
    RunShell(RunShell),
    Exec(Exec),
    Ipython(Ipython),
    Git(Git),
}

impl Work {
    pub fn action_name(&self) -> &'static str {
        match self {
            Self::RunProcess(_) => "run_process",
            Self::RunScript(_) => "run_script",
            Self::RunShell(_) => "run_shell",
            Self::Exec(_) => "exec",
            Self::Ipython(_) => "ipython",
            Self::Git(_) => "git",
        }
    }

    pub fn needs_native(&self) -> bool {
        !matches!(self, Self::Exec(_))
    }

    pub fn resource(&self) -> Option<&str> {
        match self {
            Self::RunProcess(RunProcess { resource, .. })
            | Self::RunScript(RunScript { resource, .. })
            | Self::RunShell(RunShell { resource, .. }) => resource.as_deref(),
            Self::Exec(_) | Self::Ipython(_) | Self::Git(_) => None,
        }
    }

    /// About how many bytes of the caller's text it holds.
    pub fn size(&self) -> usize {
        let total = |text: &str, args: &[String]| {
            args.iter().fold(text.len(), |sum, arg| sum + arg.len() + 1)
        };
        match self {
            Self::RunProcess(RunProcess { executable, args, .. }) => total(executable, args),
            Self::RunScript(RunScript { script, args, .. }) => total(script, args),
            Self::RunShell(shell) => shell.command.len(),
            Self::Ipython(cell) => cell.code.len(),
            Self::Git(git) => total("", &git.args),
            Self::Exec(exec) => {
                let files = exec.files.keys().chain(exec.files.values());
                let texts = exec.command.iter().chain(&exec.source).chain(&exec.wasm_path);
                total("", &exec.args) + texts.chain(files).map(String::len).sum::<usize>()
            }
        }
    }

    pub fn shell_id(&self) -> Option<&str> {
        match self {
            Self::RunShell(shell) => shell.shell_id.as_deref(),
            _ => None,
        }
    }
}

/// The fields that every job takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobOptions {
    /// Default: the workspace root
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// For this call only
    #[serde(skip_serializing_if = "Env::is_empty")]
    pub env: Env,
    /// Text to feed it
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Leave stdin open for send_input
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_stdin: bool,
    /// Give it a terminal
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pty: bool,
    /// Kill it after this long (default 600)
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.001, max = MAX_TIMEOUT_SECS))]
    pub timeout_secs: Option<f64>,
    /// Reply after this long, leaving it running (default 25)
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = MAX_WAIT_SECS))]
    pub wait_secs: Option<f64>,
    /// A resend with the same key never runs twice
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<OutputMode>,
    /// Most bytes to return
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
    /// Do not keep what the command exports or unsets for later jobs
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub discard_exports: bool,
    /// The command line's own `PATH`, which for this call stands in for the one that the session was attached with.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub path: Option<String>,
    /// Owner token only
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
}

impl JobOptions {
    pub(crate) const NAMES: [&str; 13] = [
        "cwd",
        "env",
        "stdin",
        "keep_stdin",
        "pty",
        "timeout_secs",
        "wait_secs",
        "idempotency_key",
        "output",
        "max_output_bytes",
        "discard_exports",
        "approved",
        "path",
    ];
}

impl Fields for JobOptions {
    fn default_output(&mut self, mode: OutputMode, max_bytes: u64) {
        self.output.get_or_insert(mode);
        self.max_output_bytes.get_or_insert(max_bytes);
    }

    fn check(&self) -> Result<()> {
        check_text("cwd", self.cwd.as_deref().unwrap_or_default())?;
        check_env_entry("PATH", self.path.as_deref().unwrap_or_default())?;
        for (name, value) in &self.env {
            check_env_entry(name, value)?;
        }
        if self.timeout_secs.is_some_and(|secs| !(0.001..=MAX_TIMEOUT_SECS).contains(&secs)) {
            return Err(Error::invalid(
                "timeout_secs",
                format!("must be above 0 and at most {MAX_TIMEOUT_SECS}"),
            ));
        }
        check_name("idempotency_key", self.idempotency_key.as_deref())?;
        check_wait(self.wait_secs)?;
        check_reply(self.max_output_bytes)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRequest {
    pub work: Work,
    pub options: JobOptions,
}

impl JobRequest {
    /// About how many bytes of the caller's text it holds.
    pub fn size(&self) -> usize {
        let JobOptions { env, stdin, .. } = &self.options;
        let texts = env.keys().chain(env.values()).chain(stdin);
        self.work.size() + texts.map(String::len).sum::<usize>()
    }

    /// For a request that was put together in code, or changed after parsing.
    pub fn check(&self) -> Result<()> {
        match &self.work {
            Work::RunProcess(work) => work.check(),
            Work::RunScript(work) => work.check(),
            Work::RunShell(work) => work.check(),
            Work::Exec(work) => work.check(),
            Work::Ipython(work) => work.check(),
            Work::Git(work) => work.check(),
        }
        .and_then(|()| self.options.check())
        .map_err(Error::refusing_job)
    }
}
