//! The calls that name a path or list a directory. `Root` decides where each leads and whether it may change.
#![expect(clippy::too_many_arguments, reason = "WASI fixes the signatures")]

use std::path::{Component, Path, PathBuf};

use runward_workspace::{
    DirEntry, FileType, MetadataExt, OpenOptions, ends_in_slash, guest_bytes, guest_join,
    guest_path,
};

use super::Call;
use super::abi::{self, Errno, FLAG_APPEND, RIGHT_READ, RIGHT_WRITE, Result};
use super::descriptors::{Descriptor, Kind};

const MAX_PATH_BYTES: u32 = 4096;
const FOLLOW: u32 = 1;

const CREATE: u32 = 1;
const DIRECTORY: u32 = 1 << 1;
const EXCLUSIVE: u32 = 1 << 2;
const TRUNCATE: u32 = 1 << 3;

impl Call<'_> {
    fn name(&mut self, at: u32, length: u32) -> Result<PathBuf> {
        match length {
            0 => Err(Errno::Noent.into()),
            MAX_PATH_BYTES.. => Err(Errno::Nametoolong.into()),
            _ => Ok(guest_path(self.memory.bytes(at, length)?).into_owned()),
        }
    }

    fn path(&mut self, fd: u32, at: u32, length: u32) -> Result<PathBuf> {
        self.state.named_a_path = true;
        let name = self.name(at, length)?;
        match &self.state.descriptors.get(fd)?.kind {
            // The workspace's own descriptor is the guest's `/`, where `..` stops.
            Kind::Directory { preopened: false, .. } if leads_out(&name) => Err(Errno::Perm.into()),
            Kind::Directory { path, .. } => Ok(guest_join(path, name)),
            _ => Err(Errno::Notdir.into()),
        }
    }

    fn preopened(&self, fd: u32) -> Result<PathBuf> {
        match &self.state.descriptors.get(fd)?.kind {
            Kind::Directory { path, preopened: true, .. } => Ok(path.clone()),
            _ => Err(Errno::Badf.into()),
        }
    }

    pub fn fd_prestat_get(&mut self, fd: u32, out: u32) -> Result {
        let length = self.preopened(fd)?.as_os_str().len() as u64;
        self.memory.put_words(out, &[length << 32])
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, length: u32) -> Result {
        let path = self.preopened(fd)?;
        if path.as_os_str().len() > length as usize {
            return Err(Errno::Nametoolong.into());
        }
        self.memory.put(buffer, &guest_bytes(&path))
    }

    pub fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        how: u32,
        rights: u64,
        _inheriting: u64,
        flags: u32,
        out: u32,
    ) -> Result {
        let path = self.path(fd, path, length)?;
        abi::check_flags(flags, abi::FLAGS_ALL)?;
        abi::check_flags(how, CREATE | DIRECTORY | EXCLUSIVE | TRUNCATE)?;
        let wants_directory = how & DIRECTORY != 0;
        if wants_directory && how != DIRECTORY {
            return Err(Errno::Inval.into());
        }
        let write = rights & RIGHT_WRITE != 0 && !wants_directory;
        let options = OpenOptions {
            read: rights & RIGHT_READ != 0,
            write,
            append: write && flags & FLAG_APPEND != 0,
            truncate: how & TRUNCATE != 0,
            create: how & CREATE != 0,
            create_new: how & CREATE != 0 && how & EXCLUSIVE != 0,
            no_follow: !follows(lookup)? && !ends_in_slash(&path),
            ..OpenOptions::default()
        };
        let root = &self.state.root;
        let file = root.open_file(&path, &options)?;
        let kind = if file.metadata()?.is_dir() {
            if rights & RIGHT_WRITE != 0 {
                return Err(Errno::Isdir.into());
            }
            Kind::Directory {
                path: root.canonicalize(&path)?,
                preopened: false,
                listing: Vec::new(),
            }
        } else if wants_directory {
            return Err(Errno::Notdir.into());
        } else {
            Kind::File { protected: !write && root.is_protected(&path) }
        };
        let access = if write { rights & (RIGHT_READ | RIGHT_WRITE) } else { RIGHT_READ };
        let opened = self.state.descriptors.insert(Descriptor {
            file,
            kind,
            access,
            flags,
            poller: Default::default(),
        })?;
        self.memory.put_size(out, opened)
    }

    /// Cookies index a listing taken at cookie 0, so a guest may remove entries while it reads.
    pub fn fd_readdir(
        &mut self,
        fd: u32,
        buffer: u32,
        length: u32,
        cookie: u64,
        out: u32,
    ) -> Result {
        let root = &self.state.root;
        let Kind::Directory { path, listing, .. } = &mut self.state.descriptors.get_mut(fd)?.kind
        else {
            return Err(Errno::Notdir.into());
        };
        if cookie == 0 || listing.is_empty() {
            let dots = [".", ".."]
                .map(|name| DirEntry { name: name.into(), file_type: FileType::Directory });
            *listing = dots.into_iter().chain(root.read_dir(&*path)?).collect();
        }
        let mut bytes = Vec::new();
        for (index, entry) in listing.iter().enumerate().skip(cookie as usize) {
            if bytes.len() >= length as usize {
                break;
            }
            let Ok(found) = root.symlink_metadata(guest_join(&*path, &entry.name)) else {
                continue;
            };
            let length_and_type = entry.name.len() as u64 | (abi::file_type(entry.file_type) << 32);
            bytes.extend(abi::record(&[index as u64 + 1, found.ino(), length_and_type]));
            bytes.extend(entry.name.as_encoded_bytes());
        }
        bytes.truncate(length as usize);
        self.memory.put(buffer, &bytes)?;
        self.memory.put_size(out, bytes.len())
    }

    pub fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        out: u32,
    ) -> Result {
        let path = self.path(fd, path, length)?;
        let root = &self.state.root;
        let found =
            if follows(lookup)? { root.metadata(path) } else { root.symlink_metadata(path) };
        self.memory.put_words(out, &abi::filestat(&found?))
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Result {
        let path = self.path(fd, path, length)?;
        let [accessed, modified] = abi::times(accessed, modified, flags)?;
        if !follows(lookup)? && self.state.root.symlink_metadata(&path)?.is_symlink() {
            return Err(Errno::Notsup.into());
        }
        Ok(self.state.root.set_times(path, accessed, modified)?)
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let path = self.path(fd, path, length)?;
        Ok(self.state.root.create_dir(path, 0o777)?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let path = self.path(fd, path, length)?;
        Ok(self.state.root.remove_dir(path)?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let path = self.path(fd, path, length)?;
        Ok(self.state.root.remove_file(path)?)
    }

    pub fn path_rename(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result {
        let (from, to) = (self.path(fd, path, length)?, self.path(new_fd, new_path, new_length)?);
        let root = &self.state.root;
        let moved = root.symlink_metadata(&from)?.is_dir().then(|| root.canonicalize(&from));
        root.rename(&from, &to)?;
        if let Some(Ok(old)) = moved
            && let Ok(new) = root.canonicalize(&to)
        {
            self.state.descriptors.directories().for_each(|open| follow_move(open, &old, &new));
        }
        Ok(())
    }

    pub fn path_link(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result {
        let from = self.path(fd, path, length)?;
        let to = self.path(new_fd, new_path, new_length)?;
        let from = if follows(lookup)? { self.state.root.canonicalize(from)? } else { from };
        Ok(self.state.root.hard_link(from, to)?)
    }

    pub fn path_symlink(
        &mut self,
        target: u32,
        target_length: u32,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Result {
        let (target, link) = (self.name(target, target_length)?, self.path(fd, path, length)?);
        if target.has_root() {
            return Err(Errno::Perm.into());
        }
        Ok(self.state.root.symlink(target, link)?)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        buffer: u32,
        room: u32,
        out: u32,
    ) -> Result {
        let path = self.path(fd, path, length)?;
        let target = self.state.root.read_link(path)?;
        let bytes = guest_bytes(&target);
        let bytes = &bytes[..bytes.len().min(room as usize)];
        self.memory.put(buffer, bytes)?;
        self.memory.put_size(out, bytes.len())
    }
}

fn follows(lookup: u32) -> Result<bool> {
    Ok(abi::check_flags(lookup, FOLLOW)? != 0)
}

/// Whether the path is absolute, or climbs above the directory that it starts from.
fn leads_out(path: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::RootDir => None,
        Component::ParentDir => depth.checked_sub(1),
        Component::CurDir => Some(depth),
        _ => Some(depth + 1),
    };
    path.components().try_fold(0, step).is_none()
}

fn follow_move(open: &mut PathBuf, old: &Path, new: &Path) {
    if let Ok(below) = open.strip_prefix(old) {
        *open = guest_join(new, below);
    }
}
