//! Text for a person, in which nothing that an agent wrote can hide or pose as ours.

use crate::Approval;

/// The start of a caller's text, for a message or a listing.
pub fn brief(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts_on_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Controls, line separators, the marks that reorder text, and the characters that show as nothing.
pub fn acts_on_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Each line behind a bar.
pub fn quotation(text: &str) -> String {
    text.split_terminator('\n').map(|line| format!("  | {}\n", escaped(line))).collect()
}

/// All that a yes would allow. The reasons come last, so that a long script cannot push them out of sight.
pub fn question(approval: &Approval) -> String {
    let Approval { approval_id, action, session_id, tenant, workspace, .. } = approval;
    let mut text = escaped(&format!(
        "{approval_id}: {action} in session {session_id} (tenant {tenant}, {workspace})"
    ));
    text += "\n";
    text += &quotation(&approval.command);
    let cwd = approval.cwd.iter().map(|cwd| format!("in: {cwd}"));
    let reasons = approval
        .objections
        .iter()
        .map(|why| format!("why: `{}`: {} ({})", why.command, why.reason, why.rule));
    let hosts = approval.hosts.iter().map(|host| format!("opens: {host}"));
    let read = approval.read.iter().map(|path| format!("may read: {path}"));
    let hosts =
        hosts.chain(read).chain(approval.write.iter().map(|path| format!("may write: {path}")));
    let config = approval.writes_git_config.then(|| "may write: the repository's config".into());
    text.extend(
        cwd.chain(reasons).chain(hosts).chain(config).map(|line| format!("  {}\n", escaped(&line))),
    );
    text
}

/// An error's message, followed by those of its causes.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
