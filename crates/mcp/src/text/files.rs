//! What the file actions give back, as text.

use runward_protocol::{EditApplied, FileChange, FileContent, FileList, FileWritten};

use super::{end_line, flag, one_line};

fn note(message: Option<&str>) -> String {
    message.map(|message| format!("[note] {}\n", one_line(message))).unwrap_or_default()
}

pub fn content(file: &FileContent) -> String {
    let mut text = format!("path={} size={}", one_line(&file.path), file.size);
    text.extend(file.total_lines.map(|lines| format!(" total_lines={lines}")));
    text.extend(file.image.as_ref().map(|image| format!(" image={}", image.mime_type)));
    text += flag(file.truncated, " truncated");
    text += "\n";
    text += &note(file.message.as_deref());
    if !file.content.is_empty() {
        text += "[content]\n";
        text += &file.content;
    }
    text
}

pub fn written(file: &FileWritten) -> String {
    let verb = if file.created { "created" } else { "replaced" };
    let replayed = flag(file.replayed, " replayed");
    let FileWritten { path, size, action_id, .. } = file;
    let note = note(file.message.as_deref());
    format!("{verb} {} size={size} action_id={action_id}{replayed}\n{note}", one_line(path))
}

pub fn edited(edit: &EditApplied) -> String {
    let mut text = format!("action_id={}{}\n", edit.action_id, flag(edit.replayed, " replayed"));
    text += &note(edit.message.as_deref());
    for file in &edit.files {
        let verb = match file.change {
            FileChange::Created => "created",
            FileChange::Modified => "modified",
            FileChange::Deleted => "deleted",
            FileChange::Renamed => "renamed",
        };
        let from = file.renamed_from.as_deref().map(|from| format!("{} to ", one_line(from)));
        text += &format!("[{verb}] {}{}\n", from.unwrap_or_default(), one_line(&file.path));
        text += &file.diff;
        end_line(&mut text);
    }
    if edit.files.is_empty() {
        text += "nothing changed\n";
    }
    text
}

pub fn list(list: &FileList) -> String {
    let truncated = flag(list.truncated, " truncated");
    let mut text = format!("entries={}{truncated}\n", list.entries.len());
    text += flag(list.truncated, "[note] There are more: give a narrower `path` or `glob`.\n");
    for entry in &list.entries {
        let end = if entry.is_dir { "/".to_owned() } else { format!(" {}", entry.size) };
        text += &format!("{}{end}\n", one_line(&entry.name));
    }
    text
}
