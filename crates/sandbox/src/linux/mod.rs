//! The levels `full` and `landlock`.

mod broker;
mod full;
mod guards;
mod landlock;
mod paths;
mod seccomp;
mod sys;

use std::io;

use runward_protocol::SandboxLevel;
use rustix::process::{DumpableBehavior, Pid};
use rustix::thread::CapabilitySet;

pub use self::broker::Broker;
pub use self::guards::Guards;
pub use self::landlock::{confine_files, remove_abandoned_files, remove_files_of};
pub(crate) use self::landlock::{locate_in_tmp, temporary_dir_of};
use crate::unix::{refuse_level, run_and_exit, secrets_on_disk};
use crate::{Confinement, Error, Profile, Step, fork};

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
    let child = |entered: Result<(), Error>| {
        prepare();
        run(entered.and_then(|()| confine(profile)));
    };
    // SAFETY: by this function's contract.
    unsafe {
        match profile.level {
            SandboxLevel::Full => full::fork_into_namespaces(profile, child),
            _ => fork(|| child(Ok(()))),
        }
    }
}

/// As [`fork`], with the new process as a child of this one's parent.
///
/// # Safety
///
/// The process must have only one thread.
#[allow(unsafe_code)]
pub unsafe fn fork_sibling(child: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: by this function's contract.
    Ok(unsafe { sys::fork_with(libc::CLONE_PARENT) }?.unwrap_or_else(|| run_and_exit(child)))
}

/// Gives up what `execve` would take away, for a fork of a reaper that runs a job without starting a program.
pub fn drop_own_privileges(level: SandboxLevel) -> io::Result<()> {
    if level == SandboxLevel::Landlock {
        // The broker has to read its calls.
        rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    }
    let mut held = rustix::thread::capabilities(None)?;
    let is_kept =
        |one: &CapabilitySet| rustix::thread::capability_is_in_bounding_set(*one) == Ok(true);
    held.permitted = held.permitted.iter().filter(is_kept).collect();
    held.effective &= held.permitted;
    Ok(rustix::thread::set_capabilities(None, held)?)
}

fn confine(profile: &Profile) -> Result<Confinement, Error> {
    let confinement = match profile.level {
        SandboxLevel::Full => full::confine(&secrets_on_disk::with_credentials_hidden(profile))?,
        SandboxLevel::Landlock => landlock::confine(profile)?,
        SandboxLevel::None => return Ok(Confinement::default()),
        SandboxLevel::Seatbelt | SandboxLevel::Unavailable => return refuse_level(),
    };
    // Init and the reapers hold what commands must not get at, and share their user id.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .step("protect our own processes")?;
    seccomp::deny_dangerous_calls().step("filter system calls")?;
    if profile.image().is_some() {
        seccomp::pretend_to_change_ids().step("filter system calls")?;
    }
    Ok(confinement)
}
