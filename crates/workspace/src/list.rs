//! `list_files`: one directory, or what a glob finds below it.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use runward_protocol::limits::MAX_PATTERN_BYTES;
use runward_protocol::{Error, FileEntry, FileList, ListFiles, Result};

use crate::failure::AtPath;
use crate::gitignore::{self, Gitignore};
use crate::near_name::as_typed;
use crate::paths::begins_with;
use crate::platform::{Dir, IGNORES_CASE};
use crate::root::{Edge, Last, is_anchored};
use crate::workspace::open_regular;
use crate::{DirEntry, FileType, Workspace, guest_text};

const MAX_ENTRIES: usize = 2000;
const MAX_VISITED: usize = 1_000_000;
const MAX_DEPTH: usize = 128;
const MAX_GLOB_GROUPS: usize = 32;

impl Workspace {
    pub fn list_files(&self, request: &ListFiles) -> Result<FileList> {
        let path = request.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".");
        let place = self.locate(path, Last::Follow)?;
        let dir = place.enter_to_list().at(path).map_err(|it| self.with_near_name(it, path))?;
        let glob = request.glob.as_deref().filter(|glob| !glob.is_empty());
        let mut search = Search {
            workspace: self,
            top: &place.path,
            glob: glob.map(Glob::parse).transpose()?,
            ignores: Vec::new(),
            visited: 0,
            list: FileList::default(),
        };
        if search.glob.is_some() && !place.path.has_root() {
            search.ignores.extend(
                place.path.ancestors().skip(1).map(|dir| self.ignore_file(dir, ".gitignore")),
            );
            search.ignores.push(self.ignore_file(Path::new(""), ".git/info/exclude"));
            search.ignores.reverse();
        }
        search.visit(&dir, Path::new("")).at(path)?;
        search.list.entries.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(search.list)
    }

    fn ignore_file(&self, dir: &Path, name: &str) -> Gitignore {
        let place = self.root.walk(&dir.join(name), Last::Keep, Edge::Refuse).ok();
        gitignore::read(dir, place.and_then(|place| open_regular(&place, name).ok()))
    }
}

struct Glob {
    matcher: GlobSet,
    /// The directories that it names before any wildcard.
    fixed: PathBuf,
    depth: usize,
}

impl Glob {
    fn parse(glob: &str) -> Result<Self> {
        let glob = as_typed(&guest_text(glob));
        let glob = glob.trim_start_matches("./");
        if glob.len() > MAX_PATTERN_BYTES || glob.matches('{').count() > MAX_GLOB_GROUPS {
            let problem = format!("is over {MAX_PATTERN_BYTES} bytes or {MAX_GLOB_GROUPS} groups");
            return Err(Error::invalid("glob", problem));
        }
        if is_anchored(glob.as_ref()) || glob.split('/').any(|part| part == "..") {
            return Err(Error::invalid("glob", "is relative to `path`, and cannot lead above it"));
        }
        let build = |glob: &str| {
            let mut builder = GlobBuilder::new(glob);
            builder
                .literal_separator(true)
                .empty_alternates(true)
                .case_insensitive(IGNORES_CASE)
                .build()
        };
        // Web frameworks have directories such as `[id]`, so brackets also stand for themselves.
        let literal: String = glob
            .chars()
            .map(|it| if matches!(it, '[' | ']') { format!("[{it}]") } else { it.into() })
            .collect();
        let built = match (build(glob), build(&literal)) {
            (Err(error), _) if !glob.contains(']') => Err(error),
            (Err(error), Err(_)) => Err(error),
            (one, other) => GlobSet::new([one, other].into_iter().flatten()),
        };
        Ok(Self {
            matcher: built.map_err(|error| Error::invalid("glob", error.kind()))?,
            fixed: glob
                .split('/')
                .take_while(|part| !part.contains(['*', '?', '[', '{', '\\']))
                .collect(),
            depth: if glob.contains("**") {
                MAX_DEPTH
            } else {
                glob.split('/').count().min(MAX_DEPTH)
            },
        })
    }

    fn may_match_below(&self, dir: &Path) -> bool {
        dir.components().count() < self.depth
            && (begins_with(dir, &self.fixed) || begins_with(&self.fixed, dir))
    }
}

struct Search<'a> {
    workspace: &'a Workspace,
    top: &'a Path,
    glob: Option<Glob>,
    /// The innermost, which decides first, is last.
    ignores: Vec<Gitignore>,
    visited: usize,
    list: FileList,
}

impl Search<'_> {
    fn visit(&mut self, dir: &Dir, below_top: &Path) -> io::Result<()> {
        let mut children: Vec<_> =
            dir.entries()?.take(MAX_VISITED + 1 - self.visited).collect::<io::Result<_>>()?;
        self.visited += children.len();
        children.sort_by(|left, right| left.name.cmp(&right.name));
        let outer_ignores = self.ignores.len();
        if self.glob.is_some() && children.iter().any(|child| child.name == ".gitignore") {
            self.ignores.push(self.workspace.ignore_file(&self.top.join(below_top), ".gitignore"));
        }
        for DirEntry { name, file_type } in children {
            let (path, is_dir) = (below_top.join(&name), file_type == FileType::Directory);
            let (matches, descends) = self.glob.as_ref().map_or((true, false), |glob| {
                let typed = PathBuf::from(as_typed(&path.to_string_lossy()));
                (glob.matcher.is_match(&typed), is_dir && glob.may_match_below(&typed))
            });
            let is_hidden = self.workspace.root.hides(&self.top.join(&path));
            if !(matches || descends) || is_hidden || self.is_ignored(&name, &path, is_dir) {
                continue;
            }
            if matches {
                self.add(&path, is_dir);
            }
            if self.list.truncated {
                break;
            }
            // A directory that cannot be read, or has just gone, holds nothing to list.
            if descends && let Ok(child) = dir.enter_to_list(&name) {
                let _ = self.visit(&child, &path);
            }
        }
        self.ignores.truncate(outer_ignores);
        self.list.truncated |= self.visited > MAX_VISITED;
        Ok(())
    }

    fn is_ignored(&self, name: &OsStr, path: &Path, is_dir: bool) -> bool {
        (self.glob.is_some() && name == ".git")
            || gitignore::is_ignored(self.ignores.iter().rev(), &self.top.join(path), is_dir)
    }

    /// A link is described by its target, if that is inside the workspace.
    fn add(&mut self, path: &Path, is_dir: bool) {
        if self.list.entries.len() == MAX_ENTRIES {
            self.list.truncated = true;
            return;
        }
        let place = self.workspace.root.walk(&self.top.join(path), Last::Follow, Edge::Refuse);
        let found = place.and_then(|place| place.metadata()).ok();
        self.list.entries.push(FileEntry {
            name: self.workspace.secrets.mask(&guest_text(path)).into(),
            is_dir: found.as_ref().map_or(is_dir, |found| found.is_dir()),
            size: found.filter(|found| found.is_file()).map_or(0, |found| found.len()),
        });
    }
}
