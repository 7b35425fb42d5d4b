//! At level `landlock`, the process that forks the reapers for init.
//!
//! Landlock's rules for files cannot be widened, so init stays outside them. A spawner takes on one set of rules, and
//! is replaced when the owner opens a path. Its jobs share a domain, and so can look at each other's processes.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::errands::Ready;
use super::{os, socket, sys};
use crate::Setup;
use crate::channel::Inbox;

/// A command can stop the spawner, so it is resumed this often while init waits for it.
const RESUME_INTERVAL: Duration = Duration::from_millis(100);

/// Init's handle. The process leaves when this is dropped.
pub struct Spawner {
    pub pid: Pid,
    orders: UnixStream,
}

impl Spawner {
    /// The ruleset comes on `service`, where [`Ready`] goes back with the broker's listener. Each fork calls `serve`.
    ///
    /// # Safety
    ///
    /// It forks, so the process must have only one thread.
    pub unsafe fn start(
        service: OwnedFd,
        setup: &Setup,
        serve: impl Fn(BorrowedFd<'_>),
    ) -> io::Result<Self> {
        let (orders, own_end) = UnixStream::pair()?;
        let child = || {
            // SAFETY: the fork exits without returning, and uses no descriptor but these.
            unsafe { sys::close_descriptors_except(&[own_end.as_fd(), service.as_fd()]) };
            os::name_process(c"runward-spawner");
            if confine(service, setup).is_none() {
                return;
            }
            while let Some(socket) = receive_descriptor(&own_end) {
                // SAFETY: this is a fork of a process with one thread.
                let forked = unsafe { runward_sandbox::fork_sibling(|| serve(socket.as_fd())) };
                let _ = socket::send(&own_end, &forked.ok().map(Pid::as_raw_pid), &[]);
            }
        };
        // SAFETY: by this function's contract.
        Ok(Self { pid: unsafe { runward_sandbox::fork(child) }?, orders })
    }

    /// The reaper is a child of init.
    pub fn fork_reaper(&self, socket: BorrowedFd<'_>) -> Option<Pid> {
        socket::send(&self.orders, &(), &[socket]).ok()?;
        let interval = Timespec::try_from(RESUME_INTERVAL).ok();
        while poll(&mut [PollFd::new(&self.orders, PollFlags::IN)], interval.as_ref()) == Ok(0) {
            let _ = kill_process(self.pid, Signal::CONT);
        }
        Pid::from_raw(Inbox::default().receive_blocking::<Option<i32>>(&self.orders).ok()??)
    }
}

fn confine(service: OwnedFd, setup: &Setup) -> Option<()> {
    match runward_sandbox::confine_files(&setup.profile, &receive_descriptor(&service)?) {
        Ok(listener) => socket::send(service, &Ready::Ok(()), &[listener.as_fd()]).ok(),
        Err(error) => socket::send(service, &Ready::Err(error.to_string()), &[]).ok().and(None),
    }
}

fn receive_descriptor(socket: impl AsFd) -> Option<OwnedFd> {
    let mut inbox = Inbox::default();
    inbox.receive_blocking::<()>(socket).ok()?;
    inbox.take_descriptors().pop()
}
