//! From words to the strings that commands get.

mod arithmetic;
mod braces;
mod glob;
mod parameter;
mod strings;

use runward_utilities::{Glob, GlobSyntax};
use runward_workspace::guest_bytes;

use crate::shell::{Outcome, Shell};
use crate::syntax::escapes::backslashed;
use crate::syntax::{Part, is_name};
use crate::{Bytes, digits};

const PATTERN_BYTES: &[u8] = b"\\*?[]()|!@+^-";

enum Piece {
    Quoted(Bytes),
    /// Unquoted in the script: it may be a pattern, but is not split.
    Literal(Bytes),
    /// The result of an unquoted expansion.
    Expanded(Bytes),
    /// Between the elements of `$@`.
    Gap,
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
        Piece::Gap => b" ".into(),
    });
    let joined = texts.reduce(|mut all, text| {
        all.extend(text);
        all
    });
    joined.unwrap_or_default()
}

fn split(pieces: Vec<Piece>, separators: &[u8]) -> Vec<Field> {
    let (mut fields, mut open) = (Vec::new(), None::<Field>);
    let may_glob =
        pieces.iter().any(|piece| matches!(piece, Piece::Literal(_) | Piece::Expanded(_)));
    // Blanks and one other separator next to them are a single break.
    let mut ended_by_blank = false;
    for piece in pieces {
        match piece {
            Piece::Gap => fields.extend(open.take()),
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
                    } else if b" \t\n".contains(&byte) {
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
    pub fn separators(&self) -> &[u8] {
        self.variables.text("IFS").unwrap_or(b" \t\n")
    }

    /// Every expansion, then splitting and file names.
    pub fn fields(&mut self, word: &[Part]) -> Outcome<Vec<Bytes>> {
        let mut fields = Vec::new();
        match braces::expand(word) {
            Ok(None) => self.push_fields(word, &mut fields)?,
            Ok(Some(words)) => {
                words.iter().try_for_each(|word| self.push_fields(word, &mut fields))?
            }
            Err(limit) => return Err(self.refuse(limit)),
        }
        Ok(fields)
    }

    fn push_fields(&mut self, word: &[Part], fields: &mut Vec<Bytes>) -> Outcome<()> {
        let is_assignment = matches!(word.first(), Some(Part::Literal(text))
            if text.iter().position(|byte| *byte == b'=').is_some_and(|end| is_name(&text[..end])));
        let pieces = self.pieces(word, if is_assignment { b"=:" } else { b"" })?;
        for field in split(pieces, self.separators()) {
            match (field.has_wildcard && !self.option("noglob"))
                .then(|| self.glob(&field.pattern))
                .flatten()
            {
                Some(names) if !names.is_empty() => fields.extend(names),
                Some(_) if self.option("failglob") => {
                    return Err(
                        self.abandon(format_args!("no match: {}", crate::lossy(&field.text)))
                    );
                }
                Some(_) if self.option("nullglob") => {}
                _ => fields.push(field.text),
            }
        }
        Ok(())
    }

    /// One string, neither split nor matched with files.
    pub fn text(&mut self, word: &[Part]) -> Outcome<Bytes> {
        self.escaped_text(word, b"")
    }

    pub fn assigned_text(&mut self, word: &[Part]) -> Outcome<Bytes> {
        Ok(join(self.pieces(word, b":")?, b""))
    }

    /// With a backslash before those of `special` that were quoted.
    pub fn escaped_text(&mut self, word: &[Part], special: &[u8]) -> Outcome<Bytes> {
        Ok(join(self.pieces(word, b"")?, special))
    }

    /// With a NUL, which no word holds, before each quoted punctuation mark.
    pub fn regex(&mut self, word: &[Part]) -> Outcome<Bytes> {
        let mark = |byte: u8| byte.is_ascii_punctuation().then_some(0).into_iter().chain([byte]);
        let pieces = self.pieces(word, b"")?.into_iter().map(|piece| match piece {
            Piece::Quoted(text) => Piece::Literal(text.into_iter().flat_map(mark).collect()),
            other => other,
        });
        Ok(join(pieces.collect(), b""))
    }

    pub fn pattern(&mut self, word: &[Part]) -> Outcome<Glob> {
        let text = self.escaped_text(word, PATTERN_BYTES)?;
        Ok(self.compile_glob(&text, "nocasematch"))
    }

    fn compile_glob(&self, text: &[u8], case_option: &str) -> Glob {
        let (unicode, ignores_case) = (self.is_unicode(), self.option(case_option));
        Glob::new(text, GlobSyntax { unicode, ignores_case, has_groups: true })
    }

    /// In arithmetic, `~` is an operator.
    pub fn expression(&mut self, word: &[Part]) -> Outcome<Bytes> {
        let mut pieces = Vec::new();
        word.iter().try_for_each(|part| self.expand_part(part, true, &mut pieces))?;
        Ok(join(pieces, b""))
    }

    pub fn calculate(&mut self, word: &[Part]) -> Outcome<i64> {
        let text = self.expression(word)?;
        self.arithmetic(&text)
    }

    /// A tilde counts at the start, and after any of `tilde_after`.
    fn pieces(&mut self, word: &[Part], tilde_after: &[u8]) -> Outcome<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (index, part) in word.iter().enumerate() {
            match part {
                Part::Literal(text) if text.contains(&b'~') => {
                    let mut chunks = text
                        .split_inclusive(|byte| tilde_after.contains(byte))
                        .enumerate()
                        .peekable();
                    while let Some((position, chunk)) = chunks.next() {
                        let end = chunk.iter().position(|byte| b"/:".contains(byte));
                        let is_whole =
                            end.is_some() || (index + 1 == word.len() && chunks.peek().is_none());
                        let (prefix, rest) = chunk.split_at(end.unwrap_or(chunk.len()));
                        match self
                            .tilde(prefix)
                            .filter(|_| is_whole && (index == 0 || position > 0))
                        {
                            // The home is `/`, and `//name` would surprise.
                            Some(home) if home == b"/" && rest.starts_with(b"/") => {
                                pieces.push(Piece::Literal(rest.into()))
                            }
                            Some(home) => {
                                pieces.extend([Piece::Quoted(home), Piece::Literal(rest.into())])
                            }
                            None => pieces.push(Piece::Literal(chunk.into())),
                        }
                    }
                }
                _ => self.expand_part(part, false, &mut pieces)?,
            }
        }
        Ok(pieces)
    }

    fn tilde(&self, prefix: &[u8]) -> Option<Bytes> {
        let directory = match prefix {
            b"~" => self.variables.text("HOME").unwrap_or(b"/"),
            b"~+" => &guest_bytes(&self.cwd),
            b"~-" => self.variables.text("OLDPWD")?,
            _ => return None,
        };
        Some(directory.into())
    }

    fn expand_part(&mut self, part: &Part, quoted: bool, out: &mut Vec<Piece>) -> Outcome<()> {
        match part {
            Part::Literal(text) if !quoted => out.push(Piece::Literal(text.clone())),
            Part::Literal(text) | Part::Quoted(text) => out.push(Piece::Quoted(text.clone())),
            Part::DoubleQuoted(parts) if parts.is_empty() => out.push(Piece::Quoted(Vec::new())),
            Part::DoubleQuoted(parts) => {
                parts.iter().try_for_each(|part| self.expand_part(part, true, out))?
            }
            Part::Parameter(parameter) => self.expand_parameter(parameter, quoted, out)?,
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
}
