//! Replaces the one occurrence of `old_text`.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use memchr::memmem::Finder;
use runward_output::Secrets;
use runward_protocol::{Error, Result};
use similar::{DiffOp, DiffTag};

use super::mismatch::{Wanted, matches_nowhere, matches_several};
use super::rewrite::{Rewrite, rewrite};
use crate::diff::compare;
use crate::masking::unmask;
use crate::text::{BOM, count_newlines, decode_line, split_lines};

const COMPARE_TIME: Duration = Duration::from_secs(1);

pub(super) fn replace(
    bytes: &[u8],
    old: &str,
    new: &str,
    path: &str,
    secrets: &Secrets,
) -> Result<Vec<u8>> {
    rewrite(bytes, path, old.starts_with(BOM), |file| {
        let lines = file.lines;
        if old.is_empty() && lines.len() > 0 {
            return Err(Error::invalid("old_text", format!("is empty, and {path} is not")));
        }
        let mut text: Cow<str> = match str::from_utf8(lines.bytes) {
            Ok(text) => text.into(),
            Err(_) => split_lines(lines.bytes).map(decode_line).collect::<String>().into(),
        };
        // Line ends count only when `old_text` spells out the file's own.
        let is_literal = lines.len() == 0 || (old.contains('\r') && text.contains(old));
        let plain = |text: &str| if is_literal { text.into() } else { text.replace("\r\n", "\n") };
        if !is_literal && memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = plain(&text).into();
        }
        let mut wanted = plain(old);
        if let Some(unmasked) = unmask(secrets, &wanted).filter(|_| !text.contains(&wanted)) {
            wanted = plain(&unmasked);
        }
        let what = format!("{path}: `old_text`");
        let line_of = |offset: usize| count_newlines(&text.as_bytes()[..offset]);
        let mut found = occurrences(&text, &wanted);
        match (found.next(), found.next()) {
            (None, _) => Err(matches_nowhere(&what, lines, old.lines(), Wanted::Fragment, secrets)),
            (Some(first), Some(second)) => {
                Err(matches_several(&what, [first, second].into_iter().chain(found).map(line_of)))
            }
            (Some(at), None) => {
                let after = at + wanted.len();
                let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
                let end =
                    text[after..].find('\n').map_or(text.len(), |newline| after + newline + 1);
                let changed = [&text[start..at], &plain(new), &text[after..end]].concat();
                file.keep_until(line_of(start));
                write_lines(file, line_of(start), &text[start..end], &changed, is_literal)
            }
        }
    })
}

/// Overlapping ones too.
fn occurrences<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = usize> + 'a {
    let finder = Finder::new(wanted);
    let first = finder.find(text.as_bytes());
    std::iter::successors(first, move |at| {
        Some(at + 1 + finder.find(text.as_bytes().get(at + 1..)?)?)
    })
}

/// Lines that are in both keep their bytes.
fn write_lines(
    file: &mut Rewrite,
    first: usize,
    old: &str,
    new: &str,
    is_literal: bool,
) -> Result<()> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut next = first;
    for (tag, removed, added) in
        compare(&old, &new, Instant::now() + COMPARE_TIME).iter().map(DiffOp::as_tag_tuple)
    {
        let ending = if is_literal { "\n" } else { file.lines.ending_near(next) };
        next += removed.len();
        if tag == DiffTag::Equal {
            file.keep_until(next);
            continue;
        }
        file.drop_lines(removed.len());
        for line in &new[added] {
            let (text, ending) = line.strip_suffix('\n').map_or((*line, ""), |text| (text, ending));
            file.add(text, ending)?;
        }
    }
    Ok(())
}
