//! What callers send and get back: actions, observations, errors and their schemas.
//!
//! [`ACTIONS`] defines each action once. Routes, OpenAPI operations, MCP tools and function-calling definitions are
//! all read from it.

mod action;
mod approval;
mod console;
mod error;
mod files;
mod id;
mod inspect;
mod job;
pub mod limits;
mod network;
mod observation;
mod parse;
pub mod person;
mod record;
mod runners;
pub mod schema;
mod server;
mod session;
mod shell;
mod table;
mod token;
mod work;
mod worker;

pub use action::Action;
pub use approval::{
    Answer, AnswerApproval, Approval, ApprovalList, Decision, Objection, PolicyRule, PolicyRules,
    Ruling,
};
pub use console::{
    AwaitChange, ConsoleLink, CreateConsoleLink, Overview, ReadTimeline, Timeline, TimelineEntry,
    TimelineKind,
};
pub use error::{Error, ErrorKind, Result};
pub use files::{
    EditApplied, EditFile, EditedFile, FileChange, FileContent, FileEntry, FileList, FileWritten,
    Image, ListFiles, ReadFile, WriteFile,
};
pub use id::random_id;
pub use inspect::{
    ListJobs, ObserveJobs, ObservedJob, ReadOutput, RuntimeStatusRequest, SendInput, StopJob, Until,
};
pub use job::{
    Env, JobOptions, JobRequest, Language, OutputMode, RunProcess, RunScript, RunShell, Stream,
    Work,
};
pub use network::{AllowHost, GitCredential, GrantAccess, PublishPort, PublishedPort};
pub use observation::{
    BackgroundProcess, ExecutionState, FailureKind, JobConcurrency, JobEntry, JobList, JobSummary,
    JobsObserved, MimeBundle, Observation, OutputContent, RuntimeStatus, SandboxLevel, ShellOutput,
    WakeReason,
};
pub use parse::{Fields, parse_fields, parse_object};
pub use record::Record;
pub use runners::{ListRunners, RunnerInfo, RunnerList};
pub use server::{Health, SESSION_HEADER, ServerFile, Shutdown, VERSION};
pub use session::{
    CreateSession, DEFAULT_SESSION, EnvChanges, SessionEnv, SessionInfo, SessionList, WorkspaceKind,
};
pub use shell::WindowsShell;
pub use table::{ACTIONS, ActionDef, Scope, find_action};
pub use token::ObservationToken;
pub use work::{Exec, Git, GitOp, Ipython, SourceLanguage};
pub use worker::{EmbeddedCode, EmbeddedJob, EmbeddedRuntime, WorkerReport};
