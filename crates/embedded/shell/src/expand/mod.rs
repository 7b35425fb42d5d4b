//! From words to the strings that commands get.

mod arithmetic;
mod braces;
mod glob;
mod parameter;
mod strings;
mod tilde;

use runward_utilities::{Glob, GlobSyntax};

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::syntax::escapes::backslashed;
use crate::syntax::{Operation, Parameter, Parser, Part, is_name};
use crate::{Bytes, digits, lossy};

pub use braces::has_braces;
pub use strings::Case;
use tilde::Tildes;

const PATTERN_BYTES: &[u8] = b"\\*?[]()|!@+^-#%:=.";
const SUBSCRIPT_BYTES: &[u8] = b"\\[]$`'\"~";

enum Piece {
    Quoted(Bytes),
    /// Unquoted in the script: it may be a pattern, but is not split.
    Literal(Bytes),
    /// The result of an unquoted expansion.
    Expanded(Bytes),
    /// Starts a list such as `$@` or, if `joined`, `$*`. It is `changed` if an operator was applied to it.
    List {
        joined: bool,
        changed: bool,
        is_empty: bool,
        has_empty_item: bool,
    },
    /// Between the elements of `$@`. Where no fields are made, it is `joint`.
    Gap {
        quoted: bool,
        joint: Option<u8>,
    },
}

impl Piece {
    fn result(text: Bytes, quoted: bool) -> Self {
        if quoted { Self::Quoted(text) } else { Self::Expanded(text) }
    }
}

#[derive(Default)]
struct Field {
    text: Bytes,
    /// The same, with what was quoted escaped.
    pattern: Bytes,
    has_wildcard: bool,
}

impl Field {
    fn push_unquoted(&mut self, text: &[u8]) {
        self.text.extend(text);
        self.pattern.extend(text);
        self.has_wildcard |= text.iter().any(|byte| b"*?[(".contains(byte));
    }
}

fn join(pieces: Vec<Piece>, escape: &[u8]) -> Bytes {
    let texts = pieces.into_iter().map(|piece| match piece {
        Piece::Quoted(text) if !escape.is_empty() => backslashed(&text, escape),
        Piece::Quoted(text) | Piece::Literal(text) | Piece::Expanded(text) => text,
        Piece::List { .. } => Vec::new(),
        Piece::Gap { joint, .. } => joint.into_iter().collect(),
    });
    let joined = texts.reduce(|mut all, text| {
        all.extend(text);
        all
    });
    joined.unwrap_or_default()
}

fn parameters(word: &[Part]) -> Vec<&Parameter> {
    let found = word.iter().flat_map(|part| match part {
        Part::Parameter(parameter) => vec![&**parameter],
        Part::DoubleQuoted(parts) => parameters(parts),
        _ => Vec::new(),
    });
    found.collect()
}

/// In a here-document, bash loses count of such parentheses.
fn has_parentheses_in_pattern(word: &[Part], is_pattern: bool) -> bool {
    word.iter().any(|part| match part {
        Part::Arithmetic(_) | Part::Command(_) => is_pattern,
        Part::DoubleQuoted(parts) => has_parentheses_in_pattern(parts, is_pattern),
        Part::Parameter(found) => match &found.operation {
            Operation::Fallback { word, .. } => has_parentheses_in_pattern(word, is_pattern),
            Operation::Trim { pattern, .. } | Operation::Case { pattern, .. } => {
                has_parentheses_in_pattern(pattern, true)
            }
            Operation::Replace { pattern, replacement, .. } => {
                has_parentheses_in_pattern(pattern, true)
                    || has_parentheses_in_pattern(replacement, true)
            }
            _ => false,
        },
        _ => false,
    })
}

fn looks_assigned(text: &[u8]) -> bool {
    let Some(equals) = text.iter().position(|byte| *byte == b'=') else { return false };
    Parser::new(text[..equals].strip_suffix(b"+").unwrap_or(&text[..equals]))
        .reference()
        .is_some_and(|found| is_name(found.name.as_bytes()))
}

/// Bash expands the subscript of a word written as `name[…]` once. This keeps a builtin from expanding it again.
pub fn protect_subscript(word: &[Part], text: Bytes) -> Bytes {
    match (word.first(), text.iter().position(|byte| *byte == b'[')) {
        (Some(Part::Literal(start)), Some(open))
            if start.contains(&b'[') && text.ends_with(b"]") =>
        {
            [&text[..=open], &backslashed(&text[open + 1..text.len() - 1], SUBSCRIPT_BYTES), b"]"]
                .concat()
        }
        _ => text,
    }
}

/// Such separators count once in a row, and not at either end.
pub fn is_blank(separator: u8) -> bool {
    b" \t\n\r\x0b\x0c".contains(&separator)
}

fn split(pieces: Vec<Piece>, separators: &[u8]) -> Vec<Field> {
    let (mut fields, mut open) = (Vec::new(), None::<Field>);
    let may_glob =
        pieces.iter().any(|piece| matches!(piece, Piece::Literal(_) | Piece::Expanded(_)));
    // Blanks and one other separator next to them are a single break.
    let mut ended_by_blank = false;
    for mut piece in pieces {
        if let (Piece::Gap { quoted: false, .. }, [first, ..]) = (&piece, separators) {
            piece = Piece::Expanded(vec![*first]);
        }
        match piece {
            Piece::List { .. } => {}
            Piece::Gap { .. } => fields.extend(open.take()),
            Piece::Literal(text) => open.get_or_insert_default().push_unquoted(&text),
            Piece::Quoted(text) => {
                let field = open.get_or_insert_default();
                if may_glob {
                    field.pattern.extend(backslashed(&text, PATTERN_BYTES));
                }
                field.text.extend(text);
            }
            Piece::Expanded(text) => {
                for byte in text {
                    if !separators.contains(&byte) {
                        open.get_or_insert_default().push_unquoted(&[byte]);
                    } else if is_blank(byte) {
                        ended_by_blank |= open.is_some();
                        fields.extend(open.take());
                    } else {
                        fields
                            .extend(open.take().or_else(|| (!ended_by_blank).then(Field::default)));
                        ended_by_blank = false;
                    }
                }
            }
        }
    }
    fields.extend(open);
    fields
}

impl Shell {
    pub fn separators(&self) -> Outcome<&[u8]> {
        self.refuse_if(
            self.variables.get("IFS").is_some_and(|found| found.is_array()),
            "an array as `IFS`",
        )?;
        match self.variables.text("IFS") {
            Some(given) if !given.is_ascii() && self.is_unicode() => {
                Err(self.refuse("an `IFS` that is not ASCII"))
            }
            given => Ok(given.unwrap_or(b" \t\n")),
        }
    }

    /// Every expansion, then splitting and file names.
    pub fn fields(&mut self, word: &[Part]) -> Outcome<Vec<Bytes>> {
        let is_assignment =
            matches!(word.first(), Some(Part::Literal(text)) if looks_assigned(text));
        self.braced_fields(word, if is_assignment { Tildes::AfterEquals } else { Tildes::AtStart })
    }

    /// For a word in an array's parentheses.
    pub fn element_fields(&mut self, word: &[Part]) -> Outcome<Vec<Bytes>> {
        self.braced_fields(word, Tildes::AtStart)
    }

    fn braced_fields(&mut self, word: &[Part], tildes: Tildes) -> Outcome<Vec<Bytes>> {
        let mut fields = Vec::new();
        match if self.option("braceexpand") { braces::expand(word) } else { Ok(None) } {
            Ok(None) => self.push_fields(word, tildes, &mut fields)?,
            Ok(Some(words)) => words
                .iter()
                .try_for_each(|word| self.push_fields(word, Tildes::AtStart, &mut fields))?,
            Err(limit) => return Err(self.refuse(limit)),
        }
        Ok(fields)
    }

    fn push_fields(
        &mut self,
        word: &[Part],
        tildes: Tildes,
        fields: &mut Vec<Bytes>,
    ) -> Outcome<()> {
        let pieces = self.pieces(word, tildes)?;
        let splits =
            pieces.iter().any(|piece| matches!(piece, Piece::Expanded(_) | Piece::Gap { .. }));
        for field in split(pieces, if splits { self.separators()? } else { b"" }) {
            let globs = field.has_wildcard && !self.option("noglob");
            match if globs { self.glob(&field.pattern)? } else { None } {
                Some(names) if !names.is_empty() => fields.extend(names),
                Some(_) if self.option("failglob") => {
                    return Err(self.abandon(format_args!("no match: {}", lossy(&field.text))));
                }
                Some(_) if self.option("nullglob") => {}
                _ => fields.push(field.text),
            }
        }
        Ok(())
    }

    /// One string, neither split nor matched with files.
    pub fn text(&mut self, word: &[Part]) -> Outcome<Bytes> {
        self.escaped_text(word, b"", Tildes::AtStart)
    }

    /// A here-document, in which bash joins `$*` in ways of its own.
    pub fn document_text(&mut self, word: &[Part]) -> Outcome<Bytes> {
        self.refuse_if(
            has_parentheses_in_pattern(word, false),
            "`$(…)` or `$((…))` inside a pattern or replacement in a here-document",
        )?;
        let pieces = self.unsplit_pieces(word, Tildes::Nowhere)?;
        let has = |kind| {
            pieces
                .iter()
                .any(|piece| matches!(piece, Piece::List { joined, .. } if *joined == kind))
        };
        let is_odd = has(false)
            || !self.joins_with_space()
            || pieces.iter().any(|piece| matches!(piece, Piece::List { has_empty_item: true, .. }));
        let is_split = has(false)
            && self
                .variables
                .text("IFS")
                .is_some_and(|separators| !separators.iter().copied().all(is_blank));
        self.refuse_if(
            (has(true) && is_odd) || is_split,
            "`$*` or `$@` in a here-document, with a changed `IFS`, empty elements or each other",
        )?;
        Ok(join(pieces, b""))
    }

    /// Whether `IFS` is empty, or has more than blanks.
    fn has_odd_separators(&self) -> bool {
        let separators = self.variables.text("IFS");
        separators.is_some_and(|all| all.is_empty() || !all.iter().copied().all(is_blank))
    }

    fn joins_with_space(&self) -> bool {
        self.variables.text("IFS").is_none_or(|separators| separators.starts_with(b" "))
    }

    /// Where no fields are made, what bash puts between the elements of a changed `$@` depends on the operator.
    fn unsplit_pieces(&mut self, word: &[Part], tildes: Tildes) -> Outcome<Vec<Piece>> {
        let pieces = self.pieces(word, tildes)?;
        let is_changed =
            pieces.iter().any(|piece| matches!(piece, Piece::List { changed: true, .. }));
        self.refuse_if(
            is_changed
                && pieces.iter().any(|piece| matches!(piece, Piece::Gap { .. }))
                && !self.joins_with_space(),
            "an operator on `$@` that gives one string, with a changed `IFS`",
        )?;
        Ok(pieces)
    }

    pub fn assigned_text(&mut self, word: &[Part]) -> Outcome<Bytes> {
        Ok(join(self.unsplit_pieces(word, Tildes::AfterColons)?, b""))
    }

    pub fn text_without_tildes(&mut self, word: &[Part]) -> Outcome<Bytes> {
        Ok(join(self.unsplit_pieces(word, Tildes::Nowhere)?, b""))
    }

    /// With a backslash before those of `special` that were quoted.
    fn escaped_text(&mut self, word: &[Part], special: &[u8], tildes: Tildes) -> Outcome<Bytes> {
        let pieces = self.unsplit_pieces(word, tildes)?;
        let is_odd = |piece: &Piece| match piece {
            Piece::List { joined: false, has_empty_item, .. } => {
                *has_empty_item || self.has_odd_separators()
            }
            _ => false,
        };
        self.refuse_if(
            pieces.iter().any(is_odd),
            "`$@` as one word, with an empty element or a changed `IFS`",
        )?;
        // Bash then splits the unquoted part, and joins it again with spaces.
        let is_split = word.iter().any(|part| matches!(part, Part::DoubleQuoted(_)))
            && pieces.iter().any(|piece| matches!(piece, Piece::List { joined: false, .. }))
            && pieces.iter().any(|piece| matches!(piece, Piece::Expanded(text) if text.iter().any(u8::is_ascii_whitespace)));
        self.refuse_if(is_split, "`$@`, quotes and unquoted blanks in one word")?;
        Ok(join(pieces, special))
    }

    /// With a NUL, which no word holds, before each quoted punctuation mark.
    pub fn regex(&mut self, word: &[Part]) -> Outcome<Bytes> {
        let mark = |byte: u8| byte.is_ascii_punctuation().then_some(0).into_iter().chain([byte]);
        let pieces = self.pieces(word, Tildes::AtStart)?.into_iter().map(|piece| match piece {
            Piece::Quoted(text) => Piece::Literal(text.into_iter().flat_map(mark).collect()),
            other => other,
        });
        Ok(join(pieces.collect(), b""))
    }

    /// For `case` and `[[ … ]]`.
    pub fn pattern(&mut self, word: &[Part], has_groups: bool) -> Outcome<Glob> {
        let text = self.escaped_text(word, PATTERN_BYTES, Tildes::AtStart)?;
        self.compile_glob(&text, self.option("nocasematch"), has_groups)
    }

    fn compile_glob(&self, text: &[u8], ignores_case: bool, has_groups: bool) -> Outcome<Glob> {
        let has_groups = has_groups || self.option("extglob");
        let glob =
            Glob::new(text, GlobSyntax { unicode: self.is_unicode(), ignores_case, has_groups });
        if glob.is_malformed() {
            return Err(self.refuse(format_args!("the pattern `{}`", lossy(text))));
        }
        Ok(glob)
    }

    /// Text for the calculator, in which `~` is an operator. What an expansion puts inside a subscript is escaped, so
    /// that it cannot end the subscript or be expanded again.
    pub fn expression(&mut self, word: &[Part]) -> Outcome<Bytes> {
        let (mut text, mut open_brackets) = (Vec::new(), 0);
        for part in word {
            let mut pieces = Vec::new();
            match part {
                Part::Literal(literal) => {
                    open_brackets += literal
                        .iter()
                        .map(|byte| i32::from(*byte == b'[') - i32::from(*byte == b']'))
                        .sum::<i32>();
                    text.extend(literal);
                }
                Part::Quoted(_) => {
                    return Err(self.refuse("single quotes or a backslash in arithmetic"));
                }
                _ => self.expand_part(part, true, &mut pieces)?,
            }
            text.extend(join(pieces, if open_brackets > 0 { SUBSCRIPT_BYTES } else { b"" }));
        }
        Ok(text)
    }

    pub fn calculate(&mut self, word: &[Part]) -> Outcome<i64> {
        let text = self.expression(word)?;
        self.arithmetic(&text)
    }

    fn pieces(&mut self, word: &[Part], mut tildes: Tildes) -> Outcome<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (index, part) in word.iter().enumerate() {
            match part {
                Part::Literal(text) => self.expand_tildes(
                    text,
                    &mut tildes,
                    index == 0,
                    index + 1 == word.len(),
                    &mut pieces,
                )?,
                Part::Parameter(parameter) => {
                    self.expand_parameter(parameter, false, tildes, &mut pieces)?
                }
                _ => self.expand_part(part, false, &mut pieces)?,
            }
        }
        // Beside a list, bash splits even the quoted result of an operator.
        let has = |wanted: fn(&Piece) -> bool| pieces.iter().any(wanted);
        let may_split = has(|it| matches!(it, Piece::List { .. }))
            && has(|it| matches!(it, Piece::List { joined: false, .. } | Piece::Expanded(_)));
        if may_split && self.has_odd_separators() {
            let found = parameters(word);
            self.refuse_if(
                found.len() > 1 && found.iter().any(|it| !matches!(it.operation, Operation::Value)),
                "a list, another expansion and an operator in one word, with a changed `IFS`",
            )?;
        }
        Ok(pieces)
    }

    fn expand_part(&mut self, part: &Part, quoted: bool, out: &mut Vec<Piece>) -> Outcome<()> {
        match part {
            Part::Literal(text) | Part::Quoted(text) => out.push(Piece::Quoted(text.clone())),
            Part::DoubleQuoted(parts) => self.expand_quoted(parts, out)?,
            Part::Parameter(parameter) => {
                self.expand_parameter(parameter, quoted, Tildes::Nowhere, out)?
            }
            Part::Command(list) => out.push(Piece::result(self.substitute(list)?, quoted)),
            Part::Arithmetic(word) => {
                out.push(Piece::result(digits(self.calculate(word)?), quoted))
            }
            Part::Process { list, is_read } => {
                out.push(Piece::Quoted(self.substitute_process(list, *is_read)?))
            }
        }
        Ok(())
    }

    /// Quotes make a field even of nothing, unless they hold a `$@` that has no elements.
    fn expand_quoted(&mut self, parts: &[Part], out: &mut Vec<Piece>) -> Outcome<()> {
        let start = out.len();
        parts.iter().try_for_each(|part| self.expand_part(part, true, out))?;
        let has = |wanted: fn(&Piece) -> bool| out[start..].iter().any(wanted);
        // An operand leaves no piece for an empty `$@`.
        let has_list_in_operand = |part: &Part| {
            matches!(part, Part::Parameter(found) if matches!(&found.operation, Operation::Fallback { word, .. }
                if parameters(word).iter().any(|inner| inner.name == "@" || inner.subscript.is_some())))
        };
        let is_mixed = (has(|piece| matches!(piece, Piece::List { joined: false, .. }))
            || (parts.len() > 1 && parts.iter().any(has_list_in_operand)))
            && has(
                |piece| matches!(piece, Piece::List { joined: true, changed, is_empty, has_empty_item } if *changed || *is_empty || *has_empty_item),
            );
        self.refuse_if(
            is_mixed,
            "`$@` in one pair of quotes with a `$*` that is empty or has an operator",
        )?;
        let is_empty_list =
            |piece: &Piece| matches!(piece, Piece::List { joined: false, is_empty: true, .. });
        let is_nothing = |piece: &Piece| {
            is_empty_list(piece) || matches!(piece, Piece::Quoted(text) if text.is_empty())
        };
        if out[start..].iter().all(is_nothing) && out[start..].iter().any(is_empty_list) {
            let has_operator = |part: &Part| matches!(part, Part::Parameter(found) if !matches!(found.operation, Operation::Value));
            self.refuse_if(
                parts.len() > 1 && parts.iter().any(has_operator),
                "an empty `$@` in quotes with an operator that gives nothing",
            )?;
            out.truncate(start);
        }
        out.extend(parts.is_empty().then(|| Piece::Quoted(Vec::new())));
        Ok(())
    }
}
