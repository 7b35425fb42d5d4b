//! How one result differs from another.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::terminal::escaped;

/// These differ on every run.
const INCIDENTAL: [&str; 7] = [
    "job_id",
    "action_id",
    "approval_id",
    "duration_ms",
    "cpu_ms",
    "peak_memory_bytes",
    "observation_token",
];
/// After this the diff is still right, but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Empty if nothing that matters does.
pub fn between(before: &Value, after: &Value) -> String {
    let objects = [before, after].into_iter().filter_map(Value::as_object);
    let names: BTreeSet<&str> = objects.flat_map(|all| all.keys()).map(String::as_str).collect();
    names
        .into_iter()
        .filter(|name| !INCIDENTAL.contains(name) && before[name] != after[name])
        .map(|name| format!("{name}:\n{}", lines(&as_text(&before[name]), &as_text(&after[name]))))
        .collect()
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
}

fn lines(before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let mut text = String::new();
    for change in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, removed, added) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        for (sign, lines) in [('-', &old[removed]), ('+', &new[added])] {
            let shown = lines.iter().map(|line| escaped(line.trim_end_matches('\n')));
            text.extend(shown.map(|line| format!("  {sign} {line}\n")));
        }
    }
    text
}
