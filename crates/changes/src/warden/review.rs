//! Compares the guarded files with the trusted ones, and takes back what a command may have changed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use runward_guard::git_config::{self, Entry};
use runward_guard::is_workspace_file;
use runward_os::{Durability, create_private_dir, private_file, real_path, replace_file};
use runward_workspace::{FileStatus, FileType};

use super::Scope;
use super::aside::{Batch, Change};
use super::collect::{Collection, REBASE_STEPS, collect};
use super::disk::{Disk, Form};
use super::guarded::{Guarded, Kind};
use super::sites::Sites;
use super::trust::Trust;
use super::writer::Writer;
use crate::redact::Redactor;
use crate::version::Version;

const TRUST_FILE: &str = "trusted";
pub const ASIDE_DIRECTORY: &str = "aside";
/// Each round may follow what the last accepted, as from a config to its include and on to the hooks.
const MAX_ROUNDS: usize = 16;
/// How long git or an installer gets to finish, since it fails if its files go from under it.
const UNLOCKED_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// A writer begins or ends, so nothing may be missed or put off.
    Boundary,
    /// The watcher has news.
    Event,
    /// Reads every guarded file again. A write through a mapping or a hard link gives no event.
    Routine,
}

/// Paths whose present state the owner has just said yes to.
pub struct Approved {
    pub paths: Vec<PathBuf>,
    /// When the question was put, in nanoseconds since the epoch.
    pub asked_ns: i64,
}

/// What a warden holds while its workspace is in use.
pub struct Review {
    directory: PathBuf,
    pub scope: Arc<Scope>,
    pub sites: Sites,
    pub collection: Collection,
    trust: Trust,
    /// Since when a change has waited to be judged.
    pub pending_since: Option<Instant>,
    /// The ones that are not sealed, or that a writer has yet to hear of.
    pub batches: Vec<Batch>,
}

impl Review {
    /// With no `writers`, the files are trusted as they are.
    pub fn open(directory: &Path, scope: Arc<Scope>, writers: &mut [Writer]) -> io::Result<Self> {
        let stored = std::fs::read(directory.join(TRUST_FILE)).ok();
        let stored: Option<Trust> = stored.and_then(|bytes| rmp_serde::from_slice(&bytes).ok());
        let kept =
            std::fs::read_dir(directory.join(ASIDE_DIRECTORY)).into_iter().flatten().flatten();
        let batches: Vec<_> =
            kept.filter_map(|it| Batch::load(&it.path())).filter(|it| !it.is_sealed).collect();
        let has_trust = stored.is_some();
        let trust = stored.unwrap_or_default();
        for writer in &mut *writers {
            writer.batches.extend(batches.iter().map(|batch| batch.id.clone()));
            let own = trust.files.iter().filter(|(_, file)| file.is_own);
            writer.lock(own.map(|(path, file)| (path, &file.kind)), &scope);
        }
        let mut review = Self {
            directory: directory.to_owned(),
            sites: Sites::find(&scope, &mut Disk::new()?),
            scope,
            collection: Collection::default(),
            trust,
            pending_since: Some(Instant::now()),
            batches,
        };
        if !has_trust {
            review.judge(
                &mut Disk::new()?,
                Occasion::Boundary,
                &mut [],
                None,
                &Redactor::default(),
            );
            review.save_trust();
        }
        Ok(review)
    }

    /// Whether a look would find nothing. It takes two quick system calls.
    pub fn is_quiet(&self) -> bool {
        self.pending_since.is_none() && self.sites.is_quiet()
    }

    pub fn look(
        &mut self,
        occasion: Occasion,
        writers: &mut [Writer],
        approved: Option<&Approved>,
        redactor: &Redactor,
    ) {
        let Ok(mut disk) = Disk::new() else { return };
        let news = self.sites.update(&self.scope, &mut disk, occasion == Occasion::Boundary);
        let is_guarded = |path: &PathBuf| {
            self.collection.probes.contains_key(path)
                || self.is_in_tree(path)
                || path.file_name().is_some_and(is_workspace_file)
        };
        if news.must_collect
            || occasion == Occasion::Routine
            || news.paths.iter().any(is_guarded)
            || occasion == Occasion::Boundary && self.has_moved(&mut disk)
        {
            self.pending_since.get_or_insert_with(Instant::now);
        }
        let Some(since) = self.pending_since else { return };
        let is_put_off = occasion != Occasion::Boundary
            && since.elapsed() < UNLOCKED_GRACE
            && writers.iter().any(Writer::needs_grace);
        if !is_put_off {
            self.judge(&mut disk, occasion, writers, approved, redactor);
        }
    }

    /// Whether a new name there may be a hook or a setting.
    fn is_in_tree(&self, path: &Path) -> bool {
        let is_listed = |parent| self.collection.trees.contains(parent);
        path.parent().is_some_and(is_listed)
    }

    fn has_moved(&self, disk: &mut Disk) -> bool {
        self.collection.files.keys().any(|path| {
            let known = self.collection.probes.get(path).copied().flatten();
            let is_fresh = |status: FileStatus| Version::of(&status).is_fresh();
            disk.status(path).ok() != known || known.is_some_and(is_fresh)
        })
    }

    fn judge(
        &mut self,
        disk: &mut Disk,
        occasion: Occasion,
        writers: &mut [Writer],
        approved: Option<&Approved>,
        redactor: &Redactor,
    ) {
        let mut vouched = approved.map(|it| it.paths.clone()).unwrap_or_default();
        let mut has_news = false;
        let may_be_rebasing =
            occasion != Occasion::Boundary && writers.iter().any(Writer::needs_grace);
        self.pending_since = None;
        for _ in 0..MAX_ROUNDS {
            let found = collect(&self.scope, disk, &mut self.sites, &self.trust);
            let paths: BTreeSet<_> =
                found.files.keys().chain(self.trust.files.keys()).cloned().collect();
            let mut is_settled = true;
            for path in paths {
                if may_be_rebasing && path.ends_with(REBASE_STEPS) {
                    self.pending_since = Some(Instant::now());
                    continue;
                }
                let (file, known) = (found.files.get(&path), self.trust.files.get(&path).cloned());
                let kind = file.or(known.as_ref()).map_or(Kind::Setting, |it| it.kind);
                let named_by = file.filter(|_| known.is_none()).and_then(|it| it.named_by.as_ref());
                let is_named_by_owner = named_by.is_some_and(|by| vouched.contains(by));
                let changed_ns = found.probes.get(&path).copied().flatten().map(|it| it.changed_ns);
                let is_owners = match approved {
                    _ if vouched.contains(&path) => true,
                    // A yes to a directory of hooks covers those that were there to be looked at.
                    Some(approved) if is_named_by_owner => changed_ns <= Some(approved.asked_ns),
                    _ => {
                        is_named_by_owner
                            || writers.iter().any(|writer| writer.may_write(&path, kind))
                            || writers.iter().all(|writer| writer.cannot_write(&path))
                    }
                };
                let objection = (!is_owners).then(|| self.objection(disk, &path, file)).flatten();
                let Some(objection) = objection else {
                    if self.trust.accept(&path, file) {
                        (has_news, is_settled) = (true, false);
                        vouched.extend(is_owners.then_some(path));
                    }
                    continue;
                };
                is_settled = false;
                if let Err(error) =
                    self.set_aside(disk, &path, (file, known), objection, (writers, redactor))
                {
                    tracing::warn!(path = %path.display(), %error, "cannot set a guarded file aside");
                }
            }
            self.collection = found;
            if is_settled {
                break;
            }
        }
        if has_news {
            self.save_trust();
        }
    }

    /// `Some` if the path's present state needs the owner's yes, with the entries that do if it is a config.
    fn objection(
        &self,
        disk: &mut Disk,
        path: &Path,
        file: Option<&Guarded>,
    ) -> Option<Vec<Entry>> {
        let Some(file) = file else {
            // Without its settings, an agent may do more than it could with them. Nothing else runs for being gone.
            let known =
                self.trust.files.get(path).filter(|it| it.kind == Kind::Setting && it.is_own)?;
            let is_gone = disk.status(path).is_err() && disk.status(&self.scope.workspace).is_ok();
            return (is_gone && known.content.bytes.is_some()).then(Vec::new);
        };
        if file.kind != Kind::Config {
            let is_known = self.trust.has_file(path, file) || self.is_from_template(path, file);
            return (!is_known).then(Vec::new);
        }
        // Git gives each submodule's config the way to its files.
        let leads_inside = |entry: &Entry| {
            let target = real_path(path.with_file_name(&entry.value));
            entry.key == "core.worktree"
                && target.is_ok_and(|it| it.starts_with(&self.scope.workspace))
        };
        let mut entries =
            git_config::risky_entries(file.content.bytes.as_deref().unwrap_or_default());
        entries.retain(|entry| !self.trust.has_entry(path, file, entry) && !leads_inside(entry));
        (!entries.is_empty()).then_some(entries)
    }

    /// `git init` and `git clone` copy the hooks in the user's `init.templateDir`.
    fn is_from_template(&self, path: &Path, file: &Guarded) -> bool {
        let Some((template, name)) = self.scope.users_template.as_ref().zip(path.file_name())
        else {
            return false;
        };
        file.kind == Kind::Hook
            && matches!(file.content.form, Form::File { .. })
            && !self.scope.reaches(template)
            && std::fs::read(template.join("hooks").join(name))
                .is_ok_and(|bytes| file.content.bytes == Some(bytes))
    }

    fn set_aside(
        &mut self,
        disk: &mut Disk,
        path: &Path,
        (file, known): (Option<&Guarded>, Option<Guarded>),
        entries: Vec<Entry>,
        (writers, redactor): (&mut [Writer], &Redactor),
    ) -> io::Result<()> {
        if self.batches.last().is_none_or(|batch| batch.is_sealed) {
            self.batches.push(Batch::new(&self.directory.join(ASIDE_DIRECTORY)));
        }
        let batch = self.batches.last_mut().expect("there is one by now");
        for writer in writers.iter_mut().filter(|writer| !writer.cannot_write(path)) {
            writer.batches.insert(batch.id.clone());
        }
        match file.map(|file| (file.content.form, file.content.bytes.as_deref())) {
            Some((form, Some(bytes))) if !entries.is_empty() => {
                let parsed = entries.iter().filter(|entry| entry.key != git_config::UNPARSED);
                let text: String =
                    parsed.map(|it| git_config::render(&it.key, &it.value)).collect();
                let _ = batch.add(path, (Change::Append, text.as_bytes()), None, redactor);
                return disk.write(path, form, &git_config::without(bytes, &entries));
            }
            Some((form, bytes)) => {
                let original =
                    matches!(form, Form::File { .. }).then(|| disk.open(path).ok()).flatten();
                let change =
                    bytes.map_or((Change::Unknown, &[][..]), |bytes| (Change::Write(form), bytes));
                match (batch.add(path, change, original, redactor), bytes) {
                    (Ok(()), Some(_)) => disk.remove(path)?,
                    _ => disk.rename_aside(path, &batch.id)?,
                }
            }
            None => _ = batch.add(path, (Change::Remove, &[]), None, redactor),
        }
        let Some((form, Some(bytes))) = known.map(|it| (it.content.form, it.content.bytes)) else {
            self.trust.accept(path, None);
            return Ok(());
        };
        if disk.status(path).is_ok_and(|status| status.file_type() == FileType::Directory) {
            disk.rename_aside(path, &batch.id)?;
        }
        disk.write(path, form, &bytes)
    }

    fn save_trust(&self) {
        let saved =
            rmp_serde::to_vec_named(&self.trust).map_err(io::Error::other).and_then(|bytes| {
                create_private_dir(&self.directory)?;
                replace_file(
                    &self.directory.join(TRUST_FILE),
                    &bytes,
                    private_file(),
                    Durability::Cached,
                )
            });
        if let Err(error) = saved {
            tracing::warn!(%error, "cannot store which guarded files are trusted");
        }
    }
}
