//! The number of the last commit that was synced, in a file that is not part of the journal.
//!
//! A database that is behind its mark has gone back in time, even if its redo log went with it, as when the journal's
//! files are put back from a backup. The mark is written after the sync, so no crash can leave it ahead.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

pub struct Mark(File);

impl Mark {
    /// Also returns the number that the file holds.
    pub fn open(path: &Path) -> io::Result<(Self, i64)> {
        let mut options = runward_os::private_file();
        let mut file = options.read(true).write(true).create(true).truncate(false).open(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok((Self(file), String::from_utf8_lossy(&bytes).trim().parse().unwrap_or(0)))
    }

    /// A failure leaves an older mark, which is still true.
    pub fn set(&mut self, commit: i64) {
        let line = format!("{commit:020}\n");
        let _ = self.0.rewind().and_then(|()| self.0.write_all(line.as_bytes()));
    }
}
