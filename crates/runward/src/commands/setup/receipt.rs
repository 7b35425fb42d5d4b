//! Makes a plan's changes, and keeps what it takes to check them and to take them back.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use runward_os::{Durability, private_file, real_path};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{Document, Operation, read};
use super::plan::{Plan, Setting};

/// It lies among the agent's settings, so that it outlasts runward's own directories as they do.
const FILE_NAME: &str = "runward-setup.json";

/// The text that each file is to have, or `None` to remove it.
pub type Texts = BTreeMap<PathBuf, Option<String>>;

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub program: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    /// Each settings file as it was, or `None` if there was none.
    originals: Texts,
    pub steps: Vec<Step>,
    /// The files that are wholly ours.
    pub own_files: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub setting: Setting,
    /// The user had made this setting themselves, so it stays.
    was_there: bool,
    pub previous: Option<Value>,
    /// How many of the key's names led somewhere before.
    existing_depth: usize,
}

impl Receipt {
    pub fn path(directory: &Path) -> PathBuf {
        directory.join(FILE_NAME)
    }

    pub fn load(directory: &Path) -> Result<Option<Self>> {
        let path = Self::path(directory);
        let parsed = read(&path)?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.with_context(|| {
            format!("{} is damaged: remove it, and run `runward setup` again", path.display())
        })
    }

    /// Changes `texts` as the plan says. A file that is not among them is read.
    pub fn carry_out(plan: &Plan, texts: &mut Texts) -> Result<Self> {
        let (program, config, state) =
            (plan.program.clone(), plan.config.clone(), plan.state.clone());
        let mut receipt =
            Self { program, config, state, own_files: plan.own_files.clone(), ..Self::default() };
        for setting in &plan.settings {
            let Setting { file, key, value, .. } = setting;
            let text = current(texts, file)?;
            receipt.originals.entry(file.clone()).or_insert_with(|| text.clone());
            let mut document = Document::new(file, text.unwrap_or_default());
            let mut step = || {
                let is_ours = format!("{key:?}{value}").contains("runward");
                let (holds, previous) = (setting.holds_in(&document)?, document.get(key)?);
                let exists = |depth: &usize| matches!(document.get(&key[..*depth]), Ok(Some(_)));
                let existing_depth = (1..=key.len()).take_while(exists).count();
                if !holds {
                    document.change(key, setting.operation())?;
                }
                let previous = previous.filter(|_| !holds && !setting.is_member);
                anyhow::Ok(Step {
                    setting: setting.clone(),
                    was_there: holds && !is_ours,
                    previous,
                    existing_depth,
                })
            };
            receipt
                .steps
                .push(step().with_context(|| format!("cannot change {}", file.display()))?);
            texts.insert(file.clone(), Some(document.text));
        }
        texts.extend(plan.own_files.iter().map(|(path, text)| (path.clone(), Some(text.clone()))));
        Ok(receipt)
    }

    /// A file that nobody has changed since comes back byte for byte.
    pub fn take_back(&self) -> Result<Texts> {
        let mut texts: Texts = self.own_files.keys().map(|path| (path.clone(), None)).collect();
        for (file, original) in &self.originals {
            let Some(text) = read(file)? else { continue };
            let steps =
                || self.steps.iter().filter(|step| step.setting.file == *file && !step.was_there);
            let mut expected = Document::new(file, original.clone().unwrap_or_default());
            let was_ours = steps().any(|step| step.setting.holds_in(&expected).unwrap_or(false));
            steps().try_for_each(|Step { setting, .. }| {
                expected.change(&setting.key, setting.operation())
            })?;
            let mut document = Document::new(file, text);
            let restored = if document.text == expected.text && !was_ours {
                original.clone()
            } else {
                let undone = steps().rev().try_for_each(|step| step.undo(&mut document));
                undone.with_context(|| format!("cannot change {}", file.display()))?;
                Some(document.text)
            };
            texts.insert(file.clone(), restored);
        }
        Ok(texts)
    }

    /// The receipt comes first, so that a change that is cut short can be taken back.
    pub fn save(&self, directory: &Path) -> Result<()> {
        let (path, text) = (Self::path(directory), serde_json::to_vec_pretty(self)?);
        fs::create_dir_all(directory)
            .and_then(|()| {
                runward_os::replace_file(&path, &text, private_file(), Durability::Synced)
            })
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Step {
    /// What the user has set since stays.
    fn undo(&self, document: &mut Document) -> Result<()> {
        let Setting { key, value, is_member, .. } = &self.setting;
        let is_own_entry =
            key.last().is_some_and(|name| name == "runward") && document.get(key)?.is_some();
        if self.setting.holds_in(document)? || is_own_entry {
            let unset = self.previous.as_ref().map_or(Operation::Unset, Operation::Set);
            document.change(key, if *is_member { Operation::Pull(value) } else { unset })?;
        }
        for depth in (self.existing_depth + 1..=key.len()).rev() {
            if document.get(&key[..depth])?.is_some_and(|it| it == json!({}) || it == json!([])) {
                document.change(&key[..depth], Operation::Unset)?;
            }
        }
        Ok(())
    }
}

fn current(texts: &Texts, path: &Path) -> Result<Option<String>> {
    texts.get(path).cloned().map_or_else(|| read(path), Ok)
}

/// Refuses before any file has changed, as for settings that a package manager owns.
pub fn check_writable(texts: &Texts) -> Result<()> {
    for (path, text) in texts {
        let is_read_only = path.metadata().is_ok_and(|it| it.permissions().readonly());
        ensure!(
            !is_read_only || read(path)? == *text,
            "{} is read-only, so nothing was changed",
            path.display()
        );
    }
    Ok(())
}

/// Scripts come before the settings that name them, and go after.
pub fn write_all(texts: &Texts) -> Result<()> {
    let is_script = |text: &str| text.starts_with("#!");
    let mut ordered: Vec<_> = texts.iter().collect();
    ordered.sort_by_key(|(_, text)| text.as_deref().map_or(2, |it| u8::from(!is_script(it))));
    for (path, text) in ordered {
        let written = match text {
            Some(text) if is_script(text) || read(path)?.as_ref() != Some(text) => {
                write(path, text, is_script(text))
            }
            None if path.exists() => fs::remove_file(path),
            _ => Ok(()),
        };
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Keeps a link to the file, and its mode.
fn write(path: &Path, text: &str, is_script: bool) -> io::Result<()> {
    let path = real_path(path).unwrap_or_else(|_| path.to_owned());
    let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(directory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(text.as_bytes())?;
    if is_script {
        crate::platform::make_executable(draft.as_file())?;
    } else if let Ok(existing) = path.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path).map(drop).map_err(|error| error.error)
}
