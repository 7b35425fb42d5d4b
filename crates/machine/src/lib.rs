//! Sessions on this machine: admission, the queue, consent, files, confinement, notebooks and SSH.
//!
//! A [`Machine`] owns a state directory and the sessions in it, and is the local [`SessionBackend`]. It trusts its
//! caller: who may do what is the engine's concern.
//!
//! A job passes through these steps:
//!
//! 1. In the caller's task, `admission` checks the request and `judge` puts it before the policy. `stages` has a type
//!    for each result.
//! 2. The session's own task takes over, so a caller that goes away changes nothing. `consent` matches the judgement
//!    with the owner's answers.
//! 3. The `scheduler` says when the job is journalled, started, stopped and forgotten. It is a pure function of events,
//!    and `task` carries out its effects on the journal and the supervisor.
//! 4. Callers watch the [`Job`]'s status, and `output` reads its logs.
//!
//! Nothing here blocks the async runtime: see [`offload`].

mod actions;
mod admission;
mod backend;
mod circumstances;
mod confinement;
mod consent;
mod context;
mod control;
mod crash;
mod credentials;
mod directories;
mod environment;
mod error;
mod explain;
mod files;
mod grant_inventory;
mod grants;
mod guard;
mod input;
mod job;
mod judge;
mod keys;
mod lifecycle;
mod local;
mod machine;
mod notebook;
pub mod offload;
mod old_bash;
mod open;
mod origin;
mod output;
mod platform;
mod projects;
mod query;
mod record;
mod retention;
mod scheduler;
mod secrets;
mod session;
mod shells;
mod spec;
mod ssh;
mod stages;
mod state_dir;
mod stores;
mod streams;
mod tally;
mod task;
mod timeline;

pub use backend::*;
pub use context::Context;
pub use directories::{attach_refusal, resolve_existing_part};
pub use environment::variables_read;
pub use error::{
    OpenError, no_such_approval, no_such_job, no_such_record, no_such_session, no_such_snapshot,
    shutting_down,
};
pub use job::Job;
pub use keys::{Claim, HeldKey, Turns};
pub use machine::Machine;
pub use open::{DefaultWorkspace, Options};
pub use output::{compile_pattern, decode_token, describe};
pub use record::{OpenRecord, mask_error, mask_strings};
pub use session::BlockedHosts;
pub use stages::job_key;
pub use tally::{ClosedJobs, Distribution};
pub use timeline::job_entry;
