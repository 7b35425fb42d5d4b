//! Both streams of a job in one capped reply.

use std::io;
use std::ops::Range;

use super::{Excerpt, View};
use crate::decode::Decoder;
use crate::store::Log;
use crate::text::byte_count;

/// Read before the tail, so that a character or escape sequence cut in two falls outside it.
const LEAD_IN: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendered {
    pub text: [String; 2],
    /// Where the next observation starts: the end, less what is held back.
    pub next: [u64; 2],
    /// Something was left out or lost.
    pub truncated: bool,
}

/// The text from `from` to the end, in at most `view.max_bytes` for both streams together.
pub fn render(logs: &[Log; 2], from: [u64; 2], view: View) -> io::Result<Rendered> {
    let first = Start::read(&logs[0], from[0], view)?;
    let second = Start::read(&logs[1], from[1], view)?;
    let cap = view.max_bytes;
    // Each stream has a claim on half, and may use what the other leaves.
    let second_claim = second.need().min(cap / 2);
    let first_room = first.need().min(cap - second_claim);
    let first = first.fit(first_room, view)?;
    let second = second.fit(cap - first.text.len(), view)?;
    Ok(Rendered {
        text: [first.text, second.text],
        next: [first.next, second.next],
        truncated: first.truncated || second.truncated,
    })
}

/// One stream, read as far as the whole cap could show.
struct Start<'a> {
    decoder: Decoder<'a>,
    from: u64,
    excerpt: Excerpt,
}

struct Shown {
    text: String,
    next: u64,
    truncated: bool,
}

impl<'a> Start<'a> {
    fn read(log: &'a Log, from: u64, view: View) -> io::Result<Self> {
        let decoder = view.decoder(log)?;
        let both_windows = view.window().saturating_mul(2);
        let windows_meet = log.total().saturating_sub(from) <= both_windows;
        let window = if windows_meet { both_windows } else { view.window() };
        let excerpt = Excerpt::read(&decoder, from..log.total(), view, view.max_bytes, window)?;
        Ok(Self { decoder, from, excerpt })
    }

    fn need(&self) -> usize {
        if self.excerpt.complete { self.excerpt.text.len() } else { usize::MAX }
    }

    fn fit(self, room: usize, view: View) -> io::Result<Shown> {
        let Self { decoder, from, excerpt } = self;
        if excerpt.fits(room) {
            let Excerpt { text, end, has_gap, .. } = excerpt;
            return Ok(Shown { text: text.into_string(), next: end, truncated: has_gap });
        }
        let log = decoder.log();
        let total = log.total();
        let has_gap = log.first_gap(from..total).is_some();
        // No number in the note can be larger than the total.
        let longest_note = "\n".len() + omission_note(total, total, has_gap.then_some(total)).len();
        let Some(room) = room.checked_sub(longest_note) else {
            // Without a note, a head joined to a tail would read as text that was never written.
            let tail = Tail::read(&decoder, from..total, room, view)?;
            return Ok(Shown { text: tail.text, next: tail.range.end, truncated: true });
        };
        let (mut text, head_end) = excerpt.into_head(room / 2, slack(room / 2));
        let tail = Tail::read(&decoder, head_end..total, room - text.len(), view)?;
        let omitted = head_end..tail.range.start;
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let lost = has_gap.then(|| log.lost_bytes(omitted.clone())).filter(|&lost| lost > 0);
        text += &omission_note(omitted.end - omitted.start, omitted.start, lost);
        text += &tail.text;
        Ok(Shown { text, next: tail.range.end, truncated: true })
    }
}

struct Tail {
    text: String,
    range: Range<u64>,
}

impl Tail {
    /// Reads ever more of the end of `range`, until that fills `room` or the window is spent.
    fn read(decoder: &Decoder, range: Range<u64>, room: usize, view: View) -> io::Result<Self> {
        let mut length = room.saturating_add(2 * LEAD_IN) as u64;
        loop {
            let start = range.end.saturating_sub(length);
            // Half an escape sequence would be drawn as text, and show through shorter redraws.
            let start = decoder.line_start_before(start, LEAD_IN as u64)?.unwrap_or(start);
            let start = start.max(range.start);
            let excerpt = Excerpt::read(decoder, start..range.end, view, usize::MAX, u64::MAX)?;
            let is_full = excerpt.text.len() >= room.saturating_add(LEAD_IN);
            if is_full || start == range.start || length >= view.window() {
                let cut = excerpt.tail_start(room, slack(room));
                let start = excerpt.text.offset_at(cut).unwrap_or(excerpt.end);
                let text = excerpt.text.as_str()[cut..].to_owned();
                return Ok(Self { text, range: start..excerpt.end });
            }
            length = length.saturating_mul(4).min(view.window());
        }
    }
}

/// How much of `room` is worth giving up to cut between lines.
fn slack(room: usize) -> usize {
    (room / 4).min(256)
}

fn omission_note(length: u64, offset: u64, lost: Option<u64>) -> String {
    let lost = lost.map(|lost| format!(", {} lost", byte_count(lost))).unwrap_or_default();
    format!("[{} left out{lost}: read_output at offset {offset}]\n", byte_count(length))
}
