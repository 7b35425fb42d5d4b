//! The guarded files as the owner has them, against which a command's changes are judged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use runward_guard::git_config::{Entry, risky_entries};
use serde::{Deserialize, Serialize};

use super::guarded::{Guarded, Kind};
use crate::version::{Digest, digest};

/// It is stored for a server that starts while jobs run, and holds digests only.
#[derive(Default, Serialize, Deserialize)]
pub struct Trust {
    pub files: BTreeMap<PathBuf, Guarded>,
    /// Each config's risky entries.
    entries: BTreeMap<PathBuf, BTreeSet<Digest>>,
    /// Each name with a content that the owner has had, and each of their risky entries. Git and hook installers often
    /// write the same again, in the same place or in another worktree.
    familiar: BTreeSet<Digest>,
}

impl Trust {
    pub fn has_file(&self, path: &Path, file: &Guarded) -> bool {
        let known = self.files.get(path).map(|known| known.content.fingerprint());
        // A project's settings must not be swapped for laxer ones from elsewhere.
        let may_be_copy = file.kind == Kind::Hook || !file.is_own && known.is_none();
        known == Some(file.content.fingerprint())
            || may_be_copy && self.familiar.contains(&of_file(path, file))
    }

    pub fn has_entry(&self, path: &Path, config: &Guarded, entry: &Entry) -> bool {
        let digest = of_entry(entry);
        self.entries.get(path).is_some_and(|known| known.contains(&digest))
            || !config.is_own && entry.key != "core.worktree" && self.familiar.contains(&digest)
    }

    /// `None` says that the file has gone. Returns whether that is news.
    pub fn accept(&mut self, path: &Path, file: Option<&Guarded>) -> bool {
        let Some(file) = file else {
            self.entries.remove(path);
            return self.files.remove(path).is_some();
        };
        let known = self.files.insert(path.to_owned(), file.clone());
        if file.kind != Kind::Config {
            self.familiar.insert(of_file(path, file));
            return known
                .is_none_or(|known| known.content.fingerprint() != file.content.fingerprint());
        }
        let entries = risky_entries(file.content.bytes.as_deref().unwrap_or_default());
        let digests: BTreeSet<_> = entries.iter().map(of_entry).collect();
        self.familiar.extend(&digests);
        self.entries.insert(path.to_owned(), digests.clone()).unwrap_or_default() != digests
    }
}

/// A link means something else in another directory, so the directory's name counts too.
fn of_file(path: &Path, file: &Guarded) -> Digest {
    let names = path.iter().rev().take(if file.kind == Kind::Hook { 2 } else { 1 });
    let names: Vec<_> = names.map(|name| name.as_encoded_bytes()).collect();
    digest(&[&names.join(&b'/')[..], &file.content.fingerprint().to_le_bytes()].concat())
}

fn of_entry(entry: &Entry) -> Digest {
    digest(format!("{}\0{}", entry.key, entry.value).as_bytes())
}
