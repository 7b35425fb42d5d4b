//! A machine's trackers, one for each workspace, and the removal of stores that nobody uses.

use std::collections::BTreeMap;
use std::fs::DirEntry;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::inventory::Limits;
use crate::tracker::Tracker;
use crate::version::digest;
use crate::warden::Warden;

/// How long an unused workspace keeps its index in memory and its watches.
const IDLE_WITH_SESSION: Duration = Duration::from_secs(1800);
const IDLE_WITHOUT_SESSION: Duration = Duration::from_secs(60);

pub struct Trackers {
    directory: PathBuf,
    guard_directory: PathBuf,
    limits: Limits,
    by_workspace: Mutex<BTreeMap<PathBuf, Arc<Tracker>>>,
}

impl Trackers {
    /// Each store is a directory below `directory`, and each warden has one below `guard_directory`.
    pub fn new(directory: PathBuf, guard_directory: PathBuf, limits: Limits) -> Self {
        Self { directory, guard_directory, limits, by_workspace: Mutex::default() }
    }

    /// It does not block: a tracker reads nothing until it is used.
    pub fn of(&self, workspace: &Path) -> Arc<Tracker> {
        let mut trackers = self.by_workspace.lock();
        let tracker = trackers.entry(workspace.to_owned()).or_insert_with(|| {
            let name = format!("{:032x}", digest(workspace.as_os_str().as_encoded_bytes()));
            let warden = Warden::new(self.guard_directory.join(&name));
            Tracker::new(
                workspace.to_owned(),
                self.directory.join(name),
                warden,
                self.limits.clone(),
            )
            .into()
        });
        Arc::clone(tracker)
    }

    /// The trackers of the workspaces that lie around or inside this one, and so see its jobs' changes too.
    pub fn overlapping(&self, workspace: &Path) -> Vec<Arc<Tracker>> {
        let trackers = self.by_workspace.lock();
        let around = workspace.ancestors().skip(1).filter_map(|above| trackers.get(above));
        let later = trackers.range::<Path, _>((Bound::Excluded(workspace), Bound::Unbounded));
        let inside = later.take_while(|(path, _)| path.starts_with(workspace));
        around.chain(inside.map(|(_, tracker)| tracker)).cloned().collect()
    }

    /// Prunes the stores that are in use, and removes those that have not been for the time of retention.
    pub fn sweep(&self) {
        let (all, mut in_use): (Vec<_>, Vec<_>) =
            (self.by_workspace.lock().values().cloned().collect(), Vec::new());
        for tracker in all {
            // The table has one reference, and this loop another.
            let has_session = || Arc::strong_count(&tracker) > 2;
            let idle = if has_session() { IDLE_WITH_SESSION } else { IDLE_WITHOUT_SESSION };
            if !tracker.sweep(idle) {
                in_use.push(tracker.directory.clone());
            } else if let (mut trackers, false) =
                (self.by_workspace.lock(), has_session() || !tracker.warden.is_idle())
            {
                trackers.remove(&tracker.workspace);
            }
        }
        for warden in std::fs::read_dir(&self.guard_directory).into_iter().flatten().flatten() {
            Warden::prune(&warden.path(), |batch| self.has_expired(batch));
        }
        let stores = std::fs::read_dir(&self.directory).into_iter().flatten().flatten();
        for store in
            stores.filter(|store| !in_use.contains(&store.path()) && self.has_expired(store))
        {
            let owner =
                self.by_workspace.lock().values().find(|it| it.directory == store.path()).cloned();
            match owner {
                Some(tracker) => tracker.discard_unless_loaded(),
                None => _ = runward_os::remove_tree(&store.path()),
            }
        }
    }

    /// SQLite makes its log when a store is opened and removes it at the end, which sets the directory's time.
    fn has_expired(&self, store: &DirEntry) -> bool {
        let files = std::fs::read_dir(store.path()).into_iter().flatten().flatten();
        let times = files.map(|file| file.metadata()).chain([store.metadata()]);
        times
            .filter_map(|found| found.ok()?.modified().ok())
            .all(|time| time.elapsed().is_ok_and(|age| age > self.limits.max_age))
    }
}
