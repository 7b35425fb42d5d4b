//! Protections for single files, kept up for as long as the sandbox lives.
//!
//! When a program outside replaces a file by renaming another over it, as git does with its config, the kernel drops
//! every mount on that file. So each guard is checked before every job, and whenever its directory changes.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use runward_guard::Unlocked;
use rustix::fs::{AtFlags, CWD, FileType, StatxAttributes, StatxFlags, inotify, statx};
use rustix::io::Errno;
use rustix::mount::{MountAttrFlags, UnmountFlags};

use crate::git::Protection;
use crate::linux::full::Openings;
use crate::linux::full::mounts::{self, ANCHORS, EMPTY_DIRECTORY, EMPTY_FILE};
use crate::linux::paths::{link_to, open_real};
use crate::{Amendments, Error, Step};

#[derive(Default)]
pub struct Guards {
    directories: Vec<GuardedDirectory>,
    changes: Option<OwnedFd>,
    openings: Option<Openings>,
}

/// Held by descriptor, since the agent can rename the directories above it.
struct GuardedDirectory {
    path: PathBuf,
    handle: OwnedFd,
    entries: Vec<(OsString, Protection)>,
    /// The inodes of the directories in it that cannot be renamed.
    anchored: Vec<u64>,
}

impl Guards {
    /// Applies each protection in turn. A path that is not in the sandbox needs none.
    pub(crate) fn new(
        protections: impl IntoIterator<Item = (PathBuf, Protection)>,
        openings: Openings,
    ) -> Result<Self, Error> {
        let mut guards = Self { openings: Some(openings), ..Self::default() };
        guards.add_all(protections).map(|()| guards)
    }

    /// A lock is never taken off again. That costs nothing, since a path that is no longer guarded is seldom written.
    pub fn amend(&mut self, workspace: &Path, amendments: &Amendments) -> Result<(), Error> {
        let Some(openings) = &mut self.openings else { return Ok(()) };
        openings.set(&amendments.opened).step("open or close a path")?;
        // The owner may have replaced a directory.
        let identity =
            |handle: &OwnedFd| rustix::fs::fstat(handle).ok().map(|it| (it.st_dev, it.st_ino));
        self.directories.retain(|GuardedDirectory { path, handle, .. }| {
            !path.starts_with(workspace)
                || open_real(path).is_ok_and(|now| identity(&now) == identity(handle))
        });
        let locked =
            amendments.locked.iter().map(|(path, class)| (path, Protection::Locked(*class)));
        let all = locked.chain(amendments.hidden.iter().map(|path| (path, Protection::Denied)));
        let anchored = all.flat_map(|(path, protection)| {
            let above = path
                .ancestors()
                .skip(1)
                .take_while(|it| it.starts_with(workspace) && *it != workspace);
            let mut each: Vec<_> = above.map(|it| (it.to_owned(), Protection::Anchored)).collect();
            each.reverse();
            each.into_iter().chain([(path.clone(), protection)])
        });
        self.add_all(anchored)
    }

    fn add_all(
        &mut self,
        protections: impl IntoIterator<Item = (PathBuf, Protection)>,
    ) -> Result<(), Error> {
        let add = |(path, protection): (PathBuf, _)| {
            self.add(&path, protection).step(format_args!("protect {}", path.display()))
        };
        protections.into_iter().try_for_each(add)
    }

    fn add(&mut self, path: &Path, protection: Protection) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let position = match self.directories.iter().position(|directory| directory.path == parent)
        {
            Some(position) => position,
            None => {
                let Ok(handle) = open_real(parent) else { return Ok(()) };
                self.directories.push(GuardedDirectory {
                    path: parent.to_owned(),
                    handle,
                    entries: Vec::new(),
                    anchored: Vec::new(),
                });
                self.directories.len() - 1
            }
        };
        if protection == Protection::Anchored {
            let all = self
                .directories
                .iter()
                .flat_map(|it| it.entries.iter().map(|(name, _)| it.path.join(name)));
            let covered: Vec<_> =
                all.filter_map(|path| Some(path.strip_prefix(parent).ok()?.to_owned())).collect();
            return self.directories[position].anchor(name.as_ref(), &covered);
        }
        let directory = &mut self.directories[position];
        if directory.entries.contains(&(name.to_owned(), protection)) {
            return directory.enforce(name.as_ref(), protection);
        }
        directory.entries.push((name.to_owned(), protection));
        if protection != Protection::Masked {
            // Users have few inotify instances. Without one, the checks around each job still hold.
            if self.changes.is_none() {
                self.changes =
                    inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)
                        .ok();
            }
            if let Some(changes) = &self.changes {
                let _ = inotify::add_watch(
                    changes,
                    link_to(&directory.handle),
                    inotify::WatchFlags::CREATE | inotify::WatchFlags::MOVED_TO,
                );
            }
        }
        directory.enforce(name.as_ref(), protection)
    }

    /// Puts back every protection that has lapsed.
    pub fn enforce(&self) -> io::Result<()> {
        let each = self.directories.iter().flat_map(|directory| {
            directory
                .entries
                .iter()
                .map(|(name, protection)| directory.enforce(name.as_ref(), *protection))
        });
        // One failure must not keep the others from being tried.
        each.collect::<Vec<_>>().into_iter().collect()
    }

    /// Lifts locks for this process and its children. It moves into a mount namespace of its own for that, and must
    /// never run another job.
    pub fn unlock(&mut self, unlocked: Unlocked) -> io::Result<()> {
        let mut lifted = Vec::new();
        // What is left is init's to keep up, in the namespace that the handles belong to.
        for GuardedDirectory { path, entries, .. } in &mut self.directories {
            let is_lifted = |protection| matches!(protection, Protection::Locked(class) if unlocked.opens(class));
            lifted.extend(
                entries.drain(..).filter(|(_, it)| is_lifted(*it)).map(|(name, _)| path.join(name)),
            );
        }
        if !lifted.is_empty() {
            crate::linux::sys::unshare_mounts()?;
        }
        for path in lifted {
            while rustix::mount::unmount(&path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)
                .is_ok()
            {}
        }
        Ok(())
    }

    /// Readable when a guarded directory has changed. Then call [`Self::enforce_after_change`].
    pub fn changes(&self) -> Option<BorrowedFd<'_>> {
        self.changes.as_ref().map(AsFd::as_fd)
    }

    pub fn enforce_after_change(&self) {
        if self.changes().is_some_and(|changes| rustix::io::read(changes, &mut [0; 4096]).is_ok()) {
            let _ = self.enforce();
        }
    }

    /// What a forked process must keep open to call [`Self::enforce`].
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.directories.iter().map(|directory| directory.handle.as_fd())
    }
}

impl GuardedDirectory {
    fn enforce(&self, name: &Path, protection: Protection) -> io::Result<()> {
        let file = match statx(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE) {
            Err(Errno::NOENT | Errno::ACCESS | Errno::NOTDIR) => return Ok(()),
            file => file?,
        };
        let is_directory = FileType::from_raw_mode(file.stx_mode.into()).is_dir();
        let cover = match protection {
            Protection::Anchored => return Ok(()),
            _ if file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) => return Ok(()),
            Protection::Pinned => mounts::copy_tree(&self.handle, name, false)?,
            Protection::Locked(_) => mounts::copy_tree(&self.handle, name, true)?,
            Protection::Denied if is_directory => {
                mounts::create("tmpfs", &[("mode", "0")], MountAttrFlags::MOUNT_ATTR_RDONLY)?
            }
            // Not even root can open a device on such a mount. An empty file could be committed in place of the real one.
            Protection::Denied => {
                let device = mounts::copy_tree(CWD, "/dev/null".as_ref(), true)?;
                crate::linux::sys::set_mount_attributes(
                    &device,
                    MountAttrFlags::MOUNT_ATTR_NODEV,
                    false,
                )
                .map(|()| device)?
            }
            Protection::Masked if is_directory => {
                mounts::copy_tree(&self.handle, EMPTY_DIRECTORY.as_ref(), true)?
            }
            Protection::Masked => mounts::copy_tree(&self.handle, EMPTY_FILE.as_ref(), true)?,
        };
        mounts::attach(&cover, &self.handle, name)
    }

    /// The kernel will not rename a directory that has a mount on it anywhere in the namespace. So the mount goes on a
    /// read-only copy that nobody uses, and no path that commands take crosses it. `covered` are the protected paths
    /// below this directory.
    fn anchor(&mut self, name: &Path, covered: &[PathBuf]) -> io::Result<()> {
        let found = open_real(&self.path.join(name)).and_then(|it| Ok(rustix::fs::fstat(it)?));
        let is_new = |it: &rustix::fs::Stat| {
            FileType::from_raw_mode(it.st_mode).is_dir() && !self.anchored.contains(&it.st_ino)
        };
        if let Some(found) = found.ok().filter(is_new) {
            self.anchored.push(found.st_ino);
            let copy = mounts::copy_tree(&self.handle, Path::new(""), true)?;
            mounts::attach(&copy, CWD, ANCHORS.as_ref())?;
            // A second mount on a file would keep it from being replaced even when its lock is lifted.
            for path in covered {
                let _ = rustix::mount::unmount(
                    Path::new(ANCHORS).join(path),
                    UnmountFlags::DETACH | UnmountFlags::NOFOLLOW,
                );
            }
            mounts::attach(&mounts::copy_tree(CWD, EMPTY_DIRECTORY.as_ref(), true)?, &copy, name)?;
            mounts::attach(
                &mounts::copy_tree(CWD, EMPTY_DIRECTORY.as_ref(), true)?,
                CWD,
                ANCHORS.as_ref(),
            )?;
        }
        Ok(())
    }
}
