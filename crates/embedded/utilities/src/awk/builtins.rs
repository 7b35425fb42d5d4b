//! The built-in functions.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::machine::{Flow, Machine, sorted};
use super::record::Splitter;
use super::redirect::shell;
use super::tree::{Expr, Special};
use super::value::{Array, Text, Value, index_key, sprintf};
use crate::context::{Result, refuse, refuse_if, show};
use crate::format::{change_case, chars, has_open_escape, leading_based};

/// `&` is the match, and with `numbered` so are `\0` to `\9`.
fn expand(
    mut template: &[u8],
    subject: &[u8],
    groups: &[Option<Range<usize>>],
    numbered: bool,
    out: &mut Vec<u8>,
) {
    let group =
        |index: u8| &subject[groups.get(usize::from(index)).cloned().flatten().unwrap_or_default()];
    while let Some(byte) = template.split_off_first() {
        match (byte, template.first()) {
            (b'&', _) => out.extend_from_slice(group(0)),
            (b'\\', Some(digit @ b'0'..=b'9')) if numbered => {
                out.extend_from_slice(group(digit - b'0'));
                template = &template[1..];
            }
            (b'\\', _) if !numbered && let Some(rest) = template.strip_prefix(br"\\\") => {
                out.extend(br"\\");
                template = rest;
            }
            // In `sub`, other backslashes count only before an `&`.
            (b'\\', _)
                if numbered || template.iter().take(3).find(|it| **it != b'\\') == Some(&b'&') =>
            {
                out.extend(template.split_off_first())
            }
            _ => out.push(*byte),
        }
    }
}

fn fill(array: &Array, values: Vec<Value>) -> Value {
    *array.borrow_mut() = (1..).map(index_key).zip(values).collect();
    Value::count(array.borrow().len())
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as f64
}

impl Machine<'_, '_> {
    fn length(&self, text: &[u8]) -> usize {
        if self.utf8 && !text.is_ascii() { chars(text, true).count() } else { text.len() }
    }

    fn array_argument(&mut self, expr: &Expr) -> Result<Array> {
        if let Expr::Variable(slot) = expr {
            self.array(*slot)
        } else {
            refuse("anything but a name where an array is needed")
        }
    }

    pub fn builtin(&mut self, name: &str, arguments: &[Expr]) -> Flow<Value> {
        match name {
            "split" => self.split(arguments),
            "sub" | "gsub" => self.substitute(arguments, name == "gsub"),
            "gensub" => self.gensub(arguments),
            "match" => self.locate(arguments),
            "asort" | "asorti" => self.sort(arguments, name == "asorti"),
            _ => {
                let takes_arrays = matches!(name, "length" | "isarray");
                let value = |it| if takes_arrays { self.argument(it) } else { self.eval(it) };
                let values = arguments.iter().map(value).collect::<Flow<Vec<_>>>()?;
                if name == "length" && matches!(values[..], [Value::Untyped]) {
                    // Reading the variable makes it a scalar, as gawk's `length` does.
                    self.eval(&arguments[0])?;
                }
                Ok(self.on_values(name, &values)?)
            }
        }
    }

    fn on_values(&mut self, name: &str, values: &[Value]) -> Result<Value> {
        let text = |machine: &Self, at: usize| machine.text(&values[at]);
        Ok(match (name, values) {
            ("length", []) => {
                let line = self.line();
                Value::count(self.length(&line))
            }
            ("length", [Value::Array(array)]) => Value::count(array.borrow().len()),
            ("length", _) => Value::count(self.length(&text(self, 0))),
            ("isarray", _) => Value::flag(matches!(values[0], Value::Array(_))),
            ("substr", _) => {
                let length = values.get(2).map_or(f64::INFINITY, Value::number);
                self.substring(&text(self, 0), values[1].number(), length)
            }
            ("index", _) => {
                let whole = text(self, 0);
                let found = memchr::memmem::find(&whole, &text(self, 1));
                Value::count(found.map_or(0, |at| self.length(&whole[..at]) + 1))
            }
            ("sprintf", [_, rest @ ..]) => {
                let format = self.special(Special::Convfmt);
                Value::text(&sprintf(&text(self, 0), rest, format, self.utf8)?)
            }
            ("tolower" | "toupper", _) => {
                Value::text(&change_case(&text(self, 0), name == "toupper", self.utf8))
            }
            ("close", _) => Value::Number(self.close(&text(self, 0))?.into()),
            ("fflush", _) => {
                let name = values.first().map(|name| self.text(name)).unwrap_or_default();
                let is_standard = matches!(&*name, b"" | b"/dev/stdout" | b"/dev/stderr");
                self.flush()?;
                Value::Number(if is_standard || self.sinks.contains_key(&name) {
                    0.0
                } else {
                    -1.0
                })
            }
            ("system", _) => {
                self.require_same_environment()?;
                self.flush()?;
                Value::Number(self.cx.spawn(&shell(&[&text(self, 0)]))?.into())
            }
            ("strtonum", _) => {
                let based = leading_based(&text(self, 0)).filter(|_| values[0].numeric().is_none());
                Value::Number(based.map_or(values[0].number(), |it| it.0))
            }
            ("strftime", _) => {
                let layout = values.first().map_or("%a %b %e %T %Z %Y".into(), |layout| {
                    show(&self.text(layout)).into_owned()
                });
                let is_dates_own = |rest: &str| {
                    rest.trim_start_matches(|flag: char| flag.is_numeric() || "_-^#".contains(flag))
                        .starts_with([':', 'N', 'q'])
                };
                refuse_if(layout.split('%').skip(1).any(is_dates_own), "this format in strftime")?;
                self.require_same_environment()?;
                let seconds = values.get(1).map_or_else(now, Value::number);
                refuse_if(!(0.0..1e12).contains(&seconds), "a time that far away")?;
                let time = UNIX_EPOCH + Duration::from_secs(seconds as u64);
                let date = match values.get(2).is_some_and(Value::is_true) {
                    true => crate::time::format_utc(time, &layout, "GMT"),
                    false => crate::time::format(self.cx, time, &layout),
                };
                Value::text(date?.as_bytes())
            }
            ("mktime", _) => {
                self.require_same_environment().and(crate::time::require_utc(self.cx))?;
                let written = show(&text(self, 0)).into_owned();
                let is_plain = written.split_whitespace().count() == 6 && !written.ends_with("60");
                let parsed = chrono::NaiveDateTime::parse_from_str(&written, "%Y %m %d %H %M %S");
                let (Ok(time), true) = (parsed, is_plain) else {
                    return refuse(format!("the date '{written}'"));
                };
                Value::Number(time.and_utc().timestamp() as f64)
            }
            _ => Value::Number(
                self.on_numbers(name, &values.iter().map(Value::number).collect::<Vec<_>>())?,
            ),
        })
    }

    fn on_numbers(&mut self, name: &str, numbers: &[f64]) -> Result<f64> {
        let bits = |combine: fn(u128, u128) -> u128| {
            let value = numbers.iter().map(|&it| it as u128).reduce(combine).unwrap_or(0) as f64;
            let is_small = numbers.iter().chain([&value]).all(|it| (0.0..9e15).contains(it));
            let is_far = name.ends_with("shift") && numbers[1] >= 64.0;
            refuse_if(is_far || !is_small, "bits of negative or huge numbers").map(|()| value)
        };
        Ok(match name {
            "int" => numbers[0].trunc(),
            "sqrt" => numbers[0].sqrt(),
            "exp" => numbers[0].exp(),
            "log" => numbers[0].ln(),
            "sin" => numbers[0].sin(),
            "cos" => numbers[0].cos(),
            "atan2" => numbers[0].atan2(numbers[1]),
            "and" => bits(|left, right| left & right)?,
            "or" => bits(|left, right| left | right)?,
            "xor" => bits(|left, right| left ^ right)?,
            "lshift" => bits(|value, count| value.unbounded_shl(count as u32))?,
            "rshift" => bits(|value, count| value.unbounded_shr(count as u32))?,
            "systime" => now(),
            "srand" => {
                let seed = numbers.first().copied().unwrap_or_else(now).trunc();
                refuse_if(!(-9e18..9e18).contains(&seed), "a seed beyond 64 bits")?;
                self.random = seed as u64;
                std::mem::replace(&mut self.seed, seed)
            }
            _ => {
                self.random = self.random.wrapping_add(1);
                let hashed = std::hash::BuildHasher::hash_one(
                    &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(),
                    (self.seed.to_bits(), self.random),
                );
                (hashed >> 11) as f64 / (1_u64 << 53) as f64
            }
        })
    }

    fn substring(&self, text: &[u8], start: f64, length: f64) -> Value {
        let (skip, length) = ((start as usize).saturating_sub(1), length as usize);
        if self.utf8 && !text.is_ascii() {
            return Value::text(
                &chars(text, true).skip(skip).take(length).collect::<Vec<_>>().concat(),
            );
        }
        let rest = text.get(skip..).unwrap_or_default();
        Value::text(&rest[..length.min(rest.len())])
    }

    fn split(&mut self, arguments: &[Expr]) -> Flow<Value> {
        let text = self.eval_text(&arguments[0])?;
        let splitter = match arguments.get(2) {
            None => self.splitter(self.text(self.special(Special::Fs)))?,
            Some(Expr::Regex(pattern)) if pattern.is_empty() => Splitter::Characters,
            Some(Expr::Regex(pattern)) => Splitter::Between(pattern.clone()),
            Some(separator) => {
                self.eval_text(separator).and_then(|separator| Ok(self.splitter(separator)?))?
            }
        };
        let mut parts = Vec::new();
        splitter.split(&text, self.utf8, |span| parts.push(Value::input(&text[span])))?;
        // gawk then trims the text as it does a paragraph.
        let is_trimmed = matches!(splitter, Splitter::Between(_))
            && self.text(self.special(Special::Rs)).is_empty()
            && (text.first().is_some_and(u8::is_ascii_whitespace)
                || parts.last().is_some_and(|last| self.text(last).is_empty()));
        refuse_if(is_trimmed, "a split with an empty end or a blank start, while RS is empty")?;
        Ok(fill(&self.array_argument(&arguments[1])?, parts))
    }

    fn substitute(&mut self, arguments: &[Expr], every: bool) -> Flow<Value> {
        let (regex, template) = (self.regex(&arguments[0])?, self.eval_text(&arguments[1])?);
        let place = self.target(arguments.get(2))?;
        let subject = self.load(&place).map(|value| self.text(&value))?;
        let which = 1..=if every { usize::MAX } else { 1 };
        let (count, text) = regex.replace(&subject, which, false, |groups, out| {
            expand(&template, &subject, groups, false, out)
        })?;
        if count > 0 {
            self.store(place, Value::text(&text))?;
        }
        Ok(Value::count(count))
    }

    fn gensub(&mut self, arguments: &[Expr]) -> Flow<Value> {
        let (regex, template, how) =
            (self.regex(&arguments[0])?, self.eval_text(&arguments[1])?, self.eval(&arguments[2])?);
        let original = match arguments.get(3) {
            Some(subject) => self.eval(subject)?,
            None => self.field(0)?,
        };
        let subject = self.text(&original);
        let first = (how.number() as usize).max(1);
        let is_global = matches!(self.text(&how).first(), Some(b'g' | b'G'));
        refuse_if(!is_global && how.number() < 1.0, "gensub with a count below 1")?;
        refuse_if(has_open_escape(&template), "a replacement that ends in a backslash")?;
        // gawk counts empty matches in a way of its own.
        let mut from = 0;
        while !is_global
            && first > 1
            && let Some(found) = regex.find(&subject, from)?
        {
            refuse_if(found.is_empty(), "gensub of a later match where some are empty")?;
            from = found.end;
        }
        let which = first..=if is_global { usize::MAX } else { first };
        let (count, text) = regex.replace(&subject, which, true, |groups, out| {
            expand(&template, &subject, groups, true, out)
        })?;
        let is_computed = matches!(original, Value::Number(_)) || arguments.len() == 3;
        let is_zero = is_computed && original.numeric() == Some(0.0);
        refuse_if(is_zero && count == 0, "gensub of the number 0")?;
        Ok(match original.numeric() {
            _ if count > 0 => Value::text(&text),
            // Zero is false as a number, and true as text.
            Some(0.0) if !regex.is_match(&subject)? => original,
            Some(_) => Value::Unsure(subject),
            None => Value::Text(subject),
        })
    }

    fn locate(&mut self, arguments: &[Expr]) -> Flow<Value> {
        let (subject, regex) = (self.eval_text(&arguments[0])?, self.regex(&arguments[1])?);
        let extent = |machine: &Self, span: &Range<usize>| {
            let [before, length] =
                [&subject[..span.start], &subject[span.clone()]].map(|it| machine.length(it));
            // gawk then counts bytes.
            refuse_if(
                length == 0 && before != span.start,
                "an empty match after text that is not ASCII",
            )
            .map(|()| [before + 1, length].map(Value::count))
        };
        let [start, length] = regex
            .find(&subject, 0)?
            .map_or(Ok([0.0, -1.0].map(Value::Number)), |span| extent(self, &span))?;
        self.globals[Special::Rstart as usize] = start.clone();
        self.globals[Special::Rlength as usize] = length;
        if let Some(array) = arguments.get(2) {
            let (array, separator) =
                (self.array_argument(array)?, self.text(self.special(Special::Subsep)));
            let mut array = array.borrow_mut();
            array.clear();
            for (index, span) in regex.groups(&subject, 0)?.into_iter().flatten().enumerate() {
                let Some(span) = span else { continue };
                let keys = ["start", "length"].map(|part| {
                    Text::from([&*index_key(index), &separator, part.as_bytes()].concat())
                });
                array.extend(keys.into_iter().zip(extent(self, &span)?));
                array.insert(index_key(index), Value::input(&subject[span]));
            }
        }
        Ok(start)
    }

    fn sort(&mut self, arguments: &[Expr], keys: bool) -> Flow<Value> {
        let order = arguments.get(2).map(|order| self.eval_text(order)).transpose()?;
        let order =
            order.as_deref().unwrap_or(if keys { b"@ind_str_asc" } else { b"@val_type_asc" });
        let entries = sorted(&self.array_argument(&arguments[0])?, order, keys)?;
        let values = entries
            .into_iter()
            .map(|(key, value)| if keys { Value::Text(key) } else { value })
            .collect();
        Ok(fill(&self.array_argument(arguments.get(1).unwrap_or(&arguments[0]))?, values))
    }
}
