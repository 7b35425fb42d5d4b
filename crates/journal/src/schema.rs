//! The journal's tables, and the migrations that lead to them.

use std::io::Read;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

/// Entry `n` takes a journal from version `n` to `n + 1`. A released entry never changes: add one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];

/// Where SQLite's file header keeps `user_version`.
const VERSION_OFFSET: usize = 60;

/// A job changes a few bytes in each of several pages, and all of each page is summed and synced, so pages are small.
/// Checkpoints are the redo log's to make.
const SETTINGS: &str =
    "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                        PRAGMA checkpoint_fullfsync = ON; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 8388608";

/// Why a journal cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot open {}: {source}", path.display())]
    Database { path: PathBuf, source: rusqlite::Error },
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    #[error(
        "{} was written by a newer runward (format {found}; this one knows {}) and was left as it is: \
         upgrade runward, or use another state directory",
        path.display(),
        MIGRATIONS.len()
    )]
    Newer { path: PathBuf, found: u32 },
}

pub fn open(path: &Path) -> Result<Connection, OpenError> {
    let failed = |source| OpenError::Database { path: path.into(), source };
    let refuse_newer = |found: u32| match found as usize > MIGRATIONS.len() {
        true => Err(OpenError::Newer { path: path.into(), found }),
        false => Ok(()),
    };
    // Merely opening a journal makes files beside it, so the header is looked at first.
    let mut header = [0; VERSION_OFFSET + 4];
    if std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && let (true, Some(version)) = (header.starts_with(b"SQLite format 3"), header.last_chunk())
    {
        refuse_newer(u32::from_be_bytes(*version))?;
    }
    let db = Connection::open(path).map_err(failed)?;
    // A newer version may still be in the write-ahead log, which closing would fold into the file.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(failed)?;
    refuse_newer(version(&db).map_err(failed)?)?;
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch(SETTINGS).map_err(failed)?;
    Ok(db)
}

pub fn migrate(db: &mut Connection) -> rusqlite::Result<()> {
    for (reached, migration) in (1_u32..).zip(MIGRATIONS).skip(version(db)? as usize) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(())
}

fn version(db: &Connection) -> rusqlite::Result<u32> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}
