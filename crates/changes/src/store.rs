//! One workspace's SQLite file: the index, one copy of each content, and the history.
//!
//! A row for each content, where other tools have a file, is what lets a small edit cost only its size. It also makes a
//! scan one transaction, so that a crash leaves the three parts in agreement.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runward_os::{available_bytes, create_private_dir, private_file};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::history::{Selection, Step};
use crate::index::{Index, Node};
use crate::redact::Redactor;
use crate::version::{Digest, Gap, digest};

/// Entry `n` takes a store from version `n` to `n + 1`. A released entry never changes: add one.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// Deleted rows are overwritten, since a copy may hold what has since been configured as a secret.
const SETTINGS: &str =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 300000;
    PRAGMA cache_size = -1024; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY";

/// Copies leave this much of the disk to the journal and to commands.
const BYTES_LEFT_BY_COPIES: u64 = 64 << 20;
/// The index and the history matter more, and leave only this much.
const BYTES_LEFT_BY_ROWS: u64 = 2 << 20;
/// About what a row takes besides its content.
const ROW_BYTES: u64 = 256;

/// Actions from this time or before may have lost steps.
const FORGOTTEN_UNTIL: &str = "forgotten until";
const HIDDEN: &str = "hidden";
const PRUNED: &str = "pruned";
const SECRETS: &str = "secrets";

type Result<T> = rusqlite::Result<T>;

pub struct Store {
    db: Connection,
    /// `None` for a store in memory, which keeps no copies.
    directory: Option<PathBuf>,
    max_bytes: u64,
    pub redactor: Arc<Redactor>,
    /// How many more bytes of copies the open transaction may take. `None` if none is open.
    room: Option<u64>,
    /// A write has failed, and with it the whole transaction.
    has_failed: bool,
}

impl Store {
    /// A new store knows nothing of actions before `from_ms`. If the file cannot be had, the store lives in memory, so
    /// that changes are still listed.
    pub fn open(directory: &Path, max_bytes: u64, from_ms: u64) -> Self {
        let on_disk = open_file(directory, from_ms).or_else(|error| {
            let code = error.sqlite_error_code();
            if !matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) {
                return Err(error);
            }
            tracing::warn!(%error, "the store of changes is damaged, and starts anew");
            let _ = runward_os::remove_tree(directory);
            open_file(directory, from_ms)
        });
        let (db, directory) = match on_disk {
            Ok(db) => (db, Some(directory.to_owned())),
            Err(error) => {
                tracing::warn!(%error, "cannot open the store of changes, so nothing can be undone");
                let db = Connection::open_in_memory().and_then(|db| migrate(db, from_ms));
                (db.expect("a new database in memory takes the schema"), None)
            }
        };
        Self { db, directory, max_bytes, redactor: Arc::default(), room: None, has_failed: false }
    }

    /// Starts anew if a pattern has been added to `sandbox.hide`, since any copy may be of a file that is now hidden.
    pub fn hiding(self, patterns: &[String], from_ms: u64) -> Self {
        let known: Vec<String> = self.setting(HIDDEN).unwrap_or_default();
        if known == patterns {
            return self;
        }
        let (directory, max_bytes) = (self.directory.clone(), self.max_bytes);
        let store = match directory.filter(|_| patterns.iter().any(|it| !known.contains(it))) {
            Some(directory) => {
                drop(self);
                let _ = runward_os::remove_tree(&directory);
                Self::open(&directory, max_bytes, from_ms)
            }
            None => self,
        };
        // What is no longer hidden has to be read.
        store.set_has_baseline(false);
        let _ = store.set_setting(HIDDEN, Some(&patterns));
        store
    }

    pub fn is_on_disk(&self) -> bool {
        self.directory.is_some()
    }

    /// `None` unless the stored index is that of a scan, and every scan since has been saved.
    pub fn load_index(&self) -> Option<Index> {
        self.baseline_marker().filter(|marker| marker.exists())?;
        let (mut index, mut statement) =
            (Index::default(), self.db.prepare("SELECT path, node FROM nodes").ok()?);
        let mut rows = statement.query([]).ok()?;
        while let Some(row) = rows.next().ok()? {
            let [path, node] = [0, 1].map(|column| row.get_ref_unwrap(column).as_blob().ok());
            index.load(path?, decode(node?).ok()?);
        }
        Some(index)
    }

    /// It is a file of its own, because a file can be removed even on a full disk.
    pub fn set_has_baseline(&self, has_baseline: bool) {
        let Some(marker) = self.baseline_marker() else { return };
        let _ = match has_baseline {
            true => private_file().write(true).create(true).open(marker).map(drop),
            false => std::fs::remove_file(marker),
        };
    }

    fn baseline_marker(&self) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join("baseline"))
    }

    pub fn used_bytes(&self) -> u64 {
        let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        self.value::<i64>(sql, []).ok().flatten().unwrap_or(0).cast_unsigned()
    }

    /// How many more bytes of copies fit under the cap and on the disk.
    pub fn room(&self) -> u64 {
        self.room.unwrap_or_else(|| {
            let under_cap = self.max_bytes.saturating_sub(self.used_bytes());
            if self.is_on_disk() { under_cap.min(self.spare_disk(BYTES_LEFT_BY_COPIES)) } else { 0 }
        })
    }

    /// Each byte goes to the write-ahead log first, so it counts twice.
    fn spare_disk(&self, reserved: u64) -> u64 {
        let available = self.directory.as_deref().and_then(available_bytes);
        available.map_or(u64::MAX, |bytes| bytes.saturating_sub(reserved) / 2)
    }

    /// Says whether the store has the content, which lasts from the next [`Self::commit`] on.
    pub fn put(&mut self, digest: Digest, bytes: &[u8]) -> bool {
        let mut put = || {
            let room = self.begin()?;
            if self.has(digest) {
                return Ok(true);
            }
            let Some(left) = room.checked_sub(bytes.len() as u64 + ROW_BYTES) else {
                return Ok(false);
            };
            self.room = Some(left);
            self.write_content(digest, bytes).map(|()| true)
        };
        let result = put();
        self.has_failed |= result.is_err();
        result.unwrap_or(false)
    }

    fn write_content(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let redacted = self.redactor.cut(bytes);
        let values =
            (digest.to_le_bytes(), redacted.is_some(), redacted.as_deref().unwrap_or(bytes));
        self.execute("REPLACE INTO contents VALUES (?, ?, ?)", values)
    }

    /// Whether [`Self::get`] would give the content, barring damage.
    pub fn has(&self, digest: Digest) -> bool {
        let sql = "SELECT redacted FROM contents WHERE digest = ?";
        let redacted = self.value::<bool>(sql, [digest.to_le_bytes()]).ok().flatten();
        redacted.is_some_and(|redacted| !redacted || self.get(digest).is_some())
    }

    /// `None` also if a secret that was cut out has changed since.
    pub fn get(&self, wanted: Digest) -> Option<Vec<u8>> {
        let sql = "SELECT redacted, bytes FROM contents WHERE digest = ?";
        let mut statement = self.db.prepare_cached(sql).ok()?;
        let (redacted, bytes): (bool, Vec<u8>) =
            statement.query_row([wanted.to_le_bytes()], |row| row.try_into()).ok()?;
        let bytes = if redacted { self.redactor.paste(&bytes)? } else { bytes };
        (digest(&bytes) == wanted).then_some(bytes)
    }

    /// Saves the copies that were put, the unsaved part of `index`, and `steps`: all of them or none.
    pub fn commit(&mut self, index: &Index, is_new_index: bool, steps: &[Step]) -> Result<()> {
        let mut write = || {
            self.begin()?;
            if (index.unsaved.len() as u64 + 1) * ROW_BYTES > self.spare_disk(BYTES_LEFT_BY_ROWS) {
                return Err(failure(rusqlite::ffi::SQLITE_FULL));
            } else if is_new_index {
                self.execute("DELETE FROM nodes", [])?;
            }
            for path in &index.unsaved {
                match index.get(path).filter(|node| node.version.gap != Some(Gap::SecretName)) {
                    Some(node) => {
                        self.execute("REPLACE INTO nodes VALUES (?, ?)", (path, encode(&node)))
                    }
                    None => self.execute("DELETE FROM nodes WHERE path = ?", [path]),
                }?;
            }
            steps.iter().try_for_each(|step| self.write_step(step))?;
            self.execute("COMMIT", [])
        };
        let result = write();
        if !self.db.is_autocommit() {
            let _ = self.db.execute_batch("ROLLBACK");
        }
        (self.room, self.has_failed) = (None, false);
        result
    }

    fn write_step(&self, step: &Step) -> Result<()> {
        let values = (step.found_ms.cast_signed(), encode(step));
        self.execute("INSERT INTO steps (found_ms, step) VALUES (?, ?)", values)?;
        let seq = self.db.last_insert_rowid();
        step.listed_under().try_for_each(|action| {
            let values = (&action.id, seq, &action.session, action.created_ms.cast_signed());
            self.execute("INSERT OR IGNORE INTO authors VALUES (?, ?, ?, ?)", values)
        })
    }

    /// Returns the transaction's room.
    fn begin(&mut self) -> Result<u64> {
        if self.has_failed {
            return Err(failure(rusqlite::ffi::SQLITE_ABORT));
        }
        let room = self.room();
        if self.room.replace(room).is_none() {
            self.execute("BEGIN", [])?;
        }
        Ok(room)
    }

    /// The steps that `selection` may cover, oldest first.
    pub fn steps(&self, selection: &Selection) -> Result<Vec<Step>> {
        match selection {
            Selection::One(action) => self.steps_where(
                "seq IN (SELECT step FROM authors WHERE action = ?) ORDER BY seq",
                [&action.id],
            ),
            Selection::Since { session, from_ms, .. } => self.steps_where(
                "seq IN (SELECT step FROM authors WHERE created_ms >= ? AND session = coalesce(?, session)) ORDER BY seq",
                params![from_ms.cast_signed(), session],
            ),
        }
    }

    /// What `look` makes of the newest step of which it makes anything.
    pub fn find_last<T>(&self, look: impl Fn(&Step) -> Option<T>) -> Result<Option<T>> {
        let mut statement = self.db.prepare("SELECT step FROM steps ORDER BY seq DESC")?;
        let mut found =
            statement.query_map([], |row| Ok(look(&decode(row.get_ref(0)?.as_blob()?)?)))?;
        found.find_map(Result::transpose).transpose()
    }

    fn steps_where(&self, condition: &str, values: impl Params) -> Result<Vec<Step>> {
        let mut statement =
            self.db.prepare_cached(&format!("SELECT step FROM steps WHERE {condition}"))?;
        statement.query_map(values, |row| decode(row.get_ref(0)?.as_blob()?))?.collect()
    }

    pub fn forgotten_until_ms(&self) -> u64 {
        self.setting(FORGOTTEN_UNTIL).unwrap_or(0)
    }

    pub fn has_forgotten_steps(&self) -> bool {
        self.setting::<()>(PRUNED).is_some()
    }

    /// Says whether there were any.
    pub fn forget_steps_before(&mut self, cutoff_ms: u64) -> Result<bool> {
        let sql = "SELECT coalesce((SELECT seq - 1 FROM steps WHERE found_ms >= ? ORDER BY seq LIMIT 1), max(seq)) FROM steps";
        let last = self.value(sql, [cutoff_ms.cast_signed()])?;
        self.forget_steps(last.flatten().unwrap_or(0))
    }

    /// Forgets the oldest quarter of the steps, but never the newest. Says whether there were any.
    pub fn forget_oldest_steps(&mut self) -> Result<bool> {
        let sql = "SELECT min(min(seq) + (max(seq) - min(seq)) / 4, max(seq) - 1) FROM steps";
        self.forget_steps(self.value(sql, [])?.flatten().unwrap_or(0))
    }

    fn forget_steps(&mut self, last: i64) -> Result<bool> {
        let transaction = self.db.unchecked_transaction()?;
        if self.db.execute("DELETE FROM steps WHERE seq <= ?", [last])? == 0 {
            return Ok(false);
        }
        let newest = self.value("SELECT max(created_ms) FROM authors WHERE step <= ?", [last])?;
        let newest = newest.flatten().map_or(0, i64::cast_unsigned);
        self.set_setting(FORGOTTEN_UNTIL, Some(&self.forgotten_until_ms().max(newest)))?;
        self.set_setting(PRUNED, Some(&()))?;
        self.execute("DELETE FROM authors WHERE step <= ?", [last])?;
        transaction.commit().map(|()| true)
    }

    /// Removes the copies that neither the stored index nor the stored history names.
    pub fn collect_garbage(&mut self) -> Result<()> {
        let mut needed = HashSet::new();
        self.each("SELECT node FROM nodes", |node| {
            needed.extend(decode::<Node>(node)?.version.digest);
            Ok(())
        })?;
        self.each("SELECT step FROM steps", |step| {
            let versions =
                decode::<Step>(step)?.entries.into_iter().flat_map(|it| [it.before, it.after]);
            needed.extend(versions.filter_map(|version| version?.digest));
            Ok(())
        })?;
        let transaction = self.db.unchecked_transaction()?;
        for unneeded in self.digests()?.iter().filter(|digest| !needed.contains(digest)) {
            self.execute("DELETE FROM contents WHERE digest = ?", [unneeded.to_le_bytes()])?;
        }
        transaction.commit()?;
        self.each("PRAGMA incremental_vacuum", |_| Ok(()))?;
        self.sync()
    }

    /// Uses `redactor` from now on, and cuts any secret that is new out of the copies that are already there.
    pub fn set_redactor(&mut self, redactor: Arc<Redactor>) -> Result<()> {
        let (fingerprint, old) =
            (redactor.fingerprint(), std::mem::replace(&mut self.redactor, redactor));
        if fingerprint == self.setting(SECRETS) {
            return Ok(());
        }
        let transaction = self.db.unchecked_transaction()?;
        for digest in if fingerprint.is_some() { self.digests()? } else { Vec::new() } {
            let sql = "SELECT bytes FROM contents WHERE digest = ?";
            let stored: Vec<u8> = self.value(sql, [digest.to_le_bytes()])?.unwrap_or_default();
            let whole = self.get(digest).or_else(|| old.paste(&stored));
            if let Some(whole) = whole.filter(|whole| self.redactor.cut(whole).is_some()) {
                self.write_content(digest, &whole)?;
            }
        }
        self.set_setting(SECRETS, fingerprint.as_ref())?;
        transaction.commit()?;
        self.sync()
    }

    fn digests(&self) -> Result<Vec<Digest>> {
        let mut statement = self.db.prepare("SELECT digest FROM contents")?;
        statement.query_map([], |row| row.get(0).map(Digest::from_le_bytes))?.collect()
    }

    pub fn setting<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let value: Vec<u8> =
            self.value("SELECT value FROM settings WHERE name = ?", [name]).ok()??;
        decode(&value).ok()
    }

    pub fn set_setting(&self, name: &str, value: Option<&impl Serialize>) -> Result<()> {
        match value {
            Some(value) => {
                self.execute("REPLACE INTO settings VALUES (?, ?)", (name, encode(value)))
            }
            None => self.execute("DELETE FROM settings WHERE name = ?", [name]),
        }
    }

    /// Puts every commit so far on disk, and empties the write-ahead log.
    pub fn sync(&self) -> Result<()> {
        self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(values).map(drop)
    }

    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Option<T>> {
        self.db.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()
    }

    /// Runs `sql` to its end, and gives `take` each row's first column where that is a blob.
    fn each(&self, sql: &str, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut statement = self.db.prepare(sql)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            row.get_ref(0).ok().and_then(|value| value.as_blob().ok()).map_or(Ok(()), &mut take)?;
        }
        Ok(())
    }
}

fn open_file(directory: &Path, from_ms: u64) -> Result<Connection> {
    let path = directory.join("store.db");
    // SQLite gives its log the permissions of the file.
    let made = create_private_dir(directory)
        .and_then(|()| private_file().write(true).create(true).truncate(false).open(&path));
    drop(made.map_err(|_| failure(rusqlite::ffi::SQLITE_CANTOPEN))?);
    let db = Connection::open(path)?;
    db.set_prepared_statement_cache_capacity(32);
    db.execute_batch(SETTINGS)?;
    migrate(db, from_ms)
}

fn migrate(mut db: Connection, from_ms: u64) -> Result<Connection> {
    let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    // A newer runward's store is left as it is.
    let missing = MIGRATIONS.get(found as usize..).ok_or(failure(rusqlite::ffi::SQLITE_SCHEMA))?;
    for (reached, migration) in (found + 1..).zip(missing) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        let values = (FORGOTTEN_UNTIL, encode(&from_ms.saturating_sub(1)));
        transaction.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", values)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(db)
}

fn failure(code: i32) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(code), None)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("rows are plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|_| failure(rusqlite::ffi::SQLITE_CORRUPT))
}
