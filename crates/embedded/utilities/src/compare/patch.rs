//! patch, for unified diffs whose context is found exactly. Anything less is refused whole.

use std::collections::HashMap;
use std::io::Write;

use memchr::memchr;
use runward_workspace::{ExactPatch, MetadataExt, MovedHunk};

use crate::context::{Cx, Result, Stop, refuse, refuse_if, show};
use crate::format::{quoted_if_special, take_escape};
use crate::options::Options;
use crate::paths::{base_name, dir_name, join};
use crate::streams::{Input, Output};

const ABSENT: &[u8] = b"/dev/null";

fn remark(MovedHunk { number, line, offset }: &MovedHunk) -> String {
    let unit = if *offset == 1 { "line" } else { "lines" };
    format!("Hunk #{number} succeeded at {line} (offset {offset} {unit}).\n")
}

/// The name in a header, and what follows it. Unless it is quoted or a tab follows, a name ends at a space.
fn split_header(line: &[u8]) -> Result<(Vec<u8>, &[u8])> {
    refuse_if(line.ends_with(b"\r"), "a diff whose lines end in CRLF")?;
    let line = line.trim_ascii_start();
    let Some(mut rest) = line.strip_prefix(b"\"") else {
        let end = memchr(b'\t', line).or(memchr(b' ', line)).unwrap_or(line.len());
        return Ok((line[..end].trim_ascii_end().to_vec(), &line[end..]));
    };
    let mut name = Vec::new();
    loop {
        match rest.split_off_first() {
            Some(b'"') => return Ok((name, rest)),
            Some(b'\\') => {
                name.extend(take_escape(&mut rest).or_else(|| rest.split_off_first().copied()))
            }
            Some(byte) => name.push(*byte),
            None => return refuse("a name whose quote is not closed"),
        }
    }
}

fn target(cx: Cx<'_>, options: &Options<'_>, names: [&[u8]; 2], creates: bool) -> Result<Vec<u8>> {
    let (dir, strip) = (options.value("d").unwrap_or_default(), options.number::<usize>("p")?);
    let stripped = |name: &[u8]| match strip {
        Some(count) => name
            .splitn(count.saturating_add(1), |&byte| byte == b'/')
            .nth(count)
            .map(<[u8]>::to_vec),
        None => Some(base_name(name).to_vec()),
    };
    let mut names: Vec<_> =
        names.into_iter().filter(|name| *name != ABSENT).filter_map(stripped).collect();
    names.retain(|name| {
        !name.starts_with(b"/") && !name.split(|&byte| byte == b'/').any(|part| part == b"..")
    });
    names.sort_by_key(|name| {
        let depth = name.iter().filter(|&&byte| byte == b'/').count();
        (cx.stat(&join(dir, name), true).is_err(), depth, name.len())
    });
    match (options.operands.first(), names.first()) {
        (Some(given), _) => Ok(given.to_vec()),
        (_, Some(name)) if creates || cx.stat(&join(dir, name), true).is_ok() => Ok(name.clone()),
        _ => refuse("a diff for a file that is not there (is -p right?)"),
    }
}

pub fn patch(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "p|strip= i|input= d|directory= R|reverse s|quiet|silent u|unified N|forward f|force t|batch b|backup dry-run no-backup-if-mismatch",
    )?;
    options.at_most_one(&["d"])?;
    refuse_if(options.operands.len() > 2, "more than two operands")?;
    let dir = options.value("d").unwrap_or_default();
    refuse_if(options.has("d") && !cx.is_dir(dir), "-d with what is not a directory")?;
    let within = |name: &[u8]| {
        if name.starts_with(b"/") || name == b"-" { name.to_vec() } else { join(dir, name) }
    };
    let source = options.value("i").or(options.operands.get(1).copied()).unwrap_or(b"-");
    let text = Input::require(cx, &within(source)).or(Err(Stop::Exit(2)))?.all()?;
    // GNU's takes such a diff as cut off, unless the last line is one that it passes over.
    let is_cut =
        matches!(text.rsplit(|byte| *byte == b'\n').next(), Some([b'+' | b'-' | b' ', ..]));
    refuse_if(is_cut, "a diff whose last line has no newline")?;
    // None removes the file. Nothing is written until every hunk has found its place.
    let (mut contents, mut report) = (HashMap::<Vec<u8>, Option<Vec<u8>>>::new(), String::new());
    let mut modes = HashMap::<Vec<u8>, u32>::new();
    for mut file in ExactPatch::parse(&text).map_err(Stop::Refused)? {
        if options.has("R") {
            file.reverse();
        }
        let [starts_empty, ends_empty] = file.empty_sides();
        let headers = [split_header(&file.names[0])?, split_header(&file.names[1])?];
        // `diff -N` dates a file that is not there at the epoch, in its own time zone.
        let [creates, removes] = [0, 1].map(|side| {
            let is_epoch =
                ["1970-01-01", "1969-12-31"].iter().any(|day| show(headers[side].1).contains(day));
            headers[side].0 == ABSENT || (is_epoch && file.empty_sides()[side])
        });
        let name = target(cx, &options, [&headers[0].0, &headers[1].0], starts_empty)?;
        let path = within(&name);
        let may_lack = starts_empty || contents.contains_key(&path);
        let is_file = cx.stat(&path, false).map_or(may_lack, |found| found.is_file());
        refuse_if(!is_file, "patching a link, or what is not a file")?;
        let old = match contents.get(&path) {
            Some(patched) => patched.clone().unwrap_or_default(),
            None if starts_empty && cx.stat(&path, true).is_err() => Vec::new(),
            None => Input::require(cx, &path)?.all()?,
        };
        let (new, moved) = file.apply(&old).map_err(Stop::Refused)?;
        let remarks: String = moved.iter().map(remark).collect();
        if (creates && !old.is_empty()) || (new.is_empty() != removes && ends_empty) {
            return refuse(format!("creating or emptying {} in this way", show(&name)));
        }
        if options.has("b") || !(remarks.is_empty() || options.has("no-backup-if-mismatch")) {
            let backup = [&path[..], b".orig"].concat();
            modes.extend(cx.stat(&path, false).ok().map(|it| (backup.clone(), it.mode())));
            contents.entry(backup).or_insert(Some(old));
        }
        let verb = if options.has("dry-run") { "checking" } else { "patching" };
        report += &format!("{verb} file {}\n{remarks}", show(&quoted_if_special(&name)));
        contents.insert(path, (!removes).then_some(new));
    }
    for (path, content) in contents.iter().filter(|_| !options.has("dry-run")) {
        let Some(content) = content else {
            cx.root.remove_file(cx.path(path))?;
            let parents = memchr::memrchr_iter(b'/', path).filter(|&slash| slash > dir.len());
            parents.for_each(|slash| drop(cx.root.remove_dir(cx.path(&path[..slash]))));
            continue;
        };
        cx.create_dirs(dir_name(path))?;
        // Its other names keep the old content.
        if let Some(shared) = cx.stat(path, false).ok().filter(|found| found.nlink() > 1) {
            cx.root.remove_file(cx.path(path))?;
            cx.create_new(path, shared.mode() & 0o777)?;
        }
        let mut output = Output::require(cx, Some(path))?;
        modes.get(path).map_or(Ok(()), |mode| cx.root.set_permissions(cx.path(path), *mode))?;
        output.write_all(content).and_then(|()| output.flush())?;
    }
    Ok(cx.put(if options.has("s") { b"" } else { report.as_bytes() })?)
}
