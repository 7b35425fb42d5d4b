//! Replaces a file so that nobody sees it half written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

const RENAME_TIMEOUT: Duration = Duration::from_secs(1);
const RENAME_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The content survives a power cut.
    Synced,
    /// For what the next start can do without.
    Cached,
}

/// The new file is made with `options`. Its draft has a fixed name, so a path may have only one writer at a time.
pub fn replace_file(
    path: &Path,
    content: &[u8],
    mut options: OpenOptions,
    durability: Durability,
) -> io::Result<()> {
    let draft = path.with_extension("new");
    let _ = fs::remove_file(&draft);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    file.write_all(content)?;
    if durability == Durability::Synced {
        file.sync_data()?;
    }
    drop(file);
    rename_with_retries(&draft, path)?;
    match path.parent() {
        // Otherwise the old content, such as a revoked token, could come back. Windows cannot sync a directory.
        Some(directory) if cfg!(unix) && durability == Durability::Synced => {
            File::open(directory)?.sync_all()
        }
        _ => Ok(()),
    }
}

/// Windows can refuse to replace a file while a client or a virus scanner is reading it.
fn rename_with_retries(from: &Path, to: &Path) -> io::Result<()> {
    let give_up = Instant::now() + RENAME_TIMEOUT;
    loop {
        match fs::rename(from, to) {
            Err(_) if cfg!(windows) && Instant::now() < give_up => std::thread::sleep(RENAME_PAUSE),
            result => return result,
        }
    }
}
