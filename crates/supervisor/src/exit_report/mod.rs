//! What a command says that it leaves behind: shell state, notes and results.

pub mod bash;
pub mod exports;
mod sourced;

use std::fs::File;

use runward_os::AtOffset;
use runward_protocol::WorkerReport;
use runward_protocol::limits::MAX_EXEC_STRING_BYTES;
use serde_json::Value;

use crate::{ExitReport, JobSpec};

const MAX_REPORT_BYTES: u64 = 16 << 20;

/// `None` if the command left no whole report, or nothing in it. The variables of a command that did not end by itself
/// are not kept.
pub fn read(
    report: &File,
    spec: &JobSpec,
    exited: bool,
    parse: impl FnOnce(&[u8]) -> Option<ExitReport>,
) -> Option<ExitReport> {
    let length = report.metadata().ok()?.len();
    if length > MAX_REPORT_BYTES {
        let note = format!(
            "What it left behind is over {MAX_REPORT_BYTES} bytes, so none of it was kept."
        );
        return Some(ExitReport { notes: vec![note], ..ExitReport::default() });
    }
    let mut bytes = vec![0; usize::try_from(length).ok()?];
    report.read_exact_at(&mut bytes, 0).ok()?;
    let mut exit_report = parse(&bytes)?;
    exit_report.env.0.retain(|_, _| exited);
    screen(&mut exit_report, spec);
    (exit_report != ExitReport::default()).then_some(exit_report)
}

pub fn parse_worker_report(bytes: &[u8]) -> Option<ExitReport> {
    let WorkerReport { env, notes, results, out_of_memory } = serde_json::from_slice(bytes).ok()?;
    Some(ExitReport { env, notes, results, out_of_memory, ..ExitReport::default() })
}

/// Takes out of `exit_report` what must not be kept or shown.
fn screen(exit_report: &mut ExitReport, spec: &JobSpec) {
    let ExitReport { env, notes, results, .. } = exit_report;
    env.0.retain(|name, value| {
        let value = value.as_deref().unwrap_or_default();
        let problem = if spec.transient.contains(name) {
            return false;
        } else if spec.secrets.appear_in(name) || spec.secrets.appear_in(value) {
            "it holds a secret"
        } else if name.len() + 1 + value.len() > MAX_EXEC_STRING_BYTES {
            "it is too large to start a program with"
        } else if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            "no program could be given it"
        } else {
            return true;
        };
        notes.push(format!("`{name}` was not kept: {problem}."));
        false
    });
    notes.iter_mut().for_each(|note| *note = spec.secrets.mask(note).into_owned());
    let mut values: Vec<&mut Value> =
        results.iter_mut().flat_map(|bundle| bundle.values_mut()).collect();
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) if spec.secrets.appear_in(&*text) => {
                *text = spec.secrets.mask(text).into_owned()
            }
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values_mut()),
            _ => {}
        }
    }
}
