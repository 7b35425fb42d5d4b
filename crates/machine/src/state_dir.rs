//! Where things are in the state directory.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use runward_os::{create_private_dir, real_path};

use crate::error::OpenError;

/// Clients probe the lock to learn whether a server is alive, and hold it for a moment when none is.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);

/// The state directory, locked for this process.
pub struct StateDir {
    root: PathBuf,
    lock: Arc<File>,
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
        let give_up = Instant::now() + LOCK_TIMEOUT;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { root, lock: Arc::new(lock) }),
                Err(TryLockError::WouldBlock) if Instant::now() > give_up => {
                    return Err(OpenError::Locked { path: root });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(2)).await,
                Err(TryLockError::Error(source)) => return Err(failed(source)),
            }
        }
    }

    /// Threads close the journal and the stores after this is dropped, and the next process must not open them meanwhile.
    pub fn stay_locked_until_exit(&self) {
        std::mem::forget(Arc::clone(&self.lock));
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

    /// Logs last as long as their jobs' records, which can be longer than the session.
    pub fn logs(&self, session_id: &str) -> PathBuf {
        self.root.join("logs").join(session_id)
    }

    /// Holds each tracked workspace's store.
    pub fn changes(&self) -> PathBuf {
        self.root.join("changes")
    }

    /// Holds what each attached workspace's guarded files should be, and those that were set aside.
    pub fn guard(&self) -> PathBuf {
        self.root.join("guard")
    }

    pub fn images(&self) -> PathBuf {
        self.root.join("images")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.root.join("snapshots")
    }

    /// What the owner has granted to whole workspaces.
    pub fn projects(&self) -> PathBuf {
        self.root.join("projects.json")
    }

    /// The size of the ledger of the session's supervisor, if there is a ledger.
    pub fn ledger_bytes(&self, session_id: &str) -> Option<u64> {
        Some(self.session(session_id).join("ledger").metadata().ok()?.len())
    }

    /// Whether the session's supervisor, alive or not, has any job on record.
    pub fn has_ledger(&self, session_id: &str) -> bool {
        self.ledger_bytes(session_id) > Some(0)
    }
}

/// Removes a directory that commands have written to. It blocks.
pub fn remove_tree(path: &Path) {
    runward_sandbox::remove_files_of(path);
    if let Err(error) = runward_os::remove_tree(path) {
        tracing::warn!(path = %path.display(), %error, "cannot remove a session's files");
    }
}
