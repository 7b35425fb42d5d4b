//! The steps of a workspace's history, and what several of them come to. A step is stored, so its types may only gain
//! variants, and last fields with defaults.

use std::collections::BTreeMap;

use runward_protocol::{ChangeKind, Shared};
use serde::{Deserialize, Serialize};

use crate::version::{Gap, Kind, Version, is_same};

/// A job, or another action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionRef {
    pub id: String,
    pub session: String,
    pub created_ms: u64,
}

/// What a possible author was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    Foreground,
    /// Its command was over, and it had processes left.
    Background,
    /// It ran for only part of the time since the scan before, or may have.
    Unobserved,
}

/// What one scan found, and who can have done it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub found_ms: u64,
    pub authors: Vec<(ActionRef, Role)>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub path: Vec<u8>,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// The actions that a listing or an undo is about.
#[derive(Clone, Debug)]
pub enum Selection {
    One(ActionRef),
    /// Those from `from_ms` on, of one session or of all. `first` is the action whose time that is, if it is one's.
    Since {
        first: Option<String>,
        from_ms: u64,
        session: Option<String>,
    },
}

/// A step that a selection covers.
pub struct Selected {
    pub entries: Vec<Entry>,
    /// When the first of its authors was accepted.
    pub began_ms: u64,
    /// The step's authors that are selected.
    pub own: Vec<String>,
    pub others: Vec<String>,
    pub shared: Option<Shared>,
    /// A selected job ran in the foreground. Otherwise the owner is as likely an author.
    pub is_foreground: bool,
    /// A job that is not selected ran in the foreground too, or may have.
    pub rival: Option<String>,
}

/// What several steps did to one path.
#[derive(Default)]
pub struct Net<'a> {
    /// From one version to another. There is more than one run where somebody else changed the path in between.
    pub runs: Vec<(Option<Version>, Option<Version>)>,
    /// Somebody else's version lies between two runs, which going back to the first would lose.
    pub is_interrupted: bool,
    pub steps: Vec<&'a Selected>,
    seen: Vec<Option<Version>>,
}

impl Entry {
    /// Says that anything below `path` may have changed.
    pub fn unknown(path: &[u8], gap: Gap) -> Self {
        let version = Some(Version::bare(Kind::Opaque, Some(gap)));
        Self { path: path.to_vec(), before: version, after: version }
    }
}

impl Step {
    /// Background processes are rarely the author of what changes while another command runs, so such a step is listed
    /// under that command alone.
    pub fn listed_under(&self) -> impl Iterator<Item = &ActionRef> {
        let has_foreground = self.authors.iter().any(|(_, role)| *role == Role::Foreground);
        let listed = self
            .authors
            .iter()
            .filter(move |(_, role)| *role != Role::Background || !has_foreground);
        listed.map(|(action, _)| action)
    }

    /// The newest job or action that ran in the foreground, if the step has anything that could be undone.
    pub fn undoable_author(&self) -> Option<ActionRef> {
        let mut versions =
            self.entries.iter().flat_map(|entry| [entry.before, entry.after]).flatten();
        versions.find(|version| !matches!(version.kind, Kind::Opaque | Kind::Repository))?;
        let foreground = self.authors.iter().filter(|(_, role)| *role == Role::Foreground);
        foreground.map(|(action, _)| action).max_by_key(|action| action.created_ms).cloned()
    }
}

impl Selected {
    /// Whether an undo takes it back.
    pub fn is_taken(&self, include_shared: bool) -> bool {
        self.is_foreground || include_shared
    }
}

impl Selection {
    pub fn from_ms(&self) -> u64 {
        match self {
            Self::One(action) => action.created_ms,
            Self::Since { from_ms, .. } => *from_ms,
        }
    }

    /// `steps` are oldest first.
    pub fn select(&self, steps: Vec<Step>) -> Vec<Selected> {
        // An action of the same millisecond is later than the first only if its step is.
        let first_step = match self {
            Self::Since { first: Some(id), .. } => {
                steps.iter().position(|step| step.listed_under().any(|action| action.id == *id))
            }
            _ => None,
        };
        let selected = steps.into_iter().enumerate().filter_map(|(position, step)| {
            let covers = |action: &ActionRef| match self {
                Self::One(one) => one.id == action.id,
                Self::Since { from_ms, session, .. } => {
                    (action.created_ms, Some(position)) >= (*from_ms, first_step)
                        && session.as_ref().is_none_or(|session| *session == action.session)
                }
            };
            let own: Vec<_> =
                step.listed_under().filter(|it| covers(it)).map(|it| it.id.clone()).collect();
            let (inside, outside): (Vec<_>, Vec<_>) =
                step.authors.iter().partition(|(action, _)| covers(action));
            let has_role = |wanted| inside.iter().any(|(_, role)| *role == wanted);
            let shared = match has_role(Role::Foreground) {
                true => (step.authors.len() > 1).then_some(Shared::Overlap),
                false if has_role(Role::Unobserved) => Some(Shared::Unobserved),
                false => Some(Shared::Background),
            };
            let rival = outside.iter().find(|(_, role)| *role != Role::Background);
            let others = step.authors.iter().map(|(action, _)| &action.id);
            (!own.is_empty()).then(|| Selected {
                others: others.filter(|id| !own.contains(id)).cloned().collect(),
                own,
                began_ms: step.authors.iter().map(|(it, _)| it.created_ms).min().unwrap_or(0),
                shared,
                is_foreground: has_role(Role::Foreground),
                rival: rival.map(|(action, _)| action.id.clone()),
                entries: step.entries,
            })
        });
        selected.collect()
    }
}

/// By path, without the paths that ended as they began.
pub fn net<'a>(steps: impl IntoIterator<Item = &'a Selected>) -> BTreeMap<&'a [u8], Net<'a>> {
    let mut nets = BTreeMap::<_, Net>::new();
    for step in steps {
        for Entry { path, before, after } in &step.entries {
            let net = nets.entry(&path[..]).or_default();
            match net.runs.last_mut() {
                Some((_, end)) if is_same(end, before) => *end = *after,
                last => {
                    let is_known = net.seen.iter().rev().any(|version| is_same(version, before));
                    net.is_interrupted |= last.is_some() && !is_known;
                    net.runs.push((*before, *after));
                    net.seen.push(*before);
                }
            }
            net.seen.push(*after);
            net.steps.push(step);
        }
    }
    nets.retain(|_, net| {
        let is_news = |(before, after): &_| !is_same(before, after) || is_unreadable(before, after);
        net.runs.iter().any(is_news)
    });
    nets
}

/// A directory that could not be read may have changed in any way.
pub fn is_unreadable(before: &Option<Version>, after: &Option<Version>) -> bool {
    before.iter().chain(after).any(|version| version.is_directory() && version.gap.is_some())
}

impl Net<'_> {
    pub fn before(&self) -> Option<Version> {
        self.runs.first()?.0
    }

    pub fn after(&self) -> Option<Version> {
        self.runs.last()?.1
    }

    pub fn change(&self) -> ChangeKind {
        change_between(&self.before(), &self.after())
    }

    /// The greatest doubt about any of its steps.
    pub fn shared(&self) -> Option<Shared> {
        self.steps
            .iter()
            .filter_map(|step| step.shared)
            .max_by_key(|shared| *shared != Shared::Overlap)
    }
}

pub fn change_between(before: &Option<Version>, after: &Option<Version>) -> ChangeKind {
    match (before, after) {
        (_, None) => ChangeKind::Deleted,
        (None, _) => ChangeKind::Created,
        _ => ChangeKind::Modified,
    }
}
