//! The runners that a server knows.

use std::time::Duration;

use runward_protocol::{SandboxLevel, WindowsShell};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::ids::SessionId;
use crate::store::{Journal, Pending};
use crate::transaction::{Transaction, from_json, to_json};

/// What a runner says of itself when it joins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerHello {
    pub protocol: u32,
    /// Differs for each process.
    pub instance: String,
    pub journal: String,
    pub version: String,
    pub platform: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    pub capabilities: Vec<String>,
    pub sandbox: SandboxLevel,
    pub job_limit: usize,
    /// How long it keeps the record of a finished job.
    pub retention: Duration,
}

/// Who may make sessions on a runner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunnerAccess {
    Everyone,
    Tenant(String),
    /// Only its pool.
    Pool,
}

/// A runner, whether or not it is online.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerRecord {
    pub name: String,
    pub access: RunnerAccess,
    pub hello: RunnerHello,
    /// The processes that a later one has replaced.
    pub fenced: Vec<String>,
    /// Sessions that the runner may still have and the server does not, each with the identity of the journal that it was made in. They
    /// are destroyed when that journal connects.
    pub abandoned: Vec<(SessionId, String)>,
}

impl Journal {
    pub fn runners(&self) -> Pending<Vec<RunnerRecord>> {
        self.rows("SELECT record FROM runners", json!([]), |row| from_json(row, 0))
    }
}

impl Transaction {
    pub fn save_runner(self, record: &RunnerRecord) -> Self {
        self.with("REPLACE INTO runners VALUES (?, ?)", json!([record.name, to_json(record)]))
    }

    pub fn remove_runner(self, name: &str) -> Self {
        self.with("DELETE FROM runners WHERE name = ?", json!([name]))
    }
}
