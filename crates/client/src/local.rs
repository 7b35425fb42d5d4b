//! Finds the server of a state directory without trusting what a dead one left behind.
//!
//! A killed server leaves its `server.json`, and anybody may then take its port. The lock on `server.lock` shows only
//! that some server lives: it may be the next one, still starting. So a server also locks the `server.json` that it
//! wrote, and the kernel drops that lock with the process.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runward_protocol::ServerFile;
use serde::Deserialize;

const SERVER_FILE: &str = "server.json";
const LOCK_FILE: &str = "server.lock";
const OWNER_TOKEN_FILE: &str = "owner-token";

/// A server's proof that `server.json` is its own. Keep it for as long as the port is open.
pub struct Claim {
    _locked: File,
}

impl Claim {
    pub fn take(state_dir: &Path) -> io::Result<Self> {
        let file = File::open(state_dir.join(SERVER_FILE))?;
        // Waits only for clients' probes, which let go at once.
        file.lock()?;
        Ok(Self { _locked: file })
    }
}

/// Keeps servers out of a state directory, so that its files can be changed without one.
pub struct Vacancy {
    _locked: File,
}

impl Vacancy {
    /// `None` if somebody else has the directory.
    pub fn take(state_dir: &Path) -> io::Result<Option<Self>> {
        let file = File::options().create(true).append(true).open(state_dir.join(LOCK_FILE))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _locked: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

#[derive(Deserialize)]
struct Announcement {
    #[serde(flatten)]
    server: ServerFile,
    local_url: Option<String>,
    config: Option<PathBuf>,
}

pub enum Presence {
    Absent,
    /// A server holds the directory, but is starting or stopping.
    InTransition,
    Running(LocalServer),
}

/// One server process. It never comes to stand for a later server at the same address.
#[derive(Clone)]
pub struct LocalServer {
    pub url: String,
    pub pid: u32,
    /// The configuration file that it was started with.
    pub config: Option<PathBuf>,
    /// Plain HTTP on loopback, when `url` is HTTPS.
    pub(crate) local_url: Option<String>,
    pub(crate) owner_token: String,
    server_file: Arc<File>,
}

impl LocalServer {
    pub fn find(state_dir: &Path) -> io::Result<Presence> {
        if open_if_locked(&state_dir.join(LOCK_FILE))?.is_none() {
            return Ok(Presence::Absent);
        }
        let Some(file) = open_if_locked(&state_dir.join(SERVER_FILE))? else {
            return Ok(Presence::InTransition);
        };
        let Announcement { server: ServerFile { url, pid }, local_url, config } =
            serde_json::from_str(&io::read_to_string(&file)?)?;
        let owner_token = std::fs::read_to_string(state_dir.join(OWNER_TOKEN_FILE))?.trim().into();
        Ok(Presence::Running(Self {
            url,
            pid,
            config,
            local_url,
            owner_token,
            server_file: Arc::new(file),
        }))
    }

    pub fn is_listening(&self) -> bool {
        is_locked(&self.server_file).unwrap_or(false)
    }
}

fn open_if_locked(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Ok(file) => Ok(is_locked(&file)?.then_some(file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The probe is a shared lock, so that two clients never take each other for a server.
fn is_locked(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
