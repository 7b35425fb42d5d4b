//! Level `landlock`, for hosts without user namespaces.
//!
//! Landlock confines files. What it cannot express, a seccomp filter refuses or hands to a broker in the supervisor.

mod broker;
mod files;
mod filter;
mod listeners;
mod sockets;
mod sys;

use std::io;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreated, RulesetError,
    RulesetStatus, Scope,
};
use rustix::thread::{
    CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities,
};

pub use self::broker::serve_sockets;
use crate::{Confinement, Error, Guards, Profile, Step, linked_home};

/// Before this one, any file could be truncated.
const OLDEST_ABI: ABI = ABI::V3;
const SCOPES_ABI: ABI = ABI::V6;
/// From this one on, Landlock itself keeps commands from the host's Unix sockets.
const UNIX_SOCKETS_ABI: ABI = ABI::V9;

pub(crate) fn confine(profile: &Profile) -> Result<Confinement, Error> {
    let abi = usable_abi().step("use Landlock")?;
    linked_home::make_directories(profile).step("make the session's directories")?;
    let protections = profile.repository.iter().flat_map(|repository| repository.protections());
    let guards = Guards::new(protections.filter(|(_, kind)| !kind.needs_mounts()))?;

    let mut ruleset =
        deny_everything(profile, abi).map_err(io::Error::other).step("make a Landlock ruleset")?;
    files::allow(&mut ruleset, profile, abi)?;
    enforce(ruleset).step("apply Landlock")?;
    drop_capabilities().step("give up capabilities")?;
    // The agent can change its home at any moment, so we work there with no more rights than it has.
    linked_home::link_toolchains(profile);
    let requests = filter::install(profile, abi).step("filter sockets")?;
    Ok(Confinement { guards, socket_requests: Some(requests) })
}

/// Does nothing before Linux 6.12. A domain with no rule about files still allows mounts.
pub(crate) fn isolate_abstract_sockets() {
    if let Ok(ruleset) =
        Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create)
    {
        let _ = ruleset.restrict_self();
    }
}

fn usable_abi() -> io::Result<ABI> {
    let abi = ABI::from(sys::landlock_abi()?);
    if abi < OLDEST_ABI {
        return Err(io::Error::other("it needs Linux 6.2 or later"));
    }
    // Rights that came later would be denied with no rule of ours to give them back.
    Ok(abi.min(UNIX_SOCKETS_ABI))
}

fn deny_everything(profile: &Profile, abi: ABI) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if !profile.open_network && AccessNet::from_all(abi).contains(AccessNet::ConnectTcp) {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    if abi >= SCOPES_ABI {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    ruleset.create()
}

/// We ask only for what the kernel says that it has, so anything less is a failure.
fn enforce(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        _ => Err(io::Error::other("the kernel did not enforce every rule")),
    }
}

/// Under `no_new_privs`, which Landlock needs, not even root's `execve` brings one back.
fn drop_capabilities() -> io::Result<()> {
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
