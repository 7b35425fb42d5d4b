//! The record of actions that are not jobs, and of jobs that were refused.

use runward_protocol::Record;
use runward_workspace::Manifest;
use serde_json::{Value, json};

use crate::ids::Key;
use crate::store::{Journal, Pending};
use crate::transaction::{Transaction, from_json, to_json};

impl Journal {
    pub fn action(&self, id: &str) -> Pending<Option<Record>> {
        self.row("SELECT record FROM actions WHERE id = ?", json!([id]), |row| from_json(row, 0))
    }

    /// The changes to files that an earlier server was in the middle of.
    pub fn unfinished_changes(&self) -> Pending<Vec<(Record, Manifest)>> {
        let sql = "SELECT record, manifest FROM actions WHERE manifest IS NOT NULL";
        self.rows(sql, json!([]), |row| Ok((from_json(row, 0)?, from_json(row, 1)?)))
    }

    /// The digest of what `exec` last wrote to each file of a workspace, by path.
    pub fn exec_writes(&self, workspace: &str) -> Pending<Vec<(String, String)>> {
        let sql = "SELECT path, lower(hex(digest)) FROM exec_files WHERE workspace = ?";
        self.rows(sql, json!([workspace]), |row| row.try_into())
    }
}

impl Transaction {
    /// With a `manifest`, the action is a change to files that is about to be made, and `record` has the result that
    /// the change will have if it is made.
    pub fn insert_action(
        self,
        record: &Record,
        key: Option<&Key>,
        manifest: Option<&Manifest>,
    ) -> Self {
        let sql =
            "INSERT INTO actions (id, session_id, created_ms, key, fingerprint, manifest, record)
                   VALUES (?, ?, ?, ?, unhex(?), ?, ?)";
        let Record { id, session_id, created_at_ms, .. } = record;
        let (key, fingerprint) = key.map(|key| (&key.digest, &key.fingerprint)).unzip();
        let (manifest, record) = (manifest.map(to_json), to_json(record));
        self.with(sql, json!([id, session_id, created_at_ms, key, fingerprint, manifest, record]))
    }

    /// Ends a change to files. `failure` replaces its result.
    pub fn finish_change(
        self,
        id: &str,
        duration_ms: u64,
        failure: Option<&Value>,
        frees_key: bool,
    ) -> Self {
        let sql = "UPDATE actions SET manifest = NULL, key = iif(?4, NULL, key),
                   record = json_set(record, '$.duration_ms', ?2, '$.result', json(coalesce(?3, record -> '$.result')))
                   WHERE id = ?1";
        self.with(sql, json!([id, duration_ms, failure.map(to_json), frees_key]))
    }

    /// Removes up to `limit` old actions, and the approvals and sessions that ended long ago.
    pub fn delete_actions_before(self, cutoff_ms: u64, limit: u32) -> Self {
        let sql = "DELETE FROM actions WHERE seq IN (SELECT seq FROM actions ORDER BY seq LIMIT ?2)
                   AND created_ms < ?1";
        self.with("DELETE FROM approvals WHERE expires_ms < ?", json!([cutoff_ms]))
            .with("DELETE FROM ended_sessions WHERE ended_ms < ?", json!([cutoff_ms]))
            .with(sql, json!([cutoff_ms, limit]))
    }

    pub fn note_exec_write(self, workspace: &str, path: &str, digest: &str) -> Self {
        self.with(
            "REPLACE INTO exec_files VALUES (?, ?, unhex(?))",
            json!([workspace, path, digest]),
        )
    }
}
