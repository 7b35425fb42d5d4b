//! How much of the disk a session's scratch files take. Counting means a walk, so it is done as seldom as is safe.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::sandbox::Sandbox;
use crate::Setup;

const MIN_WALK_INTERVAL: Duration = Duration::from_secs(1);
/// Routine walks take at most one part in this many of the time.
const WALK_REST_FACTOR: u32 = 200;

pub struct DiskUsage {
    control_dir: PathBuf,
    directories: Vec<PathBuf>,
    limit: u64,
    /// `None` until the first walk.
    used: Cell<Option<u64>>,
    free_at_last_walk: Cell<u64>,
    next_routine_walk: Cell<Instant>,
}

impl DiskUsage {
    pub fn new(setup: &Setup) -> Self {
        let scratch_workspace =
            (!setup.profile.is_attached()).then(|| setup.profile.workspace_dir());
        Self {
            control_dir: setup.profile.private_dir.clone(),
            directories: scratch_workspace
                .into_iter()
                .chain([setup.profile.scratch_dir()])
                .collect(),
            limit: setup.limits.disk_bytes,
            used: None.into(),
            free_at_last_walk: free_bytes(&setup.profile.private_dir).into(),
            next_routine_walk: Instant::now().into(),
        }
    }

    /// Whether usage is over the limit and has grown, or `None` if there was no reason to look. A session that is over
    /// must still be able to run the command that cleans up.
    pub async fn measure_if_due(&self, routinely: bool, sandbox: &Sandbox) -> Option<bool> {
        let free = free_bytes(&self.control_dir);
        let newly_taken = self.free_at_last_walk.get().saturating_sub(free);
        let could_be_over = newly_taken > self.limit.saturating_sub(self.used.get().unwrap_or(0));
        // Another program can free space as fast as the session takes it, so free space alone proves nothing.
        if !(could_be_over || routinely && Instant::now() >= self.next_routine_walk.get()) {
            return None;
        }
        let (mut directories, started) = (self.directories.clone(), Instant::now());
        directories.extend(sandbox.broker().iter().flat_map(|broker| broker.files_elsewhere()));
        let walk = move || directories.iter().map(|path| runward_os::tree_bytes(path)).sum();
        let used: u64 = tokio::task::spawn_blocking(walk).await.ok()?;
        self.next_routine_walk
            .set(Instant::now() + MIN_WALK_INTERVAL.max(started.elapsed() * WALK_REST_FACTOR));
        self.free_at_last_walk.set(free);
        let grew = self.used.replace(Some(used)).map_or(newly_taken > 0, |before| used > before);
        Some(used > self.limit && grew)
    }

    /// Puts the next routine walk off, to make up for other work that comes with each.
    pub fn rest_after(&self, work: Duration) {
        self.next_routine_walk.set(self.next_routine_walk.get() + work * WALK_REST_FACTOR);
    }
}

fn free_bytes(path: &Path) -> u64 {
    runward_os::available_bytes(path).unwrap_or(0)
}
