//! Jobs and records as entries of the console's timeline.

use runward_journal::{JobRow, Request};
use runward_protocol::person::brief;
use runward_protocol::{Action, Record, TimelineEntry, find_action};
use serde_json::Value;

use crate::output::failure_kind;

pub fn job_entry(row: JobRow) -> TimelineEntry {
    let JobRow { id, session_id, action, label, created_ms, status, .. } = row;
    let blocked_paths = status.blocked_files.as_ref().map_or(0, |files| files.paths.len());
    TimelineEntry {
        id: id.to_string(),
        session_id: session_id.to_string(),
        action,
        summary: label.unwrap_or_default(),
        created_at_ms: created_ms,
        duration_ms: status.duration_ms(),
        execution_state: Some(status.state()),
        exit_code: status.exit_code(),
        has_background: !status.background.is_empty(),
        refusal: status.refusal.as_ref().map(|refusal| refusal.kind),
        failure_kind: failure_kind(&status),
        waiting_for_input: status.is_waiting_for_input(),
        background_end: status.background_end,
        stopped_by_user: status.stopped_by_user,
        changes_total: status.changes.as_ref().map_or(0, |changes| changes.changes_total),
        was_blocked: status.blocked_hosts.len() + blocked_paths > 0,
        approval_id: status.refusal.and(status.approval_id),
        ..TimelineEntry::default()
    }
}

pub fn action_entry(record: Record) -> TimelineEntry {
    let (request, result) = (&record.request, &record.result);
    let is_refusal = result["type"] == "error";
    let text = |value: Option<&Value>| value?.as_str().map(str::to_owned);
    // Only the owner may give these fields, so a refused request proves nothing by having one.
    let has_owners_field =
        ["by_user", "all_sessions"].iter().any(|field| request.contains_key(*field));
    TimelineEntry {
        summary: brief(&summary(&record)).to_owned(),
        refusal: serde_json::from_value(result["kind"].clone()).ok(),
        approval_id: text(result.get("approval_id")).filter(|_| is_refusal),
        answer: request.get("decision").and_then(|it| serde_json::from_value(it.clone()).ok()),
        by_user: has_owners_field && result["kind"] != "forbidden",
        job_id: text(request.get("job_id")),
        id: record.id,
        session_id: record.session_id,
        action: record.action,
        created_at_ms: record.created_at_ms,
        duration_ms: record.duration_ms,
        ..TimelineEntry::default()
    }
}

fn summary(Record { action, request, result, .. }: &Record) -> String {
    if let Some(files) = result["files"].as_array() {
        let paths: Vec<_> = files.iter().filter_map(|file| file["path"].as_str()).collect();
        return paths.join(", ");
    }
    if let Some(Ok(Action::Job(job))) = find_action(action).map(|def| def.parse(request.clone())) {
        return Request::of(job.work).text().into_owned();
    }
    let fields = ["path", "glob", "job_id", "subject"];
    let named = fields.into_iter().filter_map(|field| request.get(field));
    named.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}
