//! Keeps a reply within the bytes that a model has asked for, whatever the action.

use runward_protocol::limits::{DEFAULT_PAGE_JOBS, MCP_OUTPUT_BYTES};
use runward_protocol::{Action, EditApplied, FileList, MimeBundle, Observation};
use serde_json::{Map, Value};

use crate::images;

/// For a job's own lines, beside its output.
const OVERHEAD_BYTES: usize = 4 << 10;
/// About what an entry of a list takes as JSON, beside its name.
const ENTRY_BYTES: usize = 48;

#[derive(Clone, Copy)]
pub(crate) struct Cap(usize);

impl Default for Cap {
    fn default() -> Self {
        Self(MCP_OUTPUT_BYTES as usize)
    }
}

impl Cap {
    pub fn of(arguments: &Map<String, Value>) -> Self {
        let given = arguments.get("max_output_bytes").and_then(Value::as_u64);
        given.map_or_else(Self::default, |bytes| Self(bytes.try_into().unwrap_or(usize::MAX)))
    }

    /// Asks for no more than will fit.
    pub fn share_out(action: &mut Action) {
        match action {
            Action::ObserveJobs(request) => {
                let jobs = request.jobs.len().max(1) as u64;
                request.max_output_bytes = request.max_output_bytes.map(|bytes| bytes / jobs);
            }
            Action::ListJobs(request) => {
                request.limit = request.limit.map(|it| it.min(DEFAULT_PAGE_JOBS))
            }
            _ => {}
        }
    }

    /// Cuts what the action has no limit for. Its images must have been taken out.
    pub fn trim(self, observation: &mut Observation) {
        match observation {
            Observation::FileList(list) => self.trim_list(list),
            Observation::EditApplied(edit) => self.trim_edit(edit),
            _ => {
                let jobs = images::jobs(observation);
                let each = self.0 / jobs.len().max(1);
                for job in jobs {
                    let room =
                        each.saturating_sub(job.stdout.len() + job.stderr.len()).max(each / 4);
                    job.truncated |= trim_results(&mut job.results, room);
                }
            }
        }
    }

    /// The last resort, for a text whose parts are each within their limits.
    pub fn cut(self, mut text: String) -> String {
        shorten(&mut text, self.0.saturating_add(OVERHEAD_BYTES));
        text
    }

    fn trim_list(self, list: &mut FileList) {
        let (mut used, total) = (0, list.entries.len());
        list.entries.retain(|entry| {
            used += entry.name.len() + ENTRY_BYTES;
            used <= self.0
        });
        list.truncated |= list.entries.len() < total;
    }

    /// Every file's name comes before any diff.
    fn trim_edit(self, edit: &mut EditApplied) {
        let (mut used, total) = (0, edit.files.len());
        edit.files.retain(|file| {
            used +=
                file.path.len() + file.renamed_from.as_ref().map_or(0, String::len) + ENTRY_BYTES;
            used <= self.0
        });
        if edit.files.len() < total {
            let more =
                format!("{} more files were changed: see list_changes.", total - edit.files.len());
            edit.message =
                Some(edit.message.take().map_or(more.clone(), |old| format!("{old} {more}")));
        }
        let mut room = self.0.saturating_sub(used);
        let mut diffs: Vec<_> = edit.files.iter_mut().map(|file| &mut file.diff).collect();
        diffs.sort_by_key(|diff| diff.len());
        for (left, diff) in (1..=diffs.len()).rev().zip(diffs) {
            shorten(diff, room / left);
            room = room.saturating_sub(diff.len());
        }
    }
}

fn trim_results(results: &mut [MimeBundle], mut room: usize) -> bool {
    let mut is_cut = false;
    for form in results.iter_mut().flat_map(|bundle| bundle.values_mut()) {
        let mut text = form.as_str().map_or_else(|| form.to_string(), str::to_owned);
        if shorten(&mut text, room.max(ENTRY_BYTES)) {
            (*form, is_cut) = (text.as_str().into(), true);
        }
        room = room.saturating_sub(text.len());
    }
    is_cut
}

/// Says whether it had to.
fn shorten(text: &mut String, max_bytes: usize) -> bool {
    const MARK: &str = "\n[cut]\n";
    let is_too_long = text.len() > max_bytes;
    if is_too_long {
        text.truncate(text.floor_char_boundary(max_bytes.saturating_sub(MARK.len())));
        text.push_str(MARK);
    }
    is_too_long
}
