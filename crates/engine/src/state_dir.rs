//! Where things are in the state directory.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use runward_os::create_private_dir;
use runward_os::{available_bytes, real_path};
use runward_protocol::{Error, ErrorKind, Result};

use crate::OpenError;

/// Clients probe the lock to learn whether a server is alive, and hold it for a moment when none is.
const LOCK_PATIENCE: Duration = Duration::from_millis(250);
/// New work is refused below this, which leaves room to record how running jobs end.
const RESERVED_BYTES: u64 = 1 << 20;

pub struct StateDir {
    root: PathBuf,
    _lock: File,
}

impl StateDir {
    pub async fn open(path: &Path) -> Result<Self, OpenError> {
        let failed = |source| OpenError::StateDir { path: path.into(), source };
        create_private_dir(path).map_err(failed)?;
        let root = real_path(path).map_err(failed)?;
        if root.to_str().is_none() {
            return Err(failed(io::Error::other("its path is not UTF-8")));
        }
        runward_sandbox::restrict_to_owner(&root).map_err(failed)?;
        // Windows cannot lock a file that is open only for appending.
        let lock = File::options()
            .read(true)
            .create(true)
            .append(true)
            .open(root.join("server.lock"))
            .map_err(failed)?;
        let give_up = Instant::now() + LOCK_PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { root, _lock: lock }),
                Err(TryLockError::WouldBlock) if Instant::now() > give_up => {
                    return Err(OpenError::Locked { path: root });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(2)).await,
                Err(TryLockError::Error(source)) => return Err(failed(source)),
            }
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn journal(&self) -> PathBuf {
        self.root.join("journal.db")
    }

    pub fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// Everything that ends with a session.
    pub fn session(&self, id: &str) -> PathBuf {
        self.sessions().join(id)
    }

    pub fn scratch_workspace(&self, session_id: &str) -> PathBuf {
        self.session(session_id).join("workspace")
    }

    /// Holds a queued job's `env` and `stdin` until it starts. In the journal they could not be erased for certain.
    pub fn private_input(&self, session_id: &str, job_id: &str) -> PathBuf {
        self.session(session_id).join(format!("{job_id}.input"))
    }

    /// Logs last as long as their jobs' records, which can be longer than the session.
    pub fn logs(&self, session_id: &str) -> PathBuf {
        self.root.join("logs").join(session_id)
    }

    pub fn require_room(&self) -> Result<()> {
        match available_bytes(&self.root) {
            Some(bytes) if bytes < RESERVED_BYTES => Err(storage_error("the disk is full")),
            _ => Ok(()),
        }
    }
}

pub fn storage_error(cause: impl std::fmt::Display) -> Error {
    let suggestion = "Free some space on the disk of the state directory, and send it again.";
    Error::new(
        ErrorKind::StorageUnavailable,
        format!("the state directory cannot be used: {cause}"),
        suggestion,
    )
}

/// Removes a directory that commands have written to, which may hold read-only directories.
pub fn remove_tree(path: &Path) {
    if let Err(error) = runward_os::remove_tree(path) {
        tracing::warn!(path = %path.display(), %error, "cannot remove a session's files");
    }
}
