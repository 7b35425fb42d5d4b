//! The journal's tables, and the migrations that lead to them.

use std::io::Read;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::OpenError;

/// Entry `n` takes a journal from version `n` to `n + 1`. A released entry never changes: add one.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// Where SQLite's file header keeps `user_version`.
const VERSION_OFFSET: u64 = 60;

pub fn open(path: &Path) -> Result<Connection, OpenError> {
    let failed = |source| OpenError::Journal { path: path.into(), source };
    let refuse_newer = |found: u32| match found as usize > MIGRATIONS.len() {
        true => Err(OpenError::NewerJournal { path: path.into(), found, known: MIGRATIONS.len() }),
        false => Ok(()),
    };
    // Merely opening a journal makes files beside it, so the header is looked at first.
    let mut header = [0; VERSION_OFFSET as usize + 4];
    if std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && let (true, Some(version)) = (header.starts_with(b"SQLite format 3"), header.last_chunk())
    {
        refuse_newer(u32::from_be_bytes(*version))?;
    }
    let mut connection = Connection::open(path).map_err(failed)?;
    // A newer version may still be in the write-ahead log, which closing would fold into the file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(failed)?;
    let version: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    refuse_newer(version)?;
    migrate(&mut connection, version).map_err(failed)?;
    Ok(connection)
}

fn migrate(connection: &mut Connection, version: u32) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(64);
    // A job changes a few bytes in each of several pages, and all of each page is summed and synced.
    connection.execute_batch(
        "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
         PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 8388608",
    )?;
    for (reached, migration) in (1_u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(())
}
