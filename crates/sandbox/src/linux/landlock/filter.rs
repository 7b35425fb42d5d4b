//! The system calls that Landlock does not cover, and that lead to the host where there are no namespaces.

use std::io;
use std::os::fd::OwnedFd;

use landlock::ABI;
use libc::c_long;

use super::files::WRITING;
use super::processes::{SCHEDULING, SIGNALLING};
use super::request::{HELD_CALLS, HELD_OLD_CALLS};
use super::sockets::SOCKET_TYPE_MASK;
use super::{SCOPES_ABI, UNIX_SOCKETS_ABI};
use crate::Profile;
use crate::linux::broker::sys;
use crate::linux::seccomp::{Rule, Test, fail_with};

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const ASK_BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;
const FORBID: u32 = fail_with(libc::EPERM);
/// Programs take these two as the cue to try another way.
const NO_SUCH_CALL: u32 = fail_with(libc::ENOSYS);
const NO_SUCH_PROTOCOL: u32 = fail_with(libc::EPROTONOSUPPORT);

const IOPRIO_WHO_USER: i32 = 3;
/// `setxattrat`, `removexattrat` and `file_setattr`, which have these numbers on every architecture.
const NEWER_ATTRIBUTE_CALLS: [c_long; 3] = [463, 466, 469];
/// These change a file through a descriptor that is open only for reading: its flags, its extended flags, its
/// generation (twice), fs-verity, and a directory's encryption.
const ATTRIBUTE_IOCTLS: [u32; 6] =
    [0x4008_6602, 0x401c_5820, 0x4008_7602, 0x4008_6604, 0x4080_6685, 0x800c_6613];
/// `FIOSETOWN` and `SIOCSPGRP`, and `fcntl`'s `F_SETOWN_EX`. Each names in memory the process that a signal goes to.
const OWNER_IOCTLS: [i32; 2] = [0x8901, 0x8902];
const F_SETOWN_EX: i32 = 15;

/// Returns the descriptor on which the broker hears of calls.
pub fn install(profile: &Profile, abi: ABI) -> io::Result<OwnedFd> {
    let mut rules = set_user_id_rules();
    rules.extend(file_rules(profile));
    rules.push(rule(libc::SYS_ioctl, &[is(1, libc::TIOCGPTPEER as i32)], ASK_BROKER));
    if abi < UNIX_SOCKETS_ABI {
        rules.extend(unix_socket_rules(profile));
    }
    if !profile.open_network {
        rules.extend(closed_network_rules());
    }
    rules.extend(other_process_rules(abi));
    // Once the broker has begun on a call, a signal must not make the caller start it again.
    sys::install_filter_with_listener(&rules, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

fn rule(call: c_long, tests: &[Test], action: u32) -> Rule {
    Rule { call, tests: tests.to_vec(), action }
}

fn is(argument: u32, value: i32) -> Test {
    Test::Is(argument, u32::MAX, value as u32)
}

fn is_not(argument: u32, value: i32) -> Test {
    Test::IsNot(argument, u32::MAX, value as u32)
}

fn has_any(argument: u32, bits: i32) -> Test {
    Test::IsNot(argument, bits as u32, 0)
}

fn has_type(kind: i32) -> Test {
    Test::Is(1, SOCKET_TYPE_MASK, kind as u32)
}

/// Such a file would let any other user of the machine act as ours.
fn set_user_id_rules() -> Vec<Rule> {
    let sets_it = |mode| has_any(mode, libc::S_ISUID as i32);
    let creates = |flags| has_any(flags, libc::O_CREAT | libc::O_TMPFILE & !libc::O_DIRECTORY);
    vec![
        rule(libc::SYS_openat, &[creates(2), sets_it(3)], FORBID),
        // Its mode is out of a filter's sight.
        rule(libc::SYS_openat2, &[], NO_SUCH_CALL),
        rule(libc::SYS_fchmod, &[sets_it(1)], FORBID),
        rule(libc::SYS_fchmodat, &[sets_it(2)], FORBID),
        rule(libc::SYS_fchmodat2, &[sets_it(2)], FORBID),
        rule(libc::SYS_mknodat, &[sets_it(2)], FORBID),
        #[cfg(target_arch = "x86_64")]
        rule(libc::SYS_open, &[creates(1), sets_it(2)], FORBID),
        #[cfg(target_arch = "x86_64")]
        rule(libc::SYS_creat, &[sets_it(1)], FORBID),
        #[cfg(target_arch = "x86_64")]
        rule(libc::SYS_chmod, &[sets_it(1)], FORBID),
        #[cfg(target_arch = "x86_64")]
        rule(libc::SYS_mknod, &[sets_it(1)], FORBID),
    ]
}

fn file_rules(profile: &Profile) -> Vec<Rule> {
    let held = HELD_CALLS.iter().chain(HELD_OLD_CALLS).chain(&[libc::SYS_bind]);
    let mut rules: Vec<_> = held.map(|call| rule(*call, &[], ASK_BROKER)).collect();
    let opens = [
        (libc::SYS_openat, 2),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, 1),
    ];
    for (call, flags) in opens {
        // Beside a hidden file, Landlock cannot let commands read what they have made.
        let tests = profile.hide.is_empty().then(|| has_any(flags, WRITING.bits().cast_signed()));
        rules.push(rule(call, tests.as_slice(), ASK_BROKER));
    }
    rules.extend(NEWER_ATTRIBUTE_CALLS.map(|call| rule(call, &[], NO_SUCH_CALL)));
    let unsupported = fail_with(libc::EOPNOTSUPP);
    rules.extend(
        ATTRIBUTE_IOCTLS.map(|it| rule(libc::SYS_ioctl, &[is(1, it.cast_signed())], unsupported)),
    );
    // Commands would otherwise keep the broker from reading their calls.
    rules.push(rule(libc::SYS_prctl, &[is(0, libc::PR_SET_DUMPABLE), is(1, 0)], fail_with(0)));
    rules
}

/// A datagram socket can send to any address, even if it is one of a pair.
fn unix_socket_rules(profile: &Profile) -> Vec<Rule> {
    let unix = is(0, libc::AF_UNIX);
    let mut rules = Vec::new();
    for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].map(has_type) {
        rules.push(rule(libc::SYS_socketpair, &[kind], ALLOW));
        // With the network open, `connect` does not go through the broker.
        if !profile.open_network {
            rules.push(rule(libc::SYS_socket, &[unix, kind], ASK_BROKER));
        }
    }
    rules.push(rule(libc::SYS_socketpair, &[], NO_SUCH_PROTOCOL));
    rules.push(rule(libc::SYS_socket, &[unix], NO_SUCH_PROTOCOL));
    rules
}

fn closed_network_rules() -> Vec<Rule> {
    let mut rules = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6].map(|family| is(0, family)) {
        for protocol in [0, libc::IPPROTO_TCP] {
            let tcp = [family, has_type(libc::SOCK_STREAM), is(2, protocol)];
            rules.push(rule(libc::SYS_socket, &tcp, ASK_BROKER));
        }
        rules.push(rule(libc::SYS_socket, &[family], NO_SUCH_PROTOCOL));
    }
    let brokered = [libc::SYS_listen, libc::SYS_connect];
    rules.extend(brokered.map(|call| rule(call, &[], ASK_BROKER)));
    // TCP Fast Open connects on a write, which neither Landlock nor the broker sees.
    let unsupported = fail_with(libc::EOPNOTSUPP);
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        rules.push(rule(call, &[has_any(flags, libc::MSG_FASTOPEN)], unsupported));
    }
    let fast_open = [is(1, libc::IPPROTO_TCP), is(2, libc::TCP_FASTOPEN_CONNECT)];
    rules.push(rule(libc::SYS_setsockopt, &fast_open, unsupported));
    rules
}

fn other_process_rules(abi: ABI) -> Vec<Rule> {
    let shared_with_host = [
        libc::SYS_shmget,
        libc::SYS_shmat,
        libc::SYS_shmctl,
        libc::SYS_semget,
        libc::SYS_semop,
        libc::SYS_semtimedop,
        libc::SYS_semctl,
        libc::SYS_msgget,
        libc::SYS_msgsnd,
        libc::SYS_msgrcv,
        libc::SYS_msgctl,
        libc::SYS_mq_open,
        libc::SYS_mq_unlink,
    ];
    let mut rules = Vec::from(shared_with_host.map(|call| rule(call, &[], NO_SUCH_CALL)));
    // These two only ask the kernel about addresses and sockets.
    let other_netlink = [
        is(0, libc::AF_NETLINK),
        is_not(2, libc::NETLINK_ROUTE),
        is_not(2, libc::NETLINK_SOCK_DIAG),
    ];
    rules.extend([
        rule(libc::SYS_socket, &other_netlink, NO_SUCH_PROTOCOL),
        rule(libc::SYS_setpriority, &[is(0, libc::PRIO_USER as i32)], FORBID),
        rule(libc::SYS_setpriority, &[is_not(1, 0)], ASK_BROKER),
        rule(libc::SYS_ioprio_set, &[is(0, IOPRIO_WHO_USER)], FORBID),
        rule(libc::SYS_ioprio_set, &[is_not(1, 0)], ASK_BROKER),
    ]);
    rules.extend(SCHEDULING.map(|call| rule(call, &[is_not(0, 0)], ASK_BROKER)));
    if abi < SCOPES_ABI {
        rules.extend(SIGNALLING.map(|call| rule(call, &[], ASK_BROKER)));
        rules.extend(OWNER_IOCTLS.map(|request| rule(libc::SYS_ioctl, &[is(1, request)], FORBID)));
        rules.extend([
            rule(libc::SYS_fcntl, &[is(1, libc::F_SETOWN)], ASK_BROKER),
            rule(libc::SYS_fcntl, &[is(1, F_SETOWN_EX)], FORBID),
            // The caller could put another descriptor under the number while we look.
            rule(libc::SYS_pidfd_send_signal, &[], NO_SUCH_CALL),
        ]);
    }
    rules
}
