//! A file that arrives in pieces and appears whole, or not at all.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;

use runward_protocol::{FileWritten, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::change::{
    Attributes, Manifest, Original, create_staged, lock_renames, make_parents, spare_name,
    stamp_of_written,
};
use crate::failure::{AtPath, changed_meanwhile, read_only};
use crate::masking::{MarkerCounts, check_markers};
use crate::paths::same_path;
use crate::root::{Last, Place};
use crate::workspace::open_regular;
use crate::{Workspace, metadata_of};

pub struct Upload {
    workspace: Workspace,
    path: String,
    place: Place,
    file: File,
    staged_name: OsString,
    /// The file has a name in `place.dir`, which must not outlive the upload.
    is_named: bool,
    size: u64,
    hasher: Xxh3,
    markers: MarkerCounts,
}

impl Workspace {
    pub fn upload(&self, path: &str) -> Result<Upload> {
        let place = self.locate_writable(path, Last::Follow)?;
        self.refuse_held(&place, path)?;
        let exists = existing_attributes(&place, path)?.is_some();
        let mode = if exists { 0o600 } else { 0o666 };
        let staged_name = OsString::from(spare_name());
        let (file, is_named) = match place.dir.create_nameless(mode) {
            Ok(file) => (file, false),
            Err(_) => (create_staged(&place.dir, &staged_name, mode).at(path)?, true),
        };
        let markers = MarkerCounts::new(&self.secrets);
        let (workspace, path) = (self.clone(), path.to_owned());
        Ok(Upload {
            workspace,
            path,
            place,
            file,
            staged_name,
            is_named,
            size: 0,
            hasher: Xxh3::new(),
            markers,
        })
    }
}

impl Upload {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.markers.write_all(bytes).at(&self.path)?;
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        self.file.write_all(bytes).at(&self.path)
    }

    /// The size of the file that it replaces, if there is one, and its own.
    pub fn sizes(&self) -> (Option<u64>, u64) {
        let target = self.workspace.locate(&self.path, Last::Follow).ok();
        (target.and_then(|target| target.metadata().ok()).map(|old| old.len()), self.size)
    }

    pub(crate) fn manifest(&self) -> Result<Manifest> {
        let stamp = stamp_of_written(&metadata_of(&self.file).at(&self.path)?, &self.hasher);
        Ok(Manifest::of_one(&self.place, Some(&self.staged_name), Some(stamp)))
    }

    /// Refuses a file that holds a secret's marker.
    pub fn finish(mut self) -> Result<FileWritten> {
        let path = self.path.as_str();
        // The upload may have taken long, so the destination is found afresh.
        let mut target = self.workspace.locate_writable(path, Last::Follow)?;
        if !same_path(&target.path, &self.place.path) {
            return Err(changed_meanwhile(path));
        }
        if self.markers.each().next().is_some() {
            let original = Original::load(&target, path)?;
            let old = original.and_then(|original| original.bytes).unwrap_or_default();
            for (name, count) in self.markers.each() {
                check_markers(&self.workspace.secrets, name, count, &old, path)?;
            }
        }
        let existing = existing_attributes(&target, path)?;
        if let Some(attributes) = &existing {
            attributes.give_to(&self.file).at(path)?;
        }
        self.file.sync_all().at(path)?;

        let renames = lock_renames();
        if !self.is_named {
            self.place.dir.give_name(&self.file, &self.staged_name).at(path)?;
            self.is_named = true;
        }
        make_parents(&self.workspace.root, &mut target, &mut Vec::new()).at(path)?;
        self.place.dir.rename(&self.staged_name, &target.dir, &target.name).at(path)?;
        self.is_named = false;
        drop(renames);
        target.dir.try_sync();
        let (path, size, created) = (path.to_owned(), self.size, existing.is_none());
        Ok(FileWritten { path, size, created, ..FileWritten::default() })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if self.is_named {
            let _ = self.place.dir.remove_file(&self.staged_name);
        }
    }
}

fn existing_attributes(place: &Place, path: &str) -> Result<Option<Attributes>> {
    match place.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        _ => {
            let file = open_regular(place, path)?;
            let attributes = Attributes::of(&file, &metadata_of(&file).at(path)?);
            if attributes.is_read_only() { Err(read_only(path)) } else { Ok(Some(attributes)) }
        }
    }
}
