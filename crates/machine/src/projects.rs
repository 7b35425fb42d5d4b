//! What the owner has granted to whole workspaces. It is kept in the state directory, where no command can add to it.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use runward_config::{DEFAULT_TENANT, OWNER_TENANT};
use runward_journal::SessionRecord;
use runward_os::{Durability, private_file, replace_file};
use runward_protocol::{Error, Result};
use runward_proxy::HostRule;
use runward_sandbox::Grant;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectKey {
    pub workspace: PathBuf,
    /// `None` for the user's own sessions.
    tenant: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    pub hosts: Vec<HostRule>,
    pub paths: Vec<Grant>,
    /// Each approved command, and the names under which the policy's questions are covered by that.
    pub commands: Vec<(String, Vec<String>)>,
}

type Entries = Vec<(ProjectKey, Arc<Project>)>;

pub struct Projects {
    file: PathBuf,
    entries: Mutex<Entries>,
    /// Held while the file is written, which readers must not wait for.
    writing: Mutex<()>,
}

impl ProjectKey {
    pub fn of(record: &SessionRecord) -> Result<Self> {
        let workspace = record.attached.clone();
        let workspace = workspace
            .ok_or_else(|| Error::invalid("project", "a scratch session belongs to no project"))?;
        let tenant = Some(record.tenant.clone())
            .filter(|it| ![DEFAULT_TENANT, OWNER_TENANT].contains(&it.as_str()));
        Ok(Self { workspace, tenant })
    }
}

impl Projects {
    /// A file that cannot be read grants nothing.
    pub fn load(file: PathBuf, notices: &mut Vec<String>) -> Self {
        let entries = std::fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        if let Some(error) =
            entries.as_ref().err().filter(|error| error.kind() != ErrorKind::NotFound)
        {
            notices.push(format!(
                "what was granted to projects does not hold: {}: {error}",
                file.display()
            ));
        }
        Self { file, entries: Mutex::new(entries.unwrap_or_default()), writing: Mutex::default() }
    }

    pub fn of(&self, record: &SessionRecord) -> Arc<Project> {
        let entries = self.entries.lock();
        let key = (!entries.is_empty() && record.attached.is_some())
            .then(|| ProjectKey::of(record).ok())
            .flatten();
        entries
            .iter()
            .find(|(known, _)| Some(known) == key.as_ref())
            .map(|(_, it)| Arc::clone(it))
            .unwrap_or_default()
    }

    pub fn all(&self) -> Entries {
        self.entries.lock().clone()
    }

    /// It blocks.
    pub fn edit(&self, key: ProjectKey, edit: impl FnOnce(&mut Project)) -> Result<()> {
        let (_writing, mut entries) = (self.writing.lock(), self.all());
        let earlier = entries.extract_if(.., |(known, _)| *known == key).next();
        let mut project = earlier.map(|(_, it)| Arc::unwrap_or_clone(it)).unwrap_or_default();
        edit(&mut project);
        entries.extend((project != Project::default()).then(|| (key, project.into())));
        let json = serde_json::to_vec_pretty(&entries).map_err(Error::storage)?;
        replace_file(&self.file, &json, private_file(), Durability::Synced)
            .map_err(Error::storage)?;
        *self.entries.lock() = entries;
        Ok(())
    }
}
