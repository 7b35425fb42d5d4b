//! Level `landlock`, for hosts without user namespaces.
//!
//! Landlock confines files. What it cannot express, a seccomp filter refuses or hands to the broker in the supervisor.
//!
//! A Landlock domain can only ever lose rights, so there are two. Init's keeps signals and sockets within the session.
//! The rules for files are in a second one inside it, which is made anew when the owner opens a path.

mod attributes;
mod calls;
mod files;
mod filter;
mod place;
mod processes;
mod request;
mod ruleset;
mod shared_dir;
mod sockets;
mod spares;
mod zones;

use std::io;
use std::os::fd::OwnedFd;

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::thread::{
    CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities,
};

pub(super) use self::calls::Calls;
pub use self::shared_dir::{
    locate_in_tmp, remove_abandoned_files, remove_files_of, temporary_dir_of,
};
use super::broker::sys;
use crate::{Confinement, Error, Profile, Step};

/// Before this one, any file could be truncated.
const OLDEST_ABI: ABI = ABI::V3;
const SCOPES_ABI: ABI = ABI::V6;
/// From this one on, Landlock itself keeps commands from the host's Unix sockets.
const UNIX_SOCKETS_ABI: ABI = ABI::V9;

/// From this value of Yama's setting on, a process may not read the memory of its own children.
const NO_PTRACE_SCOPE: u8 = 2;

/// For init, which must start commands only from a process that has called [`confine_files`].
pub(crate) fn confine(profile: &Profile) -> Result<Confinement, Error> {
    let abi = usable_abi(profile).step("use Landlock")?;
    enforce(session_ruleset(profile, abi).step("make a Landlock ruleset")?)
        .step("apply Landlock")?;
    drop_capabilities().step("give up capabilities")?;
    Ok(Confinement::default())
}

/// Takes a ruleset from [`crate::Broker::prepare_job`], and returns what [`crate::Broker::serve`] takes.
pub fn confine_files(profile: &Profile, ruleset: &OwnedFd) -> Result<OwnedFd, Error> {
    let abi = usable_abi(profile).step("use Landlock")?;
    sys::restrict_thread(ruleset).step("apply Landlock")?;
    filter::install(profile, abi).step("filter system calls")
}

/// Does nothing before Linux 6.12. A domain with no rule about files still allows mounts.
pub(crate) fn isolate_abstract_sockets() {
    if let Ok(ruleset) =
        Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create)
    {
        let _ = ruleset.restrict_self();
    }
}

fn usable_abi(profile: &Profile) -> io::Result<ABI> {
    let abi = ABI::from(sys::landlock_abi()?.min(profile.max_landlock_abi.unwrap_or(i32::MAX)));
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if abi < OLDEST_ABI {
        return Err(io::Error::other("it needs Linux 6.2 or later"));
    } else if scope.trim().parse().is_ok_and(|scope: u8| scope >= NO_PTRACE_SCOPE) {
        return Err(io::Error::other("it needs kernel.yama.ptrace_scope to be 0 or 1"));
    }
    // Rights that came later would be denied with no rule of ours to give them back.
    Ok(abi.min(UNIX_SOCKETS_ABI))
}

fn session_ruleset(profile: &Profile, abi: ABI) -> io::Result<RulesetCreated> {
    let root = PathFd::new("/").map_err(io::Error::other)?;
    let build = || {
        let handled = AccessFs::from_all(abi) & (AccessFs::Refer | AccessFs::ResolveUnix);
        let mut ruleset = Ruleset::default().handle_access(handled)?;
        if !profile.open_network && AccessNet::from_all(abi).contains(AccessNet::ConnectTcp) {
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        if abi >= SCOPES_ABI {
            ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
        }
        // Every domain refuses renames between directories, unless it has this rule.
        ruleset.create()?.add_rule(PathBeneath::new(root, AccessFs::Refer))
    };
    build().map_err(io::Error::other)
}

/// We ask only for what the kernel says that it has, so anything less is a failure.
fn enforce(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        _ => Err(io::Error::other("the kernel did not enforce every rule")),
    }
}

/// Under `no_new_privs`, which Landlock needs, not even root's `execve` brings one back.
pub(super) fn drop_capabilities() -> io::Result<()> {
    // Only root may do this part. Without it, the kernel would take each of root's programs for a privileged one.
    let _ = (0..u64::BITS).try_for_each(|bit| {
        remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit))
    });
    let none = CapabilitySet::empty();
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}
