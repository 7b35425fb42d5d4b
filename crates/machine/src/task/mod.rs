//! A session's own task. It feeds the scheduler events, and carries out the scheduler's effects.
//!
//! `state` has the data, and `run` the loop. Each of the other files carries out one kind of effect.

mod answers;
mod approvals;
mod blocked_files;
mod blocked_hosts;
mod preparing;
mod reports;
mod restore;
mod run;
mod saved_input;
mod starting;
mod state;
mod stopping;
mod supervision;
mod tracking;

pub use run::run;
pub use state::Task;
