//! Owns process trees, pipes, terminals and deadlines, so that jobs do not depend on the server staying up.
//!
//! ```text
//! server ── Connection ── service (one for each active session) ── init ── reaper (one for each job) ── command
//! ```
//!
//! The service is the same everywhere. What lies below it is in `unix` or `windows`, which export the same names.

mod channel;
mod connection;
mod exit_report;
mod ledger;
mod message;
mod orders;
mod probe;
mod program;
mod service;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use connection::{ConnectError, Connection, Hello};
pub use message::{
    Ending, Event, ExitReport, InputOutcome, JobReport, JobSpec, Limit, Limits, NamedShellState,
    NetworkRules, NetworkState, Outcome, Program, Progress, Request, Setup, SshCommand, SshTarget,
    Stdin,
};
#[cfg(windows)]
pub use platform::discard_typed_input;
pub use platform::{
    boot_id, delegated_cgroup, keep_stdio_from_children, oem_code_page, physical_memory,
    raise_descriptor_limit, redirect_stderr, run_if_requested,
};
pub use probe::self_check;
#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;
