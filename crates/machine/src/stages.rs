//! A job's stages before it starts: [`Requested`], then [`Judged`], then [`Admitted`].
//!
//! Only an admitted job can become an order to the supervisor, and it runs in the [`ShellState`] that it was judged
//! against. If the session's state has moved by the time of the job's turn, the job goes through the stages again.

use std::path::PathBuf;
use std::sync::Arc;

use runward_journal::{
    Key, NamedShell, Permissions, Plan, Request, SessionRecord, hex_digest, sha256,
};
use runward_output::Secrets;
use runward_protocol::limits::DEFAULT_TIMEOUT_SECS;
use runward_protocol::{Env, JobOptions, JobRequest, Ruling, WindowsShell};
use runward_supervisor::Stdin;
use serde::{Deserialize, Serialize};

use crate::consent::{Grant, Question};
use crate::scheduler::Version;

/// What a caller asked for.
#[derive(Clone)]
pub struct Requested {
    pub request: Arc<Request>,
    pub private: Arc<PrivateInput>,
    /// The owner sent the job with `approved`.
    pub by_owner: bool,
}

/// The part of a request that may hold a password, and so stays out of the journal.
#[derive(Default, Serialize, Deserialize)]
pub struct PrivateInput {
    pub env: Env,
    pub stdin: String,
}

/// What earlier jobs have left that decides the meaning of a command.
#[derive(Clone)]
pub struct ShellState {
    pub version: Version,
    pub session: Arc<SessionRecord>,
    /// For a job that has no `shell_id`, only what the session keeps from sourced files.
    pub shell: Arc<NamedShell>,
}

/// A request with the policy's ruling on it.
pub struct Judged {
    pub requested: Requested,
    pub state: ShellState,
    pub ruling: Ruling,
    /// What a yes would open.
    pub permissions: Permissions,
    /// `Some` if the policy asks.
    pub question: Option<Question>,
}

/// A job that may run.
pub struct Admitted {
    pub requested: Requested,
    pub state: ShellState,
    pub plan: Arc<Plan>,
}

impl Requested {
    pub fn new(job: JobRequest, session_id: &str) -> Self {
        let (digest, stdin) =
            (hex_digest(sha256(serialized(&job, session_id))), stdin_mode(&job.options));
        let JobRequest { work, options } = job;
        let private = PrivateInput { env: options.env, stdin: options.stdin.unwrap_or_default() };
        let request = Request {
            work,
            cwd: options.cwd.map(PathBuf::from),
            path: options.path,
            discards_exports: options.discard_exports,
            timeout_secs: options.timeout_secs.unwrap_or(DEFAULT_TIMEOUT_SECS),
            stdin,
            env_names: private.env.keys().cloned().collect(),
            has_stdin_text: !private.stdin.is_empty(),
            digest,
            starts_kernel: false,
        };
        Self { request: request.into(), private: private.into(), by_owner: options.approved }
    }

    /// About how many bytes of the caller's text the request holds.
    pub fn size(&self) -> usize {
        self.request.work.size() + self.private.texts().map(String::len).sum::<usize>()
    }
}

impl PrivateInput {
    pub fn holds(&self, secrets: &Secrets) -> bool {
        self.texts().any(|text| secrets.appear_in(text))
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.env.keys().chain(self.env.values()).chain([&self.stdin])
    }
}

impl Judged {
    pub fn admit(self, grant: &Grant, workspace: PathBuf, shell: Option<WindowsShell>) -> Admitted {
        let Self { requested, state, ruling, mut permissions, .. } = self;
        permissions.add(&grant.permissions);
        let plan = Plan {
            request: Arc::clone(&requested.request),
            workspace,
            ruling: Ruling { approved_by: grant.approved_by.clone(), ..ruling },
            permissions,
            shell,
            masked: false,
            abridged: false,
        };
        Admitted { requested, state, plan: plan.into() }
    }
}

/// The idempotency key `text`, bound to the work of `job`.
pub fn job_key(text: &str, job: &JobRequest) -> Key {
    Key::new(text, &serialized(job, text))
}

/// For one `salt`, equal for two requests exactly when they ask for the same work. Digests of this are stored, so it
/// may never change.
fn serialized(JobRequest { work, options }: &JobRequest, salt: &str) -> Vec<u8> {
    let timeout_secs = options.timeout_secs.unwrap_or(DEFAULT_TIMEOUT_SECS);
    let stdin = options.stdin.as_deref().unwrap_or_default();
    let inputs = (salt, work, &options.cwd, timeout_secs, stdin_mode(options), &options.env, stdin);
    serde_json::to_vec(&inputs).expect("requests are plain data")
}

fn stdin_mode(options: &JobOptions) -> Stdin {
    match (options.pty, options.keep_stdin, &options.stdin) {
        (true, ..) => Stdin::Terminal,
        (false, true, _) => Stdin::Open,
        (false, false, Some(_)) => Stdin::Fed,
        (false, false, None) => Stdin::Null,
    }
}
