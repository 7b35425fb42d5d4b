//! The directory of sessions, callers' rights, the record, and waiting on several jobs.
//!
//! Front ends call an [`Engine`] with a [`Caller`]. The engine finds the session or the job, checks that the caller may
//! see it, and passes the request to its [`runward_machine::SessionBackend`], which `directory` picks: this machine
//! or a runner.
//!
//! ```ignore
//! let engine = Engine::open(options).await?;
//! let action = find_action("run_shell").unwrap().parse(fields)?;
//! let observation = engine.act(&Caller::owner(), DEFAULT_SESSION, action).await?;
//! ```

mod actions;
mod caller;
mod console;
mod decisions;
mod directory;
mod inspect;
mod observe;
mod origins;
mod oversight;
mod quota;
mod run;
mod sessions;
mod streams;
mod tether;
mod usage;

pub use caller::{Caller, Rights};
pub use directory::{Engine, SessionHold};
pub use inspect::Metrics;
pub use runward_config::{Config, DEFAULT_TENANT, OWNER_TENANT, PoolConfig, SandboxChoice};
pub use runward_journal::{RunnerAccess, RunnerHello};
pub use runward_machine::{
    Control, DefaultWorkspace, Distribution, Follow, Input, Item, JobEvent, JobEventBody, Machine,
    OpenError, Options, RawFile, attach_refusal, offload, resolve_existing_part, variables_read,
};
pub use runward_proxy::HostRule;
pub use runward_runners::{LinkEnd, Server as RunnerService};
pub use streams::RawOutput;
