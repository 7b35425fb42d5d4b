//! A filter for the system calls that lead out of a sandbox, or deep into the kernel, and that builds do not need.
//!
//! It is assembled here because one filter needs several actions and a check for the x32 numbering, which seccompiler
//! does not offer.

use std::io;

use libc::{c_long, sock_filter};

use crate::linux::sys;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;
const X32_CALLS: u32 = 0x4000_0000;

// Offsets into `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;

/// A test of the low 32 bits of one argument.
#[derive(Clone, Copy)]
pub enum Test {
    /// Argument, mask, value.
    Is(u32, u32, u32),
    IsNot(u32, u32, u32),
}

/// When a call passes all of the tests, it gets the action. The first rule that fits decides.
pub struct Rule {
    pub call: c_long,
    pub tests: Vec<Test>,
    pub action: u32,
}

pub const fn fail_with(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

pub fn deny_dangerous_calls() -> io::Result<()> {
    let rule = |call, tests: &[Test], errno| Rule {
        call,
        tests: tests.to_vec(),
        action: fail_with(errno),
    };
    let forbidden = [
        // The kernel's keyrings hold the user's keys, whatever the namespace.
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
        libc::SYS_open_by_handle_at,
        libc::SYS_bpf,
        libc::SYS_perf_event_open,
        libc::SYS_userfaultfd,
        libc::SYS_syslog,
    ];
    // Their arguments are out of a filter's sight. Callers take ENOSYS as the cue to use the older calls.
    let absent = [libc::SYS_clone3, libc::SYS_io_uring_setup];
    let new_user = Test::IsNot(0, libc::CLONE_NEWUSER as u32, 0);
    // Some families, such as AF_VSOCK, ignore network namespaces.
    let other_family = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
        .map(|family| Test::IsNot(0, u32::MAX, family as u32));

    let mut rules = Vec::from(forbidden.map(|call| rule(call, &[], libc::EPERM)));
    rules.extend(absent.map(|call| rule(call, &[], libc::ENOSYS)));
    rules.extend(
        [libc::SYS_clone, libc::SYS_unshare].map(|call| rule(call, &[new_user], libc::EPERM)),
    );
    rules.push(rule(libc::SYS_socket, &other_family, libc::EAFNOSUPPORT));
    rules.push(rule(libc::SYS_ioctl, &[Test::Is(1, u32::MAX, libc::TIOCSTI as u32)], libc::EPERM));
    install(&rules, 0).map(drop)
}

/// An image's programs expect many users, and only one is mapped. So a call that gives a file or a process to another
/// user does nothing, and succeeds.
pub fn pretend_to_change_ids() -> io::Result<()> {
    let calls = [
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_setuid,
        libc::SYS_setgid,
        libc::SYS_setreuid,
        libc::SYS_setregid,
        libc::SYS_setresuid,
        libc::SYS_setresgid,
        libc::SYS_setgroups,
    ];
    install(&calls.map(|call| Rule { call, tests: Vec::new(), action: fail_with(0) }), 0).map(drop)
}

/// Applies to this process and all that it starts.
pub fn install(rules: &[Rule], flags: libc::c_ulong) -> io::Result<c_long> {
    rustix::thread::set_no_new_privs(true)?;
    // Older kernels otherwise turn on a speculation defence that slows compilers down.
    sys::install_seccomp_filter(&assemble(rules), flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW)
}

fn assemble(rules: &[Rule]) -> Vec<sock_filter> {
    let step = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset);
    let finish = |action| step(libc::BPF_RET, action);
    let jump = |test, k, jt: usize, jf: usize| sock_filter {
        jt: jt as u8,
        jf: jf as u8,
        ..step(libc::BPF_JMP | test, k)
    };

    // Another architecture's calls have other numbers, and would slip past every rule.
    let mut program = vec![
        load(ARCH),
        jump(libc::BPF_JEQ, AUDIT_ARCH, 1, 0),
        finish(libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(libc::BPF_JGE, X32_CALLS, 0, 1),
        finish(fail_with(libc::ENOSYS)),
    ];
    for Rule { call, tests, action } in rules {
        // Each test takes three steps, and the action one.
        let rest_of_rule = |tests_done: usize| 3 * (tests.len() - tests_done) + 1;
        program.extend([load(NUMBER), jump(libc::BPF_JEQ, *call as u32, 0, rest_of_rule(0))]);
        for (index, test) in tests.iter().enumerate() {
            let skip = rest_of_rule(index + 1);
            let (argument, mask, check) = match *test {
                Test::Is(argument, mask, value) => {
                    (argument, mask, jump(libc::BPF_JEQ, value, 0, skip))
                }
                Test::IsNot(argument, mask, value) => {
                    (argument, mask, jump(libc::BPF_JEQ, value, skip, 0))
                }
            };
            program.extend([
                load(ARGUMENTS + 8 * argument),
                step(libc::BPF_ALU | libc::BPF_AND, mask),
                check,
            ]);
        }
        program.push(finish(*action));
    }
    program.push(finish(libc::SECCOMP_RET_ALLOW));
    program
}
