//! Where the files are that a session's commands see beyond its workspace, so that file actions can reach the same.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use runward_os::{create_private_dir, real_path};
use runward_protocol::SandboxLevel;
use runward_workspace::{Location, Outside, Overlays, Rights, is_protected};

use super::secrets_on_disk::{is_private_place, private_system_files, with_credentials_hidden};
use crate::profile::{PROVIDED, SYSTEM_DIRECTORIES};
use crate::reach::KERNEL_DIRECTORIES;
use crate::trees::ROOT_TREE;
use crate::{Access, Grant, Profile};

#[derive(Debug)]
pub struct FileView {
    profile: Arc<Profile>,
    /// What the owner has added to the profile's view.
    opened: Vec<Grant>,
    overlays: Overlays,
    // Each takes a search of the disk, which most paths do not need.
    credentials: OnceLock<Vec<PathBuf>>,
    private_system_files: OnceLock<Vec<PathBuf>>,
}

impl FileView {
    pub fn new(profile: Arc<Profile>, opened: Vec<Grant>, overlays: Overlays) -> Self {
        Self {
            profile,
            opened,
            overlays,
            credentials: OnceLock::new(),
            private_system_files: OnceLock::new(),
        }
    }

    fn is_hidden(&self, path: &Path, grant: Option<&Grant>) -> bool {
        let profile = &self.profile;
        let covers = |hidden: &Vec<PathBuf>| {
            // A grant inside a hidden directory holds.
            let is_nearer = |it: &Path| grant.is_none_or(|grant| it.starts_with(&grant.path));
            hidden.iter().any(|it| is_protected(std::slice::from_ref(it), path) && is_nearer(it))
        };
        covers(&profile.view.hidden)
            || profile.view.toolchains.iter().any(|it| path.starts_with(it))
                && covers(
                    self.credentials.get_or_init(|| with_credentials_hidden(profile).view.hidden),
                )
            || is_private_place(path)
                && covers(self.private_system_files.get_or_init(|| private_system_files(profile)))
    }

    fn granted(&self, path: &Path, grant: &Grant) -> Location {
        let profile = &self.profile;
        let rights = match grant.access {
            // As in the workspace, a repository is only git's to write.
            Access::Write if profile.outside_git_dir().is_some_and(|it| path.starts_with(it)) => {
                Rights::Read
            }
            Access::Write if path == grant.path && path.is_file() => Rights::WriteInPlace,
            Access::Write => Rights::Write,
            // Overlayfs must not have its layers changed behind its back.
            Access::Layered if profile.level == SandboxLevel::Full && !path.is_dir() => {
                let inside = path.strip_prefix(&grant.path).unwrap_or(path);
                let tree = profile.cache_tree(&grant.path);
                let mut layers =
                    [&tree.own].into_iter().chain(&tree.lower).map(|it| it.join(inside));
                let found = match layers.find_map(|it| Some((it.symlink_metadata().ok()?, it))) {
                    // That is how overlayfs marks a file that was removed.
                    Some((it, _)) if it.file_type().is_char_device() => {
                        tree.own.with_file_name("removed")
                    }
                    Some((_, changed)) => changed,
                    None => path.into(),
                };
                return Location::At(found, Rights::Read);
            }
            Access::Layered | Access::Read => Rights::Read,
        };
        Location::At(path.into(), rights)
    }

    /// The home, the temporary directory and the logs, where the server has them.
    fn own(&self, path: &Path) -> Option<Location> {
        let profile = &self.profile;
        if let Ok(log) = path.strip_prefix(profile.logs_inside()) {
            return Some(Location::At(profile.log_dir.join(log), Rights::Read));
        }
        let own = [profile.private_home(), profile.private_tmp()];
        let directory = own.iter().find(|it| path.starts_with(it) && profile.is_confined())?;
        create_private_dir(directory).ok().map(|()| Location::At(path.into(), Rights::Write))
    }

    fn stand_in(&self, path: &Path) -> Option<Location> {
        let profile = &self.profile;
        let top =
            [profile.home_inside(), "/tmp".as_ref()].into_iter().find(|it| path.starts_with(it))?;
        create_private_dir(&profile.private_path(top)?).ok()?;
        let host = profile.private_path(path)?;
        // A new file beside the workspace would only seem to be in the owner's directory.
        let is_used = self.overlays.exists(&host) && !profile.workspace.starts_with(path);
        (!is_beside(path, &profile.workspace, top) || is_used)
            .then_some(Location::At(host, Rights::StandIn))
    }

    /// All is the session's own, apart from what is mounted on top.
    fn in_image(&self, path: &Path) -> Option<Location> {
        let is_mounted =
            KERNEL_DIRECTORIES.iter().chain([&PROVIDED]).any(|it| path.starts_with(it));
        let host = self.profile.tree(ROOT_TREE).own.join(path.strip_prefix("/").ok()?);
        (!is_mounted).then_some(Location::At(host, Rights::Write))
    }

    /// Without a sandbox, commands have no bounds. File actions keep to what they would have in one.
    fn hosts_temporary(&self, path: &Path) -> Option<Location> {
        let profile = &self.profile;
        let tops = ["/tmp".into(), std::env::temp_dir()].map(real_path);
        let top = tops.iter().flatten().find(|it| path.starts_with(it))?;
        let mut owners =
            [&profile.workspace, &profile.private_dir].into_iter().chain(&profile.home);
        (!owners.any(|it| is_beside(path, it, top)))
            .then(|| Location::At(path.into(), Rights::StandIn))
    }
}

/// Whether both lie in the same entry of `top`.
fn is_beside(path: &Path, other: &Path, top: &Path) -> bool {
    let entry = |path: &Path| Some(path.strip_prefix(top).ok()?.iter().next()?.to_owned());
    entry(path).is_some_and(|name| Some(name) == entry(other))
}

impl Outside for FileView {
    fn variable(&self, name: &str) -> Option<PathBuf> {
        #[cfg(target_os = "linux")]
        if name == "TMPDIR" && self.profile.level == SandboxLevel::Landlock {
            return crate::linux::temporary_dir_of(&self.profile.private_dir);
        }
        self.profile.env().remove(name).map(Into::into)
    }

    fn locate(&self, path: &Path) -> Option<Location> {
        let profile = &self.profile;
        if let Some((_, real)) = profile.view.aliases.iter().find(|(known_as, _)| known_as == path)
        {
            return Some(Location::Link(real.clone()));
        } else if let Some(own) = self.own(path) {
            return Some(own);
        }
        let grants = profile.view.grants.iter().chain(&self.opened);
        let around = grants.filter(|it| path.starts_with(&it.path));
        let grant = around.max_by_key(|it| (it.access, it.path.as_os_str().len()));
        let is_system = SYSTEM_DIRECTORIES.iter().any(|it| path.starts_with(it));
        match (grant, profile.level) {
            (None, _) if profile.image().is_some() => self.in_image(path),
            _ if self.is_hidden(path, grant) => None,
            (Some(grant), _) => Some(self.granted(path, grant)),
            _ if is_system => Some(Location::At(path.into(), Rights::Read)),
            (_, SandboxLevel::Full) if path == Path::new("/var/tmp") => {
                Some(Location::Link("/tmp".into()))
            }
            (_, SandboxLevel::Full) => self.stand_in(path),
            #[cfg(target_os = "linux")]
            (_, SandboxLevel::Landlock) => crate::linux::locate_in_tmp(&profile.private_dir, path),
            (_, SandboxLevel::None) => self.hosts_temporary(path),
            _ => None,
        }
    }
}
