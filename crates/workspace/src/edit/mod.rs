//! `edit_file`: turns a diff or a replacement into a checked change.

mod exact;
mod hunks;
mod loosen;
mod mismatch;
mod placing;
mod replace;
mod rewrite;

pub use exact::{ExactPatch, MovedHunk};

use std::path::Path;

use runward_protocol::{EditFile, Error, Fields, Result};

use crate::change::{Content, Draft};
use crate::diff::{self, Hunk, Patch, Side, Target};
use crate::failure::{AtPath, bad_path, conflict};
use crate::paths::same_path;
use crate::root::Last;
use crate::text::{BOM, count_newlines, narrow};
use crate::{Change, Errno, Workspace};

const MAX_REQUEST_LINES: usize = 1_000_000;

impl Workspace {
    pub fn prepare_edit(&self, request: &EditFile) -> Result<Change> {
        request.check()?;
        let texts = [&request.diff, &request.old_text, &request.new_text].into_iter().flatten();
        if texts.map(|text| count_newlines(text.as_bytes())).sum::<usize>() > MAX_REQUEST_LINES {
            let message = format!("an edit holds at most {MAX_REQUEST_LINES} lines");
            return Err(Error::too_large(message, "Split it, or use `write_file`."));
        }
        let mut draft = Draft::new(self);
        let path = request.path.as_deref().filter(|path| !path.is_empty());
        if let Some(diff) = &request.diff {
            let patches = diff::parse(diff)?;
            let path = path.filter(|_| patches.len() == 1 || patches[0].target == Target::Unnamed);
            for (index, mut patch) in patches.into_iter().enumerate() {
                patch.target = draft.settle_target(patch.target, path.filter(|_| index == 0))?;
                draft.patch(patch)?;
            }
        } else if let (Some(old), Some(new)) = (&request.old_text, &request.new_text) {
            draft.replace(path.unwrap_or_default(), old, new)?;
        }
        if !draft.files.iter().any(|file| file.differs()) {
            let field = if request.diff.is_some() { "diff" } else { "new_text" };
            return Err(Error::invalid(field, "changes nothing"));
        }
        draft.finish()
    }
}

impl Draft<'_> {
    fn replace(&mut self, path: &str, old: &str, new: &str) -> Result<()> {
        let index = self.open(path, Last::Follow)?;
        let file = &mut self.files[index];
        file.content = Content::New(match file.exists() {
            true => {
                replace::replace(file.editable_bytes()?, old, new, path, &self.workspace.secrets)?
            }
            false if old.is_empty() => new.into(),
            false => {
                return Err(Errno::NOENT)
                    .at(path)
                    .map_err(|it| self.workspace.with_near_name(it, path));
            }
        });
        Ok(())
    }

    /// Decides which file is meant, where the diff alone does not.
    fn settle_target(&self, target: Target, path: Option<&str>) -> Result<Target> {
        let resolve = |name: &str| {
            let place = self.workspace.locate(name, Last::Follow).ok()?;
            place.metadata().is_ok().then_some(place.path)
        };
        let exists = |name: &str| resolve(name).is_some();
        Ok(match (target, path) {
            (Target::Update(name), Some(path))
                if exists(&name) && resolve(&name) != resolve(path) =>
            {
                return Err(bad_path(
                    path,
                    &format!("is not the file that the diff names, {name}"),
                ));
            }
            (Target::Unnamed | Target::Update(_) | Target::Either { .. }, Some(path)) => {
                Target::Update(path.into())
            }
            (Target::Unnamed, None) => {
                return Err(Error::invalid("path", "is needed, since the diff names no file"));
            }
            (Target::Either { old, new }, None) => {
                let below_top = |name: &str| name.split_once('/').map(|(_, rest)| rest.to_owned());
                let shared = below_top(&old).filter(|rest| Some(rest) == below_top(&new).as_ref());
                Target::Update(match (exists(&old), exists(&new)) {
                    (false, true) => new,
                    (false, false) => shared.unwrap_or(new),
                    (true, false) if shared.is_some() || old.ends_with(&format!("/{new}")) => old,
                    (true, _) => {
                        let problem = format!(
                            "names both {old} and {new}: give `path`, or `rename from` and `rename to` lines"
                        );
                        return Err(Error::invalid("diff", problem));
                    }
                })
            }
            (target, _) => target,
        })
    }

    fn patch(&mut self, patch: Patch) -> Result<()> {
        let Patch { target, hunks, executable } = patch;
        let (index, content) = match &target {
            Target::Create(path) => (self.open_vacant(path)?, new_file(&hunks, path)?),
            Target::Update(path) => {
                let index = self.open(path, Last::Follow)?;
                let starts_from_nothing =
                    |hunk: &Hunk| hunk.numbers.is_some_and(|numbers| numbers.old_start == 0);
                match self.files[index].exists() {
                    true => {
                        (index, self.patched(self.files[index].editable_bytes()?, &hunks, path)?)
                    }
                    false if hunks.first().is_some_and(starts_from_nothing) => {
                        (index, new_file(&hunks, path)?)
                    }
                    false => {
                        return Err(Errno::NOENT)
                            .at(path)
                            .map_err(|it| self.workspace.with_near_name(it, path));
                    }
                }
            }
            Target::Delete(path) => return self.delete(path, &hunks),
            Target::Rename { from, to } | Target::Copy { from, to } => {
                let is_rename = matches!(target, Target::Rename { .. });
                let source =
                    self.open_existing(from, if is_rename { Last::Keep } else { Last::Follow })?;
                // Git describes a copy against the file as it was before the diff.
                let file = &self.files[source];
                let before = file.original_bytes().filter(|_| !is_rename);
                let content =
                    self.patched(before.map_or_else(|| file.editable_bytes(), Ok)?, &hunks, from)?;
                let (source_path, attributes) = (file.path.clone(), file.attributes.clone());
                let encoding = file.encoding;
                if is_rename {
                    self.files[source].content = Content::Removed;
                }
                let index = self.open_vacant(to)?;
                if index == source && changes_only_case(from, to) {
                    let problem = format!(
                        "differs from {from} only in letter case: rename it with a command"
                    );
                    return Err(bad_path(to, &problem));
                }
                (self.files[index].attributes, self.files[index].encoding) = (attributes, encoding);
                self.files[index].renamed_from = is_rename.then_some(source_path);
                (index, content)
            }
            Target::Unnamed | Target::Either { .. } => unreachable!("the target has been settled"),
        };
        let file = &mut self.files[index];
        file.content = Content::New(content);
        file.executable = executable.or(file.executable);
        Ok(())
    }

    fn delete(&mut self, path: &str, hunks: &[Hunk]) -> Result<()> {
        let index = self.open_existing(path, Last::Keep)?;
        if !hunks.is_empty() {
            let left = self.patched(self.files[index].editable_bytes()?, hunks, path)?;
            let text = narrow(&left).unwrap_or_default();
            if !text.strip_prefix(BOM.as_bytes()).unwrap_or(&text).trim_ascii().is_empty() {
                let message = format!("{path}: holds more than the lines that the diff deletes");
                return Err(conflict(message, "Read it again, or delete it with no hunk."));
            }
        }
        self.files[index].content = Content::Removed;
        Ok(())
    }

    fn patched(&self, bytes: &[u8], hunks: &[Hunk], path: &str) -> Result<Vec<u8>> {
        if hunks.is_empty() {
            return Ok(bytes.into());
        }
        hunks::apply(bytes, hunks, path, &self.workspace.secrets)
    }

    fn open_existing(&mut self, path: &str, last: Last) -> Result<usize> {
        let index = self.open(path, last)?;
        if self.files[index].exists() { Ok(index) } else { Err(Errno::NOENT).at(path) }
    }

    fn open_vacant(&mut self, path: &str) -> Result<usize> {
        let index = self.open(path, Last::Keep)?;
        if self.files[index].exists() {
            let advice = "Edit the file that is there, or replace it with `write_file`.";
            return Err(conflict(format!("{path}: already exists"), advice));
        }
        Ok(index)
    }
}

fn changes_only_case(from: &str, to: &str) -> bool {
    let (from, to) = (Path::new(from), Path::new(to));
    from != to && (from.file_name() != to.file_name() || same_path(from, to))
}

fn new_file(hunks: &[Hunk], path: &str) -> Result<Vec<u8>> {
    let mut text = String::new();
    for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
        if line.side == Side::Old || (line.side == Side::Both && !line.text.is_empty()) {
            return Err(Error::invalid(
                "diff",
                format!("{path} is new, so each of its lines must begin with +"),
            ));
        }
        text.extend([line.text.as_str(), line.ending]);
    }
    Ok(text.into_bytes())
}
