//! Answers the system calls that a sandbox's filter holds, on threads of the supervisor.
//!
//! A caller can change its memory and its descriptors while we look. So we act only on our own copy of each, and let a
//! call go ahead only where that is safe whatever its arguments turn out to be.

pub(super) mod call;
pub(super) mod git_config;
pub(super) mod listeners;
pub(super) mod locks;
pub(super) mod sys;

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use runward_guard::Unlocked;
use runward_protocol::SandboxLevel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Result;

use self::call::{Answer, Call, Status};
use super::{full, landlock};
use crate::{Amendments, BrokerState, Profile, Refusal};

const SHORTEST_NAP: Duration = Duration::from_millis(2);
/// While calls wait, and while only sockets are watched.
const LONGEST_NAPS: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// The supervisor hears of a job's reaper a moment after the job has started.
const JOB_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_UNHEARD_REFUSALS: usize = 256;

/// The supervisor's handle. One call is answered at a time, so that a path cannot change between a check and its use.
pub struct Broker {
    level: Arc<Mutex<Level>>,
}

enum Level {
    Full(Box<full::Calls>),
    Landlock(Box<landlock::Calls>),
    Other,
}

/// The way to the supervisor.
#[derive(Clone)]
pub(super) struct Overseer {
    state: Arc<Mutex<BrokerState>>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl Broker {
    /// `wake` is called when `state` has a new refusal.
    pub fn new(
        profile: &Profile,
        state: Arc<Mutex<BrokerState>>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let overseer = Overseer { state, wake: Arc::new(wake) };
        let level = match profile.level {
            SandboxLevel::Full => Level::Full(full::Calls::new(profile, overseer).into()),
            SandboxLevel::Landlock => {
                Level::Landlock(landlock::Calls::new(profile, overseer)?.into())
            }
            _ => Level::Other,
        };
        Ok(Self { level: Arc::new(level.into()) })
    }

    /// Takes the descriptors that a confined process has sent, and serves its filter until its last process has gone.
    pub fn serve(&self, handles: Vec<OwnedFd>) {
        let (mut handles, level) = (handles.into_iter(), Arc::clone(&self.level));
        let Some(listener) = handles.next() else { return };
        if let Level::Full(calls) = &mut *lock(&level) {
            calls.inside_network = handles.next();
        }
        // If this fails, `listener` is closed and the kernel fails each call.
        let builder = std::thread::Builder::new().name("runward-broker".into());
        let _ = builder.spawn(move || serve(&listener, &level));
    }

    /// Call it before each job. Returns a new Landlock ruleset, if jobs need one from now on.
    pub fn prepare_job(&self, amendments: &Amendments) -> io::Result<Option<OwnedFd>> {
        match &mut *lock(&self.level) {
            Level::Full(calls) => {
                calls.locks.amend(amendments);
                Ok(None)
            }
            Level::Landlock(calls) => calls.prepare_job(amendments),
            Level::Other => Ok(None),
        }
    }

    /// Call it when the session's last process has gone.
    pub fn rest(&self) {
        if let Level::Landlock(calls) = &mut *lock(&self.level) {
            calls.rest();
        }
    }

    /// A short path for `TMPDIR`, at the level that needs one.
    pub fn temporary_dir(&self) -> Option<PathBuf> {
        match &*lock(&self.level) {
            Level::Landlock(calls) => calls.temporary_dir(),
            _ => None,
        }
    }

    /// The session's own files outside its directory.
    pub fn files_elsewhere(&self) -> Vec<PathBuf> {
        match &*lock(&self.level) {
            Level::Landlock(calls) => calls.files_elsewhere(),
            _ => Vec::new(),
        }
    }

    /// Whether a server of the session's listens on the host's loopback there.
    pub fn has_server_at(&self, address: SocketAddr) -> bool {
        matches!(&*lock(&self.level), Level::Landlock(calls) if calls.sockets.has_server_at(address))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // A thread may still hold the rest.
        *lock(&self.level) = Level::Other;
    }
}

impl Overseer {
    pub fn state(&self) -> MutexGuard<'_, BrokerState> {
        lock(&self.state)
    }

    /// The caller's job and its lifted locks. An error is the answer for now.
    pub fn job_of(&self, call: &Call<'_>) -> std::result::Result<(i32, Unlocked), Result<Answer>> {
        let (lineage, state) = (Status::lineage(call.thread()).unwrap_or_default(), self.state());
        let mut pids = lineage.iter().rev().filter_map(|status| status.number("NSpid", 10));
        match pids.find_map(|pid| Some((pid, *state.jobs.get(&pid)?))) {
            Some(job) => Ok(job),
            None if call.age() < JOB_TIMEOUT => Err(Ok(Answer::Wait)),
            None => Ok((0, Unlocked::default())),
        }
    }

    pub fn report(&self, job: i32, refusal: Refusal) {
        let mut state = self.state();
        if state.refusals.len() < MAX_UNHEARD_REFUSALS {
            state.refusals.push((job, refusal));
        }
        (self.wake)();
    }

    /// For a closed address on the loopback where the session has no server. If the host has one, the owner is asked.
    /// Says whether the connection should wait for that.
    pub fn should_wait(&self, call: &Call<'_>, address: SocketAddr) -> bool {
        if !listeners::Table::of_host().is_some_and(|host| host.has_server_at(address)) {
            return false;
        }
        let Ok((job, _)) = self.job_of(call) else { return true };
        let known = self.state().tried_addresses.get(&(job, address)).copied();
        known.unwrap_or_else(|| {
            self.state().tried_addresses.insert((job, address), job != 0);
            self.report(job, Refusal::HostServer(address));
            job != 0
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(listener: &OwnedFd, level: &Mutex<Level>) {
    sys::wake_in_place(listener);
    // What it does for a command must need no more rights than the command has.
    if matches!(*lock(level), Level::Landlock(_)) && landlock::drop_capabilities().is_err() {
        return;
    }
    let (mut calls, mut last_call, mut is_watching) = (Vec::new(), Instant::now(), false);
    loop {
        let longest = LONGEST_NAPS[usize::from(calls.is_empty())];
        let nap = (!calls.is_empty() || is_watching)
            .then(|| last_call.elapsed().clamp(SHORTEST_NAP, longest));
        let mut polled = [PollFd::new(listener, PollFlags::IN)];
        let _ = poll(&mut polled, nap.and_then(|nap| Timespec::try_from(nap).ok()).as_ref());
        let events = polled[0].revents();
        if events.contains(PollFlags::HUP) {
            return;
        }
        if events.contains(PollFlags::IN)
            && let Ok(call) = Call::receive(listener)
        {
            last_call = Instant::now();
            calls.push(call);
        }
        match &mut *lock(level) {
            Level::Full(full) => calls.retain(|call| !call.settle(full.decide(call))),
            Level::Landlock(landlock) => {
                landlock.sockets.release_closed();
                calls.retain(|call| !call.settle(landlock.decide(call)));
                is_watching = landlock.sockets.is_watching();
            }
            Level::Other => return,
        }
    }
}
