//! `$name` and `${name…}`.

use std::time::{SystemTime, UNIX_EPOCH};

use runward_utilities::boundaries;

use super::{Piece, strings};
use crate::builtins::options::SET_OPTIONS;
use crate::shell::{Flow, Outcome, Shell};
use crate::syntax::escapes::{self, Dialect};
use crate::syntax::{Operation, Parameter, Parser, Part, Word, is_name, plain};
use crate::variables::{Key, Variable};
use crate::{Bytes, digits, lossy};

enum Values {
    One(Option<Bytes>),
    /// `joined` for `*`, as against `@`.
    Many {
        items: Vec<Bytes>,
        joined: bool,
    },
}

impl Values {
    fn map(self, change: impl Fn(&[u8]) -> Bytes) -> Self {
        match self {
            Self::One(text) => Self::One(text.map(|text| change(&text))),
            Self::Many { items, joined } => {
                Self::Many { items: items.iter().map(|item| change(item)).collect(), joined }
            }
        }
    }

    fn is_missing(&self, or_empty: bool) -> bool {
        match self {
            Self::One(text) => text.as_ref().is_none_or(|text| or_empty && text.is_empty()),
            Self::Many { items, .. } => {
                items.is_empty() || (or_empty && items.len() == 1 && items[0].is_empty())
            }
        }
    }
}

/// For `[@]` and `[*]`, whether it is the latter.
fn whole_array(parameter: &Parameter) -> Option<bool> {
    let subscript = plain(parameter.subscript.as_ref()?)?;
    matches!(subscript, b"@" | b"*").then(|| subscript == b"*")
}

impl Shell {
    /// A parameter that the shell works out each time.
    pub fn computed(&self, name: &str) -> Option<Variable> {
        let script = &self.script;
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let text = match name {
            "?" => digits(script.status),
            "#" => digits(script.arguments.len()),
            "$" => digits(script.pid),
            "!" => digits(self.processes.last_job?),
            "-" => SET_OPTIONS
                .iter()
                .filter(|(name, _)| self.option(name))
                .filter_map(|(_, letter)| *letter)
                .chain(*b"hBc")
                .collect(),
            "0" => script.name.clone(),
            "BASHPID" => digits(crate::platform::own_pid()),
            "BASH_SUBSHELL" => digits(self.processes.depth),
            "LINENO" => digits(script.line),
            "UID" | "EUID" => digits(crate::platform::user()?.0),
            "RANDOM" => digits(getrandom::u32().ok()? % 32768),
            "SRANDOM" => digits(getrandom::u32().ok()?),
            "EPOCHSECONDS" => digits(now().as_secs()),
            "EPOCHREALTIME" => format!("{}.{:06}", now().as_secs(), now().subsec_micros()).into(),
            "SECONDS" => {
                let base = self.variables.text(name).and_then(crate::number::<u64>).unwrap_or(0);
                digits(base.saturating_add(script.started?.elapsed().as_secs()))
            }
            "FUNCNAME" => return Some(Variable::array(script.calls.iter().rev().cloned())),
            "BASH_SOURCE" => return Some(Variable::array(script.sources.iter().rev().cloned())),
            _ => script.arguments.get(name.parse::<usize>().ok()?.checked_sub(1)?)?.clone(),
        };
        Some(Variable::scalar(text, ""))
    }

    pub fn item(&mut self, name: &str, subscript: Option<&[u8]>) -> Outcome<Option<Bytes>> {
        let key = self.key(name, subscript)?;
        let computed = self.computed(name);
        Ok(computed
            .as_ref()
            .or(self.variables.get(name))
            .and_then(|found| found.items.get(&key))
            .cloned())
    }

    fn values(&mut self, parameter: &Parameter) -> Outcome<Values> {
        let name = parameter.name.as_str();
        if matches!(name, "@" | "*") {
            return Ok(Values::Many { items: self.script.arguments.clone(), joined: name == "*" });
        }
        if let Some(joined) = whole_array(parameter) {
            let computed = self.computed(name);
            let entries = computed
                .as_ref()
                .or(self.variables.get(name))
                .map(Variable::entries)
                .unwrap_or_default();
            let pick = |(key, value): (&Key, &Bytes)| {
                if parameter.indirect { key.text() } else { value.clone() }
            };
            return Ok(Values::Many { items: entries.into_iter().map(pick).collect(), joined });
        }
        let subscript =
            parameter.subscript.as_ref().map(|word| self.expression(word)).transpose()?;
        if parameter.indirect && self.variables.own(name).is_some_and(|found| found.is('n')) {
            return Ok(Values::One(Some(self.variables.resolve(name).into())));
        }
        let value = self.item(name, subscript.as_deref())?;
        if !parameter.indirect {
            return Ok(Values::One(value));
        }
        match Parser::new(&value.unwrap_or_default()).reference() {
            Some(target) => self.deeper(|shell| shell.values(&target)),
            None => Err(self.abandon(format_args!("{name}: invalid indirect expansion"))),
        }
    }

    pub(super) fn unset_error(&self, name: &str, message: &str) -> Flow {
        self.complain(format_args!("{name}: {message}"));
        let is_command_line = self.processes.depth == 0 && !self.option("errexit");
        Flow::Exit(if is_command_line { 127 } else { 1 })
    }

    pub(super) fn expand_parameter(
        &mut self,
        parameter: &Parameter,
        quoted: bool,
        out: &mut Vec<Piece>,
    ) -> Outcome<()> {
        let Parameter { name, operation, .. } = parameter;
        let values = match operation {
            Operation::Invalid(_) => {
                return Err(self.abandon(format_args!("${{{name}…}}: bad substitution")));
            }
            Operation::Names { joined } => {
                let names =
                    self.variables.visible().into_keys().filter(|found| found.starts_with(name));
                Values::Many {
                    items: names.map(|name| name.clone().into()).collect(),
                    joined: *joined,
                }
            }
            // Without copying the array, since loops ask at every turn.
            Operation::Length
                if whole_array(parameter).is_some() && self.computed(name).is_none() =>
            {
                Values::One(Some(digits(
                    self.variables.get(name).map_or(0, |found| found.items.len()),
                )))
            }
            Operation::Fallback { operator, or_empty, word } => {
                let values = self.values(parameter)?;
                match (operator, values.is_missing(*or_empty)) {
                    (b'-', true) | (b'+', false) => return self.expand_operand(word, quoted, out),
                    (b'=', true) => self.assign_default(parameter, word)?,
                    (b'?', true) => {
                        let message = if word.is_empty() {
                            b"parameter null or not set".into()
                        } else {
                            self.text(word)?
                        };
                        return Err(self.unset_error(name, &lossy(&message)));
                    }
                    _ => values,
                }
            }
            _ => match self.values(parameter)? {
                Values::One(None) if self.option("nounset") => {
                    return Err(self.unset_error(name, "unbound variable"));
                }
                values => self.operate(parameter, values)?,
            },
        };
        match values {
            Values::One(text) => out.push(Piece::result(text.unwrap_or_default(), quoted)),
            Values::Many { items, joined: true } if quoted || !self.separators().is_empty() => {
                out.push(Piece::result(
                    items.join(self.separators().get(..1).unwrap_or_default()),
                    quoted,
                ));
            }
            Values::Many { items, .. } => {
                out.extend(
                    items
                        .into_iter()
                        .flat_map(|item| [Piece::Gap, Piece::result(item, quoted)])
                        .skip(1),
                );
            }
        }
        Ok(())
    }

    fn expand_operand(&mut self, word: &[Part], quoted: bool, out: &mut Vec<Piece>) -> Outcome<()> {
        if quoted {
            return self.expand_part(&Part::DoubleQuoted(word.into()), true, out);
        }
        out.extend(self.pieces(word, b"")?.into_iter().map(|piece| match piece {
            Piece::Literal(text) => Piece::Expanded(text),
            other => other,
        }));
        Ok(())
    }

    fn assign_default(
        &mut self,
        Parameter { name, subscript, .. }: &Parameter,
        word: &Word,
    ) -> Outcome<Values> {
        if !is_name(name.as_bytes()) {
            return Err(self.abandon(format_args!("${name}: cannot assign in this way")));
        }
        let subscript = subscript.as_ref().map(|word| self.expression(word)).transpose()?;
        let text = self.text(word)?;
        self.set_item(name, subscript.as_deref(), text.clone(), false)?;
        Ok(Values::One(Some(text)))
    }

    fn operate(&mut self, parameter: &Parameter, values: Values) -> Outcome<Values> {
        if matches!(parameter.operation, Operation::Value) {
            return Ok(values);
        }
        let unicode = self.is_unicode();
        Ok(match &parameter.operation {
            Operation::Length => Values::One(Some(digits(match values {
                Values::One(Some(text)) if unicode && !text.is_ascii() => {
                    boundaries(&text, true).len() - 1
                }
                Values::One(text) => text.map_or(0, |text| text.len()),
                Values::Many { items, .. } => items.len(),
            }))),
            Operation::Trim { suffix, longest, pattern } => {
                let pattern = self.pattern(pattern)?;
                values.map(|text| strings::trim(text, &pattern, *suffix, *longest, unicode))
            }
            Operation::Replace { place, pattern, replacement } => {
                let (pattern, replacement) =
                    (self.pattern(pattern)?, self.escaped_text(replacement, b"&\\")?);
                values.map(|text| strings::replace(text, &pattern, &replacement, *place, unicode))
            }
            Operation::Case { upper, all, pattern } => {
                let only = Some(self.pattern(pattern)?).filter(|pattern| !pattern.is_empty());
                values.map(|text| strings::change_case(text, only.as_ref(), *upper, *all, unicode))
            }
            Operation::Slice { offset, length } => {
                let offset = self.calculate(offset)?;
                let length = length.as_ref().map(|word| self.calculate(word)).transpose()?;
                let sliced = self.slice(parameter, values, offset, length);
                sliced.ok_or_else(|| self.abandon("substring expression < 0"))?
            }
            Operation::Transform(b'Q') => values.map(escapes::single_quoted),
            Operation::Transform(b'E') => values.map(|text| {
                let mut decoded = Vec::new();
                escapes::decode(text, Dialect::Quote, &mut decoded);
                decoded
            }),
            Operation::Transform(letter @ (b'U' | b'u' | b'L')) => values.map(|text| {
                strings::change_case(text, None, *letter != b'L', *letter != b'u', unicode)
            }),
            Operation::Transform(letter) => {
                return Err(self.refuse(format_args!("`${{name@{}}}`", char::from(*letter))));
            }
            _ => values,
        })
    }

    fn slice(
        &self,
        parameter: &Parameter,
        values: Values,
        mut offset: i64,
        length: Option<i64>,
    ) -> Option<Values> {
        match values {
            Values::One(text) => {
                let text = text.unwrap_or_default();
                let ends = boundaries(&text, self.is_unicode());
                let range = strings::slice(ends.len() - 1, offset, length)?;
                Some(Values::One(Some(text[ends[range.start]..ends[range.end]].into())))
            }
            Values::Many { .. } if length.is_some_and(|length| length < 0) => None,
            Values::Many { mut items, joined } => {
                if matches!(parameter.name.as_str(), "@" | "*") {
                    items.insert(0, self.script.name.clone());
                } else if let Some(array) =
                    self.variables.get(&parameter.name).filter(|found| found.is('a') && offset > 0)
                {
                    // The offset is an index, and an array may have holes.
                    offset = array.items.range(..Key::Index(offset)).count() as i64;
                }
                let range = strings::slice(items.len(), offset, length)?;
                Some(Values::Many { items: items.drain(range).collect(), joined })
            }
        }
    }
}
