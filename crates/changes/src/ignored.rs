//! Which directories are left untracked, and noticing that a job has changed something in one.

use std::collections::{HashMap, VecDeque};

use runward_workspace::gitignore::{self, Gitignore};
use runward_workspace::{Dir, FileType, OpenOptions, guest_bytes, guest_path};

use crate::index::Index;
use crate::paths::{Opener, ancestors, join, os_name, split};
use crate::version::Kind;

pub const RULES_FILE: &[u8] = b".gitignore";
/// Ignored even in a project that has no rules yet.
const GENERATED_NAMES: [&[u8]; 2] = [b"node_modules", b"__pycache__"];
/// What Cargo and Python put in the directories that they generate.
const GENERATED_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// Without a watcher, this many of an ignored directory's entries are looked at after each job, from the top down.
const MAX_POLLED_ENTRIES: usize = 20_000;

/// The ignore rules as one scan finds them. Each file is read when it is first needed, which in most scans is never.
#[derive(Default)]
pub struct Rules(HashMap<Vec<u8>, Vec<Gitignore>>);

impl Rules {
    /// A repository is the user's own work wherever it is, so it is never ignored.
    pub fn ignore_directory(
        &mut self,
        index: &Index,
        opener: &mut Opener,
        path: &[u8],
        dir: &Dir,
    ) -> bool {
        let holds = |name: &str| dir.status(name.as_ref()).is_ok();
        let is_ignored = GENERATED_NAMES.contains(&split(path).1)
            || self.ignore(index, opener, path, true)
            || GENERATED_MARKERS.into_iter().any(holds);
        is_ignored && !holds(".git")
    }

    pub fn ignore(
        &mut self,
        index: &Index,
        opener: &mut Opener,
        path: &[u8],
        is_dir: bool,
    ) -> bool {
        let mut levels = Vec::new();
        for directory in ancestors(path).chain([&b""[..]]) {
            let kind = |name: &[u8]| index.version(&join(directory, name)).map(|it| it.kind);
            let is_repository = kind(b".git").is_some();
            if !self.0.contains_key(directory) {
                let files = [
                    (kind(RULES_FILE) == Some(Kind::File)).then_some(RULES_FILE),
                    is_repository.then_some(b".git/info/exclude"),
                ];
                let rules = files.into_iter().flatten().map(|name| read(opener, directory, name));
                self.0.insert(directory.to_vec(), rules.collect());
            }
            levels.push(directory);
            // The rules of an outer repository do not reach into an inner one.
            if is_repository {
                break;
            }
        }
        let rules = levels.into_iter().flat_map(|directory| &self.0[directory]);
        gitignore::is_ignored(rules, &guest_path(path), is_dir)
    }

    /// Call it when the rules of `directory` have changed.
    pub fn forget(&mut self, directory: &[u8]) {
        self.0.remove(directory);
    }
}

fn read(opener: &mut Opener, directory: &[u8], name: &[u8]) -> Gitignore {
    let path = join(directory, name);
    let file = opener.locate(&path).ok().and_then(|(dir, name)| {
        dir.status(&name).ok().filter(|status| status.file_type() == FileType::RegularFile)?;
        dir.open(&name, &OpenOptions::default()).ok()
    });
    gitignore::read(&guest_path(directory), file)
}

/// Whether anything at or below `top` has changed after `since_ns`.
pub fn has_changed(opener: &mut Opener, top: &[u8], since_ns: i64) -> bool {
    let (mut unread, mut seen) = (VecDeque::from([top.to_vec()]), 0);
    let is_newer = |dir: &Dir, name: &[u8]| {
        dir.status(&os_name(name)).is_ok_and(|status| status.changed_ns > since_ns)
    };
    while let Some(path) = unread.pop_front() {
        let Ok(dir) = opener.locate(&path).and_then(|(dir, name)| dir.enter_to_list(&name)) else {
            continue;
        };
        if path == top && is_newer(&dir, b".") {
            return true;
        }
        for entry in dir.entries().into_iter().flatten().map_while(Result::ok) {
            let name = guest_bytes(&entry.name);
            seen += 1;
            if is_newer(&dir, &name) || seen > MAX_POLLED_ENTRIES {
                return seen <= MAX_POLLED_ENTRIES;
            }
            unread.extend((entry.file_type == FileType::Directory).then(|| join(&path, &name)));
        }
    }
    false
}
