//! Gives an agent the session that it had before, unless another agent is using that.
//!
//! A seat is a file in the state directory, named as its session is. It is taken while a `runward mcp` holds its lock,
//! or while the agent's process that it names is alive. That process's shell commands find their session by it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use runward_os::{create_private_dir, private_file};
use runward_protocol::{CreateSession, random_id};
use serde::{Deserialize, Serialize};

use crate::dirs::Dirs;
use crate::platform::is_alive;
use crate::workspace::Workspace;

/// How long a session waits for its agent to come back.
const SESSION_IDLE_SECS: u32 = 3600;
const MAX_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct Occupant {
    client: String,
    workspace: Workspace,
    process: Option<u32>,
}

pub struct Seat {
    path: PathBuf,
    occupant: Occupant,
    _lock: Option<File>,
}

impl Seat {
    /// `process` is the agent's, where its shell commands are to share the session.
    pub fn take(
        dirs: &Dirs,
        client: &str,
        workspace: Workspace,
        process: Option<u32>,
    ) -> Result<Self> {
        let (directory, occupant) =
            (directory(dirs), Occupant { client: client.into(), workspace, process });
        Self::choose(&directory, occupant)
            .with_context(|| format!("cannot write in {}", directory.display()))
    }

    /// The seat that an agent's process has already, for the workspace that holds `cwd`.
    pub fn of_process(dirs: &Dirs, client: &str, process: u32, cwd: &Path) -> Option<Self> {
        let own = Self::all(&directory(dirs)).filter(|Self { occupant, .. }| {
            occupant.client == client
                && occupant.process == Some(process)
                && cwd.starts_with(occupant.workspace.place())
        });
        own.max_by_key(|seat| seat.workspace().place().len())
    }

    pub fn workspace(&self) -> &Workspace {
        &self.occupant.workspace
    }

    pub fn session_request(&self) -> CreateSession {
        CreateSession {
            name: self.path.file_stem().map(|name| name.to_string_lossy().into_owned()),
            client: Some(self.occupant.client.clone()),
            ends_with_client: true,
            idle_secs: Some(SESSION_IDLE_SECS),
            ..self.workspace().session_request()
        }
    }

    /// Of several free seats, an agent gets the one that was used last.
    pub fn note_use(&self) {
        let _ = File::options()
            .append(true)
            .open(&self.path)
            .and_then(|it| it.set_modified(SystemTime::now()));
    }

    fn choose(directory: &Path, occupant: Occupant) -> io::Result<Self> {
        create_private_dir(directory)?;
        let turn = open_lock(&directory.join("lock"))?;
        turn.lock()?;
        let (mut alike, others): (Vec<_>, Vec<_>) = Self::all(directory).partition(|it| {
            it.occupant.client == occupant.client && it.occupant.workspace == occupant.workspace
        });
        others.iter().filter(|it| it.is_forgotten()).for_each(Self::remove);
        let is_own =
            |it: &Self| occupant.process.is_some() && it.occupant.process == occupant.process;
        alike.retain(|it| is_own(it) || it.is_free());
        let earlier = alike.into_iter().max_by_key(|it| (is_own(it), it.last_used()));
        let path =
            earlier.map_or_else(|| directory.join(random_id("agent-", 16) + ".json"), |it| it.path);
        let lock = open_lock(&path.with_extension("lock"))?;
        lock.lock_shared()?;
        let text = serde_json::to_vec(&occupant)?;
        runward_os::replace_file(&path, &text, private_file(), runward_os::Durability::Cached)?;
        Ok(Self { path, occupant, _lock: Some(lock) })
    }

    fn all(directory: &Path) -> impl Iterator<Item = Self> + use<> {
        let paths =
            fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).filter_map(|path| {
            let occupant = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            Some(Self { path, occupant, _lock: None })
        })
    }

    fn is_free(&self) -> bool {
        !self.occupant.process.is_some_and(is_alive)
            && open_lock(&self.path.with_extension("lock")).is_ok_and(|it| it.try_lock().is_ok())
    }

    fn is_forgotten(&self) -> bool {
        let is_old = self.last_used().and_then(|it| it.elapsed().ok()) > Some(MAX_UNUSED);
        (is_old || !Path::new(self.workspace().place()).exists()) && self.is_free()
    }

    fn last_used(&self) -> Option<SystemTime> {
        self.path.metadata().and_then(|it| it.modified()).ok()
    }

    fn remove(&self) {
        let _ = [self.path.clone(), self.path.with_extension("lock")].map(fs::remove_file);
    }
}

fn directory(dirs: &Dirs) -> PathBuf {
    dirs.state.join("agents")
}

fn open_lock(path: &Path) -> io::Result<File> {
    private_file().create(true).read(true).append(true).open(path)
}
