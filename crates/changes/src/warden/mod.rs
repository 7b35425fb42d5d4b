//! Keeps commands from leaving files that the owner's git, agent or editor would obey.
//!
//! The sandbox locks the workspace's own guarded files, as far as the kernel allows. A [`Warden`] covers the rest: files
//! that are new, repositories and projects further down, and jobs for which a lock is lifted.
//!
//! It trusts the guarded files as they are while no [`Writer`] is open. While one is, a change that the writer can have
//! made is taken out of the workspace and kept in the state directory, and the trusted version is put back. A thread
//! does that as soon as inotify tells of the change, and the writer's end does it again.

mod aside;
mod collect;
mod disk;
mod git_index;
mod guarded;
mod review;
mod sites;
mod trust;
mod writer;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use runward_guard::{Class, SETTINGS};
use runward_workspace::Hidden;

use self::aside::Batch;
pub use self::aside::SetAside;
use self::disk::Disk;
use self::review::{ASIDE_DIRECTORY, Approved, Occasion, Review};
pub use self::writer::{Locks, Writer};
use crate::actors::Left;
use crate::redact::Redactor;
use crate::watcher::Watcher;

/// From an event to the look at it, so that a file is seldom caught half written.
const SETTLE_TIME: Duration = Duration::from_millis(20);
const ROUTINE_INTERVAL: Duration = Duration::from_secs(1);
/// Without a watcher, how often the known files are read while a writer is open.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A writer that is still going is alerted once nothing more has been set aside for this long.
const ALERT_DELAY: Duration = Duration::from_secs(2);
const MAX_IDLE: Duration = Duration::from_secs(600);

/// Where a warden looks.
#[derive(PartialEq)]
pub struct Scope {
    pub workspace: PathBuf,
    /// The git directory of a linked worktree or a submodule.
    pub outside: Option<PathBuf>,
    pub home: Option<PathBuf>,
    /// `core.hooksPath` in the user's own git settings.
    pub users_hooks_path: Option<PathBuf>,
    /// Their `init.templateDir`.
    pub users_template: Option<PathBuf>,
    pub hidden: Arc<Hidden>,
}

/// What a job's sandbox must keep it from.
#[derive(Default)]
pub struct Restrictions {
    pub locked: Vec<(PathBuf, Class)>,
    pub hidden: Vec<PathBuf>,
    /// Differs when one of those paths has come to name another file.
    pub version: u64,
}

/// Guards one workspace, for all of its sessions.
pub struct Warden {
    directory: PathBuf,
    /// `None` while the workspace is not in use. This is locked before `activity`.
    review: Mutex<Option<Review>>,
    activity: Mutex<Activity>,
}

struct Activity {
    scope: Option<Arc<Scope>>,
    writers: Vec<Writer>,
    redactor: Arc<Redactor>,
    has_thread: bool,
    last_used: Instant,
}

impl Scope {
    fn roots(&self) -> impl Iterator<Item = &Path> {
        [&self.workspace].into_iter().chain(&self.outside).map(PathBuf::as_path)
    }

    fn reaches(&self, path: &Path) -> bool {
        self.roots().any(|root| path.starts_with(root))
    }

    /// A path as git's settings write it.
    fn expand(&self, value: &str) -> PathBuf {
        value
            .strip_prefix("~/")
            .zip(self.home.as_ref())
            .map_or(value.into(), |(rest, home)| home.join(rest))
    }
}

impl Warden {
    pub(crate) fn new(directory: PathBuf) -> Self {
        let (writers, redactor, last_used) = (Vec::new(), Arc::default(), Instant::now());
        let activity = Activity { scope: None, writers, redactor, has_thread: false, last_used };
        Self { directory, review: None.into(), activity: activity.into() }
    }

    /// A warden does nothing until it has a scope. It does not block.
    pub fn set_scope(&self, scope: Scope) {
        let known = &mut self.activity.lock().scope;
        if known.as_deref() != Some(&scope) {
            *known = Some(scope.into());
        }
    }

    pub(crate) fn set_redactor(&self, redactor: Arc<Redactor>) {
        self.activity.lock().redactor = redactor;
    }

    /// Starts on the first look, and on watching. It does not block.
    pub fn warm_up(self: &Arc<Self>) {
        let mut activity = self.activity.lock();
        activity.last_used = Instant::now();
        if activity.scope.is_some() && !activity.has_thread {
            let (warden, builder) =
                (Arc::clone(self), std::thread::Builder::new().name("warden".into()));
            activity.has_thread = builder.spawn(move || warden.watch()).is_ok();
        }
    }

    /// [`Self::begin`] where it takes no time. Otherwise the writer comes back.
    pub fn try_begin(&self, writer: Writer) -> Result<Restrictions, Box<Writer>> {
        let (review, mut activity) = (self.review.try_lock(), self.activity.lock());
        match review.as_deref().and_then(Option::as_ref) {
            _ if activity.scope.is_none() => Ok(Restrictions::default()),
            Some(review) if review.is_quiet() && activity.scope.as_ref() == Some(&review.scope) => {
                Ok(activity.admit(writer, review))
            }
            _ => Err(writer.into()),
        }
    }

    /// Call it just before a job starts. What has changed until now is not the job's.
    pub fn begin(self: &Arc<Self>, writer: Writer) -> Restrictions {
        self.warm_up();
        let admit = |review: &mut Review, activity: &mut Activity| activity.admit(writer, review);
        self.after_look(Occasion::Boundary, admit).unwrap_or_default()
    }

    /// Takes up a job from before a restart. It does not block.
    pub fn resume(&self, writer: Writer) {
        let mut activity = self.activity.lock();
        if activity.scope.is_some() && activity.writers.iter().all(|known| known.id != writer.id) {
            activity.writers.push(writer);
        }
    }

    /// Drops the writers that `is_meant` picks, as ones that never ran. It does not block.
    pub fn forget(&self, is_meant: impl Fn(&Writer) -> bool) {
        self.activity.lock().writers.retain(|writer| !is_meant(writer));
    }

    /// [`Self::end`] where it takes no time, which is only where there is nothing to tell. Says whether it was so.
    pub fn try_end(&self, id: &str, left: Left) -> bool {
        let (review, mut activity) = (self.review.try_lock(), self.activity.lock());
        let Some(writer) = activity.writers.iter().find(|writer| writer.id == id) else {
            return true;
        };
        let is_quiet = review.as_deref().and_then(Option::as_ref).is_some_and(|review| {
            review.is_quiet()
                && review.collection.files.keys().all(|path| writer.cannot_write(path))
        });
        (is_quiet && writer.batches.is_empty()).then(|| activity.end(id, left)).is_some()
    }

    /// Call it when a job's command is over, and again when its last process has gone. Returns what was set aside.
    pub fn end(&self, id: &str, left: Left) -> Vec<SetAside> {
        let taken =
            self.after_look(Occasion::Boundary, |review, activity| activity.take(id, review));
        self.activity.lock().end(id, left);
        taken.unwrap_or_default()
    }

    /// What was set aside for a writer that goes on.
    pub fn take(&self, id: &str) -> Vec<SetAside> {
        self.after_look(Occasion::Event, |review, activity| activity.take(id, review))
            .unwrap_or_default()
    }

    /// Whether a path is one that a repository's config or a link has made guarded, as of the last look.
    pub fn guards(&self, path: &Path) -> bool {
        self.review.lock().as_ref().is_some_and(|Review { collection, .. }| {
            collection.files.contains_key(path)
                || path.ancestors().any(|it| collection.trees.contains(it))
        })
    }

    /// Puts in place what was set aside. Doing it again does nothing.
    pub fn approve(&self, id: &str) -> io::Result<()> {
        let Some(batch) = Batch::load(&self.directory.join(ASIDE_DIRECTORY).join(id)) else {
            return Ok(());
        };
        let applied = self.after_look(Occasion::Boundary, |review, activity| {
            let approved = Approved { paths: batch.paths(), asked_ns: batch.sealed_ns };
            let applied = batch.apply(&mut Disk::new()?, &activity.redactor);
            review.pending_since = Some(Instant::now());
            let Activity { writers, redactor, .. } = activity;
            review.look(Occasion::Boundary, writers, Some(&approved), redactor);
            let is_unclaimed = |it: &&mut Batch| {
                !it.is_sealed && writers.iter().all(|writer| !writer.batches.contains(&it.id))
            };
            let Some(late) = review.batches.iter_mut().find(is_unclaimed) else { return applied };
            let SetAside { files, directory, .. } = late.seal(redactor);
            let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
            applied.and(Err(io::Error::other(format!(
                "it is in place, apart from {paths:?}, which changed after the question and is now in {}",
                directory.display()
            ))))
        });
        applied.unwrap_or_else(|| Err(io::Error::other("the workspace is not guarded now")))
    }

    /// Removes what was set aside in `directory` and has expired.
    pub(crate) fn prune(directory: &Path, has_expired: impl Fn(&std::fs::DirEntry) -> bool) {
        let batches =
            std::fs::read_dir(directory.join(ASIDE_DIRECTORY)).into_iter().flatten().flatten();
        batches.filter(has_expired).for_each(|batch| _ = runward_os::remove_tree(&batch.path()));
    }

    pub(crate) fn is_idle(&self) -> bool {
        !self.activity.lock().has_thread
    }

    /// `None` if there is no scope.
    fn after_look<T>(
        &self,
        occasion: Occasion,
        work: impl FnOnce(&mut Review, &mut Activity) -> T,
    ) -> Option<T> {
        let mut review = self.review.lock();
        // The look works on a copy, so that those who must not block can get at the writers meanwhile.
        let (scope, mut writers, redactor) = {
            let activity = self.activity.lock();
            (activity.scope.clone()?, activity.writers.clone(), Arc::clone(&activity.redactor))
        };
        if review.as_ref().is_none_or(|review| review.scope != scope) {
            *review = Some(Review::open(&self.directory, scope, &mut writers).ok()?);
        }
        let review = review.as_mut()?;
        review.look(occasion, &mut writers, None, &redactor);
        let mut activity = self.activity.lock();
        for looked in writers {
            if let Some(writer) = activity.writers.iter_mut().find(|it| it.id == looked.id) {
                *writer = looked;
            }
        }
        Some(work(review, &mut activity))
    }

    /// The thread's whole life.
    fn watch(&self) {
        let mut occasion = Occasion::Event;
        loop {
            let next = self.after_look(occasion, |review, activity| {
                activity.alert(review);
                let alarm = review.sites.watcher.as_ref().map(Watcher::alarm);
                (alarm, review.pending_since.is_some())
            });
            let has_event = match next.unwrap_or_default() {
                (Some(alarm), false) => alarm.wait(ROUTINE_INTERVAL),
                (alarm, _) => {
                    std::thread::sleep(POLL_INTERVAL);
                    alarm.is_some()
                }
            };
            let (mut review, mut activity) = (self.review.lock(), self.activity.lock());
            let is_idle = activity.writers.is_empty();
            if is_idle && activity.last_used.elapsed() > MAX_IDLE {
                return (*review, activity.has_thread) = (None, false);
            }
            drop((review, activity));
            occasion = if has_event || is_idle { Occasion::Event } else { Occasion::Routine };
            if has_event {
                std::thread::sleep(SETTLE_TIME);
            }
        }
    }
}

impl Activity {
    fn admit(
        &mut self,
        mut writer: Writer,
        Review { collection, sites, scope, .. }: &Review,
    ) -> Restrictions {
        self.last_used = Instant::now();
        for earlier in self.writers.iter_mut().filter(|earlier| earlier.gets_locks_of(&writer)) {
            earlier.lock(collection.lockable.iter(), scope);
        }
        writer.lock(collection.lockable.iter(), scope);
        let existing = collection.lockable.iter().map(|(path, kind)| (path.clone(), kind.class()));
        let names = SETTINGS.iter().filter(|_| writer.locks.has_names());
        let by_name = names.map(|name| (scope.workspace.join(name), Class::Setting));
        let locked = existing.chain(by_name).collect();
        self.writers.push(writer);
        let named = scope.hidden.plain_paths().map(|path| scope.workspace.join(path));
        let hidden: std::collections::BTreeSet<_> =
            sites.hidden.iter().cloned().chain(named).collect();
        let inodes = collection
            .lockable
            .keys()
            .filter_map(|path| Some(collection.probes.get(path)?.as_ref()?.inode));
        let version = inodes.fold(sites.hidden_found, |sum, inode| sum.rotate_left(7) ^ inode);
        Restrictions { locked, hidden: hidden.into_iter().collect(), version }
    }

    fn end(&mut self, id: &str, left: Left) {
        self.last_used = Instant::now();
        self.writers.retain_mut(|writer| {
            writer.is_over |= writer.id == id;
            writer.id != id || left == Left::Processes
        });
    }

    fn take(&mut self, id: &str, review: &mut Review) -> Vec<SetAside> {
        let writer = self.writers.iter_mut().find(|writer| writer.id == id);
        let own = writer.map(|writer| std::mem::take(&mut writer.batches)).unwrap_or_default();
        let batches = review.batches.iter_mut().filter(|batch| own.contains(&batch.id));
        let taken = batches.map(|batch| batch.seal(&self.redactor)).collect();
        let is_awaited =
            |batch: &Batch| self.writers.iter().any(|it| it.batches.contains(&batch.id));
        review.batches.retain(is_awaited);
        taken
    }

    fn alert(&self, review: &Review) {
        let due: Vec<_> =
            review.batches.iter().filter(|it| it.changed.elapsed() > ALERT_DELAY).collect();
        for writer in &self.writers {
            if !writer.needs_grace() && due.iter().any(|batch| writer.batches.contains(&batch.id)) {
                writer.alert.iter().for_each(|alert| alert());
            }
        }
    }
}
