//! The session's home at the levels without mounts. It cannot stand where the real one does, so links in it lead to the
//! toolchains there.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::home_files::write_home_files;
use crate::{Access, Grant, Profile};

/// What is granted below the top of the home directory is a package cache, except for these.
const RUNTIMES: [&str; 5] = [".local/lib", "mise", "fnm", "uv/python", "ms-playwright"];

/// Each part of Cargo's home, and how many levels of directories in it must be the session's own for Cargo to add to.
const CARGO_PARTS: [(&str, u8); 7] = [
    ("config", 0),
    ("config.toml", 0),
    ("env", 0),
    ("git/db", 1),
    ("git/checkouts", 2),
    ("registry/cache", 2),
    ("registry/index", 5),
];
/// Bounds the wait for a session's first command. Cargo downloads what was left out.
const MAX_CARGO_LINKS: usize = 20_000;
/// In each directory of links, the link to the real one. It keeps the others short enough to need no disk block.
const ORIGINAL: &str = ".original";

pub fn writable_directories(profile: &Profile) -> [PathBuf; 3] {
    [profile.private_home(), profile.private_tmp(), profile.scripts_inside()]
}

/// Commands can write inside these directories, but cannot replace them or anything beside them.
pub fn make_directories(profile: &Profile) -> io::Result<()> {
    for directory in writable_directories(profile) {
        runward_os::create_private_dir(&directory)?;
        std::fs::set_permissions(directory, Permissions::from_mode(0o700))?;
    }
    profile.provided_files().into_iter().try_for_each(|(name, text)| {
        let _ = std::fs::remove_file(profile.provided(name));
        File::create_new(profile.provided(name))?.write_all(text.as_bytes())
    })
}

/// Whatever the agent has put in a link's place stays.
pub fn fill(profile: &Profile) {
    let (home, view) = (profile.private_home(), &profile.view);
    let cargo_home = view.grants.iter().find(|grant| is_cargo_home(grant));
    if let Some(real) = cargo_home {
        link_cargo_home(&real.path, &home, &view.hidden);
    }
    link_grants(
        profile,
        view.grants.iter().filter(|grant| Some(*grant) != cargo_home).chain(&profile.opened),
    );
    write_home_files(profile, &home);
}

pub fn link_grants<'a>(profile: &Profile, grants: impl Iterator<Item = &'a Grant>) {
    let (home, view, Some(real_home)) = (profile.private_home(), &profile.view, &profile.home)
    else {
        return;
    };
    for grant in grants {
        let aliases = view.aliases.iter().filter(|(_, real)| *real == grant.path);
        let names = aliases.map(|(known_as, _)| known_as).chain([&grant.path]);
        for name in names.filter_map(|name| name.strip_prefix(real_home).ok()) {
            // Tools fail on a cache that they cannot write, so the session starts its own.
            let is_cache = grant.access == Access::Layered
                && name.components().count() > 1
                && !RUNTIMES.iter().any(|runtime| name.ends_with(runtime));
            if !is_cache && name.parent().is_some_and(|parent| make_path(&home, parent)) {
                // An empty directory is what a command made in its first try.
                let _ = std::fs::remove_dir(home.join(name));
                let _ = symlink(&grant.path, home.join(name));
            }
        }
    }
}

fn is_cargo_home(grant: &Grant) -> bool {
    grant.access == Access::Layered
        && (grant.path.ends_with(".cargo") || grant.path.join("registry/index").is_dir())
}

fn link_cargo_home(real: &Path, home: &Path, hidden: &[PathBuf]) {
    let mut links_left = MAX_CARGO_LINKS;
    for (part, levels) in CARGO_PARTS {
        let (original, own) = (real.join(part), Path::new(".cargo").join(part));
        if !original.canonicalize().is_ok_and(|original| !hidden.contains(&original)) {
            continue;
        }
        if levels > 0 && make_path(home, &own) {
            link_entries(&original, &home.join(own), levels, &mut links_left);
        } else if own.parent().is_some_and(|parent| make_path(home, parent)) {
            let _ = symlink(original, home.join(own));
        }
    }
}

fn link_entries(original: &Path, own: &Path, levels: u8, links_left: &mut usize) {
    let mut leads_to_original = false;
    for entry in std::fs::read_dir(original).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if *links_left == 0 {
            return;
        } else if levels > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if make_path(own, name.as_ref()) {
                link_entries(&entry.path(), &own.join(name), levels - 1, links_left);
            }
        } else {
            if !std::mem::replace(&mut leads_to_original, true) {
                let _ = symlink(original, own.join(ORIGINAL));
            }
            let _ = symlink(Path::new(ORIGINAL).join(&name), own.join(name));
            *links_left -= 1;
        }
    }
}

/// Makes each directory of `relative`, and gives up at anything else, such as a link.
fn make_path(base: &Path, relative: &Path) -> bool {
    let mut path = base.to_owned();
    relative.iter().all(|step| {
        path.push(step);
        std::fs::create_dir(&path).is_ok() || path.symlink_metadata().is_ok_and(|it| it.is_dir())
    })
}
