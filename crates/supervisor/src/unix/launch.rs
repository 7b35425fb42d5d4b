//! Starting a supervisor: the server's half, and the first steps of the new process.
#![allow(unsafe_code)]

use std::fs::{File, TryLockError};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Stdio;

use runward_protocol::{EmbeddedRuntime, SandboxLevel};
use runward_sandbox::Bindings;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::cgroup::Cgroup;
use super::os::Tag;
use super::{Address, Inside, Listener, Socket, init, os, sys, tree};
use crate::{Setup, service};

/// The command line of a supervisor, and of each process that it forks.
pub const ARGUMENTS: [&str; 2] = ["runward", "__supervise"];
const SETUP_VARIABLE: &str = "RUNWARD_SUPERVISOR_SETUP";

/// The lock that a supervisor holds for as long as it lives, or `None` if one does.
pub fn claim(path: &Path) -> io::Result<Option<File>> {
    let lock = File::options().create(true).append(true).open(path)?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The new process inherits the listener and the lock, so there is no moment when it is alive and cannot be found.
/// Returns a connection to it.
pub fn start(setup: &Setup, address: &Address, lock: File) -> io::Result<Option<Socket>> {
    let (listener, socket) = address.listen_and_connect()?;
    let mut child = os::supervisor_command(setup)?
        .arg0(ARGUMENTS[0])
        .arg(ARGUMENTS[1])
        .env(SETUP_VARIABLE, serde_json::to_string(setup)?)
        .current_dir("/")
        .stdin(OwnedFd::from(listener))
        .stdout(lock)
        .stderr(Stdio::null())
        .spawn()?;
    tokio::spawn(async move { child.wait().await });
    Ok(Some(socket))
}

/// Becomes a supervisor and never returns, if this process was started as one.
///
/// # Safety
///
/// Call it first in `main`. It forks and closes descriptors, so no other thread and no open file may exist yet.
pub unsafe fn run_if_requested(embedded: EmbeddedRuntime) {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != ARGUMENTS[1]) {
        return;
    }
    super::reaper::RUNTIME.get_or_init(|| embedded);
    // SAFETY: this function has the same contract.
    let result = unsafe { supervise() };
    if let Err(error) = &result {
        eprintln!("runward: the supervisor failed: {error}");
    }
    std::process::exit(i32::from(result.is_err()));
}

/// # Safety
///
/// As for [`run_if_requested`].
unsafe fn supervise() -> io::Result<()> {
    let mut setup: Setup =
        serde_json::from_str(&std::env::var(SETUP_VARIABLE).map_err(io::Error::other)?)?;
    // Out of reach of the server's terminal and process group.
    rustix::process::setsid()?;
    // SAFETY: nothing in this process owns an inherited descriptor.
    unsafe { sys::close_descriptors_except(&[]) };
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lock = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(io::stderr())?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    os::name_process(c"runward-super");
    os::adopt_orphans()?;

    service::prepare_directories(&setup)?;

    if setup.profile.level == SandboxLevel::Seatbelt && setup.profile.needs_proxy() {
        // If another program takes the port first, the service fails before it runs a job, and is started again.
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        setup.profile.proxy_port = Some(free.port());
    }

    let bindings = Bindings::record(&setup.profile);
    // At level `full`, the kernel ends every process with init.
    let tag = Tag::of_session(lock.as_fd()).filter(|_| setup.profile.level != SandboxLevel::Full);
    let (control, init_control) = UnixStream::pair()?;
    let prepare = || {
        // Init shares the lock, so the next supervisor cannot start while one of this one's processes lives.
        // SAFETY: the fork exits without returning here, so it neither uses nor drops the other descriptors' owners.
        unsafe { sys::close_descriptors_except(&[init_control.as_fd(), lock.as_fd()]) }
    };
    // SAFETY: no thread has been started yet, and init starts none.
    let init = unsafe {
        runward_sandbox::fork_confined(&setup.profile, prepare, |confinement| {
            init::run(&init_control, &setup, tag, confinement)
        })
    }?;
    drop(init_control);
    // Without it the watchdog still holds the session to its limits.
    let cgroup =
        setup.cgroup.as_ref().and_then(|path| Cgroup::create(path, &setup.limits, init).ok());

    let last_server = service::run(&setup, bindings, || {
        Ok((Listener::new(listener)?, Inside::new(init, control, &setup.profile, cgroup, tag)?))
    });
    if wait_for_exit(init)? != Some(0) {
        // Init was killed, so its descendants have come to us.
        tree::kill_descendants();
    }
    if let Some(path) = &setup.cgroup {
        let _ = std::fs::remove_dir(path);
    }
    // Left open, so that a server that is shutting down sees the end of the stream only when this process is gone.
    last_server.map(std::mem::forget)
}

/// `None` if a signal ended the child. A child that is stopped is resumed.
fn wait_for_exit(child: Pid) -> io::Result<Option<i32>> {
    loop {
        match retry_on_intr(|| waitpid(Some(child), WaitOptions::UNTRACED))? {
            Some((_, status)) if status.stopped() => kill_process(child, Signal::CONT)?,
            ended => return Ok(ended.and_then(|(_, status)| status.exit_status())),
        }
    }
}
