//! The level `seatbelt`.

mod sys;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use runward_guard::Unlocked;
use runward_os::real_path;
use runward_protocol::SandboxLevel;
use rustix::process::Pid;

use crate::seatbelt::Rules;
use crate::unix::{linked_home, refuse_level, secrets_on_disk};
use crate::{Amendments, Confinement, Error, Profile, Step, fork};

/// Seatbelt's rules go by path, so none lapses when a file is replaced, and there is nothing to keep up.
#[derive(Default)]
pub struct Guards(());

impl Guards {
    pub fn enforce(&self) -> io::Result<()> {
        Ok(())
    }

    /// A sandbox cannot be changed, so its profile has all that.
    pub fn amend(&mut self, _: &Path, _: &Amendments) -> Result<(), Error> {
        Ok(())
    }

    pub fn unlock(&mut self, _: Unlocked) -> io::Result<()> {
        Ok(())
    }

    pub fn changes(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    pub fn enforce_after_change(&self) {}

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        std::iter::empty()
    }
}

/// Forks this process. The child calls `prepare`, is confined, and calls `run`.
/// Given an error, `run` is not confined and must start nothing.
///
/// # Safety
///
/// The process must have only one thread.
#[allow(unsafe_code)]
pub unsafe fn fork_confined(
    profile: &Profile,
    prepare: impl FnOnce(),
    run: impl FnOnce(Result<Confinement, Error>),
) -> io::Result<Pid> {
    let child = || {
        prepare();
        run(confine(profile));
    };
    // SAFETY: by this function's contract.
    unsafe { fork(child) }
}

/// Only Landlock has rulesets, so nothing calls this or [`fork_sibling`].
pub fn confine_files(_: &Profile, _: &OwnedFd) -> Result<OwnedFd, Error> {
    Err(io::ErrorKind::Unsupported).step("apply Landlock")
}

/// # Safety
///
/// As on Linux.
#[allow(unsafe_code)]
pub unsafe fn fork_sibling(_: impl FnOnce()) -> io::Result<Pid> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Init and the reapers hold no privilege that commands lack.
pub fn drop_own_privileges(_: SandboxLevel) -> io::Result<()> {
    Ok(())
}

fn confine(profile: &Profile) -> Result<Confinement, Error> {
    match profile.level {
        SandboxLevel::Seatbelt => {}
        SandboxLevel::None => return Ok(Confinement::default()),
        _ => return refuse_level(),
    }
    let mut profile = secrets_on_disk::with_credentials_hidden(profile);
    // Seatbelt knows `/etc` only as `/private/etc`.
    let private_files = secrets_on_disk::private_system_files(&profile);
    profile.view.hidden.extend(private_files.into_iter().flat_map(real_path));
    linked_home::make_directories(&profile).step("make the session's directories")?;
    sys::apply(&Rules::new(&profile)).step("apply Seatbelt")?;
    // The agent can change its home at any moment, so we work there with no more rights than it has.
    linked_home::fill(&profile);
    Ok(Confinement::default())
}
