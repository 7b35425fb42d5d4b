//! Reads every guarded file, following the pointers, links and settings that git and the editors would.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use runward_guard::git_config::{Entry, risky_entries};
use runward_guard::{HOOK_NAMES, SETTINGS, is_hook_name, is_workspace_file};
use runward_workspace::{FileStatus, FileType, guest_bytes, guest_path};

use super::disk::{ASIDE_MARK, Disk, Form};
use super::guarded::{Guarded, Kind};
use super::sites::{Sites, is_generated, is_installed};
use super::trust::Trust;
use super::{Scope, git_index};

pub const REBASE_STEPS: &str = "rebase-merge/git-rebase-todo";
const MAX_LINKS: usize = 40;
const MAX_INCLUDE_DEPTH: usize = 10;
/// Of one directory of hooks or settings. A plugin's dependencies can be many more.
const MAX_TREE_FILES: usize = 2000;
const MAX_INDEX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Collection {
    pub files: BTreeMap<PathBuf, Guarded>,
    /// Every path that was looked at, and what was there.
    pub probes: BTreeMap<PathBuf, Option<FileStatus>>,
    /// The directories in which every file is guarded.
    pub trees: BTreeSet<PathBuf>,
    /// The workspace's own guarded files and directories that exist, which the sandbox can lock.
    pub lockable: BTreeMap<PathBuf, Kind>,
}

/// What the files that are being read are part of.
#[derive(Clone)]
struct Origin {
    kind: Kind,
    is_own: bool,
    named_by: Option<PathBuf>,
}

struct Collector<'a> {
    scope: &'a Scope,
    disk: &'a mut Disk,
    sites: &'a mut Sites,
    trust: &'a Trust,
    found: Collection,
    watched: BTreeSet<PathBuf>,
    unvisited: Vec<PathBuf>,
}

/// Only what `trust` accepts is followed, or a command could have any of the owner's files taken for its hooks.
pub fn collect(scope: &Scope, disk: &mut Disk, sites: &mut Sites, trust: &Trust) -> Collection {
    // The workspace comes first, so that its own files are known as such.
    let mut unvisited: Vec<_> = std::mem::take(&mut sites.directories).into_iter().rev().collect();
    unvisited.push(scope.workspace.clone());
    let (found, watched) = Default::default();
    let mut collector = Collector { scope, disk, sites, trust, found, watched, unvisited };
    let mut visited = BTreeSet::new();
    while let Some(site) = collector.unvisited.pop() {
        if visited.insert(site.clone()) && collector.visit(&site) {
            collector.sites.directories.insert(site);
        }
    }
    collector.found
}

impl Collector<'_> {
    /// Says whether the directory is still worth a look.
    fn visit(&mut self, site: &Path) -> bool {
        let is_own = site == self.scope.workspace;
        let origin = |kind| Origin { kind, is_own, named_by: None };
        let mut is_site = false;
        if !is_installed(self.scope, site) && site.starts_with(&self.scope.workspace) {
            for setting in SETTINGS {
                let first = site.join(setting.split('/').next().unwrap_or(setting));
                if self.probe(&first).is_some() {
                    is_site = true;
                    self.guard(&site.join(setting), &origin(Kind::Setting));
                }
            }
            let listed = self.disk.list(site);
            let entries = listed.iter().flat_map(|it| it.entries()).flatten().map_while(Result::ok);
            for entry in entries.filter(|it| is_workspace_file(&it.name)).take(MAX_TREE_FILES) {
                is_site = true;
                self.guard(&site.join(entry.name), &origin(Kind::Setting));
            }
        }
        if self.probe(&site.join(".git")).is_some() {
            is_site = true;
            if let Some(git_dir) = self.git_dir_of(site, &origin(Kind::Pointer)) {
                self.repository(&git_dir, site, is_own);
            }
        }
        if self.probe(&site.join("HEAD")).is_some() {
            is_site = true;
            let mut has = |name| self.probe(&site.join(name)).is_some();
            if has("commondir") || has("objects") && has("refs") {
                if is_own {
                    // With a damaged `.git`, git would take the workspace itself for the repository.
                    self.take(&site.join("HEAD"), &origin(Kind::Pointer));
                } else {
                    self.repository(site, site, false);
                }
            }
        }
        is_site
    }

    /// A `.git` that leads out of our reach is guarded itself, since commands may be able to write there.
    fn git_dir_of(&mut self, work_tree: &Path, origin: &Origin) -> Option<PathBuf> {
        let dot_git = self.resolve(&work_tree.join(".git"), &mut origin.clone())?;
        if self.probe(&dot_git)?.file_type() == FileType::Directory {
            return Some(dot_git);
        }
        let target = self.pointer(&dot_git, "gitdir: ", work_tree, origin);
        if target.is_none() {
            self.take(&dot_git, origin);
        }
        target
    }

    /// The path in a one-line file, if that is within our reach.
    fn pointer(
        &mut self,
        file: &Path,
        prefix: &str,
        base: &Path,
        origin: &Origin,
    ) -> Option<PathBuf> {
        let status = self.probe(file)?;
        let bytes = self.disk.read(file, &status).bytes?;
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'))?;
        let target = text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']);
        self.resolve(&base.join(target), &mut origin.clone())
    }

    /// `work_tree` is where hooks run, which for a bare repository is the git directory.
    fn repository(&mut self, git_dir: &Path, work_tree: &Path, is_own: bool) {
        let origin = |kind| Origin { kind, is_own, named_by: None };
        let (file, mut common_dir) = (git_dir.join("commondir"), git_dir.to_owned());
        if self.probe(&file).is_some() {
            let target = self.pointer(&file, "", git_dir, &origin(Kind::Pointer));
            if target.as_ref().is_none_or(|it| git_dir.parent() != Some(&it.join("worktrees"))) {
                self.take(&file, &origin(Kind::Pointer));
            }
            common_dir = target.unwrap_or(common_dir);
        }
        for config in [common_dir.join("config"), git_dir.join("config.worktree")] {
            self.config(&config, work_tree, origin(Kind::Config), 0);
        }
        self.guard(&common_dir.join("hooks"), &origin(Kind::Hook));
        if let Some(path) = &self.scope.users_hooks_path {
            self.hooks_path(path, work_tree, &origin(Kind::Hook));
        }
        self.rebase_steps(git_dir);
        if self.sites.has_blind_spots && git_dir != work_tree {
            self.find_in_index(git_dir, work_tree);
        }
    }

    /// `git rebase --continue` runs the `exec` lines that are left. Git rewrites the list, so it is never locked.
    fn rebase_steps(&mut self, git_dir: &Path) {
        let origin = Origin { kind: Kind::Pointer, is_own: false, named_by: None };
        let Some(path) = self.resolve(&git_dir.join(REBASE_STEPS), &mut origin.clone()) else {
            return;
        };
        let Some(status) = self.probe(&path) else { return };
        let runs = |line: &[u8]| {
            matches!(line.trim_ascii().split(u8::is_ascii_whitespace).next(), Some(b"exec" | b"x"))
        };
        let bytes = self.disk.read(&path, &status).bytes;
        if bytes.is_none_or(|bytes| bytes.split(|byte| *byte == b'\n').any(runs)) {
            self.take(&path, &origin);
        }
    }

    fn config(&mut self, path: &Path, work_tree: &Path, mut origin: Origin, depth: usize) {
        let Some(path) = self.resolve(path, &mut origin) else { return };
        self.take(&path, &origin);
        let Some(file) = self.found.files.get(&path).filter(|_| depth < MAX_INCLUDE_DEPTH) else {
            return;
        };
        let is_trusted = |entry: &Entry| match file.kind {
            Kind::Config => self.trust.has_entry(&path, file, entry),
            _ => self.trust.has_file(&path, file),
        };
        let mut entries = risky_entries(file.content.bytes.as_deref().unwrap_or_default());
        entries.retain(is_trusted);
        let named = |kind| Origin { kind, named_by: Some(path.clone()), is_own: origin.is_own };
        for Entry { key, value, .. } in entries {
            if key == "core.hookspath" {
                self.hooks_path(&self.scope.expand(&value), work_tree, &named(Kind::Hook));
            } else if key.starts_with("include") && key.ends_with(".path") {
                let included = path.with_file_name("").join(self.scope.expand(&value));
                self.config(&included, work_tree, named(Kind::Pointer), depth + 1);
            }
        }
    }

    fn hooks_path(&mut self, path: &Path, work_tree: &Path, origin: &Origin) {
        let mut origin = origin.clone();
        let Some(mut directory) = self.resolve(&work_tree.join(path), &mut origin) else { return };
        // Husky's hooks only call the files of the same names beside their directory.
        if directory.ends_with("_") {
            directory.pop();
        }
        if work_tree.starts_with(&directory) {
            for (base, name) in [&directory, &directory.join("_")]
                .into_iter()
                .flat_map(|it| HOOK_NAMES.map(|name| (it, name)))
            {
                self.guard(&base.join(name), &origin);
            }
        } else {
            self.guard(&directory, &origin);
        }
    }

    /// The owner's `git status` goes into each repository that the index names.
    fn find_in_index(&mut self, git_dir: &Path, work_tree: &Path) {
        let listed =
            self.disk.list(git_dir).and_then(|dir| dir.entries()?.collect::<io::Result<Vec<_>>>());
        let names = listed.into_iter().flatten().map(|entry| entry.name);
        let shared = names.filter(|name| name.as_encoded_bytes().starts_with(b"sharedindex."));
        for index in shared.chain(["index".into()]).map(|name| git_dir.join(name)) {
            let mut bytes = Vec::new();
            if self.probe(&index).is_some_and(|status| status.file_type() == FileType::RegularFile)
            {
                let _ = self
                    .disk
                    .open(&index)
                    .and_then(|it| it.take(MAX_INDEX_BYTES).read_to_end(&mut bytes));
            }
            let paths =
                git_index::paths(&bytes).into_iter().map(|it| work_tree.join(guest_path(&it)));
            let unseen = paths.filter(|path| is_generated(self.scope, path));
            let is_plain = |path: &PathBuf| path.components().all(|it| it != Component::ParentDir);
            for path in unseen.filter(is_plain) {
                if self.probe(&path).is_some_and(|status| status.file_type() == FileType::Directory)
                {
                    self.unvisited.push(path);
                }
            }
        }
    }

    /// Takes a file, or all the files in a directory.
    fn guard(&mut self, path: &Path, origin: &Origin) {
        let (mut unread, mut taken) = (vec![(path.to_owned(), origin.clone())], BTreeSet::new());
        while let Some((path, mut origin)) = unread.pop().filter(|_| taken.len() < MAX_TREE_FILES) {
            let Some(path) = self.resolve(&path, &mut origin) else { continue };
            let Some(status) = self.probe(&path).filter(|_| taken.insert(path.clone())) else {
                continue;
            };
            if status.file_type() != FileType::Directory {
                self.take(&path, &origin);
            } else if !self.scope.workspace.starts_with(&path) {
                self.note_lockable(&path, &origin);
                self.found.trees.insert(path.clone());
                self.disk.unlock(&path);
                self.watch(&path);
                let listed = self
                    .disk
                    .list(&path)
                    .and_then(|it| it.entries()?.collect::<io::Result<Vec<_>>>());
                let mut entries = listed.unwrap_or_default();
                entries.retain(|it| {
                    let is_aside = it.name.to_string_lossy().contains(ASIDE_MARK);
                    is_hook_name(&it.name) && !is_aside && it.name != "node_modules"
                });
                // The last are read first, so that a flood of other files cannot hide a hook.
                entries.sort_by_key(|it| {
                    (
                        it.file_type != FileType::Directory,
                        HOOK_NAMES.iter().any(|name| it.name == *name),
                    )
                });
                unread.extend(entries.into_iter().map(|it| (path.join(it.name), origin.clone())));
            }
        }
    }

    /// `path` has no link before its last name.
    fn take(&mut self, path: &Path, origin: &Origin) {
        let status = self.probe(path).filter(|it| it.file_type() != FileType::Directory);
        if let (Some(status), false) = (status, self.found.files.contains_key(path)) {
            let Origin { mut kind, is_own, named_by } = origin.clone();
            let content = self.disk.read(path, &status);
            if kind == Kind::Config && !matches!(content.form, Form::File { .. }) {
                kind = Kind::Pointer;
            }
            self.note_lockable(path, &Origin { kind, ..origin.clone() });
            self.found.files.insert(path.to_owned(), Guarded { kind, content, is_own, named_by });
        }
    }

    fn note_lockable(&mut self, path: &Path, origin: &Origin) {
        if origin.is_own && !path.ancestors().any(|above| self.found.lockable.contains_key(above)) {
            self.found.lockable.insert(path.to_owned(), origin.kind);
        }
    }

    /// Where `path` leads, if that is within our reach. Each link on the way is guarded too.
    fn resolve(&mut self, path: &Path, origin: &mut Origin) -> Option<PathBuf> {
        let names = |path: &Path| path.iter().rev().map(PathBuf::from).collect::<Vec<_>>();
        let (mut pending, mut reached, mut links) = (names(path), PathBuf::new(), 0);
        while let Some(name) = pending.pop() {
            match name.components().next() {
                Some(Component::ParentDir) => _ = reached.pop(),
                Some(Component::CurDir) | None => {}
                Some(_) => reached.push(name),
            }
            let target = if !self.scope.reaches(&reached) {
                reached.read_link().ok()
            } else if self.probe(&reached).is_some_and(|it| it.file_type() == FileType::Symlink) {
                self.take(&reached, origin);
                let link = self
                    .found
                    .files
                    .get(&reached)
                    .filter(|it| self.trust.has_file(&reached, it))?;
                origin.named_by = Some(reached.clone());
                Some(guest_path(link.content.bytes.as_deref()?).into_owned())
            } else {
                None
            };
            if let Some(target) = target {
                links = Some(links + 1).filter(|links| *links <= MAX_LINKS)?;
                reached.pop();
                pending.extend(names(&target));
            }
        }
        self.scope.reaches(&reached).then_some(reached)
    }

    fn probe(&mut self, path: &Path) -> Option<FileStatus> {
        if let Some(known) = self.found.probes.get(path) {
            return *known;
        }
        let parent = path.parent().filter(|parent| self.scope.reaches(parent));
        // The watch comes first, so that a change after the look is not missed.
        parent.inspect(|parent| self.watch(parent));
        let mut status = self.disk.status(path);
        if let (Err(error), Some(parent)) = (&status, parent)
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            self.disk.unlock(parent);
            status = self.disk.status(path);
        }
        *self.found.probes.entry(path.to_owned()).or_insert(status.ok())
    }

    fn watch(&mut self, directory: &Path) {
        if let Some(watcher) = &mut self.sites.watcher
            && self.watched.insert(directory.to_owned())
            && let Ok(dir) = self.disk.list(directory)
        {
            watcher.watch(&dir, &guest_bytes(directory));
        }
    }
}
