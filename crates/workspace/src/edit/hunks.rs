//! Applies hunks, leaving every other byte as it was.

use runward_output::Secrets;
use runward_protocol::{ErrorKind, Result};

use super::loosen::loosen;
use super::placing::place_all;
use super::rewrite::{Rewrite, rewrite};
use crate::diff::{Author, Hunk, Line, Side};
use crate::masking::unmask;
use crate::text::BOM;

pub(super) fn apply(
    bytes: &[u8],
    hunks: &[Hunk],
    path: &str,
    secrets: &Secrets,
) -> Result<Vec<u8>> {
    let quotes_bom =
        |hunk: &Hunk| hunk.old_lines().next().is_some_and(|line| line.text.starts_with(BOM));
    let attempt = |hunks: &[Hunk]| {
        rewrite(bytes, path, hunks.iter().any(quotes_bom), |file| {
            let diff_has_crlf =
                hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| line.ending == "\r\n");
            let loosened;
            let placed = match place_all(file.lines, hunks, Author::Model, path, secrets) {
                Err(error) if error.kind == ErrorKind::EditConflict => {
                    loosened = loosen(hunks, file.lines).ok_or(error)?;
                    place_all(file.lines, &loosened, Author::Model, path, secrets)?
                }
                placed => placed?,
            };
            placed
                .into_iter()
                .try_for_each(|(start, hunk)| write_hunk(file, start, hunk, diff_has_crlf))
        })
    };
    attempt(hunks).or_else(|error| {
        with_real_values(hunks, secrets).map_or(Err(error), |hunks| attempt(&hunks))
    })
}

/// The hunks with secrets in place of their markers, on the old side only. `None` if there are no markers.
fn with_real_values(hunks: &[Hunk], secrets: &Secrets) -> Option<Vec<Hunk>> {
    let (mut hunks, mut found) = (hunks.to_vec(), false);
    for hunk in &mut hunks {
        for line in std::mem::take(&mut hunk.lines) {
            let Some(text) = unmask(secrets, &line.text).filter(|_| line.side != Side::New) else {
                hunk.lines.push(line);
                continue;
            };
            found = true;
            hunk.lines.extend(text.lines().map(|text| Line { text: text.into(), ..line }));
        }
    }
    found.then_some(hunks)
}

fn write_hunk(file: &mut Rewrite, start: usize, hunk: &Hunk, diff_has_crlf: bool) -> Result<()> {
    let lines = file.lines;
    let end = start + hunk.old_lines().count();
    // A diff that has the file's line ends right is trusted with those of its new lines.
    let mut endings = (hunk.old_lines().zip(start..))
        .map(|(line, number)| (line.ending, lines.ending(number)))
        .filter(|(said, real)| !said.is_empty() && !real.is_empty())
        .peekable();
    let trusts_endings = match endings.peek() {
        Some(_) => endings.all(|(said, real)| said == real),
        None => diff_has_crlf,
    };
    let lacks_newline = |line: Option<&Line>| line.is_some_and(|line| line.ending.is_empty());
    let file_lacks = lines.len() > 0 && lines.ending(lines.len() - 1).is_empty();
    let (old_lacks, new_lacks) =
        (lacks_newline(hunk.old_lines().next_back()), lacks_newline(hunk.new_lines().next_back()));
    // The file keeps its own kind of end, unless the diff asks for a change.
    let ends_open =
        end == lines.len() && if old_lacks == new_lacks { file_lacks } else { new_lacks };
    let last_new = hunk.lines.iter().rposition(|line| line.side != Side::Old);

    file.keep_until(start);
    let mut next = start;
    for (index, line) in hunk.lines.iter().enumerate() {
        next += usize::from(line.side != Side::New);
        match line.side {
            Side::Both => file.keep_until(next),
            Side::Old => file.drop_lines(1),
            Side::New if ends_open && Some(index) == last_new => file.add(&line.text, "")?,
            Side::New if trusts_endings && !line.ending.is_empty() => {
                file.add(&line.text, line.ending)?
            }
            Side::New => file.add(&line.text, lines.ending_near(next.saturating_sub(1)))?,
        }
    }
    Ok(())
}
