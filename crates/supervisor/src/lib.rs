//! Owns process trees, pipes, terminals and deadlines, so that jobs do not depend on the server staying up.
//!
//! ```text
//! server ── Link ── service (one for each active session) ── init ── reaper (one for each job) ── command
//! ```

mod cgroup;
mod channel;
mod init;
mod launch;
mod ledger;
mod link;
mod message;
mod probe;
mod reaper;
mod service;
mod sys;
mod tree;

pub use cgroup::delegated_cgroup;
pub use launch::{Setup, boot_id, raise_descriptor_limit, run_if_requested};
pub use link::{Hello, Link, LinkError};
pub use message::{
    Ending, Event, InputOutcome, JobReport, JobSpec, Leavings, Limit, Limits, NamedShellState,
    NetworkRules, NetworkState, Outcome, Program, Progress, Request, SshCommand, SshTarget, Stdin,
};
pub use probe::self_check;
