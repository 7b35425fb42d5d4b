//! What a tracker holds while its workspace is in use: the index, the store and the watcher.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use runward_protocol::{Error, Result};
use runward_workspace::{Dir, Hidden};

use crate::history::{Entry, Selected, Selection, Step};
use crate::index::{Index, Node};
use crate::paths::{Opener, ancestors, join, os_name, split};
use crate::store::Store;
use crate::version::{self, Gap, Version, now_ns};
use crate::watcher::Watcher;

/// The longest that a file's time can lag the clock, where it has fractions of a second.
const CLOCK_TICK: Duration = Duration::from_millis(cfg_select! {
    windows => 16,
    target_os = "macos" => 0,
    _ => 10,
});

/// For each workspace's store.
#[derive(Clone)]
pub struct Limits {
    pub max_bytes: u64,
    pub max_age: Duration,
    /// What may have no copy.
    pub hidden: Arc<Hidden>,
}

pub struct Inventory {
    pub workspace: PathBuf,
    pub limits: Limits,
    pub index: Index,
    pub store: Store,
    pub watcher: Option<Watcher>,
    /// The index is that of a scan, and not just empty.
    pub has_baseline: bool,
    /// The watcher may have missed something.
    pub must_walk: bool,
    /// The store is nearly full.
    pub must_prune: bool,
    /// The ignore rules may have changed in files that are not tracked.
    pub has_stale_rules: bool,
    /// When the last scan began.
    pub scanned_ns: i64,
    /// Paths that the next scan must read, besides those that the watcher names.
    pub suspects: BTreeSet<Vec<u8>>,
    /// What the store does not have yet. It stays here while the disk is full.
    pub unsaved_steps: Vec<Step>,
    unsaved_copies: Vec<Vec<u8>>,
    /// The stored index has rows that this one does not know of.
    is_new_index: bool,
    is_saved: bool,
}

impl Inventory {
    pub fn open(workspace: &Path, store: Store, limits: Limits) -> Self {
        let index = store.load_index();
        Self {
            workspace: workspace.to_owned(),
            limits,
            has_baseline: index.is_some(),
            is_new_index: index.is_none(),
            is_saved: index.is_some(),
            index: index.unwrap_or_default(),
            store,
            watcher: Watcher::new(workspace),
            must_walk: true,
            must_prune: false,
            has_stale_rules: true,
            scanned_ns: now_ns(),
            suspects: BTreeSet::new(),
            unsaved_steps: Vec::new(),
            unsaved_copies: Vec::new(),
        }
    }

    /// Whether a scan would find nothing. It takes two quick system calls.
    pub fn is_quiet(&self) -> bool {
        !self.must_walk
            && self.suspects.is_empty()
            && self.index.linked.is_empty()
            && self.index.uncopied.is_empty()
            && self.watcher.as_ref().is_some_and(Watcher::is_quiet)
    }

    /// The opaque directories in which a change would give no event.
    pub fn unwatched(&self) -> BTreeSet<Vec<u8>> {
        self.watcher.as_ref().map_or_else(|| self.index.opaque.clone(), Watcher::unwatched)
    }

    /// How long a job must wait, so that what it writes where nothing watches is newer than the last scan.
    pub fn time_to_next_tick(&self) -> Duration {
        let elapsed = Duration::from_nanos(now_ns().abs_diff(self.scanned_ns));
        if self.unwatched().is_empty() {
            Duration::ZERO
        } else {
            CLOCK_TICK.saturating_sub(elapsed)
        }
    }

    /// When the change was made, at the latest. A deletion shows only in its directory's time, and so does the rename of
    /// a directory.
    pub fn changed_ns(&self, entry: &Entry) -> i64 {
        let Ok(mut opener) = Opener::new(&self.workspace) else { return i64::MAX };
        let mut on_disk = |path| {
            let (dir, name) = opener.locate(path).ok()?;
            Some(dir.status(&name).ok()?.changed_ns)
        };
        let own = entry.after.filter(Version::is_leaf).map(|version| version.changed_ns);
        let own = own.or_else(|| on_disk(&entry.path[..]));
        let latest = ancestors(&entry.path).filter_map(&mut on_disk).chain(own).max();
        latest.or_else(|| on_disk(b"")).unwrap_or(i64::MAX)
    }

    /// Takes all that is below `path` out of the index, and notes it as deleted.
    pub fn remove_children(&mut self, path: &[u8], found: &mut Vec<Entry>) {
        let children =
            self.index.children(path).map(|(name, node)| (join(path, name), node.version));
        for (path, version) in children.collect::<Vec<_>>() {
            if !version.is_leaf() {
                self.remove_children(&path, found);
            }
            self.index.set(&path, None);
            found.push(Entry { path, before: Some(version), after: None });
        }
        self.watcher.iter_mut().for_each(|watcher| watcher.unwatch(path));
    }

    /// The present files may take half of the store, so that there is always room for a history.
    pub fn room_for_copies(&self) -> u64 {
        (self.limits.max_bytes / 2).saturating_sub(self.index.copied_bytes)
    }

    /// Reads the file that `node` describes, and returns the node with its digest, or with why it has no copy.
    pub fn copy(&mut self, dir: &Dir, path: &[u8], mut node: Node) -> Node {
        node.is_racy = node.version.is_fresh();
        node.version.gap = match version::read(dir, &os_name(split(path).1), &node.version) {
            Ok(bytes) => {
                let digest = *node.version.digest.insert(version::digest(&bytes));
                let replaced = self.index.version(path).filter(|old| old.gap.is_none());
                let fits = node.version.size
                    <= self.room_for_copies() + replaced.map_or(0, |old| old.size);
                self.unsaved_copies.push(path.to_vec());
                (!(fits && self.store.put(digest, &bytes))).then_some(Gap::StoreFull)
            }
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                Some(Gap::Unreadable)
            }
            // Most likely it is being written. Its content is then unknown until a scan finds it at rest.
            Err(_) => {
                self.suspects.insert(path.to_vec());
                Some(Gap::Unreadable)
            }
        };
        node
    }

    /// If the disk is too full for the new copies, it saves the rest. What fails is tried again the next time.
    pub fn save(&mut self) {
        if self.is_saved
            && self.index.unsaved.is_empty()
            && self.unsaved_steps.is_empty()
            && self.unsaved_copies.is_empty()
        {
            return;
        }
        let mut result = self.store.commit(&self.index, self.is_new_index, &self.unsaved_steps);
        let copies = std::mem::take(&mut self.unsaved_copies);
        if result.is_err() && !copies.is_empty() {
            for path in copies {
                let mut node = self.index.get(&path);
                node.iter_mut().for_each(|node| _ = node.version.gap.get_or_insert(Gap::StoreFull));
                self.index.set(&path, node);
            }
            result = self.store.commit(&self.index, self.is_new_index, &self.unsaved_steps);
        }
        if std::mem::replace(&mut self.is_saved, result.is_ok()) != result.is_ok() {
            self.store.set_has_baseline(result.is_ok());
            result.iter().for_each(|()| self.is_new_index = false);
            result
                .as_ref()
                .err()
                .inspect(|error| tracing::warn!(%error, "cannot save a workspace's changes"));
        }
        if result.is_ok() {
            self.index.unsaved.clear();
            self.unsaved_steps.clear();
        }
    }

    pub fn is_saved(&self) -> bool {
        self.is_saved
    }

    pub fn steps(&self, selection: &Selection) -> Result<Vec<Selected>> {
        let mut steps = self.store.steps(selection).map_err(Error::storage)?;
        steps.extend(self.unsaved_steps.iter().cloned());
        Ok(selection.select(steps))
    }
}
