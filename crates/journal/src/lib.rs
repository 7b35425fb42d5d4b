//! The SQLite store of sessions, jobs, approvals, runners and the record of actions.
//!
//! One thread owns the connection, so no caller ever blocks on the disk. A caller describes its changes as a
//! [`Transaction`] and awaits the answer. Transactions that arrive together share one commit, and a read sees every
//! transaction that was handed over before it.
//!
//! A commit survives the server's death at once. It survives the machine's only after [`Journal::sync`], which is paid
//! for only where a lost commit could make work run twice:
//!
//! ```ignore
//! journal.write(Transaction::default().insert_job(&row, &plan, Some(&key))).await?;
//! journal.sync().await?;
//! // Only now may the job start.
//! ```
//!
//! The row types are stored as JSON, so they may only gain fields that have defaults.

mod actions;
mod approvals;
mod ids;
mod jobs;
mod mark;
mod plan;
mod redo;
mod runners;
mod schema;
mod sessions;
mod status;
mod store;
mod time;
mod timeline;
mod transaction;
mod writer;

pub use approvals::StoredApproval;
pub use ids::{JobId, Key, SessionId, SnapshotId, hex_digest, sha256};
pub use jobs::{JobFilter, JobRow, OpenJob, StoredLog};
pub use plan::{Permissions, Plan, Request, add_new};
pub use redo::Damage;
pub use runners::{RunnerAccess, RunnerHello, RunnerRecord};
pub use schema::OpenError;
pub use sessions::{NamedShell, RemotePlace, SessionRecord};
pub use status::{BlockedFiles, Phase, RemoteMark, Status};
pub use store::{Journal, Pending};
pub use time::{millis, now_ms};
pub use transaction::Transaction;
pub use writer::require_room;
