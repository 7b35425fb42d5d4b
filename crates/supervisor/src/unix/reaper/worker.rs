//! Runs embedded code in a fork of the reaper. No program is started, yet a stop or a crash ends only this process.

use std::io;
use std::sync::OnceLock;

use runward_protocol::{EmbeddedJob, EmbeddedRuntime, SandboxLevel};
use rustix::process::Pid;

use super::report::ReportFile;
use super::spawn;
use super::stdio::Stdio;
use crate::unix::{os, sys};

/// The binary supplies it, so that this crate need not depend on it.
pub static RUNTIME: OnceLock<EmbeddedRuntime> = OnceLock::new();

/// # Safety
///
/// The process must be a reaper, with only one thread.
pub unsafe fn fork(
    job: EmbeddedJob,
    level: SandboxLevel,
    stdio: &Stdio,
    report: &ReportFile,
) -> io::Result<Pid> {
    let runtime = RUNTIME.get().ok_or(io::ErrorKind::Unsupported)?;
    let child = || {
        let streams: Vec<_> = stdio.descriptors().into_iter().zip(0..).collect();
        // SAFETY: this runs in the fork, which exits without returning, and uses only stdio and the report.
        unsafe {
            spawn::prepare(&streams, stdio.is_terminal())
                .expect("a fork can take over its streams");
            sys::close_descriptors_except(&[report.descriptor()]);
        }
        runward_sandbox::drop_own_privileges(level).expect("privileges can always be given up");
        os::name_process(c"runward-exec");
        sys::unblock_signals();
        sys::exit_now(runtime(job, &mut |said| report.write(said)));
    };
    // SAFETY: by this function's contract.
    let pid = unsafe { runward_sandbox::fork(child) }?;
    // As a shell does: an interrupt may come before the child has made its group.
    let _ = rustix::process::setpgid(Some(pid), Some(pid));
    Ok(pid)
}
