//! Stages every file, then renames each into place.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use runward_protocol::{Error, Result};

use super::disk::current_stamp;
use super::draft::File;
use super::manifest::{Entry, find, remove, remove_leftovers, restore};
use super::{Change, create_staged, lock_renames, make_parents};
use crate::failure::{AtPath, bad_path, changed_meanwhile};
use crate::platform::set_mode;
use crate::root::Root;
use crate::{MetadataExt, OpenOptions, metadata_of};

impl Change {
    /// Changes all files or none. `edit_conflict` if one has changed since it was read.
    pub fn apply(self, after_each_rename: impl FnMut()) -> Result<()> {
        let (root, entries) = (&self.workspace.root, &self.manifest.entries);
        let mut files = self.files.iter().zip(entries);
        let staged = files.try_for_each(|(file, entry)| stage(root, file, entry).at(&entry.path));
        let mut kept = Vec::new();
        let outcome = staged.and_then(|()| self.rename_all(after_each_rename, &mut kept));
        for entry in entries.iter().filter(|entry| !kept.contains(&entry.path)) {
            remove_leftovers(root, entry);
        }
        outcome?;
        let mut synced = BTreeSet::new();
        for path in entries.iter().map(|entry| Path::new(&entry.path)) {
            if synced.insert(path.parent())
                && let Ok(place) = find(root, path)
            {
                place.dir.try_sync();
            }
        }
        Ok(())
    }

    /// `stuck` gets the files that could not be put back.
    fn rename_all(
        &self,
        mut after_each_rename: impl FnMut(),
        stuck: &mut Vec<String>,
    ) -> Result<()> {
        let root = &self.workspace.root;
        let _renames = lock_renames();
        for Entry { path, before, .. } in &self.manifest.entries {
            if current_stamp(&find(root, path.as_ref()).at(path)?, path)? != *before {
                return Err(changed_meanwhile(path));
            }
        }
        let (held, renamed): (Vec<_>, Vec<_>) =
            self.files.iter().zip(&self.manifest.entries).partition(|(file, _)| file.is_held);
        if !held.is_empty() && self.files.len() > 1 {
            return Err(bad_path(&held[0].0.path, "is held by the sandbox: change it by itself"));
        }
        held.iter().try_for_each(|(file, _)| write_in_place(root, file).at(&file.path))?;
        let mut entries: Vec<_> = renamed.into_iter().map(|(_, entry)| entry).collect();
        // Removals come last, so that a crash during a rename leaves two copies and not none.
        entries.sort_by_key(|entry| entry.after.is_none());
        let mut made = Vec::new();
        for (done, entry) in entries.iter().enumerate() {
            if let Err(error) = put_in_place(root, entry, &mut made).at(&entry.path) {
                let _ = restore(root, entry);
                let failed = entries[..done].iter().filter(|entry| undo(root, entry).is_err());
                stuck.extend(failed.map(|entry| entry.path.clone()));
                for dir in made.iter().rev() {
                    let _ =
                        find(root, dir).and_then(|place| place.parent()?.remove_dir(&place.name));
                }
                return Err(naming_stuck_files(error, stuck));
            }
            after_each_rename();
        }
        Ok(())
    }
}

fn stage(root: &Root, file: &File, entry: &Entry) -> io::Result<()> {
    let Some(bytes) = file.stored_bytes().filter(|_| !file.is_held) else { return Ok(()) };
    let place = find(root, &entry.staged)?;
    let mode = if file.attributes.is_some() { 0o600 } else { 0o666 };
    let mut staged = create_staged(place.parent()?, &place.name, mode)?;
    staged.write_all(bytes)?;
    if let Some(attributes) = &file.attributes {
        attributes.give_to(&staged)?;
    }
    if let Some(executable) = file.executable {
        let mode = metadata_of(&staged)?.mode();
        let mode = if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        set_mode(&staged, mode)?;
    }
    staged.sync_all()
}

fn write_in_place(root: &Root, file: &File) -> io::Result<()> {
    let options = OpenOptions { write: true, truncate: true, ..OpenOptions::default() };
    let mut opened = find(root, file.path.as_ref())?.open(&options)?;
    opened.write_all(file.stored_bytes().unwrap_or_default())?;
    opened.sync_all()
}

fn put_in_place(root: &Root, entry: &Entry, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let (staged, backup) = (find(root, &entry.staged)?, find(root, &entry.backup())?);
    let mut target = find(root, entry.path.as_ref())?;
    make_parents(root, &mut target, made)?;
    let (from, to, name) = (staged.parent()?, target.parent()?, &target.name);
    let move_aside = || to.rename(name, from, &backup.name);
    match (&entry.before, &entry.after) {
        (_, None) => move_aside(),
        (Some(_), _) => to
            .hard_link(name, from, &backup.name)
            .or_else(|_| move_aside())
            .and_then(|()| from.rename(&staged.name, to, name)),
        (None, _) => from.rename_to_vacant(&staged.name, to, name),
    }
}

fn undo(root: &Root, entry: &Entry) -> io::Result<()> {
    match entry.before {
        Some(_) => restore(root, entry),
        None => remove(root, entry.path.as_ref()),
    }
}

fn naming_stuck_files(mut error: Error, stuck: &[String]) -> Error {
    if !stuck.is_empty() {
        error.message +=
            &format!("; these files changed and could not be put back: {}", stuck.join(", "));
    }
    error
}
