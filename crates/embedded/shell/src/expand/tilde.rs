//! `~` and its kin.

use super::Piece;
use crate::flow::Outcome;
use crate::shell::Shell;
use crate::{Bytes, lossy};

/// Where in a word a tilde counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Tildes {
    Nowhere,
    AtStart,
    /// In an assignment's value: at the start and after each colon.
    AfterColons,
    /// In an argument that looks like an assignment: as in a value, from its first `=` on.
    AfterEquals,
}

impl Shell {
    /// `text` is an unquoted part of a word, and may be its first part or its last.
    pub(super) fn expand_tildes(
        &self,
        mut text: &[u8],
        tildes: &mut Tildes,
        mut is_start: bool,
        is_last: bool,
        out: &mut Vec<Piece>,
    ) -> Outcome<()> {
        if let (Tildes::AfterEquals, Some(equals)) =
            (*tildes, text.iter().position(|byte| *byte == b'='))
        {
            out.push(Piece::Literal(text[..=equals].into()));
            (text, *tildes, is_start) = (&text[equals + 1..], Tildes::AfterColons, true);
        }
        if matches!(tildes, Tildes::Nowhere | Tildes::AfterEquals) || !text.contains(&b'~') {
            out.push(Piece::Literal(text.into()));
            return Ok(());
        }
        for chunk in text.split_inclusive(|byte| *byte == b':' && *tildes == Tildes::AfterColons) {
            let end = chunk.iter().position(|byte| b"/:".contains(byte));
            let (prefix, rest) = chunk.split_at(end.unwrap_or(chunk.len()));
            let counts = std::mem::replace(&mut is_start, true) && (end.is_some() || is_last);
            self.refuse_if(
                counts
                    && prefix.starts_with(b"~")
                    && rest.starts_with(b":")
                    && *tildes == Tildes::AtStart
                    && !is_last,
                "`~:` before a quote or an expansion",
            )?;
            match if counts { self.tilde(prefix)? } else { None } {
                // The home is `/`, and `//name` would surprise.
                Some(home) if home == b"/" && rest.starts_with(b"/") => {
                    out.push(Piece::Literal(rest.into()))
                }
                Some(home) => out.extend([Piece::Quoted(home), Piece::Literal(rest.into())]),
                None => out.push(Piece::Literal(chunk.into())),
            }
        }
        Ok(())
    }

    fn tilde(&self, prefix: &[u8]) -> Outcome<Option<Bytes>> {
        let Some(name) = prefix.strip_prefix(b"~") else { return Ok(None) };
        let directory = match name {
            b"" => self.variables.text("HOME"),
            b"+" => return Ok(self.variables.text("PWD").map(Into::into)),
            b"-" => return Ok(self.variables.text("OLDPWD").map(Into::into)),
            // A host would know its users, and bash its directory stack.
            _ if name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-_".contains(byte)) => {
                None
            }
            _ => return Ok(None),
        };
        directory
            .map(|found| Some(found.into()))
            .ok_or_else(|| self.refuse(format_args!("`{}` here", lossy(prefix))))
    }
}
