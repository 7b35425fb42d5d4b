//! cp, mv and ln.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use runward_workspace::{Errno, FileType, Metadata, MetadataExt, OpenOptions, guest_path};

use super::names::{Missing, relative, resolve};
use crate::context::{Cx, Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::options::Options;
use crate::paths::{base_name, dir_name, identity, join, trim_slashes};
use crate::streams::{Input, Output, is_device};

/// Where each file with several names was first copied to.
type Copies = HashMap<(u64, u64), Vec<u8>>;

/// Each source with its destination.
pub fn pairs<'a>(cx: Cx<'_>, options: &Options<'a>) -> Result<Vec<(&'a [u8], Vec<u8>)>> {
    options.at_most_one(&["t", "T"])?;
    let (sources, target) = match (options.value("t"), options.required()?) {
        (Some(target), sources) => (sources, target),
        (None, only @ [_]) if cx.name == "ln" => (only, &b"."[..]),
        (None, [sources @ .., target]) if !sources.is_empty() => (sources, *target),
        _ => return invalid("missing destination file operand"),
    };
    let follows = !(cx.name == "ln" && options.has("n"));
    if !options.has("T") && cx.stat(target, follows).is_ok_and(|found| found.is_dir()) {
        refuse_if(
            sources.iter().any(|source| base_name(source) == b".."),
            "a source that ends in `..`",
        )?;
        let inside = |source: &'a [u8]| {
            join(target, if options.has("parents") { source } else { base_name(source) })
        };
        let pairs: Vec<_> = sources.iter().map(|source| (*source, inside(source))).collect();
        // GNU keeps the first or the last, depending on the tool, its flags and the files.
        let (mut taken, keeps_first) = (HashMap::new(), options.has("n") && cx.name != "ln");
        for (source, target) in pairs.iter().filter(|_| !keeps_first) {
            let clashes = taken.insert(target, source).is_some_and(|other| other != source);
            let is_lost = clashes && !(cx.name == "cp" && cx.is_dir(source));
            refuse_if(is_lost, format_args!("two sources for {}", show(target)))?;
        }
        return Ok(pairs);
    }
    let is_blocked =
        cx.stat(target, true).is_err_and(|error| error.kind() == io::ErrorKind::NotADirectory);
    match sources {
        [source] if !options.has("t") && !options.has("parents") && !is_blocked => {
            Ok(vec![(source, target.to_vec())])
        }
        _ => invalid(format!("target '{}' is not a directory", show(target))),
    }
}

/// Whether `-n` or `-u` says to leave the destination alone.
fn is_spared(
    options: &Options<'_>,
    source: &Metadata,
    existing: Option<&Metadata>,
    is_same: bool,
) -> bool {
    existing.is_some_and(|existing| {
        let is_fresh = !source.is_dir() && existing.modified().ok() >= source.modified().ok();
        options.has("n") || (options.has("u") && is_fresh && !is_same)
    })
}

/// A link must not replace the file that it leads to, either.
fn is_same_file(cx: Cx<'_>, source: &[u8], found: &Metadata, existing: &Metadata) -> bool {
    let is_it = |other: &Metadata| identity(other) == identity(existing);
    is_it(found) || found.is_symlink() && cx.stat(source, true).is_ok_and(|it| is_it(&it))
}

fn announce(cx: Cx<'_>, options: &Options<'_>, verb: &str, from: &[u8], to: &[u8]) -> Result {
    if options.has("v") {
        writeln!(cx, "{verb}{} -> {}", cx.quoted(from), cx.quoted(to))?;
    }
    Ok(())
}

pub fn cp(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "r|R|recursive a|archive p f|force n|no-clobber u|update v|verbose L|dereference P|no-dereference d t|target-directory= T|no-target-directory parents",
    )?;
    refuse_if(options.has("parents") && options.has("v"), "--parents with -v")?;
    let (mut copies, mut seen) = (Copies::new(), HashSet::new());
    let mut tops = Vec::<Vec<u8>>::new();
    for (source, target) in pairs(cx, &options)?.into_iter().filter(|pair| seen.insert(pair.0)) {
        let mut new_parents = Vec::new();
        if options.has("parents") && cx.stat(source, false).is_ok() {
            let start = target.len() - source.len();
            let slashes = memchr::memrchr_iter(b'/', trim_slashes(source));
            let parents = slashes.map(|at| (&source[..at], &target[..start + at]));
            new_parents.extend(parents.filter(|(_, made)| !cx.is_dir(made)));
            cx.create_dirs(dir_name(&target))?;
        }
        let real = |name| resolve(cx, name, Missing::Any, true).map(|path| join(&path, b""));
        let follows = options.choice(&["L", "P", "a", "d"]) == "L";
        let is_dir = cx.stat(source, follows).is_ok_and(|found| found.is_dir());
        if is_dir
            && options.last(&["r", "a"]).is_some()
            && let (Ok(top), Ok(copy)) = (real(source), real(&target))
        {
            // GNU copies a part before it notices.
            refuse_if(copy.starts_with(&top), "copying a directory into itself")?;
            // GNU leaves out a directory that it has copied already.
            refuse_if(tops.iter().any(|it| it.starts_with(&top)), "copying a directory twice")?;
            tops.push(top);
        }
        copy(cx, &options, source, &target, &mut copies)?;
        for (parent, made) in new_parents {
            let found = cx.stat(parent, true)?;
            match options.last(&["p", "a"]) {
                Some(_) => cx.preserve(&found, made)?,
                None => cx.root.set_permissions(cx.path(made), found.mode() & !cx.umask)?,
            }
        }
    }
    Ok(())
}

fn copy(
    cx: Cx<'_>,
    options: &Options<'_>,
    source: &[u8],
    target: &[u8],
    copies: &mut Copies,
) -> Result {
    let is_pipe = cx.stat(source, true).is_ok_and(|found| FileType::of(&found) == FileType::Fifo);
    if is_device(source)
        || is_device(target)
        || cx.pipe(target).is_some()
        || (is_pipe && !options.has("r") && !options.has("a"))
    {
        let is_plain = source != b"-" && options.last(&["n", "u", "v"]).is_none();
        refuse_if(!is_plain, "a stream with -n, -u, -v or a file named -")?;
        let mut input = Input::require(cx, source)?;
        let file_mode = input.metadata().map(|found| found.mode() & 0o777 & !cx.umask);
        if let Some(mode) = file_mode.or(input.is_pipe().then_some(0o600))
            && source.starts_with(b"/dev/")
            && !is_device(target)
        {
            // A new file takes the stream's mode. If this fails, so does opening it, or it is not new.
            let _ = cx.create_new(target, mode | 0o200);
        }
        let mut output = Output::require(cx, Some(target))?;
        return Ok(io::copy(&mut input, &mut output).and_then(|_| output.flush())?);
    }
    let recursive = options.has("r") || options.has("a");
    let follows = options.last(&["L", "P", "a", "d"]).map_or(!recursive, |(flag, _)| flag == "L");
    let Some(found) = cx.check("cannot stat", source, cx.stat(source, follows)) else {
        return Ok(());
    };
    let existing = cx.stat(target, !found.is_symlink()).ok();
    let vacate = || existing.as_ref().map_or(Ok(()), |_| cx.root.remove_file(cx.path(target)));
    let verbose = || announce(cx, options, "", source, target);
    let is_same =
        existing.as_ref().is_some_and(|existing| is_same_file(cx, source, &found, existing));
    let copied = if found.is_dir() && !recursive {
        cx.fail(format_args!("-r not specified; omitting directory '{}'", show(source)));
        return Ok(());
    } else if !found.is_dir() && is_spared(options, &found, existing.as_ref(), is_same) {
        // GNU's links even a newer file to the copy of its twin.
        let keeps_links = options.has("u") && options.last(&["a", "d"]).is_some();
        return refuse_if(
            keeps_links && found.nlink() > 1,
            "-u with files that have several names",
        );
    } else if is_same {
        Err(io::Error::other("they are the same file"))
    } else if found.is_dir() {
        cx.refuse_loop(source)?;
        copy_directory(cx, options, source, target, &found, copies)?
    } else if found.is_symlink() {
        let link = cx.root.read_link(cx.path(source))?;
        verbose()?;
        vacate().and_then(|()| cx.root.symlink(link, cx.path(target)))
    } else if recursive && !found.is_file() {
        return refuse("copying a pipe or a socket");
    } else if existing.is_none() && cx.stat(target, false).is_ok() {
        return refuse("copying onto a link that leads nowhere");
    } else if (follows || found.nlink() > 1)
        && options.last(&["a", "d"]).is_some()
        && let first = copies.entry(identity(&found)).or_insert(target.to_vec())
        && first != target
    {
        verbose()?;
        vacate().and_then(|()| cx.root.hard_link(cx.path(first), cx.path(target)))
    } else if existing.as_ref().is_some_and(Metadata::is_dir) {
        Err(Errno::ISDIR.into())
    } else {
        verbose()?;
        copy_file(cx, source, target, found.mode() & 0o777, options.has("f"))
    };
    let preserves = (options.has("p") || options.has("a")) && !found.is_symlink();
    let copied = copied.and_then(|()| if preserves { cx.preserve(&found, target) } else { Ok(()) });
    cx.check(&format!("cannot copy '{}' to", show(source)), target, copied);
    Ok(())
}

/// The inner error is about this directory only, and does not end the command.
fn copy_directory(
    cx: Cx<'_>,
    options: &Options<'_>,
    source: &[u8],
    target: &[u8],
    found: &Metadata,
    copies: &mut Copies,
) -> Result<io::Result<()>> {
    // A link to a directory is in the way, and is not followed.
    let is_new = !cx.stat(target, false).is_ok_and(|existing| existing.is_dir());
    let mode = found.mode() & !cx.umask;
    let listed = cx.list(source).and_then(|entries| {
        if is_new {
            cx.root.create_dir(cx.path(target), 0o700).map(|()| entries)
        } else {
            Ok(entries)
        }
    });
    let mut entries = match listed {
        Ok(entries) => entries,
        Err(error) => return Ok(Err(error)),
    };
    if is_new {
        announce(cx, options, "", source, target)?;
    }
    let inside = |name: &[u8]| join(trim_slashes(source), name);
    if options.has("v") {
        // GNU copies in the order of the inodes, which only -v shows.
        entries
            .sort_by_cached_key(|(name, _)| cx.stat(&inside(name), false).ok().map(|it| it.ino()));
    }
    entries
        .iter()
        .try_for_each(|(name, _)| copy(cx, options, &inside(name), &join(target, name), copies))?;
    Ok(if is_new { cx.root.set_permissions(cx.path(target), mode) } else { Ok(()) })
}

fn copy_file(cx: Cx<'_>, source: &[u8], target: &[u8], mode: u32, force: bool) -> io::Result<()> {
    let mut from = cx.open(source, OpenOptions::default())?;
    let replace =
        OpenOptions { write: true, create: true, truncate: true, mode, ..OpenOptions::default() };
    let mut to = match cx.open(target, replace) {
        Err(_) if force && cx.root.remove_file(cx.path(target)).is_ok() => cx.open(target, replace),
        opened => opened,
    }?;
    io::copy(&mut from, &mut to).map(drop)
}

pub fn mv(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "f|force n|no-clobber u|update v|verbose t|target-directory= T|no-target-directory",
    )?;
    options.at_most_one(&["f", "n"])?;
    for (source, target) in pairs(cx, &options)? {
        let is_file_with_slash = || source.ends_with(b"/") && !cx.is_dir(source);
        refuse_if(
            options.has("n") && is_file_with_slash(),
            "-n with a slash after what is no directory",
        )?;
        let Some(found) = cx.check("cannot stat", source, cx.stat(source, false)) else { continue };
        let existing = cx.stat(&target, false).ok();
        let is_same =
            existing.as_ref().is_some_and(|existing| is_same_file(cx, source, &found, existing));
        if is_spared(&options, &found, existing.as_ref(), is_same) {
            continue;
        }
        // Where letter case is ignored, both spellings find the file, which has only one name.
        let (old, new) = (show(base_name(source)), show(base_name(&target)));
        let is_respelling = old != new
            && old.to_lowercase() == new.to_lowercase()
            && found.nlink() == 1
            && existing.as_ref().is_some_and(|existing| identity(existing) == identity(&found));
        if !is_respelling && is_same {
            let has_twin =
                found.is_symlink() && cx.stat(source, true).is_ok_and(|it| it.nlink() > 1);
            refuse_if(has_twin, "moving a link onto a file with several names")?;
            cx.fail(format_args!("'{}' and '{}' are the same file", show(source), show(&target)));
        } else {
            let moved = cx.root.rename(cx.path(source), cx.path(&target));
            if cx.check(&format!("cannot move '{}' to", show(source)), &target, moved).is_some() {
                announce(cx, &options, "renamed ", source, &target)?;
            }
        }
    }
    Ok(())
}

pub fn ln(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "s|symbolic f|force n|no-dereference r|relative v|verbose t|target-directory= T|no-target-directory",
    )?;
    // Before `-f` removes anything.
    refuse_if(cfg!(windows) && options.has("s"), "symbolic links on Windows")?;
    invalid_if(options.has("r") && !options.has("s"), "cannot do --relative without --symbolic")?;
    let real = |name: &[u8]| resolve(cx, name, Missing::Any, true);
    for (source, link) in pairs(cx, &options)? {
        let symbolic = options.has("s");
        // Also before `-f` removes anything.
        let is_dir = cx.stat(source, false).is_ok_and(|found| found.is_dir());
        refuse_if(is_dir && !symbolic, "a hard link to a directory")?;
        invalid_if(link.ends_with(b"/") && !cx.is_dir(&link), "the target is not a directory")?;
        if !symbolic && cx.check("failed to access", source, cx.stat(source, false)).is_none() {
            continue;
        }
        let from_link = || io::Result::Ok(relative(&real(source)?, &real(dir_name(&link))?));
        let stored = if options.has("r") { from_link()? } else { source.to_vec() };
        if options.has("f")
            && let Ok(existing) = cx.stat(&link, false)
        {
            let entry =
                |name: &[u8]| real(dir_name(name)).ok().map(|dir| join(&dir, base_name(name)));
            if cx.stat(source, symbolic).is_ok_and(|found| identity(&found) == identity(&existing))
                && (existing.nlink() == 1 || entry(source) == entry(&link))
            {
                // GNU may miss it, and replace the file with a link to itself.
                refuse_if(options.has("r"), "-r and -f with a link in the place of its target")?;
                cx.fail(format_args!("'{}' and '{}' are the same file", show(source), show(&link)));
                continue;
            }
            cx.check("cannot remove", &link, cx.root.remove_file(cx.path(&link)));
        }
        let (kind, arrow, made) = match symbolic {
            true => ("symbolic", "->", cx.root.symlink(guest_path(&stored), cx.path(&link))),
            false => ("hard", "=>", cx.root.hard_link(cx.path(source), cx.path(&link))),
        };
        let made = cx.check(&format!("failed to create {kind} link"), &link, made);
        if made.is_some() && options.has("v") {
            writeln!(cx, "{} {arrow} {}", cx.quoted(&link), cx.quoted(&stored))?;
        }
    }
    Ok(())
}
