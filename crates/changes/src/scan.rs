//! Compares the workspace with the index, and brings the index up to date.

use std::collections::{BTreeSet, HashSet};
use std::io;

use runward_workspace::{Dir, FileStatus, FileType, guest_bytes, guest_path};

use crate::history::{Entry, is_unreadable};
use crate::ignored::{self, RULES_FILE, Rules};
use crate::index::Node;
use crate::inventory::Inventory;
use crate::paths::{Opener, ancestors, join, os_name, parent, split};
use crate::repository;
use crate::suspects::Suspects;
use crate::version::{Gap, Kind, MAX_FILE_BYTES, MAX_IGNORED_FILE_BYTES, Version, is_same, now_ns};
use crate::watcher::Watcher;

const MAX_PATHS: usize = 500_000;
/// Each level holds a descriptor and a few stack frames.
const MAX_DEPTH: usize = 128;
/// A scan copies this much of what is new, and leaves the rest to the chores. A file counts as at least 8 KiB.
const COPIED_BYTES: u64 = 1 << 30;
/// The same for what the owner has done, which no result waits for.
const OWNERS_COPIED_BYTES: u64 = 16 << 20;
const MIN_COUNTED_BYTES: u64 = 8 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To learn the workspace. Nothing that is found is a change.
    Baseline,
    /// To take in what the owner has done.
    Owner,
    /// To find what jobs have done.
    Jobs,
}

struct Scan<'a> {
    inventory: &'a mut Inventory,
    opener: Opener,
    purpose: Purpose,
    suspects: &'a Suspects,
    rules: Rules,
    found: Vec<Entry>,
    walked: HashSet<Vec<u8>>,
    /// Directories below which the ignore rules may have changed.
    new_rules: Vec<Vec<u8>>,
    copy_budget: u64,
    /// A file has got another name, which may be that of a file that has had no event.
    has_new_link: bool,
}

impl Inventory {
    /// Follow it with [`Self::save`].
    pub fn scan(&mut self, purpose: Purpose) -> Vec<Entry> {
        let (began_ns, mut polled) = (now_ns(), self.unwatched());
        let everything = || Suspects { is_everything: true, ..Suspects::default() };
        let mut suspects = self.watcher.as_mut().map_or_else(everything, Watcher::drain);
        suspects.paths.append(&mut self.suspects);
        suspects.is_everything |= std::mem::take(&mut self.must_walk);
        if suspects.is_everything {
            polled = self.index.opaque.clone();
        }
        let mut found = compare(self, &suspects, polled, purpose);
        (self.has_baseline, self.scanned_ns) = (true, began_ns);
        let secrets = &self.store.redactor.secrets;
        for entry in found.iter_mut().filter(|entry| secrets.appear_in(&entry.path)) {
            entry.path = secrets.mask_stream(&mut Vec::new(), &entry.path, true).into_owned();
            entry
                .before
                .iter_mut()
                .chain(&mut entry.after)
                .for_each(|it| it.gap = Some(Gap::SecretName));
        }
        found
    }
}

/// Returns what differs, by path. Opaque directories in `polled` are searched for changes since the last scan.
fn compare(
    inventory: &mut Inventory,
    suspects: &Suspects,
    polled: BTreeSet<Vec<u8>>,
    purpose: Purpose,
) -> Vec<Entry> {
    let opener = match Opener::new(&inventory.workspace) {
        Ok(opener) => opener,
        Err(error) => {
            inventory.must_walk = true;
            let mut found = Vec::new();
            match error.kind() {
                io::ErrorKind::NotFound => inventory.remove_children(b"", &mut found),
                _ => found.push(Entry::unknown(b"", Gap::Unreadable)),
            }
            return found;
        }
    };
    let mut scan = Scan {
        opener,
        purpose,
        suspects,
        rules: Rules::default(),
        found: Vec::new(),
        walked: HashSet::new(),
        new_rules: inventory.has_stale_rules.then(Vec::new).into_iter().collect(),
        copy_budget: match purpose {
            Purpose::Baseline => 0,
            Purpose::Owner => OWNERS_COPIED_BYTES,
            Purpose::Jobs => COPIED_BYTES,
        },
        has_new_link: false,
        inventory,
    };
    if !suspects.is_everything {
        let linked = scan.inventory.index.linked.clone();
        suspects.paths.iter().chain(&linked).for_each(|path| scan.look_at(path));
    }
    if suspects.is_everything || scan.has_new_link {
        scan.walk_workspace();
    }
    if purpose == Purpose::Jobs {
        scan.find_opaque_changes(polled);
    }
    let mut found = std::mem::take(&mut scan.found);
    scan.apply_new_rules();
    found.sort_by(|one, other| one.path.cmp(&other.path));
    // A path that was looked at twice has an entry for each time.
    found.dedup_by(|later, first| {
        let is_repeat = later.path == first.path;
        if is_repeat {
            first.after = later.after;
        }
        is_repeat
    });
    found
}

impl Scan<'_> {
    fn look_at(&mut self, path: &[u8]) {
        // Where the directory is gone or has been replaced, that has an event of its own.
        if !self.walked.contains(parent(path))
            && self.inventory.index.is_directory(parent(path))
            && let Ok(dir) = self.opener.directory(parent(path))
        {
            self.examine(&dir, path, true);
        }
    }

    fn walk_workspace(&mut self) {
        let opened = self.opener.directory(b"").and_then(|root| root.enter_to_list(".".as_ref()));
        let gap = match opened {
            Ok(dir) => self.walk(&dir, b"", true).err(),
            Err(_) => Some(Gap::Unreadable),
        };
        self.inventory.must_walk |= gap.is_some();
        self.found.extend(gap.map(|gap| Entry::unknown(b"", gap)));
    }

    /// `is_news` is false below a directory whose entries were not known, where nothing counts as created.
    fn walk(&mut self, dir: &Dir, path: &[u8], is_news: bool) -> Result<(), Gap> {
        if self.inventory.watcher.as_mut().is_some_and(|watcher| !watcher.watch(dir, path)) {
            tracing::warn!(
                "inotify has no watches left, so each command costs a walk of its workspace"
            );
            // The directories that are yet to be looked at have had their watches until now.
            self.inventory.watcher = None;
        }
        let known = self.inventory.index.children(path).count();
        let room = (MAX_PATHS + known).saturating_sub(self.inventory.index.count).max(known);
        let listed = dir.entries().and_then(|entries| {
            let names = entries.take(room + 1).map(|entry| {
                entry.map(|it| {
                    (it.file_type == FileType::Directory, guest_bytes(&it.name).into_owned())
                })
            });
            names.collect::<io::Result<Vec<_>>>()
        });
        let mut entries = listed.map_err(|error| self.gap_of(&error))?;
        if entries.len() > room {
            return Err(Gap::TooMany);
        }
        self.walked.insert(path.to_vec());
        let present: HashSet<_> = entries.iter().map(|(_, name)| &name[..]).collect();
        let gone = self.inventory.index.children(path).filter(|(name, _)| !present.contains(name));
        for path in gone.map(|(name, _)| join(path, name)).collect::<Vec<_>>() {
            self.replace(&path, None, true);
        }
        // The rules come first, and then the other files, since a directory's rules decide about its entries.
        entries.sort_by_key(|(is_dir, name)| {
            (name != RULES_FILE && !repository::is_git(name), *is_dir)
        });
        for (_, name) in entries {
            self.examine(dir, &join(path, &name), is_news);
        }
        Ok(())
    }

    fn examine(&mut self, dir: &Dir, path: &[u8], is_news: bool) {
        let name = split(path).1;
        match dir.status(&os_name(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.replace(path, None, is_news)
            }
            Err(error) => _ = self.gap_of(&error),
            Ok(_) if repository::is_git(name) => self.examine_repository(path, is_news),
            Ok(status) if status.file_type() == FileType::Directory => {
                self.examine_directory(dir, path, Version::of(&status), is_news);
            }
            Ok(status) => self.examine_leaf(dir, path, &status, is_news),
        }
    }

    fn examine_repository(&mut self, path: &[u8], is_news: bool) {
        let git_dir = repository::git_dir(&self.inventory.workspace.join(guest_path(path)));
        self.inventory.watcher.iter_mut().for_each(|it| it.watch_repository(&git_dir, path));
        let digest = Some(repository::head(&git_dir));
        self.replace(
            path,
            Some(Version { digest, ..Version::bare(Kind::Repository, None) }.into()),
            is_news,
        );
    }

    fn examine_directory(&mut self, parent: &Dir, path: &[u8], version: Version, is_news: bool) {
        let old = self.inventory.index.version(path);
        if let Some(old) = old.filter(|old| old.kind == Kind::Opaque) {
            let is_named = self.suspects.paths.contains(path);
            if is_named || self.suspects.is_everything {
                self.inventory.watcher.iter_mut().for_each(|watcher| watcher.watch_opaque(path));
            }
            return self
                .found
                .extend(old.gap.filter(|_| is_named).map(|gap| Entry::unknown(path, gap)));
        }
        let dir =
            parent.enter_to_list(&os_name(split(path).1)).map_err(|error| self.gap_of(&error));
        // A directory that is tracked stays so, or a job could escape by writing a rule first.
        let old = old.filter(Version::is_directory);
        if old.is_none()
            && let Some(gap) = self.reason_to_exclude(path, dir.as_ref().ok())
        {
            return self.exclude(path, gap, is_news);
        }
        if old.is_none() {
            self.replace(path, Some(version.into()), is_news);
        }
        // A directory that can be read but not searched gives names that cannot be looked at.
        let searchable =
            dir.and_then(|dir| dir.status(".".as_ref()).map(|_| dir).map_err(|_| Gap::Unreadable));
        let was_known = old.is_none_or(|old| old.gap.is_none());
        let gap = searchable.and_then(|dir| self.walk(&dir, path, is_news && was_known)).err();
        self.replace(path, Some(Version { gap, ..version }.into()), is_news);
    }

    fn reason_to_exclude(&mut self, path: &[u8], dir: Option<&Dir>) -> Option<Gap> {
        if self.inventory.store.redactor.secrets.appear_in(path) {
            return Some(Gap::SecretName);
        } else if self.inventory.limits.hidden.covers(&guest_path(path), true) {
            return Some(Gap::Hidden);
        } else if ancestors(path).count() >= MAX_DEPTH {
            return Some(Gap::TooDeep);
        }
        let index = &self.inventory.index;
        self.rules.ignore_directory(index, &mut self.opener, path, dir?).then_some(Gap::Ignored)
    }

    fn exclude(&mut self, path: &[u8], gap: Gap, is_news: bool) {
        self.replace(path, Some(Version::bare(Kind::Opaque, Some(gap)).into()), is_news);
        self.inventory.watcher.iter_mut().for_each(|watcher| watcher.watch_opaque(path));
    }

    fn examine_leaf(&mut self, dir: &Dir, path: &[u8], status: &FileStatus, is_news: bool) {
        let (old, mut version) = (self.inventory.index.get(path), Version::of(status));
        let is_linked = status.links > 1 && version.kind != Kind::Special;
        let has_same_status = old.is_some_and(|old| old.version.has_status_of(&version));
        let comparable =
            old.filter(|old| old.version.digest.is_some() && old.version.size == version.size);
        if has_same_status
            && !comparable.is_some_and(|old| old.is_racy || self.suspects.paths.contains(path))
        {
            return;
        }
        self.has_new_link |= is_linked
            && !old.is_some_and(|old| old.is_linked && old.version.stamp == version.stamp);
        version.gap = self.reason_not_to_copy(path, &version);
        let mut node = Node { version, is_racy: false, is_linked };
        if version.kind != Kind::Special && version.gap.is_none() {
            // Only its content tells a file that was changed from one that was touched.
            let must_read =
                comparable.is_some() && (has_same_status || self.purpose == Purpose::Jobs);
            let budget = self.copy_budget.checked_sub(version.size.max(MIN_COUNTED_BYTES));
            self.copy_budget = budget.unwrap_or(self.copy_budget);
            node = match must_read || budget.is_some() {
                true => self.inventory.copy(dir, path, node),
                false => {
                    Node { version: Version { gap: Some(Gap::Unfinished), ..version }, ..node }
                }
            };
        }
        // After `chmod 000`, the content is still the one that has a copy.
        let unwritten = old.map(|old| old.version).filter(|old| old.stamp == version.stamp);
        if let (Some(Gap::Unreadable), Some(old)) = (node.version.gap, unwritten) {
            (node.version.digest, node.version.gap) = (old.digest, old.gap);
        }
        self.replace(path, Some(node), is_news);
    }

    fn reason_not_to_copy(&mut self, path: &[u8], version: &Version) -> Option<Gap> {
        let Inventory { index, store, limits, .. } = &*self.inventory;
        if store.redactor.secrets.appear_in(path) {
            Some(Gap::SecretName)
        } else if limits.hidden.covers(&guest_path(path), false) {
            Some(Gap::Hidden)
        } else if version.size > MAX_FILE_BYTES {
            Some(Gap::TooLarge)
        } else if version.size > MAX_IGNORED_FILE_BYTES
            && self.rules.ignore(index, &mut self.opener, path, false)
        {
            Some(Gap::LargeAndIgnored)
        } else {
            None
        }
    }

    /// Puts `node` in the index, and notes how it differs from what was there.
    fn replace(&mut self, path: &[u8], node: Option<Node>, is_news: bool) {
        let (before, after) = (self.inventory.index.version(path), node.map(|node| node.version));
        if !after.is_some_and(|after| after.is_directory())
            && before.is_some_and(|before| !before.is_leaf())
        {
            self.inventory.remove_children(path, &mut self.found);
        }
        self.inventory.index.set(path, node);
        if is_same(&before, &after) && (before == after || !is_unreadable(&before, &after)) {
            return;
        }
        let (directory, name) = split(path);
        if name == RULES_FILE || repository::is_git(name) && before.is_some() != after.is_some() {
            self.rules.forget(directory);
            self.new_rules.push(directory.to_vec());
        }
        if (is_news || before.is_some()) && self.purpose == Purpose::Jobs {
            self.found.push(Entry { path: path.to_vec(), before, after });
        }
    }

    /// Running out of descriptors passes without an event, so the next scan has to try again.
    fn gap_of(&mut self, error: &io::Error) -> Gap {
        self.inventory.must_walk |= error.kind() != io::ErrorKind::PermissionDenied;
        Gap::Unreadable
    }

    fn find_opaque_changes(&mut self, polled: BTreeSet<Vec<u8>>) {
        for top in polled.union(&self.suspects.opaque) {
            let opaque = self.inventory.index.version(top).filter(|it| it.kind == Kind::Opaque);
            if let Some(gap) = opaque.and_then(|version| version.gap)
                && (self.suspects.opaque.contains(top)
                    || ignored::has_changed(&mut self.opener, top, self.inventory.scanned_ns))
            {
                self.found.push(Entry::unknown(top, gap));
            }
        }
    }

    /// Begins to track the directories that are no longer ignored, whose files were there before and so are no change.
    /// Only the owner's rules can end the tracking of a directory.
    fn apply_new_rules(&mut self) {
        self.inventory.has_stale_rules = false;
        let (mut unread, mut done) = (std::mem::take(&mut self.new_rules), HashSet::new());
        let may_exclude = std::mem::replace(&mut self.purpose, Purpose::Baseline) != Purpose::Jobs;
        while let Some(directory) = unread.pop() {
            if !done.insert(directory.clone()) {
                continue;
            }
            let below = self.inventory.index.children(&directory).filter_map(|(name, node)| {
                let Version { kind, gap, .. } = node.version;
                (kind == Kind::Directory || gap == Some(Gap::Ignored))
                    .then(|| (join(&directory, name), kind))
            });
            for (path, kind) in below.collect::<Vec<_>>() {
                if kind == Kind::Opaque || may_exclude {
                    self.reconsider(&path, kind);
                }
                unread.push(path);
            }
        }
    }

    fn reconsider(&mut self, path: &[u8], kind: Kind) {
        let Ok((parent, name)) = self.opener.locate(path) else { return };
        let Ok(dir) = parent.enter(&name) else { return };
        match (kind, self.reason_to_exclude(path, Some(&dir))) {
            (Kind::Directory, Some(gap)) => self.exclude(path, gap, false),
            (Kind::Opaque, None) => {
                self.inventory.index.set(path, None);
                self.examine(&parent, path, false);
            }
            _ => {}
        }
    }
}
