//! Changed files, as text.

use runward_protocol::{ChangeKind, ChangeList, ChangedPath, ShellOutput, UncoveredPath, Undone};

use super::{end_line, flag, one_line};

/// A job's line names this many paths, and this many that cannot be undone.
const NAMED_BY_JOB: [usize; 2] = [6, 3];
const NAMED_BY_UNDO: usize = 50;
const MAX_PATH_CHARS: usize = 80;

/// One line, with its line feed. `None` if the job changed nothing.
pub fn of_job(job: &ShellOutput) -> Option<String> {
    let mut parts = by_kind(&job.changes, job.changes_total.unwrap_or(0), NAMED_BY_JOB[0]);
    if !job.shared_with.is_empty() {
        parts.push(format!(
            "overlapped with {}, so not all may be its own",
            job.shared_with.join(", ")
        ));
    }
    parts.extend(uncovered("not undoable", &job.not_undoable, NAMED_BY_JOB[1]));
    (!parts.is_empty()).then(|| format!("[changed] {}\n", parts.join("; ")))
}

pub(super) fn list(list: &ChangeList) -> String {
    let mut text = format!("files={}\n", list.files_total);
    text.extend(list.message.iter().map(|message| format!("[note] {message}\n")));
    text.extend(
        uncovered("[note] Not undoable", &list.not_undoable, NAMED_BY_UNDO).map(|line| line + "\n"),
    );
    for file in &list.files {
        text +=
            &format!("[{}] {} by={}", file.change, one_line(&file.path), file.changed_by.join(","));
        text.extend(file.shared.map(|shared| format!(" shared={shared}")));
        text.extend(file.reason.as_ref().map(|reason| format!(" (not undoable: {reason})")));
        text += "\n";
        text.extend(file.diff.as_deref());
        end_line(&mut text);
    }
    text
}

pub(super) fn undone(undone: &Undone) -> String {
    let Undone { action_id, files, files_total, .. } = undone;
    let mut text = format!(
        "undone files={files_total} action_id={action_id}{}\n",
        flag(undone.replayed, " replayed")
    );
    text.extend(undone.message.iter().map(|message| format!("[note] {message}\n")));
    let mut parts = by_kind(files, *files_total, NAMED_BY_UNDO);
    parts.extend(uncovered("not restored", &undone.not_restored, NAMED_BY_UNDO));
    text.extend((!parts.is_empty()).then(|| format!("[changed] {}\n", parts.join("; "))));
    text
}

/// Names what was lost before what was added.
fn by_kind(files: &[ChangedPath], total: u64, mut room: usize) -> Vec<String> {
    let (mut parts, mut unnamed) = (Vec::new(), total);
    for kind in [ChangeKind::Deleted, ChangeKind::Modified, ChangeKind::Created] {
        let alike = files.iter().filter(|file| file.change == kind);
        let named: Vec<_> = alike.take(room).map(|file| short(&file.path)).collect();
        (room, unnamed) = (room - named.len(), unnamed.saturating_sub(named.len() as u64));
        parts.extend((!named.is_empty()).then(|| format!("{kind} {}", named.join(", "))));
    }
    parts.extend((unnamed > 0).then(|| format!("{unnamed} more")));
    parts
}

fn uncovered(heading: &str, paths: &[UncoveredPath], max_named: usize) -> Option<String> {
    let named = paths
        .iter()
        .take(max_named)
        .map(|it| format!("{} ({})", short(&it.path), one_line(&it.reason)));
    let named: Vec<_> = named.chain((paths.len() > max_named).then(|| "and more".into())).collect();
    (!named.is_empty()).then(|| format!("{heading}: {}", named.join(", ")))
}

/// The end of a path says the most.
fn short(path: &str) -> String {
    match path.char_indices().rev().nth(MAX_PATH_CHARS) {
        Some((start, _)) => format!("…{}", one_line(&path[start..])),
        None => one_line(path).into_owned(),
    }
}
