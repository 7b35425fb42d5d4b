//! One workspace's tracker: when it scans, and how long a job may be kept waiting for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use runward_output::Secrets;
use runward_protocol::{ChangeList, JobChanges, ListChanges, Result};
use runward_workspace::Workspace;

use crate::actors::{Actor, Claim, Left, Sight, attribute, unrecorded};
use crate::history::{ActionRef, Role, Selected, Selection, Step};
use crate::inventory::{Inventory, Limits};
use crate::redact::Redactor;
use crate::report;
use crate::scan::Purpose;
use crate::store::Store;
use crate::undo_plan;
use crate::version::{Gap, now_ms, now_ns};
use crate::warden::Warden;

/// Jobs wait for chores, such as the first copy, until those have gone on this long. Then they run with what there is.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// Tracks the changes in one workspace, for all of its sessions.
pub struct Tracker {
    pub(crate) workspace: PathBuf,
    pub(crate) directory: PathBuf,
    pub warden: Arc<Warden>,
    limits: Limits,
    created_ms: u64,
    /// `None` while the workspace is not in use. This is locked before `activity`, and for as long as a scan takes.
    inventory: Mutex<Option<Inventory>>,
    activity: Mutex<Activity>,
    chores_done: Condvar,
}

/// What must be within reach even while a long scan runs.
struct Activity {
    actors: Vec<Actor>,
    /// For the next scan.
    claims: Vec<Claim>,
    unrecorded: Vec<Step>,
    redactor: Arc<Redactor>,
    is_loaded: bool,
    /// When the thread of chores began, if there is one.
    chores_since: Option<Instant>,
    last_used: Instant,
}

impl Activity {
    fn actor(&mut self, id: &str) -> Option<&mut Actor> {
        self.actors.iter_mut().rfind(|actor| actor.action.id == id)
    }

    fn begin(&mut self, actor: Actor) {
        let earlier = self.actors.iter_mut().filter(|it| it.action.session == actor.action.session);
        earlier.for_each(|it| it.is_left_running = true);
        self.actors.push(actor);
    }

    /// Whether anybody wants to know what happens while this job starts or ends.
    fn is_watched(&self, is_tracked: bool) -> bool {
        is_tracked || self.actors.iter().any(|actor| actor.is_tracked)
    }

    fn end(&mut self, id: &str, left: Left) {
        self.last_used = Instant::now();
        match (left, self.actor(id)) {
            (Left::Processes, Some(actor)) => {
                (actor.role, actor.sight) = (Role::Background, Sight::Whole)
            }
            _ => self.actors.retain(|actor| actor.action.id != id),
        }
    }
}

impl Tracker {
    pub(crate) fn new(
        workspace: PathBuf,
        directory: PathBuf,
        warden: Warden,
        limits: Limits,
    ) -> Self {
        let activity = Activity {
            actors: Vec::new(),
            claims: Vec::new(),
            unrecorded: Vec::new(),
            redactor: Arc::default(),
            is_loaded: false,
            chores_since: None,
            last_used: Instant::now(),
        };
        let (created_ms, chores_done) = (now_ms(), Condvar::new());
        Self {
            workspace,
            directory,
            warden: warden.into(),
            limits,
            created_ms,
            inventory: None.into(),
            activity: activity.into(),
            chores_done,
        }
    }

    /// Keeps these out of the store too, from the next scan on. It does not block.
    pub fn add_secrets(&self, more: &Secrets) {
        let mut activity = self.activity.lock();
        let mut all = activity.redactor.secrets.variables().to_vec();
        let known = all.len();
        all.extend(
            more.variables().iter().filter(|new| !all.contains(new)).cloned().collect::<Vec<_>>(),
        );
        if all.len() > known {
            activity.redactor = Redactor::new(all.into()).into();
            self.warden.set_redactor(Arc::clone(&activity.redactor));
        }
    }

    /// Starts on the first scan and copy, so that the first job need not wait for them. It does not block.
    pub fn warm_up(self: &Arc<Self>) {
        let mut activity = self.activity.lock();
        activity.last_used = Instant::now();
        if !activity.is_loaded {
            self.start_chores(&mut activity);
        }
    }

    /// [`Self::begin`] where it takes no time. Otherwise the actor comes back.
    pub fn try_begin(&self, actor: Actor) -> Option<Actor> {
        self.if_quiet(actor.is_tracked, |activity| activity.begin(actor.clone()))
            .is_none()
            .then_some(actor)
    }

    /// Call it just before a job starts. What has changed until now is not the job's.
    pub fn begin(self: &Arc<Self>, mut actor: Actor) {
        match self.caught_up() {
            Some(mut guard) => {
                self.activity.lock().begin(actor);
                let wait = guard.inventory().time_to_next_tick();
                drop(guard);
                std::thread::sleep(wait);
            }
            None => {
                let mut activity = self.activity.lock();
                activity.unrecorded.push(unrecorded(actor.action.clone()));
                (actor.sight, actor.has_steps) = (Sight::BeganLater, true);
                activity.begin(actor);
            }
        }
    }

    /// Takes up a job from before a restart, of which it is not known yet whether it still runs. It does not block.
    pub fn resume(&self, mut actor: Actor, is_over: bool) {
        let mut activity = self.activity.lock();
        if activity.actor(&actor.action.id).is_none() {
            actor.has_steps = true;
            (actor.role, actor.sight) = if is_over {
                (Role::Background, Sight::Whole)
            } else {
                (Role::Foreground, Sight::Unknown)
            };
            activity.actors.push(actor);
        }
    }

    /// Says of a resumed job that it still runs, or when it ended. It does not block.
    pub fn confirm(&self, id: &str, ended_ms: Option<u64>) {
        if let Some(actor) =
            self.activity.lock().actor(id).filter(|actor| actor.sight == Sight::Unknown)
        {
            // The time is rounded down.
            let ended_ns = ended_ms.map(|ms| (ms + 1).cast_signed().saturating_mul(1_000_000));
            actor.sight = ended_ns.map_or(Sight::Whole, Sight::EndedAt);
        }
    }

    /// Drops the jobs that `is_meant` picks, as ones that never ran. It does not block.
    pub fn forget(&self, is_meant: impl Fn(&ActionRef) -> bool) {
        self.activity.lock().actors.retain(|actor| !is_meant(&actor.action));
    }

    /// [`Self::end`] where it takes no time, which is only where there is nothing to tell. Says whether it was so.
    pub fn try_end(&self, id: &str, left: Left) -> bool {
        let Some(actor) = self.activity.lock().actor(id).cloned() else { return true };
        let ended = self.if_quiet(actor.is_tracked, |activity| {
            let has_news =
                activity.actor(id).is_some_and(|it| it.has_steps && it.role == Role::Foreground);
            (!has_news).then(|| activity.end(id, left))
        });
        ended.flatten().is_some()
    }

    /// Call it when a job's command is over, and again when the last of the processes that it left has gone.
    pub fn end(self: &Arc<Self>, id: &str, left: Left) -> Option<JobChanges> {
        let (actor, is_loaded) = {
            let mut activity = self.activity.lock();
            (activity.actor(id)?.clone(), activity.is_loaded)
        };
        if actor.sight == Sight::BeganLater && !is_loaded {
            self.activity.lock().end(id, left);
            let path = runward_protocol::UncoveredPath {
                path: "./".into(),
                reason: Gap::Unfinished.reason().into(),
            };
            return actor
                .is_tracked
                .then(|| JobChanges { not_undoable: vec![path], ..JobChanges::default() });
        }
        let mut guard = self.inventory.lock();
        let inventory = self.loaded(&mut guard);
        self.scan(inventory);
        self.activity.lock().end(id, left);
        let steps = inventory.steps(&Selection::One(actor.action));
        let is_wanted = actor.is_tracked && actor.role == Role::Foreground;
        report::job_changes(inventory, &steps.ok().filter(|_| is_wanted)?)
    }

    /// Records what `write` does to `paths` as the work of `action` alone, whatever jobs are running.
    pub fn record_write<T>(
        self: &Arc<Self>,
        (action, is_tracked): (ActionRef, bool),
        paths: &[String],
        write: impl FnOnce() -> T,
    ) -> T {
        if !self.activity.lock().is_watched(is_tracked) {
            return write();
        }
        let Some(mut guard) = self.caught_up() else {
            self.activity.lock().unrecorded.push(unrecorded(action));
            return write();
        };
        std::thread::sleep(guard.inventory().time_to_next_tick());
        let result = write();
        let claim = Claim::new(is_tracked.then_some(action), paths.iter().map(String::as_bytes));
        self.claim(guard.inventory(), claim);
        result
    }

    /// Records a write that an earlier server made and died before recording. Call it before any job starts.
    pub fn recover_write(self: &Arc<Self>, action: ActionRef, paths: &[String]) {
        self.activity
            .lock()
            .claims
            .push(Claim::new(Some(action), paths.iter().map(String::as_bytes)));
        self.with_fresh_inventory(|_| ());
    }

    /// Ends an undo that an earlier server died in, and says whether it was made. It never is in part.
    pub fn recover_undo(self: &Arc<Self>, action: ActionRef) -> bool {
        self.with_fresh_inventory(|inventory| {
            inventory.steps(&Selection::One(action)).is_ok_and(|steps| !steps.is_empty())
        })
    }

    pub fn list(
        self: &Arc<Self>,
        workspace: &Workspace,
        selection: &Selection,
        request: &ListChanges,
        preview: Option<bool>,
    ) -> Result<ChangeList> {
        self.with_fresh_inventory(|inventory| {
            let steps = inventory.steps(selection)?;
            report::list(
                inventory,
                workspace,
                (selection, &steps),
                self.still_running(&steps).as_deref(),
                request,
                preview,
            )
        })
    }

    /// A job that is an author of `steps`, and whose command is not over.
    pub(crate) fn still_running(&self, steps: &[Selected]) -> Option<String> {
        let activity = self.activity.lock();
        let mut running = activity
            .actors
            .iter()
            .filter(|actor| actor.role == Role::Foreground)
            .map(|it| &it.action.id);
        running.find(|id| steps.iter().any(|step| step.own.contains(id))).cloned()
    }

    /// Prunes the store. If no job has been open for `idle`, it lets go of the index and the watches, and says so.
    pub(crate) fn sweep(self: &Arc<Self>, idle: Duration) -> bool {
        let Some(mut guard) = self.inventory.try_lock() else { return false };
        guard.iter_mut().for_each(|inventory| {
            inventory.save();
            inventory.prune();
        });
        let mut activity = self.activity.lock();
        let is_idle = activity.actors.is_empty() && activity.chores_since.is_none();
        // A store in memory gets another try at the disk.
        let is_due = activity.last_used.elapsed() >= idle
            || guard.as_ref().is_some_and(|it| !it.store.is_on_disk());
        if is_idle && is_due && guard.as_ref().is_none_or(|it| it.unsaved_steps.is_empty()) {
            activity.is_loaded = false;
            drop(activity);
            *guard = None;
            return true;
        } else if guard.as_ref().is_some_and(Inventory::has_chores) {
            self.start_chores(&mut activity);
        }
        false
    }

    /// Removes the store of a workspace that is going.
    pub fn discard(&self) {
        let mut guard = self.inventory.lock();
        (*guard, self.activity.lock().is_loaded) = (None, false);
        let _ = runward_os::remove_tree(&self.directory);
    }

    pub(crate) fn discard_unless_loaded(&self) {
        if let Some(None) = self.inventory.try_lock().as_deref() {
            let _ = runward_os::remove_tree(&self.directory);
        }
    }

    /// Runs `change` if no scan is needed first.
    fn if_quiet<T>(&self, is_tracked: bool, change: impl FnOnce(&mut Activity) -> T) -> Option<T> {
        let (mut guard, mut activity) = (self.inventory.try_lock(), self.activity.lock());
        if activity.is_watched(is_tracked) {
            let inventory = guard.as_mut()?.as_mut()?;
            let began_ns = now_ns();
            inventory.is_quiet().then(|| inventory.scanned_ns = began_ns)?;
            activity.last_used = Instant::now();
        }
        Some(change(&mut activity))
    }

    /// The inventory just after a scan, with as many chores done as [`MAX_WAIT`] allows. `None` if that has not been
    /// enough even for the first scan.
    fn caught_up(self: &Arc<Self>) -> Option<Locked<'_>> {
        self.warm_up();
        self.await_chores().then_some(())?;
        let mut locked = self.scanned();
        if locked.inventory().has_chores() && !self.are_chores_overdue() {
            drop(locked);
            self.await_chores();
            locked = self.scanned();
        }
        Some(locked)
    }

    /// Says whether the inventory is loaded.
    fn await_chores(&self) -> bool {
        let mut activity = self.activity.lock();
        while let Some(since) = activity.chores_since
            && !self.chores_done.wait_until(&mut activity, since + MAX_WAIT).timed_out()
        {}
        activity.is_loaded
    }

    fn are_chores_overdue(&self) -> bool {
        self.activity.lock().chores_since.is_some_and(|since| since.elapsed() >= MAX_WAIT)
    }

    fn scanned(self: &Arc<Self>) -> Locked<'_> {
        let mut guard = self.inventory.lock();
        self.scan(self.loaded(&mut guard));
        Locked(guard)
    }

    /// Runs `work` just after a scan, however long the first takes.
    pub(crate) fn with_fresh_inventory<T>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Inventory) -> T,
    ) -> T {
        work(self.caught_up().unwrap_or_else(|| self.scanned()).inventory())
    }

    fn loaded<'a>(self: &Arc<Self>, guard: &'a mut Option<Inventory>) -> &'a mut Inventory {
        guard.get_or_insert_with(|| {
            let store = Store::open(&self.directory, self.limits.max_bytes, self.created_ms);
            let store = store.hiding(self.limits.hidden.patterns(), self.created_ms);
            let mut inventory = Inventory::open(&self.workspace, store, self.limits.clone());
            let mut activity = self.activity.lock();
            let resumed = activity.actors.iter().filter(|it| it.sight != Sight::BeganLater);
            // An opaque directory has no index, so it is searched for what is newer than the jobs.
            let earliest_ms = resumed.clone().map(|it| it.action.created_ms).min();
            inventory.scanned_ns =
                earliest_ms.map_or(inventory.scanned_ns, |ms| ms.cast_signed() * 1_000_000);
            let unknown = resumed.filter(|it| {
                !inventory.has_baseline && it.is_tracked && it.role == Role::Foreground
            });
            let unknown: Vec<_> = unknown.map(|it| unrecorded(it.action.clone())).collect();
            activity.unrecorded.extend(unknown);
            drop(activity);

            let recovered = undo_plan::recover(&mut inventory);
            let is_recovered = recovered.is_some();
            self.activity.lock().claims.extend(recovered);
            self.scan(&mut inventory);
            if is_recovered {
                undo_plan::forget_plan(&inventory);
            }
            inventory.prune();
            self.activity.lock().is_loaded = true;
            inventory
        })
    }

    pub(crate) fn claim(self: &Arc<Self>, inventory: &mut Inventory, claim: Claim) {
        self.activity.lock().claims.push(claim);
        self.scan(inventory);
    }

    /// Finds what has changed, records who can have done it, and leaves the slow rest to the chores.
    pub(crate) fn scan(self: &Arc<Self>, inventory: &mut Inventory) {
        let (actors, claims, redactor) = {
            let mut activity = self.activity.lock();
            inventory.unsaved_steps.append(&mut activity.unrecorded);
            let actors = activity.actors.clone();
            let late = activity.actors.iter_mut().filter(|actor| actor.sight == Sight::BeganLater);
            late.for_each(|actor| actor.sight = Sight::Whole);
            (actors, std::mem::take(&mut activity.claims), Arc::clone(&activity.redactor))
        };
        if !Arc::ptr_eq(&redactor, &inventory.store.redactor)
            && let Err(error) = inventory.store.set_redactor(redactor)
        {
            tracing::warn!(%error, "cannot cut new secrets out of a workspace's older copies");
        }
        let purpose = match actors.is_empty() && claims.is_empty() {
            _ if !inventory.has_baseline => Purpose::Baseline,
            true => Purpose::Owner,
            false => Purpose::Jobs,
        };
        let found = inventory.scan(purpose);
        let steps = attribute(found, &actors, claims, |entry| inventory.changed_ns(entry));
        let mut activity = self.activity.lock();
        for action in steps.iter().flat_map(Step::listed_under) {
            activity.actor(&action.id).into_iter().for_each(|actor| actor.has_steps = true);
        }
        activity.last_used = Instant::now();
        drop(activity);
        let has_grown = !inventory.index.unsaved.is_empty();
        inventory.unsaved_steps.extend(steps);
        inventory.save();
        inventory.must_prune |= has_grown && inventory.is_nearly_full();
        if inventory.has_chores() {
            self.start_chores(&mut self.activity.lock());
        }
    }

    fn start_chores(self: &Arc<Self>, activity: &mut Activity) {
        if activity.chores_since.is_none() {
            let tracker = Arc::clone(self);
            let started = std::thread::Builder::new()
                .name("changes".into())
                .spawn(move || tracker.do_chores());
            activity.chores_since = started.ok().map(|_| Instant::now());
        }
    }

    fn do_chores(self: &Arc<Self>) {
        let mut guard = self.inventory.lock();
        let done = catch_unwind(AssertUnwindSafe(|| {
            self.loaded(&mut guard);
            while let Some(inventory) = guard.as_mut().filter(|inventory| inventory.has_chores()) {
                inventory.do_some_chores();
                MutexGuard::bump(&mut guard);
            }
        }));
        let mut activity = self.activity.lock();
        if done.is_err() {
            (*guard, activity.is_loaded) = (None, false);
        }
        activity.chores_since = None;
        self.chores_done.notify_all();
    }
}

/// A locked inventory that is loaded.
struct Locked<'a>(MutexGuard<'a, Option<Inventory>>);

impl Locked<'_> {
    fn inventory(&mut self) -> &mut Inventory {
        self.0.as_mut().expect("it was loaded under this lock")
    }
}

#[cfg(test)]
mod tests;
