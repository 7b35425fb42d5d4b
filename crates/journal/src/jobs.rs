//! Jobs, their keys, and the sizes of their logs.

use runward_protocol::{ExecutionState, MimeBundle};
use rusqlite::Row;
use serde_json::{Value, json};

use crate::ids::{JobId, Key, SessionId};
use crate::plan::Plan;
use crate::status::Status;
use crate::store::{Journal, Pending};
use crate::time::now_ms;
use crate::transaction::{Transaction, from_json, to_json};

pub(crate) const JOB_COLUMNS: &str =
    "seq, id, session_id, tenant, action, label, created_ms, status";

/// A job, without its plan.
pub struct JobRow {
    /// The job's place in the order of acceptance.
    pub seq: i64,
    pub id: JobId,
    pub session_id: SessionId,
    pub tenant: String,
    pub action: String,
    /// The start of what the job runs, with secrets masked. `None` until a mirror's runner has given it.
    pub label: Option<String>,
    pub created_ms: u64,
    pub status: Status,
}

/// A job that is not closed.
pub struct OpenJob {
    pub row: JobRow,
    pub plan: Plan,
    /// The digest of the approval that admitted the job.
    pub approved_digest: Option<String>,
}

/// Selects a page of jobs.
pub struct JobFilter<'a> {
    pub tenant: Option<&'a str>,
    pub session_id: Option<&'a str>,
    pub state: Option<ExecutionState>,
    pub before_seq: i64,
    pub limit: u32,
}

/// What retention needs to know of a job.
pub struct StoredLog {
    pub seq: i64,
    pub job_id: JobId,
    pub session_id: SessionId,
    pub bytes: u64,
}

impl Transaction {
    /// `plan` is a [`Plan`] with its secrets masked.
    pub fn insert_job(self, row: &JobRow, plan: &Value, key: Option<&Key>) -> Self {
        let sql = "INSERT INTO jobs (seq, id, session_id, tenant, action, label, created_ms, status, state, key, fingerprint, plan)
                   VALUES (?, ?, ?, ?, ?, coalesce(?, ''), ?, ?, ?, ?, unhex(?), ?)";
        let JobRow { seq, id, session_id, tenant, action, label, created_ms, status } = row;
        let (key, fingerprint) = key.map(|key| (&key.digest, &key.fingerprint)).unzip();
        let (state, status, plan) = (status.state(), to_json(status), to_json(plan));
        let values = json!([
            seq,
            id,
            session_id,
            tenant,
            action,
            label,
            created_ms,
            status,
            state,
            key,
            fingerprint,
            plan
        ]);
        self.with(sql, values)
    }

    pub fn update_job(self, seq: i64, status: &Status) -> Self {
        let sql = "UPDATE jobs SET status = ?, state = ?, lingering = ?, closed_ms = ?, log_bytes = ? WHERE seq = ?";
        let lingering = status.is_over() && !status.closed;
        let closed_ms = status.closed.then(now_ms);
        let log_bytes = if status.closed { status.progress.stored_bytes } else { 0 };
        let values = json!([to_json(status), status.state(), lingering, closed_ms, log_bytes, seq]);
        let updated = self.with(sql, values);
        if !status.frees_key() {
            return updated;
        }
        updated.with("UPDATE jobs SET key = NULL, fingerprint = NULL WHERE seq = ?", json!([seq]))
    }

    pub fn describe_job(self, seq: i64, label: &str, plan: &Value) -> Self {
        let sql = "UPDATE jobs SET label = ?, plan = ? WHERE seq = ?";
        self.with(sql, json!([label, to_json(plan), seq]))
    }

    pub fn save_results(self, seq: i64, results: &[MimeBundle]) -> Self {
        self.with("UPDATE jobs SET results = ? WHERE seq = ?", json!([to_json(&results), seq]))
    }

    pub fn delete_job(self, seq: i64) -> Self {
        self.with("DELETE FROM jobs WHERE seq = ?", json!([seq]))
    }

    pub fn mark_log_removed(self, seq: i64) -> Self {
        let sql = "UPDATE jobs SET log_bytes = 0, results = NULL,
                   status = json_remove(status, '$.progress.screen') WHERE seq = ?";
        self.with(sql, json!([seq]))
    }
}

impl Journal {
    pub fn job(&self, id: &str) -> Pending<Option<JobRow>> {
        self.row(format!("SELECT {JOB_COLUMNS} FROM jobs WHERE id = ?"), json!([id]), read_job)
    }

    pub fn plan(&self, seq: i64) -> Pending<Option<Plan>> {
        self.row("SELECT plan FROM jobs WHERE seq = ?", json!([seq]), |row| from_json(row, 0))
    }

    /// A notebook cell's values and plots.
    pub fn results(&self, seq: i64) -> Pending<Option<Vec<MimeBundle>>> {
        let sql = "SELECT results FROM jobs WHERE seq = ? AND results IS NOT NULL";
        self.row(sql, json!([seq]), |row| from_json(row, 0))
    }

    /// `Some` if a kernel of this name has ever started in the session.
    pub fn earlier_kernel(&self, session: &SessionId, kernel_id: &str) -> Pending<Option<()>> {
        let sql = "SELECT 1 FROM jobs INDEXED BY jobs_with_kernels
                   WHERE action = 'ipython_kernel' AND session_id = ? AND label = ?
                   AND status ->> '$.phase.Over.outcome.Exited.code' = 0";
        self.row(sql, json!([session, kernel_id]), |_| Ok(()))
    }

    /// The id and fingerprint of the job or the change to files that holds a key.
    pub fn key_holder(&self, session: &SessionId, key: &Key) -> Pending<Option<(String, String)>> {
        let sql = "SELECT id, lower(hex(fingerprint)) FROM jobs WHERE session_id = ?1 AND key = ?2 UNION ALL
                   SELECT id, lower(hex(fingerprint)) FROM actions WHERE session_id = ?1 AND key = ?2";
        self.row(sql, json!([session, key.digest]), |row| row.try_into())
    }

    /// The open jobs of one session, or of all. Oldest first.
    pub fn open_jobs(&self, session: Option<&SessionId>) -> Pending<Vec<OpenJob>> {
        let sql = format!(
            "SELECT {JOB_COLUMNS}, plan,
                    (SELECT record ->> 'digest' FROM approvals WHERE approvals.id = plan ->> '$.ruling.approved_by')
             FROM jobs WHERE session_id = coalesce(?, session_id) AND seq IN (
                SELECT seq FROM jobs WHERE state != 'completed' AND state IN ('queued', 'running')
                UNION SELECT seq FROM jobs WHERE lingering
             ) ORDER BY seq"
        );
        self.rows(sql, json!([session]), |row| {
            Ok(OpenJob {
                row: read_job(row)?,
                plan: from_json(row, 8)?,
                approved_digest: row.get(9)?,
            })
        })
    }

    /// Newest first.
    pub fn list_jobs(&self, filter: &JobFilter<'_>) -> Pending<Vec<JobRow>> {
        // Each way starts from the narrowest index. Without statistics SQLite cannot know which that is.
        let source = match filter {
            JobFilter { state: Some(state), .. } if *state != ExecutionState::Completed => {
                "INDEXED BY jobs_by_state WHERE state != 'completed' AND state = ?1 AND"
            }
            JobFilter { session_id: Some(_), .. } => {
                "INDEXED BY jobs_by_session WHERE session_id = ?2 AND"
            }
            JobFilter { tenant: Some(_), .. } => "INDEXED BY jobs_by_tenant WHERE tenant = ?3 AND",
            _ => "WHERE",
        };
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM jobs {source} state = coalesce(?1, state)
             AND session_id = coalesce(?2, session_id) AND tenant = coalesce(?3, tenant)
             AND seq < ?4 ORDER BY seq DESC LIMIT ?5"
        );
        let JobFilter { state, session_id, tenant, before_seq, limit } = filter;
        self.rows(sql, json!([state, session_id, tenant, before_seq, limit]), read_job)
    }

    /// The oldest jobs that closed before `cutoff_ms`.
    pub fn expired_jobs(&self, cutoff_ms: u64, limit: u32) -> Pending<Vec<StoredLog>> {
        // Jobs are in order of creation, so the search can stop at the first job that is too young.
        let sql = "SELECT seq, id, session_id, log_bytes FROM jobs WHERE closed_ms < ?1 AND seq < coalesce(
                      (SELECT seq FROM jobs WHERE created_ms >= ?1 ORDER BY seq LIMIT 1), 9223372036854775807
                   ) ORDER BY seq LIMIT ?2";
        self.rows(sql, json!([cutoff_ms, limit]), read_log)
    }

    /// The jobs that still have a log and closed longest ago.
    pub fn oldest_logs(&self, limit: u32) -> Pending<Vec<StoredLog>> {
        let sql = "SELECT seq, id, session_id, log_bytes FROM jobs WHERE log_bytes > 0
                   ORDER BY closed_ms LIMIT ?";
        self.rows(sql, json!([limit]), read_log)
    }

    pub fn total_log_bytes(&self) -> Pending<Option<i64>> {
        let sql = "SELECT coalesce(sum(log_bytes), 0) FROM jobs WHERE log_bytes > 0";
        self.row(sql, json!([]), |row| row.get(0))
    }
}

pub(crate) fn read_job(row: &Row<'_>) -> rusqlite::Result<JobRow> {
    Ok(JobRow {
        seq: row.get(0)?,
        id: row.get_ref(1)?.as_str()?.into(),
        session_id: row.get_ref(2)?.as_str()?.into(),
        tenant: row.get(3)?,
        action: row.get(4)?,
        label: Some(row.get::<_, String>(5)?).filter(|label| !label.is_empty()),
        created_ms: row.get::<_, i64>(6)?.cast_unsigned(),
        status: from_json(row, 7)?,
    })
}

fn read_log(row: &Row<'_>) -> rusqlite::Result<StoredLog> {
    Ok(StoredLog {
        seq: row.get(0)?,
        job_id: row.get_ref(1)?.as_str()?.into(),
        session_id: row.get_ref(2)?.as_str()?.into(),
        bytes: row.get::<_, i64>(3)?.cast_unsigned(),
    })
}
