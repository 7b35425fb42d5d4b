use runward_protocol::Result;

use super::{Journal, from_json, to_json};
use crate::remote::RunnerRecord;

impl Journal {
    /// Tells this journal from every other, such as that of another runner under the same name.
    pub fn identity(&self) -> Result<String> {
        self.read(|db| db.query_row("SELECT id FROM identity", [], |row| row.get(0)))
    }

    pub fn runners(&self) -> Result<Vec<RunnerRecord>> {
        self.read(|db| {
            db.prepare("SELECT record FROM runners")?
                .query_map([], |row| from_json(row, 0))?
                .collect()
        })
    }

    pub fn save_runner(&self, record: &RunnerRecord) -> Result<()> {
        self.write(|db| {
            db.prepare_cached("REPLACE INTO runners VALUES (?, ?)")?
                .execute([&record.name, &to_json(record)])
                .map(drop)
        })
    }

    pub fn remove_runner(&self, name: &str) -> Result<()> {
        self.write(|db| db.execute("DELETE FROM runners WHERE name = ?", [name]).map(drop))
    }
}
