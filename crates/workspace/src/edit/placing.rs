//! Finds the one place where each hunk belongs, or says why there is none.

use std::cmp::Reverse;
use std::collections::HashMap;

use runward_output::Secrets;
use runward_protocol::{Error, Result};

use super::mismatch::{Wanted, matches_nowhere, matches_several};
use crate::diff::{Author, Hunk, Line, Side};
use crate::failure::conflict;
use crate::text::Lines;

/// Lines compared, beyond a share for each line of the file. Only very repetitive text comes near it.
const BASE_EFFORT: usize = 20_000_000;
const EFFORT_PER_LINE: usize = 16;

/// Better fits sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    /// But for white space at the ends of lines, or context that lacks the diff's leading space.
    Loose,
}

/// Each hunk with the number, from 0, of its first line, in the order of the file.
pub(super) fn place_all<'h>(
    lines: &Lines,
    hunks: &'h [Hunk],
    author: Author,
    path: &str,
    secrets: &Secrets,
) -> Result<Vec<(usize, &'h Hunk)>> {
    let effort = BASE_EFFORT + EFFORT_PER_LINE * lines.len();
    let mut search =
        Search { lines, hunks, author, path, index: None, effort, drift: 0, previous_end: 0 };
    let mut placed = Vec::new();
    let mut number = 0;
    for hunk in hunks {
        number += usize::from(!hunk.continues);
        let old: Vec<_> = hunk.old_lines().collect();
        let what = format!("{path}: hunk {number}");
        let start = match search.places(hunk, &old)?[..] {
            [start] => start,
            [] if old.is_empty() => {
                let message =
                    format!("{what} has no context, and nothing else shows where it goes");
                return Err(conflict(message, "Add a few unchanged lines around the new ones."));
            }
            [] => {
                return Err(matches_nowhere(
                    &what,
                    lines,
                    old.iter().map(|line| line.text.as_str()),
                    Wanted::WholeLines,
                    secrets,
                ));
            }
            ref several => return Err(matches_several(&what, several.iter().copied())),
        };
        if !old.is_empty()
            && let Some(heading) = search.heading_beyond(hunk, start + old.len())?
        {
            let message = format!(
                "{what} matches only at line {}, before its heading at line {}",
                start + 1,
                heading + 1
            );
            return Err(conflict(
                message,
                "Read the lines under the heading, and copy them exactly.",
            ));
        }
        search.drift =
            stated_start(hunk, &old).map_or(0, |stated| start as isize - stated as isize);
        search.previous_end = start + old.len();
        placed.push((start, start + old.len(), number, hunk));
    }
    placed.sort_by_key(|(start, end, ..)| (*start, *end));
    let mut separate: Vec<(usize, &Hunk)> = Vec::new();
    for (index, &(start, _, number, hunk)) in placed.iter().enumerate() {
        if let Some((_, end, earlier, _)) = placed[..index].last()
            && start + leading_context(hunk) < *end
        {
            let message =
                format!("{path}: hunks {earlier} and {number} overlap at line {}", start + 1);
            return Err(conflict(message, "Join them into one hunk."));
        }
        separate.push((start, hunk));
    }
    Ok(separate)
}

/// Neighbouring hunks may share these lines.
fn leading_context(hunk: &Hunk) -> usize {
    hunk.lines.iter().take_while(|line| line.side == Side::Both).count()
}

pub(super) fn stated_start(hunk: &Hunk, old: &[&Line]) -> Option<usize> {
    let numbers = hunk.numbers?;
    match old {
        // With no old lines, the number is that of the line before.
        [] => (numbers.old_count == 0 || numbers.old_start == 0).then_some(numbers.old_start),
        _ => Some(numbers.old_start.saturating_sub(1)),
    }
}

struct Search<'a> {
    lines: &'a Lines<'a>,
    hunks: &'a [Hunk],
    author: Author,
    path: &'a str,
    /// Where each old line of any hunk occurs, white space aside. Made when first needed.
    index: Option<HashMap<&'a str, Vec<u32>>>,
    effort: usize,
    /// How far the previous hunk was from where its header put it.
    drift: isize,
    previous_end: usize,
}

impl<'a> Search<'a> {
    fn places(&mut self, hunk: &Hunk, old: &[&Line]) -> Result<Vec<usize>> {
        let stated = stated_start(hunk, old);
        let shifted = stated.and_then(|stated| stated.checked_add_signed(self.drift));
        let unshifted = stated.filter(|_| self.author == Author::Model && self.drift != 0);
        let mut places: Vec<_> = unshifted.into_iter().chain(shifted).collect();
        places.retain(|start| self.fit(*start, old).0.is_some());
        if !places.is_empty() {
            return Ok(places);
        }
        if old.is_empty() {
            return Ok(match self.lines.len() {
                0 => vec![0],
                _ if !hunk.headings.is_empty() => {
                    self.headed_lines(hunk)?.iter().map(|line| line + 1).collect()
                }
                end if hunk.at_end => vec![end],
                _ => Vec::new(),
            });
        }
        places = self.best_fits(old)?;
        if hunk.continues {
            places.retain(|start| *start >= self.previous_end);
        }
        if hunk.at_end {
            narrow_to(&mut places, |start| start + old.len() == self.lines.len());
        }
        if places.len() > 1 && !hunk.headings.is_empty() {
            let first_after =
                |line: &usize| places.get(places.partition_point(|start| start < line)).copied();
            let headed: Vec<_> = self.headed_lines(hunk)?.iter().filter_map(first_after).collect();
            narrow_to(&mut places, |start| headed.binary_search(&start).is_ok());
        }
        // Hunks come in the order of the file.
        let context = leading_context(hunk);
        narrow_to(&mut places, |start| start + context >= self.previous_end);
        if self.author == Author::Program {
            // As GNU patch does, which tries the later line first.
            let distance = |start: &usize| (start.abs_diff(shifted.unwrap_or(0)), Reverse(*start));
            return Ok(places.into_iter().min_by_key(distance).into_iter().collect());
        }
        Ok(places)
    }

    /// The first line that the hunk's heading can mean, if even that is not before `end`.
    fn heading_beyond(&mut self, hunk: &Hunk, end: usize) -> Result<Option<usize>> {
        // Usually the headings are just above, which spares a search of the whole file.
        let mut above = 0..end;
        let mut is_above = |heading: &String| {
            above.rfind(|line| self.lines.text(*line).trim() == heading).is_some()
        };
        if hunk.headings.iter().rev().all(&mut is_above) {
            self.spend(end - above.end)?;
            return Ok(None);
        }
        Ok(self.headed_lines(hunk)?.first().copied().filter(|line| *line >= end))
    }

    /// Also gives the effort that it took.
    fn fit(&self, start: usize, old: &[&Line]) -> (Option<Fit>, usize) {
        if start + old.len() > self.lines.len() {
            return (None, 1);
        }
        let (mut fit, mut effort) = (Fit::Exact, 0);
        for (line, number) in old.iter().zip(start..) {
            let real = self.lines.text(number);
            effort += 1 + real.len() / 256;
            if self.author == Author::Program {
                if real != line.text || self.lines.ending(number) != line.ending {
                    return (None, effort);
                }
            } else if real != line.text {
                let (real, said) = (real.trim_end(), line.text.trim_end());
                if real != said && (line.side != Side::Both || real.strip_prefix(' ') != Some(said))
                {
                    return (None, effort);
                }
                fit = Fit::Loose;
            }
        }
        (Some(fit), effort)
    }

    /// Tries only the places where the hunk's rarest line occurs.
    fn best_fits(&mut self, old: &[&Line]) -> Result<Vec<usize>> {
        let index = self.index.take().unwrap_or_else(|| self.build_index());
        let occurrences = old.iter().map(|line| &index[line.text.trim()]).enumerate();
        let mut fits = Vec::new();
        if let Some((offset, rarest)) = occurrences.min_by_key(|(_, found)| found.len()) {
            for start in rarest.iter().filter_map(|line| (*line as usize).checked_sub(offset)) {
                let (fit, effort) = self.fit(start, old);
                self.spend(effort)?;
                fits.extend(fit.map(|fit| (fit, start)));
            }
        }
        self.index = Some(index);
        let best = fits.iter().map(|(fit, _)| *fit).min();
        Ok(fits.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, start)| start).collect())
    }

    fn build_index(&self) -> HashMap<&'a str, Vec<u32>> {
        let wanted = self.hunks.iter().flat_map(Hunk::old_lines);
        let mut index: HashMap<_, _> = wanted.map(|line| (line.text.trim(), Vec::new())).collect();
        for number in 0..self.lines.len() {
            if let Some(found) = index.get_mut(self.lines.text(number).trim()) {
                found.push(number as u32);
            }
        }
        index
    }

    /// Each line that the hunk's innermost heading can mean.
    fn headed_lines(&mut self, hunk: &Hunk) -> Result<Vec<usize>> {
        let mut outer: Option<Vec<usize>> = None;
        for heading in &hunk.headings {
            self.spend(self.lines.len() + self.lines.bytes.len() / 256)?;
            let text = |line: usize| self.lines.text(line);
            let mut found: Vec<_> =
                (0..self.lines.len()).filter(|line| text(*line).contains(heading)).collect();
            narrow_to(&mut found, |line| text(line).trim() == heading);
            let first_after =
                |line: &usize| found.get(found.partition_point(|inner| inner <= line)).copied();
            let mut inner = outer.map_or_else(
                || found.clone(),
                |outer| outer.iter().filter_map(first_after).collect(),
            );
            inner.dedup();
            outer = Some(inner);
        }
        Ok(outer.unwrap_or_default())
    }

    fn spend(&mut self, effort: usize) -> Result<()> {
        self.effort = self.effort.checked_sub(effort).ok_or_else(|| {
            let message = format!(
                "{}: its text repeats too much to search for this diff's context",
                self.path
            );
            Error::too_large(message, "Give exact line numbers, or split the diff.")
        })?;
        Ok(())
    }
}

/// Keeps the places that pass, unless none does.
fn narrow_to(places: &mut Vec<usize>, passes: impl Fn(usize) -> bool) {
    if places.iter().any(|place| passes(*place)) {
        places.retain(|place| passes(*place));
    }
}
