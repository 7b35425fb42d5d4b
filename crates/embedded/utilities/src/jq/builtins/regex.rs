//! Builtins that search with a regular expression.

use std::cell::RefCell;
use std::collections::HashMap;
use std::iter::zip;
use std::mem::{replace, take};
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::Regex;

use super::oniguruma;
use crate::jq::escape::refuse;
use crate::jq::operators::add;
use crate::jq::value::{Result, Text, Value, fail};

const MAX_CACHED: usize = 256;

/// The pattern, the flags, and whether the text ends in a newline.
type Key = (Text, Text, bool);

thread_local! {
    /// A filter usually applies the same few to every input.
    static COMPILED: RefCell<HashMap<Key, Rc<Regex>>> = RefCell::default();
}

/// The bytes of each group that took part in a match.
type Groups = Vec<Option<Range<usize>>>;

struct Search<'v> {
    text: &'v str,
    regex: Rc<Regex>,
    is_global: bool,
}

natives! {
    "test" => |input, pattern, flags| {
        let search = Search::new(&input, pattern, flags)?;
        Ok(search.regex.is_match(search.text).unwrap_or_else(give_up).into())
    },
    "_spans" => |input, pattern, flags| Ok(Search::new(&input, pattern, flags)?.spans()),
    "_pieces" => |input, pattern, flags| Ok(Search::new(&input, pattern, flags)?.pieces()),
    // A replacement with several outputs gives as many results: the first uses each match's first output, and so on.
    "_spliced" => |_input, gaps, outputs| {
        let (gaps, mut results) = (gaps.items().unwrap_or_default(), Vec::new());
        for (gap, outputs) in gaps.iter().zip(outputs.items().unwrap_or_default().iter().filter_map(Value::items)) {
            results.resize(results.len().max(outputs.len()), Value::Null);
            for (result, output) in results.iter_mut().zip(outputs) {
                *result = add(take(result), add(gap.clone(), output.clone())?)?;
            }
        }
        results.into_iter().map(|result| add(result, gaps[gaps.len() - 1].clone())).collect()
    },
}

fn compile(key: Key) -> Result<Rc<Regex>> {
    let regex = Rc::new(oniguruma::compile(&key.0, &key.1, key.2)?);
    let mut all = Some(COMPILED.take()).filter(|all| all.len() < MAX_CACHED).unwrap_or_default();
    all.insert(key, regex.clone());
    COMPILED.set(all);
    Ok(regex)
}

fn give_up<T>(_: fancy_regex::Error) -> T {
    refuse("a regular expression that backtracks this much")
}

impl<'v> Search<'v> {
    fn new(input: &'v Value, pattern: Value, flags: Value) -> Result<Self> {
        let no_text = || input.fail("cannot be matched, as it is not a string");
        let text = input.text().map_or_else(no_text, Ok)?;
        let Value::String(pattern) = pattern else { return pattern.fail("is not a string") };
        let flags = if flags == Value::Null { "".into() } else { flags };
        let Value::String(flags) = flags else { return flags.fail("is not a string") };
        if !flags.chars().all(|flag| "gixnpslm".contains(flag)) {
            return fail(format_args!("{flags} is not a valid modifier string"));
        }
        oniguruma::check_letters(text, &pattern, &flags);
        // A newline at the end needs the slower engine, so that is asked for only where it can matter.
        let (is_global, key) = (flags.contains('g'), (pattern, flags, text.ends_with('\n')));
        let known = COMPILED.with_borrow(|all| all.get(&key).cloned());
        let regex = known.map_or_else(|| compile(key), Ok)?;
        Ok(Self { text, regex, is_global })
    }

    /// Unlike the regex crate's iterators, jq finds an empty match right after another match.
    fn matches(&self) -> Vec<Groups> {
        let (mut found, mut from) = (Vec::new(), 0);
        let find = |from| self.regex.captures_from_pos(self.text, from).unwrap_or_else(give_up);
        while from <= self.text.len() && (self.is_global || found.is_empty()) {
            if !self.text.is_char_boundary(from) {
                // jq goes on from the middle of the character.
                refuse("an empty match before a character that is not ASCII");
            }
            let Some(groups) = find(from) else { break };
            let whole = groups.get(0).map_or(from..from, |it| it.range());
            from = whole.end + usize::from(whole.is_empty());
            // In an empty match, jq empties even the groups that looked around.
            let span = |own: Range<usize>| if whole.is_empty() { whole.clone() } else { own };
            found.push(groups.iter().map(|group| group.map(|it| span(it.range()))).collect());
        }
        found
    }

    /// The text before, between and after the matches, and for each match an object of its named groups.
    fn pieces(&self) -> Value {
        let (mut gaps, mut named, mut from) = (Vec::<Value>::new(), Vec::new(), 0);
        for groups in self.matches() {
            let whole = groups[0].clone().unwrap_or_default();
            gaps.push(self.text[replace(&mut from, whole.end)..whole.start].into());
            let all = self.regex.capture_names().zip(groups);
            named.push(Value::object(all.filter_map(|(name, it)| Some((name?, self.part(it))))));
        }
        gaps.push(self.text[from..].into());
        vec![gaps.into(), named.into()].into()
    }

    fn part(&self, span: Option<Range<usize>>) -> Value {
        span.map_or(Value::Null, |span| self.text[span].into())
    }

    /// For each match, each group's offset in characters, text and name. The first is the whole match.
    fn spans(&self) -> Value {
        let starts: Vec<_> = self.text.char_indices().map(|(at, _)| at).collect();
        let group = |(span, name): (Option<Range<usize>>, Option<&str>)| {
            let offset =
                span.as_ref().map_or(-1.0, |it| starts.partition_point(|at| *at < it.start) as f64);
            Value::from(vec![offset.into(), self.part(span), name.map_or(Value::Null, Value::from)])
        };
        let groups =
            |all: Groups| Value::from_iter(zip(all, self.regex.capture_names()).map(group));
        self.matches().into_iter().map(groups).collect()
    }
}
