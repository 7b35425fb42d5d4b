//! The broker's state at this level, and which of its parts answers which call.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::ABI;
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::request::Request;
use super::shared_dir::{SHARED, SharedDir};
use super::sockets::Sockets;
use super::spares::Spares;
use super::zones::{Zone, Zones};
use super::{processes, ruleset};
use crate::linux::broker::call::{Answer, Call, Status};
use crate::linux::broker::locks::Locks;
use crate::linux::broker::{Overseer, sys};
use crate::unix::{linked_home, secrets_on_disk};
use crate::{Amendments, Profile};

/// How many spare files and directories there are for the workspace's directories that hold hidden files.
const WORKSPACE_SPARES: [usize; 2] = [32, 16];

pub struct Calls {
    pub(super) profile: Profile,
    abi: ABI,
    pub(super) overseer: Overseer,
    pub sockets: Sockets,
    pub(super) locks: Locks,
    base: Zones,
    pub(super) zones: Zones,
    pub(super) shared: Vec<SharedDir>,
    /// `Some` with `sandbox.hide`.
    pub(super) workspace_spares: Option<Spares>,
    /// The supervisor's own, which the kernel applies to what the broker creates.
    pub(super) umask: u32,
    /// What the last ruleset was made for.
    ruled: Option<(Amendments, Vec<ChangeTime>)>,
}

type ChangeTime = Option<(i64, i64)>;

impl Calls {
    pub fn new(profile: &Profile, overseer: Overseer) -> io::Result<Self> {
        let (profile, abi) =
            (secrets_on_disk::with_credentials_hidden(profile), super::usable_abi(profile)?);
        linked_home::make_directories(&profile)?;
        // Without one of these, commands only lack that directory.
        let shared =
            SHARED.into_iter().flat_map(|it| SharedDir::open(it, &profile.private_dir)).collect();
        let spares = || Spares::new(profile.private_dir.join("spare"), WORKSPACE_SPARES);
        Ok(Self {
            abi,
            sockets: Sockets::new(overseer.clone(), abi),
            overseer,
            locks: Locks::new(&profile),
            base: Zones::of_profile(&profile),
            zones: Zones(Vec::new()),
            shared,
            workspace_spares: (!profile.hide.is_empty()).then(spares).transpose()?,
            umask: Status::of("self")
                .and_then(|it| it.number("Umask", 8))
                .unwrap_or(0o777)
                .cast_unsigned(),
            ruled: None,
            profile,
        })
    }

    /// Returns a new ruleset, unless the last still serves.
    pub fn prepare_job(&mut self, amendments: &Amendments) -> io::Result<Option<OwnedFd>> {
        self.locks.amend(amendments);
        self.shared.iter_mut().for_each(SharedDir::unpark);
        let changed =
            |path: &Path| path.symlink_metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()));
        // Each entry of a directory that holds hidden files needs its own rule.
        let split = amendments.hidden.iter().flat_map(|path| path.ancestors().skip(1));
        let times =
            split.filter(|path| path.starts_with(&self.profile.workspace)).map(changed).collect();
        let wanted =
            Some((Amendments { locked: Vec::new(), version: 0, ..amendments.clone() }, times));
        if wanted == self.ruled && !self.shared.iter_mut().any(SharedDir::needs_rules) {
            return Ok(None);
        }
        let mut zones = self.base.amended(&self.profile, amendments);
        zones.0.extend(self.shared.iter().map(|shared| (shared.temporary_dir(), Zone::Write)));
        let writable =
            self.shared.iter_mut().flat_map(SharedDir::paths_to_rule).map(|it| (it, Zone::Write));
        let readable =
            self.workspace_spares.iter_mut().flat_map(Spares::fill).map(|it| (it, Zone::Brokered));
        let ruleset = ruleset::build(
            &self.profile,
            self.abi,
            &zones,
            &writable.chain(readable).collect::<Vec<_>>(),
        )?;
        if self.ruled.as_ref().is_none_or(|(ruled, _)| ruled.opened != amendments.opened) {
            self.fill_home(&ruleset, amendments);
        }
        (self.zones, self.ruled) = (zones, wanted);
        Ok(Some(ruleset))
    }

    /// Commands can change their home at any moment, so a thread works there with no more rights than they have.
    fn fill_home(&self, ruleset: &OwnedFd, amendments: &Amendments) {
        let (profile, is_first) = (&self.profile, self.ruled.is_none());
        let fill = || {
            sys::restrict_thread(ruleset)?;
            if is_first {
                linked_home::fill(profile);
            }
            linked_home::link_grants(profile, amendments.opened.iter());
            io::Result::Ok(())
        };
        std::thread::scope(|scope| _ = std::thread::Builder::new().spawn_scoped(scope, fill));
    }

    pub fn rest(&mut self) {
        self.shared.iter_mut().for_each(SharedDir::park);
    }

    pub fn temporary_dir(&self) -> Option<PathBuf> {
        self.shared
            .iter()
            .find(|shared| !shared.path.starts_with("/dev"))
            .map(SharedDir::temporary_dir)
    }

    pub fn files_elsewhere(&self) -> Vec<PathBuf> {
        self.shared.iter().flat_map(SharedDir::files).collect()
    }

    pub fn decide(&mut self, call: &Call<'_>) -> Result<Answer> {
        match call.number() {
            libc::SYS_socket => self.sockets.create(call),
            libc::SYS_bind => self.bind(call).unwrap_or_else(|| Ok(self.sockets.bind(call))),
            libc::SYS_listen => Ok(self.sockets.listen(call)),
            libc::SYS_connect => self.sockets.connect(call),
            libc::SYS_ioctl => open_terminal(call),
            _ => match Request::of(call) {
                Some(request) => self.change_file(call, request),
                None => processes::decide(call).unwrap_or(Err(Errno::NOSYS)),
            },
        }
    }
}

/// Answers `TIOCGPTPEER`, the last step of `openpty`. We cannot reach the caller's master, so it gets a new one too.
fn open_terminal(call: &Call<'_>) -> Result<Answer> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    // Our reapers' flags cannot be read.
    let master_flags = call.descriptor_flags(call.argument(0)).unwrap_or(OFlags::CLOEXEC);
    let terminal_flags = OFlags::from_bits_retain(call.argument(2) as u32);
    call.give(master, master_flags, Some(call.argument(0)))?;
    call.give(terminal, terminal_flags, None).map(Answer::Return)
}
