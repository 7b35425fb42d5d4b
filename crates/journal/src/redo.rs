//! A second copy of the commits that are still only in SQLite's write-ahead log.
//!
//! SQLite takes a write-ahead log that was cut short or removed for a crash, and silently goes back in time. Keys
//! would be forgotten, and their work would run again. So each commit is numbered, in the database and in this file.
//! A database that is behind the file has lost commits, and gets them back from here.
//!
//! The file has one JSON line for each commit, and is emptied at each checkpoint. It is never synced: after a power
//! cut it may be behind the database, which does no harm.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use rusqlite::Connection;

use crate::transaction::Transaction;

/// A checkpoint is due after this many commits, which are about 4 MiB of write-ahead log, or this many bytes.
const CHECKPOINT_COMMITS: u32 = 256;
const CHECKPOINT_BYTES: usize = 2 << 20;

/// What the database was found to have lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// This many commits, which are all back.
    Repaired(usize),
    /// More than the redo log holds, as when the database is replaced by an older copy.
    Lost,
}

pub struct RedoLog {
    file: File,
    commits: u32,
    bytes: usize,
}

impl RedoLog {
    /// Also returns the file's content, for [`repair`].
    pub fn open(path: &Path) -> io::Result<(Self, Vec<u8>)> {
        let mut options = runward_os::private_file();
        let mut file = options.read(true).write(true).create(true).truncate(false).open(path)?;
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        // The last server may have died between a commit and its line, so the first commit starts the file anew.
        Ok((Self { file, commits: CHECKPOINT_COMMITS, bytes: 0 }, content))
    }

    pub fn append(&mut self, number: i64, transactions: &[&Transaction]) {
        let mut line = serde_json::to_vec(&(number, transactions)).expect("they are plain data");
        line.push(b'\n');
        (self.commits, self.bytes) = (self.commits + 1, self.bytes + line.len());
        if self.file.write_all(&line).is_err() {
            // The numbers now have a gap.
            self.commits = CHECKPOINT_COMMITS;
        }
    }

    /// Moves the write-ahead log into the database, if that is due. After a failure it stays due.
    pub fn checkpoint_if_due(&mut self, db: &Connection) {
        let checkpoint = || {
            let is_whole =
                |row: &rusqlite::Row<'_>| Ok(row.get::<_, i64>(1)? == row.get::<_, i64>(2)?);
            db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], is_whole).unwrap_or(false)
        };
        let is_due = self.commits >= CHECKPOINT_COMMITS || self.bytes >= CHECKPOINT_BYTES;
        if is_due && checkpoint() && self.file.set_len(0).and_then(|()| self.file.rewind()).is_ok()
        {
            (self.commits, self.bytes) = (0, 0);
        }
    }
}

/// Gives the next commit its number.
pub fn count_commit(db: &Connection) -> rusqlite::Result<i64> {
    let sql = "UPDATE identity SET commits = commits + 1 RETURNING commits";
    db.prepare_cached(sql)?.query_row([], |row| row.get(0))
}

/// Repeats the commits in `content` that the database lacks.
pub fn repair(db: &mut Connection, content: &[u8]) -> rusqlite::Result<Option<Damage>> {
    // A database that is new, or older than the numbering, has no number.
    let last = db.query_row("SELECT commits FROM identity", [], |row| row.get::<_, i64>(0)).ok();
    let lines = content.split(|byte| *byte == b'\n');
    let missing: Vec<(i64, Vec<Transaction>)> = lines
        .filter_map(|line| serde_json::from_slice(line).ok())
        .filter(|(number, _)| Some(*number) > last)
        .collect();
    if missing.is_empty() {
        return Ok(None);
    }
    let Some(last) = last else { return Ok(Some(Damage::Lost)) };
    for (expected, (number, transactions)) in (last + 1..).zip(&missing) {
        if *number != expected {
            return Ok(Some(Damage::Lost));
        }
        let commit = db.transaction()?;
        transactions.iter().try_for_each(|transaction| transaction.apply(&commit).map(drop))?;
        count_commit(&commit)?;
        commit.commit()?;
    }
    Ok(Some(Damage::Repaired(missing.len())))
}
