//! The work that no scan waits for: copying, setting watches and pruning.

use crate::inventory::Inventory;
use crate::paths::{Opener, parent};
use crate::version::{Gap, Version, now_ms};

/// One batch of copies is one transaction, for which the workspace's jobs may have to wait.
const BATCH_BYTES: u64 = 16 << 20;
const BATCH_FILES: usize = 2048;

impl Inventory {
    pub fn has_chores(&self) -> bool {
        self.must_prune
            || !self.index.uncopied.is_empty()
            || self.watcher.as_ref().is_some_and(|it| it.has_watches_to_set())
    }

    /// Does a bounded part of the chores.
    pub fn do_some_chores(&mut self) {
        if std::mem::take(&mut self.must_prune) {
            return self.prune();
        }
        let Ok(mut opener) = Opener::new(&self.workspace) else {
            // The next scan finds the workspace gone, or begins again with another watcher.
            self.index.uncopied.clear();
            (self.watcher, self.must_walk) = (None, true);
            return;
        };
        if self.index.uncopied.is_empty() {
            return self
                .watcher
                .iter_mut()
                .for_each(|watcher| watcher.set_some_watches(&mut opener));
        }
        let mut bytes = 0;
        for _ in 0..BATCH_FILES {
            let Some((_, path)) = self.index.uncopied.pop_first() else { break };
            let Some(mut node) = self.index.get(&path) else { continue };
            match opener.directory(parent(&path)) {
                _ if node.version.size > self.room_for_copies() => {
                    node.version.gap = Some(Gap::StoreFull)
                }
                Ok(dir) => node = self.copy(&dir, &path, node),
                Err(_) => node.version.gap = Some(Gap::Unreadable),
            }
            // A file that has changed or gone since the scan stays as one that had not been copied yet.
            if node.version.gap == Some(Gap::Unreadable) && self.has_moved_on(&mut opener, &path) {
                continue;
            }
            self.index.set(&path, Some(node));
            bytes += node.version.size;
            if bytes > BATCH_BYTES {
                break;
            }
        }
        self.save();
    }

    fn has_moved_on(&self, opener: &mut Opener, path: &[u8]) -> bool {
        let status = opener.locate(path).and_then(|(dir, name)| dir.status(&name)).ok();
        let now = status.map(|status| Version::of(&status));
        !now.zip(self.index.version(path)).is_some_and(|(now, known)| now.has_status_of(&known))
    }

    /// Whether the history should make room for what comes next.
    pub fn is_nearly_full(&self) -> bool {
        self.store.is_on_disk() && self.store.used_bytes() > self.limits.max_bytes / 4 * 3
    }

    /// Forgets the steps that are too old or take too much room, and removes the copies that nothing needs.
    pub fn prune(&mut self) {
        // The store decides what is needed from its own rows.
        if !self.is_saved() && !self.unsaved_steps.is_empty() {
            return;
        }
        let mut prune = || -> rusqlite::Result<()> {
            let age_ms = self.limits.max_age.as_millis() as u64;
            let cutoff_ms = now_ms().saturating_sub(age_ms);
            if self.store.forget_steps_before(cutoff_ms)?
                | std::mem::take(&mut self.index.has_dropped_copies)
            {
                self.store.collect_garbage()?;
            }
            while self.is_nearly_full() && self.store.forget_oldest_steps()? {
                self.store.collect_garbage()?;
            }
            Ok(())
        };
        if let Err(error) = prune() {
            tracing::warn!(%error, "cannot prune a workspace's changes");
        }
        self.index.retry_copies(self.room_for_copies().min(self.store.room()));
    }
}
