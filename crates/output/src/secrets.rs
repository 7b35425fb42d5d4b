//! Masks secrets in text, and in a stream that can be cut anywhere.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::{Deserialize, Serialize};

/// Variables whose values must never be stored or returned.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(String, String)>", into = "Vec<(String, String)>")]
pub struct Secrets {
    named: Vec<(String, String)>,
    forms: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
}

impl From<Vec<(String, String)>> for Secrets {
    fn from(named: Vec<(String, String)>) -> Self {
        let mut forms = Vec::new();
        for (name, value) in &named {
            // Tools drop a final newline, and a terminal turns each of the others into CRLF.
            let value = value.trim();
            let marker = Self::marker(name);
            forms.extend(
                value.contains('\n').then(|| (value.replace('\n', "\r\n"), marker.clone())),
            );
            forms.extend((!value.is_empty()).then(|| (value.to_owned(), marker)));
        }
        let finder = (!forms.is_empty()).then(|| {
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest).build(forms.iter().map(|(form, _)| form))
        });
        Self {
            named,
            forms,
            finder: finder.transpose().expect("secrets are far below the search's size limit"),
        }
    }
}

impl From<Secrets> for Vec<(String, String)> {
    fn from(secrets: Secrets) -> Self {
        secrets.named
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.named.iter().map(|(name, _)| name)).finish()
    }
}

impl Secrets {
    pub fn marker(name: &str) -> String {
        format!("[secret:{name}]")
    }

    /// Names and values.
    pub fn variables(&self) -> &[(String, String)] {
        &self.named
    }

    /// Each way that a value can appear, and the marker that replaces it.
    pub fn forms(&self) -> &[(String, String)] {
        &self.forms
    }

    pub fn appear_in(&self, text: impl AsRef<[u8]>) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.is_match(text.as_ref()))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.finder {
            Some(finder) if finder.is_match(text) => finder
                .replace_all(text, &self.forms.iter().map(|(_, marker)| marker).collect::<Vec<_>>())
                .into(),
            _ => text.into(),
        }
    }

    /// Masks the next `chunk` of a stream. An end that could be the start of a secret waits in `held` for the next
    /// call, or until one says that the stream is `finished`.
    pub fn mask_stream<'a>(
        &self,
        held: &mut Vec<u8>,
        chunk: &'a [u8],
        finished: bool,
    ) -> Cow<'a, [u8]> {
        let Some(finder) = &self.finder else { return chunk.into() };
        held.extend_from_slice(chunk);
        let undecided_from = |start: usize| {
            if finished { held.len() } else { start + self.unfinished_start(&held[start..]) }
        };
        let (mut masked, mut done, mut undecided) =
            (Vec::with_capacity(held.len()), 0, undecided_from(0));
        for found in finder.find_iter(held.as_slice()) {
            if found.start() >= undecided {
                break;
            }
            masked.extend_from_slice(&held[done..found.start()]);
            masked.extend_from_slice(self.forms[found.pattern()].1.as_bytes());
            done = found.end();
            if done > undecided {
                undecided = undecided_from(done);
            }
        }
        masked.extend_from_slice(&held[done..undecided]);
        held.drain(..undecided);
        masked.into()
    }

    /// Where the longest end of `bytes` begins that more bytes could make into a secret.
    fn unfinished_start(&self, bytes: &[u8]) -> usize {
        let starts = self.forms.iter().filter_map(|(form, _)| {
            (bytes.len().saturating_sub(form.len() - 1)..bytes.len())
                .find(|start| form.as_bytes().starts_with(&bytes[*start..]))
        });
        starts.min().unwrap_or(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let named = [("SHORT", "abab"), ("LONG", "ababcd"), ("KEY", "one\ntwo\n")];
        Vec::from(named.map(|(name, value)| (name.to_owned(), value.to_owned()))).into()
    }

    #[test]
    fn a_stream_is_masked_the_same_wherever_it_is_cut() {
        let text = "aababab ababcd one\r\ntwo one\ntwo ababc";
        let expected = "a[secret:SHORT]ab [secret:LONG] [secret:KEY] [secret:KEY] [secret:SHORT]c";
        assert_eq!(secrets().mask(text), expected);
        let secrets = secrets();
        for first in 0..=text.len() {
            for second in first..=text.len() {
                let mut held = Vec::new();
                let pieces = [
                    (&text[..first], false),
                    (&text[first..second], false),
                    (&text[second..], true),
                ];
                let masked = pieces.map(|(piece, last)| {
                    secrets.mask_stream(&mut held, piece.as_bytes(), last).into_owned()
                });
                assert_eq!(masked.concat(), expected.as_bytes(), "cut at {first} and {second}");
            }
        }
    }

    #[test]
    fn only_what_could_begin_a_secret_is_held_back() {
        assert_eq!(*secrets().mask_stream(&mut Vec::new(), b"Password: ab", false), *b"Password: ");
    }
}
