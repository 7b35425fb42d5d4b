//! Decides, for each changed path, whether an undo can put it back. Listings and undo both ask here, so they agree.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use runward_workspace::{Workspace, guest_path};

use crate::history::{Net, is_unreadable};
use crate::inventory::Inventory;
use crate::paths::{Opener, ancestors, join, parent};
use crate::store::Store;
use crate::version::{Gap, Kind, Version, is_same};

pub const HEAD_MOVED: &str = "HEAD moved";
pub const MOVED_IN: &str = "it may have been moved from where undo cannot put it back";
/// The most that a file's time can lag the clock.
const CLOCK_TICK_NS: i64 = 20_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Restore,
    /// It is as it was already.
    Done,
    /// It stays, for this reason, and the rest can be undone.
    Leave(&'static str),
    /// Somebody has changed it since.
    ChangedLater,
    /// This other job may have made the change.
    Rival(String),
}

/// Why the store cannot take a path from `after` back to `before`, and forward again.
pub fn obstacle(
    store: &Store,
    before: &Option<Version>,
    after: &Option<Version>,
) -> Option<&'static str> {
    let of_version = |version: &Version| match (version.kind, version.gap, version.digest) {
        (Kind::Repository, ..) if before.is_some() && after.is_some() => Some(HEAD_MOVED),
        (Kind::Repository, ..) => Some("git's own directory"),
        (Kind::Special, ..) => Some("not a regular file"),
        (Kind::Link, ..) if cfg!(windows) => Some("a link, which takes a privilege on Windows"),
        (Kind::Directory, ..) => None,
        (_, Some(gap @ Gap::SecretName), _) => Some(gap.reason()),
        (_, _, Some(digest)) if store.has(digest) => None,
        (_, gap, _) => {
            Some(gap.map_or("its copy is lost, or a secret in it has changed", Gap::reason))
        }
    };
    // A directory that was never read may have held anything.
    let was_unread = before.filter(|it| it.is_directory() && after.is_none()).and_then(|it| it.gap);
    was_unread.map(Gap::reason).or_else(|| before.iter().chain(after).find_map(of_version))
}

/// What a job's result says of a change that it is too early to [`assess`].
pub fn foreseen_obstacle(store: &Store, net: &Net) -> Option<&'static str> {
    let (before, after) = (net.before(), net.after());
    let of_directory =
        is_unreadable(&before, &after).then(|| before.iter().chain(&after).find_map(|it| it.gap));
    obstacle(store, &before, &after).or(of_directory.flatten().map(Gap::reason))
}

/// The files that seem to have been renamed out of an ignored directory, or from a file that has no copy. An undo
/// cannot bring the old name back, so removing the new one would remove the only copy in the workspace.
pub fn moved_in<'a>(inventory: &Inventory, nets: &BTreeMap<&'a [u8], Net>) -> HashSet<&'a [u8]> {
    let former = || nets.values().filter_map(Net::before);
    let (restorable, lost): (Vec<_>, Vec<_>) = former()
        .filter(Version::is_leaf)
        .partition(|before| obstacle(&inventory.store, &Some(*before), &None).is_none());
    let [restorable, lost] =
        [restorable, lost].map(|all| all.iter().map(|it| it.stamp).collect::<HashSet<_>>());
    let has_opaque = former().any(|before| before.kind == Kind::Opaque);
    let mut opener = has_opaque.then(|| Opener::new(&inventory.workspace).ok()).flatten();
    let mut is_older_than_action = |path: &[u8], net: &Net| {
        let (dir, name) = opener.as_mut()?.locate(path).ok()?;
        let began_ns = net.steps.first()?.began_ms.cast_signed() * 1_000_000;
        Some(dir.status(&name).ok()?.modified_ns < began_ns - CLOCK_TICK_NS)
    };
    let moved = nets.iter().filter(|(path, net)| {
        let is_new = |after: &Version| net.before().is_none_or(|old| old.stamp != after.stamp);
        net.after().filter(Version::is_leaf).filter(is_new).is_some_and(|after| {
            lost.contains(&after.stamp)
                || !restorable.contains(&after.stamp)
                    && is_older_than_action(path, net) == Some(true)
        })
    });
    moved.map(|(path, _)| *path).collect()
}

/// The index must be up to date.
pub fn assess<'a>(
    inventory: &Inventory,
    workspace: &Workspace,
    nets: &BTreeMap<&'a [u8], Net>,
    includes_shared: bool,
) -> BTreeMap<&'a [u8], Verdict> {
    let (index, mut verdicts) = (&inventory.index, BTreeMap::<&[u8], Verdict>::new());
    let moved_in = moved_in(inventory, nets);
    // A directory comes before what is in it.
    for (path, net) in nets {
        let (before, after, now) = (net.before(), net.after(), index.version(path));
        let is_opaque = |path| index.version(path).is_some_and(|it| it.kind == Kind::Opaque);
        let is_uncovered = before
            .iter()
            .chain(&after)
            .any(|it| !it.is_leaf() && !it.is_directory() || it.gap == Some(Gap::SecretName));
        let rival =
            net.steps.iter().find_map(|step| step.rival.clone()).filter(|_| !includes_shared);
        let verdict = if is_uncovered {
            Verdict::Leave(
                obstacle(&inventory.store, &before, &after).unwrap_or(Gap::SecretName.reason()),
            )
        } else if ancestors(path).chain([*path]).any(is_opaque) {
            Verdict::Leave(Gap::Ignored.reason())
        } else if is_same(&now, &before) {
            Verdict::Done
        } else if let Some(reason) =
            obstacle(&inventory.store, &before, &now.filter(|_| is_same(&now, &after)))
        {
            Verdict::Leave(reason)
        } else if moved_in.contains(path) {
            Verdict::Leave(MOVED_IN)
        } else if net.is_interrupted || !is_same(&now, &after) {
            Verdict::ChangedLater
        } else if !workspace.may_change(&guest_path(path)) {
            Verdict::Leave("protected against changes")
        } else if let Some(rival) = rival {
            Verdict::Rival(rival)
        } else {
            match verdicts.get(parent(path)) {
                _ if before.is_none() || index.is_directory(parent(path)) => Verdict::Restore,
                Some(verdict)
                    if nets[parent(path)].before().is_some_and(|it| it.is_directory()) =>
                {
                    verdict.clone()
                }
                _ => Verdict::ChangedLater,
            }
        };
        verdicts.insert(path, verdict);
    }
    keep_occupied_directories(inventory, nets, &mut verdicts);
    verdicts
}

/// A directory can go only if all that is in it goes.
fn keep_occupied_directories<'a>(
    Inventory { index, .. }: &Inventory,
    nets: &BTreeMap<&'a [u8], Net>,
    verdicts: &mut BTreeMap<&'a [u8], Verdict>,
) {
    let mut going = BTreeSet::new();
    for (path, net) in nets.iter().rev() {
        if verdicts[path] != Verdict::Restore || net.before().is_some_and(|it| it.is_directory()) {
            continue;
        }
        let is_unread =
            index.version(path).is_some_and(|now| now.is_directory() && now.gap.is_some());
        let mut children = index.children(path).map(|(name, _)| join(path, name));
        match children.find(|child| !going.contains(&child[..])) {
            None if !is_unread => _ = going.insert(*path),
            Some(child)
                if net.before().is_some()
                    && !matches!(verdicts.get(&child[..]), Some(Verdict::Leave(_))) =>
            {
                verdicts.insert(path, Verdict::ChangedLater);
            }
            _ => _ = verdicts.insert(path, Verdict::Leave("it holds files that stay")),
        }
    }
}
