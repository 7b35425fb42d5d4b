//! Regular expressions over bytes, with POSIX's leftmost-longest rule.

mod translate;

use std::cell::OnceCell;
use std::ops::Range;

use fancy_regex::BytesMode;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};

pub use translate::{Dialect, Syntax, Translated};

use crate::context::{Result, Stop, refuse_if};

pub type Groups = Vec<Option<Range<usize>>>;

pub struct Pattern {
    engine: Engine,
    source: Translated,
    syntax: Syntax,
}

enum Engine {
    /// `first` finds where a match starts. `longest` is built only if its end is asked for and in doubt.
    Automaton {
        first: meta::Regex,
        longest: OnceCell<meta::Regex>,
    },
    Backtracking(fancy_regex::Regex),
}

fn too_hard(error: impl std::fmt::Display) -> Stop {
    Stop::Refused(format!("this regular expression ({error})"))
}

fn automaton(source: &str, syntax: Syntax, kind: MatchKind) -> Result<meta::Regex> {
    let config = meta::Config::new()
        .match_kind(kind)
        .utf8_empty(false)
        .nfa_size_limit(None)
        .auto_prefilter(kind != MatchKind::All);
    let flags =
        syntax::Config::new().utf8(false).unicode(syntax.utf8).case_insensitive(syntax.ignore_case);
    meta::Builder::new().configure(config).syntax(flags).build(source).map_err(too_hard)
}

impl Pattern {
    pub fn new(text: &[u8], syntax: Syntax) -> Result<Self> {
        Self::build(syntax.translate(text, 0)?, syntax)
    }

    pub fn whole(text: &[u8], syntax: Syntax) -> Result<Self> {
        let mut source = syntax.translate(text, 0)?;
        source.text = format!(r"\A(?:{})\z", source.text);
        Self::build(source, syntax)
    }

    pub fn build(source: Translated, syntax: Syntax) -> Result<Self> {
        // The backtracking engine reads `\xe9` as a character, never as a byte.
        let high_digit = |rest: &str| {
            rest.trim_start_matches('{').starts_with(|digit: char| digit.to_digit(16) >= Some(8))
        };
        let names_bytes = !syntax.utf8 && source.text.split(r"\x").skip(1).any(high_digit);
        let is_possessive = ["++", "*+", "?+", "}+"].iter().any(|mark| source.text.contains(mark));
        if source.backtracks && names_bytes && is_possessive {
            return Err(too_hard("possessive repetition with bytes above 127"));
        }
        let engine = if source.backtracks && !names_bytes {
            let mut builder = fancy_regex::RegexBuilder::new(&source.text);
            builder.bytes_mode(if syntax.utf8 {
                BytesMode::UnicodeBytes
            } else {
                BytesMode::Ascii
            });
            builder
                .case_insensitive(syntax.ignore_case)
                .leftmost_longest(source.ambiguous)
                .backtrack_limit(usize::MAX);
            Engine::Backtracking(builder.build().map_err(too_hard)?)
        } else {
            Engine::Automaton {
                first: automaton(&source.text, syntax, MatchKind::LeftmostFirst)?,
                longest: OnceCell::new(),
            }
        };
        Ok(Self { engine, source, syntax })
    }

    pub fn group_count(&self) -> usize {
        self.source.groups
    }

    pub fn is_empty(&self) -> bool {
        self.source.text.is_empty()
    }

    pub fn has_word_boundary(&self) -> bool {
        [r"\b", r"\B", r"\<", r"\>"].iter().any(|boundary| self.source.text.contains(boundary))
    }

    pub fn backtracks(&self) -> bool {
        self.source.backtracks
    }

    /// In glibc an anchor matches beside a newline that the expression has taken.
    fn check_anchors(&self, text: &[u8]) -> Result {
        let is_odd = self.source.has_inner_anchor && text.contains(&b'\n');
        refuse_if(is_odd, "`^` or `$` in the middle of a regular expression, on several lines")
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        self.check_anchors(text)?;
        match &self.engine {
            Engine::Automaton { first, .. } => Ok(first.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(too_hard),
        }
    }

    /// Where some match on the first matching line ends, which is cheaper to learn than its extent.
    pub fn first_end(&self, text: &[u8]) -> Result<Option<usize>> {
        match &self.engine {
            Engine::Automaton { first, .. } => {
                Ok(first.search_half(&Input::new(text).earliest(true)).map(|end| end.offset()))
            }
            Engine::Backtracking(_) => Ok(self.find(text, 0)?.map(|found| found.end)),
        }
    }

    fn longest<'a>(&self, cell: &'a OnceCell<meta::Regex>) -> Result<&'a meta::Regex> {
        if let Some(built) = cell.get() {
            return Ok(built);
        }
        let built = automaton(&self.source.text, self.syntax, MatchKind::All)?;
        Ok(cell.get_or_init(|| built))
    }

    pub fn find(&self, text: &[u8], from: usize) -> Result<Option<Range<usize>>> {
        self.check_anchors(text)?;
        match &self.engine {
            Engine::Backtracking(_) => {
                Ok(self.groups(text, from)?.and_then(|groups| groups[0].clone()))
            }
            Engine::Automaton { first, longest } => {
                let Some(found) = first.search(&Input::new(text).range(from..)) else {
                    return Ok(None);
                };
                if !self.source.ambiguous {
                    return Ok(Some(found.range()));
                }
                let rest = Input::new(text).range(found.start()..).anchored(Anchored::Yes);
                let end = self.longest(longest)?.search_half(&rest);
                Ok(Some(found.start()..end.map_or(found.end(), |end| end.offset())))
            }
        }
    }

    /// The whole match comes first.
    pub fn groups(&self, text: &[u8], from: usize) -> Result<Option<Groups>> {
        match &self.engine {
            Engine::Backtracking(regex) => {
                let found = regex.captures_from_pos(text, from).map_err(too_hard)?;
                Ok(found.map(|found| {
                    (0..found.len())
                        .map(|index| found.get(index).map(|group| group.start()..group.end()))
                        .collect()
                }))
            }
            Engine::Automaton { first, longest } => {
                let Some(whole) = self.find(text, from)? else { return Ok(None) };
                let span = Input::new(text).range(whole.clone()).anchored(Anchored::Yes);
                let capture = |regex: &meta::Regex| {
                    let mut found = regex.create_captures();
                    regex.search_captures(&span, &mut found);
                    found.iter().map(|group| group.map(|group| group.range())).collect::<Groups>()
                };
                let groups = capture(first);
                Ok(Some(if groups.first() == Some(&Some(whole)) {
                    groups
                } else {
                    capture(self.longest(longest)?)
                }))
            }
        }
    }

    /// Replaces the matches whose number, counted from 1, is `wanted`. Returns how many were, and the new text.
    pub fn replace(
        &self,
        text: &[u8],
        wanted: std::ops::RangeInclusive<usize>,
        with_groups: bool,
        mut expand: impl FnMut(&[Option<Range<usize>>], &mut Vec<u8>),
    ) -> Result<(usize, Vec<u8>)> {
        let (mut result, mut copied, mut from) = (Vec::new(), 0, 0);
        let (mut seen, mut replaced, mut last_end) = (0, 0, None);
        while from <= text.len() && seen < *wanted.end() {
            let groups = if with_groups { self.groups(text, from)? } else { None };
            let whole = if with_groups {
                groups.as_ref().and_then(|groups| groups[0].clone())
            } else {
                self.find(text, from)?
            };
            let Some(whole) = whole else { break };
            if !whole.is_empty() || last_end != Some(whole.end) {
                seen += 1;
                if wanted.contains(&seen) {
                    result.extend_from_slice(&text[copied..whole.start]);
                    let length = result.len();
                    expand(groups.as_deref().unwrap_or(&[Some(whole.clone())]), &mut result);
                    // GNU's sed and awk go on by a byte after an empty match, and so cut characters in two.
                    let is_inside = self.syntax.utf8
                        && whole.is_empty()
                        && matches!(text.get(whole.start), Some(0x80..0xc0));
                    refuse_if(is_inside && result.len() > length, "an empty match in UTF-8 text")?;
                    (copied, replaced) = (whole.end, replaced + 1);
                }
            }
            last_end = Some(whole.end);
            from = whole.end + usize::from(whole.is_empty());
        }
        if replaced > 0 {
            result.extend_from_slice(&text[copied..]);
        }
        Ok((replaced, result))
    }
}
