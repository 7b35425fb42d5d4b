//! mktemp and truncate.

use std::io::ErrorKind;

use runward_workspace::{Errno, OpenOptions};

use crate::context::{Cx, Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::options::{Options, size};
use crate::paths::{join, trim_slashes};

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const ATTEMPTS: usize = 10_000;

pub fn mktemp(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "d|directory u|dry-run t p= tmpdir? suffix=")?;
    invalid_if(options.operands.len() > 1, "too many templates")?;
    let mut name =
        options.operands.first().map_or(b"tmp.XXXXXXXXXX".to_vec(), |template| template.to_vec());
    let end = memchr::memrchr(b'X', &name).map_or(0, |last| last + 1);
    let count = name[..end].iter().rev().take_while(|&&byte| byte == b'X').count();
    if count < 3 {
        return invalid(format!("too few X's in template '{}'", show(&name)));
    }
    let is_misplaced = options.has("suffix") && end < name.len();
    name.extend(options.value("suffix").unwrap_or_default());
    let plain = &name[if options.has("t") { 0 } else { end }..];
    let is_rooted = name.starts_with(b"/") && options.last(&["p", "tmpdir"]).is_some();
    refuse_if(is_misplaced || is_rooted || plain.contains(&b'/'), "this form of template")?;
    let usual = cx.env.get("TMPDIR").map(String::as_bytes).filter(|dir| cx.is_dir(dir));
    let dir = match options.last(&["p", "tmpdir"]) {
        Some((_, dir @ [_, ..])) if !options.has("t") || usual.is_none() => dir,
        None if !options.operands.is_empty() && !options.has("t") => b"",
        _ => usual.unwrap_or(b"/tmp"),
    };
    // The workspace is the whole file system, and starts without a /tmp.
    if join(dir, &name).starts_with(b"/tmp/") {
        cx.create_dirs(b"/tmp")?;
    }
    for _ in 0..ATTEMPTS {
        let random = &mut name[end - count..end];
        getrandom::fill(random).map_err(|_| std::io::Error::from(Errno::IO))?;
        random.iter_mut().for_each(|byte| *byte = LETTERS[usize::from(*byte) % LETTERS.len()]);
        let path = join(trim_slashes(dir), &name);
        let made = match (options.has("u"), options.has("d")) {
            (true, _) => Ok(()),
            (_, true) => cx.root.create_dir(cx.path(&path), 0o700),
            _ => cx.create_new(&path, 0o600).map(drop),
        };
        if !made.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            return Ok(cx
                .check("failed to create", &path, made)
                .map_or(Ok(()), |()| cx.put_line(&path, b'\n'))?);
        }
    }
    invalid("every name that was tried exists")
}

pub fn truncate(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "s|size=")?;
    let (sign, amount) = match options.value("s") {
        None => return invalid("you must specify --size"),
        Some([b'<' | b'>' | b'/' | b'%', ..] | [.., b'b']) => return refuse("this form of size"),
        Some([sign @ (b'+' | b'-'), amount @ ..]) => (*sign, size(amount)? as u64),
        Some(amount) => (b'=', size(amount)? as u64),
    };
    for name in options.required()? {
        let opened =
            cx.open(name, OpenOptions { write: true, create: true, ..OpenOptions::default() });
        let resized = opened.and_then(|file| match sign {
            b'+' => file.set_len(file.metadata()?.len().saturating_add(amount)),
            b'-' => file.set_len(file.metadata()?.len().saturating_sub(amount)),
            _ => file.set_len(amount),
        });
        cx.check("cannot truncate", name, resized);
    }
    Ok(())
}
