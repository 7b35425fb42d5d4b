//! Diffs as `patch` takes them: written by a program, in any encoding, and applied only where every byte matches.
//!
//! The parser and the search are those of an edit, which work on text. Here each byte passes through them as the
//! Latin-1 character of that number, so nothing is lost.

use std::cmp::Ordering;

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use runward_output::Secrets;

use super::placing::{place_all, stated_start};
use crate::diff::{self, Author, Hunk, Line, Section, Side};
use crate::text::Lines;

/// What a unified diff changes in one file. An error is a phrase that names what cannot be applied exactly.
pub struct ExactPatch {
    /// What follows `--- ` and `+++ `: the old name and the new, each perhaps quoted and with a time. They are empty if the diff gives none.
    pub names: [Vec<u8>; 2],
    hunks: Vec<Hunk>,
}

/// A hunk that was not where its header put it.
pub struct MovedHunk {
    /// From 1.
    pub number: usize,
    /// Where it starts in the new file, from 1.
    pub line: usize,
    pub offset: isize,
}

impl ExactPatch {
    pub fn parse(diff: &[u8]) -> Result<Vec<Self>, String> {
        let text = decode_latin1(diff);
        let lines: Vec<_> = text.split_terminator('\n').collect();
        let sections = diff::sections(&lines, Author::Program)
            .map_err(|error| format!("this input ({})", error.message))?;
        if sections.is_empty() && !diff.is_empty() {
            return Err("input that is not a unified diff".into());
        }
        sections.into_iter().map(Self::from_section).collect()
    }

    fn from_section(section: Section) -> Result<Self, String> {
        let names: [String; 2] = section.names.clone().unwrap_or_default().into();
        if !section.changes_only_lines() {
            return Err("renames, modes, and empty or binary files".into());
        }
        let names = names.map(|line| encode_latin1_lossy(&line).into_owned());
        Ok(Self { names, hunks: section.hunks })
    }

    /// Makes this the patch that undoes it.
    pub fn reverse(&mut self) {
        self.names.reverse();
        self.hunks.iter_mut().for_each(Hunk::reverse);
    }

    /// Whether the diff shows the old file, and the new, as having no lines.
    pub fn empty_sides(&self) -> [bool; 2] {
        let [Hunk { numbers: Some(numbers), .. }] = self.hunks[..] else { return [false; 2] };
        [
            (numbers.old_start, numbers.old_count) == (0, 0),
            (numbers.new_start, numbers.new_count) == (0, 0),
        ]
    }

    pub fn apply(&self, old: &[u8]) -> Result<(Vec<u8>, Vec<MovedHunk>), String> {
        let text = decode_latin1(old);
        let lines = Lines::new(text.as_bytes());
        let inexact = || "a hunk whose lines are not in the file exactly".to_owned();
        let placed = place_all(&lines, &self.hunks, Author::Program, "", &Secrets::default())
            .map_err(|_| inexact())?;
        let real: Vec<_> = text.split_inclusive('\n').collect();
        let (mut new, mut moved, mut used, mut written) = (String::new(), Vec::new(), 0, 0);
        for (number, ((start, hunk), in_order)) in (1..).zip(placed.into_iter().zip(&self.hunks)) {
            let wanted: Vec<_> = hunk.old_lines().collect();
            let stated = stated_start(hunk, &wanted).unwrap_or_default();
            let end = start + wanted.len();
            // `diff` gives less context on one side only at that end of the file.
            let is_anchored =
                match context(hunk.lines.iter()).cmp(&context(hunk.lines.iter().rev())) {
                    Ordering::Less => stated > 0 || start == 0,
                    Ordering::Greater => end == real.len(),
                    Ordering::Equal => true,
                };
            if !(is_anchored && start >= used && std::ptr::eq(hunk, in_order)) {
                return Err(inexact());
            }
            new.extend(real[used..start].iter().copied());
            written += start - used;
            if start != stated {
                moved.push(MovedHunk {
                    number,
                    line: written + 1,
                    offset: start as isize - stated as isize,
                });
            }
            new.extend(hunk.new_lines().flat_map(|line| [&line.text, line.ending]));
            written += hunk.new_lines().count();
            used = end;
        }
        new.extend(real[used..].iter().copied());
        // A line without a newline would run into the next.
        if new.split_inclusive('\n').count() != written + real.len() - used {
            return Err("a missing newline that is not at the end of the file".into());
        }
        Ok((encode_latin1_lossy(&new).into_owned(), moved))
    }
}

fn context<'h>(lines: impl Iterator<Item = &'h Line>) -> usize {
    lines.take_while(|line| line.side == Side::Both).count()
}
