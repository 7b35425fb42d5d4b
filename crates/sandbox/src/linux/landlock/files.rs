//! Landlock's rules for files.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, RulesetCreated, RulesetCreatedAttr,
};
use rustix::fs::{FileType, fstat};

use crate::linux::full::mounts::open_real;
use crate::profile::SYSTEM_DIRECTORIES;
use crate::unix::secrets_on_disk;
use crate::{Access, Error, Profile, Step, linked_home};

/// `/dev/pts` is left out, because it holds the owner's terminals too. The broker opens the session's own.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];
const KERNEL_DIRECTORIES: [&str; 2] = ["/proc", "/sys/devices/system"];

struct Rules<'a> {
    ruleset: &'a mut RulesetCreated,
    abi: ABI,
    hidden: Vec<PathBuf>,
}

pub fn allow(ruleset: &mut RulesetCreated, profile: &Profile, abi: ABI) -> Result<(), Error> {
    let read = AccessFs::from_read(abi);
    // A session's own sockets need no right to be reached.
    let write = AccessFs::from_all(abi)
        & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev | AccessFs::ResolveUnix);
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev;

    let mut hidden = secrets_on_disk::private_system_files(profile);
    hidden.extend(
        profile.view.hidden.iter().filter(|path| path.parent().is_some_and(Path::exists)).cloned(),
    );
    let mut rules = Rules { ruleset, abi, hidden };

    // These names are the administrator's, so their links can be trusted.
    let resolver = profile.open_network.then_some("/etc/resolv.conf");
    let system = SYSTEM_DIRECTORIES.into_iter().chain(KERNEL_DIRECTORIES).chain(resolver);
    let system = system.map(|name| (name, read)).chain(DEVICES.map(|name| (name, device)));
    for (name, rights) in system {
        if let Ok(real) = Path::new(name).canonicalize() {
            rules.allow_if_there(&real, rights)?;
        }
    }
    for grant in &profile.view.grants {
        let rights = if grant.access == Access::Write { write } else { read };
        rules.allow_if_there(&grant.path, rights)?;
    }
    let readable =
        [profile.log_dir.clone(), linked_home::git_config(profile)].map(|path| (path, read));
    let writable = linked_home::writable_directories(profile).map(|path| (path, write));
    for (path, rights) in
        readable.into_iter().chain(writable).chain([(profile.workspace.clone(), write)])
    {
        let handle = open_real(&path).step(format_args!("open {}", path.display()))?;
        rules.allow(&path, handle, rights)?;
    }
    Ok(())
}

impl Rules<'_> {
    /// What has gone, or is a symbolic link, is left out.
    fn allow_if_there(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), Error> {
        open_real(path).map_or(Ok(()), |handle| self.allow(path, handle, rights))
    }

    /// A rule covers all that is below it, so a directory that leads to something hidden is allowed entry by entry.
    fn allow(
        &mut self,
        path: &Path,
        handle: OwnedFd,
        rights: BitFlags<AccessFs>,
    ) -> Result<(), Error> {
        let is_whole = !self.hidden.iter().any(|hidden| hidden != path && hidden.starts_with(path));
        self.add(handle, if is_whole { rights } else { AccessFs::ReadDir.into() })
            .step(format_args!("allow {}", path.display()))?;
        if !is_whole {
            for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
                if !self.hidden.contains(&entry.path()) {
                    self.allow_if_there(&entry.path(), rights)?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, handle: OwnedFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let is_directory = FileType::from_raw_mode(fstat(&handle)?.st_mode).is_dir();
        let possible = if is_directory { AccessFs::from_all } else { AccessFs::from_file };
        let rights = rights & possible(self.abi);
        if !rights.is_empty() {
            self.ruleset.add_rule(PathBeneath::new(handle, rights)).map_err(io::Error::other)?;
        }
        Ok(())
    }
}
