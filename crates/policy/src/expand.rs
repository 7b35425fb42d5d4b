//! Expands words as far as can be done ahead of time, judging the commands inside them.

use std::borrow::Cow;

use runward_shell_syntax::{
    Access, Argument, Assignment, Command, Descriptor, Item, Kind, Operation, Parameter, Part,
    Redirect, Source, TolerantParser,
};

use crate::judge::Judge;
use crate::places::{FRESH, FRESH_ELSEWHERE};
use crate::rules::REDIRECTION;
use crate::scope::{Scope, Stream, stream};
use crate::words::{Arg, WORD_BYTES, cost, footprint};

/// A word being expanded.
#[derive(Default)]
struct Expansion<'f> {
    /// Bytes, since a backslash or `$'…'` can split a character between parts.
    text: Vec<u8>,
    dynamic: bool,
    /// With quotes, even empty text is a field.
    has_quotes: bool,
    /// Where finished fields go. `None` if the word is not split.
    fields: Option<&'f mut Vec<Arg>>,
}

impl Expansion<'_> {
    fn take(&mut self) -> Arg {
        let text = String::from_utf8(std::mem::take(&mut self.text))
            .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
        Arg { text, dynamic: std::mem::take(&mut self.dynamic) }
    }

    fn push_unknown(&mut self, name: &str, ends_word: bool) {
        let shown = if ends_word { format!("${name}") } else { format!("${{{name}}}") };
        self.text.extend(shown.bytes());
        self.dynamic = true;
    }
}

/// A part's value, or a name for a value that is known only at run time.
type Value<'a> = Result<Cow<'a, str>, &'a str>;

/// Where a part stands in its word.
#[derive(Clone, Copy)]
struct Position {
    is_quoted: bool,
    is_last: bool,
}

const WHOLE_WORD: Position = Position { is_quoted: false, is_last: true };

impl Judge<'_> {
    /// A simple command's words. Those that do not fit in memory become one unknown word.
    pub fn arguments(&mut self, arguments: &[Argument], scope: &Scope) -> Vec<Arg> {
        let mut words = Vec::new();
        for argument in arguments {
            let added = match argument {
                Argument::Word(word) => self.fields(word, scope, &mut words),
                Argument::Assignment(assignment) => self.declaration(assignment, scope, &mut words),
            };
            if added.is_none() {
                words.push(Arg::unknown());
                break;
            }
        }
        words
    }

    /// Adds the fields of `word`. Here and below, `None` means that memory ran out.
    fn fields(&mut self, word: &[Part], scope: &Scope, fields: &mut Vec<Arg>) -> Option<()> {
        if let Some(args) = scope.positional.as_ref().filter(|_| is_all_arguments(word)) {
            self.spend(cost(args));
            let fits = self.hold(args.iter().map(|arg| footprint(&arg.text)).sum());
            return fits.then(|| fields.extend_from_slice(args));
        }
        let mut expansion = Expansion { fields: Some(fields), ..Expansion::default() };
        self.expand(word, WHOLE_WORD, scope, &mut expansion)?;
        self.end_field(&mut expansion)
    }

    /// Adds an assignment that is an argument, as in `export a=$b`, which is not split.
    fn declaration(&mut self, to: &Assignment, scope: &Scope, fields: &mut Vec<Arg>) -> Option<()> {
        let value = self.assigned_value(to, scope);
        let is_array = to.array.is_some() || to.element.subscript.is_some();
        let subscript = if is_array { "[]" } else { "" };
        let operator = if to.element.append { "+=" } else { "=" };
        let text = [&to.name, subscript, operator, &value.text].concat();
        self.hold(footprint(&to.name)).then(|| fields.push(Arg { text, ..value }))
    }

    /// The value that an assignment gives, which is unknown for a whole array.
    pub fn assigned_value(&mut self, assignment: &Assignment, scope: &Scope) -> Arg {
        let mut value = Arg::default();
        for element in assignment.array.iter().flatten().chain([&assignment.element]) {
            element.subscript.iter().for_each(|subscript| self.operand(subscript, scope));
            value = self.word(&element.value, scope);
        }
        if assignment.array.is_some() { Arg::unknown() } else { value }
    }

    /// Expands a word that is not split into fields.
    pub fn word(&mut self, word: &[Part], scope: &Scope) -> Arg {
        let mut expansion = Expansion::default();
        if self.expand(word, WHOLE_WORD, scope, &mut expansion).is_none() {
            expansion.push_unknown("_", false);
        }
        expansion.take()
    }

    fn expand(
        &mut self,
        word: &[Part],
        outer: Position,
        scope: &Scope,
        out: &mut Expansion<'_>,
    ) -> Option<()> {
        for (index, part) in word.iter().enumerate() {
            let position = Position { is_last: outer.is_last && index + 1 == word.len(), ..outer };
            out.has_quotes |= matches!(part, Part::Quoted(_) | Part::DoubleQuoted(_));
            match part {
                Part::Literal(text) | Part::Quoted(text) => self.push_text(text, out)?,
                Part::DoubleQuoted(inner) => {
                    self.expand(inner, Position { is_quoted: true, ..position }, scope, out)?;
                }
                _ => match self.substitute_part(part, scope) {
                    Ok(value) if position.is_quoted || out.fields.is_none() => {
                        self.push_text(value.as_bytes(), out)?;
                    }
                    Ok(value) => self.push_split(&value, out)?,
                    Err(name) => {
                        self.spend(name.len());
                        self.hold_text(name.len() + "${}".len()).then_some(())?;
                        out.push_unknown(name, position.is_last);
                    }
                },
            }
        }
        Some(())
    }

    fn push_text(&mut self, text: &[u8], out: &mut Expansion<'_>) -> Option<()> {
        self.spend(text.len());
        self.hold_text(text.len()).then(|| out.text.extend(text))
    }

    /// Adds the value of an unquoted expansion, whose blanks end fields.
    fn push_split(&mut self, value: &str, out: &mut Expansion<'_>) -> Option<()> {
        self.spend(value.len());
        self.hold_text(value.len()).then_some(())?;
        for (index, piece) in value.split(|c: char| c.is_ascii_whitespace()).enumerate() {
            if index > 0 {
                self.end_field(out)?;
            }
            out.text.extend(piece.bytes());
            out.dynamic |= piece.contains('$');
        }
        Some(())
    }

    fn end_field(&mut self, out: &mut Expansion<'_>) -> Option<()> {
        let mut field = out.take();
        // A script with CRLF line ends is judged as it was meant.
        field.text.truncate(field.text.trim_end_matches('\r').len());
        if std::mem::take(&mut out.has_quotes) || !field.text.is_empty() {
            self.hold(WORD_BYTES).then_some(())?;
            out.fields.as_mut()?.push(field);
        }
        Some(())
    }

    /// Judges the commands in a part, and returns its value.
    fn substitute_part<'p>(&mut self, part: &'p Part, scope: &'p Scope) -> Value<'p> {
        match part {
            Part::Parameter(parameter) => {
                operands(parameter).for_each(|operand| self.operand(operand, scope));
                value(parameter, scope)
            }
            Part::Command(list) => {
                self.subshell(list, scope);
                predict(list, scope).map(Cow::Owned).ok_or("output")
            }
            Part::Process { list, .. } => {
                self.subshell(list, scope);
                Err("pipe")
            }
            Part::Arithmetic(expression) => {
                self.operand(expression, scope);
                Err("number")
            }
            Part::DoubleQuoted(inner) => {
                inner.iter().for_each(|part| _ = self.substitute_part(part, scope));
                Err("_")
            }
            Part::Literal(_) | Part::Quoted(_) => Err("_"),
        }
    }

    /// Judges the commands in a subscript, in arithmetic, or in the word of `${name:-word}`.
    pub fn operand(&mut self, word: &[Part], scope: &Scope) {
        if word.iter().all(|part| matches!(part, Part::Literal(_))) {
            return;
        }
        self.nested(0, |judge| {
            for part in word {
                match part {
                    // Bash runs the substitution in `a['$(b)']`, in spite of the quotes.
                    Part::Quoted(text) => judge.substitutions_in(text, scope),
                    _ => _ = judge.substitute_part(part, scope),
                }
            }
        });
    }

    fn substitutions_in(&mut self, text: &[u8], scope: &Scope) {
        let has_commands =
            text.len() > 1 && (text.contains(&b'`') || text.windows(2).any(|pair| pair == b"$("));
        if has_commands && self.spend(text.len()) {
            let parsed = TolerantParser::new(text).document(self.budget.share());
            self.needs_skim |= !parsed.is_complete;
            self.holding(parsed.bytes, |judge| judge.operand(&parsed.tree, scope));
        }
    }

    /// Judges the redirections' words, and returns the command's stdin.
    pub fn redirects(&mut self, redirects: &[Redirect], scope: &Scope) -> Stream {
        let mut stdin = scope.stdin.clone();
        for Redirect { descriptor, source } in redirects {
            let input = match source {
                Source::HereString(word) => stream(self.word(word, scope).text),
                Source::HereDocument(body) => {
                    stream(self.word(body.get().map_or(&[], Vec::as_slice), scope).text)
                }
                Source::File(Access::Read, word) => match &word[..] {
                    [Part::Process { list, .. }] => self.subshell(list, scope),
                    _ => {
                        self.word(word, scope);
                        None
                    }
                },
                Source::File(_, word) | Source::Duplicate(word) => {
                    let (target, is_pipe) =
                        (self.word(word, scope), matches!(word[..], [Part::Process { .. }]));
                    let is_descriptor = matches!(source, Source::Duplicate(_))
                        && target.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
                    let is_device =
                        ["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&&*target.text);
                    if !(is_pipe || is_descriptor || is_device) {
                        self.if_strict(&REDIRECTION, &[Arg::literal(">"), target]);
                    }
                    continue;
                }
            };
            match descriptor {
                Descriptor::Number(0) => stdin = input,
                // `{fd}<<<text` may be followed by `<&$fd`.
                Descriptor::Variable(_) => stdin = input.or(stdin),
                Descriptor::Number(_) | Descriptor::Both => {}
            }
        }
        stdin
    }
}

/// Whether the word is `"$@"`, `$@` or `$*`.
fn is_all_arguments(word: &[Part]) -> bool {
    let is = |word: &[Part], names: &[&str]| {
        matches!(word, [Part::Parameter(parameter)] if names.contains(&&*parameter.name)
            && !parameter.indirect
            && matches!(parameter.operation, Operation::Value))
    };
    match word {
        [Part::DoubleQuoted(inner)] => is(inner, &["@"]),
        _ => is(word, &["@", "*"]),
    }
}

/// The words inside `${…}`.
fn operands(parameter: &Parameter) -> impl Iterator<Item = &Vec<Part>> {
    let words = match &parameter.operation {
        Operation::Fallback { word, .. }
        | Operation::Trim { pattern: word, .. }
        | Operation::Case { pattern: word, .. }
        | Operation::Invalid(word) => [Some(word), None],
        Operation::Replace { pattern, replacement, .. } => [Some(pattern), Some(replacement)],
        Operation::Slice { offset, length } => [Some(offset), length.as_ref()],
        Operation::Value
        | Operation::Length
        | Operation::Names { .. }
        | Operation::Transform(_) => [None, None],
    };
    parameter.subscript.iter().chain(words.into_iter().flatten())
}

fn value<'p>(parameter: &'p Parameter, scope: &'p Scope) -> Value<'p> {
    let name = &*parameter.name;
    let known = scope.value(name);
    let value = match parameter.operation {
        _ if parameter.indirect || parameter.subscript.is_some() => return Err("_"),
        // Whatever number it is, it names no other directory.
        Operation::Value if matches!(name, "$" | "RANDOM") => Some("0"),
        Operation::Value => known,
        Operation::Fallback { operator: b'-' | b'=' | b'?', .. } => {
            known.filter(|value| !value.is_empty())
        }
        _ => return Err("_"),
    };
    value.map(Cow::Borrowed).ok_or(name)
}

/// The output of `$(pwd)`, `$(which rm)`, `$(echo words)`, `$(mktemp)` and `$(cat <<'EOF' …)`.
fn predict(list: &[Item], scope: &Scope) -> Option<String> {
    let [Item { first, rest, background: false }] = list else { return None };
    let ([Command { kind: Kind::Simple { assignments, arguments }, redirects, .. }], []) =
        (&first.commands[..], &rest[..])
    else {
        return None;
    };
    let mut words = arguments.iter().map(|argument| match argument {
        Argument::Word(word) => literal(word),
        Argument::Assignment(_) => None,
    });
    let mut next = || words.next().flatten();
    match (&*next()?, arguments.len() - 1, &redirects[..]) {
        ("pwd", 0, _) => scope.value("PWD").map(String::from),
        ("mktemp", count, _) => {
            let is_plain = |word: String| {
                matches!(&*word, "-d" | "-q" | "-t" | "-dt" | "--directory")
                    || word.strip_prefix("/tmp/").is_some_and(|name| !name.contains('/'))
            };
            let is_in_tmp = assignments.is_empty()
                && scope.value("TMPDIR").is_none_or(|it| it == "/tmp")
                && (0..count).all(|_| next().is_some_and(is_plain));
            Some(if is_in_tmp { FRESH } else { FRESH_ELSEWHERE }.into())
        }
        ("which", 1, _) => Some(format!("/bin/{}", next()?)),
        ("command", 2, _) if next()? == "-v" => Some(format!("/bin/{}", next()?)),
        ("echo", count, []) => (0..count).try_fold(String::new(), |line, index| {
            let word = next().filter(|word| !word.starts_with('-') || word.len() > 2)?;
            Some(line + if index > 0 { " " } else { "" } + &word)
        }),
        ("cat", 0, [Redirect { source: Source::HereDocument(body), .. }]) => {
            Some(literal(body.get()?)?.trim_end_matches('\n').into())
        }
        _ => None,
    }
}

/// The text of a word that has no expansions.
fn literal(word: &[Part]) -> Option<String> {
    fn push(word: &[Part], out: &mut Vec<u8>) -> Option<()> {
        word.iter().try_for_each(|part| match part {
            Part::Literal(text) | Part::Quoted(text) => {
                out.extend(text);
                Some(())
            }
            Part::DoubleQuoted(inner) => push(inner, out),
            _ => None,
        })
    }
    let mut text = Vec::new();
    push(word, &mut text)?;
    Some(String::from_utf8_lossy(&text).into_owned())
}
