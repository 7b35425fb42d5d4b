//! What takes too long to bring about with a real server: a first copy that stalls, and a job that is a minute old.

use runward_protocol::{UncoveredPath, Undo, Undone};
use runward_workspace::Root;

use super::*;

struct Site {
    _directory: tempfile::TempDir,
    tracker: Arc<Tracker>,
    job: ActionRef,
}

/// Its chores seem to have begun long ago, and never do anything.
fn stalled() -> Site {
    let directory = tempfile::tempdir().unwrap();
    let root = runward_os::real_path(directory.path()).unwrap();
    std::fs::create_dir(root.join("workspace")).unwrap();
    std::fs::write(root.join("workspace/old"), "1").unwrap();
    let limits =
        Limits { max_bytes: 1 << 20, max_age: Duration::from_secs(600), hidden: Arc::default() };
    let tracker = Arc::new(Tracker::new(
        root.join("workspace"),
        root.join("store"),
        Warden::new(root.join("guard")),
        limits,
    ));
    tracker.activity.lock().chores_since = Some(Instant::now() - MAX_WAIT);
    let job =
        ActionRef { id: "job".into(), session: "default".into(), created_ms: tracker.created_ms };
    Site { _directory: directory, tracker, job }
}

/// Runs a job that removes the file. Returns its result, and what an undo would leave.
fn remove_file(Site { tracker, job, .. }: &Site) -> (JobChanges, Undone) {
    tracker.begin(Actor::new(job.clone(), true));
    std::fs::remove_file(tracker.workspace.join("old")).unwrap();
    let changes = tracker.end(&job.id, Left::Nothing).unwrap();
    let workspace =
        Workspace::new(Root::open(&tracker.workspace, Vec::new()).unwrap(), Secrets::default());
    let selection = Some(Selection::One(job.clone()));
    (changes, tracker.prepare_undo(&workspace, selection, &Undo::default()).unwrap().1)
}

fn unfinished(path: &str) -> Vec<UncoveredPath> {
    vec![UncoveredPath { path: path.into(), reason: "the first copy was not finished".into() }]
}

#[test]
fn a_file_that_had_no_copy_yet_is_listed_and_not_undoable() {
    let site = stalled();
    drop(site.tracker.scanned());
    let (changes, undone) = remove_file(&site);
    assert_eq!((&*changes.changes[0].path, changes.not_undoable), ("old", unfinished("old")));
    assert_eq!((undone.files, undone.not_restored), (Vec::new(), unfinished("old")));
}

#[test]
fn a_job_that_ran_before_the_first_scan_says_so() {
    let (changes, undone) = remove_file(&stalled());
    assert_eq!((changes.changes, changes.not_undoable), (Vec::new(), unfinished("./")));
    assert_eq!((undone.files, undone.not_restored), (Vec::new(), unfinished("./")));
}

#[test]
fn what_changes_beside_an_old_job_that_was_left_running_may_be_the_owners() {
    let Site { tracker, job, _directory } = stalled();
    drop(tracker.scanned());
    let server =
        ActionRef { id: "server".into(), created_ms: job.created_ms - 61_000, ..job.clone() };
    tracker.begin(Actor::new(server, true));
    tracker.begin(Actor::new(job.clone(), true));
    assert_eq!(tracker.end(&job.id, Left::Nothing), None);
    std::fs::write(tracker.workspace.join("notes"), "the owner's").unwrap();
    let changes = tracker.end("server", Left::Nothing).unwrap().changes;
    assert_eq!(changes[0].shared, Some(runward_protocol::Shared::Background));
}
