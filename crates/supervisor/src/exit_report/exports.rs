//! Reads the output of `export -p`, and works out what a command changed.

use std::collections::BTreeMap;

use runward_protocol::Env;

use crate::ExitReport;

/// The shell sets these by itself, or drops them when it is not interactive.
const SHELLS_OWN: [&str; 8] =
    ["PWD", "OLDPWD", "SHLVL", "_", "SHELLOPTS", "BASHOPTS", "PS1", "PS2"];

pub type Exported = BTreeMap<String, Vec<u8>>;

/// Understands bash's `declare -x A="b"` and `declare -x A=$'b'`, and the `export A='b'` of other shells.
pub fn parse(mut listing: &[u8]) -> Exported {
    let mut exported = Exported::new();
    while !listing.is_empty() {
        let line = unquote_line(&mut listing);
        let Some(equals) = line.iter().position(|byte| *byte == b'=') else { continue };
        let head = String::from_utf8_lossy(&line[..equals]);
        let words: Vec<&str> = head.split(' ').collect();
        let is_array = words.iter().any(|word| word.starts_with('-') && word.contains(['a', 'A']));
        if let Some(name) = words.last().filter(|_| !is_array) {
            exported.insert((*name).to_owned(), line[equals + 1..].to_vec());
        }
    }
    exported
}

pub fn compare(before: &Env, after: &Exported) -> ExitReport {
    let lasts = |name: &str| {
        // The shell passes on, and does not list, a variable whose name it could not assign to.
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !name.starts_with(|first: char| first.is_ascii_digit());
        let is_ours = name.starts_with("__runward_") || SHELLS_OWN.contains(&name);
        is_identifier && !is_ours
    };
    let mut changes = ExitReport::default();
    for name in before.keys().filter(|name| !after.contains_key(*name) && lasts(name)) {
        changes.env.0.insert(name.clone(), None);
    }
    for (name, value) in after {
        if before.get(name).is_some_and(|old| old.as_bytes() == value) || !lasts(name) {
            continue;
        }
        match str::from_utf8(value) {
            Ok(value) => _ = changes.env.0.insert(name.clone(), Some(value.to_owned())),
            _ => changes.notes.push(format!("`{name}` was not kept: it is not UTF-8 text.")),
        }
    }
    changes
}

/// The text that shell code stands for, in which a value can be recognised however it was quoted.
pub fn unquote_all(mut code: &[u8]) -> Vec<u8> {
    std::iter::from_fn(|| (!code.is_empty()).then(|| unquote_line(&mut code)))
        .collect::<Vec<_>>()
        .join(&b'\n')
}

/// Takes one line from `rest`, with its quoting removed. A newline inside quotes does not end it.
fn unquote_line(rest: &mut &[u8]) -> Vec<u8> {
    let mut line = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\n' => break,
            b'\\' => line.extend(rest.split_off_first()),
            b'\'' => unquote(rest, b'\'', &mut line, |_| b'\\'),
            b'"' => unquote(rest, b'"', &mut line, double_quoted_escape),
            b'$' if rest.starts_with(b"'") => {
                rest.split_off_first();
                unquote(rest, b'\'', &mut line, c_escape);
            }
            _ => line.push(byte),
        }
    }
    line
}

fn unquote(rest: &mut &[u8], quote: u8, text: &mut Vec<u8>, escape: fn(&mut &[u8]) -> u8) {
    while let Some(&byte) = rest.split_off_first().filter(|byte| **byte != quote) {
        text.push(if byte == b'\\' { escape(rest) } else { byte });
    }
}

fn double_quoted_escape(rest: &mut &[u8]) -> u8 {
    match rest.split_first() {
        Some((&escaped @ (b'$' | b'`' | b'"' | b'\\'), after)) => {
            *rest = after;
            escaped
        }
        _ => b'\\',
    }
}

fn c_escape(rest: &mut &[u8]) -> u8 {
    if let [high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] = *rest {
        *rest = after;
        return (high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0');
    }
    match rest.split_off_first() {
        Some(b'a') => 0x07,
        Some(b'b') => 0x08,
        Some(b't') => b'\t',
        Some(b'n') => b'\n',
        Some(b'v') => 0x0b,
        Some(b'f') => 0x0c,
        Some(b'r') => b'\r',
        Some(b'E' | b'e') => 0x1b,
        Some(other) => *other,
        None => b'\\',
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn real_shells_listings_give_back_every_byte() {
        let every_byte: Vec<u8> = (1..=255).collect();
        let values: [&[u8]; 6] =
            [&every_byte, b"", b"a'b\"c\\d$e`f\\", b"two\nlines=\n", b"$'x'", "日本\t€".as_bytes()];
        for (shell, locale) in [("bash", "C"), ("bash", "C.UTF-8"), ("sh", "C")] {
            for value in values {
                let mut command = std::process::Command::new(shell);
                command
                    .args(["-c", "export -p"])
                    .env("LC_ALL", locale)
                    .env("V", OsStr::from_bytes(value))
                    .env("W", "w");
                let exported = parse(&command.output().unwrap().stdout);
                assert_eq!(
                    (exported["V"].as_slice(), exported["W"].as_slice()),
                    (value, &b"w"[..]),
                    "{shell} {locale}"
                );
            }
        }
    }
}
