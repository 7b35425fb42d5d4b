//! Paths as guests and callers spell them: with `/`, on every system.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf, is_separator};

use crate::guest_bytes;
use crate::platform::{IGNORES_CASE, may_be_same_name};

pub fn guest_text(path: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, str> {
    match guest_bytes(path) {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// [`Path::join`] as it is on Unix, where no name means a drive.
pub fn guest_join(dir: impl AsRef<Path>, name: impl AsRef<Path>) -> PathBuf {
    let (dir, name) = (dir.as_ref().as_os_str(), name.as_ref().as_os_str());
    if dir.is_empty() || name.as_encoded_bytes().first().is_some_and(is_slash) {
        return name.into();
    }
    let slash = if ends_in_slash(dir.as_ref()) { "" } else { "/" };
    OsString::from_iter([dir, slash.as_ref(), name]).into()
}

pub(crate) fn is_slash(byte: &u8) -> bool {
    is_separator(char::from(*byte))
}

/// [`Path`] itself ignores such a slash, which says that the path must name a directory.
pub fn ends_in_slash(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().last().is_some_and(is_slash)
}

/// Ignores case, since some file systems do.
pub(crate) fn may_begin_with(path: &Path, start: &Path) -> bool {
    let mut parts = path.components().filter(|part| *part != Component::CurDir);
    start.components().filter(|part| *part != Component::CurDir).all(|wanted| {
        parts.next().is_some_and(|part| may_be_same_name(part.as_os_str(), wanted.as_os_str()))
    })
}

/// Ignores case on systems that do as a rule.
pub(crate) fn begins_with(path: &Path, start: &Path) -> bool {
    if IGNORES_CASE { may_begin_with(path, start) } else { path.starts_with(start) }
}

pub(crate) fn same_path(left: &Path, right: &Path) -> bool {
    begins_with(left, right) && begins_with(right, left)
}
