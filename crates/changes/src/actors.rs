//! The jobs that are open in a workspace, and which of them can have made a change.

use std::collections::{BTreeMap, BTreeSet};

use crate::history::{ActionRef, Entry, Role, Step};
use crate::paths::ancestors;
use crate::version::{Gap, now_ms};

/// A step names no more jobs with background processes than this beside a command that ran.
const MAX_BYSTANDERS: usize = 8;

/// A job that is older than this and was left running is most likely a server or a watcher, beside which the owner works.
const SERVER_AGE_MS: u64 = 60_000;

/// A job that can change the workspace.
#[derive(Clone, Debug)]
pub struct Actor {
    pub action: ActionRef,
    /// The job's session tracks changes. Any other job counts only so that its changes are not taken for another's.
    pub is_tracked: bool,
    /// A notebook's kernel, which does the work of its cells and so is no rival of theirs.
    pub kernel: Option<String>,
    /// The history may have steps of the job.
    pub has_steps: bool,
    /// Its session has gone on to other jobs.
    pub(crate) is_left_running: bool,
    pub(crate) role: Role,
    pub(crate) sight: Sight,
}

/// What a job has left when its command is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Left {
    Nothing,
    Processes,
}

/// For how much of the time since the last scan a job has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Whole,
    /// It began without a scan.
    BeganLater,
    /// It is from before a restart, and its supervisor has not said yet how it stands.
    Unknown,
    /// It ended at this time, while no server ran.
    EndedAt(i64),
}

/// Paths that a file action or an undo has just written, so that nobody else is their author.
pub struct Claim {
    /// `None` for an action of a session that tracks no changes.
    pub action: Option<ActionRef>,
    /// With the directories above them.
    paths: BTreeSet<Vec<u8>>,
}

impl Actor {
    pub fn new(action: ActionRef, is_tracked: bool) -> Self {
        let (role, sight) = (Role::Foreground, Sight::Whole);
        Self {
            action,
            is_tracked,
            kernel: None,
            has_steps: false,
            is_left_running: false,
            role,
            sight,
        }
    }

    fn role_at(&self, changed_ns: impl FnOnce() -> i64) -> Role {
        let age_ms = now_ms().saturating_sub(self.action.created_ms);
        match self.sight {
            Sight::Whole if self.is_left_running && age_ms > SERVER_AGE_MS => Role::Background,
            Sight::Whole => self.role,
            Sight::EndedAt(ended_ns) if changed_ns() <= ended_ns => self.role,
            _ => Role::Unobserved,
        }
    }
}

impl Claim {
    pub fn new<'a>(action: Option<ActionRef>, paths: impl Iterator<Item = &'a [u8]>) -> Self {
        let with_ancestors = paths.flat_map(|path| ancestors(path).chain([path]));
        Self { action, paths: with_ancestors.map(<[u8]>::to_vec).collect() }
    }
}

/// Says of an action that it ran while the workspace was not known, so that anything may have changed.
pub fn unrecorded(action: ActionRef) -> Step {
    step(vec![(action, Role::Foreground)], vec![Entry::unknown(b"", Gap::Unfinished)])
}

/// Shares out what a scan found. What no tracked action can have done is the owner's, and gets no step.
pub fn attribute(
    mut entries: Vec<Entry>,
    actors: &[Actor],
    claims: Vec<Claim>,
    mut changed_ns: impl FnMut(&Entry) -> i64,
) -> Vec<Step> {
    let mut steps = Vec::new();
    for Claim { action, paths } in claims {
        let claimed: Vec<_> = entries.extract_if(.., |entry| paths.contains(&entry.path)).collect();
        let action = action.filter(|_| !claimed.is_empty());
        steps.extend(action.map(|action| step(vec![(action, Role::Foreground)], claimed)));
    }
    if !actors.iter().any(|actor| actor.is_tracked) {
        return steps;
    }
    let mut by_roles = BTreeMap::<Vec<Role>, Vec<Entry>>::new();
    let are_roles_fixed = !actors.iter().any(|actor| matches!(actor.sight, Sight::EndedAt(_)));
    while let Some(entry) = entries.pop() {
        let roles = actors.iter().map(|actor| actor.role_at(|| changed_ns(&entry))).collect();
        let alike = by_roles.entry(roles).or_default();
        alike.push(entry);
        if are_roles_fixed {
            alike.append(&mut entries);
        }
    }
    steps.extend(
        by_roles.into_iter().map(|(roles, entries)| step(authors(actors, &roles), entries)),
    );
    steps
}

fn authors(actors: &[Actor], roles: &[Role]) -> Vec<(ActionRef, Role)> {
    let all = || actors.iter().zip(roles.iter().copied());
    let foreground: Vec<_> = all().filter(|(_, role)| *role == Role::Foreground).collect();
    let mut bystanders = 0;
    let possible = all().rev().filter(|(actor, role)| match role {
        _ if foreground.is_empty() => true,
        Role::Foreground => true,
        Role::Unobserved => !matches!(actor.sight, Sight::EndedAt(_)),
        Role::Background => {
            let runs_a_cell = foreground
                .iter()
                .any(|(cell, _)| cell.kernel.is_some() && cell.kernel == actor.kernel);
            bystanders += usize::from(!runs_a_cell);
            !runs_a_cell && bystanders <= MAX_BYSTANDERS
        }
    });
    possible.map(|(actor, role)| (actor.action.clone(), role)).collect()
}

fn step(authors: Vec<(ActionRef, Role)>, entries: Vec<Entry>) -> Step {
    Step { found_ms: now_ms(), authors, entries }
}
