//! Landlock's rules for files.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr,
};
use rustix::fs::{FileType, fstat};

use super::zones::{Zone, Zones};
use crate::Profile;
use crate::linux::paths::open_real;
use crate::profile::SYSTEM_DIRECTORIES;

/// `/dev/pts` is left out, because it holds the owner's terminals too. The broker opens the session's own.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];
const KERNEL_DIRECTORIES: [&str; 2] = ["/proc", "/sys/devices/system"];

struct Rules<'a> {
    ruleset: RulesetCreated,
    abi: ABI,
    hidden: Vec<&'a PathBuf>,
}

/// `more` are paths that need a rule of their own.
pub fn build(
    profile: &Profile,
    abi: ABI,
    zones: &Zones,
    more: &[(PathBuf, Zone)],
) -> io::Result<OwnedFd> {
    // Init's domain has the rule about sockets, so that all of the session's are on one side of it.
    let handled = AccessFs::from_all(abi) & !AccessFs::ResolveUnix;
    let read = AccessFs::from_read(abi);
    let write = handled & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev;
    let ruleset = Ruleset::default().handle_access(handled).and_then(Ruleset::create);
    let mut rules = Rules {
        ruleset: ruleset.map_err(io::Error::other)?,
        abi,
        hidden: zones.hidden().collect(),
    };

    // These names are the administrator's, so their links can be trusted.
    let resolver = profile.open_network.then_some("/etc/resolv.conf");
    let system = SYSTEM_DIRECTORIES.into_iter().chain(KERNEL_DIRECTORIES).chain(resolver);
    let system = system.map(|name| (name, read)).chain(DEVICES.map(|name| (name, device)));
    for (name, rights) in system {
        if let Ok(real) = Path::new(name).canonicalize() {
            rules.allow(&real, rights & handled)?;
        }
    }
    open_real(&profile.workspace).map_err(|error| {
        io::Error::other(format!("cannot open {}: {error}", profile.workspace.display()))
    })?;
    for (path, zone) in zones.0.iter().chain(more) {
        let rights = match zone {
            Zone::Read => read,
            Zone::Write => write,
            // Only the socket's holder can bind it, and no tool obeys a socket.
            Zone::Brokered => read | AccessFs::MakeSock,
            Zone::Hidden => continue,
        };
        rules.allow(path, rights & handled)?;
    }
    Option::from(rules.ruleset)
        .ok_or_else(|| io::Error::other("the kernel made no Landlock ruleset"))
}

impl Rules<'_> {
    /// A rule covers all that is below it, so a directory that leads to something hidden is allowed entry by entry.
    /// What has gone, or is a symbolic link, is left out.
    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(handle) = open_real(path) else { return Ok(()) };
        let is_whole =
            !self.hidden.iter().any(|hidden| *hidden != path && hidden.starts_with(path));
        self.add(
            handle,
            if is_whole { rights } else { rights & (AccessFs::ReadDir | AccessFs::MakeSock) },
        )?;
        for entry in std::fs::read_dir(path).into_iter().filter(|_| !is_whole).flatten().flatten() {
            if !self.hidden.contains(&&entry.path()) {
                self.allow(&entry.path(), rights)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, handle: OwnedFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let is_directory = FileType::from_raw_mode(fstat(&handle)?.st_mode).is_dir();
        let possible = if is_directory { AccessFs::from_all } else { AccessFs::from_file };
        let rights = rights & possible(self.abi);
        if !rights.is_empty() {
            (&mut self.ruleset)
                .add_rule(PathBeneath::new(handle, rights))
                .map_err(io::Error::other)?;
        }
        Ok(())
    }
}
