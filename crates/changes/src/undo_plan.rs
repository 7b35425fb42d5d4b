//! Carries out an undo so that it happens whole or not at all, even through a crash.
//!
//! The plan is stored first. Then every file that comes back is written under a spare name, each file that it replaces
//! is renamed aside, and the new one is renamed into place. Up to there, renames can take it all back, with no need for
//! free space. Only once the store says that the plan was applied are the files that were set aside removed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use runward_protocol::{Error, Result};
use runward_workspace::{
    AtPath, Dir, Errno, Extended, MetadataExt, OpenOptions, guest_path, metadata_of, set_mode,
    try_set_owner,
};
use serde::{Deserialize, Serialize};

use crate::actors::Claim;
use crate::history::ActionRef;
use crate::inventory::Inventory;
use crate::paths::{Opener, ancestors, parent, text};
use crate::store::Store;
use crate::version::{self, Kind, Version};

/// The store's setting that holds the plan of an undo that is under way.
const PLAN: &str = "undo";
const OWNER_ACCESS: u32 = 0o700;
/// Above this many files, one sync of their file system is quicker than a sync of each.
const MAX_SINGLE_SYNCS: usize = 32;
const SET_ID_BITS: u32 = 0o6000;

#[derive(Serialize, Deserialize)]
pub struct Move {
    pub path: Vec<u8>,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    action: ActionRef,
    /// By path. Each has the length of the path of the nearest directory above it that is there throughout.
    moves: Vec<(Move, usize)>,
    /// Directories that must be writable for a while, and the modes that they have.
    unlocked: BTreeMap<Vec<u8>, u32>,
    is_applied: bool,
}

/// Where one move's spare files are.
struct Spares {
    dir: Arc<Dir>,
    staged: OsString,
    aside: OsString,
}

impl Plan {
    pub fn new(inventory: &Inventory, action: ActionRef, moves: Vec<Move>) -> Self {
        let Inventory { index, workspace, .. } = inventory;
        let is_directory = |version: &Option<Version>| version.is_some_and(|it| it.is_directory());
        let passing = moves.iter().filter(|it| !(is_directory(&it.from) && is_directory(&it.to)));
        let passing: BTreeSet<_> = passing.map(|it| it.path.clone()).collect();
        let top = Dir::open_top(workspace).and_then(|top| top.status(".".as_ref()));
        let top_mode = top.map(|status| Version::of(&status).mode).into_iter();
        let top_mode = top_mode.filter(|mode| mode & OWNER_ACCESS != OWNER_ACCESS);
        let mut unlocked: BTreeMap<_, _> = top_mode.map(|mode| (Vec::new(), mode)).collect();
        for it in &moves {
            for path in ancestors(&it.path).chain([&it.path[..]]) {
                let mode = index.version(path).filter(Version::is_directory).map(|now| now.mode);
                // Setting a mode that is to change anyway proves in time that it can be set.
                let is_wanted = |mode: &u32| {
                    mode & OWNER_ACCESS != OWNER_ACCESS || path == it.path && is_directory(&it.to)
                };
                unlocked.extend(mode.filter(is_wanted).map(|mode| (path.to_vec(), mode)));
            }
        }
        let with_staging = moves.into_iter().map(|it| {
            let staging =
                ancestors(&it.path).find(|path| !passing.contains(*path)).map_or(0, <[u8]>::len);
            (it, staging)
        });
        Self { action, moves: with_staging.collect(), unlocked, is_applied: false }
    }

    /// Returns the claim on what it changed. Record that, and then call [`forget_plan`].
    pub fn apply(mut self, inventory: &mut Inventory, reached: fn(&str)) -> Result<Claim> {
        let mut opener = Opener::new(&inventory.workspace).at(".")?;
        if !inventory.is_saved() {
            return Err(Error::storage("the changes so far could not be saved"));
        }
        let store = &inventory.store;
        let applied = self.save(store).and_then(|()| {
            self.unlock(&mut opener)?;
            self.stage(&mut opener, store)?;
            self.swap(&mut opener, reached)?;
            self.is_applied = true;
            self.save(store)
        });
        let Err(mut error) = applied else {
            reached("undo-applied");
            self.finish(&mut opener);
            return Ok(Claim::new(
                Some(self.action),
                self.moves.iter().map(|(it, _)| &it.path[..]),
            ));
        };
        error.message = match &self.take_back(&mut opener)[..] {
            [] => format!("nothing was undone: {}", error.message),
            stuck => {
                format!("{}; these could not be put back: {}", error.message, stuck.join(", "))
            }
        };
        forget_plan(inventory);
        Err(error)
    }

    fn save(&self, store: &Store) -> Result<()> {
        store.set_setting(PLAN, Some(self)).and_then(|()| store.sync()).map_err(Error::storage)
    }

    fn unlock(&self, opener: &mut Opener) -> Result<()> {
        self.unlocked
            .iter()
            .try_for_each(|(path, mode)| chmod(opener, path, mode | OWNER_ACCESS).at(&text(path)))
    }

    fn spares(&self, opener: &mut Opener, number: usize) -> io::Result<Spares> {
        let ((it, staging), name) =
            (&self.moves[number], format!(".runward-{}-{number}", self.action.id));
        let dir = opener.directory(&it.path[..*staging])?;
        Ok(Spares { dir, aside: format!("{name}.old").into(), staged: name.into() })
    }

    fn numbered(&self) -> impl DoubleEndedIterator<Item = (usize, &Move)> {
        self.moves.iter().map(|(it, _)| it).enumerate()
    }

    fn stage(&self, opener: &mut Opener, store: &Store) -> Result<()> {
        for (number, Move { path, to, .. }) in self.numbered() {
            let Some(to) = leaf(to) else { continue };
            let bytes = to.digest.and_then(|digest| store.get(digest));
            let bytes = bytes
                .ok_or_else(|| Error::storage(format!("the copy of {} is damaged", text(path))))?;
            let Spares { dir, staged, .. } = self.spares(opener, number).at(&text(path))?;
            let written = match to.kind {
                Kind::Link => dir.symlink(&guest_path(&bytes), &staged),
                _ => write_file(&dir, &staged, &bytes, &to, extended_attributes(opener, path))
                    .and_then(|file| if self.is_large() { Ok(()) } else { file.sync_all() }),
            };
            written.at(&text(path))?;
        }
        self.sync_if_large(opener).at(".")
    }

    fn is_large(&self) -> bool {
        cfg!(target_os = "linux") && self.moves.len() > MAX_SINGLE_SYNCS
    }

    fn sync_if_large(&self, #[allow(unused_variables)] opener: &mut Opener) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if self.is_large() {
            rustix::fs::syncfs(
                opener.directory(b"")?.open(".".as_ref(), &OpenOptions::default())?,
            )?;
        }
        Ok(())
    }

    fn swap(&self, opener: &mut Opener, reached: fn(&str)) -> Result<()> {
        // What is in a directory goes before the directory, and comes after it.
        for (number, Move { path, from, to }) in self.numbered().rev() {
            if leaf(from).is_some() && leaf(to).is_none() {
                self.set_aside(opener, number).at(&text(path))?;
                reached("file-renamed");
            } else if directory(from).is_some() && directory(to).is_none() {
                // Somebody has just put a file there.
                let conflict = |error: io::Error| match error.kind() {
                    io::ErrorKind::DirectoryNotEmpty => Errno::EXIST.into(),
                    _ => error,
                };
                remove_directory(opener, path).map_err(conflict).at(&text(path))?;
            }
        }
        for (number, Move { path, from, to }) in self.numbered() {
            if leaf(to).is_some() {
                leaf(from).map_or(Ok(()), |_| self.set_aside(opener, number)).at(&text(path))?;
                let installed = self.spares(opener, number).and_then(|spares| {
                    let (dir, name) = opener.locate(path)?;
                    spares.dir.rename_to_vacant(&spares.staged, &dir, &name)
                });
                installed.at(&text(path))?;
                reached("file-renamed");
            } else if let (None, Some(to)) = (directory(from), directory(to)) {
                make_directory(opener, path, &to).at(&text(path))?;
            }
        }
        if self.is_large() {
            return self.sync_if_large(opener).at(".");
        }
        let changed: BTreeSet<_> = self.moves.iter().map(|(it, _)| parent(&it.path)).collect();
        changed.into_iter().flat_map(|path| opener.directory(path)).for_each(|dir| dir.try_sync());
        Ok(())
    }

    /// The file is checked after the rename, when nobody can open it by its name any more.
    fn set_aside(&self, opener: &mut Opener, number: usize) -> io::Result<()> {
        let (spares, Move { path, from, .. }) =
            (self.spares(opener, number)?, &self.moves[number].0);
        let (dir, name) = opener.locate(path)?;
        let gone = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Errno::EXIST.into(),
            _ => error,
        };
        dir.rename_to_vacant(&name, &spares.dir, &spares.aside).map_err(gone)?;
        let found = Version::of(&spares.dir.status(&spares.aside)?);
        let is_expected =
            from.is_some_and(|from| (from.stamp, from.mode) == (found.stamp, found.mode));
        if is_expected { Ok(()) } else { Err(Errno::EXIST.into()) }
    }

    /// It can be repeated.
    fn finish(&self, opener: &mut Opener) {
        let mut modes = self.unlocked.clone();
        for (number, Move { path, from, to }) in self.numbered() {
            if leaf(from).is_some() {
                let _ = self
                    .spares(opener, number)
                    .and_then(|spares| spares.dir.remove_file(&spares.aside));
            }
            match directory(to) {
                Some(to) => modes.insert(path.clone(), to.mode),
                None => modes.remove(path),
            };
        }
        modes.iter().rev().for_each(|(path, mode)| _ = chmod(opener, path, *mode));
    }

    /// Goes by what is on the disk, so it can follow any part of [`Self::apply`]. Returns the paths that it failed on.
    fn take_back(&self, opener: &mut Opener) -> Vec<String> {
        let (mut modes, mut stuck) = (self.unlocked.clone(), Vec::new());
        for (number, Move { path, from, to }) in self.numbered().rev() {
            if let (Some(to), Ok(Spares { dir, staged, aside })) =
                (leaf(to), self.spares(opener, number))
            {
                let may_be_installed = dir.remove_file(&staged).is_err()
                    && (leaf(from).is_none() || dir.status(&aside).is_ok());
                if may_be_installed && holds(opener, path, &to) {
                    let _ = opener.locate(path).and_then(|(dir, name)| dir.remove_file(&name));
                }
            } else if directory(to).is_some() && directory(from).is_none() {
                let _ = remove_directory(opener, path);
            }
        }
        for (number, Move { path, from, to }) in self.numbered() {
            if let (Some(from), None) = (directory(from), directory(to)) {
                if make_directory(opener, path, &from).is_ok() {
                    modes.insert(path.clone(), from.mode);
                }
            } else if let Ok(spares) = self.spares(opener, number)
                && spares.dir.status(&spares.aside).is_ok()
            {
                match opener
                    .locate(path)
                    .and_then(|(dir, name)| spares.dir.rename_to_vacant(&spares.aside, &dir, &name))
                {
                    // Somebody has written there since the crash, and the store has what was set aside.
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                        _ = spares.dir.remove_file(&spares.aside)
                    }
                    result => stuck.extend(result.err().map(|_| text(path).into_owned())),
                }
            }
        }
        modes.iter().rev().for_each(|(path, mode)| _ = chmod(opener, path, *mode));
        stuck
    }
}

/// Ends an undo that a crash cut short. If it was applied, this returns its claim: record that, and then call
/// [`forget_plan`].
pub fn recover(inventory: &mut Inventory) -> Option<Claim> {
    let (plan, mut opener): (Plan, _) =
        (inventory.store.setting(PLAN)?, Opener::new(&inventory.workspace).ok()?);
    if !plan.is_applied {
        let stuck = plan.take_back(&mut opener);
        tracing::warn!(
            action = plan.action.id,
            ?stuck,
            "an undo that a crash cut short was taken back"
        );
        forget_plan(inventory);
        return None;
    }
    plan.finish(&mut opener);
    // The owner may have changed a file since the crash.
    let unchanged = plan
        .moves
        .iter()
        .filter(|(it, _)| leaf(&it.to).is_none_or(|to| holds(&mut opener, &it.path, &to)));
    Some(Claim::new(Some(plan.action.clone()), unchanged.map(|(it, _)| &it.path[..])))
}

pub fn forget_plan(inventory: &Inventory) {
    let _ = inventory.store.set_setting(PLAN, None::<&Plan>);
}

fn leaf(version: &Option<Version>) -> Option<Version> {
    version.filter(Version::is_leaf)
}

fn directory(version: &Option<Version>) -> Option<Version> {
    version.filter(Version::is_directory)
}

fn holds(opener: &mut Opener, path: &[u8], version: &Version) -> bool {
    let content = opener.locate(path).ok().and_then(|(dir, name)| {
        let found = Version::of(&dir.status(&name).ok()?);
        ((found.kind, found.size) == (version.kind, version.size))
            .then(|| version::read(&dir, &name, &found).ok())?
    });
    content.is_some_and(|bytes| Some(version::digest(&bytes)) == version.digest)
}

/// The store has none, so a restored file takes those of the file that it replaces. Without its access list, the mode
/// would give the group more than it had.
fn extended_attributes(opener: &mut Opener, path: &[u8]) -> Option<Extended> {
    let (dir, name) = opener.locate(path).ok()?;
    let is_file = Version::of(&dir.status(&name).ok()?).kind == Kind::File;
    is_file.then(|| dir.open(&name, &OpenOptions::default()).ok())?.map(|file| Extended::of(&file))
}

/// The file gets the present time, so that build tools see that it has changed.
fn write_file(
    dir: &Dir,
    name: &OsString,
    bytes: &[u8],
    version: &Version,
    extended: Option<Extended>,
) -> io::Result<File> {
    let mut file = dir.open(
        name,
        &OpenOptions { write: true, create_new: true, mode: 0o600, ..OpenOptions::default() },
    )?;
    file.write_all(bytes)?;
    try_set_owner(&file, version.owner.0, version.owner.1);
    extended.into_iter().try_for_each(|extended| extended.give_to(&file))?;
    // Under another owner, those bits would lend the server's identity to whoever runs the file.
    let made = metadata_of(&file)?;
    set_mode(
        &file,
        if (made.uid(), made.gid()) == version.owner {
            version.mode
        } else {
            version.mode & !SET_ID_BITS
        },
    )?;
    Ok(file)
}

/// It gets its mode at the end, since that may forbid filling it.
fn make_directory(opener: &mut Opener, path: &[u8], version: &Version) -> io::Result<()> {
    let (dir, name) = opener.locate(path)?;
    dir.create_dir(&name, OWNER_ACCESS)?;
    try_set_owner(&dir.open(&name, &OpenOptions::default())?, version.owner.0, version.owner.1);
    Ok(())
}

fn remove_directory(opener: &mut Opener, path: &[u8]) -> io::Result<()> {
    opener.forget();
    let (dir, name) = opener.locate(path)?;
    dir.remove_dir(&name)
}

fn chmod(opener: &mut Opener, path: &[u8], mode: u32) -> io::Result<()> {
    let (dir, name) = opener.locate(path)?;
    // A directory that is no longer there may have made way for anything.
    if Version::of(&dir.status(&name)?).is_directory() {
        dir.set_mode(&name, mode)
    } else {
        Err(Errno::EXIST.into())
    }
}
