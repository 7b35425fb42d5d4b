//! The plain file system calls, with their usual errors.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Edge, Last, Place, Root};
use crate::file_type::refuse_device;
use crate::paths::ends_in_slash;
use crate::{Dir, DirEntry, Errno, Metadata, MetadataExt, OpenOptions, guest_join, metadata_of};

/// Without set-user-id and set-group-id, which would lend the server's identity to whoever runs the file.
pub(crate) const PERMISSION_BITS: u32 = 0o1777;

impl Root {
    fn target(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        self.walk(path.as_ref(), Last::Follow, Edge::Stay)
    }

    fn entry(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        self.walk(path.as_ref(), Last::Keep, Edge::Stay)
    }

    fn changeable_entry(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        let place = self.entry(path)?;
        self.check_relinking(&place.path)?;
        Ok(place)
    }

    fn removable_entry(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        let place = self.entry(path)?;
        self.check_removal(&place.path)?;
        Ok(place)
    }

    /// The file is non-blocking, which matters only for a FIFO. A device is `EACCES`.
    pub fn open_file(&self, path: impl AsRef<Path>, options: &OpenOptions) -> io::Result<File> {
        let OpenOptions { write, append, truncate, create, create_new, no_follow, mode, .. } =
            *options;
        let place = if create_new || no_follow { self.entry(path) } else { self.target(path) }?;
        if write || append || truncate || create || create_new {
            if place.wants_directory {
                return Err(Errno::ISDIR.into());
            }
            self.check_entry(&place.path)?;
        }
        // Before, because merely opening a device can act on it; after, because the name may have been swapped.
        place.metadata().map_or(Ok(()), refuse_device)?;
        let file = place.open(&OpenOptions { mode: mode & PERMISSION_BITS, ..*options })?;
        refuse_device(metadata_of(&file)?)?;
        Ok(file)
    }

    pub fn metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        self.target(path)?.metadata()
    }

    pub fn symlink_metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        let names_directory = ends_in_slash(path.as_ref());
        if names_directory { self.target(path) } else { self.entry(path) }?.metadata()
    }

    /// In no particular order, without `.` and `..`.
    pub fn read_dir(&self, path: impl AsRef<Path>) -> io::Result<Vec<DirEntry>> {
        self.target(path)?.enter_to_list()?.entries()?.collect()
    }

    pub fn create_dir(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        let place = self.entry(path)?;
        if place.metadata().is_ok() {
            return Err(Errno::EXIST.into());
        }
        self.refuse_if(self.is_covered(&place.path), &place.path)?;
        place.parent()?.create_dir(&place.name, mode & PERMISSION_BITS)
    }

    pub fn create_fifo(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let place = self.changeable_entry(self.for_no_directory(path)?)?;
        place.parent()?.create_fifo(&place.name)
    }

    pub fn remove_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let place = self.removable_entry(path)?;
        place.parent()?.remove_file(&place.name)
    }

    pub fn remove_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let place = self.removable_entry(path)?;
        place.parent()?.remove_dir(&place.name)
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        let spelled = to.as_ref().file_name();
        let (from, to) = (self.changeable_entry(from)?, self.changeable_entry(&to)?);
        if to.wants_directory && !from.metadata()?.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        // Where both lead to one file, the point is to change the letter case.
        let name = spelled.filter(|_| from.path == to.path && to.name != ".").unwrap_or(&to.name);
        rename((from.parent()?, &from.name), (to.parent()?, name))
    }

    /// `target` is stored as it is given.
    pub fn symlink(&self, target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        let link = self.changeable_entry(self.for_no_directory(link)?)?;
        link.parent()?.symlink(target.as_ref(), &link.name)
    }

    pub fn hard_link(&self, original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        let (from, to) = (
            self.changeable_entry(original)?,
            self.changeable_entry(self.for_no_directory(link)?)?,
        );
        from.parent()?.hard_link(&from.name, to.parent()?, &to.name)
    }

    /// Checks the name of a new link or FIFO. With a slash at its end, only a directory could have it.
    fn for_no_directory<P: AsRef<Path>>(&self, path: P) -> io::Result<P> {
        if ends_in_slash(path.as_ref()) {
            self.metadata(&path)?;
            return Err(Errno::EXIST.into());
        }
        Ok(path)
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let place = self.entry(path)?;
        place.parent()?.read_link(&place.name)
    }

    /// Begins with `/`, which is the workspace.
    pub fn canonicalize(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let place = self.target(path)?;
        place.metadata()?;
        Ok(guest_join("/", place.path))
    }

    pub fn set_permissions(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        let place = self.target(path)?;
        self.check_content(&place.path)?;
        place.parent()?.set_mode(&place.name, mode & PERMISSION_BITS)
    }

    /// `None` leaves that time as it is.
    pub fn set_times(
        &self,
        path: impl AsRef<Path>,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> io::Result<()> {
        let place = self.target(path)?;
        self.check_content(&place.path)?;
        place.parent()?.set_times(&place.name, accessed, modified)
    }
}

/// An overlay cannot rename a directory of its lower layer, so that is moved entry by entry.
fn rename((from, name): (&Dir, &OsStr), (to, new_name): (&Dir, &OsStr)) -> io::Result<()> {
    let found = match from.rename(name, to, new_name) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::XDEV) => {
            let found = from.metadata(name)?;
            (found.is_dir() && found.dev() == to.metadata(".".as_ref())?.dev())
                .then_some(found)
                .ok_or(error)?
        }
        renamed => return renamed,
    };
    if to.metadata(new_name).is_ok() {
        to.remove_dir(new_name)?;
    }
    to.create_dir(new_name, 0o700)?;
    let (old, new) = (from.enter_to_list(name)?, to.enter(new_name)?);
    for DirEntry { name, .. } in old.entries()?.collect::<io::Result<Vec<_>>>()? {
        rename((&old, &name), (&new, &name))?;
    }
    to.set_mode(new_name, found.mode() & PERMISSION_BITS).and_then(|()| from.remove_dir(name))
}
