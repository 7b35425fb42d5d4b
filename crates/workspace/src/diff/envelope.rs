//! The `*** Begin Patch` envelope.

use runward_protocol::{Error, Result};

use super::{Hunk, Patch, Target};

pub(super) fn header(line: &str) -> Option<Target> {
    let (verb, name) = line.strip_prefix("*** ")?.split_once(':')?;
    let name = name.trim().to_owned();
    match verb {
        "Update File" => Some(Target::Update(name)),
        "Add File" => Some(Target::Create(name)),
        "Delete File" => Some(Target::Delete(name)),
        _ => None,
    }
}

pub(super) fn parse(lines: &[&str]) -> Result<Vec<Patch>> {
    let last = |mark: &str| lines.iter().rposition(|line| line.starts_with(mark));
    if last("*** Begin Patch") > last("*** End Patch") {
        let problem = "has no `*** End Patch` line, so it may have been cut off: send all of it";
        return Err(Error::invalid("diff", problem));
    }
    let mut patches = Vec::new();
    let mut rest = lines;
    while let Some(line) = rest.split_off_first() {
        let Some(target) = header(line) else { continue };
        let is_end = |line: &&str| header(line).is_some() || line.starts_with("*** End Patch");
        let length = rest.iter().position(is_end).unwrap_or(rest.len());
        patches.push(parse_file(target, rest.split_off(..length).unwrap_or_default()));
    }
    Ok(patches)
}

fn parse_file(mut target: Target, mut lines: &[&str]) -> Patch {
    if let Target::Update(from) = &target
        && let Some(to) = lines.first().and_then(|line| line.strip_prefix("*** Move to:"))
    {
        target = Target::Rename { from: from.clone(), to: to.trim().into() };
        lines = &lines[1..];
    }
    // Models mix the two formats.
    if let [old, new, next, ..] = lines
        && old.starts_with("--- ")
        && new.starts_with("+++ ")
        && next.starts_with("@@")
    {
        lines = &lines[2..];
    }
    let (mut hunks, mut outer_headings) = (Vec::new(), Vec::new());
    for part in lines.chunk_by(|_, next| !next.starts_with("@@")) {
        let has_header = part[0].starts_with("@@");
        let mut hunk = if has_header { Hunk::from_header(part[0]) } else { Hunk::default() };
        let mut body = part[usize::from(has_header)..].to_vec();
        body.retain(|line| {
            let is_mark = line.trim_end() == "*** End of File";
            hunk.at_end |= is_mark;
            !is_mark
        });
        hunk.read_body(&body);
        outer_headings.append(&mut hunk.headings);
        if !hunk.lines.is_empty() {
            hunk.headings = std::mem::take(&mut outer_headings);
            // In this format, lines with nothing to place them go at the end.
            hunk.at_end |= hunk.headings.is_empty() && hunk.old_lines().next().is_none();
            hunks.push(hunk);
        }
    }
    Patch { target, hunks, executable: None }
}
