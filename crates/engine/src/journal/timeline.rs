//! Searches of jobs and actions for the console.

use runward_protocol::{ReadTimeline, Record, Result, TimelineKind};
use rusqlite::{Row, named_params};

use super::jobs::{JOB_COLUMNS, read_job};
use super::{Journal, from_json};
use crate::job::Job;

/// A search lets go of the connection after this many rows, so that jobs can start meanwhile.
const ROWS_AT_ONCE: i64 = 500;

/// The rows to look for: the newest `limit` that fit `request` and come before `before_seq`.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub request: &'a ReadTimeline,
    pub before_seq: i64,
    pub limit: usize,
}

impl Journal {
    pub fn search_jobs(&self, search: Search<'_>) -> Result<Vec<Job>> {
        let kind = match search.request.kind {
            TimelineKind::All => "true",
            TimelineKind::Active => "(state IN ('queued', 'running') OR lingering)",
            TimelineKind::Failed => {
                "state NOT IN ('queued', 'running') AND status ->> '$.phase.Over.outcome.Exited.code' IS NOT 0"
            }
            TimelineKind::Edits => return Ok(Vec::new()),
        };
        let has_text = format!("instr(lower(label), lower(:text)) OR {}", holds("plan, '$.work'"));
        self.scan("jobs", JOB_COLUMNS, kind, &has_text, search, read_job)
    }

    /// Each with its `seq`. Leaves out those that only look at jobs or at the server, which agents send all the time.
    pub fn search_actions(&self, search: Search<'_>) -> Result<Vec<(i64, Record)>> {
        const SHOWN: &str = "record ->> 'action' NOT IN ('observe_jobs', 'read_output', 'list_jobs', 'list_runners', 'runtime_status')";
        let kind = match search.request.kind {
            TimelineKind::All => SHOWN.into(),
            TimelineKind::Active => return Ok(Vec::new()),
            TimelineKind::Failed => format!("{SHOWN} AND record ->> '$.result.type' = 'error'"),
            TimelineKind::Edits => {
                "record ->> 'action' IN ('write_file', 'edit_file', 'put_file', 'delete_file')"
                    .into()
            }
        };
        let columns =
            "seq, json_remove(record, '$.request.content', '$.request.diff', '$.changes')";
        let read = |row: &Row<'_>| Ok((row.get(0)?, from_json(row, 1)?));
        self.scan("actions", columns, &kind, &holds("record, '$.request'"), search, read)
    }

    fn scan<T>(
        &self,
        table: &str,
        columns: &str,
        kind: &str,
        has_text: &str,
        Search { request, before_seq, limit }: Search<'_>,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let sql = format!(
            "SELECT {columns} FROM {table} WHERE seq < :before AND seq >= :before - {ROWS_AT_ONCE}
             AND session_id = coalesce(:session, session_id) AND {kind}
             AND (:text = '' OR id = :text OR {has_text}) ORDER BY seq DESC LIMIT {limit}"
        );
        let extent = format!(
            "SELECT coalesce((SELECT min(seq) FROM {table}), 1), coalesce((SELECT max(seq) FROM {table}), 0)"
        );
        let (first, last): (i64, i64) =
            self.read(|db| db.prepare_cached(&extent)?.query_row([], |row| row.try_into()))?;
        let (mut before, mut found) = (before_seq.min(last + 1), Vec::new());
        while before > first && found.len() < limit {
            let values = named_params! {":before": before, ":session": request.session_id, ":text": request.search};
            found.extend(self.read(|db| {
                db.prepare_cached(&sql)?.query_map(values, read)?.collect::<Result<Vec<_>, _>>()
            })?);
            before -= ROWS_AT_ONCE;
            std::thread::yield_now();
        }
        found.truncate(limit);
        Ok(found)
    }
}

/// Whether any string in this part of a JSON column has the text.
fn holds(column_and_path: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM json_tree({column_and_path}) WHERE type = 'text' AND instr(lower(atom), lower(:text)))"
    )
}
