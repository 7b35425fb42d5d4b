//! `column -t`.

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::{Bytes, lossy, reason};

pub fn column(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "t|table s|separator= o|output-separator=")?;
    if !flags.has("t") || flags.operands.len() > 1 {
        return Err(shell.refuse("`column` without `-t`, or on several files"));
    }
    let name = flags.operands.first().map_or(&b"/dev/stdin"[..], |name| name);
    let text = match shell.read_all(name) {
        Ok(text) => text,
        Err(error) => {
            return shell.fail(1, format_args!("column: {}: {}", lossy(name), reason(&error)));
        }
    };
    let separators = flags.value("s").unwrap_or(b" \t");
    if !text
        .iter()
        .all(|byte| (b' '..=b'~').contains(byte) || *byte == b'\n' || separators.contains(byte))
        || !separators.is_ascii()
    {
        return Err(shell.refuse("`column` on text that is not printable ASCII"));
    }
    let lines = text.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let rows: Vec<Vec<_>> = lines
        .map(|line| {
            line.split(|byte| separators.contains(byte))
                .filter(|cell| flags.has("s") || !cell.is_empty())
                .collect()
        })
        .collect();
    let mut widths = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.len().max(*width));
    }
    // The last column is not padded.
    widths.last_mut().into_iter().for_each(|width| *width = 0);
    rows.iter().try_fold(0, |_, row| {
        let cells = widths.iter().enumerate().map(|(index, width)| {
            let cell = row.get(index).copied().unwrap_or_default();
            [cell, &b" ".repeat(width.saturating_sub(cell.len()))].concat()
        });
        shell.print_line(cells.collect::<Vec<_>>().join(flags.value("o").unwrap_or(b"  ")))
    })
}
