//! Mounting by descriptor, so that no path is looked up twice and no symbolic link is followed.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, mkdirat, openat, statat, unlinkat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_flag, fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use crate::Tree;
use crate::linux::paths::open_real;
use crate::linux::sys;

// These lie on a read-only mount, where the agent cannot replace them.
pub const EMPTY_FILE: &str = "/run/runward/empty-file";
pub const EMPTY_DIRECTORY: &str = "/run/runward/empty-directory";
pub const ANCHORS: &str = "/run/runward/anchors";

/// A detached copy of what is at `name`, or with an empty name of `directory` itself, and of all mounts below it.
pub fn copy_tree(directory: impl AsFd, name: &Path, read_only: bool) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(
        directory,
        name,
        flags | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_SYMLINK_NOFOLLOW,
    )?;
    let mut attributes = MountAttrFlags::MOUNT_ATTR_NOSUID;
    attributes.set(MountAttrFlags::MOUNT_ATTR_RDONLY, read_only);
    sys::set_mount_attributes(&tree, attributes, true).map(|()| tree)
}

/// As [`copy_tree`], for a path with no symbolic link in it.
pub fn copy_real(path: &Path, read_only: bool) -> io::Result<OwnedFd> {
    copy_tree(open_real(path)?, Path::new(""), read_only)
}

/// A new, detached and empty directory in memory.
pub fn empty_tmpfs() -> io::Result<OwnedFd> {
    create("tmpfs", &[("mode", "755")], MountAttrFlags::empty())
}

/// A new, detached file system. An option with an empty value is a flag.
pub fn create(
    kind: &str,
    options: &[(&str, &str)],
    attributes: MountAttrFlags,
) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (name, value) in options {
        if value.is_empty() {
            fsconfig_set_flag(&context, *name)
        } else {
            fsconfig_set_string(&context, *name, *value)
        }?;
    }
    fsconfig_create(&context)?;
    Ok(fsmount(
        context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        attributes | MountAttrFlags::MOUNT_ATTR_NOSUID,
    )?)
}

/// Shows the tree's layers, and keeps every change in its own directory. Overlayfs gets `work` to itself.
pub fn overlay(tree: &Tree, work: &Path) -> io::Result<OwnedFd> {
    // `volatile` spares a sync of the whole disk at each unmount, and leaves a mark that forbids the next mount.
    let _ = runward_os::remove_tree(work);
    [&tree.own, work].into_iter().try_for_each(std::fs::create_dir_all)?;
    let paths =
        [&tree.own, work].into_iter().chain(tree.lower.as_deref()).chain(tree.below.as_deref());
    let handles = paths.map(open_real).collect::<io::Result<Vec<_>>>()?;
    // These paths have none of the characters that overlayfs takes for separators.
    let paths: Vec<_> =
        handles.iter().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd())).collect();
    let options = [
        ("lowerdir", &*paths[2..].join(":")),
        ("upperdir", &paths[0]),
        ("workdir", &paths[1]),
        ("userxattr", ""),
        ("volatile", ""),
    ];
    create("overlay", &options, MountAttrFlags::empty())
}

pub fn attach(tree: &OwnedFd, directory: impl AsFd, name: &Path) -> io::Result<()> {
    Ok(move_mount(tree, "", directory, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Makes a mount point, in place of anything of the wrong kind.
pub fn make_entry(directory: &OwnedFd, name: &Path, is_directory: bool) -> io::Result<()> {
    match statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)
        .map(|found| FileType::from_raw_mode(found.st_mode))
    {
        Ok(FileType::Directory) if is_directory => return Ok(()),
        Ok(FileType::RegularFile) if !is_directory => return Ok(()),
        Ok(FileType::Directory) => {
            let aside = format!("{}.{}", name.display(), runward_protocol::random_id("", 6));
            rustix::fs::renameat(directory, name, directory, aside)?;
        }
        Ok(_) => unlinkat(directory, name, AtFlags::empty())?,
        Err(_) => {}
    }
    if is_directory {
        mkdirat(directory, name, Mode::from_raw_mode(0o755))?;
    } else {
        openat(directory, name, OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC, Mode::RUSR)?;
    }
    Ok(())
}
