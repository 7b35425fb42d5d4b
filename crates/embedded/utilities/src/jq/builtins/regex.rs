//! Regular expressions, in the dialect of Oniguruma that jq uses.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Regex, RegexBuilder};

use super::Builtin;
use crate::jq::value::{Error, Result, Value, fail};

const MAX_CACHED: usize = 256;

thread_local! {
    /// By pattern and flags. A filter usually applies the same few to every input.
    static COMPILED: RefCell<HashMap<(String, String), Rc<Regex>>> = RefCell::default();
}

/// The bytes of each group that took part in a match.
type Groups = Vec<Option<Range<usize>>>;

struct Search<'v> {
    text: &'v str,
    regex: Rc<Regex>,
    is_global: bool,
}

pub fn all() -> Vec<Builtin> {
    builtins! {
        "test" => |input, pattern, flags| {
            let search = Search::new(&input, &pattern, &flags)?;
            search.regex.is_match(search.text).map(Value::from).map_err(Error::str)
        },
        "_matches" => |input, pattern, flags| Search::new(&input, &pattern, &flags)?.described(),
        "_gaps" => |input, pattern, flags| Search::new(&input, &pattern, &flags)?.gaps(),
    }
}

/// Oniguruma's `$` also matches before a line end that ends the text.
fn with_lenient_ends(pattern: &str) -> String {
    let (mut out, mut is_escaped, mut in_class) = (String::new(), false, false);
    for letter in pattern.chars() {
        match letter {
            '$' if !is_escaped && !in_class => out += r"(?:$|(?=\n\z))",
            _ => out.push(letter),
        }
        if !is_escaped && matches!(letter, '[' | ']') {
            in_class = letter == '[';
        }
        is_escaped = !is_escaped && letter == '\\';
    }
    out
}

fn compile(pattern: &str, flags: &str) -> Result<Regex> {
    if !flags.chars().all(|flag| "gixnpslm".contains(flag)) {
        return fail(format_args!("{flags} is not a valid modifier string"));
    }
    RegexBuilder::new(pattern)
        .oniguruma_mode(true)
        .case_insensitive(flags.contains('i'))
        .ignore_whitespace(flags.contains('x'))
        .dot_matches_new_line(flags.contains(['p', 'm']))
        .find_not_empty(flags.contains('n'))
        .leftmost_longest(flags.contains('l'))
        .backtrack_limit(usize::MAX)
        .build()
        .or_else(|error| fail(format_args!("Regex failure: {error}")))
}

impl<'v> Search<'v> {
    fn new(input: &'v Value, pattern: &Value, flags: &Value) -> Result<Self> {
        let Some(text) = input.text() else {
            return input.fail("cannot be matched, as it is not a string");
        };
        let Some(pattern) = pattern.text() else { return pattern.fail("is not a string") };
        let flags = match flags {
            Value::Null => "",
            Value::String(flags) => flags,
            _ => return flags.fail("is not a string"),
        };
        // Looking ahead needs the slower engine, so it is asked for only where it can matter.
        let pattern =
            if text.ends_with('\n') { with_lenient_ends(pattern) } else { pattern.into() };
        let key = (pattern, flags.to_owned());
        let regex = COMPILED.with_borrow_mut(|compiled| -> Result<_> {
            if let Some(regex) = compiled.get(&key) {
                return Ok(regex.clone());
            }
            if compiled.len() == MAX_CACHED {
                compiled.clear();
            }
            let regex = Rc::new(compile(&key.0, &key.1)?);
            compiled.insert(key, regex.clone());
            Ok(regex)
        })?;
        Ok(Self { text, regex, is_global: flags.contains('g') })
    }

    /// Unlike the regex crate's iterators, jq finds an empty match right after another match.
    fn matches(&self) -> Result<Vec<(Range<usize>, Groups)>> {
        let (mut found, mut from) = (Vec::new(), 0);
        while let Some(groups) =
            self.regex.captures_from_pos(self.text, from).map_err(Error::str)?
        {
            let mut spans = groups.iter().map(|group| group.map(|group| group.range()));
            let whole = spans.next().flatten().unwrap_or_default();
            let (end, is_empty) = (whole.end, whole.is_empty());
            found.push((whole, spans.collect()));
            if !self.is_global || (is_empty && end == self.text.len()) {
                break;
            }
            from = self.text.ceil_char_boundary(end + usize::from(is_empty));
        }
        Ok(found)
    }

    /// The text before, between and after the matches.
    fn gaps(&self) -> Result {
        let (mut gaps, mut from) = (Vec::<Value>::new(), 0);
        for (whole, _) in self.matches()? {
            gaps.push(self.text.get(from..whole.start).unwrap_or_default().into());
            from = whole.end;
        }
        gaps.push(self.text[from..].into());
        Ok(gaps.into())
    }

    /// The objects of `match`, which count in characters.
    fn described(&self) -> Result {
        let starts: Vec<_> = self.text.char_indices().map(|(at, _)| at).collect();
        let fields = |span: Option<Range<usize>>| -> Vec<(&str, Value)> {
            let Some(span) = span else {
                return vec![
                    ("offset", (-1_i64).into()),
                    ("string", Value::Null),
                    ("length", 0_i64.into()),
                ];
            };
            let [start, end] =
                [span.start, span.end].map(|at| starts.partition_point(|start| *start < at));
            vec![
                ("offset", start.into()),
                ("length", (end - start).into()),
                ("string", self.text[span].into()),
            ]
        };
        let described = self.matches()?.into_iter().map(|(whole, groups)| {
            let captures =
                groups.into_iter().zip(self.regex.capture_names().skip(1)).map(|(span, name)| {
                    Value::object(
                        fields(span)
                            .into_iter()
                            .chain([("name", name.map_or(Value::Null, Value::from))]),
                    )
                });
            Value::object(fields(Some(whole)).into_iter().chain([("captures", captures.collect())]))
        });
        Ok(described.collect())
    }
}
