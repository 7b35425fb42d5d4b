//! Decides, for one session, when each job is journalled, started, stopped and forgotten.
//!
//! [`Scheduler::step`] takes an event and returns effects. It does no I/O and reads no clock, so the tests can try
//! every order of events, crashes included.
//!
//! ```text
//! Inserting ──▶ Queued ──▶ Preparing ──▶ Recording ──▶ Dispatched
//!     │           └──▶ Withdrawing                         ▲
//!     └──────────── a job that can start at once ──────────┘
//! ```

mod messages;
mod queue;
#[cfg(test)]
mod tests;

pub use messages::*;
pub use queue::Scheduler;
