//! What must outlast the server: its id in Nomad, and the keys of the runners that serve sessions.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use runward_os::{Durability, replace_file};
use runward_protocol::{Error, ErrorKind, Result, random_id};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const SERVER_ID_FILE: &str = "server-id";

#[derive(Clone)]
pub struct Ledger {
    directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub pool: String,
    pub key: JoinKey,
}

/// What is kept of a join token.
#[derive(Clone, Serialize, Deserialize)]
pub struct JoinKey {
    token_sha256: [u8; 32],
    /// The process that used it.
    instance: Option<String>,
}

impl JoinKey {
    pub fn of(token: &str) -> Self {
        Self { token_sha256: Sha256::digest(token).into(), instance: None }
    }

    pub fn admits(&mut self, token: &[u8], instance: &str) -> bool {
        Sha256::digest(token)[..] == self.token_sha256
            && self.instance.get_or_insert_with(|| instance.to_owned()) == instance
    }
}

impl Ledger {
    pub fn new(state_dir: &Path) -> Self {
        Self { directory: state_dir.join("pools") }
    }

    pub fn server_id(&self) -> Result<String> {
        match std::fs::read_to_string(self.directory.join(SERVER_ID_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let id = random_id("", 12);
                self.write(SERVER_ID_FILE, id.as_bytes()).map(|()| id)
            }
            read => read.map(|id| id.trim().to_owned()),
        }
        .map_err(storage_error)
    }

    /// By the runner's name.
    pub fn entries(&self) -> Vec<(String, Entry)> {
        let files = std::fs::read_dir(&self.directory).into_iter().flatten().flatten();
        files
            .filter_map(|file| {
                let runner = file.file_name().to_str()?.strip_suffix(".json")?.to_owned();
                Some((runner, serde_json::from_slice(&std::fs::read(file.path()).ok()?).ok()?))
            })
            .collect()
    }

    pub async fn save(&self, runner: &str, entry: Entry) -> Result<()> {
        let (ledger, file) = (self.clone(), format!("{runner}.json"));
        tokio::task::spawn_blocking(move || ledger.write(&file, &serde_json::to_vec(&entry)?))
            .await
            .map_err(storage_error)?
            .map_err(storage_error)
    }

    /// An entry that stays behind has no session, so the next start removes it.
    pub fn remove(&self, runner: &str) {
        let file = self.directory.join(format!("{runner}.json"));
        tokio::task::spawn_blocking(|| std::fs::remove_file(file));
    }

    fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        std::fs::create_dir_all(&self.directory)?;
        replace_file(&self.directory.join(name), content, File::options(), Durability::Synced)
    }
}

fn storage_error(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::StorageUnavailable,
        format!("the state directory cannot be used: {cause}"),
        "Check the disk of the server's state directory.",
    )
}
