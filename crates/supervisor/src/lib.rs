//! Owns process trees, pipes, terminals and deadlines, so that jobs do not depend on the server staying up.
//!
//! ```text
//! server ── Connection ── service (one for each active session) ── init ── reaper (one for each job) ── command
//! ```
//!
//! The server uses [`Connection`]: it opens one with a [`Setup`], which starts the supervisor if there is none, and gets
//! a [`Hello`] that lists the jobs. Then it sends [`Request`]s and receives [`Event`]s. Nothing there blocks the runtime.
//!
//! The supervisor is this same program, started again; [`run_if_requested`] is its way in. Its `service` writes each job
//! to the `ledger` before it starts, stores the output, keeps the deadline and the limits, and ends with an
//! [`ExitReport`] of the shell state that the command left. Init builds the sandbox, and a reaper owns one job's tree.
//!
//! Whichever of these processes is killed, another ends the job's processes: init for a reaper, a reaper for the
//! service, and the next supervisor for all of them at once. Whichever is stopped is resumed by the one above it.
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
mod timer;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use connection::{ConnectError, Connection, Hello};
pub use message::{
    Cost, Ending, Event, ExitReport, InputOutcome, JobAccess, JobReport, JobSpec, Limit, Limits,
    NamedShellState, NetworkRules, NetworkState, Outcome, Program, Progress, Request,
    SPARE_SHELL_LIFETIME, Setup, SshCommand, SshTarget, Stdin,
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
