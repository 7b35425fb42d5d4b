//! The processes that are this same program: a supervisor, the worker of an `exec` job, and the sender of a Ctrl-C.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use runward_protocol::{EmbeddedJob, EmbeddedRuntime};
use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::System::Console::{
    AttachConsole, CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::Threading::CREATE_BREAKAWAY_FROM_JOB;

use super::own_process::{INTERRUPT, SUPERVISE, WORK, start_self};
use super::sys::checked;
use super::{Address, Inside, Listener, Socket};
use crate::{Setup, service};

/// As much as a main thread has on Linux.
const WORKER_STACK_BYTES: usize = 8 << 20;

/// The lock that a supervisor holds for as long as it lives, or `None` if one does. It is a file that nobody else can
/// open, since a real lock is not handed on to a child.
pub fn claim(path: &Path) -> io::Result<Option<File>> {
    match File::options()
        .create(true)
        .truncate(true)
        .read(true)
        .write(true)
        .share_mode(0)
        .open(path)
    {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed()) => {
            Ok(None)
        }
        opened => opened.map(Some),
    }
}

/// The new process inherits the lock as its stdin, and reads its setup there. It can be connected to once it listens.
pub fn start(setup: &Setup, address: &Address, mut lock: File) -> io::Result<Option<Socket>> {
    lock.write_all(&serde_json::to_vec(&(address.renew()?, setup))?)?;
    lock.rewind()?;
    // Whoever started the server may end its whole tree, and may or may not let us out of that.
    start_self(&[SUPERVISE.into()], &lock, CREATE_BREAKAWAY_FROM_JOB)
        .or_else(|_| start_self(&[SUPERVISE.into()], &lock, 0))?;
    Ok(None)
}

/// Plays its part and never returns, if this process was started for one.
///
/// # Safety
///
/// It asks nothing here, and is `unsafe` as it is on Unix.
pub unsafe fn run_if_requested(embedded: EmbeddedRuntime) {
    let mut args = std::env::args_os().skip(1).map(|arg| arg.into_string().unwrap_or_default());
    let result = match (args.next().as_deref(), args.next()) {
        (Some(SUPERVISE), None) => supervise().map(|()| 0),
        (Some(INTERRUPT), Some(pid)) => send_interrupt(&pid).map(|()| 0),
        (Some(WORK), Some(path)) => work(path, embedded),
        _ => return,
    };
    std::process::exit(result.unwrap_or_else(|error| {
        eprintln!("runward: {error}");
        1
    }));
}

fn supervise() -> io::Result<()> {
    let (name, setup): (String, Setup) = serde_json::from_reader(io::stdin().lock())?;
    // SAFETY: neither takes a pointer. Commands inherit both: they heed Ctrl-C, and no error opens a dialog.
    unsafe {
        SetConsoleCtrlHandler(None, false.into());
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    }
    service::prepare_directories(&setup)?;
    let bindings = runward_sandbox::Bindings::record(&setup.profile);
    let last_server =
        service::run(&setup, bindings, || Ok((Listener::new(name)?, Inside::new(&setup))));
    // Left open, so that a server that is shutting down sees the end of the stream only when this process is gone.
    last_server.map(std::mem::forget)
}

fn send_interrupt(pid: &str) -> io::Result<()> {
    let pid = pid.parse().map_err(io::Error::other)?;
    // SAFETY: neither takes a pointer.
    unsafe {
        checked(AttachConsole(pid))?;
        checked(GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0))
    }
}

fn work(path: String, embedded: EmbeddedRuntime) -> io::Result<i32> {
    let job: EmbeddedJob = serde_json::from_slice(&std::fs::read(&path)?)?;
    std::fs::write(&path, "")?;
    let worker = std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn(move || {
        embedded(job, &mut |report| {
            let _ = serde_json::to_vec(report).map(|bytes| std::fs::write(&path, bytes));
        })
    })?;
    worker.join().map_err(|_| io::Error::other("the embedded runtime failed"))
}
