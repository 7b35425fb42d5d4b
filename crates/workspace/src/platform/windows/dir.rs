//! Calls on one name in an open directory. None follows a link.
//!
//! Windows goes by whole paths. They stay true because every directory on the way is held open in a way that forbids
//! renaming and deleting it. They begin with `\\?\`, so Windows reinterprets no part of them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileTimes};
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;

use runward_protocol::random_id;
use winx::file::get_file_path;

use super::{Errno, file_type, metadata_of, name_problem, set_mode, strip_root};
use crate::platform::may_be_same_name;
use crate::{DirEntry, Metadata, OpenOptions};

const FILE_WRITE_DATA: u32 = 0x2;
const FILE_TRAVERSE: u32 = 0x20;
const FILE_READ_ATTRIBUTES: u32 = 0x80;
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
const DELETE: u32 = 0x1_0000;
const FILE_GENERIC_READ: u32 = 0x12_0089;
const FILE_GENERIC_WRITE: u32 = 0x12_0116;
const SHARE_READ_AND_WRITE: u32 = 0x3;
const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x20_0000;
/// Lets a directory be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x200_0000;
const FILE_ATTRIBUTE_DIRECTORY: u32 = 0x10;
const FILE_ATTRIBUTE_REPARSE_POINT: u32 = 0x400;

/// For a file that is replaced again and again while it is looked at.
const MAX_ATTEMPTS: usize = 16;

/// Written while a file is between names, so that this process never finds it missing.
static BETWEEN_NAMES: RwLock<()> = RwLock::new(());

/// An open directory.
#[derive(Clone, Debug)]
pub struct Dir {
    path: PathBuf,
    /// Of this directory and those above it in the workspace.
    handles: Vec<Arc<File>>,
}

impl Dir {
    /// Fails if the absolute `path` holds a link.
    pub fn open_top(path: &Path) -> io::Result<Self> {
        let handle = hold(path)?;
        let real = get_file_path(&handle)?;
        if strip_root(path, &real).is_none_or(|rest| !rest.as_os_str().is_empty()) {
            return Err(Errno::LOOP.into());
        }
        Ok(Self { path: real, handles: vec![Arc::new(handle)] })
    }

    /// For looking up: nothing has a name that is not allowed.
    fn existing(&self, name: &OsStr) -> io::Result<PathBuf> {
        self.vacant(name).map_err(|_| Errno::NOENT.into())
    }

    /// For creating.
    fn vacant(&self, name: &OsStr) -> io::Result<PathBuf> {
        match name_problem(name) {
            Some(problem) => Err(Errno::INVAL.because(problem)),
            None if name == "." => Ok(self.path.clone()),
            None => Ok(self.path.join(name)),
        }
    }

    fn inspect(&self, name: &OsStr, access: u32) -> io::Result<File> {
        open_settled(&options(access), &self.existing(name)?)
    }

    fn holds(&self, real: &Path) -> bool {
        real.parent() == Some(&self.path)
    }

    /// The path of what `name` opens. That catches short names, and what redirects without saying that it is a link.
    fn real_path(&self, name: &OsStr) -> io::Result<PathBuf> {
        let mut previous = None;
        for _ in 0..MAX_ATTEMPTS {
            // The file may be renamed or deleted once it is open, so a surprising answer has to come twice.
            let Ok(real) = get_file_path(&self.inspect(name, 0)?) else { continue };
            let is_plain =
                self.holds(&real) && real.file_name().is_some_and(|it| may_be_same_name(it, name));
            if is_plain || previous.as_ref() == Some(&real) {
                return Ok(real);
            }
            previous = Some(real);
        }
        Err(Errno::BUSY.into())
    }

    /// `ELOOP` for a link.
    fn open_here(&self, name: &OsStr, open: impl Fn() -> io::Result<File>) -> io::Result<File> {
        for _ in 0..MAX_ATTEMPTS {
            let opened = open()?;
            if opened.metadata()?.is_symlink() {
                return Err(Errno::LOOP.into());
            }
            if name == "." || get_file_path(&opened).is_ok_and(|real| self.holds(&real)) {
                return Ok(opened);
            }
            if !self.holds(&self.real_path(name)?) {
                return Err(Errno::LOOP.into());
            }
        }
        Err(Errno::BUSY.into())
    }

    /// The name as it is stored: not in another letter case, and not its short form, such as `GIT~1`.
    pub fn stored_name(&self, name: OsString) -> io::Result<OsString> {
        let real = match self.real_path(&name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(name),
            real => real?,
        };
        Ok(real.file_name().filter(|_| self.holds(&real)).map_or(name, OsStr::to_owned))
    }

    /// `ENOTDIR` or `ELOOP` for a link.
    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        let path = self.existing(name)?;
        let handle = Arc::new(self.open_here(name, || hold(&path))?);
        Ok(Self { path, handles: self.handles.iter().cloned().chain([handle]).collect() })
    }

    pub fn enter_to_list(&self, name: &OsStr) -> io::Result<Self> {
        self.enter(name)
    }

    pub fn open(&self, name: &OsStr, how: &OpenOptions) -> io::Result<File> {
        let creates = how.create || how.create_new;
        let path = if creates { self.vacant(name) } else { self.existing(name) }?;
        let writing = match (how.append, how.write) {
            (true, _) => FILE_GENERIC_WRITE & !FILE_WRITE_DATA,
            (_, true) => FILE_GENERIC_WRITE,
            _ => 0,
        };
        let changes = creates || how.truncate || writing != 0;
        if changes && self.metadata(name).is_ok_and(|found| found.is_dir()) {
            return Err(if how.create_new { Errno::EXIST } else { Errno::ISDIR }.into());
        }
        let access = writing | if how.read || writing == 0 { FILE_GENERIC_READ } else { 0 };
        // `write` only lets `create` through: the access mode decides.
        let mut first = options(access);
        first.write(true).create(how.create).create_new(how.create_new);
        let mut file = self.open_here(name, || open_settled(&first, &path))?;
        let reopen = |access| {
            let mut again = options(access);
            again.custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
            self.open_here(name, || open_settled(&again, &path))
        };
        // The content of a compressed or cloud file comes from the driver that the first open went round.
        if file.metadata()?.file_attributes() & FILE_ATTRIBUTE_REPARSE_POINT != 0 {
            file = reopen(access)?;
        }
        match (how.truncate, access & FILE_WRITE_DATA) {
            (false, _) => {}
            (true, 0) => reopen(FILE_GENERIC_WRITE)?.set_len(0)?,
            (true, _) => file.set_len(0)?,
        }
        Ok(file)
    }

    pub fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        metadata_of(&self.inspect(name, 0)?)
    }

    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<DirEntry>>> {
        Ok(fs::read_dir(&self.path)?.map(|entry| {
            let entry = entry?;
            Ok(DirEntry { name: entry.file_name(), file_type: file_type(entry.file_type()?) })
        }))
    }

    /// `EINVAL` for what is not a link.
    pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
        if name == "." {
            return Err(Errno::INVAL.into());
        }
        if self.inspect(name, 0)?.metadata()?.is_symlink() {
            return fs::read_link(self.existing(name)?);
        }
        Ok(Some(self.real_path(name)?).filter(|real| !self.holds(real)).ok_or(Errno::INVAL)?)
    }

    pub fn create_dir(&self, name: &OsStr, _mode: u32) -> io::Result<()> {
        fs::create_dir(self.vacant(name)?)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        let found = self.inspect(name, 0)?.metadata()?;
        if found.is_dir() { Err(Errno::ISDIR.into()) } else { self.remove(name, &found) }
    }

    pub fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        let found = self.inspect(name, 0)?.metadata()?;
        if found.is_dir() { self.remove(name, &found) } else { Err(Errno::NOTDIR.into()) }
    }

    /// As on Unix, what is read-only can be removed.
    fn remove(&self, name: &OsStr, found: &fs::Metadata) -> io::Result<()> {
        let path = self.existing(name)?;
        let remove = || match found.file_attributes() & FILE_ATTRIBUTE_DIRECTORY {
            0 => fs::remove_file(&path),
            _ => fs::remove_dir(&path),
        };
        if !found.permissions().readonly() {
            return remove();
        }
        let (handle, mut writable) =
            (self.inspect(name, FILE_WRITE_ATTRIBUTES)?, found.permissions());
        #[expect(clippy::permissions_set_readonly_false, reason = "the lint is about Unix")]
        writable.set_readonly(false);
        handle.set_permissions(writable)?;
        let outcome = remove();
        // Other hard links share the attribute.
        let _ = handle.set_permissions(found.permissions());
        outcome
    }

    pub fn rename(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        let (source, target) = (self.existing(name)?, to.vacant(new_name)?);
        if name == "." || new_name == "." {
            return Err(Errno::BUSY.into());
        }
        if to.path.starts_with(&source) {
            return Err(Errno::INVAL.into());
        }
        if self.path == to.path && to.stored_name(new_name.into())? == name {
            return if name == new_name { Ok(()) } else { self.respell(&source, &target) };
        }
        let occupant = to.metadata(new_name).ok();
        match (self.metadata(name)?.is_dir(), occupant.map(|found| found.is_dir())) {
            (_, None) => fs::rename(source, target),
            (true, Some(false)) => Err(Errno::NOTDIR.into()),
            (false, Some(true)) => Err(Errno::ISDIR.into()),
            (true, Some(true)) => to.remove_dir(new_name).and_then(|()| fs::rename(source, target)),
            (false, Some(false)) => {
                fs::rename(&source, &target).or_else(|_| to.replace_in_two_steps(&source, &target))
            }
        }
    }

    /// By way of a third name, since some file systems see nothing to do when only the letter case differs.
    fn respell(&self, source: &Path, target: &Path) -> io::Result<()> {
        let aside = self.path.join(random_id(".runward-", 12));
        fs::rename(source, &aside)?;
        fs::rename(&aside, target).inspect_err(|_| drop(fs::rename(&aside, source)))
    }

    /// A file that is read-only, or open on some file systems, cannot be replaced but can be moved.
    fn replace_in_two_steps(&self, source: &Path, target: &Path) -> io::Result<()> {
        let aside = OsString::from(random_id(".runward-", 12));
        {
            let _gap = BETWEEN_NAMES.write().unwrap_or_else(PoisonError::into_inner);
            fs::rename(target, self.path.join(&aside))?;
            fs::rename(source, target)
                .inspect_err(|_| drop(fs::rename(self.path.join(&aside), target)))?;
        }
        // The change is made by now.
        let _ = self.remove_file(&aside);
        Ok(())
    }

    /// `EEXIST` if the new name is taken.
    pub fn rename_to_vacant(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        if to.metadata(new_name).is_ok() {
            return Err(Errno::EXIST.into());
        }
        self.rename(name, to, new_name)
    }

    pub fn hard_link(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        // While another program forbids deleting the file, the new name could not be removed either.
        self.open_here(name, || self.inspect(name, DELETE))?;
        fs::hard_link(self.existing(name)?, to.vacant(new_name)?)
    }

    /// It takes a privilege, and a target such as `/a` would mean something else to other programs.
    pub fn symlink(&self, _target: &Path, _name: &OsStr) -> io::Result<()> {
        Err(Errno::NOTSUP.into())
    }

    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        set_mode(&self.open_here(name, || self.inspect(name, FILE_WRITE_ATTRIBUTES))?, mode)
    }

    pub fn set_times(
        &self,
        name: &OsStr,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> io::Result<()> {
        let times = accessed.into_iter().fold(FileTimes::new(), FileTimes::set_accessed);
        let times = modified.into_iter().fold(times, FileTimes::set_modified);
        self.inspect(name, FILE_WRITE_ATTRIBUTES)?.set_times(times)
    }

    /// Windows has no such call for a directory.
    pub fn try_sync(&self) {}
}

fn open_settled(options: &fs::OpenOptions, path: &Path) -> io::Result<File> {
    let _no_gap = BETWEEN_NAMES.read().unwrap_or_else(PoisonError::into_inner);
    options.open(path)
}

/// Opens a link itself.
fn options(access: u32) -> fs::OpenOptions {
    let mut options = File::options();
    options
        .access_mode(access | FILE_READ_ATTRIBUTES)
        .custom_flags(FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS);
    options
}

/// Keeps a directory from being renamed or deleted. A handle with access to nothing but attributes would not.
fn hold(path: &Path) -> io::Result<File> {
    let handle = options(FILE_TRAVERSE).share_mode(SHARE_READ_AND_WRITE).open(path)?;
    if handle.metadata()?.is_dir() { Ok(handle) } else { Err(Errno::NOTDIR.into()) }
}
