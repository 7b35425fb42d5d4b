use runward_protocol::{Approval, Result};
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Journal, from_json, to_json};
use crate::now_ms;

/// An approval as the journal stores it, in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredApproval {
    pub approval: Approval,
    /// Of the work that it was asked for.
    pub digest: String,
    /// What an answer for the whole session covers besides that work.
    pub remembers: Vec<String>,
}

impl Journal {
    pub fn save_approval(&self, stored: &StoredApproval) -> Result<()> {
        let Approval { approval_id, session_id, expires_at_ms, .. } = &stored.approval;
        self.write(|db| {
            db.prepare_cached("REPLACE INTO approvals VALUES (?, ?, ?, ?)")?
                .execute(params![
                    approval_id,
                    session_id,
                    expires_at_ms.cast_signed(),
                    to_json(stored)
                ])
                .map(drop)
        })
    }

    /// It stays on record, and fits nothing more.
    pub fn use_up_approval(&self, id: &str) -> Result<()> {
        self.write(|db| {
            db.prepare_cached("UPDATE approvals SET expires_ms = ? WHERE id = ?")?
                .execute(params![now_ms().cast_signed() - 1, id])
                .map(drop)
        })
    }

    /// Those that have not expired or been used up: of one session, or of all.
    pub fn approvals(&self, session_id: Option<&str>) -> Result<Vec<StoredApproval>> {
        let sql = match session_id {
            Some(_) => "SELECT record FROM approvals WHERE session_id = ?1 AND expires_ms > ?2",
            None => "SELECT record FROM approvals WHERE ?1 IS NULL AND expires_ms > ?2",
        };
        self.read(|db| {
            db.prepare_cached(sql)?
                .query_map(params![session_id, now_ms().cast_signed()], |row| from_json(row, 0))?
                .collect()
        })
    }

    pub fn approval(&self, id: &str) -> Result<Option<StoredApproval>> {
        self.read(|db| {
            let mut query =
                db.prepare_cached("SELECT record FROM approvals WHERE id = ? AND expires_ms > ?")?;
            query.query_row(params![id, now_ms().cast_signed()], |row| from_json(row, 0)).optional()
        })
    }
}
