//! Protections for single files, kept up for as long as the sandbox lives.
//!
//! When a program outside replaces a file by renaming another over it, as git does with its config, the kernel drops
//! every mount on that file. So each guard is checked before and after every job, and whenever its directory changes.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, StatxAttributes, StatxFlags, inotify, statx};
use rustix::io::Errno;
use rustix::mount::UnmountFlags;

use crate::git::Protection;
use crate::linux::full::mounts::{self, ANCHORS, EMPTY_DIRECTORY, EMPTY_FILE};
use crate::{Error, Step};

impl Protection {
    pub fn needs_mounts(self) -> bool {
        !matches!(self, Self::Absent | Self::SetAside | Self::NoRepository)
    }
}

#[derive(Default)]
pub struct Guards {
    directories: Vec<GuardedDirectory>,
    changes: Option<OwnedFd>,
}

/// Held by descriptor, since the agent can rename the directories above it.
struct GuardedDirectory {
    path: PathBuf,
    handle: OwnedFd,
    entries: Vec<(OsString, Protection)>,
}

impl Guards {
    /// Applies each protection in turn. A path that is not in the sandbox needs none.
    pub(crate) fn new(
        protections: impl IntoIterator<Item = (PathBuf, Protection)>,
    ) -> Result<Self, Error> {
        let mut guards = Self::default();
        for (path, protection) in protections {
            guards.add(&path, protection).step(format_args!("protect {}", path.display()))?;
        }
        Ok(guards)
    }

    fn add(&mut self, path: &Path, protection: Protection) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let position = match self.directories.iter().position(|directory| directory.path == parent)
        {
            Some(position) => position,
            None => {
                let Ok(handle) = mounts::open_real(parent) else { return Ok(()) };
                self.directories.push(GuardedDirectory {
                    path: parent.to_owned(),
                    handle,
                    entries: Vec::new(),
                });
                self.directories.len() - 1
            }
        };
        let directory = &mut self.directories[position];
        if protection == Protection::Anchored {
            return directory.anchor(name.as_ref());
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
                let handle = format!("/proc/self/fd/{}", directory.handle.as_raw_fd());
                let _ = inotify::add_watch(
                    changes,
                    handle,
                    inotify::WatchFlags::CREATE | inotify::WatchFlags::MOVED_TO,
                );
            }
        }
        directory.enforce(name.as_ref(), protection)
    }

    /// Puts back every protection that has lapsed.
    pub fn enforce(&self) -> io::Result<()> {
        self.enforce_where(|_| true)
    }

    /// Undoes what a job has left that could mislead the owner's git. No job can lift a mask, so those are skipped.
    pub fn tidy(&self) {
        let _ = self.enforce_where(|protection| protection != Protection::Masked);
    }

    fn enforce_where(&self, is_wanted: fn(Protection) -> bool) -> io::Result<()> {
        let each = self.directories.iter().flat_map(|directory| {
            let wanted = directory.entries.iter().filter(|(_, protection)| is_wanted(*protection));
            wanted.map(|(name, protection)| directory.enforce(name.as_ref(), *protection))
        });
        // One failure must not keep the others from being tried.
        each.collect::<Vec<_>>().into_iter().collect()
    }

    /// Lets this process and its children write the repository's config. It moves into a mount namespace of its own for
    /// that, and must never run another job.
    pub fn lift_from_git_config(&self) -> io::Result<()> {
        if !self
            .directories
            .iter()
            .flat_map(|directory| &directory.entries)
            .any(|(_, protection)| *protection == Protection::Pinned)
        {
            return Ok(());
        }
        crate::linux::sys::unshare_mounts()?;
        for directory in &self.directories {
            let is_config = |(name, protection): &&(OsString, Protection)| {
                *protection == Protection::ReadOnly
                    && (name == "config" || name == "config.worktree")
            };
            for (name, _) in directory.entries.iter().filter(is_config) {
                while rustix::mount::unmount(
                    directory.path.join(name),
                    UnmountFlags::DETACH | UnmountFlags::NOFOLLOW,
                )
                .is_ok()
                {}
            }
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
            Protection::Absent => return self.remove(name),
            Protection::SetAside => return self.set_aside(name),
            Protection::NoRepository
                if self.has("commondir") || self.has("objects") && self.has("refs") =>
            {
                return self.remove(name);
            }
            Protection::NoRepository | Protection::Anchored => return Ok(()),
            _ if file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) => return Ok(()),
            Protection::Pinned => mounts::copy_tree(&self.handle, name, false)?,
            Protection::ReadOnly => mounts::copy_tree(&self.handle, name, true)?,
            Protection::Masked if is_directory => {
                mounts::copy_tree(&self.handle, EMPTY_DIRECTORY.as_ref(), true)?
            }
            Protection::Masked => mounts::copy_tree(&self.handle, EMPTY_FILE.as_ref(), true)?,
        };
        mounts::attach(&cover, &self.handle, name)
    }

    fn has(&self, name: &str) -> bool {
        statx(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE).is_ok()
    }

    /// The kernel will not rename a directory that has a mount on it anywhere in the namespace. So the mount goes on a
    /// read-only copy that nobody uses, and no path that commands take crosses it.
    fn anchor(&self, name: &Path) -> io::Result<()> {
        if mounts::open_real(&self.path.join(name)).is_ok() {
            let copy = mounts::copy_tree(&self.handle, Path::new(""), true)?;
            mounts::attach(&copy, CWD, ANCHORS.as_ref())?;
            mounts::attach(&mounts::copy_tree(CWD, EMPTY_DIRECTORY.as_ref(), true)?, &copy, name)?;
            mounts::attach(
                &mounts::copy_tree(CWD, EMPTY_DIRECTORY.as_ref(), true)?,
                CWD,
                ANCHORS.as_ref(),
            )?;
        }
        Ok(())
    }

    fn set_aside(&self, name: &Path) -> io::Result<()> {
        let aside = format!("{}.not-used-{}", name.display(), runward_protocol::random_id("", 4));
        rustix::fs::renameat(&self.handle, name, &self.handle, aside)
            .or_else(|error| if error == Errno::NOENT { Ok(()) } else { Err(error.into()) })
    }

    fn remove(&self, name: &Path) -> io::Result<()> {
        let handle = PathBuf::from(format!("/proc/self/fd/{}", self.handle.as_raw_fd()));
        let remove = || runward_os::remove_tree(&handle.join(name));
        remove().or_else(|_| {
            // The agent may have made the directory read-only to keep its file there.
            let mode = rustix::fs::fstat(&self.handle)?.st_mode;
            rustix::fs::chmod(&handle, rustix::fs::Mode::from_raw_mode(mode | 0o700))?;
            remove()
        })
    }
}
