use runward_protocol::Result;
use rusqlite::{Connection, OptionalExtension};

use super::{Journal, from_json, to_json};
use crate::plan::NamedShell;
use crate::session::SessionRecord;

impl Journal {
    pub fn sessions(&self) -> Result<Vec<SessionRecord>> {
        self.read(|db| {
            db.prepare("SELECT record FROM sessions")?
                .query_map([], |row| from_json(row, 0))?
                .collect()
        })
    }

    pub fn save_session(&self, record: &SessionRecord) -> Result<()> {
        self.write(|db| save_session(db, record))
    }

    /// Removes a session and its named shells, and puts `successor` in its place if there is one.
    pub fn remove_session(&self, id: &str, successor: Option<&SessionRecord>) -> Result<()> {
        self.write(|db| {
            let transaction = db.transaction()?;
            transaction.execute("DELETE FROM shells WHERE session_id = ?", [id])?;
            transaction.execute("DELETE FROM sessions WHERE id = ?", [id])?;
            transaction
                .execute("UPDATE approvals SET expires_ms = 0 WHERE session_id = ?", [id])?;
            successor.map_or(Ok(()), |record| save_session(&transaction, record))?;
            transaction.commit()
        })
    }

    pub fn shell(&self, session_id: &str, shell_id: &str) -> Result<NamedShell> {
        self.read(|db| {
            let mut query = db
                .prepare_cached("SELECT state FROM shells WHERE session_id = ? AND shell_id = ?")?;
            Ok(query
                .query_row([session_id, shell_id], |row| from_json(row, 0))
                .optional()?
                .unwrap_or_default())
        })
    }
}

pub(super) fn save_session(db: &Connection, record: &SessionRecord) -> rusqlite::Result<()> {
    db.prepare_cached("REPLACE INTO sessions VALUES (?, ?)")?
        .execute([&record.id, &to_json(record)])
        .map(drop)
}

pub(super) fn save_shell(
    db: &Connection,
    session_id: &str,
    shell_id: &str,
    shell: &NamedShell,
) -> rusqlite::Result<()> {
    db.prepare_cached("REPLACE INTO shells VALUES (?, ?, ?)")?
        .execute([session_id, shell_id, &to_json(shell)])
        .map(drop)
}
