//! Command-line flags. One that a command does not list is refused.

use crate::shell::{Outcome, Shell};
use crate::{Bytes, lossy};

#[derive(Default)]
pub struct Flags {
    /// By the first of each flag's names, in order.
    pub given: Vec<(&'static str, Bytes)>,
    pub operands: Vec<Bytes>,
}

impl Flags {
    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&[u8]> {
        self.given.iter().rfind(|(given, _)| *given == name).map(|(_, value)| &value[..])
    }

    /// Of flags that overrule each other, the one that counts.
    pub fn last_of(&self, names: &[&str]) -> Option<&'static str> {
        self.given.iter().map(|(name, _)| *name).rfind(|name| names.contains(name))
    }
}

impl Shell {
    /// `known` is like `"r|R|recursive t|target:"`, where `:` takes a value. If it starts with `+`, the first
    /// operand ends the flags.
    pub fn flags(&self, words: &[Bytes], known: &'static str) -> Outcome<Flags> {
        let look_up = |dashes: &str, name: &[u8]| {
            let mut entries = known.trim_start_matches('+').split(' ');
            let entry = entries.find(|entry| {
                entry.trim_end_matches(':').split('|').any(|known| known.as_bytes() == name)
            });
            let entry = entry.ok_or_else(|| {
                self.refuse(format_args!("`{} {dashes}{}`", lossy(&words[0]), lossy(name)))
            })?;
            Ok((entry.split(['|', ':']).next().unwrap_or(entry), entry.ends_with(':')))
        };
        let (mut flags, mut rest) = (Flags::default(), words[1..].iter());
        let next_value = |rest: &mut std::slice::Iter<'_, Bytes>, name| {
            rest.next().cloned().ok_or_else(|| {
                self.refuse(format_args!("`{}` without a value for `{name}`", lossy(&words[0])))
            })
        };
        while let Some(word) = rest.next() {
            match &word[..] {
                b"--" => break,
                [b'-', b'-', long @ ..] => {
                    let mut halves = long.splitn(2, |byte| *byte == b'=');
                    let (name, needs_value) = look_up("--", halves.next().unwrap_or_default())?;
                    flags.given.push(match halves.next() {
                        None if needs_value => (name, next_value(&mut rest, name)?),
                        value => (name, value.unwrap_or_default().into()),
                    });
                }
                [b'-', letters @ ..] if !letters.is_empty() => {
                    let mut letters = letters;
                    while let Some(letter) = letters.split_off(..1) {
                        flags.given.push(match look_up("-", letter)? {
                            (name, false) => (name, Vec::new()),
                            (name, true) if letters.is_empty() => {
                                (name, next_value(&mut rest, name)?)
                            }
                            (name, true) => (name, std::mem::take(&mut letters).into()),
                        });
                    }
                }
                _ => {
                    flags.operands.push(word.clone());
                    if known.starts_with('+') {
                        break;
                    }
                }
            }
        }
        flags.operands.extend(rest.cloned());
        Ok(flags)
    }
}
