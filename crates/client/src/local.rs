//! Finds the server of a state directory without trusting what a dead one left behind.
//!
//! A killed server leaves its `server.json`, and anybody may then take its port. The lock on `server.lock` shows only
//! that some server lives: it may be the next one, still starting. So a server also locks the `server.json` that it
//! wrote, and the kernel drops that lock with the process.
//!
//! On Windows a lock would keep clients from reading the file, so an empty one stands in for it, named after the time
//! at which that `server.json` was written.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use runward_protocol::{OWNER_TOKEN_FILE, SERVER_FILE, ServerFile};

const LOCK_FILE: &str = "server.lock";
const CLAIMS_DIR: &str = "claims";

/// A server's proof that `server.json` is its own. Keep it for as long as the port is open.
pub struct Claim {
    _locked: File,
}

impl Claim {
    pub fn take(state_dir: &Path) -> io::Result<Self> {
        // NFS refuses an exclusive lock on a file that is open only for reading.
        let mut file = File::options().read(true).write(true).open(state_dir.join(SERVER_FILE))?;
        if let Some(path) = stand_in(state_dir, &file)? {
            let claims = state_dir.join(CLAIMS_DIR);
            // A client may still have a dead server's open.
            for old in std::fs::read_dir(&claims).into_iter().flatten().flatten() {
                let _ = std::fs::remove_file(old.path());
            }
            file = std::fs::create_dir_all(claims).and_then(|()| File::create(path))?;
        }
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
        let file =
            File::options().create(true).read(true).append(true).open(state_dir.join(LOCK_FILE))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _locked: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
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
    pub local_url: Option<String>,
    pub owner_token: String,
    claim: Arc<File>,
}

impl LocalServer {
    pub fn find(state_dir: &Path) -> io::Result<Presence> {
        if if_locked(File::open(state_dir.join(LOCK_FILE)))?.is_none() {
            return Ok(Presence::Absent);
        }
        let Some(file) = if_present(File::open(state_dir.join(SERVER_FILE)))? else {
            return Ok(Presence::InTransition);
        };
        let claim = stand_in(state_dir, &file)?.map_or_else(|| file.try_clone(), File::open);
        let Some(claim) = if_locked(claim)? else { return Ok(Presence::InTransition) };
        let ServerFile { url, pid, local_url, config } =
            serde_json::from_str(&io::read_to_string(&file)?)?;
        let owner_token = std::fs::read_to_string(state_dir.join(OWNER_TOKEN_FILE))?.trim().into();
        Ok(Presence::Running(Self {
            url,
            pid,
            config,
            local_url,
            owner_token,
            claim: Arc::new(claim),
        }))
    }

    /// Where a client on this machine reaches the server without TLS.
    pub fn plain_url(&self) -> &str {
        self.local_url.as_deref().unwrap_or(&self.url)
    }

    pub fn is_listening(&self) -> bool {
        is_locked(&self.claim).unwrap_or(false)
    }
}

/// The file that is locked in place of this `server.json`, if any is.
fn stand_in(state_dir: &Path, server_file: &File) -> io::Result<Option<PathBuf>> {
    if !cfg!(windows) {
        return Ok(None);
    }
    let written = server_file.metadata()?.modified()?.duration_since(UNIX_EPOCH);
    Ok(Some(state_dir.join(CLAIMS_DIR).join(written.unwrap_or_default().as_nanos().to_string())))
}

fn if_present(opened: io::Result<File>) -> io::Result<Option<File>> {
    match opened.map_err(|error| (error.kind(), error)) {
        Ok(file) => Ok(Some(file)),
        Err((io::ErrorKind::NotFound, _)) => Ok(None),
        // So Windows describes a file that was removed while another client has it open.
        Err((io::ErrorKind::PermissionDenied, _)) if cfg!(windows) => Ok(None),
        Err((_, error)) => Err(error),
    }
}

fn if_locked(opened: io::Result<File>) -> io::Result<Option<File>> {
    let Some(file) = if_present(opened)? else { return Ok(None) };
    Ok(is_locked(&file)?.then_some(file))
}

/// The probe is a shared lock, so that two clients never take each other for a server.
fn is_locked(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => {
            // Wine reports a failure even though it has unlocked the file.
            let _ = file.unlock();
            Ok(false)
        }
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
