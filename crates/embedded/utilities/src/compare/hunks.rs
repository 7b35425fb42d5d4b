//! Printing changes in the normal and the unified format.

use std::ops::Range;

use super::edits::Change;
use crate::context::{Cx, Result};

fn put_lines(cx: Cx<'_>, prefix: &str, lines: &[&[u8]]) -> Result {
    for line in lines {
        cx.put(prefix.as_bytes())?;
        cx.put(line)?;
        if !line.ends_with(b"\n") {
            cx.put(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}

pub fn normal(cx: Cx<'_>, files: [&[&[u8]]; 2], changes: &[Change]) -> Result {
    let span = |lines: &Range<usize>| {
        if lines.len() > 1 {
            format!("{},{}", lines.start + 1, lines.end)
        } else {
            lines.end.to_string()
        }
    };
    for [old, new] in changes {
        let letter = match (old.len(), new.len()) {
            (0, _) => 'a',
            (_, 0) => 'd',
            _ => 'c',
        };
        writeln!(cx, "{}{letter}{}", span(old), span(new))?;
        put_lines(cx, "< ", &files[0][old.clone()])?;
        if letter == 'c' {
            cx.put(b"---\n")?;
        }
        put_lines(cx, "> ", &files[1][new.clone()])?;
    }
    Ok(())
}

pub fn unified(cx: Cx<'_>, files: [&[&[u8]]; 2], changes: &[Change], context: usize) -> Result {
    for hunk in changes
        .chunk_by(|before, after| after[0].start - before[0].end <= context.saturating_mul(2))
    {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let shown = [0, 1].map(|side| {
            first[side].start.saturating_sub(context)
                ..last[side].end.saturating_add(context).min(files[side].len())
        });
        let [old, new] = shown.each_ref().map(|lines| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => lines.end.to_string(),
            count => format!("{},{count}", lines.start + 1),
        });
        writeln!(cx, "@@ -{old} +{new} @@")?;
        let mut at = shown[0].start;
        for [old, new] in hunk {
            put_lines(cx, " ", &files[0][at..old.start])?;
            put_lines(cx, "-", &files[0][old.clone()])?;
            put_lines(cx, "+", &files[1][new.clone()])?;
            at = old.end;
        }
        put_lines(cx, " ", &files[0][at..shown[0].end])?;
    }
    Ok(())
}
