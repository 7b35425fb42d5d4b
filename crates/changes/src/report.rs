//! Puts changes into the forms that callers get: a job's short list, and the answer to `list_changes`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use runward_protocol::limits::HTTP_OUTPUT_BYTES;
use runward_protocol::{
    ChangeKind, ChangeList, ChangedPath, Error, ErrorKind, JobChanges, ListChanges, ListedChange,
    Result, Shared, UncoveredPath,
};
use runward_workspace::{Differ, Workspace, guest_bytes, host_path, strip_root};

use crate::assess::{HEAD_MOVED, MOVED_IN, Verdict, assess, foreseen_obstacle, moved_in};
use crate::history::{Net, Selected, Selection, net};
use crate::inventory::Inventory;
use crate::paths::{ancestors, parent, text};
use crate::store::Store;
use crate::version::{Kind, Version, is_same};

const MAX_JOB_CHANGES: usize = 50;
const MAX_NAMED_ACTIONS: usize = 8;
/// About what a listed file takes besides its path and its diff.
const LISTED_BYTES: usize = 48;

pub const FORGOTTEN: &str = "changes from that far back are not kept";

/// The paths that a request names, each with all that is below it. With none, every path.
pub struct PathFilter(HashSet<Vec<u8>>);

impl PathFilter {
    pub fn new(paths: &[String], workspace: &Path) -> Result<Self> {
        let relative = |given: &String| {
            let path = host_path(given.as_ref());
            let inside = if path.has_root() {
                strip_root(&path, workspace)
            } else {
                Some(path.into_owned())
            };
            let bytes = guest_bytes(&inside?).into_owned();
            let mut names = Vec::new();
            for name in
                bytes.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."))
            {
                if name == b".." { names.pop().map(drop)? } else { names.push(name) }
            }
            Some(names.join(&b'/'))
        };
        let each = paths.iter().filter(|path| !path.is_empty()).map(|given| {
            relative(given).ok_or_else(|| {
                let message = format!("`paths`: {given:.200} is outside the workspace");
                Error::new(
                    ErrorKind::PathOutsideWorkspace,
                    message,
                    "Give paths as list_changes shows them.",
                )
            })
        });
        each.collect::<Result<_>>().map(Self)
    }

    pub fn covers(&self, path: &[u8]) -> bool {
        // A name that is not UTF-8 is known to the caller only as it was shown.
        self.0.is_empty()
            || ancestors(path)
                .chain([path, b""])
                .any(|path| self.0.contains(path) || self.0.contains(text(path).as_bytes()))
    }

    /// Whether it covers the change, or names something inside the untracked directory that changed.
    pub fn meets(&self, path: &[u8], net: &Net) -> bool {
        let is_inside = |named: &Vec<u8>| ancestors(named).any(|above| above == path);
        self.covers(path) || is_untracked(net) && self.0.iter().any(is_inside)
    }

    /// Keeps the changes that it covers, and those of the directories that they have to be put back in.
    pub fn apply(&self, nets: &mut BTreeMap<&[u8], Net>) {
        let restored =
            nets.iter().filter(|(path, net)| net.before().is_some() && self.covers(path));
        let needed: HashSet<_> = restored.flat_map(|(path, _)| ancestors(path)).collect();
        let is_gone = |net: &Net| !net.after().is_some_and(|after| after.is_directory());
        nets.retain(|path, net| self.meets(path, net) || needed.contains(path) && is_gone(net));
    }
}

/// A path as callers see it.
pub fn shown(path: &[u8], before: &Option<Version>, after: &Option<Version>) -> String {
    let is_directory = after.or(*before).is_some_and(|version| !version.is_leaf());
    format!("{}{}", text(path), if is_directory { "/" } else { "" })
}

/// Whether the change is of an untracked directory, which is never listed as a file is.
fn is_untracked(net: &Net) -> bool {
    let is_tracked = |version: &Version| !matches!(version.kind, Kind::Opaque | Kind::Repository);
    !net.before().iter().chain(&net.after()).any(is_tracked)
        || net.runs.iter().all(|(one, other)| is_same(one, other))
}

/// The changes that are worth a line. A directory that came or went with its files is not.
fn listed<'a, 'n>(
    nets: &'n BTreeMap<&'a [u8], Net<'a>>,
) -> impl Iterator<Item = (&'a [u8], &'n Net<'a>)> {
    let tracked =
        || nets.iter().filter(|(_, net)| !is_untracked(net)).map(|(path, net)| (*path, net));
    let parents: HashSet<_> = tracked().map(|(path, _)| parent(path)).collect();
    tracked()
        .filter(move |(path, net)| net.change() == ChangeKind::Modified || !parents.contains(path))
}

fn uncovered<'a>(
    store: &Store,
    nets: impl Iterator<Item = (&'a &'a [u8], &'a Net<'a>)>,
    moved_in: &HashSet<&[u8]>,
) -> Vec<UncoveredPath> {
    let each = nets.filter_map(|(path, net)| {
        let reason =
            foreseen_obstacle(store, net).or(moved_in.get(path).and(Some(MOVED_IN)))?.into();
        Some(UncoveredPath { path: shown(path, &net.before(), &net.after()), reason })
    });
    capped(each)
}

/// The first few, and a last entry that counts the rest.
pub fn capped(mut all: impl Iterator<Item = UncoveredPath>) -> Vec<UncoveredPath> {
    let mut first: Vec<_> = all.by_ref().take(MAX_JOB_CHANGES).collect();
    let rest = all.count();
    first.extend(
        (rest > 0)
            .then(|| UncoveredPath { path: "./".into(), reason: format!("{rest} more paths") }),
    );
    first
}

/// The last few of `ids`, each once.
pub fn last_few<'a>(ids: impl DoubleEndedIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut last: Vec<_> =
        ids.rev().filter(|id| seen.insert(*id)).take(MAX_NAMED_ACTIONS).cloned().collect();
    last.reverse();
    last
}

/// `steps` are those of one job. `None` if it changed nothing.
pub fn job_changes(inventory: &Inventory, steps: &[Selected]) -> Option<JobChanges> {
    let nets = net(steps.iter().filter(|step| step.shared != Some(Shared::Unobserved)));
    let mut all: Vec<_> = listed(&nets).collect();
    let changes_total = all.len() as u64;
    if all.len() > MAX_JOB_CHANGES {
        // What was lost matters more than what was added.
        all.sort_by_key(|(_, net)| net.change() == ChangeKind::Created);
    }
    let changes = all.iter().take(MAX_JOB_CHANGES).map(|(path, net)| ChangedPath {
        path: shown(path, &net.before(), &net.after()),
        change: net.change(),
        shared: net.shared(),
    });
    let mut not_undoable = uncovered(&inventory.store, nets.iter(), &moved_in(inventory, &nets));
    if steps.iter().any(|step| step.shared == Some(Shared::Unobserved)) {
        let reason = "more changed while the server was not watching: see list_changes".into();
        not_undoable.push(UncoveredPath { path: "./".into(), reason });
    }
    let shared_with =
        last_few(nets.values().flat_map(|net| &net.steps).flat_map(|step| &step.others));
    let changes =
        JobChanges { changes: changes.collect(), changes_total, shared_with, not_undoable };
    (changes != JobChanges::default()).then_some(changes)
}

/// Why an undo leaves what no selected command was running for.
pub fn doubt(shared: Option<Shared>) -> &'static str {
    match shared {
        Some(Shared::Unobserved) => {
            "changed while the server was not watching, so perhaps by the user"
        }
        _ => "changed between commands, by a background process or by the user",
    }
}

/// The index must be up to date. `running` is a selected job that has changed something and is not over.
/// `preview` is the `include_shared` of an undo. With it, a file that the undo covers shows only what is taken back.
pub fn list(
    inventory: &Inventory,
    workspace: &Workspace,
    (selection, steps): (&Selection, &[Selected]),
    running: Option<&str>,
    request: &ListChanges,
    preview: Option<bool>,
) -> Result<ChangeList> {
    let filter = PathFilter::new(&request.paths, &inventory.workspace)?;
    let include_shared = preview.unwrap_or(false);
    let (taken, doubtful): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| step.is_taken(include_shared));
    let mut taken = net(taken);
    filter.apply(&mut taken);
    let verdicts = assess(inventory, workspace, &taken, include_shared);
    let mut nets = if preview.is_some() { net(doubtful) } else { net(steps) };
    if preview.is_some() {
        nets.extend(taken);
    }
    nets.retain(|path, net| filter.meets(path, net));
    // Undo has no way to ask for a whole session, so only a named start can lie too far back.
    let is_cut = selection.from_ms() <= inventory.store.forgotten_until_ms();
    let is_named = !matches!(selection, Selection::Since { first: None, .. });
    let reason = |path: &[u8], net: &Net| match verdicts.get(path) {
        _ if is_cut && is_named => Some(FORGOTTEN.into()),
        _ if running.is_some() => running.map(|id| format!("{id} is still running")),
        Some(Verdict::Restore) => None,
        Some(Verdict::Done) => Some("it is as it was already".into()),
        Some(Verdict::Leave(reason)) => Some((*reason).into()),
        Some(Verdict::ChangedLater) => Some("it has changed again since".into()),
        Some(Verdict::Rival(id)) => Some(format!("{id} ran too, and may have changed it")),
        None => Some(doubt(net.shared()).into()),
    };
    let mut room = usize::try_from(request.max_output_bytes.unwrap_or(HTTP_OUTPUT_BYTES))
        .unwrap_or(usize::MAX);
    let mut list =
        ChangeList { files_total: listed(&nets).count() as u64, ..ChangeList::default() };
    let mut differ = Differ::new(&inventory.store.redactor.secrets, room);
    for (path, net) in listed(&nets) {
        let mut file = ListedChange {
            path: shown(path, &net.before(), &net.after()),
            change: net.change(),
            undoable: false,
            reason: reason(path, net),
            changed_by: last_few(
                net.steps.iter().flat_map(|step| step.others.iter().chain(&step.own)),
            ),
            shared: net.shared(),
            diff: None,
        };
        let texts = file.changed_by.iter().chain(&file.reason).chain([&file.path]);
        let Some(left) = room.checked_sub(LISTED_BYTES + texts.map(String::len).sum::<usize>())
        else {
            break;
        };
        file.undoable = file.reason.is_none();
        // One long diff must not crowd out all the others.
        let share = if list.files_total == 1 { left } else { left / 2 };
        file.diff = request.diff.then(|| diff(&inventory.store, &mut differ, path, net, share));
        room = left.saturating_sub(file.diff.as_ref().map_or(0, String::len));
        list.files.push(file);
    }
    let untracked = nets.iter().filter(|(_, net)| is_untracked(net));
    list.not_undoable = uncovered(&inventory.store, untracked, &HashSet::new());
    let notes = [
        (list.files.len() as u64 != list.files_total)
            .then_some("Not all files fit: narrow it with `paths`, or raise `max_output_bytes`."),
        (is_cut && (is_named || inventory.store.has_forgotten_steps()))
            .then_some("Some changes from that far back are not kept."),
        head_note(&list.not_undoable),
    ];
    list.message = join_notes(&notes);
    Ok(list)
}

/// One message of the notes that apply, if any does.
pub fn join_notes(notes: &[Option<&str>]) -> Option<String> {
    let notes: Vec<&str> = notes.iter().flatten().copied().collect();
    (!notes.is_empty()).then(|| notes.join(" "))
}

pub fn head_note(left: &[UncoveredPath]) -> Option<&'static str> {
    let note = "HEAD moved, and undo does not touch .git: commits, branches and the index stay as they are.";
    left.iter().any(|path| path.reason == HEAD_MOVED).then_some(note)
}

/// One diff for each run, so that what somebody else did between two is in neither.
fn diff(store: &Store, differ: &mut Differ, path: &[u8], net: &Net, max_bytes: usize) -> String {
    let (name, mut all) = (text(path), String::new());
    for (before, after) in net.runs.iter().filter(|(before, after)| !is_same(before, after)) {
        if let (Some(old), Some(new)) = (before, after)
            && old.mode != new.mode
        {
            all += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode);
        }
        let leaves = [before, after].map(|version| version.filter(Version::is_leaf));
        let [old, new] = leaves.map(|leaf| leaf.map(|leaf| store.get(leaf.digest?)));
        if old != new || old == Some(None) {
            let [old, new] =
                [&old, &new].map(|side| side.as_ref().map(|bytes| (&*name, bytes.as_deref())));
            all += &differ.diff(old, new, max_bytes.saturating_sub(all.len()));
        }
        if all.len() > max_bytes {
            break;
        }
    }
    all
}
