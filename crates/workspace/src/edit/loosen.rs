//! A second reading of hunks that do not fit as they were written.

use crate::diff::{Hunk, Line, Side};
use crate::text::Lines;

/// The hunks without blank context at their ends, and split where `...` stands for unchanged lines. `None` if that
/// changes nothing.
pub(super) fn loosen(hunks: &[Hunk], file: &Lines) -> Option<Vec<Hunk>> {
    // In a file that has such lines, they are context.
    let may_split = !(0..file.len()).any(|line| is_ellipsis(&file.text(line)));
    let mut parts = Vec::new();
    for hunk in hunks {
        let mut lines = &hunk.lines[..];
        if hunk.old_lines().any(|line| !line.text.trim().is_empty()) {
            while let [rest @ .., last] = lines
                && last.side == Side::Both
                && last.text.trim().is_empty()
            {
                lines = rest;
            }
        }
        let mut part = Hunk { lines: Vec::new(), ..hunk.clone() };
        for (at, line) in lines.iter().enumerate() {
            if !may_split || !skips_unchanged_lines(lines, at) {
                part.lines.push(line.clone());
            } else if !part.lines.is_empty() {
                let next = Hunk { continues: true, at_end: part.at_end, ..Hunk::default() };
                parts.push(Hunk { at_end: false, ..std::mem::replace(&mut part, next) });
            }
        }
        parts.extend((!part.lines.is_empty()).then_some(part));
    }
    let size = |hunks: &[Hunk]| hunks.iter().map(|hunk| hunk.lines.len()).sum::<usize>();
    (size(&parts) < size(hunks)).then_some(parts)
}

fn is_ellipsis(text: &str) -> bool {
    matches!(text.trim(), "..." | "…")
}

/// After a removed line, or amid new ones, `...` may stand for more of the same.
fn skips_unchanged_lines(lines: &[Line], at: usize) -> bool {
    let sides = [lines[..at].last(), lines.get(at + 1)].map(|line| line.map(|line| line.side));
    lines[at].side == Side::Both
        && is_ellipsis(&lines[at].text)
        && !matches!(sides, [Some(Side::Old), _] | [Some(Side::New), Some(Side::New) | None])
}
