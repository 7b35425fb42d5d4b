//! The unified diff between two contents, masked and bounded.

use std::fmt::Write;
use std::time::{Duration, Instant};

use runward_output::Secrets;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::masking::line_by_line;
use crate::text::{count_newlines, decode_line, is_binary, narrow, split_lines};

const CONTEXT_LINES: usize = 3;
/// After this, diffs stay correct but are no longer the shortest.
const TIME: Duration = Duration::from_secs(1);
const CUT_NOTE: &str = "[the rest of this diff is left out]\n";
/// Comparing takes memory for each line.
const MAX_COMPARED_LINES: usize = 2_000_000;

/// A file's name and, unless it was not loaded, its content. `None` where there is no file.
type Version<'a> = Option<(&'a str, Option<&'a [u8]>)>;

/// Writes the diffs of one reply, which share a limit on size and on time.
pub struct Differ {
    secrets: Secrets,
    room: usize,
    deadline: Instant,
}

impl Differ {
    pub fn new(secrets: &Secrets, max_bytes: usize) -> Self {
        Self { secrets: line_by_line(secrets), room: max_bytes, deadline: Instant::now() + TIME }
    }

    /// A diff is cut at `max_bytes`, or when the reply is full.
    pub fn diff(&mut self, old: Version, new: Version, max_bytes: usize) -> String {
        let diff = render(old, new, &self.secrets, self.room.min(max_bytes), self.deadline);
        self.room = self.room.saturating_sub(diff.len());
        diff
    }
}

pub(crate) fn compare<T: Eq + std::hash::Hash>(
    old: &[T],
    new: &[T],
    deadline: Instant,
) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

fn render(
    old: Version,
    new: Version,
    secrets: &Secrets,
    max_bytes: usize,
    deadline: Instant,
) -> String {
    let name = |version: Version, prefix| {
        version.map_or("/dev/null".into(), |(name, _)| format!("{prefix}/{name}"))
    };
    let mut out = format!("--- {}\n+++ {}\n", name(old, 'a'), name(new, 'b'));
    let texts = [old, new].map(|version| {
        version
            .map_or(Some(&[][..]), |(_, bytes)| bytes)
            .filter(|bytes| !is_binary(bytes))
            .and_then(narrow)
    });
    let [Some(old), Some(new)] = texts else {
        return out + "[not text, or too large to compare]\n";
    };
    let (skipped, old, new) = differing_part(&old, &new);
    if count_newlines(old) + count_newlines(new) > MAX_COMPARED_LINES {
        return out + CUT_NOTE;
    }
    let (old, new): (Vec<_>, Vec<_>) = (split_lines(old).collect(), split_lines(new).collect());
    for group in similar::group_diff_ops(compare(&old, &new, deadline), CONTEXT_LINES) {
        let range = |side: fn(&DiffOp) -> std::ops::Range<usize>| {
            let count: usize = group.iter().map(|op| side(op).len()).sum();
            format!("{},{count}", skipped + side(&group[0]).start + usize::from(count > 0))
        };
        let _ = writeln!(out, "@@ -{} +{} @@", range(DiffOp::old_range), range(DiffOp::new_range));
        for (tag, removed, added) in group.iter().map(DiffOp::as_tag_tuple) {
            let (sign, added) = if tag == DiffTag::Equal { (' ', 0..0) } else { ('-', added) };
            let removed = old[removed].iter().map(|line| (sign, line));
            for (sign, line) in removed.chain(new[added].iter().map(|line| ('+', line))) {
                out.push(sign);
                out.push_str(&secrets.mask(&decode_line(line)));
                if !line.ends_with(b"\n") {
                    out.push_str("\n\\ No newline at end of file\n");
                }
                if out.len() > max_bytes {
                    out.truncate(out.floor_char_boundary(max_bytes));
                    return format!("{}\n{CUT_NOTE}", out.trim_end_matches('\n'));
                }
            }
        }
    }
    out
}

/// Leaves out the lines that both begin and end with, context aside, and counts those at the start.
fn differing_part<'a>(old: &'a [u8], new: &'a [u8]) -> (usize, &'a [u8], &'a [u8]) {
    const BLOCK: usize = 256;
    let same = |(left, right): &(&[u8], &[u8])| left == right;
    let head =
        old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)).take_while(same).count() * BLOCK;
    let blocks = old[head..].rchunks_exact(BLOCK).zip(new[head..].rchunks_exact(BLOCK));
    let tail = blocks.take_while(same).count() * BLOCK;
    let start =
        memchr::memrchr_iter(b'\n', &old[..head]).nth(CONTEXT_LINES).map_or(0, |end| end + 1);
    let mut ends = memchr::memchr_iter(b'\n', &old[old.len() - tail..]);
    let tail = ends.nth(CONTEXT_LINES).map_or(0, |end| tail - end - 1);
    (count_newlines(&old[..start]), &old[start..old.len() - tail], &new[start..new.len() - tail])
}
