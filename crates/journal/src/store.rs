//! The handle through which callers reach the writer thread.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};

use runward_protocol::{Error, Result};
use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::Value;
use tokio::sync::{oneshot, watch};

use crate::mark::Mark;
use crate::redo::{self, Damage, RedoLog};
use crate::schema::{self, OpenError};
use crate::transaction::{Transaction, bind};
use crate::writer::{Task, Writer};

/// A handle to the journal. Each table's module adds the methods that read that table.
#[derive(Clone)]
pub struct Journal {
    tasks: mpsc::Sender<Task>,
    version: watch::Sender<u64>,
    last_seq: Arc<AtomicI64>,
    /// Tells this journal from every other, such as that of another runner under the same name.
    pub identity: Arc<str>,
    pub damage: Option<Damage>,
}

/// The answer to a task. The task was queued when this was made, and is carried out even if this is dropped.
pub struct Pending<T>(oneshot::Receiver<Result<T>>);

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let answer = Pin::new(&mut self.0).poll(context);
        answer.map(|answer| answer.unwrap_or_else(|_| Err(Error::internal("the journal panicked"))))
    }
}

type ReadRow<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

impl Journal {
    /// Opens, repairs and migrates the journal at `path`. It blocks.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let failed = |source| OpenError::Database { path: path.into(), source };
        let unusable = |source| OpenError::File { path: path.into(), source };
        let mut db = schema::open(path)?;
        let (redo, commits) = RedoLog::open(&path.with_extension("redo")).map_err(unusable)?;
        // Before migrating, since the commits were made for the tables as they are.
        let mut damage = redo::repair(&mut db, &commits).map_err(failed)?;
        schema::migrate(&mut db).map_err(failed)?;
        let sql = "SELECT id, commits, (SELECT coalesce(max(seq), 0) FROM jobs) FROM identity";
        let (identity, last_commit, last_seq): (String, i64, i64) =
            db.query_row(sql, [], |row| row.try_into()).map_err(failed)?;
        let (mut mark, synced) =
            Mark::open(&path.with_file_name("last-synced")).map_err(unusable)?;
        if last_commit < synced {
            damage = Some(Damage::Lost);
            mark.set(0);
        }
        let mut options = File::options();
        // Windows syncs only a file that is open for writing.
        let log = options.read(true).write(cfg!(windows)).open(path.with_extension("db-wal"));
        let (version, directory) = (watch::Sender::new(0), path.with_file_name(""));
        let writer = Writer { db, redo, last_commit, directory, version: version.clone() };
        let tasks = log.and_then(|log| writer.start(log, mark)).map_err(unusable)?;
        let last_seq = Arc::new(last_seq.into());
        Ok(Self { tasks, version, last_seq, identity: identity.into(), damage })
    }

    /// Answers with the number of rows that changed.
    pub fn write(&self, transaction: Transaction) -> Pending<usize> {
        self.queue(|reply| Task::Write(transaction, reply))
    }

    /// Puts every transaction that was handed over before this on disk.
    pub fn sync(&self) -> Pending<()> {
        self.queue(Task::Sync)
    }

    /// A new job's place in the order of acceptance.
    pub fn next_seq(&self) -> i64 {
        self.last_seq.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The journal's count of changes, once that is not `known`.
    pub async fn version_unlike(&self, known: Option<u64>) -> u64 {
        let _ = self.version.subscribe().wait_for(|version| Some(*version) != known).await;
        *self.version.borrow()
    }

    /// Wakes those who wait for a new version, for a change that is not stored.
    pub fn note_change(&self) {
        self.version.send_modify(|version| *version += 1);
    }

    pub(crate) fn rows<T: Send + 'static>(
        &self,
        sql: impl Into<Cow<'static, str>>,
        values: Value,
        read: ReadRow<T>,
    ) -> Pending<Vec<T>> {
        let sql = sql.into();
        self.read(move |db| db.prepare_cached(&sql)?.query_map(bind(&values), read)?.collect())
    }

    pub(crate) fn row<T: Send + 'static>(
        &self,
        sql: impl Into<Cow<'static, str>>,
        values: Value,
        read: ReadRow<T>,
    ) -> Pending<Option<T>> {
        let sql = sql.into();
        self.read(move |db| db.prepare_cached(&sql)?.query_row(bind(&values), read).optional())
    }

    fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.queue(|reply| {
            Task::Read(Box::new(|db| _ = reply.send(query(db).map_err(Error::storage))))
        })
    }

    fn queue<T>(&self, task: impl FnOnce(oneshot::Sender<Result<T>>) -> Task) -> Pending<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.tasks.send(task(reply));
        Pending(answer)
    }
}
