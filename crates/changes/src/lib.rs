//! Finds what each action changed in a workspace, and undoes it.
//!
//! A [`Tracker`] serves all sessions of one workspace. It keeps an *index* of every path's present version, and a copy
//! of each file in a *store* in the state directory. Nothing is written into the workspace, and git is never run.
//!
//! A *scan* compares the workspace with the index. There is one before each job and one after it, so whatever a scan
//! finds happened while a known set of jobs was open. That is recorded as one *step* of the history, with those jobs as
//! its possible *authors*. With no job open, it was the owner's work, and only the index takes it in.
//!
//! ```ignore
//! tracker.begin(Actor::new(action, true));
//! // The job runs.
//! let changes = tracker.end(&id, Left::Nothing);
//! let (undo, reply) = tracker.prepare_undo(&workspace, Some(selection), &request)?;
//! undo.apply(undoing_action, |_| ())?;
//! ```
//!
//! On Linux, inotify tells a scan where to look. The kernel queues an event before the call that caused it returns, so
//! reading the queue at a job's exit misses nothing. Elsewhere, and after an overflow or a restart, a scan looks at
//! every path.
//!
//! Each tracker has a [`Warden`], which keeps jobs from leaving files that the owner's tools would obey.
//!
//! Slow work that no caller needs yet, such as the first copy, is done by a thread of *chores*. Every method blocks,
//! apart from those whose names begin with `try_`.

mod actors;
mod assess;
mod chores;
mod history;
mod ignored;
mod index;
mod inventory;
mod paths;
mod redact;
mod report;
mod repository;
mod scan;
mod store;
mod suspects;
mod tracker;
mod trackers;
mod undo;
mod undo_plan;
mod version;
mod warden;
#[cfg_attr(target_os = "linux", path = "watcher/inotify.rs")]
#[cfg_attr(not(target_os = "linux"), path = "watcher/absent.rs")]
mod watcher;

pub use actors::{Actor, Left};
pub use history::{ActionRef, Selection};
pub use inventory::Limits;
pub use tracker::Tracker;
pub use trackers::Trackers;
pub use undo::PreparedUndo;
pub use warden::{Locks, Restrictions, Scope, SetAside, Warden, Writer};
