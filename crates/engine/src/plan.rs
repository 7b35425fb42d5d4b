//! What a job is to do, and how that becomes an order for the supervisor.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use runward_output::Secrets;
use runward_protocol::limits::DEFAULT_TIMEOUT_SECS;
use runward_protocol::{
    EmbeddedCode, Env, EnvChanges, JobRequest, Ruling, RunProcess, RunScript, RunShell,
    WindowsShell, Work,
};
use runward_supervisor::{JobSpec, Program, Stdin};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::judge::Openings;
use crate::{Core, brief, environment, notebook};

/// The part of a request that the journal keeps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub work: Work,
    /// As the caller gave it, until the job is accepted; then its real path.
    pub cwd: Option<PathBuf>,
    /// The session's when the job was accepted. Session `default` can have another under the next server.
    pub workspace: PathBuf,
    /// Stands in for the `PATH` that the session was attached with.
    pub path: Option<String>,
    pub timeout_secs: f64,
    pub stdin: Stdin,
    pub env_names: Vec<String>,
    pub has_stdin_text: bool,
    /// Equal for two requests of a session exactly when they ask for the same work. Approvals are bound to it.
    pub digest: String,
    pub ruling: Ruling,
    pub openings: Openings,
    /// The one that its line was judged for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    /// It is not a cell, but the job that leaves that cell's kernel in the background.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_kernel: bool,
    /// Only in a stored plan: it held a secret, so this copy is not fit to run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
}

/// The part of a request that may hold a password.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PrivateInput {
    pub env: Env,
    pub stdin: String,
}

/// A named shell between its calls. Stored in the journal as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NamedShell {
    pub cwd: Option<PathBuf>,
    pub env: EnvChanges,
    pub definitions: Vec<(String, String)>,
}

impl Plan {
    pub fn new(JobRequest { work, options }: JobRequest) -> (Self, PrivateInput) {
        let stdin = match (options.pty, options.keep_stdin, &options.stdin) {
            (true, ..) => Stdin::Terminal,
            (false, true, _) => Stdin::Open,
            (false, false, Some(_)) => Stdin::Fed,
            (false, false, None) => Stdin::Null,
        };
        let private = PrivateInput { env: options.env, stdin: options.stdin.unwrap_or_default() };
        let plan = Self {
            work,
            cwd: options.cwd.map(PathBuf::from),
            workspace: PathBuf::new(),
            path: options.path,
            timeout_secs: options.timeout_secs.unwrap_or(DEFAULT_TIMEOUT_SECS),
            stdin,
            env_names: private.env.keys().cloned().collect(),
            has_stdin_text: !private.stdin.is_empty(),
            digest: String::new(),
            ruling: Ruling::default(),
            openings: Openings::default(),
            shell: None,
            starts_kernel: false,
            masked: false,
        };
        (plan, private)
    }

    /// Equal for two requests exactly when they ask for the same work. Stored, so its inputs may never change.
    pub fn fingerprint(&self, private: &PrivateInput, key: &str) -> Vec<u8> {
        let work = (
            key,
            &self.work,
            &self.cwd,
            self.timeout_secs,
            self.stdin,
            &private.env,
            &private.stdin,
        );
        Sha256::digest(serde_json::to_vec(&work).expect("requests are plain data")).to_vec()
    }

    pub fn has_private_input(&self) -> bool {
        self.has_stdin_text || !self.env_names.is_empty()
    }

    /// A job that waits for input could hold a slot for ever.
    pub fn holds_slot(&self) -> bool {
        !self.takes_input() && !self.starts_kernel
    }

    /// Jobs that share one run in order.
    pub fn lane(&self) -> Option<(&'static str, &str)> {
        match &self.work {
            Work::Ipython(cell) if !self.starts_kernel => Some(("kernel", cell.kernel())),
            work => work.shell_id().map(|shell_id| ("shell", shell_id)),
        }
    }

    pub fn action_name(&self) -> &'static str {
        if self.starts_kernel { notebook::KERNEL_ACTION } else { self.work.action_name() }
    }

    pub fn takes_input(&self) -> bool {
        matches!(self.stdin, Stdin::Open | Stdin::Terminal)
    }

    /// What it runs, for a person to read.
    pub fn text(&self) -> Cow<'_, str> {
        let with_args = |text: &str, args: &[String]| {
            args.iter().fold(text.to_owned(), |line, arg| line + " " + &quoted(arg))
        };
        match &self.work {
            Work::RunShell(RunShell { command, resource: Some(name), .. }) => {
                format!("[on {name}] {command}").into()
            }
            Work::RunShell(RunShell { command, .. }) => command.into(),
            Work::RunProcess(RunProcess { executable, args, .. }) => {
                with_args(executable, args).into()
            }
            Work::RunScript(RunScript { script, args, .. }) if args.is_empty() => script.into(),
            Work::RunScript(RunScript { script, args, .. }) => {
                with_args(&format!("{script}\n# with arguments:"), args).into()
            }
            Work::Git(git) => with_args(&format!("git {}", git.op), &git.args).into(),
            Work::Ipython(cell) if self.starts_kernel => cell.kernel().into(),
            Work::Ipython(cell) => cell.code.as_str().into(),
            Work::Exec(exec) => match exec.code() {
                Some(
                    EmbeddedCode::Shell(text)
                    | EmbeddedCode::Source(text)
                    | EmbeddedCode::Entry(text)
                    | EmbeddedCode::Wasm { path: text, .. },
                ) => with_args(&text, &exec.args).into(),
                None => "".into(),
            },
        }
    }

    pub fn label(&self, secrets: &Secrets) -> String {
        let text = self.text();
        if self.starts_kernel { text.into_owned() } else { brief(&secrets.mask(&text)).to_owned() }
    }

    /// Its JSON for the journal.
    pub fn stored(&self, secrets: &Secrets) -> String {
        let mut plan =
            serde_json::to_value(self).expect("requests are plain data with UTF-8 paths");
        if mask_strings(&mut plan, secrets) {
            plan["masked"] = true.into();
        }
        plan.to_string()
    }

    pub fn spec(&self, core: &Core, job_id: &str, start: Start<'_>) -> JobSpec {
        let Start { mut env, shell, private, secrets, scripts_dir } = start;
        let NamedShell { cwd: shell_cwd, env: shell_env, definitions } = shell.unwrap_or_default();
        let cwd = self.cwd.clone().or(shell_cwd).unwrap_or_else(|| self.workspace.clone());
        environment::apply(&shell_env, &mut env);
        let terminal = if self.stdin == Stdin::Terminal { "xterm-256color" } else { "dumb" };
        env.entry("TERM".into()).or_insert_with(|| terminal.into());
        env.insert("PWD".into(), cwd.to_string_lossy().into_owned());
        environment::merge(&mut env, secrets.variables().iter().cloned());
        environment::merge(&mut env, private.env.clone());
        let program = match self.work.clone() {
            Work::RunProcess(RunProcess { executable, args, .. }) => {
                Program::Process { executable, args }
            }
            Work::RunScript(script) => core.shells.script_program(script, job_id),
            Work::RunShell(RunShell { command, shell_id, .. }) => Program::Shell {
                path: core.shells.line.clone().expect("a job with no shell is never started"),
                command,
                definitions: shell_id.map(|_| {
                    let restored =
                        definitions.into_iter().filter(|(name, _)| !self.env_names.contains(name));
                    restored.map(|(_, code)| code).collect()
                }),
            },
            Work::Git(git) => {
                Program::Process { executable: "git".into(), args: git.argv().split_off(1) }
            }
            Work::Ipython(cell) => notebook::program(self, &cell, job_id, &scripts_dir),
            Work::Exec(exec) => {
                Program::Embedded { code: exec.code().expect("it was checked"), args: exec.args }
            }
        };
        let (timeout, log_quota) =
            (Duration::from_secs_f64(self.timeout_secs), core.config.max_job_log_bytes.get());
        JobSpec {
            job_id: job_id.to_owned(),
            program,
            cwd,
            env,
            secrets: secrets.clone(),
            transient: self.env_names.clone(),
            hosts: self.openings.hosts.clone(),
            writes_git_config: self.openings.git_config,
            stdin: self.stdin,
            timeout,
            log_quota,
        }
    }
}

impl PrivateInput {
    pub fn holds(&self, secrets: &Secrets) -> bool {
        self.env
            .iter()
            .flat_map(|(name, value)| [name, value])
            .chain([&self.stdin])
            .any(|text| secrets.appear_in(text))
    }
}

/// Shows where a word begins and ends, and leaves what is in it alone, so that a secret there is still found.
fn quoted(word: &str) -> Cow<'_, str> {
    if word.is_empty() || word.contains(char::is_whitespace) {
        format!("'{word}'").into()
    } else {
        word.into()
    }
}

/// Says whether it found a secret.
pub fn mask_strings(value: &mut Value, secrets: &Secrets) -> bool {
    let inner: Vec<&mut Value> = match value {
        Value::String(text) if secrets.appear_in(&*text) => {
            *text = secrets.mask(text).into_owned();
            return true;
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    inner.into_iter().map(|value| mask_strings(value, secrets)).filter(|found| *found).count() > 0
}

/// How things stand in the session at the moment that a job starts.
pub struct Start<'a> {
    pub env: Env,
    pub shell: Option<NamedShell>,
    pub private: &'a PrivateInput,
    pub secrets: &'a Secrets,
    pub scripts_dir: PathBuf,
}
