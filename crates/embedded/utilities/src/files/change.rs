//! rm, unlink, mkdir, rmdir, touch and chmod.

use std::io::ErrorKind;
use std::time::SystemTime;

use runward_workspace::{FileType, Metadata, MetadataExt, OpenOptions, guest_bytes};

use super::mode::ModeChange;
use crate::context::{Cx, Result, Stop, invalid, refuse, refuse_if, show};
use crate::options::{Options, count_digits};
use crate::paths::{base_name, dir_name, identity, join, lineage, trim_slashes, with_one_slash};
use crate::streams::require_no_device;

pub fn rm(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "f|force r|R|recursive d|dir v|verbose")?;
    let top = identity(&cx.stat(b"/", true)?);
    for name in if options.has("f") { &options.operands } else { options.required()? } {
        let found = cx.stat(name, false);
        if options.has("f")
            && found.as_ref().is_err_and(|error| {
                matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
            })
        {
            continue;
        }
        let Some(found) = cx.check("cannot remove", name, found) else { continue };
        let is_link = || cx.stat(trim_slashes(name), false).is_ok_and(|found| found.is_symlink());
        refuse_if(found.is_dir() && is_link(), "a link to a directory with a slash after it")?;
        if found.is_dir() && !options.has("r") && !options.has("d") {
            cx.fail(format_args!("cannot remove '{}': Is a directory", show(name)));
        } else if matches!(base_name(name), b"." | b"..") {
            cx.fail(format_args!(
                "refusing to remove '.' or '..' directory: skipping '{}'",
                show(name)
            ));
        } else if identity(&found) == top {
            cx.fail("it is dangerous to operate recursively on '/'");
        } else {
            let is_it = |above: Metadata| identity(&above) == identity(&found);
            let is_inside = |dir: &[u8]| cx.stat(&[dir, b"/.."].concat(), true).is_ok_and(is_it);
            let returns = found.is_dir() && lineage(&guest_bytes(&cx.path(name))).any(is_inside);
            refuse_if(returns, "a path that leads through what it removes")?;
            remove(cx, with_one_slash(name), found.is_dir(), &options)?;
        }
    }
    Ok(())
}

/// Whether it is gone.
fn remove(cx: Cx<'_>, name: &[u8], is_dir: bool, options: &Options<'_>) -> Result<bool> {
    let mut emptied = true;
    if is_dir && options.has("r") {
        for (entry, kind) in cx.list(name).unwrap_or_default() {
            emptied &= remove(cx, &join(name, &entry), kind == FileType::Directory, options)?;
        }
    }
    let unlink = || {
        if is_dir { cx.root.remove_dir(cx.path(name)) } else { cx.root.remove_file(cx.path(name)) }
    };
    let gone = emptied && cx.check("cannot remove", name, unlink()).is_some();
    if gone && options.has("v") {
        writeln!(cx, "removed {}{}", if is_dir { "directory " } else { "" }, cx.quoted(name))?;
    }
    Ok(gone)
}

pub fn unlink(cx: Cx<'_>) -> Result {
    let [name] = Options::parse(cx, "")?.operands[..] else {
        return invalid("one operand is needed");
    };
    cx.check("cannot unlink", name, cx.root.remove_file(cx.path(name)));
    Ok(())
}

pub fn mkdir(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "p|parents m|mode= v|verbose")?;
    let mode = options
        .value("m")
        .map(ModeChange::parse)
        .transpose()?
        .map(|change| change.apply(0o777, true, cx.umask));
    let is_special = |text: &[u8]| text.contains(&b't') || mode.is_some_and(|it| it & 0o6000 != 0);
    refuse_if(options.value("m").is_some_and(is_special), "set-id bits, or t in a mode")?;
    for given in options.required()? {
        let name = trim_slashes(given);
        let parents = memchr::memchr_iter(b'/', name).filter(|&at| at > 0 && options.has("p"));
        for dir in parents.map(|at| &name[..at]).chain([name]) {
            if options.has("p") && cx.is_dir(dir) {
                continue;
            }
            // Whatever the umask, a parent must take the next directory.
            let bits = (0o777 & !cx.umask) | if dir == name { 0 } else { 0o300 };
            let mode = if dir == name { mode } else { (cx.umask & 0o300 != 0).then_some(bits) };
            let created = match cx.root.create_dir(cx.path(dir), bits) {
                Err(_) if options.has("p") && cx.is_dir(dir) => continue,
                Ok(()) if let Some(mode) = mode => cx.root.set_permissions(cx.path(dir), mode),
                created => created,
            };
            if cx.check("cannot create directory", dir, created).is_none() {
                break;
            }
            if options.has("v") {
                writeln!(
                    cx,
                    "mkdir: created directory {}",
                    cx.quoted(if dir == name { given } else { dir })
                )?;
            }
        }
    }
    Ok(())
}

pub fn rmdir(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "p|parents v|verbose ignore-fail-on-non-empty")?;
    for mut name in options.required()?.iter().copied() {
        loop {
            if options.has("v") {
                writeln!(cx, "rmdir: removing directory, {}", cx.quoted(name))?;
            }
            let removed = cx.stat(name, false).and_then(|_| cx.root.remove_dir(cx.path(name)));
            let excused = options.has("ignore-fail-on-non-empty")
                && removed.as_ref().is_err_and(|error| {
                    error.kind() == ErrorKind::DirectoryNotEmpty
                        || (base_name(name) == b".." && cx.is_dir(name))
                });
            if excused
                || cx.check("failed to remove", name, removed).is_none()
                || !options.has("p")
                || base_name(name) == trim_slashes(name)
            {
                break;
            }
            name = dir_name(name);
        }
    }
    Ok(())
}

pub fn touch(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "a m c|no-create d|date= r|reference= t=")?;
    options.at_most_one(&["d", "r", "t"])?;
    refuse_if(options.operands.contains(&&b"-"[..]), "- as an operand")?;
    let (accessed, modified) = match options.last(&["d", "r", "t"]) {
        Some(("r", name)) => {
            let found = cx
                .check("failed to get attributes of", name, cx.stat(name, true))
                .ok_or(Stop::Exit(1))?;
            (found.accessed()?, found.modified()?)
        }
        Some(("d", date)) => crate::time::parse(cx, date).map(|time| (time, time))?,
        Some((_, stamp)) => {
            crate::time::parse(cx, &stamp_as_date(stamp)?).map(|time| (time, time))?
        }
        None => (SystemTime::now(), SystemTime::now()),
    };
    let both = options.has("a") == options.has("m");
    for name in options.required()? {
        let problem = cx.stat(name, true).err().map(|error| error.kind());
        if *name == b"/dev/null" || (problem == Some(ErrorKind::NotFound) && options.has("c")) {
            continue;
        }
        require_no_device(cx, name)?;
        let is_new = problem.is_some();
        let create = OpenOptions { write: true, create: true, ..OpenOptions::default() };
        let created = if is_new { cx.open(name, create).map(drop) } else { Ok(()) };
        let set = || {
            cx.root.set_times(
                cx.path(name),
                (both || options.has("a")).then_some(accessed),
                (both || options.has("m")).then_some(modified),
            )
        };
        // The kernel's clock for files lags ours, so a file written next could look older than a new one that we dated.
        let is_dated = is_new && options.last(&["d", "r", "t"]).is_none();
        let touched = created.and_then(|()| if is_dated { Ok(()) } else { set() });
        cx.check("cannot touch", name, touched);
    }
    Ok(())
}

fn stamp_as_date(stamp: &[u8]) -> Result<Vec<u8>> {
    let seconds: &[u8] = match stamp.split_at(count_digits(stamp)) {
        (start, []) if start.len() == 12 => b"00",
        (start, [b'.', seconds @ ..]) if (start.len(), seconds.len()) == (12, 2) => seconds,
        _ => return refuse("a time stamp other than CCYYMMDDhhmm[.ss]"),
    };
    let date = [&stamp[..4], &stamp[4..6], &stamp[6..8]].join(&b'-');
    Ok([date, [&stamp[8..10], &stamp[10..12], seconds].join(&b':')].join(&b' '))
}

pub fn chmod(cx: Cx<'_>) -> Result {
    let is_mode =
        |arg: &Vec<u8>| matches!(arg[..], [b'-', b'r' | b'w' | b'x' | b'X' | b's' | b't', ..]);
    let end = cx.args.iter().position(|arg| arg == b"--").unwrap_or(cx.args.len());
    let (modes, mut args): (Vec<_>, Vec<_>) = cx.args[..end].iter().cloned().partition(is_mode);
    args.extend_from_slice(&cx.args[end..]);
    let options = Options::parse_from(&args, "R|recursive")?;
    refuse_if(modes.len() > 1, "several modes that begin with -")?;
    let words: Vec<&[u8]> =
        modes.iter().map(Vec::as_slice).chain(options.operands.iter().copied()).collect();
    let [mode, _, ..] = words[..] else { return invalid("missing operand") };
    let change = ModeChange::parse(mode)?;
    refuse_if(change.apply(0, false, 0) & 0o6000 != 0, "set-user-id and set-group-id")?;
    for name in &words[1..] {
        let keeps_id = cx.stat(name, true).is_ok_and(|it| it.is_dir() && it.mode() & 0o6000 != 0);
        refuse_if(keeps_id, "a set-group-id directory")?;
        change_mode(cx, name, &change, options.has("R"));
        let is_spared =
            |it: Metadata| change.apply(it.mode(), it.is_dir(), 0) != it.mode() & 0o7777;
        if !modes.is_empty() && cx.stat(name, true).is_ok_and(is_spared) {
            cx.fail(format_args!("{}: the umask kept some permissions", show(name)));
        }
    }
    Ok(())
}

fn change_mode(cx: Cx<'_>, name: &[u8], change: &ModeChange, recursive: bool) {
    let Some(found) = cx.check("cannot access", name, cx.stat(name, true)) else { return };
    let mode = change.apply(found.mode(), found.is_dir(), cx.umask);
    cx.check("changing permissions of", name, cx.root.set_permissions(cx.path(name), mode));
    if recursive && found.is_dir() {
        let entries = cx.check("cannot read directory", name, cx.list(name)).unwrap_or_default();
        entries
            .iter()
            .filter(|(_, kind)| *kind != FileType::Symlink)
            .for_each(|(entry, _)| change_mode(cx, &join(name, entry), change, true));
    }
}
