//! patch, for unified diffs whose context is found exactly. Anything less is refused whole.

use std::collections::HashMap;
use std::io::Write;

use runward_workspace::{ExactPatch, MovedHunk};

use crate::context::{Cx, Result, Stop, invalid, refuse, show};
use crate::options::Options;
use crate::paths::{base_name, dir_name, join};
use crate::streams::{Input, Output};

const ABSENT: &[u8] = b"/dev/null";

fn remark(MovedHunk { number, line, offset }: &MovedHunk) -> String {
    let unit = if *offset == 1 { "line" } else { "lines" };
    format!("Hunk #{number} succeeded at {line} (offset {offset} {unit}).\n")
}

fn target(cx: Cx<'_>, options: &Options<'_>, file: &ExactPatch, creates: bool) -> Result<Vec<u8>> {
    let (dir, strip) = (options.value("d").unwrap_or_default(), options.number::<usize>("p")?);
    let stripped = |name: &Vec<u8>| match strip {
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
    let dir = options.value("d").unwrap_or_default();
    let within = |name: &[u8]| {
        if name.starts_with(b"/") || name == b"-" { name.to_vec() } else { join(dir, name) }
    };
    let source = options.value("i").or(options.operands.get(1).copied()).unwrap_or(b"-");
    let text = Input::require(cx, &within(source)).or(Err(Stop::Exit(2)))?.all()?;
    // None removes the file. Nothing is written until every hunk has found its place.
    let (mut contents, mut report) = (HashMap::<Vec<u8>, Option<Vec<u8>>>::new(), String::new());
    for mut file in ExactPatch::parse(&text).map_err(Stop::Refused)? {
        if options.has("R") {
            file.reverse();
        }
        let [starts_empty, ends_empty] = file.empty_sides();
        let name = target(cx, &options, &file, starts_empty)?;
        let path = within(&name);
        let old = match contents.get(&path) {
            Some(patched) => patched.clone().unwrap_or_default(),
            None if starts_empty && cx.stat(&path, true).is_err() => Vec::new(),
            None => Input::require(cx, &path)?.all()?,
        };
        let (new, moved) = file.apply(&old).map_err(Stop::Refused)?;
        let remarks: String = moved.iter().map(remark).collect();
        let removes = file.names[1] == ABSENT;
        if (file.names[0] == ABSENT && !old.is_empty()) || (new.is_empty() != removes && ends_empty)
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
