//! The root of a session's processes, and the first one inside its sandbox. It forks the reapers, and kills what a
//! reaper that was itself killed leaves.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use runward_sandbox::{Confinement, Guards};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};
use serde::{Deserialize, Serialize};

use super::sys::{self, ChildEvents};
use super::{reaper, socket, tree};
use crate::Setup;
use crate::channel::Inbox;

/// A process that we may not signal, or that is stuck in the kernel, must not hang the session.
const SWEEP_PATIENCE: Duration = Duration::from_secs(5);
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(20);

/// Init's first and only message: why there is no sandbox, if so. Otherwise it carries the sandbox's `/proc`, and then
/// any [`Confinement::socket_requests`].
pub type Ready = Result<(), String>;

/// Each comes with one socket.
#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Fork a reaper that serves it.
    Reaper,
    /// Send back on it a TCP socket that belongs to the sandbox's network.
    TcpSocket { ipv6: bool },
}

struct Init<'a> {
    setup: &'a Setup,
    guards: Guards,
    children: ChildEvents,
    /// Each reaper's end of its socket. Holding it means that the service sees the end of that stream only when the
    /// reaper's whole tree is gone.
    reapers: HashMap<Pid, OwnedFd>,
}

/// Returns when the service has gone.
pub fn run(
    control: &UnixStream,
    setup: &Setup,
    confinement: Result<Confinement, runward_sandbox::Error>,
) {
    sys::block_and_reset_signals();
    let _ = rustix::thread::set_name(c"runward-init");
    let _ = set_child_subreaper(Some(getpid()));
    let mut inbox = Inbox::default();
    let Confinement { guards, socket_requests } = match confinement {
        Ok(confinement) => confinement,
        Err(error) => {
            let _ = socket::send(control, &Ready::Err(error.to_string()), &[]);
            while inbox.fill(control).is_ok() {}
            return;
        }
    };
    let (Ok(children), Ok(proc)) = (ChildEvents::new(), File::open("/proc")) else { return };
    let handles: Vec<OwnedFd> = [proc.into()].into_iter().chain(socket_requests).collect();
    let _ =
        socket::send(control, &Ready::Ok(()), &handles.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    drop(handles);

    let mut init = Init { setup, guards, children, reapers: HashMap::new() };
    loop {
        let [has_errand, guards_changed] =
            init.children.wait([Some(control.as_fd()), init.guards.changes()], None);
        if guards_changed {
            init.guards.enforce_after_change();
        }
        if has_errand {
            if inbox.fill(control).is_err() {
                break;
            }
            let mut sockets = inbox.take_descriptors().into_iter();
            while let (Ok(Some((errand, _))), Some(socket)) = (inbox.take(), sockets.next()) {
                init.run_errand(&errand, socket);
            }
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

impl Init<'_> {
    fn run_errand(&mut self, errand: &Errand, socket: OwnedFd) {
        match errand {
            Errand::Reaper => {
                let forked = runward_sandbox::fork(|| {
                    sys::close_descriptors_except(
                        &self.guards.descriptors().chain([socket.as_fd()]).collect::<Vec<_>>(),
                    );
                    reaper::run(socket.as_fd(), self.setup, &self.guards);
                });
                if let Ok(pid) = forked {
                    self.reapers.insert(pid, socket);
                }
            }
            Errand::TcpSocket { ipv6 } => {
                let family = if *ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
                if let Ok(made) = rustix::net::socket(family, SocketType::STREAM, None) {
                    let _ = socket::send(socket, &(), &[made.as_fd()]);
                }
            }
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
        while tree::signal_descendants(&[Signal::KILL], |pid| self.reapers.contains_key(&pid))
            && Instant::now() < give_up
        {
            self.children.wait([None; 2], Some(SWEEP_INTERVAL));
            if !self.reap(orphaned) {
                break;
            }
        }
        let _ = self.guards.enforce();
    }
}
