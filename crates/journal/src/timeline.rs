//! Searches of jobs and actions for the console.

use std::collections::{BTreeMap, BTreeSet};

use runward_protocol::{ReadTimeline, Record, Result, TimelineKind};
use rusqlite::Row;
use serde_json::json;

use crate::jobs::{JOB_COLUMNS, JobRow, read_job};
use crate::store::Journal;
use crate::transaction::{from_json, to_json};

/// A search gives the writer thread back after this many rows, so that jobs can start meanwhile.
const ROWS_AT_ONCE: i64 = 500;

/// Which rows of a table a search finds, as SQL.
struct Query<'a> {
    table: &'a str,
    columns: &'a str,
    kind: &'a str,
    /// Whether the row has `word.value`, a pattern.
    has_word: String,
}

impl Journal {
    /// The newest `limit` jobs that fit `request` and come before `before_seq`.
    pub async fn search_jobs(
        &self,
        request: &ReadTimeline,
        before_seq: i64,
        limit: usize,
    ) -> Result<Vec<JobRow>> {
        let kind = match request.kind {
            TimelineKind::All => "true",
            TimelineKind::Active => "(state IN ('queued', 'running') OR lingering)",
            TimelineKind::Failed => {
                "state NOT IN ('queued', 'running') AND (status ->> '$.phase.Over.outcome.Exited.code' IS NOT 0
                 OR json_type(status, '$.background_end') = 'object')"
            }
            TimelineKind::Edits => "status ->> '$.changes.changes_total' > 0",
        };
        let has_word = format!("lower(label) GLOB word.value OR {}", holds("plan, '$.work'"));
        let query = Query { table: "jobs", columns: JOB_COLUMNS, kind, has_word };
        self.scan(query, request, before_seq, limit, read_job).await
    }

    /// The same for actions, each with its `seq`. It leaves out the actions that only look at jobs or at the server,
    /// which agents send all the time, and the writing of an `exec` job's files.
    pub async fn search_actions(
        &self,
        request: &ReadTimeline,
        before_seq: i64,
        limit: usize,
    ) -> Result<Vec<(i64, Record)>> {
        const SHOWN: &str = "record ->> 'action' NOT IN
            ('observe_jobs', 'read_output', 'list_jobs', 'list_runners', 'runtime_status', 'exec_files')";
        let kind = match request.kind {
            TimelineKind::All => SHOWN,
            TimelineKind::Active => return Ok(Vec::new()),
            TimelineKind::Failed => &format!("{SHOWN} AND record ->> '$.result.type' = 'error'"),
            TimelineKind::Edits => {
                "record ->> 'action' IN ('write_file', 'edit_file', 'put_file', 'put_directory', 'delete_file', 'undo')"
            }
        };
        let columns =
            "seq, json_remove(record, '$.request.content', '$.request.diff', '$.changes')";
        let query =
            Query { table: "actions", columns, kind, has_word: holds("record, '$.request'") };
        let read = |row: &Row<'_>| Ok((row.get(0)?, from_json(row, 1)?));
        self.scan(query, request, before_seq, limit, read).await
    }

    async fn scan<T: Send + 'static>(
        &self,
        Query { table, columns, kind, has_word }: Query<'_>,
        request: &ReadTimeline,
        before_seq: i64,
        limit: usize,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        if let Some(id) = &request.id {
            let sql = format!("SELECT {columns} FROM {table} WHERE id = ?");
            return self.rows(sql, json!([id]), read).await;
        }
        let sql = format!(
            "SELECT {columns} FROM {table} WHERE seq < ?1 AND seq >= ?1 - {ROWS_AT_ONCE}
             AND session_id = coalesce(?2, session_id) AND {kind}
             AND NOT EXISTS (SELECT 1 FROM json_each(?3) AS word WHERE NOT (word.key = {table}.id OR {has_word}))
             ORDER BY seq DESC LIMIT {limit}"
        );
        let words = request.search.split_whitespace().map(|word| (word, pattern(word)));
        let words = to_json(&words.collect::<BTreeMap<_, _>>());
        let extent = format!(
            "SELECT coalesce((SELECT min(seq) FROM {table}), 1), coalesce((SELECT max(seq) FROM {table}), 0)"
        );
        let (first, last): (i64, i64) =
            self.row(extent, json!([]), |row| row.try_into()).await?.unwrap_or_default();
        let (mut before, mut found) = (before_seq.min(last + 1), Vec::new());
        while before > first && found.len() < limit {
            let values = json!([before, request.session_id, words]);
            found.extend(self.rows(sql.clone(), values, read).await?);
            before -= ROWS_AT_ONCE;
        }
        found.truncate(limit);
        Ok(found)
    }
}

/// SQL that says whether any string in this part of a JSON column has the word. The names of choices are not searched,
/// or "shell" would find every `run_shell`.
fn holds(column_and_path: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM json_tree({column_and_path}) AS part WHERE part.type = 'text'
         AND part.key NOT IN ('action', 'language', 'output', 'decision', 'kind', 'scope')
         AND lower(part.atom) GLOB word.value)"
    )
}

/// A `GLOB` pattern for text that has been through SQLite's `lower`, which knows the case of ASCII letters only.
fn pattern(word: &str) -> String {
    let each = word.chars().map(|letter| match letter {
        '*' | '?' | '[' => format!("[{letter}]"),
        _ if letter.is_ascii() => letter.to_ascii_lowercase().to_string(),
        _ => {
            let upper = letter.to_uppercase().next().filter(|_| letter.to_uppercase().len() == 1);
            let forms =
                [letter].into_iter().chain(upper).chain(upper.unwrap_or(letter).to_lowercase());
            format!("[{}]", String::from_iter(BTreeSet::from_iter(forms)))
        }
    });
    format!("*{}*", each.collect::<String>())
}
