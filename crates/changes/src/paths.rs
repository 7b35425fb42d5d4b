//! Paths inside a workspace, as bytes with `/` between names. The empty path is the workspace itself.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Arc;

use runward_workspace::{Dir, guest_path};

/// The directory and the name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|byte| *byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (&[], path),
    }
}

pub fn parent(path: &[u8]) -> &[u8] {
    split(path).0
}

pub fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    if directory.is_empty() { name.to_vec() } else { [directory, b"/", name].concat() }
}

/// The directories above `path`, the nearest first and without the workspace itself.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(parent(path)), |path| Some(parent(path)))
        .take_while(|path| !path.is_empty())
}

pub fn os_name(name: &[u8]) -> Cow<'_, OsStr> {
    match guest_path(name) {
        Cow::Borrowed(path) => path.as_os_str().into(),
        Cow::Owned(path) => path.into_os_string().into(),
    }
}

pub fn text(path: &[u8]) -> Cow<'_, str> {
    if path.is_empty() { ".".into() } else { String::from_utf8_lossy(path) }
}

/// Opens directories by path without following any link. It keeps the last, since sorted paths share theirs.
pub struct Opener {
    root: Arc<Dir>,
    last: Option<(Vec<u8>, Arc<Dir>)>,
}

impl Opener {
    pub fn new(workspace: &Path) -> io::Result<Self> {
        Ok(Self { root: Dir::open_top(workspace)?.into(), last: None })
    }

    pub fn directory(&mut self, path: &[u8]) -> io::Result<Arc<Dir>> {
        if let Some((_, dir)) = self.last.as_ref().filter(|(last, _)| last == path) {
            return Ok(Arc::clone(dir));
        }
        let mut names = path.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
        let dir = names.try_fold(Arc::clone(&self.root), |dir, name| {
            dir.enter(&os_name(name)).map(Arc::new)
        })?;
        self.last = Some((path.to_vec(), Arc::clone(&dir)));
        Ok(dir)
    }

    /// The directory that holds `path`, and the name in it.
    pub fn locate<'a>(&mut self, path: &'a [u8]) -> io::Result<(Arc<Dir>, Cow<'a, OsStr>)> {
        let (directory, name) = split(path);
        Ok((self.directory(directory)?, os_name(if name.is_empty() { b"." } else { name })))
    }

    /// Call it before removing a directory: the handle may be of that one, and on Windows would keep it in place.
    pub fn forget(&mut self) {
        self.last = None;
    }
}
