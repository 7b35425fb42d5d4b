//! How Windows spells paths, and the names that it gives a meaning of its own.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf, Prefix};

use crate::platform::may_be_same_name;

/// Bytes that are not UTF-8 become `?`, which no name may hold, so that two such names never mean one file.
pub fn guest_path(bytes: &[u8]) -> Cow<'_, Path> {
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => Path::new(text).into(),
        Cow::Owned(text) => PathBuf::from(text.replace(char::REPLACEMENT_CHARACTER, "?")).into(),
    }
}

pub fn guest_bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, [u8]> {
    let bytes = path.as_ref().as_encoded_bytes();
    if !bytes.contains(&b'\\') {
        return bytes.into();
    }
    bytes.iter().map(|byte| if *byte == b'\\' { b'/' } else { *byte }).collect()
}

/// Git's bash spells `C:\src` as `/c/src`, and callers copy what it prints.
pub fn host_path(path: &Path) -> Cow<'_, Path> {
    match path.to_str().map(str::as_bytes) {
        Some([b'/', drive, b'/', rest @ ..]) if drive.is_ascii_alphabetic() => {
            PathBuf::from(format!("{}:/{}", char::from(*drive), String::from_utf8_lossy(rest)))
                .into()
        }
        _ => path.into(),
    }
}

/// What follows `root` in `path`, going by the spelling alone. Letter case and `\\?\` make no difference.
pub fn strip_root(path: &Path, root: &Path) -> Option<PathBuf> {
    let (mut parts, mut wanted) = (path.components(), root.components());
    let same = path.is_absolute()
        && volume(parts.next()?)? == volume(wanted.next()?)?
        && wanted.all(|wanted| {
            parts.next().is_some_and(|part| may_be_same_name(part.as_os_str(), wanted.as_os_str()))
        });
    same.then(|| parts.as_path().to_owned())
}

fn volume(first: Component<'_>) -> Option<String> {
    let Component::Prefix(prefix) = first else { return None };
    match prefix.kind() {
        Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => {
            Some(char::from(letter.to_ascii_uppercase()).into())
        }
        Prefix::UNC(server, share) | Prefix::VerbatimUNC(server, share) => {
            Some(format!("{}/{}", server.display(), share.display()).to_uppercase())
        }
        Prefix::Verbatim(_) | Prefix::DeviceNS(_) => None,
    }
}

/// Why no file can have this name. Other programs would take it for a device, a stream or another file.
pub(crate) fn name_problem(name: &OsStr) -> Option<String> {
    let name = name.to_string_lossy();
    if let Some(bad) = name.chars().find(|it| *it < ' ' || r#"<>:"|?*/\"#.contains(*it)) {
        return Some(format!("Windows allows no {bad:?} in a name"));
    }
    if name.ends_with(['.', ' ']) && name != "." {
        return Some("Windows allows no dot or space at the end of a name".into());
    }
    let stem =
        name.split('.').next().unwrap_or_default().trim_end_matches(' ').to_ascii_uppercase();
    let is_port = |number: &str| {
        matches!(number.as_bytes(), [b'0'..=b'9']) || matches!(number, "¹" | "²" | "³")
    };
    let is_device = matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || stem.strip_prefix("COM").or(stem.strip_prefix("LPT")).is_some_and(is_port);
    is_device.then(|| format!("Windows reserves the name {stem} for a device"))
}
