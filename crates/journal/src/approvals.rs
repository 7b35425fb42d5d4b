//! Questions to the owner, and their answers.

use runward_protocol::{Answer, Approval};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::ids::SessionId;
use crate::plan::Permissions;
use crate::store::{Journal, Pending};
use crate::time::now_ms;
use crate::transaction::{Transaction, from_json, to_json};

/// An approval, and what it is bound to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredApproval {
    pub approval: Approval,
    /// Of the work that was asked about.
    pub digest: String,
    /// What an answer for the whole session covers besides that work.
    pub remembers: Vec<String>,
    /// What an answer for the project covers. These names hold in every session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub project_names: Vec<String>,
    /// What a yes gives the work's next run, besides the approval's hosts and paths: guarded files, and all that the
    /// last run had been given.
    #[serde(default)]
    pub next_run: Permissions,
    /// The batches of guarded files that a yes puts in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<String>,
    /// It is only about paths that do not exist, so it is not listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_moot: bool,
}

impl StoredApproval {
    pub fn new(approval: Approval, digest: String) -> Self {
        let (remembers, project_names, next_run, set_aside, is_moot) = Default::default();
        Self { approval, digest, remembers, project_names, next_run, set_aside, is_moot }
    }
}

impl Journal {
    /// The approvals that have not expired or been used up: of one session, or of all.
    pub fn approvals(&self, session: Option<&SessionId>) -> Pending<Vec<StoredApproval>> {
        let sql = match session {
            Some(_) => "SELECT record FROM approvals WHERE session_id = ?1 AND expires_ms > ?2",
            None => "SELECT record FROM approvals WHERE ?1 IS NULL AND expires_ms > ?2",
        };
        self.rows(sql, json!([session, now_ms()]), |row| from_json(row, 0))
    }

    pub fn approval(&self, id: &str) -> Pending<Option<StoredApproval>> {
        let sql = "SELECT record FROM approvals WHERE id = ? AND expires_ms > ?";
        self.row(sql, json!([id, now_ms()]), |row| from_json(row, 0))
    }

    /// The answers to those of these approvals that have one, even if it is used up.
    pub fn answers(&self, ids: &[String]) -> Pending<Vec<(String, Answer)>> {
        let sql = "SELECT id, record -> '$.approval.answer' FROM approvals
                   WHERE id IN (SELECT value FROM json_each(?)) AND record ->> '$.approval.answer' IS NOT NULL";
        self.rows(sql, json!([to_json(&ids)]), |row| Ok((row.get(0)?, from_json(row, 1)?)))
    }
}

impl Transaction {
    pub fn save_approval(self, stored: &StoredApproval) -> Self {
        let Approval { approval_id, session_id, expires_at_ms, .. } = &stored.approval;
        let values = json!([approval_id, session_id, expires_at_ms, to_json(stored)]);
        self.with("REPLACE INTO approvals VALUES (?, ?, ?, ?)", values)
    }

    /// The approvals stay on record, and cover nothing more.
    pub fn use_up_approvals(self, approvals: &[StoredApproval]) -> Self {
        approvals.iter().fold(self, |transaction, stored| {
            let values = json!([now_ms() - 1, stored.approval.approval_id]);
            transaction.with("UPDATE approvals SET expires_ms = ? WHERE id = ?", values)
        })
    }
}
