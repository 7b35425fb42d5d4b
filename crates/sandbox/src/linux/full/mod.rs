//! Level `full`: user, mount, PID, IPC and network namespaces.

mod calls;
pub(crate) mod mounts;
mod opening;
mod root;
mod ssh_config;

use std::io::{self, Read, Write};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, getegid, geteuid};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

pub(super) use self::calls::Calls;
pub(super) use self::opening::Openings;
use crate::git::Protection;
use crate::linux::{landlock, sys};
use crate::unix::{run_and_exit, secrets_on_disk};
use crate::{Confinement, Error, Guards, Profile, Step};

/// What root's commands keep, over the sandbox's own files only. Without these `tar x` fails, and so does a workspace
/// that belongs to another user.
const ROOTS_CAPABILITIES: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// Where the kernel refuses the namespaces, `child` runs in a plain fork and is told so.
///
/// # Safety
///
/// The process must have only one thread.
#[allow(unsafe_code)]
pub unsafe fn fork_into_namespaces(
    profile: &Profile,
    child: impl FnOnce(Result<(), Error>),
) -> io::Result<Pid> {
    let network = if profile.open_network { 0 } else { libc::CLONE_NEWNET };
    let namespaces =
        libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | network;
    let (mut verdict, mut verdict_writer) = io::pipe()?;
    // SAFETY: by this function's contract. The child never returns from here.
    match unsafe { sys::fork_with(namespaces) }.step("make a user namespace") {
        // SAFETY: by this function's contract.
        Err(refusal) => unsafe { crate::fork(|| child(Err(refusal))) },
        Ok(Some(pid)) => {
            if let Err(error) = map_ids(pid, profile.image().is_some()) {
                write!(verdict_writer, "{error}")?;
            }
            Ok(pid)
        }
        Ok(None) => run_and_exit(|| {
            drop(verdict_writer);
            let mut failure = String::new();
            let heard = verdict.read_to_string(&mut failure);
            drop(verdict);
            let mapped = heard.and_then(|_| {
                if failure.is_empty() { Ok(()) } else { Err(io::Error::other(failure)) }
            });
            child(mapped.step("map the user's id"));
        }),
    }
}

/// Root maps all the ids that it has, each to itself. Anybody else maps only their own, which may become root's.
fn map_ids(pid: Pid, is_root_inside: bool) -> io::Result<()> {
    let write = |file: &str, text: &str| std::fs::write(format!("/proc/{pid}/{file}"), text);
    let map_all = |file: &str| {
        let ranges = std::fs::read_to_string(format!("/proc/self/{file}"))?;
        let same =
            ranges.lines().filter_map(
                |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    [first, _, count] => Some(format!("{first} {first} {count}\n")),
                    _ => None,
                },
            );
        write(file, &same.collect::<String>())
    };
    write("setgroups", "deny")?;
    for (file, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        if !geteuid().is_root() || map_all(file).is_err() {
            write(file, &format!("{} {own} 1", if is_root_inside { 0 } else { own }))?;
        }
    }
    Ok(())
}

/// Runs as PID 1 of the new namespaces.
pub fn confine(profile: &Profile) -> Result<Confinement, Error> {
    if profile.open_network {
        // Abstract sockets, such as the desktop's, belong to the network namespace that is now shared.
        landlock::isolate_abstract_sockets();
    } else {
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None);
        sys::bring_up_loopback(socket.step("make a socket")?)
            .step("bring up the loopback interface")?;
        // The ports are the session's own, so none needs privileges.
        let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    }

    let private_files = match profile.image() {
        None => secrets_on_disk::private_system_files(profile),
        Some(_) => Vec::new(),
    };
    let protections = profile.protections();
    let root::Entered { still_visible, openings, overlays } = root::enter(profile, &private_files)?;
    let masks =
        private_files.into_iter().chain(still_visible).map(|path| (path, Protection::Masked));
    let guards = Guards::new(masks.chain(protections), openings)?;

    // We keep our capabilities, to renew the guards. A program loses them all on `execve`, unless it is root's: then it
    // gets what is left in this set.
    let kept = if geteuid().is_root() { ROOTS_CAPABILITIES } else { CapabilitySet::empty() };
    for capability in (0..u64::BITS)
        .map(|bit| CapabilitySet::from_bits_retain(1 << bit))
        .filter(|one| !kept.contains(*one))
    {
        match remove_capability_from_bounding_set(capability) {
            Err(rustix::io::Errno::INVAL) => break,
            result => result.step("give up capabilities")?,
        }
    }
    Ok(Confinement { guards, broker_handles: calls::install_filter(profile), overlays })
}
