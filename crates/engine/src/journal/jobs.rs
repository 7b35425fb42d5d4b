use runward_protocol::{ExecutionState, MimeBundle, Result};
use rusqlite::{OptionalExtension, Row, named_params, params};
use tokio::sync::watch;

use super::sessions::{save_session, save_shell};
use super::{Journal, from_json, to_json};
use crate::job::{Job, Status};
use crate::now_ms;
use crate::plan::{NamedShell, Plan};
use crate::session::SessionRecord;

pub(super) const JOB_COLUMNS: &str =
    "seq, id, session_id, tenant, action, label, created_ms, status";

#[derive(Clone)]
pub struct Key {
    /// A digest, since the caller's own text could be anything, a secret included.
    pub text: String,
    pub fingerprint: Vec<u8>,
}

impl Key {
    pub fn new(text: &str, fingerprint: Vec<u8>) -> Self {
        Self { text: crate::record::hex_digest(text)[..32].to_owned(), fingerprint }
    }
}

/// What a job's end changes besides the job, in the same commit so that it happens exactly once.
pub enum SideEffect<'a> {
    None,
    Session(&'a SessionRecord),
    Shell(&'a str, &'a NamedShell),
    Results(&'a [MimeBundle]),
}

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
    pub job_id: String,
    pub session_id: String,
    pub bytes: u64,
}

impl Journal {
    /// Returns the job's `seq`.
    pub fn insert_job(&self, job: &Job, plan: &str, key: Option<&Key>) -> Result<i64> {
        let status = job.status();
        let sql = "INSERT INTO jobs (id, session_id, tenant, action, label, created_ms, status, state, key, fingerprint, plan)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.write(|db| {
            db.prepare_cached(sql)?.insert(params![
                job.id,
                job.session_id,
                job.tenant,
                job.action,
                job.label,
                job.created_ms.cast_signed(),
                to_json(&status),
                status.state().as_str(),
                key.map(|key| &key.text),
                key.map(|key| &key.fingerprint),
                plan,
            ])
        })
    }

    pub fn update_job(&self, job: &Job, status: &Status, effect: &SideEffect<'_>) -> Result<()> {
        let sql =
            "UPDATE jobs SET status = ?, state = ?, lingering = ?, closed_ms = ?, log_bytes = ?
             WHERE seq = ?";
        self.write(|db| {
            let transaction = db.transaction()?;
            transaction.prepare_cached(sql)?.execute(params![
                to_json(status),
                status.state().as_str(),
                status.is_over() && !status.closed,
                status.closed.then(|| now_ms().cast_signed()),
                if status.closed { status.progress.stored_bytes.cast_signed() } else { 0 },
                job.seq,
            ])?;
            if status.frees_key() {
                let sql = "UPDATE jobs SET key = NULL, fingerprint = NULL WHERE seq = ?";
                transaction.execute(sql, [job.seq])?;
            }
            match effect {
                SideEffect::None => {}
                SideEffect::Results(results) => {
                    let sql = "UPDATE jobs SET results = ? WHERE seq = ?";
                    transaction.execute(sql, params![to_json(results), job.seq])?;
                }
                SideEffect::Session(record) => save_session(&transaction, record)?,
                SideEffect::Shell(shell_id, shell) => {
                    save_shell(&transaction, &job.session_id, shell_id, shell)?
                }
            }
            transaction.commit()
        })
    }

    pub fn job(&self, id: &str) -> Result<Option<Job>> {
        self.read(|db| {
            db.prepare_cached(&format!("SELECT {JOB_COLUMNS} FROM jobs WHERE id = ?"))?
                .query_row([id], read_job)
                .optional()
        })
    }

    pub fn plan(&self, seq: i64) -> Result<Plan> {
        self.read(|db| {
            db.prepare_cached("SELECT plan FROM jobs WHERE seq = ?")?
                .query_row([seq], |row| from_json(row, 0))
        })
    }

    pub fn results(&self, seq: i64) -> Result<Vec<MimeBundle>> {
        self.read(|db| {
            db.prepare_cached("SELECT coalesce(results, '[]') FROM jobs WHERE seq = ?")?
                .query_row([seq], |row| from_json(row, 0))
        })
    }

    /// Whether a kernel of this name has ever started in the session.
    pub fn had_kernel(&self, session_id: &str, kernel_id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM jobs INDEXED BY jobs_with_kernels
                   WHERE action = 'ipython_kernel' AND session_id = ? AND label = ?
                   AND status ->> '$.phase.Over.outcome.Exited.code' = 0";
        self.read(|db| db.prepare_cached(sql)?.exists([session_id, kernel_id]))
    }

    /// The id and fingerprint of the job or the change to files that holds a key.
    pub fn key_holder(&self, session_id: &str, key: &str) -> Result<Option<(String, Vec<u8>)>> {
        self.read(|db| {
            let mut query = db.prepare_cached(
                "SELECT id, fingerprint FROM jobs WHERE session_id = ?1 AND key = ?2
                 UNION ALL SELECT id, fingerprint FROM actions WHERE session_id = ?1 AND key = ?2",
            )?;
            query.query_row([session_id, key], |row| row.try_into()).optional()
        })
    }

    /// Every job that is not closed, oldest first.
    pub fn open_jobs(&self) -> Result<Vec<(Job, Plan)>> {
        let sql = format!(
            "SELECT {JOB_COLUMNS}, plan FROM jobs WHERE seq IN (
                SELECT seq FROM jobs WHERE state != 'completed' AND state IN ('queued', 'running')
                UNION SELECT seq FROM jobs WHERE lingering
             ) ORDER BY seq"
        );
        self.read(|db| {
            db.prepare(&sql)?
                .query_map([], |row| Ok((read_job(row)?, from_json(row, 8)?)))?
                .collect()
        })
    }

    /// Newest first.
    pub fn list_jobs(&self, filter: &JobFilter<'_>) -> Result<Vec<Job>> {
        // Each way starts from the narrowest index. Without statistics SQLite cannot know which that is.
        let source = match filter {
            JobFilter { state: Some(state), .. } if *state != ExecutionState::Completed => {
                "INDEXED BY jobs_by_state WHERE state != 'completed' AND state = :state AND"
            }
            JobFilter { session_id: Some(_), .. } => {
                "INDEXED BY jobs_by_session WHERE session_id = :session AND"
            }
            JobFilter { tenant: Some(_), .. } => {
                "INDEXED BY jobs_by_tenant WHERE tenant = :tenant AND"
            }
            _ => "WHERE",
        };
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM jobs {source} seq < :before AND state = coalesce(:state, state)
             AND session_id = coalesce(:session, session_id) AND tenant = coalesce(:tenant, tenant)
             ORDER BY seq DESC LIMIT :limit"
        );
        self.read(|db| {
            db.prepare_cached(&sql)?
                .query_map(
                    named_params! {
                        ":state": filter.state.map(ExecutionState::as_str),
                        ":session": filter.session_id,
                        ":tenant": filter.tenant,
                        ":before": filter.before_seq,
                        ":limit": filter.limit,
                    },
                    read_job,
                )?
                .collect()
        })
    }

    /// The oldest jobs that closed before `cutoff_ms`.
    pub fn expired_jobs(&self, cutoff_ms: u64, limit: u32) -> Result<Vec<StoredLog>> {
        // Jobs are in order of creation, so the search can stop at the first one that is too young.
        let sql = "SELECT seq, id, session_id, log_bytes FROM jobs WHERE closed_ms < ?1 AND seq < coalesce(
                      (SELECT seq FROM jobs WHERE created_ms >= ?1 ORDER BY seq LIMIT 1), 9223372036854775807
                   ) ORDER BY seq LIMIT ?2";
        self.read(|db| {
            db.prepare_cached(sql)?
                .query_map(params![cutoff_ms.cast_signed(), limit], read_log)?
                .collect()
        })
    }

    /// The jobs that still have a log and closed longest ago.
    pub fn oldest_logs(&self, limit: u32) -> Result<Vec<StoredLog>> {
        let sql = "SELECT seq, id, session_id, log_bytes FROM jobs WHERE log_bytes > 0
                   ORDER BY closed_ms LIMIT ?";
        self.read(|db| db.prepare_cached(sql)?.query_map([limit], read_log)?.collect())
    }

    pub fn total_log_bytes(&self) -> Result<u64> {
        let sql = "SELECT coalesce(sum(log_bytes), 0) FROM jobs WHERE log_bytes > 0";
        self.read(|db| db.query_row(sql, [], |row| row.get(0)).map(i64::cast_unsigned))
    }

    pub fn delete_job(&self, seq: i64) -> Result<()> {
        self.write(|db| {
            db.prepare_cached("DELETE FROM jobs WHERE seq = ?")?.execute([seq]).map(drop)
        })
    }

    pub fn mark_log_removed(&self, seq: i64) -> Result<()> {
        let sql = "UPDATE jobs SET log_bytes = 0, results = NULL,
                   status = json_remove(status, '$.progress.screen') WHERE seq = ?";
        self.write(|db| db.prepare_cached(sql)?.execute([seq]).map(drop))
    }
}

pub(super) fn read_job(row: &Row<'_>) -> rusqlite::Result<Job> {
    Ok(Job {
        seq: row.get(0)?,
        id: row.get(1)?,
        session_id: row.get(2)?,
        tenant: row.get(3)?,
        action: row.get(4)?,
        label: row.get(5)?,
        created_ms: row.get::<_, i64>(6)?.cast_unsigned(),
        status: watch::Sender::new(from_json(row, 7)?),
    })
}

fn read_log(row: &Row<'_>) -> rusqlite::Result<StoredLog> {
    let bytes = row.get::<_, i64>(3)?.cast_unsigned();
    Ok(StoredLog { seq: row.get(0)?, job_id: row.get(1)?, session_id: row.get(2)?, bytes })
}
