//! patch, for unified diffs whose context is found exactly. Anything less is refused whole.

use std::collections::HashMap;
use std::io::Write;

use crate::context::{Cx, Result, invalid, refuse, show};
use crate::options::{Options, take_number};
use crate::paths::{base_name, dir_name, join};
use crate::streams::{Input, Output, chomp};

const ABSENT: &[u8] = b"/dev/null";

#[derive(Default)]
struct FilePatch<'t> {
    names: [&'t [u8]; 2],
    hunks: Vec<Hunk<'t>>,
}

/// Each array holds the old side, then the new.
#[derive(Default)]
struct Hunk<'t> {
    starts: [usize; 2],
    lines: [Vec<&'t [u8]>; 2],
    /// With less context on one side than on the other, it belongs at that end of the file.
    context: [usize; 2],
}

fn range(mut text: &[u8]) -> Option<(usize, usize)> {
    let start = take_number(&mut text)?;
    let count = text.strip_prefix(b",").map_or(Some(1), |mut rest| take_number(&mut rest))?;
    Some((start.saturating_sub(usize::from(count > 0)), count))
}

fn hunk<'t>(header: &[u8], rest: &mut &[&'t [u8]]) -> Option<Hunk<'t>> {
    let mut words = header.split(|&byte| byte == b' ').skip(1).map(|word| range(word.get(1..)?));
    let (old, new) = (words.next()??, words.next()??);
    let (mut hunk, mut changed) = (Hunk { starts: [old.0, new.0], ..Hunk::default() }, false);
    while hunk.lines[0].len() < old.1 || hunk.lines[1].len() < new.1 {
        let (sides, mut text) = match *rest.split_off_first()? {
            [b'-', text @ ..] => (0..1, text),
            [b'+', text @ ..] => (1..2, text),
            [b' ', text @ ..] | text @ b"\n" => (0..2, text),
            _ => return None,
        };
        if rest.first().is_some_and(|next| next.starts_with(b"\\")) {
            (text, *rest) = (chomp(text, b'\n'), &rest[1..]);
        }
        changed |= sides.len() == 1;
        hunk.context[usize::from(changed)] =
            if sides.len() == 1 { 0 } else { hunk.context[usize::from(changed)] + 1 };
        hunk.lines[sides].iter_mut().for_each(|side| side.push(text));
    }
    (hunk.lines[0].len() == old.1 && hunk.lines[1].len() == new.1).then_some(hunk)
}

fn parse(text: &[u8]) -> Result<Vec<FilePatch<'_>>> {
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (mut rest, mut files) = (&lines[..], Vec::<FilePatch<'_>>::new());
    let beyond_us = [
        "rename from",
        "copy from",
        "new mode",
        "new file mode 100755",
        "new file mode 120",
        "GIT binary",
        "--- \"",
    ];
    while let Some(line) = rest.split_off_first() {
        let is_bare_header = line.starts_with(b"diff --git")
            && !rest.iter().take(3).any(|next| next.starts_with(b"--- "));
        if is_bare_header || beyond_us.iter().any(|start| line.starts_with(start.as_bytes())) {
            return refuse("renames, modes, quoted names, and empty or binary files");
        } else if line.starts_with(b"--- ")
            && let Some(next) = rest.first().filter(|next| next.starts_with(b"+++ "))
        {
            let name = |line: &&'_ [u8]| {
                4 + line[4..].iter().take_while(|byte| !b"\t\r\n".contains(byte)).count()
            };
            files.push(FilePatch {
                names: [line, next].map(|line| &line[4..name(line)]),
                hunks: Vec::new(),
            });
        } else if line.starts_with(b"@@ -") {
            let Some(hunk) = hunk(line, &mut rest) else {
                return refuse("a hunk whose lines do not add up to its header");
            };
            if files.is_empty() {
                files.push(FilePatch::default());
            }
            files.last_mut().into_iter().zip([hunk]).for_each(|(file, hunk)| file.hunks.push(hunk));
        }
    }
    if files.is_empty() && !text.is_empty() {
        refuse("input that is not a unified diff")
    } else {
        Ok(files)
    }
}

/// The new text, and a remark for each hunk that was not where it said.
fn apply(text: &[u8], hunks: &[Hunk<'_>], from: usize) -> Result<(Vec<u8>, String)> {
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (mut result, mut remarks, mut used, mut drift) = (Vec::<&[u8]>::new(), String::new(), 0, 0);
    for (number, hunk) in (1..).zip(hunks) {
        let (old, stated) = (&hunk.lines[from], hunk.starts[from]);
        let fits = |&at: &usize| {
            let is_held = match hunk.context[0].cmp(&hunk.context[1]) {
                std::cmp::Ordering::Less => stated > 0 || at == 0,
                std::cmp::Ordering::Greater => at.saturating_add(old.len()) == lines.len(),
                std::cmp::Ordering::Equal => true,
            };
            at >= used && is_held && lines.get(at..).is_some_and(|rest| rest.starts_with(old))
        };
        let guess = stated.saturating_add_signed(drift).min(lines.len());
        let mut nearest_first = (0..=lines.len())
            .flat_map(|distance| [guess + distance, guess.saturating_sub(distance)]);
        let Some(at) = nearest_first.find(fits) else {
            return refuse(format!("hunk {number}, whose lines are not in the file exactly"));
        };
        drift = at.wrapping_sub(stated) as isize;
        result.extend(&lines[used..at]);
        if drift != 0 {
            let unit = if drift == 1 { "line" } else { "lines" };
            remarks += &format!(
                "Hunk #{number} succeeded at {} (offset {drift} {unit}).\n",
                result.len() + 1
            );
        }
        result.extend(&hunk.lines[1 - from]);
        used = at + old.len();
    }
    Ok(([result.concat(), lines[used..].concat()].concat(), remarks))
}

fn target(
    cx: Cx<'_>,
    options: &Options<'_>,
    file: &FilePatch<'_>,
    creates: bool,
) -> Result<Vec<u8>> {
    let (dir, strip) = (options.value("d").unwrap_or_default(), options.number::<usize>("p")?);
    let stripped = |name: &&'_ [u8]| match strip {
        Some(count) => name
            .splitn(count.saturating_add(1), |&byte| byte == b'/')
            .nth(count)
            .map(<[u8]>::to_vec),
        None => Some(base_name(name).to_vec()),
    };
    let mut names: Vec<_> =
        file.names.iter().filter(|name| **name != ABSENT).filter_map(stripped).collect();
    names.retain(|name| {
        !name.starts_with(b"/") && !name.split(|&byte| byte == b'/').any(|part| part == b"..")
    });
    names.sort_by_key(|name| {
        (
            cx.stat(&join(dir, name), true).is_err(),
            name.iter().filter(|&&byte| byte == b'/').count(),
            name.len(),
        )
    });
    match (options.operands.first(), names.first()) {
        (Some(given), _) => Ok(given.to_vec()),
        (_, Some(name)) if creates || cx.stat(&join(dir, name), true).is_ok() => Ok(name.clone()),
        _ => invalid("can't find file to patch"),
    }
}

pub fn patch(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "p|strip= i|input= d|directory= R|reverse s|quiet|silent u|unified N|forward f|force t|batch b|backup dry-run no-backup-if-mismatch",
    )?;
    let (dir, from) = (options.value("d").unwrap_or_default(), usize::from(options.has("R")));
    let within = |name: &[u8]| {
        if name.starts_with(b"/") || name == b"-" { name.to_vec() } else { join(dir, name) }
    };
    let source = options.value("i").or(options.operands.get(1).copied()).unwrap_or(b"-");
    let text = Input::require(cx, &within(source)).or(Err(crate::context::Stop::Exit(2)))?.all()?;
    // None removes the file. Nothing is written until every hunk has found its place.
    let (mut contents, mut report) = (HashMap::<Vec<u8>, Option<Vec<u8>>>::new(), String::new());
    for file in parse(&text)? {
        let is_nothing = |side: usize| matches!(&file.hunks[..], [only] if only.starts[side] == 0 && only.lines[side].is_empty());
        let name = target(cx, &options, &file, is_nothing(from))?;
        let path = within(&name);
        let old = match contents.get(&path) {
            Some(patched) => patched.clone().unwrap_or_default(),
            None if is_nothing(from) && cx.stat(&path, true).is_err() => Vec::new(),
            None => Input::require(cx, &path)?.all()?,
        };
        let (new, remarks) = apply(&old, &file.hunks, from)?;
        let removes = file.names[1 - from] == ABSENT;
        if (file.names[from] == ABSENT && !old.is_empty())
            || (new.is_empty() != removes && is_nothing(1 - from))
        {
            return refuse(format!("creating or emptying {} in this way", show(&name)));
        }
        if options.has("b") || !(remarks.is_empty() || options.has("no-backup-if-mismatch")) {
            contents.entry([&path[..], b".orig"].concat()).or_insert(Some(old));
        }
        report += &format!(
            "{} file {}\n{remarks}",
            if options.has("dry-run") { "checking" } else { "patching" },
            show(&name)
        );
        contents.insert(path, (!removes).then_some(new));
    }
    for (path, content) in contents.iter().filter(|_| !options.has("dry-run")) {
        let Some(content) = content else {
            cx.root.remove_file(cx.path(path))?;
            continue;
        };
        cx.create_dirs(dir_name(path))?;
        let mut output = Output::require(cx, Some(path))?;
        output.write_all(content).and_then(|()| output.flush())?;
    }
    Ok(cx.put(if options.has("s") { b"" } else { report.as_bytes() })?)
}
