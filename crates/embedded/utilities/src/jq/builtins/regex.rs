//! Builtins that search with a regular expression.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::Regex;

use super::oniguruma;
use crate::jq::escape::refuse;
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
    "_matches" => |input, pattern, flags| Ok(Search::new(&input, pattern, flags)?.described()),
    "_pieces" => |input, pattern, flags| Ok(Search::new(&input, pattern, flags)?.pieces()),
    // A replacement with several outputs gives as many results: the first uses each match's first output, and so on.
    "_spliced" => |_input, gaps, outputs| {
        let (gaps, mut results) = (gaps.items().unwrap_or_default(), Vec::new());
        for (gap, outputs) in gaps.iter().zip(outputs.items().unwrap_or_default().iter().filter_map(Value::items)) {
            results.resize(results.len().max(outputs.len()), Value::Null);
            for (result, output) in results.iter_mut().zip(outputs) {
                *result = (std::mem::take(result) + (gap.clone() + output.clone())?)?;
            }
        }
        results.into_iter().map(|result| result + gaps[gaps.len() - 1].clone()).collect()
    },
}

fn give_up<T>(_: fancy_regex::Error) -> T {
    refuse("a regular expression that backtracks this much")
}

impl<'v> Search<'v> {
    fn new(input: &'v Value, pattern: Value, flags: Value) -> Result<Self> {
        let Some(text) = input.text() else {
            return input.fail("cannot be matched, as it is not a string");
        };
        let Value::String(pattern) = pattern else { return pattern.fail("is not a string") };
        let flags = match flags {
            Value::Null => Text::default(),
            Value::String(flags) if flags.chars().all(|flag| "gixnpslm".contains(flag)) => flags,
            Value::String(flags) => {
                return fail(format_args!("{flags} is not a valid modifier string"));
            }
            _ => return flags.fail("is not a string"),
        };
        oniguruma::check_letters(text, &pattern, &flags);
        // A newline at the end needs the slower engine, so that is asked for only where it can matter.
        let (is_global, key) = (flags.contains('g'), (pattern, flags, text.ends_with('\n')));
        let regex = COMPILED.with_borrow_mut(|compiled| -> Result<_> {
            if let Some(regex) = compiled.get(&key) {
                return Ok(regex.clone());
            }
            if compiled.len() == MAX_CACHED {
                compiled.clear();
            }
            let regex = Rc::new(oniguruma::compile(&key.0, &key.1, key.2)?);
            compiled.insert(key, regex.clone());
            Ok(regex)
        })?;
        Ok(Self { text, regex, is_global })
    }

    /// Unlike the regex crate's iterators, jq finds an empty match right after another match.
    fn matches(&self) -> Vec<(Range<usize>, Groups)> {
        let (mut found, mut from) = (Vec::new(), 0);
        while let Some(groups) =
            self.regex.captures_from_pos(self.text, from).unwrap_or_else(give_up)
        {
            let mut spans = groups.iter().map(|group| group.map(|group| group.range()));
            let whole = spans.next().flatten().unwrap_or_default();
            from = whole.end + usize::from(whole.is_empty());
            found.push((whole, spans.collect()));
            if !self.is_global || from > self.text.len() {
                break;
            } else if !self.text.is_char_boundary(from) {
                // jq goes on from the middle of the character.
                refuse("an empty match before a character that is not ASCII");
            }
        }
        found
    }

    /// The text before, between and after the matches, and for each match an object of its named groups.
    fn pieces(&self) -> Value {
        let (mut gaps, mut named, mut from) = (Vec::<Value>::new(), Vec::new(), 0);
        for (whole, groups) in self.matches() {
            gaps.push(self.text[from..whole.start].into());
            from = whole.end;
            let texts = groups
                .into_iter()
                .map(|span| span.map_or(Value::Null, |span| self.text[span].into()));
            let names = self.regex.capture_names().skip(1);
            named.push(Value::object(
                names.zip(texts).filter_map(|(name, text)| Some((name?, text))),
            ));
        }
        gaps.push(self.text[from..].into());
        vec![gaps.into(), named.into()].into()
    }

    /// The objects of `match`, which count in characters.
    fn described(&self) -> Value {
        let starts: Vec<_> = self.text.char_indices().map(|(at, _)| at).collect();
        let object = |span: Option<Range<usize>>, last: (&str, Value)| {
            let place = |at| starts.partition_point(|start| *start < at) as f64;
            let (start, end) =
                span.as_ref().map_or((-1.0, -1.0), |span| (place(span.start), place(span.end)));
            let text = span.map_or(Value::Null, |span| self.text[span].into());
            let mut fields = [
                ("offset", start.into()),
                ("length", (end - start).into()),
                ("string", text),
                last,
            ];
            // jq lists the fields of an empty group in another order.
            if start == end && fields[3].0 == "name" {
                fields.swap(1, 2);
            }
            Value::object(fields)
        };
        let described = self.matches().into_iter().map(|(whole, groups)| {
            let names = self
                .regex
                .capture_names()
                .skip(1)
                .map(|name| name.map_or(Value::Null, Value::from));
            let captures =
                groups.into_iter().zip(names).map(|(span, name)| object(span, ("name", name)));
            object(Some(whole), ("captures", captures.collect()))
        });
        described.collect()
    }
}
