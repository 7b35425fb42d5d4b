//! Matching against text that arrives in blocks.

use std::ops::Range;

use regex::Regex;

/// How much of a long line or a stream is looked at again with what follows it. A longer match may
/// be missed where two blocks meet.
pub const OVERLAP: usize = 4096;

/// Some text, and whether its ends are those of lines.
#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    pub text: &'a str,
    /// It starts inside a line. Its first character is only context, which keeps `^` from matching.
    pub continued: bool,
    /// Its last line goes on, so `$` must not match at its end.
    pub open: bool,
}

impl<'a> Fragment<'a> {
    /// Each line, without its ending, and its position.
    pub fn lines(self) -> impl Iterator<Item = (usize, Fragment<'a>)> {
        let mut next = 0;
        self.text.split_inclusive('\n').map(move |line| {
            let position = next;
            next += line.len();
            let ended = line.strip_suffix('\n');
            let text = ended.map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
            let continued = self.continued && position == 0;
            (position, Fragment { text, continued, open: self.open && ended.is_none() })
        })
    }
}

pub struct Pattern<'a> {
    regex: &'a Regex,
    /// Unless it is, a line can match only if the block around it does.
    may_be_anchored: bool,
}

impl<'a> Pattern<'a> {
    pub fn new(regex: &'a Regex) -> Self {
        let may_be_anchored =
            ["^", "$", r"\A", r"\z"].iter().any(|anchor| regex.as_str().contains(anchor));
        Self { regex, may_be_anchored }
    }

    pub fn find(&self, fragment: Fragment) -> Option<Range<usize>> {
        let text = fragment.text;
        let start = if fragment.continued { text.ceil_char_boundary(1) } else { 0 };
        // Most lines do not match, and this is the quickest way to learn that.
        let earliest_end = self.regex.shortest_match_at(text, start)?;
        if fragment.open && earliest_end == text.len() {
            return None;
        }
        self.regex.find_at(text, start).map(|found| found.range())
    }

    /// The lines that match by themselves: each one's position, the line, and the match in it.
    pub fn matching_lines<'t>(
        &self,
        block: Fragment<'t>,
    ) -> impl Iterator<Item = (usize, Fragment<'t>, Range<usize>)> {
        let worth_a_look = self.may_be_anchored || self.regex.is_match(block.text);
        let lines = worth_a_look.then(|| block.lines()).into_iter().flatten();
        lines.filter_map(|(position, line)| Some((position, line, self.find(line)?)))
    }
}
