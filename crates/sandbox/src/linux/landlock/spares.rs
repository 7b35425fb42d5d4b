//! Empty files and directories that have Landlock rules already, for places where new ones would get none.
//!
//! A rule is on an inode, and no rule can be added once commands run. So where a directory cannot have a rule itself,
//! the broker creates an entry by renaming one of these into place.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, RenameFlags, Stat, Timespec, Timestamps, UTIME_NOW, chmodat,
    mkdirat, openat, renameat_with, statat, utimensat,
};
use rustix::io::{Errno, Result};

use crate::linux::broker::sys;
use crate::linux::paths::open_real;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    File,
    Directory,
}

pub struct Spares {
    path: PathBuf,
    store: OwnedFd,
    /// How many files and directories a full store has.
    wanted: [usize; 2],
    /// The oldest come first, since those have a rule in every ruleset that is still in use.
    free: [VecDeque<String>; 2],
    /// Files that were removed, and that some process may still have open.
    retired: Vec<String>,
    named: u64,
}

impl Spares {
    /// `path` must be on the file system that they are for, and out of commands' reach.
    pub fn new(path: PathBuf, wanted: [usize; 2]) -> io::Result<Self> {
        let _ = runward_os::remove_tree(&path);
        runward_os::create_private_dir(&path)?;
        Ok(Self {
            store: open_real(&path)?,
            path,
            wanted,
            free: Default::default(),
            retired: Vec::new(),
            named: 0,
        })
    }

    pub fn is_low(&mut self) -> bool {
        self.reclaim();
        self.free.iter().zip(self.wanted).any(|(free, wanted)| free.len() < wanted / 2)
    }

    /// Fills the store, and returns the path of each spare. They all need a rule in the next ruleset.
    pub fn fill(&mut self) -> Vec<PathBuf> {
        for shape in [Shape::File, Shape::Directory] {
            while self.free[shape as usize].len() < self.wanted[shape as usize] {
                let name = self.new_name();
                let made = match shape {
                    Shape::File => openat(
                        &self.store,
                        &name,
                        OFlags::CREATE | OFlags::CLOEXEC,
                        Mode::RUSR | Mode::WUSR,
                    )
                    .map(drop),
                    Shape::Directory => mkdirat(&self.store, &name, Mode::RWXU),
                };
                if made.is_err() {
                    break;
                }
                self.free[shape as usize].push_back(name);
            }
        }
        self.free.iter().flatten().chain(&self.retired).map(|name| self.path.join(name)).collect()
    }

    /// Puts one under a vacant name. It fails with `ENOSPC` if none is left.
    pub fn place(&mut self, shape: Shape, directory: impl AsFd, name: &OsStr) -> Result<()> {
        if self.free[shape as usize].is_empty() {
            self.reclaim();
        }
        let spare = self.free[shape as usize].front().ok_or(Errno::NOSPC)?;
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        utimensat(
            &self.store,
            spare,
            &Timestamps { last_access: now, last_modification: now },
            AtFlags::empty(),
        )?;
        renameat_with(&self.store, spare, directory, name, RenameFlags::NOREPLACE)?;
        self.free[shape as usize].pop_front();
        Ok(())
    }

    /// Removes a file's last name or an empty directory, and keeps the inode for another use.
    pub fn take_back(&mut self, directory: impl AsFd, name: &OsStr, found: &Stat) -> Result<()> {
        let spare = self.new_name();
        let is_directory = FileType::from_raw_mode(found.st_mode).is_dir();
        if is_directory {
            chmodat(&directory, name, Mode::RWXU, AtFlags::empty())?;
        }
        renameat_with(directory, name, &self.store, &spare, RenameFlags::NOREPLACE)?;
        if is_directory {
            self.free[Shape::Directory as usize].push_front(spare)
        } else {
            self.retired.push(spare)
        }
        Ok(())
    }

    /// Empties the retired files that nobody has open any more.
    pub fn reclaim(&mut self) {
        let is_emptied = |name: &mut String| {
            let is_file = statat(&self.store, &*name, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(|found| FileType::from_raw_mode(found.st_mode).is_file());
            let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
            is_file
                && chmodat(&self.store, &*name, Mode::RUSR | Mode::WUSR, AtFlags::empty()).is_ok()
                && openat(&self.store, &*name, flags, Mode::empty()).is_ok_and(|file| {
                    sys::is_only_opener(&file) && rustix::fs::ftruncate(file, 0).is_ok()
                })
        };
        let emptied: Vec<_> = self.retired.extract_if(.., is_emptied).collect();
        emptied.into_iter().for_each(|name| self.free[Shape::File as usize].push_front(name));
    }

    fn new_name(&mut self) -> String {
        self.named += 1;
        self.named.to_string()
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        let _ = runward_os::remove_tree(&self.path);
    }
}
