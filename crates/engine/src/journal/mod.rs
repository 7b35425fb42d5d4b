//! The SQLite store of sessions and jobs.
//!
//! A commit survives the server's death at once. It survives the machine's only after [`Journal::sync`], which is paid
//! for only where a lost commit could make work run twice.

mod actions;
mod approvals;
mod jobs;
mod runners;
mod schema;
mod sessions;
mod timeline;

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use runward_protocol::Result;
use rusqlite::types::Type;
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::approvals::StoredApproval;
pub use self::jobs::{JobFilter, Key, SideEffect, StoredLog};
pub use self::timeline::Search;
use crate::state_dir::storage_error;
use crate::{OpenError, lock};

/// A disk that has just synced this quickly is waited for in place. Handing the worker's other tasks to another thread
/// would cost a busy server a tenth of its rate.
const QUICK_SYNC: Duration = Duration::from_millis(2);
const STILL_QUICK: Duration = Duration::from_millis(20);

pub struct Journal {
    connection: Mutex<Connection>,
    write_ahead_log: File,
    commits: AtomicU64,
    committed: tokio::sync::Notify,
    synced: tokio::sync::Mutex<Synced>,
}

#[derive(Default)]
struct Synced {
    /// How many of the commits are known to be on disk.
    commits: u64,
    /// When the last sync began, if it was quick.
    quick_at: Option<Instant>,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let connection = schema::open(path)?;
        // Windows syncs only a file that is open for writing.
        let write_ahead_log = File::options()
            .read(true)
            .write(cfg!(windows))
            .open(path.with_extension("db-wal"))
            .map_err(|source| OpenError::StateDir { path: path.into(), source })?;
        Ok(Self {
            connection: connection.into(),
            write_ahead_log,
            commits: 0.into(),
            committed: tokio::sync::Notify::new(),
            synced: Default::default(),
        })
    }

    /// Puts every commit so far on disk. Callers that arrive during one sync share the next.
    pub async fn sync(&self) -> Result<()> {
        let needed = self.commits.load(Ordering::SeqCst);
        let mut synced = self.synced.lock().await;
        if synced.commits < needed {
            let covered = self.commits.load(Ordering::SeqCst);
            // This is all that `synchronous = FULL` adds to a commit, but here the connection stays free meanwhile.
            let (began, sync) = (Instant::now(), || self.write_ahead_log.sync_data());
            let is_quick = synced.quick_at.is_some_and(|then| began - then < STILL_QUICK);
            if is_quick { sync() } else { tokio::task::block_in_place(sync) }
                .map_err(storage_error)?;
            *synced = Synced {
                commits: covered,
                quick_at: (began.elapsed() < QUICK_SYNC).then_some(began),
            };
        }
        Ok(())
    }

    /// The number of commits, once that is not `known`.
    pub async fn version_unlike(&self, known: Option<u64>) -> u64 {
        loop {
            let committed = self.committed.notified();
            let version = self.commits.load(Ordering::SeqCst);
            if Some(version) != known {
                return version;
            }
            committed.await;
        }
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&lock(&self.connection)).map_err(storage_error)
    }

    /// `change` is one statement, or opens its own transaction.
    fn write<T>(&self, change: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let value = change(&mut lock(&self.connection)).map_err(storage_error)?;
        self.note_change();
        Ok(value)
    }

    /// Wakes the consoles. Counting a change that was not written costs one needless sync at most.
    pub fn note_change(&self) {
        self.commits.fetch_add(1, Ordering::SeqCst);
        self.committed.notify_waiters();
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records are plain data with UTF-8 paths")
}

fn from_json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}
