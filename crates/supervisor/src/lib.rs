//! Owns process trees, pipes, terminals and deadlines, so that jobs do not depend on the server staying up.
//!
//! ```text
//! server ── Link ── service (one for each active session) ── init ── reaper (one for each job) ── command
//! ```

mod channel;
mod init;
mod launch;
mod ledger;
mod link;
mod message;
mod reaper;
mod service;
mod sys;
mod tree;

pub use launch::{Setup, boot_id, raise_descriptor_limit, run_if_requested};
pub use link::{Hello, Link, LinkError};
pub use message::{
    Ending, Event, InputOutcome, JobReport, JobSpec, NamedShellState, Outcome, Program, Progress,
    Request, ShellChanges, Stdin,
};
