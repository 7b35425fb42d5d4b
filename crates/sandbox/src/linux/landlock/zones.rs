//! Says who may change a path: the command under Landlock's rules, the broker on its behalf, or nobody.

use std::path::{Path, PathBuf};

use crate::linux::paths::is_within;
use crate::unix::{linked_home, secrets_on_disk};
use crate::{Access, Amendments, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    /// Landlock lets commands read it.
    Read,
    /// Landlock lets commands write it.
    Write,
    /// It holds guarded files, and Landlock cannot leave a file out of a directory. So Landlock lets commands only
    /// read it, and the broker makes each change.
    Brokered,
    Hidden,
}

/// Of the paths that something lies in, the nearest decides.
pub struct Zones(pub Vec<(PathBuf, Zone)>);

impl Zones {
    /// `profile` has its credentials hidden.
    pub fn of_profile(profile: &Profile) -> Self {
        let own = linked_home::writable_directories(profile)
            .into_iter()
            .chain([profile.workspace.clone()]);
        let provided =
            profile.provided_files().into_iter().map(|(name, _)| profile.scratch_dir().join(name));
        let hidden =
            profile.view.hidden.iter().filter(|path| path.parent().is_some_and(Path::exists));
        let hidden = hidden.cloned().chain(secrets_on_disk::private_system_files(profile));
        let granted = profile
            .view
            .grants
            .iter()
            .map(|it| (it.path.clone(), zone_of(profile, &it.path, it.access)));
        let all = granted
            .chain(own.map(|path| (path.clone(), zone_of(profile, &path, Access::Write))))
            .chain(provided.chain([profile.log_dir.clone()]).map(|path| (path, Zone::Read)))
            .chain(hidden.map(|path| (path, Zone::Hidden)));
        Self(all.collect())
    }

    pub fn amended(&self, profile: &Profile, amendments: &Amendments) -> Self {
        let opened = amendments
            .opened
            .iter()
            .map(|it| (it.path.clone(), zone_of(profile, &it.path, it.access)));
        let hidden = amendments.hidden.iter().map(|path| (path.clone(), Zone::Hidden));
        Self(self.0.iter().cloned().chain(opened).chain(hidden).collect())
    }

    /// Landlock's rights add up, so what is readable inside something writable is writable.
    pub fn at(&self, path: &Path) -> Option<Zone> {
        let around = || self.0.iter().filter(|(outer, _)| is_within(path, outer));
        let hidden = around()
            .filter(|(_, zone)| *zone == Zone::Hidden)
            .map(|(outer, _)| outer.as_os_str().len())
            .max();
        around()
            .filter(|(outer, zone)| Some(outer.as_os_str().len()) > hidden || *zone == Zone::Hidden)
            .max_by_key(|(outer, zone)| {
                (matches!(zone, Zone::Write | Zone::Brokered), outer.as_os_str().len(), *zone)
            })
            .map(|(_, zone)| *zone)
    }

    pub fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|(_, zone)| *zone == Zone::Hidden).map(|(path, _)| path)
    }
}

fn zone_of(profile: &Profile, path: &Path, access: Access) -> Zone {
    let guarded = [profile.workspace.as_path()].into_iter().chain(profile.outside_git_dir());
    let overlaps = |guarded: &Path| guarded.starts_with(path) || path.starts_with(guarded);
    match access {
        Access::Write if profile.is_attached() && { guarded }.any(overlaps) => Zone::Brokered,
        Access::Write => Zone::Write,
        Access::Read | Access::Layered => Zone::Read,
    }
}
