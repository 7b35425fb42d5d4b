//! Mounts the paths that the owner opens into a sandbox that has processes, and takes them out again.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags, fstat, openat};
use rustix::mount::{UnmountFlags, unmount};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::mounts::{self, make_entry};
use crate::linux::paths::open_real;
use crate::{Access, Grant};

/// Only init holds this, and no command can get at init's descriptors.
pub struct Openings {
    /// A namespace that still has the host's mounts.
    pub host: OwnedFd,
    /// The sandbox's root, through a mount that is not read-only.
    pub root: OwnedFd,
    /// The sandbox's mount points and hidden paths, none of which a new mount may cover or show.
    pub fixed: Vec<PathBuf>,
    /// Each open path, and where it is mounted.
    pub open: Vec<(Grant, Vec<PathBuf>)>,
}

impl Openings {
    pub fn set(&mut self, wanted: &[Grant]) -> io::Result<()> {
        let is_kept = |(grant, _): &(Grant, _)| wanted.contains(grant);
        // A later mount may lie on an earlier one.
        let kept = self.open.iter().take_while(|open| is_kept(open)).count();
        while self.open.len() > kept {
            let (grant, points) = &self.open[self.open.len() - 1];
            if points.iter().any(|point| self.leads_to_fixed(point)) {
                return Err(io::Error::other(format!(
                    "{} has been closed, which takes a new sandbox. Stop the session's jobs, and send it again.",
                    grant.path.display()
                )));
            }
            points.iter().for_each(|point| {
                _ = unmount(point, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)
            });
            self.open.pop();
        }
        let mut new: Vec<_> =
            wanted.iter().filter(|it| self.open.iter().all(|(open, _)| open != *it)).collect();
        new.sort_by_key(|grant| (&grant.path, grant.access));
        for grant in new {
            let trees = self.in_host(|| self.copy(&grant.path, grant.access != Access::Write))?;
            let attached = trees.into_iter().filter(|(path, tree)| self.attach(path, tree).is_ok());
            let points = attached.map(|(path, _)| path).collect();
            self.open.push((grant.clone(), points));
        }
        Ok(())
    }

    fn leads_to_fixed(&self, path: &Path) -> bool {
        self.fixed.iter().any(|fixed| fixed != path && fixed.starts_with(path))
    }

    fn in_host<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        let own = File::open("/proc/self/ns/mnt")?;
        move_into_link_name_space(self.host.as_fd(), Some(LinkNameSpaceType::Mount))?;
        let result = work();
        // Nothing may be started among the host's mounts.
        move_into_link_name_space(own.as_fd(), Some(LinkNameSpaceType::Mount))
            .expect("it was there a moment ago");
        Ok(result)
    }

    /// A directory that leads to something fixed is shown entry by entry, until the next sandbox shows it whole.
    fn copy(&self, path: &Path, read_only: bool) -> Vec<(PathBuf, OwnedFd)> {
        let Ok(handle) = open_real(path) else { return Vec::new() };
        if !self.leads_to_fixed(path) {
            let tree = mounts::copy_tree(handle, Path::new(""), read_only);
            return tree.map(|tree| (path.to_owned(), tree)).into_iter().collect();
        }
        let entries =
            std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        entries
            .filter(|it| !self.fixed.contains(it))
            .flat_map(|it| self.copy(&it, read_only))
            .collect()
    }

    /// Follows no link, because the session's directories hold whatever commands have left.
    fn attach(&self, path: &Path, tree: &OwnedFd) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let (mut directory, mut reached) = (open_real(Path::new("/"))?, PathBuf::from("."));
        let is_directory = FileType::from_raw_mode(fstat(tree)?.st_mode).is_dir();
        let mut names =
            path.components().filter(|it| matches!(it, Component::Normal(_))).peekable();
        while let Some(name) = names.next() {
            let (name, is_last) = (Path::new(&name), names.peek().is_none());
            let is_on_root = fstat(&directory)?.st_dev == fstat(&self.root)?.st_dev;
            let writable = if is_on_root {
                openat(&self.root, &reached, flags, Mode::empty())?
            } else {
                directory.try_clone()?
            };
            make_entry(&writable, name, is_directory || !is_last)?;
            if is_last {
                return mounts::attach(tree, &directory, name);
            }
            directory = openat(directory, name, flags, Mode::empty())?;
            reached.push(name);
        }
        Err(io::ErrorKind::InvalidInput.into())
    }
}
