//! `$name` and `${name…}`.

use runward_utilities::{Glob, boundaries};

use super::{Case, PATTERN_BYTES, Piece, Tildes, join, strings};
use crate::flow::{Flow, Outcome};
use crate::run::exit::FAILED_EXPANSION_IN_STAGE;
use crate::shell::{Origin, Shell};
use crate::syntax::escapes::{self, Dialect};
use crate::syntax::{Operation, Parameter, Parser, Part, Place, Word, is_name, plain};
use crate::variables::{Item, Key};
use crate::{Bytes, digits, lossy, special};

/// What an expansion reads, once its subscript is expanded and its `!` followed.
enum Target {
    One(String, Option<Bytes>),
    /// `$@`, or `${name[@]}`. `joined` for `*`, as against `@`.
    All {
        name: String,
        joined: bool,
    },
    /// Nothing that can be assigned to.
    Constant(Values),
}

#[derive(Clone)]
enum Values {
    One(Option<Bytes>),
    Many { items: Vec<Bytes>, joined: bool },
}

#[derive(Clone, Copy, PartialEq)]
enum Sliced {
    Text,
    Arguments,
    Array,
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
}

/// For `@` and `*`, whether it is the latter.
fn joins(text: &[u8]) -> Option<bool> {
    matches!(text, b"@" | b"*").then(|| text == b"*")
}

impl Shell {
    fn direct_target(&mut self, Parameter { name, subscript, .. }: &Parameter) -> Outcome<Target> {
        let whole = subscript.as_deref().map_or(Some(name.as_bytes()), plain).and_then(joins);
        match (subscript, whole) {
            (Some(_), _) if !is_name(name.as_bytes()) => {
                Err(self.refuse(format_args!("a subscript after `${name}`")))
            }
            (_, Some(joined)) => Ok(Target::All { name: name.clone(), joined }),
            (Some(word), _) => Ok(Target::One(
                name.clone(),
                Some(self.subscript(self.is_associative(name), word)?),
            )),
            (None, _) => Ok(Target::One(name.clone(), None)),
        }
    }

    fn target(&mut self, parameter: &Parameter) -> Outcome<Target> {
        let target = self.direct_target(parameter)?;
        if !parameter.indirect {
            return Ok(target);
        }
        let (name, is_plain) = (&parameter.name, matches!(parameter.operation, Operation::Value));
        let is_reference = self.variables.own(name).is_some_and(|found| found.is('n'));
        let pointer = match target {
            Target::All { joined, .. } if is_plain && parameter.subscript.is_some() => {
                let found = self.look_up(name)?;
                let items =
                    found.iter().flat_map(|found| found.entries()).map(|(key, _)| key.text());
                self.refuse_if(
                    joined && self.separators()?.is_empty(),
                    "`${!name[*]}` while `IFS` is empty",
                )?;
                return Ok(Target::Constant(Values::Many { items: items.collect(), joined }));
            }
            Target::One(_, None)
                if is_reference && is_plain && self.variables.resolve(name) != name =>
            {
                return Ok(Target::Constant(Values::One(Some(
                    self.variables.resolve(name).into(),
                ))));
            }
            Target::One(_, subscript) if !is_reference => self.item(name, subscript.as_deref())?,
            _ => return Err(self.refuse(format_args!("this use of `${{!{name}…}}`"))),
        };
        match pointer.as_deref().map(|pointer| Parser::new(pointer).reference()) {
            Some(Some(pointed)) => match self.deeper(|shell| shell.direct_target(&pointed))? {
                Target::All { .. }
                    if !is_plain && !matches!(parameter.operation, Operation::Fallback { .. }) =>
                {
                    Err(self.refuse("an operator on a list that `${!name}` names"))
                }
                target => Ok(target),
            },
            Some(None) => Err(self.abandon(format_args!(
                "{}: invalid variable name",
                lossy(&pointer.unwrap_or_default())
            ))),
            None if is_name(name.as_bytes()) && self.look_up(name)?.is_none() => {
                Err(self.abandon(format_args!("{name}: invalid indirect expansion")))
            }
            None => Ok(Target::Constant(Values::One(None))),
        }
    }

    fn values(&mut self, target: &Target) -> Outcome<Values> {
        Ok(match target {
            Target::One(name, subscript) => Values::One(self.item(name, subscript.as_deref())?),
            Target::All { name, joined } if joins(name.as_bytes()).is_some() => {
                Values::Many { items: self.script.arguments.clone(), joined: *joined }
            }
            Target::All { name, joined } => {
                let found = self.look_up(name)?;
                let items =
                    found.iter().flat_map(|found| found.entries()).map(|(_, text)| text.clone());
                Values::Many { items: items.collect(), joined: *joined }
            }
            Target::Constant(values) => values.clone(),
        })
    }

    pub(super) fn unset_error(&self, name: &str, message: &str) -> Flow {
        self.complain(format_args!("{name}: {message}"));
        if self.script.subshell_level.is_none() && self.script.traps.parent_catches_exit() {
            return self.refuse(FAILED_EXPANSION_IN_STAGE);
        }
        let is_command_line = self.script.origin == Origin::Argument && !self.script.is_subshell;
        let status = if is_command_line { 127 } else { 1 };
        let status = self.script.traps.status_to_leave_with(true).unwrap_or(status);
        if self.option("errexit") { Flow::Exit(1) } else { Flow::Fatal(status) }
    }

    /// A form that only bash may know is refused.
    fn bad_substitution(&self, name: &str, excess: &[Part]) -> Flow {
        let is_ordinary = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_operator =
            matches!(excess.first(), Some(Part::Literal(text)) if b"~%#/^,@*[".contains(&text[0]));
        if is_operator || !is_ordinary {
            return self.refuse(format_args!("this form of `${{{name}…}}`"));
        }
        self.abandon(format_args!("${{{name}…}}: bad substitution"))
    }

    pub(super) fn expand_parameter(
        &mut self,
        parameter: &Parameter,
        quoted: bool,
        tildes: Tildes,
        out: &mut Vec<Piece>,
    ) -> Outcome<()> {
        let Parameter { name, operation, .. } = parameter;
        let values = match operation {
            Operation::Invalid(excess) => return Err(self.bad_substitution(name, excess)),
            Operation::Case { .. } if "?#-$!".contains(name.as_str()) => {
                return Err(self.refuse(format_args!("changing the case of `${name}`")));
            }
            Operation::Fallback { or_empty: false, word, .. } if name == "#" && word.is_empty() => {
                return Err(self.refuse("this form of `${#…}`"));
            }
            Operation::Names { .. } if self.variables.own(name).is_some_and(|it| it.is('n')) => {
                return Err(self.refuse("`${!prefix@}` where the prefix names a reference"));
            }
            Operation::Names { joined } => {
                let set = self
                    .variables
                    .scopes
                    .iter()
                    .flat_map(|scope| &scope.variables)
                    .filter(|(_, found)| found.has_value);
                let all = set
                    .map(|(name, _)| name.as_str())
                    .chain(special::names().filter(|name| *name != "FUNCNAME"));
                let mut items: Vec<Bytes> =
                    all.filter(|found| found.starts_with(name)).map(Into::into).collect();
                items.sort();
                items.dedup();
                self.refuse_if(
                    *joined && self.separators()?.is_empty(),
                    "`${!prefix*}` while `IFS` is empty",
                )?;
                Values::Many { items, joined: *joined }
            }
            Operation::Length => Values::One(Some(digits(self.length(parameter)?))),
            Operation::Fallback { operator, or_empty, word } => {
                let target = self.target(parameter)?;
                let values = self.values(&target)?;
                match (
                    operator,
                    self.is_missing(&values, *or_empty, quoted && !parameter.indirect)?,
                ) {
                    (b'-', true) | (b'+', false) => {
                        return self.expand_operand(word, quoted, tildes, out);
                    }
                    (b'=', true) => {
                        self.assign_default(target, parameter.indirect, word, quoted)?
                    }
                    (b'?', true) => {
                        let message = if word.is_empty() {
                            b"parameter null or not set".into()
                        } else {
                            self.text(word)?
                        };
                        return Err(self.unset_error(name, &lossy(&message)));
                    }
                    (b'+', true) if !matches!(&values, Values::Many { items, .. } if items.is_empty()) => {
                        Values::One(None)
                    }
                    _ => values,
                }
            }
            _ => {
                let target = self.target(parameter)?;
                match self.values(&target)? {
                    Values::One(None) if self.option("nounset") => {
                        return Err(self.unset_error(name, "unbound variable"));
                    }
                    values @ Values::One(None) if !matches!(operation, Operation::Transform(_)) => {
                        values
                    }
                    values => self.operate(operation, &target, values)?,
                }
            }
        };
        if let Values::Many { items, joined } = &values {
            let changed = parameter.indirect || !matches!(operation, Operation::Value);
            let has_empty_item = items.iter().any(Vec::is_empty);
            if !quoted && self.has_odd_separators() {
                // A substitution inherits whether the word around it is split.
                let is_odd = changed || self.script.substituted_at.is_some();
                self.refuse_if(
                    has_empty_item || (is_odd && self.separators()?.is_empty()),
                    "this unquoted list, with a changed `IFS`",
                )?;
            }
            out.push(Piece::List {
                joined: *joined,
                changed,
                is_empty: items.is_empty(),
                has_empty_item,
            });
        }
        match values {
            Values::One(text) => out.push(Piece::result(text.unwrap_or_default(), quoted)),
            Values::Many { items, joined: true } if quoted => {
                out.push(Piece::Quoted(items.join(self.separators()?.get(..1).unwrap_or_default())))
            }
            Values::Many { items, joined } => {
                let joint = if joined { self.separators()?.first().copied() } else { Some(b' ') };
                let pieces = items
                    .into_iter()
                    .flat_map(|item| [Piece::Gap { quoted, joint }, Piece::result(item, quoted)]);
                out.extend(pieces.skip(1));
            }
        }
        Ok(())
    }

    fn is_missing(&self, values: &Values, or_empty: bool, quoted: bool) -> Outcome<bool> {
        Ok(match values {
            Values::One(text) => text.as_ref().is_none_or(|text| or_empty && text.is_empty()),
            Values::Many { items, .. }
                if or_empty && !quoted && !items.is_empty() && items.iter().all(Vec::is_empty) =>
            {
                return Err(self.refuse("`:-` and its kin, unquoted, on a list of empty strings"));
            }
            Values::Many { items, joined } => {
                let has_joints =
                    items.len() > 1 && !(*joined && quoted && self.separators()?.is_empty());
                items.is_empty() || (or_empty && !has_joints && items.iter().all(Vec::is_empty))
            }
        })
    }

    /// Without copying an array, since loops ask at every turn.
    fn length(&mut self, parameter: &Parameter) -> Outcome<usize> {
        let (name, is_strict) = (&parameter.name, self.option("nounset"));
        if parameter.subscript.is_some()
            && is_name(name.as_bytes())
            && !self
                .look_up(name)?
                .is_some_and(|found| found.has_value && (found.is_array() || !is_strict))
        {
            return if is_strict {
                Err(self.abandon(format_args!("{name}: unbound variable")))
            } else {
                Ok(0)
            };
        }
        let text = match self.direct_target(parameter)? {
            Target::One(_, subscript) => {
                let key = self.key(name, subscript.as_deref())?;
                let key =
                    key.ok_or_else(|| self.abandon(format_args!("{name}: bad array subscript")))?;
                self.look_up(name)?.and_then(|found| found.items.get(&key).cloned())
            }
            _ if parameter.subscript.is_none() => return Ok(self.script.arguments.len()),
            _ => return Ok(self.look_up(name)?.map_or(0, |found| found.items.len())),
        };
        match text {
            Some(text) if !text.is_ascii() => Ok(boundaries(&text, self.is_unicode()).len() - 1),
            None if is_strict && parameter.subscript.is_none() => {
                Err(self.unset_error(name, "unbound variable"))
            }
            text => Ok(text.map_or(0, |text| text.len())),
        }
    }

    fn expand_operand(
        &mut self,
        word: &[Part],
        quoted: bool,
        tildes: Tildes,
        out: &mut Vec<Piece>,
    ) -> Outcome<()> {
        if quoted {
            out.push(Piece::Quoted(Vec::new()));
            return self.expand_quoted(word, out);
        }
        let has_late_tilde = |part: &Part| matches!(part, Part::Literal(text) if text.windows(2).any(|pair| pair == b":~"));
        self.refuse_if(
            tildes != Tildes::AfterColons && word.iter().any(has_late_tilde),
            "`:~` inside `${…}` outside an assignment",
        )?;
        let tildes = if tildes == Tildes::AfterColons { tildes } else { Tildes::AtStart };
        let pieces = self.pieces(word, tildes)?;
        let has_list = pieces.iter().any(|piece| matches!(piece, Piece::Gap { quoted: false, .. }));
        self.refuse_if(
            has_list && !self.joins_with_space(),
            "an unquoted `$@` inside `${…}`, with a changed `IFS`",
        )?;
        out.extend(pieces.into_iter().map(|piece| match piece {
            Piece::Literal(text) => Piece::Expanded(text),
            other => other,
        }));
        Ok(())
    }

    fn assign_default(
        &mut self,
        target: Target,
        is_indirect: bool,
        word: &Word,
        quoted: bool,
    ) -> Outcome<Values> {
        let (name, subscript) = match target {
            Target::One(name, Some(subscript))
                if is_indirect
                    || (!self.is_associative(&name)
                        && subscript.iter().any(|byte| b"+-=".contains(byte))) =>
            {
                return Err(
                    self.refuse("`${name=…}` on an element that is named indirectly or calculated")
                );
            }
            Target::One(name, subscript) if is_name(name.as_bytes()) => (name, subscript),
            Target::One(name, _) => {
                return Err(self.abandon(format_args!("${name}: cannot assign in this way")));
            }
            _ => return Err(self.refuse("`${name=…}` on a whole array or on nothing")),
        };
        let text = if quoted { self.text_without_tildes(word)? } else { self.text(word)? };
        match self.set_item(&name, Item { subscript: subscript.clone(), append: false, text }) {
            Err(Flow::Abandon) => {
                Err(self.refuse(format_args!("`${{{name}=…}}` where it cannot assign")))
            }
            assigned => {
                assigned.and_then(|()| self.item(&name, subscript.as_deref()).map(Values::One))
            }
        }
    }

    /// `nocasematch` does not reach these.
    fn exact_pattern(&mut self, word: &[Part]) -> Outcome<Glob> {
        let text = self.escaped_text(word, PATTERN_BYTES, Tildes::AtStart)?;
        self.compile_glob(&text, false, false)
    }

    fn operate(
        &mut self,
        operation: &Operation,
        target: &Target,
        values: Values,
    ) -> Outcome<Values> {
        if matches!(operation, Operation::Value) {
            return Ok(values);
        }
        let unicode = self.is_unicode();
        let is_empty = matches!(&values, Values::Many { items, .. } if items.is_empty());
        Ok(match operation {
            Operation::Slice { offset, length } => {
                self.slice(target, values, offset, length.as_ref())?
            }
            Operation::Transform(b'Q') => values.map(|text| escapes::single_quoted(text, unicode)),
            Operation::Transform(b'E') => values.map(|text| {
                let mut decoded = Vec::new();
                escapes::decode(text, Dialect::Quote, unicode, &mut decoded);
                escapes::until_nul(decoded)
            }),
            Operation::Transform(b'L') => {
                values.map(|text| Case::Lower.apply(text, None, true, unicode))
            }
            Operation::Transform(letter @ (b'U' | b'u')) => {
                values.map(|text| Case::Upper.apply(text, None, *letter == b'U', unicode))
            }
            Operation::Transform(letter) => {
                return Err(self.refuse(format_args!("`${{name@{}}}`", char::from(*letter))));
            }
            // Bash does not expand a pattern that it has no use for.
            _ if is_empty => values,
            Operation::Trim { .. } if matches!(&values, Values::One(Some(text)) if text.is_empty()) => {
                values
            }
            Operation::Trim { suffix, longest, pattern } => {
                let pattern = self.exact_pattern(pattern)?;
                values.map(|text| strings::trim(text, &pattern, *suffix, *longest, unicode))
            }
            Operation::Replace { place, pattern, replacement } => {
                // To bash, the `#` or `%` is the start of the word.
                let is_anchored = matches!(place, Place::Start | Place::End);
                let tildes = if is_anchored { Tildes::Nowhere } else { Tildes::AtStart };
                let is_empty_quotes =
                    matches!(&pattern[..], [Part::DoubleQuoted(inner)] if inner.is_empty());
                self.refuse_if(
                    is_empty_quotes
                        && matches!(&values, Values::One(Some(text)) if text.is_empty()),
                    "replacing `\"\"` in an empty string",
                )?;
                let pattern = self.escaped_text(pattern, PATTERN_BYTES, tildes)?;
                let is_odd = pattern.windows(3).any(|three| matches!(three, b"[^]" | b"[!]"));
                self.refuse_if(is_odd, "`[^]…]` in the pattern of `${name/…}`")?;
                let (place, pattern) = match (place, &pattern[..]) {
                    (Place::First, [b'#', rest @ ..]) => (Place::Start, rest),
                    (Place::First, [b'%', rest @ ..]) => (Place::End, rest),
                    (place, whole) => (*place, whole),
                };
                let pattern = self.compile_glob(pattern, self.option("nocasematch"), false)?;
                let replacement = self.unsplit_pieces(replacement, Tildes::AtStart)?;
                let has_list = replacement.iter().any(|piece| matches!(piece, Piece::Gap { .. }));
                self.refuse_if(has_list, "`$@` in the replacement of `${name/…/…}`")?;
                let replacement = join(replacement, b"&\\");
                values.map(|text| strings::replace(text, &pattern, &replacement, place, unicode))
            }
            Operation::Case { upper, all, pattern: word } => {
                let is_quoted =
                    word.iter().any(|part| matches!(part, Part::Quoted(_) | Part::DoubleQuoted(_)));
                let only = Some(self.exact_pattern(word)?)
                    .filter(|pattern| is_quoted || !pattern.is_empty());
                let case = if *upper { Case::Upper } else { Case::Lower };
                values.map(|text| case.apply(text, only.as_ref(), *all, unicode))
            }
            _ => values,
        })
    }

    /// The length is calculated only if the offset is within the value.
    fn slice(
        &mut self,
        target: &Target,
        values: Values,
        offset: &Word,
        length: Option<&Word>,
    ) -> Outcome<Values> {
        let (mut items, joined, name) = match (values, target) {
            (Values::Many { items, joined }, Target::All { name, .. }) => (items, joined, name),
            (Values::One(Some(text)), _) => {
                let ends = boundaries(&text, self.is_unicode());
                let range = self.range(ends.len() as i64 - 1, offset, length, Sliced::Text)?;
                return Ok(Values::One(Some(
                    range
                        .map_or(&[][..], |(from, to)| {
                            &text[ends[from]..ends[to.min(ends.len() - 1)]]
                        })
                        .into(),
                )));
            }
            (values, _) => return Ok(values),
        };
        let is_arguments = joins(name.as_bytes()).is_some();
        let end = match self.look_up(name)?.filter(|_| !is_arguments) {
            _ if is_arguments => items.len() as i64 + 1,
            _ if items.is_empty() => return Ok(Values::Many { items, joined }),
            Some(array) if array.is('a') => array.next_index(),
            _ => return Err(self.refuse("a slice of `[@]` that is no indexed array")),
        };
        items.splice(..0, is_arguments.then(|| self.script.name.clone()));
        let (mut from, to) = self
            .range(
                end,
                offset,
                length,
                if is_arguments { Sliced::Arguments } else { Sliced::Array },
            )?
            .unwrap_or_default();
        let count = to - from;
        // The offset is an index, and an array may have holes.
        if let Some(array) = self.look_up(name)?.filter(|_| !is_arguments) {
            from = array.items.range(..Key::Index(from as i64)).count();
        }
        Ok(Values::Many { items: items.into_iter().skip(from).take(count).collect(), joined })
    }

    /// Where a slice of `total` things starts and ends. The end may lie past them.
    fn range(
        &mut self,
        total: i64,
        offset: &Word,
        length: Option<&Word>,
        sliced: Sliced,
    ) -> Outcome<Option<(usize, usize)>> {
        let offset = self.calculate(offset)?;
        let start = if offset < 0 { total + offset } else { offset };
        if !(0..total + i64::from(sliced != Sliced::Array)).contains(&start) {
            return Ok(None);
        }
        match length.map_or(Ok(i64::MAX), |word| self.calculate(word))? {
            length @ 0.. => Ok(Some((start as usize, start.saturating_add(length) as usize))),
            length if sliced == Sliced::Text && total + length >= start => {
                Ok(Some((start as usize, (total + length) as usize)))
            }
            _ => Err(self.abandon_leniently("substring expression < 0")),
        }
    }
}
