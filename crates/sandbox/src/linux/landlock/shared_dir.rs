//! A session's share of `/tmp` or `/dev/shm`, which at this level are the host's.
//!
//! Commands can create entries there and use those, and no others. The entries lie in the real directory only while the
//! session has processes. In between they are kept out of the way, so that sessions seldom want the same name at once.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use runward_guard::leads_to_settings;
use runward_workspace::{Location, Rights};
use rustix::fs::{AtFlags, CWD, FileType, RenameFlags, fstat, renameat_with, unlinkat};
use rustix::io::{Errno, Result};

use super::place::Place;
use super::spares::{Shape, Spares};
use crate::linux::paths::open_real;

/// Each directory, and how many spare files and directories it gets.
pub const SHARED: [(&str, [usize; 2]); 2] = [("/tmp", [48, 24]), ("/dev/shm", [16, 2])];
const PREFIX: &str = "runward-";
const MAX_ENTRIES: usize = 4096;

/// The user's other programs trust what they find in `/tmp` under names that begin so.
#[rustfmt::skip]
const TRUSTED_NAMES: [&str; 22] = [
    ".ICE-", ".X11-", ".cargo", ".git", ".npmrc", "HEAD", "claude", "codex", "conftest.py", "hsperfdata_", "jiti",
    "metro-", "node-compile-cache", "node_modules", "pytest-of-", PREFIX, "ssh-", "systemd-", "tmux-", "tsx-",
    "v8-compile-cache", "vscode",
];

pub struct SharedDir {
    pub path: PathBuf,
    handle: OwnedFd,
    /// The session's own directory in it.
    own: PathBuf,
    spares: Spares,
    /// Each of the session's entries, and a handle that keeps its inode from being used for another file.
    entries: BTreeMap<OsString, OwnedFd>,
    /// The inodes that have a rule.
    ruled: HashSet<u64>,
}

/// The session's own directory in `shared`. It has the same name under every server.
fn own_directory(shared: &Path, private_dir: &Path) -> PathBuf {
    let bytes = private_dir.as_os_str().as_encoded_bytes().iter();
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)
    });
    shared.join(format!("{PREFIX}{:010x}", hash >> 24))
}

fn is_ours(directory: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    directory
        .symlink_metadata()
        .is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0)
}

fn make_own_directory(shared: &Path, private_dir: &Path) -> io::Result<PathBuf> {
    let own = own_directory(shared, private_dir);
    let _ = std::fs::DirBuilder::new().mode(0o700).create(&own);
    if !is_ours(&own) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let _ = symlink(private_dir, own.join("session"));
    ["tmp", "kept"]
        .into_iter()
        .try_for_each(|name| runward_os::create_private_dir(&own.join(name)))?;
    Ok(own)
}

/// The names of the session's entries that lie in the real directory.
fn placed_names(shared: &Path, own: &Path) -> Vec<OsString> {
    let log = std::fs::read_to_string(own.join("placed")).unwrap_or_default();
    let listed = log.lines().filter_map(|line| line.split_once('/'));
    let present = listed.filter(|(known, name)| {
        !name.contains('/') && identity(&shared.join(name)).as_deref() == Some(known)
    });
    present.map(|(_, name)| name.into()).collect()
}

fn identity(path: &Path) -> Option<String> {
    let found = path.symlink_metadata().ok()?;
    Some(format!("{} {:?}", found.ino(), found.created().ok()))
}

fn is_trusted(name: &OsStr) -> bool {
    TRUSTED_NAMES.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        || leads_to_settings(name)
}

pub fn temporary_dir_of(private_dir: &Path) -> Option<PathBuf> {
    Some(make_own_directory("/tmp".as_ref(), private_dir).ok()?.join("tmp"))
}

/// Where the server finds what commands have at `path`, if that is in the session's share of `/tmp`.
pub fn locate_in_tmp(private_dir: &Path, path: &Path) -> Option<Location> {
    let shared = Path::new("/tmp");
    let inside = path.strip_prefix(shared).ok()?;
    let own = make_own_directory(shared, private_dir).ok()?;
    let parked = Location::At(own.join("kept").join(inside), Rights::StandIn);
    let Some(name) = inside.iter().next() else { return Some(parked) };
    let exists = |directory: &Path| directory.join(name).symlink_metadata().is_ok();
    if path.starts_with(own.join("tmp")) {
        Some(Location::At(path.into(), Rights::Write))
    } else if placed_names(shared, &own).iter().any(|it| it == name) {
        let is_held = inside == name && path.is_file();
        Some(Location::At(path.into(), if is_held { Rights::WriteInPlace } else { Rights::Write }))
    } else {
        (exists(&own.join("kept")) || !exists(shared) && !is_trusted(name)).then_some(parked)
    }
}

/// Removes what a session that has ended has in the shared directories.
pub fn remove_files_of(private_dir: &Path) {
    let own = SHARED.map(|(shared, _)| own_directory(shared.as_ref(), private_dir));
    own.iter().filter(|own| is_ours(own)).for_each(|own| _ = runward_os::remove_tree(own));
}

/// The same for the sessions whose directories have gone without that.
pub fn remove_abandoned_files() {
    for entry in SHARED.iter().flat_map(|(shared, _)| std::fs::read_dir(shared)).flatten().flatten()
    {
        let is_gone = |session: PathBuf| session.try_exists().is_ok_and(|exists| !exists);
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && is_ours(&entry.path())
            && entry.path().join("session").read_link().is_ok_and(is_gone)
        {
            let _ = runward_os::remove_tree(&entry.path());
        }
    }
}

impl SharedDir {
    pub fn open((shared, spares): (&str, [usize; 2]), private_dir: &Path) -> io::Result<Self> {
        let path = Path::new(shared).canonicalize()?;
        let own = make_own_directory(&path, private_dir)?;
        let (spares, handle) = (Spares::new(own.join("spare"), spares)?, open_real(&path)?);
        let (entries, ruled) = Default::default();
        let shared = Self { path, handle, own, spares, entries, ruled };
        shared.collect_strays();
        Ok(shared)
    }

    /// A supervisor that was killed has left its entries in place.
    fn collect_strays(&self) {
        placed_names(&self.path, &self.own).iter().for_each(|name| self.move_out(name));
        let _ = std::fs::remove_file(self.own.join("placed"));
    }

    fn move_out(&self, name: &OsStr) {
        let kept = self.own.join("kept").join(name);
        let _ = runward_os::remove_tree(&kept);
        let _ = renameat_with(&self.handle, name, CWD, kept, RenameFlags::NOREPLACE);
    }

    /// For the files of commands that heed `TMPDIR`.
    pub fn temporary_dir(&self) -> PathBuf {
        self.own.join("tmp")
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.entries.keys().map(|name| self.path.join(name)).chain([self.own.clone()])
    }

    /// Puts the session's entries in place, but for those whose name somebody else has taken. A file action may have
    /// added one at any time.
    pub fn unpark(&mut self) {
        for entry in std::fs::read_dir(self.own.join("kept")).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if renameat_with(CWD, entry.path(), &self.handle, &name, RenameFlags::NOREPLACE).is_ok()
            {
                self.adopt(&name);
            }
        }
    }

    pub fn park(&mut self) {
        if !self.entries.is_empty() {
            self.entries.keys().filter(|name| self.owns(name)).for_each(|name| self.move_out(name));
            self.entries.clear();
            let _ = std::fs::remove_file(self.own.join("placed"));
        }
        self.spares.reclaim();
    }

    pub fn needs_rules(&mut self) -> bool {
        let is_unruled = |handle| fstat(handle).is_ok_and(|it| !self.ruled.contains(&it.st_ino));
        self.entries.values().any(is_unruled) || self.spares.is_low()
    }

    /// What the next ruleset must let commands write.
    pub fn paths_to_rule(&mut self) -> Vec<PathBuf> {
        let placed =
            self.entries.keys().filter(|name| self.owns(name)).map(|name| self.path.join(name));
        let mut paths: Vec<_> = placed.chain([self.temporary_dir()]).collect();
        paths.append(&mut self.spares.fill());
        self.ruled =
            paths.iter().flat_map(|path| path.symlink_metadata()).map(|it| it.ino()).collect();
        paths
    }

    /// The name of the entry that `path` is or lies in, and whether it is that entry itself.
    pub fn entry_of<'a>(&self, path: &'a Path) -> Option<(&'a OsStr, bool)> {
        let mut names = path.strip_prefix(&self.path).ok()?.iter();
        Some((names.next()?, names.next().is_none()))
    }

    pub fn owns(&self, name: &OsStr) -> bool {
        let present = || rustix::fs::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW).ok();
        let known = self.entries.get(name).and_then(|handle| fstat(handle).ok());
        known.is_some_and(|known| {
            present().is_some_and(|it| (it.st_dev, it.st_ino) == (known.st_dev, known.st_ino))
        })
    }

    pub fn may_create(&self, name: &OsStr) -> bool {
        !is_trusted(name) && self.entries.len() < MAX_ENTRIES
    }

    /// Call it when the broker has made an entry.
    pub fn adopt(&mut self, name: &OsStr) {
        let flags =
            rustix::fs::OFlags::PATH | rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::CLOEXEC;
        if let Ok(handle) = rustix::fs::openat(&self.handle, name, flags, rustix::fs::Mode::empty())
        {
            self.entries.insert(name.to_owned(), handle);
            let line = format!(
                "{}/{}\n",
                identity(&self.path.join(name)).unwrap_or_default(),
                name.display()
            );
            let log =
                runward_os::private_file().append(true).create(true).open(self.own.join("placed"));
            let _ = log.and_then(|mut log| log.write_all(line.as_bytes()));
        }
    }

    pub fn forget(&mut self, name: &OsStr) {
        self.entries.remove(name);
    }

    pub fn place_spare(&mut self, shape: Shape, name: &OsStr) -> Result<()> {
        self.spares.place(shape, &self.handle, name).inspect(|()| self.adopt(name))
    }

    /// As `unlinkat`, for one of the session's entries.
    pub fn remove(&mut self, place: &Place, flags: AtFlags) -> Result<()> {
        let (name, found) = (place.bare_name(), place.stat()?);
        let is_reusable = self.ruled.contains(&found.st_ino)
            && match FileType::from_raw_mode(found.st_mode) {
                FileType::RegularFile => {
                    flags.is_empty() && found.st_nlink == 1 && name == place.name
                }
                FileType::Directory if flags == AtFlags::REMOVEDIR => {
                    std::fs::read_dir(&place.path).map_err(|_| Errno::ACCESS)?.next().is_none()
                }
                _ => false,
            };
        if is_reusable {
            self.spares.take_back(&self.handle, name, &found)
        } else {
            unlinkat(&self.handle, &place.name, flags)
        }?;
        self.forget(name);
        Ok(())
    }
}

impl Drop for SharedDir {
    fn drop(&mut self) {
        self.park();
        let is_empty =
            |name| std::fs::read_dir(self.own.join(name)).is_ok_and(|mut it| it.next().is_none());
        if is_empty("tmp") && is_empty("kept") {
            let _ = runward_os::remove_tree(&self.own);
        }
    }
}
