//! The root of a session's processes, and the first one inside its sandbox. It forks the reapers, and kills what a
//! reaper that was itself killed leaves.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use runward_protocol::SandboxLevel;
use runward_sandbox::{Amendments, Confinement, Guards};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

use super::errands::{Errand, Ready};
use super::os::{self, ChildEvents, Processes, Tag};
use super::spawner::Spawner;
use super::tree::{self, SWEEP_INTERVAL};
use super::{reaper, socket, sys};
use crate::Setup;
use crate::channel::Inbox;

/// A process that we may not signal, or that is stuck in the kernel, must not hang the session.
const SWEEP_TIMEOUT: Duration = Duration::from_secs(5);

/// A reaper whose tree is to be killed, and the socket to hold until it is.
type Orphaned = (Pid, Option<OwnedFd>);

struct Init<'a> {
    setup: &'a Setup,
    tag: Option<Tag>,
    guards: Guards,
    spawner: Option<Spawner>,
    children: ChildEvents,
    /// Each reaper's end of its socket. Holding it means that the service sees the end of that stream only when the
    /// reaper's whole tree is gone.
    reapers: HashMap<Pid, OwnedFd>,
}

/// Returns when the service has gone.
///
/// # Safety
///
/// It forks, so the process must have only one thread.
pub unsafe fn run(
    control: &UnixStream,
    setup: &Setup,
    tag: Option<Tag>,
    confinement: Result<Confinement, runward_sandbox::Error>,
) {
    sys::block_and_reset_signals();
    os::name_process(c"runward-init");
    os::resume_when_orphaned();
    let _ = os::adopt_orphans();
    let mut inbox = Inbox::default();
    let ready = confinement.map_err(|error| error.to_string()).and_then(|confinement| {
        let handles =
            Processes::handles().map_err(|error| format!("cannot list processes: {error}"))?;
        Ok((confinement, handles))
    });
    let (Confinement { guards, broker_handles, overlays }, mut handles) = match ready {
        Ok(ready) => ready,
        Err(reason) => {
            let _ = socket::send(control, &Ready::Err(reason), &[]);
            while inbox.fill(control).is_ok() {}
            return;
        }
    };
    let Ok(children) = ChildEvents::new() else { return };
    handles.extend(overlays.into_iter().chain(broker_handles));
    let _ =
        socket::send(control, &Ready::Ok(()), &handles.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    drop(handles);

    let mut init = Init { setup, tag, guards, spawner: None, children, reapers: HashMap::new() };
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
    init.spawner = None;
    let mut all = init.reapers.drain().map(|(reaper, _)| (reaper, None)).collect();
    init.sweep(&mut all);
}

impl Init<'_> {
    fn run_errand(&mut self, errand: &Errand, socket: OwnedFd) {
        if !os::KEEPS_SOCKETS_IN_FLIGHT {
            let _ = socket::send(&socket, &(), &[]);
        }
        let (setup, tag) = (self.setup, self.tag);
        match errand {
            Errand::Reaper if setup.profile.level == SandboxLevel::Landlock => {
                let forked =
                    self.spawner.as_ref().and_then(|spawner| spawner.fork_reaper(socket.as_fd()));
                self.reapers.extend(forked.map(|pid| (pid, socket)));
            }
            Errand::Reaper => {
                // SAFETY: an `Init` exists only inside `run`, and so in a process with one thread.
                let forked = unsafe {
                    runward_sandbox::fork(|| {
                        become_reaper(socket.as_fd(), setup, tag, &mut self.guards)
                    })
                };
                self.reapers.extend(forked.ok().map(|pid| (pid, socket)));
            }
            Errand::Spawner => {
                // SAFETY: likewise.
                let started = unsafe {
                    Spawner::start(socket, setup, |its| {
                        become_reaper(its, setup, tag, &mut Guards::default())
                    })
                };
                self.spawner = started.ok();
            }
            Errand::Amend => {
                if let Ok(amendments) = Inbox::default().receive_blocking::<Amendments>(&socket) {
                    let amended = self.guards.amend(&setup.profile.workspace, &amendments);
                    let _ = socket::send(socket, &amended.map_err(|error| error.to_string()), &[]);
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

    /// Collects the reapers that did not leave in good order, and says whether any child is left.
    fn reap(&mut self, orphaned: &mut Vec<Orphaned>) -> bool {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if status.stopped() => {
                    // A stopped reaper could not enforce its job's deadline.
                    let _ = kill_process(pid, Signal::CONT);
                }
                Ok(Some((pid, status))) => {
                    self.spawner.take_if(|spawner| spawner.pid == pid);
                    let socket =
                        self.reapers.remove(&pid).filter(|_| status.exit_status() != Some(0));
                    orphaned.extend(socket.map(|socket| (pid, Some(socket))));
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Kills every process that is not under a live reaper.
    fn sweep(&mut self, orphaned: &mut Vec<Orphaned>) {
        let give_up = Instant::now() + SWEEP_TIMEOUT;
        while self.kill_strays(orphaned) && Instant::now() < give_up {
            self.children.wait([None; 2], Some(SWEEP_INTERVAL));
            if !self.reap(orphaned) && os::ADOPTS_ORPHANS {
                break;
            }
        }
        let _ = self.guards.enforce();
    }

    fn kill_strays(&self, orphaned: &[Orphaned]) -> bool {
        // Where a dead reaper's processes do not come to us, they are still in the session that has its number.
        let sessions = orphaned.iter().map(|(reaper, _)| *reaper).filter(|_| !os::ADOPTS_ORPHANS);
        let roots: Vec<Pid> = [getpid()].into_iter().chain(sessions).collect();
        let is_ours =
            |pid| self.reapers.contains_key(&pid) || self.spawner.iter().any(|it| it.pid == pid);
        tree::signal_below(&roots, &[Signal::KILL], is_ours)
    }
}

/// The whole life of a reaper.
///
/// # Safety
///
/// The process must be a fork that exits afterwards, of one with a single thread.
unsafe fn become_reaper(
    socket: BorrowedFd<'_>,
    setup: &Setup,
    tag: Option<Tag>,
    guards: &mut Guards,
) {
    // SAFETY: by this function's contract. It uses no descriptor but those that it keeps.
    unsafe {
        sys::close_descriptors_except(&guards.descriptors().chain([socket]).collect::<Vec<_>>());
        tag.iter().for_each(Tag::apply);
        reaper::run(socket, setup, guards);
    }
}
