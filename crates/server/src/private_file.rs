//! Files in the state directory that only their owner can read, and that nobody sees half written.

use std::fs::File;
use std::io;
use std::path::Path;

pub use runward_os::Durability;

use crate::ServeError;

/// Only the process that holds the state directory's lock may call it.
pub fn replace(path: &Path, content: &[u8], durability: Durability) -> Result<(), ServeError> {
    runward_os::replace_file(path, content, runward_os::private_file(), durability)
        .map_err(|cause| ServeError::StateFile { path: path.to_owned(), cause })
}

/// The file's text, if it exists. A mode that was loosened, say by restoring a backup, is tightened again.
pub fn read(path: &Path) -> Result<Option<String>, ServeError> {
    let read = || {
        let file = File::open(path)?;
        runward_os::keep_private(&file)?;
        io::read_to_string(file)
    };
    match read() {
        Ok(text) => Ok(Some(text)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ServeError::StateFile { path: path.to_owned(), cause }),
    }
}
