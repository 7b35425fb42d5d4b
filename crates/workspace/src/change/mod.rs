//! Changes to several files that happen together or not at all.

mod apply;
mod disk;
mod draft;
mod form;
mod manifest;

use runward_protocol::{EditedFile, FileChange, Result, WriteFile};

pub(crate) use disk::{
    Attributes, Original, create_staged, lock_renames, make_parents, spare_name, stamp_of_written,
};
pub(crate) use draft::{Content, Draft};
pub use manifest::{Manifest, Recovery};

use crate::Workspace;
use crate::diff::Differ;
use crate::root::Last;

const MAX_REMARKS: usize = 8;
const MAX_DIFF_BYTES_EACH: usize = 16 << 10;
const MAX_DIFF_BYTES: usize = 256 << 10;

/// All is checked, and nothing is touched yet.
pub struct Change {
    workspace: Workspace,
    /// In the order of the manifest's entries.
    files: Vec<draft::File>,
    manifest: Manifest,
}

impl Workspace {
    /// A file that exists keeps its encoding and its byte order mark.
    pub fn prepare_write(&self, request: &WriteFile) -> Result<Change> {
        let mut draft = Draft::new(self);
        let index = draft.open(&request.path, Last::Follow)?;
        let file = &mut draft.files[index];
        if file.original.is_none() {
            self.refuse_twin(&request.path)?;
        }
        let bytes = form::like(file.original_bytes().unwrap_or_default(), &request.content);
        let refusal =
            |cause| crate::failure::bad_path(&request.path, &format!("is not UTF-8, and {cause}"));
        file.content = Content::New(bytes.map_err(refusal)?);
        draft.finish()
    }

    /// Gives each path its content.
    pub fn prepare_writes<'a>(
        &self,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Change> {
        let mut draft = Draft::new(self);
        for (path, content) in files {
            let file = draft.open(path, Last::Follow)?;
            draft.files[file].content = Content::New(content.into());
        }
        draft.finish()
    }
}

impl Change {
    /// What [`Workspace::recover`] needs, should the process die during [`Change::apply`].
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What the caller would not expect of this change.
    pub fn remarks(&self) -> Option<String> {
        let remarks = self.files.iter().filter_map(|file| {
            let before = file.original.as_ref().and_then(|original| original.attributes.as_ref());
            let is_linked = file.exists() && !file.is_held && before.is_some_and(|it| it.is_linked);
            is_linked
                .then(|| format!("{} had other hard links, which keep the old content.", file.path))
        });
        Some(remarks.take(MAX_REMARKS).collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty())
    }

    pub fn sizes(&self) -> Vec<(Option<u64>, u64)> {
        let sizes = |file: &draft::File| {
            let source = file.source_in(&self.files);
            let before = source.filter(|source| !source.exists()).unwrap_or(file);
            Some((
                before.original_bytes().map(|old| old.len() as u64),
                file.stored_bytes()?.len() as u64,
            ))
        };
        self.files.iter().filter_map(sizes).collect()
    }

    /// A renamed file is listed once, under its new name.
    pub fn files(&self) -> Vec<EditedFile> {
        let mut differ = Differ::new(&self.workspace.secrets, MAX_DIFF_BYTES);
        let source_of = |file: &draft::File| {
            let source = file.source_in(&self.files)?;
            (file.original.is_none() && file.exists() && !source.exists()).then_some(source)
        };
        let moved: Vec<_> =
            self.files.iter().filter_map(source_of).map(|file| &file.path).collect();
        let describe = |file: &draft::File| {
            let source = source_of(file);
            let change = match (source, &file.original, file.exists()) {
                (Some(_), ..) => FileChange::Renamed,
                (_, _, false) => FileChange::Deleted,
                (_, None, _) => FileChange::Created,
                _ => FileChange::Modified,
            };
            let before = source.unwrap_or(file);
            let old =
                before.original.as_ref().map(|old| (before.path.as_str(), old.bytes.as_deref()));
            let new = file.exists().then(|| (file.path.as_str(), file.bytes()));
            let diff = differ.diff(old, new, MAX_DIFF_BYTES_EACH);
            let renamed_from = source.map(|source| source.path.clone());
            EditedFile { path: file.path.clone(), change, renamed_from, diff }
        };
        self.files.iter().filter(|file| !moved.contains(&&file.path)).map(describe).collect()
    }
}

/// Leaves out the content, which may hold secrets.
impl std::fmt::Debug for Change {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.manifest.fmt(formatter)
    }
}
