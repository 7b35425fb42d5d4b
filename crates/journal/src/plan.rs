//! What a job is to do, as the journal keeps it.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use runward_guard::{Unlocked, is_setting};
use runward_protocol::{EmbeddedCode, Ruling, RunProcess, RunScript, RunShell, WindowsShell, Work};
use runward_proxy::HostRule;
use runward_sandbox::Grant;
use runward_supervisor::Stdin;
use serde::{Deserialize, Serialize};

/// The part of a job's request that may be stored. The values of its `env` and `stdin` are not here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub work: Work,
    /// A real path once the request has been checked, unless the job runs on an SSH host.
    pub cwd: Option<PathBuf>,
    /// Stands in for the `PATH` that the session was attached with.
    pub path: Option<String>,
    pub timeout_secs: f64,
    pub stdin: Stdin,
    pub env_names: Vec<String>,
    pub has_stdin_text: bool,
    /// Equal for two requests of a session exactly when they ask for the same work. Approvals are bound to it.
    pub digest: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discards_exports: bool,
    /// The job is not a cell, but leaves that cell's kernel in the background.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_kernel: bool,
}

/// A request, and the terms on which it was admitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    #[serde(flatten)]
    pub request: Arc<Request>,
    /// The session's workspace at admission. Session `default` can have another under the next server.
    pub workspace: PathBuf,
    pub ruling: Ruling,
    #[serde(rename = "openings")]
    pub permissions: Permissions,
    /// On Windows: the shell in whose language the line was judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    /// The request held a secret, so this copy is not fit to run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// This copy lacks some or all of the request's text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
}

/// What one job may do that the sandbox otherwise forbids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    pub hosts: Vec<HostRule>,
    /// It may write git's config and hooks.
    pub git_config: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Grant>,
    /// The guarded files that it may write, relative to the workspace where they are in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guarded: Vec<PathBuf>,
    /// Locks that are lifted although nobody has said yes, so that what it writes there is set aside.
    #[serde(default, skip_serializing_if = "Unlocked::is_nothing")]
    pub unlocks: Unlocked,
}

impl Permissions {
    /// Adds all that `other` permits or unlocks.
    pub fn add(&mut self, other: &Self) {
        add_new(&mut self.hosts, &other.hosts);
        add_new(&mut self.paths, &other.paths);
        add_new(&mut self.guarded, &other.guarded);
        self.git_config |= other.git_config;
        self.unlocks.hooks |= other.unlocks.hooks;
        self.unlocks.settings |= other.unlocks.settings;
    }

    /// Whether it holds anything that only the owner can give.
    pub fn opens_anything(&self) -> bool {
        *self != Self { unlocks: self.unlocks, ..Self::default() }
    }

    pub fn unlocked(&self) -> Unlocked {
        Unlocked {
            hooks: self.unlocks.hooks
                || self.git_config
                || self.guarded.iter().any(|it| !is_setting(it)),
            settings: self.unlocks.settings || self.guarded.iter().any(|it| is_setting(it)),
            git_config: self.git_config,
        }
    }
}

/// Adds the items that a short list lacks.
pub fn add_new<'a, T: PartialEq + Clone + 'a>(
    list: &mut Vec<T>,
    items: impl IntoIterator<Item = &'a T>,
) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

impl Plan {
    /// For a job whose request is not known here.
    pub fn unknown() -> Self {
        let line = RunShell { command: String::new(), shell_id: None, resource: None };
        Self {
            request: Arc::new(Request::of(Work::RunShell(line))),
            workspace: PathBuf::new(),
            ruling: Ruling::default(),
            permissions: Permissions::default(),
            shell: None,
            masked: false,
            abridged: true,
        }
    }
}

impl Request {
    pub const KERNEL_ACTION: &str = "ipython_kernel";

    /// `work` with every option at its default.
    pub fn of(work: Work) -> Self {
        Self {
            work,
            cwd: None,
            path: None,
            timeout_secs: runward_protocol::limits::DEFAULT_TIMEOUT_SECS,
            stdin: Stdin::Null,
            env_names: Vec::new(),
            has_stdin_text: false,
            digest: String::new(),
            starts_kernel: false,
            discards_exports: false,
        }
    }

    pub fn action_name(&self) -> &'static str {
        if self.starts_kernel { Self::KERNEL_ACTION } else { self.work.action_name() }
    }

    pub fn takes_input(&self) -> bool {
        matches!(self.stdin, Stdin::Open | Stdin::Terminal)
    }

    /// What the job runs, for a person to read.
    pub fn text(&self) -> Cow<'_, str> {
        let with_args = |text: &str, args: &[String]| {
            args.iter().fold(text.to_owned(), |line, arg| line + " " + &quoted(arg))
        };
        // Written straight after a script, they would read as the arguments of its last command.
        let above_args = |script: &str, args: &[String]| match args {
            [] => script.to_owned(),
            _ => with_args(&format!("{script}\n# with arguments:"), args),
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
            Work::RunScript(RunScript { script, args, .. }) => above_args(script, args).into(),
            Work::Git(git) => with_args(&format!("git {}", git.op), &git.args).into(),
            Work::Ipython(cell) if self.starts_kernel => cell.kernel().into(),
            Work::Ipython(cell) => cell.code.as_str().into(),
            Work::Exec(exec) => match exec.code() {
                Some(EmbeddedCode::Shell(text) | EmbeddedCode::Source(text)) => {
                    above_args(&text, &exec.args).into()
                }
                Some(EmbeddedCode::Entry(path) | EmbeddedCode::Wasm { path, .. }) => {
                    with_args(&path, &exec.args).into()
                }
                None => "".into(),
            },
        }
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
