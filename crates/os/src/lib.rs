//! The file calls that differ between platforms, or that are easy to get wrong.
//!
//! Every other crate may use this one, and it knows nothing of runward. It has five parts:
//!
//! - private and nameless files, and reads and writes at an offset (this file);
//! - [`replace_file`], which never shows a file half written;
//! - [`remove_tree`] and [`tree_bytes`], for directories that commands have written to. Such a tree can be deep enough to
//!   overflow the stack in `std::fs::remove_dir_all`;
//! - [`available_bytes`] and [`network_file_system`], which describe a disk;
//! - [`BoundByModes`], which makes file modes hold for root too.
//!
//! All of them block, so async code calls them on a blocking thread.

mod disk;
mod modes;
mod replace;
#[cfg_attr(unix, path = "tree/unix.rs")]
#[cfg_attr(windows, path = "tree/windows.rs")]
mod tree;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Resolves links. On Windows it avoids the `\\?\` form, which many programs do not understand.
pub use dunce::canonicalize as real_path;

pub use crate::disk::{available_bytes, network_file_system};
pub use crate::modes::BoundByModes;
pub use crate::replace::{Durability, replace_file};
pub use crate::tree::{remove_tree, tree_bytes};

/// Reads and writes at an offset. On Windows they move the file's cursor too.
pub trait AtOffset {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize>;

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;

    fn read_exact_at(&self, mut bytes: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            let count = self.read_at(bytes, offset)?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            (bytes, offset) = (&mut bytes[count..], offset + count as u64);
        }
        Ok(())
    }

    fn write_all_at(&self, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            let count = self.write_at(bytes, offset)?;
            if count == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            (bytes, offset) = (&bytes[count..], offset + count as u64);
        }
        Ok(())
    }
}

impl AtOffset for File {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(self, bytes, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self, bytes, offset);
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::write_at(self, bytes, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_write(self, bytes, offset);
    }
}

/// For a file that only its owner may open. On Windows it takes the access list of its directory.
pub fn private_file() -> OpenOptions {
    #[cfg_attr(windows, allow(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes `file` like a [`private_file`] again, if others have been given access.
pub fn keep_private(#[cfg_attr(windows, allow(unused_variables))] file: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if file.metadata()?.permissions().mode() & 0o077 != 0 {
            file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
        }
    }
    Ok(())
}

/// Like [`private_file`], for a directory and those above it.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// A file with no name, gone when it is closed. On Linux it never reaches a disk.
pub fn nameless_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create(c"runward", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    return tempfile::tempfile();
}
