//! Files in the state directory that only their owner can read, and that nobody sees half written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::ServeError;

#[cfg(unix)]
const OWNER_ONLY: u32 = 0o600;
const RENAME_PATIENCE: Duration = Duration::from_secs(1);
const RENAME_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The content survives a power cut.
    Synced,
    /// For what the next start can do without.
    Cached,
}

pub fn replace(path: &Path, content: &[u8], durability: Durability) -> Result<(), ServeError> {
    // One name is enough, since only the process that holds the state directory's lock writes here.
    let draft = path.with_extension("new");
    let write = || {
        let _ = fs::remove_file(&draft);
        let mut file = runward_os::private_file().write(true).create_new(true).open(&draft)?;
        file.write_all(content)?;
        if durability == Durability::Synced {
            file.sync_data()?;
        }
        drop(file);
        rename_patiently(&draft, path)?;
        match path.parent() {
            // Otherwise the old content, such as a revoked token, could come back.
            Some(directory) if cfg!(unix) && durability == Durability::Synced => {
                File::open(directory)?.sync_all()
            }
            _ => Ok(()),
        }
    };
    write().map_err(|cause| ServeError::StateFile { path: path.to_owned(), cause })
}

/// Windows can refuse to replace a file while a client or a virus scanner is reading it.
fn rename_patiently(from: &Path, to: &Path) -> io::Result<()> {
    let give_up = Instant::now() + RENAME_PATIENCE;
    loop {
        match fs::rename(from, to) {
            Err(_) if cfg!(windows) && Instant::now() < give_up => std::thread::sleep(RENAME_PAUSE),
            result => return result,
        }
    }
}

/// The file's text, if it exists. A mode that was loosened, say by restoring a backup, is tightened again.
pub fn read(path: &Path) -> Result<Option<String>, ServeError> {
    let read = || {
        let file = File::open(path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            if file.metadata()?.permissions().mode() & 0o077 != 0 {
                file.set_permissions(fs::Permissions::from_mode(OWNER_ONLY))?;
            }
        }
        io::read_to_string(file)
    };
    match read() {
        Ok(text) => Ok(Some(text)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ServeError::StateFile { path: path.to_owned(), cause }),
    }
}
