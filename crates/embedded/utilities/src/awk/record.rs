//! Reading records and splitting them into fields.

use std::ops::Range;
use std::rc::Rc;

use super::lexer::{self, Token, is_name_byte, unescape};
use super::machine::Machine;
use super::tree::{Slot, Special};
use super::value::{Text, Value, index_key, sprintf};
use crate::context::{Result, invalid, invalid_if, reason, refuse, refuse_if, show};
use crate::format::{char_len, chars, has_open_escape};
use crate::pattern::Pattern;
use crate::streams::{Input, chomp};

#[derive(Clone, Default)]
pub enum Splitter {
    #[default]
    Blanks,
    Characters,
    Byte(u8),
    Between(Rc<Pattern>),
    Matches(Rc<Pattern>),
}

impl Splitter {
    pub fn split(&self, text: &[u8], utf8: bool, mut emit: impl FnMut(Range<usize>)) -> Result {
        let mut start = 0;
        let mut emit_until = |end: usize, next: usize, keeps_empty: bool| {
            if keeps_empty || start < end {
                emit(start..end);
            }
            start = next;
        };
        match self {
            _ if text.is_empty() => return Ok(()),
            Self::Blanks => memchr::memchr3_iter(b' ', b'\t', b'\n', text)
                .for_each(|at| emit_until(at, at + 1, false)),
            Self::Byte(byte) => {
                memchr::memchr_iter(*byte, text).for_each(|at| emit_until(at, at + 1, true))
            }
            Self::Characters => {
                let mut end = 0;
                for one in chars(text, utf8) {
                    end += one.len();
                    emit_until(end, end, false);
                }
            }
            Self::Between(pattern) => {
                // gawk searches each time as if the text began there.
                refuse_if(pattern.has_word_boundary(), "a word boundary in a separator")?;
                let mut from = 0;
                while from < text.len()
                    && let Some(found) = pattern.find(text, from)?
                {
                    from = found.end
                        + if found.is_empty() { char_len(&text[found.end..], utf8) } else { 0 };
                    if !found.is_empty() {
                        emit_until(found.start, found.end, true);
                    }
                }
            }
            Self::Matches(pattern) => {
                return pattern
                    .replace(text, 1..=usize::MAX, false, |groups, _| {
                        emit(groups[0].clone().unwrap_or_default())
                    })
                    .map(drop);
            }
        }
        emit_until(text.len(), text.len(), matches!(self, Self::Byte(_) | Self::Between(_)));
        Ok(())
    }
}

enum Field {
    Span(Range<usize>),
    Assigned(Value),
}

#[derive(Default)]
pub struct Record {
    text: Text,
    /// Whether it compares as a number if it looks like one.
    is_input: bool,
    /// Assigned from an unset variable, and so equal to both 0 and "".
    is_unset: bool,
    fields: Vec<Field>,
    state: State,
    splitter: Splitter,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Unsplit,
    Split,
    /// `text` is out of date.
    Edited,
}

impl Record {
    pub fn set(&mut self, text: Text, is_input: bool) {
        (self.text, self.is_input, self.state) = (text, is_input, State::Unsplit);
        self.is_unset = false;
    }
}

pub enum Reader<'a> {
    Stream(Input<'a>),
    /// A command's output, or an input whose separator is a regular expression; how much is used; its status.
    Whole(Vec<u8>, usize, i32),
}

impl<'a> Machine<'a, '_> {
    pub fn field_count(&mut self) -> Result<usize> {
        let Record { text, fields, state, splitter, .. } = &mut self.record;
        if *state == State::Unsplit {
            fields.clear();
            splitter.split(text, self.utf8, |span| fields.push(Field::Span(span)))?;
            *state = State::Split;
        }
        Ok(fields.len())
    }

    pub fn line(&mut self) -> Text {
        if self.record.state == State::Edited {
            let (separator, mut line) = (self.text(self.special(Special::Ofs)), Vec::new());
            for (index, field) in self.record.fields.iter_mut().enumerate() {
                line.extend_from_slice(if index > 0 { &separator } else { b"" });
                match field {
                    Field::Assigned(value) => line.extend_from_slice(
                        &value.to_text(&self.globals[Special::Convfmt as usize]),
                    ),
                    Field::Span(span) => {
                        line.extend_from_slice(&self.record.text[span.clone()]);
                        *span = line.len() - span.len()..line.len();
                    }
                }
            }
            (self.record.text, self.record.state) = (line.into(), State::Split);
        }
        Rc::clone(&self.record.text)
    }

    pub fn field(&mut self, index: usize) -> Result<Value> {
        if index == 0 && self.record.is_unset && self.record.is_input {
            return Ok(Value::Unset);
        } else if index == 0 {
            return Ok(if self.record.is_input { Value::Input } else { Value::Text }(self.line()));
        }
        self.field_count()?;
        Ok(match self.record.fields.get(index - 1) {
            Some(Field::Span(span)) => Value::input(&self.record.text[span.clone()]),
            Some(Field::Assigned(value)) => value.clone(),
            None => Value::Input(Text::default()),
        })
    }

    pub fn set_field(&mut self, index: usize, value: Value) -> Result {
        let is_infinite = matches!(value, Value::Number(number) if !number.is_finite());
        refuse_if(is_infinite, "infinity or NaN in a field")?;
        // gawk would from then on print the number as CONVFMT has it.
        let is_fraction = matches!(value, Value::Number(number) if number.fract() != 0.0);
        let formats_differ =
            || self.text(self.special(Special::Convfmt)) != self.text(self.special(Special::Ofmt));
        refuse_if(
            index == 0 && is_fraction && formats_differ(),
            "a fraction in $0 while CONVFMT and OFMT differ",
        )?;
        if index == 0 {
            self.record.set(self.text(&value), !matches!(value, Value::Text(_)));
            self.record.is_unset = matches!(value, Value::Unset);
            return Ok(());
        }
        let count = self.field_count()?.max(index);
        self.resize_fields(count)?;
        (self.record.is_input, self.record.state) = (false, State::Edited);
        self.record.fields[index - 1] = Field::Assigned(value);
        Ok(())
    }

    pub fn resize_fields(&mut self, count: usize) -> Result {
        if self.record.fields.try_reserve(count.saturating_sub(self.record.fields.len())).is_err() {
            return refuse("so many fields");
        }
        self.record.fields.resize_with(count, || Field::Span(0..0));
        Ok(())
    }

    pub fn splitter(&mut self, separator: Text) -> Result<Splitter> {
        Ok(match *separator {
            [] => Splitter::Characters,
            [b' '] => Splitter::Blanks,
            [byte] => Splitter::Byte(byte),
            _ => Splitter::Between(self.compile(separator)?),
        })
    }

    pub fn set_global(&mut self, at: usize, value: Value) -> Result {
        let is = |special: Special| at == special as usize;
        let splits = is(Special::Fs) || is(Special::Rs) || is(Special::Fpat);
        let is_in_paragraphs = is(Special::Rs)
            && self.input.is_some()
            && self.text(self.special(Special::Rs)).is_empty();
        refuse_if(
            is_in_paragraphs && !self.text(&value).is_empty(),
            "changing an empty RS while a file is read",
        )?;
        refuse_if(is(Special::Fpat) && self.text(&value).is_empty(), "an empty FPAT")?;
        let counts = is(Special::Nf) || is(Special::Nr) || is(Special::Fnr);
        let is_fraction = counts && value.number().fract() != 0.0;
        let is_text = is(Special::Nf) && value.numeric().is_none();
        refuse_if(is_text || is_fraction, "an NF or NR that is not a whole number")?;
        if is(Special::Convfmt) || is(Special::Ofmt) {
            let sample = sprintf(&self.text(&value), &[Value::Number(0.5)], &Value::Unset, false);
            refuse_if(sample.is_err(), "this CONVFMT or OFMT")?;
        }
        // The current record keeps the separators that it had.
        if splits || is(Special::Nf) {
            self.field_count()?;
        } else if is(Special::Ofs) {
            self.line();
        }
        if is(Special::Nf) {
            invalid_if(value.number() <= -1.0, "NF set to negative value")?;
            self.resize_fields(value.number() as usize)?;
            (self.record.is_input, self.record.state) = (false, State::Edited);
        } else if is(Special::Fs) {
            self.globals[Special::Fpat as usize] = Value::Unset;
        }
        self.globals[at] = value;
        if splits {
            let [fields, records, contents] = [Special::Fs, Special::Rs, Special::Fpat]
                .map(|special| self.text(self.special(special)));
            self.record.splitter = match *fields {
                _ if !contents.is_empty() => Splitter::Matches(self.compile(contents)?),
                [byte] if records.is_empty() && byte != b' ' => {
                    self.splitter(format!("[\\x{byte:02x}\n]").as_bytes().into())?
                }
                _ => self.splitter(fields)?,
            };
        }
        Ok(())
    }

    /// Whether the word is an assignment such as `n=1`.
    pub fn assign_argument(&mut self, word: &[u8]) -> Result<bool> {
        let (name, rest) = word.split_at(word.iter().take_while(|byte| is_name_byte(byte)).count());
        let Some(value) = rest
            .strip_prefix(b"=")
            .filter(|_| name.first().is_some_and(|first| !first.is_ascii_digit()))
        else {
            return Ok(false);
        };
        let is_free = matches!(lexer::word(&show(name), false)?, Token::Name(_))
            && !self.program.function_names.iter().any(|known| known.as_bytes() == name);
        refuse_if(!is_free, "an assignment to a keyword or a function")?;
        refuse_if(has_open_escape(value), "an assignment that ends in a backslash")?;
        refuse_if(value.starts_with(b"@/"), "gawk's @")?;
        if let Some(at) = self.program.globals.iter().position(|known| known.as_bytes() == name) {
            self.set_variable(Slot::Global(at), Value::input(&unescape(value)))?;
        }
        Ok(true)
    }

    pub fn next_record(&mut self) -> Result<Option<Text>> {
        while self.input.is_some() || self.open_next()? {
            let Some(mut reader) = self.input.take() else { break };
            if let Some(text) = self.read(&mut reader)? {
                self.input = Some(reader);
                for counter in [Special::Nr, Special::Fnr] {
                    self.globals[counter as usize] =
                        Value::Number(self.special(counter).number() + 1.0);
                }
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    fn open_next(&mut self) -> Result<bool> {
        let mut name = Text::default();
        while name.is_empty() && (self.next_argument as f64) < self.special(Special::Argc).number()
        {
            let arguments = self.array(Slot::Global(Special::Argv as usize))?;
            let word = arguments.borrow().get(&index_key(self.next_argument)).cloned();
            let word = self.text(&word.unwrap_or_default());
            self.globals[Special::Argind as usize] = Value::count(self.next_argument);
            self.next_argument += 1;
            if self.assign_argument(&word)? {
                continue;
            } else if self.cx.is_dir(&word) {
                self.cx.warn(format_args!("warning: {} is a directory: skipped", show(&word)));
                self.globals[Special::Filename as usize] = Value::Text(word);
                (self.globals[Special::Fnr as usize], self.opened_any) = (Value::count(0), true);
            } else {
                name = word;
            }
        }
        if std::mem::replace(&mut self.opened_any, true) && name.is_empty() {
            return Ok(false);
        }
        let name: &[u8] = if name.is_empty() { b"-" } else { &name };
        let input = Input::open(self.cx, name)
            .or_else(|error| invalid(format!("cannot open {} ({})", show(name), reason(&error))))?;
        self.input = Some(Reader::Stream(input));
        self.globals[Special::Filename as usize] = Value::text(name);
        self.globals[Special::Fnr as usize] = Value::count(0);
        Ok(true)
    }

    pub fn read(&mut self, reader: &mut Reader<'a>) -> Result<Option<Text>> {
        let separator = self.text(self.special(Special::Rs));
        match (&mut *reader, &*separator) {
            (Reader::Stream(input), &[end]) => {
                let Some(line) = input.raw_line(end)? else { return Ok(None) };
                let ending =
                    if line.ends_with(&separator) { Value::Text(separator) } else { Value::Unset };
                self.globals[Special::Rt as usize] = ending;
                Ok(Some(chomp(line, end).into()))
            }
            (Reader::Stream(input), _) => {
                *reader = Reader::Whole(input.all()?, 0, 0);
                self.read(reader)
            }
            (Reader::Whole(all, used, _), _) => {
                let is_skipped = |byte: &&u8| **byte == b'\n' && separator.is_empty();
                *used += all[*used..].iter().take_while(is_skipped).count();
                if *used == all.len() {
                    return Ok(None);
                }
                let found = match *separator {
                    [] => self.compile(b"\n\n+|\n$"[..].into())?.find(all, *used)?,
                    [end] => {
                        memchr::memchr(end, &all[*used..]).map(|at| *used + at..*used + at + 1)
                    }
                    _ => self.compile(separator)?.find(all, *used)?,
                };
                let found = found.unwrap_or(all.len()..all.len());
                if found.is_empty() && found.end < all.len() {
                    return refuse("an RS that matches the empty string");
                }
                self.globals[Special::Rt as usize] =
                    if found.is_empty() { Value::Unset } else { Value::text(&all[found.clone()]) };
                Ok(Some(all[std::mem::replace(used, found.end)..found.start].into()))
            }
        }
    }
}
