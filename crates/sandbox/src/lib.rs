//! Confinement for commands.
//!
//! The server works out a session's [`Profile`]. Its supervisor then forks the session's init with [`fork_confined`],
//! and all that descends from init stays confined.

mod attachment;
mod full;
mod git;
mod guards;
pub mod landlock;
mod profile;
mod seccomp;
mod secrets_on_disk;
mod sys;
mod toolchains;

use std::io;
use std::os::fd::OwnedFd;

use runward_protocol::SandboxLevel;
use rustix::process::{DumpableBehavior, Pid};
use rustix::thread::CapabilitySet;

pub use crate::attachment::{Attachment, Host};
pub use crate::git::push_hosts;
pub use crate::guards::Guards;
pub use crate::profile::{Access, Grant, Profile, View};
pub use crate::toolchains::{CERTIFICATE_VARIABLES, TOOLCHAIN_VARIABLES};

/// The step of building a sandbox that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {source}")]
pub struct Error {
    step: String,
    source: io::Error,
}

trait Step<T> {
    fn step(self, step: impl std::fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl std::fmt::Display) -> Result<T, Error> {
        self.map_err(|source| Error { step: step.to_string(), source: source.into() })
    }
}

/// What a confined init has in hand.
#[derive(Default)]
pub struct Confinement {
    pub guards: Guards,
    /// For [`landlock::serve_sockets`], outside the sandbox.
    pub socket_requests: Option<OwnedFd>,
}

/// Forks this process, which must have only one thread. The child calls `prepare`, is confined, and calls `run`.
/// Given an error, `run` is not confined and must start nothing.
pub fn fork_confined(
    profile: &Profile,
    prepare: impl FnOnce(),
    run: impl FnOnce(Result<Confinement, Error>),
) -> io::Result<Pid> {
    let child = |entered: Result<(), Error>| {
        prepare();
        run(entered.and_then(|()| confine(profile)));
    };
    match profile.level {
        SandboxLevel::Full => full::fork_into_namespaces(profile, child),
        _ => fork(|| child(Ok(()))),
    }
}

/// Runs `child` in a copy of this process, which must have only one thread.
pub fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    match sys::fork()? {
        Some(pid) => Ok(pid),
        None => sys::run_and_exit(child),
    }
}

/// Gives up what `execve` would take away, for a fork of a reaper that runs a job without starting a program.
pub fn drop_own_privileges() -> io::Result<()> {
    let mut held = rustix::thread::capabilities(None)?;
    let is_kept =
        |one: &CapabilitySet| rustix::thread::capability_is_in_bounding_set(*one) == Ok(true);
    held.permitted = held.permitted.iter().filter(is_kept).collect();
    held.effective &= held.permitted;
    Ok(rustix::thread::set_capabilities(None, held)?)
}

fn confine(profile: &Profile) -> Result<Confinement, Error> {
    let mut profile = profile.clone();
    let credentials: Vec<_> = profile
        .view
        .toolchains
        .iter()
        .flat_map(|toolchain| secrets_on_disk::credentials_in(toolchain))
        .collect();
    credentials.into_iter().for_each(|file| profile.view.hide(file));
    let profile = &profile;
    let confinement = match profile.level {
        SandboxLevel::Full => full::confine(profile)?,
        SandboxLevel::Landlock => landlock::confine(profile)?,
        SandboxLevel::None => return Ok(Confinement::default()),
        SandboxLevel::Unavailable => {
            return Err(io::Error::other("no level works on this machine"))
                .step("confine commands");
        }
    };
    // Init and the reapers hold what commands must not get at, and share their user id.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .step("protect our own processes")?;
    seccomp::deny_dangerous_calls().step("filter system calls")?;
    Ok(confinement)
}
