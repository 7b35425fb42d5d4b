//! Reads a git config file by the rules of git's own parser, and finds its risky entries.
//!
//! A disagreement with git would let a setting through unseen, so whatever git might read otherwise counts as risky.

use std::ops::Range;

use crate::git_keys::is_risky;

/// The key of the entry that stands for text that cannot be parsed.
pub const UNPARSED: &str = "(not a setting)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// As `git config --list` shows it: the section and the name are in lower case.
    pub key: String,
    pub value: String,
    /// From the start of the name to the end of the value's last line.
    bytes: Range<usize>,
}

impl Entry {
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.key, &self.value) == (&other.key, &other.value)
    }
}

pub fn risky_entries(text: &[u8]) -> Vec<Entry> {
    let mut all = entries(text);
    all.retain(|entry| is_risky(&entry.key, &entry.value));
    all
}

/// `text` less some of its own entries, which are in their order.
pub fn without(text: &[u8], unwanted: &[Entry]) -> Vec<u8> {
    let (mut kept, mut done) = (Vec::new(), 0);
    for entry in unwanted {
        kept.extend(&text[done..entry.bytes.start]);
        done = entry.bytes.end;
    }
    kept.extend(&text[done..]);
    kept
}

/// One setting as a section of its own.
pub fn render(key: &str, value: &str) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let (sections, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match sections.split_once('.') {
        Some((section, subsection)) => format!("{section} \"{}\"", escaped(subsection)),
        None => sections.to_owned(),
    };
    format!("[{header}]\n\t{name} = \"{}\"\n", escaped(value).replace('\n', "\\n"))
}

fn entries(text: &[u8]) -> Vec<Entry> {
    let unparsed = |start: usize| Entry {
        key: UNPARSED.into(),
        value: String::from_utf8_lossy(&text[start..]).into_owned(),
        bytes: start..text.len(),
    };
    // To git a NUL ends a key, so that `[core "pager\0"]` would pass for another one.
    if text.contains(&0) {
        return vec![unparsed(0)];
    }
    let mut reader = Reader { text, at: if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 } };
    let (mut found, mut section) = (Vec::new(), String::new());
    while reader.at < text.len() {
        let start = reader.at;
        let parsed = match reader.next() {
            b' ' | b'\t' | b'\n' | b'\r' => Some(()),
            b'#' | b';' => reader.skip_line(),
            b'[' => reader.header().map(|header| section = header),
            first if first.is_ascii_alphabetic() => reader.setting(first).map(|(name, value)| {
                let (end, key) = (reader.at.min(text.len()), format!("{section}.{name}"));
                let end = end - usize::from(text[..end].ends_with(b"\n"));
                found.push(Entry { key, value, bytes: start..end });
            }),
            _ => None,
        };
        if parsed.is_none() {
            found.push(unparsed(start));
            break;
        }
    }
    found
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// CRLF and the end of the text both read as a line feed.
    fn next(&mut self) -> u8 {
        let rest = self.text.get(self.at..).unwrap_or_default();
        self.at += 1 + usize::from(rest.starts_with(b"\r\n"));
        if rest.starts_with(b"\r\n") { b'\n' } else { *rest.first().unwrap_or(&b'\n') }
    }

    fn skip_line(&mut self) -> Option<()> {
        while self.next() != b'\n' {}
        Some(())
    }

    /// Adds a name's characters to `name`, and returns the byte after them.
    fn name(&mut self, name: &mut String, extra: u8) -> u8 {
        loop {
            match self.next() {
                byte if byte.is_ascii_alphanumeric() || byte == b'-' || byte == extra => {
                    name.push(byte.to_ascii_lowercase().into())
                }
                other => return other,
            }
        }
    }

    fn after_blanks(&mut self, mut byte: u8) -> u8 {
        while matches!(byte, b' ' | b'\t') {
            byte = self.next();
        }
        byte
    }

    fn header(&mut self) -> Option<String> {
        let mut section = String::new();
        match self.name(&mut section, b'.') {
            b']' => return Some(section),
            blank @ (b' ' | b'\t') if self.after_blanks(blank) == b'"' => {}
            _ => return None,
        }
        let mut subsection = Vec::new();
        loop {
            subsection.push(match self.next() {
                b'"' => break,
                b'\\' => self.next(),
                byte => byte,
            });
            subsection.last().filter(|byte| **byte != b'\n')?;
        }
        (self.next() == b']').then(|| format!("{section}.{}", String::from_utf8_lossy(&subsection)))
    }

    fn setting(&mut self, first: u8) -> Option<(String, String)> {
        let mut name = char::from(first.to_ascii_lowercase()).to_string();
        let after = self.name(&mut name, b'-');
        match self.after_blanks(after) {
            b'\n' => Some((name, "true".into())),
            b'=' => Some((name, self.value()?)),
            _ => None,
        }
    }

    fn value(&mut self) -> Option<String> {
        // Blanks count only if something follows them.
        let (mut value, mut length, mut is_quoted) = (Vec::new(), 0, false);
        loop {
            match self.next() {
                b'\n' if is_quoted => return None,
                b'\n' => break,
                b'#' | b';' if !is_quoted => break self.skip_line()?,
                blank @ (b' ' | b'\t' | b'\r') if !is_quoted => {
                    value.extend((!value.is_empty()).then_some(blank));
                    continue;
                }
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b'n' => value.push(b'\n'),
                    b't' => value.push(b'\t'),
                    b'b' => value.push(0x08),
                    plain @ (b'\\' | b'"') => value.push(plain),
                    _ => return None,
                },
                byte => value.push(byte),
            }
            length = value.len();
        }
        Some(String::from_utf8_lossy(&value[..length]).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    /// `None` if git refuses the text.
    fn read_by_git(text: &[u8]) -> Option<Vec<(String, String)>> {
        let mut git = Command::new("git");
        git.args(["config", "--file", "-", "--no-includes", "--list", "--null"]).env_clear();
        git.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(std::env::temp_dir());
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(text).unwrap();
        let output = child.wait_with_output().ok().filter(|it| it.status.success())?;
        let pair = |entry: &str| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        };
        Some(String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(pair).collect())
    }

    #[test]
    fn random_text_is_read_as_git_reads_it_and_stays_harmless_once_stripped() {
        #[rustfmt::skip]
        let pieces = [
            "[core]", "[user]", "[diff \"a\\\"b\"]", "[Diff.a]", "pager", "name", "textconv", "\npager=", "\nname = ", "=",
            "\n", "\n", "\r\n", " ", "x", "x y", "\"", "\"#\"", "\\\n", "\\\\", "#", ";",
        ];
        let (mut seed, mut accepted) = (1_u64, 0);
        for _ in 0..600 {
            let mut text = b"[user]\nname=".to_vec();
            for _ in 0..8 {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                text.extend(pieces[(seed >> 33) as usize % pieces.len()].bytes());
            }
            let shown = String::from_utf8_lossy(&text);
            if let Some(expected) = read_by_git(&text) {
                let found = entries(&text).into_iter().map(|entry| (entry.key, entry.value));
                assert_eq!(found.collect::<Vec<_>>(), expected, "{shown:?}");
                accepted += 1;
            }
            let left = read_by_git(&without(&text, &risky_entries(&text)));
            assert!(
                left.expect(&shown).iter().all(|(key, value)| !is_risky(key, value)),
                "{shown:?}"
            );
        }
        assert!(accepted > 100);
    }

    #[test]
    fn a_rendered_setting_reads_back() {
        let (key, value) = ("diff.a\"b\\.c.textconv", " \"x\"\\ #\ny");
        let expected = vec![(key.to_owned(), value.to_owned())];
        assert_eq!(read_by_git(render(key, value).as_bytes()), Some(expected));
    }

    #[test]
    fn a_nul_makes_all_of_the_text_risky() {
        let text = b"[user \"x\0\"]\nname = A\n";
        assert_eq!(without(text, &risky_entries(text)), b"");
    }
}
