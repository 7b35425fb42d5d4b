//! The record of actions that are not jobs, and of jobs that were refused.

use runward_protocol::{Record, Result};
use runward_workspace::Manifest;
use rusqlite::{OptionalExtension, params};
use serde_json::Value;

use super::{Journal, Key, from_json, to_json};

impl Journal {
    /// With a `manifest`, the action is a change to files that is about to be made, and `record` has the result that it
    /// will have if it is.
    pub fn insert_action(
        &self,
        record: &Record,
        key: Option<&Key>,
        manifest: Option<&Manifest>,
    ) -> Result<()> {
        let sql =
            "INSERT INTO actions (id, session_id, created_ms, key, fingerprint, manifest, record)
             VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.write(|db| {
            db.prepare_cached(sql)?
                .execute(params![
                    record.id,
                    record.session_id,
                    record.created_at_ms.cast_signed(),
                    key.map(|key| &key.text),
                    key.map(|key| &key.fingerprint),
                    manifest.map(to_json),
                    to_json(record),
                ])
                .map(drop)
        })
    }

    /// Ends a change to files. `failure` replaces its result; one that changed nothing gives its key back.
    pub fn finish_change(
        &self,
        id: &str,
        duration_ms: u64,
        failure: Option<&Value>,
        frees_key: bool,
    ) -> Result<()> {
        let sql = "UPDATE actions SET manifest = NULL, key = iif(?4, NULL, key),
                   record = json_set(record, '$.duration_ms', ?2, '$.result', json(coalesce(?3, record -> '$.result')))
                   WHERE id = ?1";
        self.write(|db| {
            db.prepare_cached(sql)?
                .execute(params![id, duration_ms.cast_signed(), failure.map(to_json), frees_key])
                .map(drop)
        })
    }

    /// The changes that an earlier server was in the middle of: their ids, sessions and manifests.
    pub fn unfinished_changes(&self) -> Result<Vec<(String, String, Manifest)>> {
        self.read(|db| {
            db.prepare("SELECT id, session_id, manifest FROM actions WHERE manifest IS NOT NULL")?
                .query_map([], |row| Ok((row.get(0)?, row.get(1)?, from_json(row, 2)?)))?
                .collect()
        })
    }

    pub fn action(&self, id: &str) -> Result<Option<Record>> {
        self.read(|db| {
            db.prepare_cached("SELECT record FROM actions WHERE id = ?")?
                .query_row([id], |row| from_json(row, 0))
                .optional()
        })
    }

    /// Returns how many it removed.
    pub fn delete_actions_before(&self, cutoff_ms: u64, limit: u32) -> Result<usize> {
        let sql = "DELETE FROM actions WHERE seq IN (SELECT seq FROM actions ORDER BY seq LIMIT ?2)
                   AND created_ms < ?1";
        self.write(|db| {
            db.execute("DELETE FROM approvals WHERE expires_ms < ?", [cutoff_ms.cast_signed()])?;
            db.prepare_cached(sql)?.execute(params![cutoff_ms.cast_signed(), limit])
        })
    }

    /// Whether this content is what `exec` last wrote to this file.
    pub fn exec_wrote(&self, workspace: &str, path: &str, digest: &[u8]) -> Result<bool> {
        self.read(|db| {
            db.prepare_cached(
                "SELECT 1 FROM exec_files WHERE workspace = ? AND path = ? AND digest = ?",
            )?
            .exists(params![workspace, path, digest])
        })
    }

    pub fn note_exec_write(&self, workspace: &str, path: &str, digest: &[u8]) -> Result<()> {
        self.write(|db| {
            db.prepare_cached("REPLACE INTO exec_files VALUES (?, ?, ?)")?
                .execute(params![workspace, path, digest])
                .map(drop)
        })
    }
}
