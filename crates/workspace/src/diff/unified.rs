//! Unified diffs, with or without git's headers.

use runward_protocol::{Error, Result};

use super::names::{read_git_names, read_name, target};
use super::{Author, Hunk, Patch, Target, is_fence};

/// One file's headers and hunks, as they were written.
#[derive(Default)]
pub(crate) struct Section {
    git_names: Option<(String, String)>,
    /// What follows `--- ` and `+++ `.
    pub names: Option<(String, String)>,
    from: Option<String>,
    to: Option<String>,
    kind: Kind,
    executable: Option<bool>,
    pub hunks: Vec<Hunk>,
}

#[derive(Default, PartialEq)]
enum Kind {
    #[default]
    Plain,
    Created,
    Deleted,
    Copied,
}

pub(super) fn parse(lines: &[&str]) -> Result<Vec<Patch>> {
    Ok(sections(lines, Author::Model)?.into_iter().map(Section::into_patch).collect())
}

pub(crate) fn sections(lines: &[&str], author: Author) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut rest = lines;
    while let Some(line) = rest.first() {
        let mut used = 1;
        let open = sections.last_mut().filter(|section| section.hunks.is_empty());
        if let Some(names) = line.strip_prefix("diff --git ") {
            sections.push(Section { git_names: read_git_names(names), ..Section::default() });
        } else if let Some((old, new)) = name_lines(rest) {
            let names = Some((old.into(), new.into()));
            match open.filter(|section| section.names.is_none()) {
                Some(section) => section.names = names,
                None => sections.push(Section { names, ..Section::default() }),
            }
            used = 2;
        } else if author == Author::Program && line.starts_with("@@ -") {
            let mut hunk = Hunk::from_header(line);
            used += counted_length(&rest[1..], &hunk).ok_or_else(|| {
                Error::invalid("diff", "has a hunk whose lines do not add up to its header")
            })?;
            hunk.read_lines(&rest[1..used]);
            last_or_new(&mut sections).hunks.push(hunk);
        } else if author == Author::Program {
            open.map_or(Ok(()), |section| section.read_git_header(line))?;
        } else if line.starts_with("@@")
            || (is_signed(line) && open.as_ref().is_some_and(|open| open.names.is_some()))
        {
            let section = last_or_new(&mut sections);
            let has_header = line.starts_with("@@");
            let mut hunk = if has_header { Hunk::from_header(line) } else { Hunk::default() };
            let body = &rest[usize::from(has_header)..];
            let length = body_length(body, &hunk, section.git_names.is_some());
            hunk.read_body(without_remarks(&body[..length], &hunk)?);
            section.hunks.push(hunk);
            used = length + usize::from(has_header);
        } else if line.starts_with("Binary files ") || *line == "GIT binary patch" {
            return Err(unsupported("a binary file"));
        } else if let Some(section) = open {
            section.read_git_header(line)?;
        }
        rest = &rest[used..];
    }
    Ok(sections)
}

fn last_or_new(sections: &mut Vec<Section>) -> &mut Section {
    if sections.is_empty() {
        sections.push(Section::default());
    }
    sections.last_mut().expect("one was just added")
}

/// How many lines the header's counts take. `None` if the lines do not bear them out.
fn counted_length(body: &[&str], hunk: &Hunk) -> Option<usize> {
    let (mut old, mut new) = hunk.numbers.map(|numbers| (numbers.old_count, numbers.new_count))?;
    for (at, line) in body.iter().enumerate() {
        if line.starts_with('\\') {
            continue;
        } else if (old, new) == (0, 0) {
            return Some(at);
        } else if !line.is_empty() && !is_signed(line) {
            return None;
        }
        old = old.checked_sub(usize::from(!line.starts_with('+')))?;
        new = new.checked_sub(usize::from(!line.starts_with('-')))?;
    }
    ((old, new) == (0, 0)).then_some(body.len())
}

fn is_signed(line: &str) -> bool {
    line.starts_with(['+', '-', ' ', '\\'])
}

fn name_lines<'a>(lines: &[&'a str]) -> Option<(&'a str, &'a str)> {
    lines.first()?.strip_prefix("--- ").zip(lines.get(1)?.strip_prefix("+++ "))
}

/// Where the next hunk or file begins. The header's counts only settle lines that could be read both ways.
fn body_length(body: &[&str], hunk: &Hunk, is_git: bool) -> usize {
    let counts = hunk.numbers.map(|numbers| (numbers.old_count, numbers.new_count));
    let (mut old, mut new) = (0, 0);
    for (at, line) in body.iter().enumerate() {
        let is_counted = counts.is_some_and(|counts| old < counts.0 && new < counts.1);
        let begins_file = name_lines(&body[at..]).is_some_and(|(old_name, new_name)| {
            let looks_real = (old_name.starts_with("a/") || old_name == "/dev/null")
                && (new_name.starts_with("b/") || new_name == "/dev/null");
            let hunk_follows = body.get(at + 2).is_some_and(|next| next.starts_with("@@"));
            if is_counted {
                hunk_follows && (looks_real || !is_git)
            } else {
                hunk_follows || looks_real
            }
        });
        let is_mail_signature = (*line == "-- " && is_git && counts == Some((old, new)))
            || is_version_trailer(&body[at..]);
        let is_header =
            ["@@", "diff --git ", "Binary files "].iter().any(|start| line.starts_with(start));
        if is_header || begins_file || is_mail_signature {
            return at;
        }
        old += usize::from(!line.starts_with(['+', '\\']));
        new += usize::from(!line.starts_with(['-', '\\']));
    }
    body.len()
}

/// How `git format-patch` ends a mail.
fn is_version_trailer(lines: &[&str]) -> bool {
    let ["-- " | "--", version, rest @ ..] = lines else { return false };
    let mut numbers = version.split('.');
    (0..2).all(|_| numbers.next().is_some_and(|number| number.parse::<u32>().is_ok()))
        && rest.first().is_none_or(|line| line.trim().is_empty())
}

/// How many old and new lines these are.
fn count_sides(lines: &[&str]) -> (usize, usize) {
    let without = |sign| lines.iter().filter(|line| !line.starts_with([sign, '\\'])).count();
    (without('+'), without('-'))
}

/// Drops what evidently is not the hunk's: prose, a fence, or the lead-in to the next file. Other unsigned lines stay
/// as context, which the file must then hold.
fn without_remarks<'a>(mut body: &'a [&'a str], hunk: &Hunk) -> Result<&'a [&'a str]> {
    let counts = hunk.numbers.map(|numbers| (numbers.old_count, numbers.new_count));
    let is_change = |line: &&str| line.starts_with(['+', '-']);
    if let Some(fence) = body.iter().position(is_fence)
        && counts == Some(count_sides(&body[..fence]))
        && body[fence..].iter().all(|line| !is_change(line) || line.starts_with("- "))
    {
        body = &body[..fence];
    }
    let changes = body.iter().rposition(is_change).map_or(0, |last| last + 1);
    let Some(at) = (changes..body.len()).find(|at| !body[*at].is_empty() && !is_signed(body[*at]))
    else {
        return Ok(body);
    };
    let (own, line) = (&body[..at], body[at]);
    let lead_ins = ["diff ", "Index: ", "Only in ", "*** End Patch"];
    if is_fence(&line) || lead_ins.iter().any(|start| line.starts_with(start)) {
        return Ok(own);
    }
    // A new file's lines that lack their plus sign must be refused, not lost.
    let only_adds = body[..changes].iter().all(|line| line.starts_with('+'));
    if only_adds && (at == changes || counts.is_some_and(|(_, new)| new > changes)) {
        return Ok(body);
    }
    let (old, new) = count_sides(own);
    if counts == Some((old, new)) || own.last().is_some_and(|last| last.is_empty()) {
        return Ok(own);
    }
    if counts.is_some_and(|counts| counts.0 == old && counts.1 > new) {
        let problem = "has a hunk that ends in lines with no sign: begin each new line with +, or put a blank line before a remark";
        return Err(Error::invalid("diff", problem));
    }
    Ok(body)
}

fn unsupported(what: &str) -> Error {
    Error::invalid("diff", format!("changes {what}, which an edit cannot do: use a command"))
}

impl Section {
    fn read_git_header(&mut self, line: &str) -> Result<()> {
        let words: Vec<_> = line.splitn(3, ' ').collect();
        match words[..] {
            ["rename", "from", name] => self.from = Some(read_name(name)),
            ["copy", "from", name] => {
                (self.from, self.kind) = (Some(read_name(name)), Kind::Copied)
            }
            ["rename" | "copy", "to", name] => self.to = Some(read_name(name)),
            ["new", "file", _] => self.kind = Kind::Created,
            ["deleted", "file", _] => self.kind = Kind::Deleted,
            ["index" | "new" | "old", _, _] => {}
            _ => return Ok(()),
        }
        if matches!(words[0], "rename" | "copy") {
            return Ok(());
        }
        match line.trim_end().rsplit(' ').next() {
            Some("120000") => return Err(unsupported("a symbolic link")),
            Some("160000") => return Err(unsupported("a submodule")),
            Some(mode) if words[0] == "new" => self.executable = Some(mode.ends_with("755")),
            _ => {}
        }
        Ok(())
    }

    /// Whether the hunks are all that it changes: no name, no mode, and no empty or binary file.
    pub fn changes_only_lines(&self) -> bool {
        let keeps_mode =
            self.executable.is_none_or(|executable| !executable && self.kind == Kind::Created);
        keeps_mode && self.from.is_none() && (self.names.is_some() || self.git_names.is_none())
    }

    fn into_patch(self) -> Patch {
        let names = self.names.map(|(old, new)| (read_name(&old), read_name(&new)));
        let named = names.or(self.git_names).map(|(old, new)| target(&old, &new));
        let target = match (self.from.zip(self.to), self.kind, named.unwrap_or_default()) {
            (Some((from, to)), Kind::Copied, _) => Target::Copy { from, to },
            (Some((from, to)), ..) => Target::Rename { from, to },
            (_, Kind::Created, Target::Update(name)) => Target::Create(name),
            (_, Kind::Deleted, Target::Update(name)) => Target::Delete(name),
            (.., named) => named,
        };
        Patch { target, hunks: self.hunks, executable: self.executable }
    }
}
