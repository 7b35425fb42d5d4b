//! Follows a path that leaves the workspace, as far as the session's commands could.
//!
//! Links are resolved in the commands' view of the machine. The path that results is then opened with no link allowed,
//! so one that is swapped in meanwhile leads nowhere.

use std::fmt::Debug;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::walk::{Edge, Last, MAX_LINKS, Place, push_names};
use super::{Overlays, Root};
use crate::Errno;
use crate::paths::{begins_with, ends_in_slash};

/// What a session's commands find beyond the workspace.
pub trait Outside: Debug + Send + Sync {
    /// The value of their `HOME` or `TMPDIR`.
    fn variable(&self, name: &str) -> Option<PathBuf>;

    /// `path` is absolute, and has no link before its last name. `None` if commands cannot reach it.
    fn locate(&self, path: &Path) -> Option<Location>;
}

#[derive(Clone, Debug)]
pub enum Location {
    /// A link that only the sandbox has.
    Link(PathBuf),
    /// The path that the server has for it, and what commands can do there.
    At(PathBuf, Rights),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    Read,
    Write,
    /// As `Write`, in a directory of the session's own that stands where one of the owner's does.
    StandIn,
    /// The sandbox holds this very file, so another cannot be renamed over it.
    WriteInPlace,
}

impl Root {
    /// Lets the file actions reach beyond the workspace. The [`Place`] of such a file has an absolute path.
    #[must_use]
    pub fn reaching(self, outside: Arc<dyn Outside>, overlays: Overlays) -> Self {
        Self { outside: Some(outside), overlays, ..self }
    }

    /// Replaces a leading `~`, `$HOME` or `$TMPDIR`, which a model writes as it would for a shell.
    pub(crate) fn expand(&self, path: &str) -> io::Result<PathBuf> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let name = match first {
            "~" | "$HOME" | "${HOME}" => "HOME",
            "$TMPDIR" | "${TMPDIR}" => "TMPDIR",
            "$PWD" | "${PWD}" => return Ok(Path::new(".").join(rest.trim_start_matches('/'))),
            _ if is_for_a_shell(first) && !rest.is_empty() && !self.path.join(first).exists() => {
                return Err(Errno::XDEV.into());
            }
            _ => return Ok(path.into()),
        };
        let directory = self.outside.as_ref().and_then(|outside| outside.variable(name));
        Ok(directory.ok_or(Errno::XDEV)?.join(rest.trim_start_matches('/')))
    }

    /// `None` for a path in the workspace, and for one that is out of reach.
    pub(crate) fn rights_outside(&self, path: &Path) -> Option<Rights> {
        match self.outside.as_ref().filter(|_| path.has_root())?.locate(path)? {
            Location::Link(_) => Some(Rights::Read),
            Location::At(_, rights) => Some(rights),
        }
    }

    pub(super) fn check_outside(&self, path: &Path) -> io::Result<()> {
        let is_writable = |path: &Path| {
            matches!(self.rights_outside(path), Some(Rights::Write | Rights::StandIn))
        };
        let may_change = is_writable(path) && path.parent().is_some_and(is_writable)
            || self.rights_outside(path) == Some(Rights::WriteInPlace);
        if may_change { Ok(()) } else { Err(Errno::ROFS.into()) }
    }

    /// The target of the link at this absolute path in the workspace, if it is one.
    fn link_inside(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.path).ok()?;
        let mut above = inside.parent()?.iter();
        let dir =
            above.try_fold(self.dir.enter(".".as_ref()).ok()?, |dir, name| dir.enter(name).ok())?;
        dir.read_link(inside.file_name()?).ok()
    }

    pub(super) fn walk_outside(&self, path: &Path, last: Last) -> io::Result<Place> {
        let outside = self.outside.as_ref().ok_or(Errno::XDEV)?;
        let mut is_direct =
            path.has_root() && path.components().all(|it| it != Component::ParentDir);
        let (mut pending, mut reached, mut links) = (Vec::new(), PathBuf::from("/"), 0);
        push_names(&mut pending, &self.path.join(path));
        while let Some(name) = pending.pop() {
            if name == "." || name == ".." {
                _ = name == ".." && reached.pop();
                continue;
            }
            reached.push(name);
            let location = match reached.starts_with(&self.path) {
                _ if pending.is_empty() && last == Last::Keep => None,
                true => {
                    self.link_inside(&reached).inspect(|_| is_direct = false).map(Location::Link)
                }
                false => outside.locate(&reached),
            };
            let target = match location {
                Some(Location::Link(target)) => Some(target),
                Some(Location::At(host, _)) => {
                    read_link(&self.overlays, &host).inspect(|_| is_direct = false)
                }
                None => None,
            };
            if let Some(target) = target {
                links = Some(links + 1).filter(|links| *links <= MAX_LINKS).ok_or(Errno::LOOP)?;
                reached.pop();
                push_names(&mut pending, &std::mem::replace(&mut reached, "/".into()).join(target));
            }
        }
        if reached.starts_with(&self.path) {
            return self.walk_inside(&reached, last, Edge::Refuse);
        }
        // Where case is ignored, another spelling of the workspace would get past its guards.
        let location = outside.locate(&reached).filter(|_| !begins_with(&reached, &self.path));
        let Some(Location::At(host, rights)) = location else {
            return Err(Errno::XDEV.into());
        };
        let place = place_at(&self.overlays, &host, reached, ends_in_slash(path))?;
        // Whoever came by `..` or a link meant the owner's directory.
        let is_used = place.metadata().is_ok() && !self.path.starts_with(&place.path);
        if rights == Rights::StandIn && !is_direct && !is_used {
            return Err(Errno::XDEV.into());
        }
        Ok(place)
    }
}

/// Such as `~root` or `$XDG_CONFIG_HOME`. Web frameworks have directories such as `$slug`, in lower case.
fn is_for_a_shell(name: &str) -> bool {
    name.starts_with('~') || name.starts_with('$') && !name.contains(char::is_lowercase)
}

fn read_link(overlays: &Overlays, host: &Path) -> Option<PathBuf> {
    overlays.open(host.parent()?).ok()?.read_link(host.file_name()?).ok()
}

fn place_at(
    overlays: &Overlays,
    host: &Path,
    path: PathBuf,
    wants_directory: bool,
) -> io::Result<Place> {
    if overlays.is_top(host) {
        let (dir, name) = (overlays.open(host)?.into(), ".".into());
        return Ok(Place { dir, missing: Vec::new(), name, path, wants_directory });
    }
    let name = host.file_name().ok_or(Errno::XDEV)?.to_owned();
    let mut missing = Vec::new();
    for directory in host.ancestors().skip(1) {
        match overlays.open(directory) {
            Ok(dir) => return Ok(Place { dir: dir.into(), missing, name, path, wants_directory }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                missing.splice(..0, directory.file_name().map(Into::into));
            }
            Err(error) => return Err(error),
        }
    }
    Err(Errno::NOENT.into())
}
