//! Keeps the calls that name another process to the session's own processes.
//!
//! The process is named in a register, which the caller cannot change while we look. So these calls can go ahead.

use libc::c_long;
use rustix::io::{Errno, Result};

use crate::linux::broker::call::{Answer, Call, Status};

/// Each names a process or a thread in its first argument. Landlock covers these from ABI 6 on.
pub const SIGNALLING: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];
/// Likewise, and with 0 for the caller itself. Landlock never covers these.
pub const SCHEDULING: [c_long; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
const IOPRIO_WHO_PROCESS: i32 = 1;

/// `None` for any other call.
pub fn decide(call: &Call<'_>) -> Option<Result<Answer>> {
    // A negative number names a group.
    let named = match call.number() {
        libc::SYS_fcntl => call.argument(2),
        libc::SYS_setpriority if call.argument(0) == libc::PRIO_PROCESS as i32 => call.argument(1),
        libc::SYS_ioprio_set if call.argument(0) == IOPRIO_WHO_PROCESS => call.argument(1),
        libc::SYS_setpriority | libc::SYS_ioprio_set => call.argument(1).saturating_neg(),
        number if SIGNALLING.contains(&number) || SCHEDULING.contains(&number) => call.argument(0),
        _ => return None,
    };
    let member = match named {
        0 => return Some(Ok(Answer::GoAhead)),
        -1 => return Some(Err(Errno::PERM)),
        1.. => Some(named).filter(|pid| Status::of(pid).is_some()),
        // A group lies within one session, and each of our reapers starts a session of its own.
        group => member_of(group.saturating_neg()),
    };
    Some(match member {
        None => Err(Errno::SRCH),
        Some(pid) if is_commands(call, pid) => Ok(Answer::GoAhead),
        Some(_) if Status::of(member?).is_none() => Err(Errno::SRCH),
        Some(_) => Err(Errno::PERM),
    })
}

/// Whether it is below the same init as the caller. The supervisor has other children, such as `ssh`.
fn is_commands(call: &Call<'_>, pid: i32) -> bool {
    let init_of = |pid| Status::lineage(pid).filter(|it| it.len() > 1)?.pop()?.number("Pid", 10);
    init_of(pid).is_some_and(|init| Some(init) == init_of(call.thread()))
}

fn member_of(group: i32) -> Option<i32> {
    let is_member = |pid: &i32| {
        let found =
            rustix::process::Pid::from_raw(*pid).map(|pid| rustix::process::getpgid(Some(pid)));
        found.is_some_and(|found| found.is_ok_and(|it| it.as_raw_pid() == group))
    };
    let all = || std::fs::read_dir("/proc").into_iter().flatten().flatten();
    Some(group)
        .filter(is_member)
        .or_else(|| all().filter_map(|it| it.file_name().to_str()?.parse().ok()).find(is_member))
}
