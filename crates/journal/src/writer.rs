//! The thread that owns the connection, and the thread that syncs what it has committed.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use runward_protocol::{Error, Result};
use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use crate::mark::Mark;
use crate::redo::{RedoLog, count_commit};
use crate::transaction::Transaction;

/// New work is refused below this much free space.
const RESERVED_BYTES: u64 = 1 << 20;

type Reply<T> = oneshot::Sender<Result<T>>;
/// The number of the last commit, and those who wait for it to be on disk.
type SyncRequest = (i64, Vec<Reply<()>>);

pub enum Task {
    /// Answered with the number of rows that changed.
    Write(Transaction, Reply<usize>),
    Read(Box<dyn FnOnce(&Connection) + Send>),
    Sync(Reply<()>),
}

pub struct Writer {
    pub db: Connection,
    pub redo: RedoLog,
    pub last_commit: i64,
    pub directory: PathBuf,
    pub version: watch::Sender<u64>,
}

impl Writer {
    /// The threads end when the last sender is dropped.
    pub fn start(
        mut self,
        write_ahead_log: File,
        mark: Mark,
    ) -> std::io::Result<mpsc::Sender<Task>> {
        let ((tasks, queue), (syncer, syncs)) = (mpsc::channel(), mpsc::channel());
        let thread = |name: &str| std::thread::Builder::new().name(name.into());
        thread("journal-sync").spawn(move || sync_on_request(&write_ahead_log, mark, &syncs))?;
        thread("journal").spawn(move || {
            while let Ok(first) = queue.recv() {
                let batch = std::iter::once(first).chain(queue.try_iter()).collect();
                // A panic drops the batch's replies, which fails its callers and nobody else.
                let _ = catch_unwind(AssertUnwindSafe(|| self.serve(batch, &syncer)));
            }
        })?;
        Ok(tasks)
    }

    fn serve(&mut self, batch: Vec<Task>, syncer: &mpsc::Sender<SyncRequest>) {
        let (mut writes, mut reads, mut syncs) = (Vec::new(), Vec::new(), Vec::new());
        for task in batch {
            match task {
                Task::Write(transaction, reply) => writes.push((transaction, reply)),
                Task::Read(read) => reads.push(read),
                Task::Sync(reply) => syncs.push(reply),
            }
        }
        if !writes.is_empty() {
            self.write(writes);
        }
        if !syncs.is_empty() {
            let _ = syncer.send((self.last_commit, syncs));
        }
        reads.into_iter().for_each(|read| read(&self.db));
    }

    fn write(&mut self, writes: Vec<(Transaction, Reply<usize>)>) {
        let (transactions, replies): (Vec<_>, Vec<_>) = writes.into_iter().unzip();
        let results: Vec<_> = match self.commit(&transactions.iter().collect::<Vec<_>>()) {
            Ok(changed) => changed.into_iter().map(Ok).collect(),
            Err(error) if transactions.len() == 1 => vec![Err(error)],
            // One transaction's failure must not be the others'.
            Err(_) => transactions.iter().map(|one| Ok(self.commit(&[one])?[0])).collect(),
        };
        replies.into_iter().zip(results).for_each(|(reply, result)| _ = reply.send(result));
    }

    fn commit(&mut self, transactions: &[&Transaction]) -> Result<Vec<usize>> {
        if transactions.iter().any(|transaction| transaction.needs_room) {
            require_room(&self.directory)?;
        }
        self.redo.checkpoint_if_due(&self.db);
        let commit = self.db.transaction().map_err(Error::storage)?;
        let changed = transactions.iter().map(|transaction| transaction.apply(&commit));
        let changed = changed.collect::<rusqlite::Result<Vec<_>>>().map_err(Error::storage)?;
        if changed.iter().any(|rows| *rows > 0) {
            let number = count_commit(&commit).map_err(Error::storage)?;
            commit.commit().map_err(Error::storage)?;
            self.last_commit = number;
            self.redo.append(number, transactions);
            self.version.send_modify(|version| *version += 1);
        }
        Ok(changed)
    }
}

/// This is all that `synchronous = FULL` adds to a commit, but here the connection stays free meanwhile. Requests that
/// arrive during one sync share the next.
fn sync_on_request(write_ahead_log: &File, mut mark: Mark, requests: &mpsc::Receiver<SyncRequest>) {
    while let Ok((mut commit, mut replies)) = requests.recv() {
        for (later, more) in requests.try_iter() {
            commit = later;
            replies.extend(more);
        }
        let result = write_ahead_log.sync_data().map(|()| mark.set(commit)).map_err(Error::storage);
        replies.into_iter().for_each(|reply| _ = reply.send(result.clone()));
    }
}

/// Fails when the disk of `directory` is nearly full. It blocks.
pub fn require_room(directory: &Path) -> Result<()> {
    match runward_os::available_bytes(directory) {
        Some(bytes) if bytes < RESERVED_BYTES => Err(Error::storage("the disk is full")),
        _ => Ok(()),
    }
}
