//! tar: listing and extracting.

use std::collections::HashSet;
use std::io::{self, Read};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flate2::read::MultiGzDecoder;
use runward_workspace::{MetadataExt, guest_path};
use tar::EntryType::{self, Block, Char, Fifo};
use tar::{Archive, Entry};

use super::job::Job;
use crate::context::{Result, invalid, refuse, refuse_if, show};
use crate::files::mode::mode_string;
use crate::glob::{Glob, GlobSyntax};
use crate::paths::{dir_name, identity, join, lineage, trim_slashes};
use crate::streams::{Input, Output};

const DAMAGED: &str = "an archive that is damaged or cut short";
/// More than any writer puts after the last member.
const PADDING_BYTES: u64 = 1 << 20;

/// Links are made last so that no member is written through one, and directories are closed last of all.
#[derive(Default)]
struct Postponed {
    links: Vec<(Vec<u8>, Vec<u8>)>,
    directories: Vec<(Vec<u8>, u32, Option<SystemTime>)>,
}

fn open<'a>(job: &Job<'a, '_>) -> Result<Box<dyn Read + 'a>> {
    let (mut input, mut magic) = (Input::require(job.cx, job.archive)?, Vec::new());
    (&mut input).take(4).read_to_end(&mut magic)?;
    let whole = io::Cursor::new(magic.clone()).chain(input);
    match magic[..] {
        [] => invalid("This does not look like a tar archive"),
        [0x1f, 0x8b, ..] if job.archive == b"-" && !job.options.has("z") => {
            invalid("Archive is compressed. Use -z option")
        }
        [0x1f, 0x8b, ..] => Ok(Box::new(MultiGzDecoder::new(whole))),
        _ if job.options.has("z") => invalid("not in gzip format"),
        [b'B', b'Z', b'h', _] | [0xfd, b'7', b'z', b'X'] | [0x28, 0xb5, 0x2f, 0xfd] => {
            refuse("compression other than gzip")
        }
        _ => Ok(Box::new(whole)),
    }
}

pub fn read(job: &Job<'_, '_>) -> Result {
    let (cx, options) = (job.cx, &job.options);
    let member = |name| {
        let glob = options.has("wildcards").then(|| Glob::new(name, GlobSyntax::default()));
        move |path: &[u8]| glob.as_ref().map_or(path == name, |glob| glob.matches(path))
    };
    let mut wanted: Vec<_> =
        job.members.iter().map(|(_, name)| (member(trim_slashes(name)), false)).collect();
    let strip = options.number("strip-components")?.unwrap_or(0);
    let (mut archive, mut postponed, mut width) =
        (Archive::new(open(job)?), Postponed::default(), 19);
    let mut link_names = HashSet::<Vec<u8>>::new();
    for (index, entry) in archive.entries()?.enumerate() {
        // GNU passes over some damage, and keeps a part of what is cut short.
        refuse_if(index > 0 && entry.is_err(), DAMAGED)?;
        let mut entry = entry?;
        let name = entry.path_bytes().into_owned();
        let member = wanted.iter().position(|(matches, _)| lineage(&name).any(matches));
        member.into_iter().for_each(|member| wanted[member].1 = true);
        if (member.is_none() && !wanted.is_empty())
            || job.is_excluded(&name)
            || entry.header().entry_type() == EntryType::XGlobalHeader
        {
            continue;
        }
        // GNU may be left with a name that starts with a slash.
        let has_gap = strip > 0 && name.windows(2).any(|pair| pair == b"//");
        refuse_if(has_gap, "--strip-components on a name with two slashes in a row")?;
        let is_stripped = strip > 0 && matches!(destination(b"", &name, strip), Ok(None));
        if options.has("t") && options.has("v") {
            describe(job, &entry, &mut width)?;
        } else if options.has("t") || (options.has("v") && !options.has("O") && !is_stripped) {
            writeln!(cx, "{}", job.listed(&name))?;
        }
        if options.has("x") && options.has("O") {
            io::copy(&mut entry, &mut Output::Stdout(cx))?;
        } else if options.has("x") {
            let kind = entry.header().entry_type();
            refuse_if(matches!(kind, Fifo | Block | Char), "extracting pipes and devices")?;
            let first =
                entry.link_name_bytes().filter(|_| kind == EntryType::Link).map(|it| it.to_vec());
            let needs_link =
                lineage(&name).chain(first.as_deref()).any(|it| link_names.contains(it));
            refuse_if(needs_link, "a member that replaces or goes through an earlier link")?;
            link_names.extend((kind == EntryType::Symlink).then(|| name.clone()));
            let directory = member.map_or(&job.directory, |member| &job.members[member].0);
            let path = destination(directory, &name, strip).ok().flatten();
            let old = path.filter(|_| options.has("overwrite")).map(|it| cx.stat(&it, false));
            let is_shared = matches!(old, Some(Ok(it)) if it.is_file() && it.nlink() > 1);
            refuse_if(is_shared, "--overwrite on a file with several names")?;
            refuse_if(entry.header().mtime().is_ok_and(|it| it >= 1 << 63), "a time before 1970")?;
            let extracted = extract(job, &mut entry, directory, strip, &mut postponed);
            cx.check("cannot extract", &name, extracted);
        }
    }
    for (path, target) in postponed.links {
        let made = cx.root.symlink(guest_path(&target), cx.path(&path));
        cx.check("cannot create symlink", &path, made);
    }
    for (path, mode, time) in postponed.directories.into_iter().rev().filter(|it| cx.is_dir(&it.0))
    {
        let dated = cx.root.set_times(cx.path(&path), None, time);
        cx.check("", &path, dated.and_then(|()| cx.root.set_permissions(cx.path(&path), mode)));
    }
    for ((_, name), _) in job.members.iter().zip(wanted).filter(|(_, (_, seen))| !seen) {
        cx.fail(format_args!("{}: Not found in archive", show(name)));
    }
    // gzip's checksum comes last. Padding after it is harmless, and is reported as a bad header.
    let rest = io::copy(&mut archive.into_inner().take(PADDING_BYTES), &mut io::sink());
    refuse_if(rest.is_err_and(|error| !error.to_string().contains("header")), DAMAGED)
}

fn modified(entry: &Entry<'_, impl Read>) -> io::Result<SystemTime> {
    Ok(UNIX_EPOCH + Duration::from_secs(entry.header().mtime()?.min(1 << 40)))
}

fn describe(job: &Job<'_, '_>, entry: &Entry<'_, impl Read>, width: &mut usize) -> Result {
    let header = entry.header();
    let (kind, arrow) = match header.entry_type() {
        EntryType::Directory => ('d', ""),
        EntryType::Symlink => ('l', " -> "),
        EntryType::Link => ('h', " link to "),
        EntryType::Fifo => ('p', ""),
        _ => ('-', ""),
    };
    let named = |name: Option<&[u8]>, id: u64| {
        name.filter(|name| !name.is_empty()).map_or(id.to_string(), |name| show(name).into())
    };
    let user = named(header.username_bytes(), header.uid()?);
    let owner = format!("{user}/{}", named(header.groupname_bytes(), header.gid()?));
    *width = (*width).max(owner.len() + 1 + entry.size().to_string().len());
    let (date, rest) =
        (crate::time::format(job.cx, modified(entry)?, "%F %R")?, *width - owner.len());
    let (mode, size) = (mode_string(header.mode()?), entry.size());
    write!(job.cx, "{kind}{} {owner}{size:rest$} {date} ", &mode[1..])?;
    let target = job.listed(&entry.link_name_bytes().unwrap_or_default());
    Ok(writeln!(job.cx, "{}{arrow}{target}", job.listed(&entry.path_bytes()))?)
}

/// None if stripping leaves nothing.
fn destination(directory: &[u8], name: &[u8], strip: usize) -> io::Result<Option<Vec<u8>>> {
    // With `\` on Windows, where `..\` would lead out of the directory too.
    let parts: Vec<_> = name
        .split(|&byte| std::path::is_separator(byte.into()))
        .filter(|part| !part.is_empty())
        .skip(strip)
        .collect();
    if parts.contains(&&b".."[..]) {
        return Err(io::Error::other("Member name contains '..'"));
    }
    Ok((!parts.is_empty()).then(|| join(directory, &parts.join(&b'/'))))
}

fn extract(
    job: &Job<'_, '_>,
    entry: &mut Entry<'_, impl Read>,
    directory: &[u8],
    strip: usize,
    postponed: &mut Postponed,
) -> io::Result<()> {
    let cx = job.cx;
    let Some(path) = destination(directory, &entry.path_bytes(), strip)? else { return Ok(()) };
    let mode = entry.header().mode()? & if job.options.has("p") { !0 } else { !cx.umask };
    let time = Some(modified(entry)?).filter(|_| !job.options.has("m"));
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let kind = entry.header().entry_type();
    if kind.is_dir() {
        if cx.stat(&path, false).is_ok_and(|found| !found.is_dir()) {
            cx.root.remove_file(cx.path(&path))?;
        }
        return cx.create_dirs(&path).map(|()| postponed.directories.push((path, mode, time)));
    }
    // A file that was packed twice is the second time a hard link to its own name.
    let file = |path: &[u8]| cx.stat(path, false).ok().map(|found| identity(&found));
    if kind == EntryType::Link
        && destination(directory, &target, strip)?
            .is_some_and(|first| file(&first).is_some_and(|first| file(&path) == Some(first)))
    {
        return Ok(());
    }
    cx.create_dirs(dir_name(&path))?;
    match cx.stat(&path, false) {
        Ok(found) if found.is_dir() => cx.root.remove_dir(cx.path(&path))?,
        Ok(_) => cx.root.remove_file(cx.path(&path))?,
        Err(_) => {}
    }
    match kind {
        EntryType::Symlink => postponed.links.push((path, target)),
        EntryType::Link => cx.root.hard_link(
            cx.path(&destination(directory, &target, strip)?.unwrap_or_default()),
            cx.path(&path),
        )?,
        _ => {
            if io::copy(entry, &mut cx.create_new(&path, 0o600)?)? != entry.size() {
                return Err(io::Error::other("Unexpected EOF in archive"));
            }
            cx.root.set_times(cx.path(&path), None, time)?;
            cx.root.set_permissions(cx.path(&path), mode)?;
        }
    }
    Ok(())
}
