//! Finds the directories that hold guarded files, and the paths that `sandbox.hide` covers.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use runward_guard::leads_to_settings;
use runward_workspace::{FileType, guest_bytes, guest_path};

use super::Scope;
use super::disk::Disk;
use crate::watcher::Watcher;

/// Packages ship their authors' settings, and nobody opens one as a project. So only repositories matter in these.
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];
/// These and the installed ones are the first to go unwatched.
const BUILT: [&str; 4] = ["__pycache__", "target", ".cache", ".gradle"];
const MAX_LISTED_ENTRIES: usize = 2_000_000;
/// Git can open no longer path.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Default)]
pub struct Sites {
    /// Each holds a `.git`, a `HEAD`, or the start of a setting's name.
    pub directories: BTreeSet<PathBuf>,
    pub hidden: BTreeSet<PathBuf>,
    /// How often one of those has been found.
    pub hidden_found: u64,
    pub watcher: Option<Watcher>,
    /// The directories for which the watches ran out. They are walked before and after each job.
    unwatched: BTreeSet<PathBuf>,
    /// Some generated directories are not looked at, so a repository there is found only through git's index.
    pub has_blind_spots: bool,
}

/// What has happened since the last look.
#[derive(Default)]
pub struct News {
    /// A site has come, or anything may have changed.
    pub must_collect: bool,
    pub paths: Vec<PathBuf>,
}

pub fn is_generated(scope: &Scope, path: &Path) -> bool {
    is_installed(scope, path) || lies_in(scope, path, &BUILT)
}

pub fn is_installed(scope: &Scope, path: &Path) -> bool {
    lies_in(scope, path, &INSTALLED)
}

fn lies_in(scope: &Scope, path: &Path, names: &[&str]) -> bool {
    let inside = path.strip_prefix(&scope.workspace).unwrap_or(Path::new(""));
    inside.iter().any(|name| names.iter().any(|known| name == *known))
}

fn marks_site(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
        || name.eq_ignore_ascii_case("HEAD")
        || leads_to_settings(name)
}

impl Sites {
    pub fn find(scope: &Scope, disk: &mut Disk) -> Self {
        let watcher = Watcher::new(&scope.workspace);
        let mut sites = Self { watcher, ..Self::default() };
        sites.walk_everything(scope, disk);
        sites
    }

    /// Whether [`Self::update`] would find nothing.
    pub fn is_quiet(&self) -> bool {
        self.unwatched.is_empty() && self.watcher.as_ref().is_some_and(Watcher::is_quiet)
    }

    /// Without `is_thorough`, it leaves out what has no watch.
    pub fn update(&mut self, scope: &Scope, disk: &mut Disk, is_thorough: bool) -> News {
        let suspects = self.watcher.as_mut().map(Watcher::drain).unwrap_or_default();
        let known = self.directories.len();
        if suspects.is_everything {
            self.walk_everything(scope, disk);
            return News { must_collect: true, paths: Vec::new() };
        }
        let paths: Vec<_> = suspects.paths.iter().map(|it| guest_path(it).into_owned()).collect();
        let mut unread = VecDeque::new();
        for path in &paths {
            let file_type = disk.status(path).map(|status| status.file_type());
            match file_type {
                Ok(file_type) => self.note(scope, path, file_type, &mut unread),
                Err(_) => _ = self.hidden.remove(path),
            }
        }
        if is_thorough {
            unread.extend(std::mem::take(&mut self.unwatched));
        }
        self.walk(scope, disk, unread);
        let is_blind = self.watcher.is_none() || !self.unwatched.is_empty();
        News { must_collect: self.directories.len() > known || is_blind, paths }
    }

    fn walk_everything(&mut self, scope: &Scope, disk: &mut Disk) {
        (self.unwatched, self.hidden, self.has_blind_spots) = Default::default();
        self.directories.extend(scope.roots().map(Path::to_owned));
        self.walk(scope, disk, scope.roots().map(Path::to_owned).collect());
    }

    /// Goes level by level, so that the watches go to the directories that matter most.
    fn walk(&mut self, scope: &Scope, disk: &mut Disk, mut unread: VecDeque<PathBuf>) {
        let (mut generated, mut listed, mut walked) = (VecDeque::new(), 0, BTreeSet::new());
        while let Some(path) = unread.pop_front().or_else(|| generated.pop_front()) {
            let Some(dir) = disk.list(&path).ok().filter(|_| walked.insert(path.clone())) else {
                continue;
            };
            let is_watched =
                self.watcher.as_mut().is_some_and(|it| it.watch_names(&dir, &guest_bytes(&path)));
            let may_be_skipped = is_generated(scope, &path) && scope.hidden.is_empty();
            if listed > MAX_LISTED_ENTRIES || !is_watched && may_be_skipped {
                self.has_blind_spots = true;
                continue;
            } else if !is_watched && !path.ancestors().any(|above| self.unwatched.contains(above)) {
                self.unwatched.insert(path.clone());
            }
            let mut below = VecDeque::new();
            for entry in dir.entries().into_iter().flatten().map_while(Result::ok) {
                listed += 1;
                let is_plain = entry.file_type != FileType::Directory && !marks_site(&entry.name);
                if !is_plain || !scope.hidden.is_empty() {
                    self.note(scope, &path.join(entry.name), entry.file_type, &mut below);
                }
            }
            for path in below {
                if is_generated(scope, &path) {
                    generated.push_back(path)
                } else {
                    unread.push_back(path)
                }
            }
        }
    }

    fn note(
        &mut self,
        scope: &Scope,
        path: &Path,
        file_type: FileType,
        unread: &mut VecDeque<PathBuf>,
    ) {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return };
        if marks_site(name) && !(leads_to_settings(name) && is_installed(scope, parent)) {
            self.directories.insert(parent.to_owned());
        }
        let is_directory = file_type == FileType::Directory;
        let inside = path.strip_prefix(&scope.workspace);
        if inside.is_ok_and(|it| scope.hidden.covers(it, is_directory)) {
            self.hidden.insert(path.to_owned());
            self.hidden_found += 1;
        } else if is_directory
            && path.as_os_str().len() < MAX_PATH_BYTES
            && !holds_history(scope, path)
        {
            unread.push_back(path.to_owned());
        }
    }
}

/// Whether it is one of git's own large directories. In a git directory, only others of that kind are of interest.
fn holds_history(scope: &Scope, path: &Path) -> bool {
    let is_in_git_dir = match path.strip_prefix(&scope.workspace) {
        Ok(inside) => inside.parent().is_some_and(|above| above.iter().any(|name| name == ".git")),
        Err(_) => true,
    };
    is_in_git_dir
        && ["objects", "refs", "logs", "lfs", "rr-cache"].iter().any(|it| path.ends_with(it))
}
