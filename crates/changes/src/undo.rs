//! Undo: deciding what to put back, and then doing all of it or none.

use std::sync::Arc;

use runward_protocol::{ChangedPath, Error, ErrorKind, Result, UncoveredPath, Undo, Undone};
use runward_workspace::Workspace;

use crate::assess::{Verdict, assess};
use crate::history::{ActionRef, Selected, Selection, Step, change_between, net};
use crate::inventory::Inventory;
use crate::paths::{parent, text};
use crate::report::{FORGOTTEN, PathFilter, capped, doubt, head_note, join_notes, last_few, shown};
use crate::tracker::Tracker;
use crate::undo_plan::{Move, Plan, forget_plan};

const MAX_LISTED_FILES: usize = 1000;
const MAX_NAMED_PATHS: usize = 20;

/// An undo that has been checked, and has touched nothing yet.
pub struct PreparedUndo {
    tracker: Arc<Tracker>,
    moves: Vec<Move>,
}

impl PreparedUndo {
    /// The files that it would write or remove, relative to the workspace.
    pub fn paths(&self) -> Vec<std::path::PathBuf> {
        let files = self
            .moves
            .iter()
            .filter(|it| it.from.iter().chain(&it.to).any(|version| version.is_leaf()));
        files.map(|it| text(&it.path).to_string().into()).collect()
    }

    /// The size of each file that gets new content: before, if it exists, and after.
    pub fn sizes(&self) -> Vec<(Option<u64>, u64)> {
        let written =
            self.moves.iter().filter_map(|it| Some((it.from, it.to.filter(|to| to.is_leaf())?)));
        written.map(|(from, to)| (from.map(|from| from.size), to.size)).collect()
    }

    /// Records it as a change by `action`. `reached` is told of each step at which a test may cut it short.
    pub fn apply(self, action: ActionRef, reached: fn(&str)) -> Result<()> {
        if self.moves.is_empty() {
            return Ok(());
        }
        self.tracker.with_fresh_inventory(|inventory| {
            let claim = Plan::new(inventory, action, self.moves).apply(inventory, reached)?;
            self.tracker.claim(inventory, claim);
            forget_plan(inventory);
            Ok(())
        })
    }
}

impl Tracker {
    /// With no `selection`, it takes the last action that changed something.
    pub fn prepare_undo(
        self: &Arc<Self>,
        workspace: &Workspace,
        selection: Option<Selection>,
        request: &Undo,
    ) -> Result<(PreparedUndo, Undone)> {
        self.with_fresh_inventory(|inventory| {
            let selection =
                selection.map_or_else(|| last_action(inventory).map(Selection::One), Ok)?;
            if selection.from_ms() <= inventory.store.forgotten_until_ms() {
                let message = format!("nothing was undone, because {FORGOTTEN}");
                return Err(Error::new(ErrorKind::NotFound, message, "Name a later action."));
            }
            let steps = inventory.steps(&selection)?;
            if let Some(id) = self.still_running(&steps) {
                let message = format!("nothing was undone, because {id} is still running");
                return Err(Error::new(
                    ErrorKind::EditConflict,
                    message,
                    "Wait for it, or stop it.",
                ));
            }
            // A write through a mapping can leave no other trace.
            let files = steps
                .iter()
                .flat_map(|step| &step.entries)
                .filter(|it| it.after.is_some_and(|it| it.is_leaf()));
            let known = files.filter(|entry| inventory.index.get(&entry.path).is_some());
            inventory.suspects.extend(known.map(|entry| entry.path.clone()).collect::<Vec<_>>());
            self.scan(inventory);
            prepare(self, inventory, workspace, &steps, request)
        })
    }
}

fn last_action(inventory: &Inventory) -> Result<ActionRef> {
    let unsaved = inventory.unsaved_steps.iter().rev().find_map(Step::undoable_author);
    let stored = inventory.store.find_last(Step::undoable_author).map_err(Error::storage)?;
    unsaved.or(stored).ok_or_else(|| {
        let message = "no action has changed a file in this workspace";
        Error::new(ErrorKind::NotFound, message, "There is nothing to undo.")
    })
}

/// The index must be up to date.
fn prepare(
    tracker: &Arc<Tracker>,
    inventory: &Inventory,
    workspace: &Workspace,
    steps: &[Selected],
    request: &Undo,
) -> Result<(PreparedUndo, Undone)> {
    let filter = PathFilter::new(&request.paths, &inventory.workspace)?;
    let (taken, doubtful): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| step.is_taken(request.include_shared));
    let (mut nets, mut doubtful) = (net(taken), net(doubtful));
    filter.apply(&mut nets);
    doubtful.retain(|path, _| filter.covers(path) && !nets.contains_key(path));
    let verdicts = assess(inventory, workspace, &nets, request.include_shared);
    refuse_conflicts(verdicts.iter().map(|(path, verdict)| (*path, verdict)))?;

    let restored = || nets.iter().filter(|(path, _)| verdicts[*path] == Verdict::Restore);
    let moves: Vec<_> = restored()
        .map(|(path, net)| Move {
            path: path.to_vec(),
            from: inventory.index.version(path),
            to: net.before(),
        })
        .collect();
    let left = nets.iter().filter_map(|(path, net)| match verdicts[path] {
        Verdict::Leave(reason) => Some((path, net, reason)),
        _ => None,
    });
    let left = left.chain(doubtful.iter().map(|(path, net)| (path, net, doubt(net.shared()))));
    let not_restored = capped(left.map(|(path, net, reason)| UncoveredPath {
        path: shown(path, &net.before(), &net.after()),
        reason: reason.into(),
    }));
    let notes = [
        match (moves.is_empty(), nets.is_empty() && doubtful.is_empty()) {
            (_, true) if request.paths.is_empty() => {
                Some("There was nothing to undo: no file changed.")
            }
            (_, true) => Some("There was nothing to undo: none of these paths changed."),
            (true, _) if not_restored.is_empty() => Some("The files are as they were already."),
            _ => None,
        },
        head_note(&not_restored),
        (!doubtful.is_empty())
            .then_some("`include_shared` also undoes what the user may have changed."),
    ];
    let message = join_notes(&notes);

    let parents: std::collections::HashSet<_> = moves.iter().map(|it| parent(&it.path)).collect();
    let listed = moves
        .iter()
        .filter(|it| it.from.is_some() && it.to.is_some() || !parents.contains(&it.path[..]));
    let files = listed.clone().take(MAX_LISTED_FILES).map(|Move { path, from, to }| ChangedPath {
        path: shown(path, from, to),
        change: change_between(from, to),
        shared: None,
    });
    let undone = Undone {
        files: files.collect(),
        files_total: listed.count() as u64,
        undid: last_few(
            steps.iter().filter(|it| it.is_taken(request.include_shared)).flat_map(|it| &it.own),
        ),
        not_restored,
        message,
        ..Undone::default()
    };
    Ok((PreparedUndo { tracker: Arc::clone(tracker), moves }, undone))
}

fn refuse_conflicts<'a>(verdicts: impl Iterator<Item = (&'a [u8], &'a Verdict)>) -> Result<()> {
    let (mut later, mut contested, mut rival) = (Vec::new(), Vec::new(), None);
    for (path, verdict) in verdicts {
        match verdict {
            Verdict::ChangedLater => later.push(path),
            Verdict::Rival(id) => (rival, _) = (Some(id), contested.push(path)),
            Verdict::Restore | Verdict::Done | Verdict::Leave(_) => {}
        }
    }
    let (problem, paths, suggestion) = match rival {
        _ if !later.is_empty() => (
            "these have changed again since".into(),
            later,
            "Undo the later changes first, or name only the other files in `paths`.",
        ),
        Some(id) => (
            format!("{id} ran at the same time, and may be what changed these"),
            contested,
            "Undo both with `since`. Or set `include_shared`, and name the files that you mean in `paths`.",
        ),
        None => return Ok(()),
    };
    let mut named: Vec<_> = paths.iter().take(MAX_NAMED_PATHS).map(|path| text(path)).collect();
    named.extend(
        (paths.len() > named.len())
            .then(|| format!("and {} more", paths.len() - MAX_NAMED_PATHS).into()),
    );
    let message = format!("nothing was undone, because {problem}: {}", named.join(", "));
    Err(Error::new(ErrorKind::EditConflict, message, suggestion))
}
