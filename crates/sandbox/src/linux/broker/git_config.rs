//! Lets git change the harmless entries of a config that is locked.
//!
//! Git writes a whole new config beside the old one, and renames it into place. The broker holds that rename, reads the
//! new text, and writes it into the old file itself. So the lock stays, and a command that keeps the new file open
//! gains nothing.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use runward_guard::git_config::risky_entries;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, openat2, unlinkat};
use rustix::io::{Errno, Result};

use super::Overseer;
use super::call::{Answer, Call};
use crate::Refusal;

const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// Whether a rename from `source` to `config` is git's way of saving it.
pub fn is_save(source: &Path, config: &Path) -> bool {
    source == config.with_added_extension("lock")
}

/// `None` if the job may do the rename itself.
pub fn save(overseer: &Overseer, call: &Call<'_>, config: &Path) -> Option<Result<Answer>> {
    let (job, unlocked) = match overseer.job_of(call) {
        Ok((_, unlocked)) if unlocked.git_config => return None,
        Ok(job) => job,
        Err(answer) => return Some(answer),
    };
    let saved = open(config.parent()?, OFlags::PATH).and_then(|directory| {
        let draft = config.with_added_extension("lock");
        let new = read(&open(&draft, OFlags::RDONLY)?.into())?;
        let file = match open(config, OFlags::RDWR) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                open(config, OFlags::RDWR | OFlags::CREATE)
            }
            file => file,
        };
        let file = File::from(file?);
        let old = read(&file)?;
        let (known, mut added) = (risky_entries(&old), risky_entries(&new));
        added.retain(|entry| !known.iter().any(|known| known.is_like(entry)));
        if added.iter().any(|entry| !(unlocked.hooks && entry.key == "core.hookspath")) {
            overseer.report(job, Refusal::Locked(config.to_owned()));
            return Err(Errno::ROFS.into());
        } else if new != old {
            // Blank lines cover the rest of the old text, so that a reader never finds a piece of it.
            let mut padded = new.clone();
            padded.resize(old.len().max(new.len()), b'\n');
            file.write_all_at(&padded, 0).and_then(|()| file.set_len(new.len() as u64))?;
        }
        Ok(unlinkat(directory, draft.file_name().unwrap_or_default(), AtFlags::empty())?)
    });
    Some(
        saved
            .map(|()| Answer::Return(0))
            .map_err(|it| Errno::from_io_error(&it).unwrap_or(Errno::IO)),
    )
}

fn open(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let waits_not = if flags == OFlags::PATH { OFlags::empty() } else { OFlags::NONBLOCK };
    let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o666 } else { 0 });
    Ok(openat2(CWD, path, flags | waits_not | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS)?)
}

fn read(file: &File) -> io::Result<Vec<u8>> {
    let (mut bytes, found) = (Vec::new(), file.metadata()?);
    if !found.is_file()
        || file.take(MAX_CONFIG_BYTES).read_to_end(&mut bytes)? as u64 == MAX_CONFIG_BYTES
    {
        return Err(Errno::ROFS.into());
    }
    Ok(bytes)
}
