//! basename, dirname, readlink and realpath.

use std::io;

use runward_workspace::{Errno, guest_bytes};

use crate::context::{Cx, Result, invalid, refuse_if};
use crate::options::Options;
use crate::paths::{base_name, dir_name, join};

const MOST_LINKS: usize = 40;

/// Which parts of a path need not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    None,
    Last,
    Any,
}

fn parts(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b"."))
}

pub fn resolve(cx: Cx<'_>, name: &[u8], missing: Missing, follows: bool) -> io::Result<Vec<u8>> {
    if name.is_empty() {
        return Err(Errno::NOENT.into());
    }
    let mut pending: Vec<_> =
        parts(&guest_bytes(&cx.path(name))).rev().map(<[u8]>::to_vec).collect();
    let (mut path, mut links) = (b"/".to_vec(), 0);
    let mut wants_dir = name.ends_with(b"/") || name.ends_with(b"/.");
    while let Some(part) = pending.pop() {
        let next = if part == b".." { dir_name(&path).to_vec() } else { join(&path, &part) };
        let may_lack = missing == Missing::Last
            && !(follows && name.ends_with(b"/."))
            && pending.last().is_none_or(|it| !follows && it != b"..");
        let is_parent = (wants_dir || !pending.is_empty()) && missing != Missing::Any;
        let is_file = || cx.stat(&next, true).is_ok_and(|found| found.is_file());
        match cx.stat(&next, false) {
            Ok(found) if found.is_symlink() && follows => {
                links += 1;
                if links > MOST_LINKS && missing == Missing::Any {
                    path = next;
                    continue;
                } else if links > MOST_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let target = cx.link_target(&next)?;
                wants_dir |= pending.is_empty() && target.ends_with(b"/");
                pending.extend(parts(&target).rev().map(<[u8]>::to_vec));
                if target.starts_with(b"/") {
                    path.truncate(1);
                }
            }
            Ok(it) if is_parent && !it.is_dir() && is_file() => return Err(Errno::NOTDIR.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound && may_lack => path = next,
            Err(error) if missing != Missing::Any => return Err(error),
            _ => path = next,
        }
    }
    Ok(path)
}

/// Both are absolute and resolved.
pub fn relative(path: &[u8], base: &[u8]) -> Vec<u8> {
    let shared = parts(path).zip(parts(base)).take_while(|(left, right)| left == right).count();
    let steps: Vec<&[u8]> =
        parts(base).skip(shared).map(|_| &b".."[..]).chain(parts(path).skip(shared)).collect();
    if steps.is_empty() { b".".to_vec() } else { steps.join(&b'/') }
}

fn missing(options: &Options<'_>) -> Missing {
    match options.choice(&["e", "m", "f"]) {
        "e" => Missing::None,
        "m" => Missing::Any,
        _ => Missing::Last,
    }
}

pub fn basename(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "+ a|multiple s|suffix= z|zero")?;
    let (names, suffix) = match options.required()? {
        names if options.has("a") || options.has("s") || names.len() == 1 => {
            (names, options.value("s").unwrap_or_default())
        }
        names @ [_, suffix] => (&names[..1], *suffix),
        _ => return invalid("extra operand"),
    };
    for name in names.iter().map(|name| base_name(name)) {
        let stem = name.strip_suffix(suffix).filter(|stem| !stem.is_empty());
        cx.put_line(stem.unwrap_or(name), options.line_end())?;
    }
    Ok(())
}

pub fn dirname(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "z|zero")?;
    Ok(options
        .required()?
        .iter()
        .try_for_each(|name| cx.put_line(dir_name(name), options.line_end()))?)
}

pub fn readlink(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline q|s|quiet|silent z|zero",
    )?;
    for name in options.required()? {
        let resolves = options.last(&["f", "e", "m"]).is_some();
        match if resolves {
            resolve(cx, name, missing(&options), true)
        } else {
            cx.link_target(name)
        } {
            Ok(path) if options.has("n") && options.operands.len() == 1 => cx.put(&path)?,
            Ok(path) => cx.put_line(&path, options.line_end())?,
            Err(_) => cx.status.set(1),
        }
    }
    Ok(())
}

pub fn realpath(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "e|canonicalize-existing m|canonicalize-missing s|strip|no-symlinks P|physical relative-to= z|zero",
    )?;
    let follows = options.choice(&["s", "P"]) != "s";
    refuse_if(!follows && missing(&options) == Missing::None, "-e with -s")?;
    refuse_if(options.value("relative-to").is_some_and(<[u8]>::is_empty), "an empty base")?;
    let real = |name: &[u8]| cx.check("", name, resolve(cx, name, missing(&options), follows));
    let slash: &[u8] = if missing(&options) == Missing::None { b"/" } else { b"" };
    let base = options
        .value("relative-to")
        .map(|base| real(&[base, slash].concat()).ok_or(crate::context::Stop::Exit(1)))
        .transpose()?;
    for path in options.required()?.iter().filter_map(|name| real(name)) {
        let shown = base.as_ref().map(|base| relative(&path, base)).unwrap_or(path);
        cx.put_line(&shown, options.line_end())?;
    }
    Ok(())
}
