//! The shell parser, kept within limits. Text beyond them is skimmed instead.

use std::panic::catch_unwind;

use bashkit::parser::{Command, Parser};

/// A syntax tree is some hundred times the size of dense text.
pub(crate) const LONGEST: usize = 1 << 20;
const MOST_STEPS: usize = 200_000;
const DEEPEST: usize = 20;
const MOST_TIMED: usize = 24;

pub(crate) fn parse(text: &str) -> Option<Vec<Command>> {
    // The parser uses these characters as markers of its own.
    if text.contains(['\0', '\u{1e}', '\u{1f}']) || may_chain_time(text) {
        return None;
    }
    let parser = || Parser::with_limits(text, DEEPEST, MOST_STEPS).parse().ok();
    catch_unwind(parser).ok().flatten().map(|script| script.commands)
}

/// The parser's depth limit misses `time time …` and `time a | time b | …`, and its stack overflows.
fn may_chain_time(text: &str) -> bool {
    let keywords = text.match_indices("time").filter(|(at, word)| {
        let before = text[..*at].trim_end_matches([' ', '\t']);
        let rest = &text[at + word.len()..];
        let next = rest.trim_start_matches([' ', '\t', '\n', '\\']);
        let starts_command = before.ends_with(['\n', '|', '&', '!']);
        let leads_on = next.starts_with(['-', '!']) || next.starts_with("time");
        !rest.starts_with(|c: char| c.is_alphanumeric() || "._=,:".contains(c))
            && (starts_command || leads_on)
    });
    keywords.count() > MOST_TIMED
}
