//! Waiting for a pattern in output that is still growing.

use std::io;

use regex::Regex;

use super::View;
use super::pattern::{Fragment, OVERLAP, Pattern};
use super::reader::{Reader, Step};
use crate::store::Log;
use crate::text::Text;

/// How much further than the overlap to go back for the start of a line.
const LINE_LOOKBACK: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan {
    pub matched: bool,
    /// The `from` of the next call. It is a bounded way before the end, so that a match which is
    /// half written is found later.
    pub resume: u64,
}

/// Whether the text from `from` on matches, as a whole or in any one line, finished or not.
pub fn scan(log: &Log, pattern: &Regex, from: u64, view: View) -> io::Result<Scan> {
    if from >= log.total() {
        return Ok(Scan { matched: false, resume: from });
    }
    let decoder = view.decoder(log)?;
    let pattern = Pattern::new(pattern);
    let mut reader = Reader::new(&decoder, from..log.total(), view);
    let mut text = Text::default();
    let mut continued = decoder.line_start_before(from, LINE_LOOKBACK as u64)?.is_none();
    if continued {
        // Stands in for the part of the line before `from`.
        text.push_char(' ', from);
    }
    loop {
        let step = reader.step(&mut text)?;
        let block =
            Fragment { text: text.as_str(), continued, open: matches!(step, Step::Read { .. }) };
        if text.len() > usize::from(continued)
            && (pattern.find(block).is_some() || pattern.matching_lines(block).next().is_some())
        {
            return Ok(Scan { matched: true, resume: from });
        }
        match step {
            Step::Read { .. } => continued = keep_overlap(&mut text, continued),
            Step::Gap(_) => (text, continued) = (Text::default(), false),
            Step::End => break,
        }
    }
    let overlap = reader.offset().saturating_sub(OVERLAP as u64);
    if overlap <= from {
        return Ok(Scan { matched: false, resume: from });
    }
    let resume = decoder.line_start_before(overlap, LINE_LOOKBACK as u64)?.unwrap_or(overlap);
    Ok(Scan { matched: false, resume: resume.max(from) })
}

/// Drops what need not be looked at again, and tells whether the rest starts inside a line.
fn keep_overlap(text: &mut Text, continued: bool) -> bool {
    if text.len() <= OVERLAP + LINE_LOOKBACK {
        return continued;
    }
    let overlap = text.floor(text.len() - OVERLAP);
    let newline =
        text.as_str()[..overlap].rfind('\n').filter(|newline| overlap - newline <= LINE_LOOKBACK);
    text.remove_before(newline.map_or(overlap, |newline| newline + 1));
    newline.is_none()
}
