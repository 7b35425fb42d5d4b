//! Conflicts that tell the caller enough to get the edit right next time.

use std::collections::HashMap;
use std::fmt::Write;

use runward_output::Secrets;
use runward_protocol::Error;

use crate::failure::conflict;
use crate::masking::line_by_line;
use crate::text::Lines;

const MAX_PLACES: usize = 8;
const MAX_SHOWN_LINES: usize = 20;
const MAX_SHOWN_LINE_BYTES: usize = 200;

/// `starts` count from 0.
pub(super) fn matches_several(what: &str, starts: impl Iterator<Item = usize>) -> Error {
    let mut places: Vec<_> =
        starts.take(MAX_PLACES + 1).map(|start| format!("line {}", start + 1)).collect();
    if let Some(beyond) = places.get_mut(MAX_PLACES) {
        *beyond = "more".into();
    }
    let message = format!("{what} matches in several places: {}", places.join(", "));
    conflict(message, "Include more of the lines around the one that you mean.")
}

#[derive(PartialEq)]
pub(super) enum Wanted {
    WholeLines,
    /// Text that may begin and end within a line.
    Fragment,
}

pub(super) fn matches_nowhere<'a>(
    what: &str,
    lines: &Lines,
    wanted: impl Iterator<Item = &'a str>,
    kind: Wanted,
    secrets: &Secrets,
) -> Error {
    let wanted: Vec<_> = wanted.collect();
    let mut message = format!("{what} matches nowhere");
    if lines.len() == 0 {
        return conflict(message + ": the file is empty", "Write it with `write_file`.");
    }
    if lines.len() == 1 && lines.text(0).contains('\r') {
        return conflict(
            message + ": the file's line ends are CR alone, so it is read as one line",
            "Convert them to LF or CRLF first, or give `old_text` from within one line.",
        );
    }
    // Nearness is judged on masked text, so that it gives no hints about a secret.
    let secrets = line_by_line(secrets);
    let masked = |line: usize| secrets.mask(&lines.text(line)).into_owned();
    let start = nearest(lines.len(), masked, &wanted);
    let agreeing = (start..lines.len())
        .zip(&wanted)
        .take_while(|(line, wanted)| {
            let (real, said) = (masked(*line), secrets.mask(wanted));
            let (real, said) = (real.trim_end(), said.trim_end());
            real == said || real.strip_prefix(' ') == Some(said)
        })
        .count();
    if let Some(line) = wanted.get(agreeing).filter(|_| kind == Wanted::WholeLines) {
        let line = secrets.mask(line);
        let shown = &line[..line.floor_char_boundary(MAX_SHOWN_LINE_BYTES)];
        let _ = write!(message, ". Its first line that does not match is `{shown}`");
    }
    let first = (start + agreeing).saturating_sub(MAX_SHOWN_LINES / 2).max(start.saturating_sub(1));
    message.push_str(". The nearest lines are:");
    for line in (first..lines.len().min(start + wanted.len() + 1)).take(MAX_SHOWN_LINES) {
        let text = masked(line);
        let _ = write!(
            message,
            "\n{}|{}",
            line + 1,
            &text[..text.floor_char_boundary(MAX_SHOWN_LINE_BYTES)]
        );
    }
    conflict(message, "Copy the lines exactly as they are now, indentation included.")
}

/// The start at which most wanted lines are present, or else resemble the file's.
fn nearest(count: usize, text: impl Fn(usize) -> String, wanted: &[&str]) -> usize {
    let telling =
        || wanted.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| !line.is_empty());
    let offsets: HashMap<_, _> = telling().rev().map(|(offset, line)| (line, offset)).collect();
    let (longest_offset, longest) =
        telling().max_by_key(|(_, line)| line.len()).unwrap_or_default();
    let mut scores = vec![0_u32; count];
    for line in 0..count {
        let text = text(line);
        let text = text.trim();
        let same = |(left, right): &(u8, u8)| left == right;
        let (offset, score) = offsets.get(text).map_or_else(
            || {
                let head = text.bytes().zip(longest.bytes()).take_while(same).count();
                let tail = text.bytes().rev().zip(longest.bytes().rev()).take_while(same).count();
                (longest_offset, (head + tail).min(text.len()))
            },
            |offset| (*offset, 2 * text.len()),
        );
        scores[line.saturating_sub(offset)] += score as u32;
    }
    (0..count).rev().max_by_key(|start| scores[*start]).unwrap_or(0)
}
