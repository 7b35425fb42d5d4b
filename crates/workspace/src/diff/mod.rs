//! Diffs: reading them as models write them, and writing the one that was applied.

mod envelope;
mod hunk;
mod names;
mod render;
mod unified;

use runward_protocol::{Error, Result};

pub(crate) use hunk::{Hunk, Line, Side};
pub use render::Differ;
pub(crate) use render::compare;
pub(crate) use unified::{Section, sections};

const MAX_FILES: usize = 1000;

/// How far a diff's line numbers and counts are believed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    /// Models count badly, so the numbers are a hint, and a hunk that fits in two places is an error.
    Model,
    /// `diff` or git. The counts end each hunk, lines must match to the byte, and the place nearest the stated line wins.
    Program,
}

/// What a diff says about one file.
#[derive(Debug, Default)]
pub(crate) struct Patch {
    pub target: Target,
    pub hunks: Vec<Hunk>,
    pub executable: Option<bool>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) enum Target {
    /// The request's `path` names the file.
    #[default]
    Unnamed,
    Update(String),
    Create(String),
    Delete(String),
    Rename {
        from: String,
        to: String,
    },
    Copy {
        from: String,
        to: String,
    },
    /// Two names, of which the workspace must tell the one that is meant.
    Either {
        old: String,
        new: String,
    },
}

pub(crate) fn parse(diff: &str) -> Result<Vec<Patch>> {
    let diff = diff.trim_start_matches(crate::text::BOM);
    let mut lines: Vec<&str> = diff.strip_suffix('\n').unwrap_or(diff).split('\n').collect();
    let is_structure = |line: &&str| {
        ["@@", "diff --git ", "--- ", "*** "].iter().any(|start| line.starts_with(start))
    };
    let first = lines.iter().position(is_structure);
    // A CR on the diff's own lines is its line end. Only a further one belongs to the file.
    if lines[first.unwrap_or(0)].ends_with('\r') {
        lines.iter_mut().for_each(|line| *line = line.strip_suffix('\r').unwrap_or(line));
    }
    drop_fence(&mut lines, first);
    if first.is_none() {
        lines.insert(0, "@@");
    }
    let is_envelope = lines.iter().any(|line| envelope::header(line).is_some());
    let mut patches = if is_envelope { envelope::parse(&lines)? } else { unified::parse(&lines)? };
    // A new file keeps its unsigned lines, to be refused for them.
    for patch in patches.iter_mut().filter(|patch| !matches!(patch.target, Target::Create(_))) {
        patch.hunks.retain(|hunk| hunk.lines.iter().any(|line| line.side != Side::Both));
    }
    let says_nothing = |patch: &Patch| {
        matches!(patch.target, Target::Unnamed | Target::Update(_) | Target::Either { .. })
            && patch.hunks.is_empty()
            && patch.executable.is_none()
    };
    if patches.is_empty() || patches.iter().any(says_nothing) {
        let problem = "has no hunks, or names a file and has none for it: begin each changed line with - or +";
        return Err(Error::invalid("diff", problem));
    }
    if patches.len() > MAX_FILES {
        let message = format!("a diff names at most {MAX_FILES} files");
        return Err(Error::too_large(message, "Split it into several edits."));
    }
    Ok(patches)
}

fn is_fence(line: &&str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

/// Drops a code fence around the diff, and the remarks outside it.
fn drop_fence(lines: &mut Vec<&str>, first_structure: Option<usize>) {
    let Some(open) = lines[..first_structure.unwrap_or(1)].iter().position(is_fence) else {
        return;
    };
    lines.drain(..=open);
    if let Some(close) = lines.iter().rposition(is_fence)
        && !lines[close..].iter().any(|line| line.starts_with("@@") || line.starts_with('+'))
    {
        lines.truncate(close);
    }
}
