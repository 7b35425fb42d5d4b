//! The root of a session's processes. It forks the reapers, and kills what a reaper that was itself killed leaves.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

use crate::channel::Inbox;
use crate::sys::{self, ChildEvents};
use crate::{Setup, reaper, tree};

/// A process that we may not signal, or that is stuck in the kernel, must not hang the session.
const SWEEP_PATIENCE: Duration = Duration::from_secs(5);
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(20);

struct Init {
    children: ChildEvents,
    /// Each reaper's end of its socket. Holding it means that the service sees the end of that stream only when the
    /// reaper's whole tree is gone.
    reapers: HashMap<Pid, OwnedFd>,
}

/// Each message on `control` carries the socket for one new reaper. Returns when the service has gone.
pub fn run(control: &UnixStream, setup: &Setup) {
    sys::block_and_reset_signals();
    let _ = rustix::thread::set_name(c"runward-init");
    let _ = set_child_subreaper(Some(getpid()));
    let Ok(children) = ChildEvents::new() else { return };
    let mut init = Init { children, reapers: HashMap::new() };
    let mut inbox = Inbox::default();
    loop {
        if init.children.wait(Some(control.as_fd()), None) {
            if inbox.fill(control).is_err() {
                break;
            }
            while let Ok(Some(((), _))) = inbox.take() {}
            inbox.take_descriptors().into_iter().for_each(|socket| init.fork_reaper(socket, setup));
        }
        let mut orphaned = Vec::new();
        init.reap(&mut orphaned);
        if !orphaned.is_empty() {
            init.sweep(&mut orphaned);
        }
    }
    init.reapers.clear();
    init.sweep(&mut Vec::new());
}

impl Init {
    fn fork_reaper(&mut self, socket: OwnedFd, setup: &Setup) {
        let forked = sys::fork(|| {
            sys::close_descriptors_except(&[socket.as_fd()]);
            reaper::run(socket.as_fd(), setup);
        });
        if let Ok(pid) = forked {
            self.reapers.insert(pid, socket);
        }
    }

    /// Collects the sockets of reapers that did not leave in good order, and says whether any child is left.
    fn reap(&mut self, orphaned: &mut Vec<OwnedFd>) -> bool {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if status.stopped() => {
                    // A stopped reaper could not enforce its job's deadline.
                    let _ = kill_process(pid, Signal::CONT);
                }
                Ok(Some((pid, status))) => {
                    orphaned.extend(
                        self.reapers.remove(&pid).filter(|_| status.exit_status() != Some(0)),
                    );
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Kills every process that is not under a live reaper.
    fn sweep(&mut self, orphaned: &mut Vec<OwnedFd>) {
        let give_up = Instant::now() + SWEEP_PATIENCE;
        while tree::kill_descendants(|pid| self.reapers.contains_key(&pid))
            && Instant::now() < give_up
        {
            self.children.wait(None, Some(SWEEP_INTERVAL));
            if !self.reap(orphaned) {
                break;
            }
        }
    }
}
