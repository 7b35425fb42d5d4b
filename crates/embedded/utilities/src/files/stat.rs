//! stat, with a format.

use std::time::{Duration, UNIX_EPOCH};

use runward_workspace::{FileType, Metadata, MetadataExt};

use super::mode::mode_string;
use crate::context::{Cx, Result, refuse, refuse_if, show};
use crate::format::{Conversion, replace_all, unescape};
use crate::options::Options;
use crate::streams::require_no_device;
use crate::time;

const DEFAULT_FORMAT: &[u8] = b"  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Hd,%Ld\tInode: %-11i Links: %h\n\
    Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n";

/// The host's user database is out of reach, so other owners go by number, as unknown ones do in GNU's `ls`.
pub fn owner(id: u32) -> String {
    if id == 0 { "root".into() } else { id.to_string() }
}

pub fn stat(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "L|dereference c|format= printf=")?;
    let format = match options.last(&["c", "printf"]) {
        Some(("c", format)) => Some([format, b"\n"].concat()),
        Some((_, format)) => {
            let is_odd = |pair: &[u8]| pair[0] == b'\\' && !b"abfnrtv\\".contains(&pair[1]);
            let rest = replace_all(format, br"\0", b"");
            refuse_if(rest.windows(2).any(is_odd), "this escape in a format")?;
            Some(unescape(format))
        }
        None => None,
    };
    for name in options.required()? {
        refuse_if(*name == b"-", "- as an operand")?;
        require_no_device(cx, name)?;
        let Some(found) = cx.check("cannot statx", name, cx.stat(name, options.has("L"))) else {
            continue;
        };
        let mut out = Vec::new();
        if format.is_none() {
            let target = if found.is_symlink() {
                [b" -> ", &cx.link_target(name)?[..]].concat()
            } else {
                Vec::new()
            };
            out = [b"  File: ", *name, &target, b"\n"].concat();
        }
        let mut rest = format.as_deref().unwrap_or(DEFAULT_FORMAT);
        while let Some(at) = memchr::memchr(b'%', rest) {
            out.extend_from_slice(&rest[..at]);
            rest = &rest[at + 1..];
            let conversion = Conversion::take(&mut rest);
            let length = if matches!(rest, [b'H' | b'L', b'd', ..]) { 2 } else { 1 };
            let letters = rest.split_off(..length).unwrap_or(b"%");
            out.extend(field(cx, name, &found, letters, &conversion)?);
        }
        cx.put(&[&out, rest].concat())?;
    }
    Ok(())
}

fn field(
    cx: Cx<'_>,
    name: &[u8],
    found: &Metadata,
    letters: &[u8],
    conversion: &Conversion,
) -> Result<Vec<u8>> {
    let date = |time| time::format(cx, time, time::FULL);
    let text = match letters {
        b"n" => return Ok(conversion.text(name, false)),
        b"a" => return Ok(conversion.number(b'o', f64::from(found.mode() & 0o7777))),
        _ if conversion.precision.is_some() || conversion.flags.iter().any(|it| *it != b'-') => {
            return refuse(format!("a precision or flags with %{}", show(letters)));
        }
        b"N" if conversion.width > 0 => return refuse("a width with %N"),
        b"N" if found.is_symlink() => {
            [name, &cx.link_target(name)?].map(|name| cx.quoted(name)).join(" -> ")
        }
        b"N" => cx.quoted(name),
        b"%" => "%".into(),
        b"A" => mode_string(found.mode()),
        b"F" => kind(found).into(),
        b"f" => format!("{:x}", found.mode()),
        b"s" => found.len().to_string(),
        b"b" => found.blocks().to_string(),
        b"B" => "512".into(),
        b"o" => found.blksize().to_string(),
        b"h" => found.nlink().to_string(),
        b"i" => found.ino().to_string(),
        b"d" => found.dev().to_string(),
        b"Hd" => device_numbers(found.dev()).0.to_string(),
        b"Ld" => device_numbers(found.dev()).1.to_string(),
        b"u" => found.uid().to_string(),
        b"g" => found.gid().to_string(),
        b"U" => owner(found.uid()),
        b"G" => owner(found.gid()),
        b"X" => found.atime().to_string(),
        b"Y" => found.mtime().to_string(),
        b"Z" => found.ctime().to_string(),
        b"x" => date(found.accessed()?)?,
        b"y" => date(found.modified()?)?,
        b"z" => date(
            UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32),
        )?,
        b"w" => found.created().map_or(Ok("-".into()), date)?,
        _ => return refuse(format!("%{}", show(letters))),
    };
    Ok(conversion.text(text.as_bytes(), false))
}

/// Major and minor.
fn device_numbers(device: u64) -> (u32, u32) {
    #[cfg(unix)]
    return (rustix::fs::major(device as _), rustix::fs::minor(device as _));
    #[cfg(windows)]
    return (0, device as u32);
}

pub fn kind(found: &Metadata) -> &'static str {
    match FileType::of(found) {
        FileType::RegularFile if found.len() == 0 => "regular empty file",
        FileType::RegularFile => "regular file",
        FileType::Directory => "directory",
        FileType::Symlink => "symbolic link",
        FileType::Fifo => "fifo",
        FileType::Socket => "socket",
        FileType::BlockDevice => "block special file",
        _ => "character special file",
    }
}
