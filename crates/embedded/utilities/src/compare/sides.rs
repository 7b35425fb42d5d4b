//! Printing two files side by side.

use super::edits::Change;
use crate::context::{Cx, Result, refuse};
use crate::streams::chomp;

const TAB: usize = 8;

struct Layout {
    half: usize,
    right: usize,
}

fn pad(row: &mut Vec<u8>, mut from: usize, to: usize) -> usize {
    while (from / TAB + 1) * TAB <= to {
        row.push(b'\t');
        from = (from / TAB + 1) * TAB;
    }
    row.resize(row.len() + to.saturating_sub(from), b' ');
    to
}

impl Layout {
    /// Returns the column that it reached.
    fn cell(&self, row: &mut Vec<u8>, line: &[u8]) -> usize {
        let mut column = 0;
        for &byte in chomp(line, b'\n') {
            let next = if byte == b'\t' { (column / TAB + 1) * TAB } else { column + 1 };
            if next + usize::from(byte == b'\t') > self.half {
                break;
            }
            row.push(byte);
            column = next;
        }
        column
    }

    fn row(&self, left: Option<&[u8]>, mut mark: u8, right: Option<&[u8]>) -> Vec<u8> {
        let mut row = Vec::new();
        let ended = [left, right].map(|line| line.is_some_and(|line| line.ends_with(b"\n")));
        let mut column = self.cell(&mut row, left.unwrap_or_default());
        if mark == b'|' && ended[0] != ended[1] {
            mark = if ended[0] { b'/' } else { b'\\' };
        }
        if mark != b' ' {
            column = pad(&mut row, column, (self.half + self.right).saturating_sub(1) / 2) + 1;
            row.push(mark);
        }
        if let Some(line) = right.filter(|line| *line != b"\n") {
            pad(&mut row, column, self.right);
            self.cell(&mut row, line);
        }
        row.extend(ended.contains(&true).then_some(b'\n'));
        row
    }
}

pub fn print(
    cx: Cx<'_>,
    files: [&[&[u8]]; 2],
    changes: &[Change],
    width: u16,
    with_common: bool,
) -> Result {
    let mut bytes = files.into_iter().flatten().copied().flatten();
    if !bytes.all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n')) {
        return refuse("-y on anything but printable ASCII");
    }
    let width = usize::from(width);
    let offset = (width + TAB + 3) / (2 * TAB) * TAB;
    let half = offset.saturating_sub(3).min(width.saturating_sub(offset));
    let layout = Layout { half, right: if half == 0 { width } else { offset } };
    let (end, mut at) = (files.map(|file| file.len()..file.len()), [0, 0]);
    for [old, new] in changes.iter().chain([&end]) {
        let common = files[0][at[0]..old.start].iter().zip(&files[1][at[1]..new.start]);
        for (left, right) in common.filter(|_| with_common) {
            cx.put(&layout.row(Some(left), b' ', Some(right)))?;
        }
        for index in 0..old.len().max(new.len()) {
            let left = files[0][old.clone()].get(index).copied();
            let right = files[1][new.clone()].get(index).copied();
            let mark = match (left, right) {
                (None, _) => b'>',
                (_, None) => b'<',
                _ => b'|',
            };
            cx.put(&layout.row(left, mark, right))?;
        }
        at = [old.end, new.end];
    }
    Ok(())
}
