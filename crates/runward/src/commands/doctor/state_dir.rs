//! Whether the real state directory is writable, private, local and has room. It is not made if it is missing.

use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Finding;
use crate::dirs::network_disk_warning;

/// The server refuses jobs below this.
const LEAST_FREE_MIB: u64 = 1;
/// One job's logs can take this much.
const AMPLE_FREE_MIB: u64 = 256;

const MAKE_ROOM: &str = "Free some space on its disk, or name another directory with --state-dir.";

pub fn examine(path: &Path) -> Finding {
    let shown = path.display();
    let existing = path.ancestors().find(|dir| dir.exists()).unwrap_or(path);
    let free_mib = runward_os::available_bytes(existing).map(|bytes| bytes >> 20);
    let detail = match free_mib {
        Some(free) => format!("{shown}, with {free} MiB free"),
        None => shown.to_string(),
    };
    let has_less_than = |wanted| free_mib.is_some_and(|free| free < wanted);
    if has_less_than(LEAST_FREE_MIB) {
        return Finding::Failed { detail, fix: MAKE_ROOM.into() };
    }
    if let Err(error) = try_writing(path, existing) {
        let fix =
            "Make it a directory that you own and can write to, or name another with --state-dir.";
        return Finding::Failed { detail: format!("{error:#}"), fix: fix.into() };
    }
    #[cfg(unix)]
    if path.metadata().is_ok_and(|metadata| metadata.mode() & 0o077 != 0) {
        let fix = "Give it mode 700 with chmod. A server does so too when it starts.".into();
        return Finding::Warning { detail: format!("{shown} is open to other users"), fix };
    }
    if let Some(detail) = network_disk_warning(path) {
        let fix = "Name a directory on a local disk with --state-dir.".into();
        return Finding::Warning { detail, fix };
    }
    if has_less_than(AMPLE_FREE_MIB) {
        return Finding::Warning { detail, fix: MAKE_ROOM.into() };
    }
    Finding::Ok { detail }
}

fn try_writing(path: &Path, existing: &Path) -> Result<()> {
    anyhow::ensure!(!is_another_users(path), "{} belongs to another user", path.display());
    tempfile::tempfile_in(existing)
        .and_then(|mut file| file.write_all(b"probe").and_then(|()| file.sync_all()))
        .with_context(|| format!("cannot write in {}", existing.display()))
}

#[cfg(unix)]
fn is_another_users(path: &Path) -> bool {
    let user = rustix::process::geteuid();
    !user.is_root() && path.metadata().is_ok_and(|metadata| metadata.uid() != user.as_raw())
}

/// There the access list decides, and the attempt to write shows what it says.
#[cfg(windows)]
fn is_another_users(_: &Path) -> bool {
    false
}
