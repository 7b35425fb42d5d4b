//! Threads that stand in for processes.
//!
//! A signal is a bit that its receiver looks at between commands and in every read, write and wait. One that is not
//! trapped unwinds the thread, which closes its streams.

// They are `const`, which the lint does not see on the GNU target.
#![allow(clippy::missing_const_for_thread_local)]

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::watched::Watched;
use crate::flow::REFUSED;
use crate::notes::Notes;
use crate::platform::{Ending, KILL, Killed, Pid, STACK_BYTES, Signal};
use crate::shell::Shell;
use crate::stream::Stream;

pub(super) const PIPE: Signal = 13;
/// With the numbers that they have on Linux.
pub const SIGNALS: [(&str, Signal); 10] = [
    ("HUP", 1),
    ("INT", 2),
    ("QUIT", 3),
    ("ABRT", 6),
    ("KILL", KILL),
    ("USR1", 10),
    ("USR2", 12),
    ("PIPE", PIPE),
    ("ALRM", 14),
    ("TERM", 15),
];
/// No script can send or trap this one.
const REFUSAL: Signal = 0;
/// For jobs that are still running when the script ends.
const GRACE: Duration = Duration::from_secs(1);
const JOBS_ENDED: &str = "Background jobs were ended with the script: on Windows the embedded shell cannot leave \
    them running. Use `wait`, or give them a call of their own.";
const GUEST_SIGNALLED: &str = "On Windows the embedded shell does not support sending a signal to `node` or `wasm`, \
    so it stopped there.";

#[derive(Default)]
struct Process {
    pid: Pid,
    /// A bit for each signal.
    pending: AtomicU32,
    status: Watched<Option<i32>>,
}

struct Running {
    process: Arc<Process>,
    group: Pid,
    thread: Thread,
    /// Set while it runs a guest, to say why a signal is refused.
    guests_notes: Option<Notes>,
}

impl Running {
    fn new(process: &Arc<Process>, group: Pid, thread: Thread) -> Self {
        Self { process: process.clone(), group, thread, guests_notes: None }
    }

    fn signal(&self, signal: Signal) {
        self.process.pending.fetch_or(1 << signal, SeqCst);
        self.thread.unpark();
    }
}

/// A job has the host's process to itself.
static RUNNING: Watched<BTreeMap<Pid, Running>> = Watched::new(BTreeMap::new());
static STARTED: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Empty in a thread that only helps a process.
    static CURRENT: OnceCell<Arc<Process>> = const { OnceCell::new() };
    static TRAPPED: Cell<u32> = const { Cell::new(0) };
    static CHILDREN: RefCell<BTreeMap<Pid, Arc<Process>>> = const { RefCell::new(BTreeMap::new()) };
}

impl Process {
    fn new() -> Arc<Self> {
        let pid = std::process::id().wrapping_add(STARTED.fetch_add(1, SeqCst)) as Pid;
        Arc::new(Self { pid, ..Self::default() })
    }

    /// In the process's own thread. All that `body` owns is closed before anyone learns the status.
    fn run(self: Arc<Self>, body: impl FnOnce() -> i32) -> i32 {
        CURRENT.with(|current| current.set(self.clone())).ok();
        let outcome = catch_unwind(AssertUnwindSafe(body));
        RUNNING.change(|running| running.remove(&self.pid));
        let status = match &outcome {
            Ok(status) => *status,
            Err(payload) => match payload.downcast_ref() {
                None | Some(Killed(REFUSAL)) => REFUSED,
                Some(Killed(signal)) => 128 + signal,
            },
        };
        self.status.change(|slot| *slot = Some(status));
        match outcome {
            Err(payload) if !payload.is::<Killed>() => resume_unwind(payload),
            _ => status,
        }
    }
}

/// Runs the first shell. Its jobs end with the host's process, so they get a moment to finish.
pub fn run_first(notes: &Notes, shell: impl FnOnce() -> i32) -> i32 {
    let process = Process::new();
    let first = Running::new(&process, process.pid, thread::current());
    RUNNING.change(|running| running.insert(process.pid, first));
    let status = process.run(shell);
    TRAPPED.set(u32::MAX);
    let none_left = |running: &mut BTreeMap<_, _>| running.is_empty().then_some(());
    if RUNNING.wait(Some(Instant::now() + GRACE), none_left).is_none() {
        notes.add(JOBS_ENDED);
    }
    status
}

/// Runs `child` on a copy of the shell. A thread gets only what it is given, so nothing needs to be withheld.
pub fn start(
    shell: &mut Shell,
    _withheld: &mut Option<Stream>,
    child: impl FnOnce(&mut Shell) -> i32 + Send + 'static,
) -> io::Result<Pid> {
    let mut copy = shell.clone();
    spawn(move || child(&mut copy))
}

pub(super) fn spawn(body: impl FnOnce() -> i32 + Send + 'static) -> io::Result<Pid> {
    let (process, trapped) = (Process::new(), TRAPPED.get());
    let own = process.clone();
    // Under the lock, so that a signal to the group reaches the child or else keeps it from starting.
    let started = RUNNING.change(|running| {
        if fatal_signal().is_some() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            TRAPPED.set(trapped);
            own.run(body)
        })?;
        let group = running.get(&own_pid()).map_or(process.pid, |parent| parent.group);
        let child = Running::new(&process, group, thread.thread().clone());
        running.insert(process.pid, child);
        Ok(process.pid)
    });
    heed_signals();
    started.inspect(|pid| drop(CHILDREN.with_borrow_mut(|children| children.insert(*pid, process))))
}

/// A script cannot reach any process of the host, so any number will do.
pub fn parent_pid() -> Pid {
    1
}

pub fn own_pid() -> Pid {
    CURRENT.with(|current| current.get().map_or(0, |process| process.pid))
}

/// How a child ended, if it has or `blocks`.
pub fn reap(pid: Pid, blocks: bool) -> Option<Ending> {
    let Some(child) = CHILDREN.with_borrow(|children| children.get(&pid).cloned()) else {
        return Some(Ending::Status(127));
    };
    let status = child.status.wait((!blocks).then(Instant::now), |status| *status)?;
    CHILDREN.with_borrow_mut(|children| children.remove(&pid));
    Some(Ending::Status(status))
}

fn send_where(signal: Option<Signal>, is_meant: impl Fn(&Running) -> bool) -> bool {
    let reached = RUNNING.change(|running| {
        let meant: Vec<_> = running.values().filter(|running| is_meant(running)).collect();
        match (signal, meant.iter().find_map(|running| running.guests_notes.as_ref())) {
            (None, _) => {}
            (Some(signal), None) => meant.iter().for_each(|running| running.signal(signal)),
            (Some(_), Some(notes)) => {
                notes.add(GUEST_SIGNALLED);
                running.values().for_each(|running| running.signal(REFUSAL));
            }
        }
        !meant.is_empty()
    });
    heed_signals();
    reached
}

/// Whether the process is there. Without a signal, that is all it does.
pub fn send(pid: Pid, signal: Option<Signal>) -> bool {
    send_where(signal, |running| running.process.pid == pid)
}

/// Whether the process is there, and came from the same first shell.
pub fn is_of_this_call(pid: Pid) -> bool {
    send(pid, None)
}

/// Puts a process, and those that it starts from now on, in a group with its number.
pub fn lead_group(pid: Pid) {
    RUNNING.change(|running| running.get_mut(&pid).map(|leader| leader.group = pid));
}

pub fn send_to_group(leader: Pid, signal: Signal) -> bool {
    send_where(Some(signal), |running| running.group == leader)
}

/// Nothing can stop a guest, and it may still write files. So a signal to this process ends the whole job as refused.
pub(super) fn host_guest<T: Send + 'static>(
    notes: &Notes,
    guest: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let mark = |notes| {
        RUNNING.change(|running| running.get_mut(&own_pid()).map(|own| own.guests_notes = notes))
    };
    mark(Some(notes.clone()));
    heed_signals();
    let result = calculate(guest);
    mark(None);
    result
}

fn fatal_signal() -> Option<Signal> {
    let pending = CURRENT.with(|current| Some(current.get()?.pending.load(SeqCst)))?;
    let fatal = pending & !TRAPPED.get();
    (fatal != 0).then(|| fatal.trailing_zeros() as Signal)
}

/// Does not return if this process has been killed.
pub fn heed_signals() {
    if let Some(signal) = fatal_signal().filter(|_| !thread::panicking()) {
        die(signal);
    }
}

pub fn forget_signal(signal: Signal) {
    CURRENT.with(|current| current.get().map(|own| own.pending.fetch_and(!(1 << signal), SeqCst)));
}

/// Ends this process as `signal` would have.
pub fn die(signal: Signal) -> ! {
    resume_unwind(Box::new(Killed(signal)))
}

/// Here a signal always waits for [`heed_signals`].
pub fn defer_death(_: bool) {}

pub fn sleep(length: Duration) {
    Watched::new(()).wait(Instant::now().checked_add(length), |()| None::<()>);
}

/// For work that never calls [`heed_signals`]. If this process is killed, the work goes on and its result is dropped.
fn calculate<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let slot = Arc::new(Watched::new(None));
    let workers_slot = slot.clone();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        workers_slot.change(|slot| *slot = Some(outcome));
    })?;
    let outcome = slot.wait(None, Option::take).ok_or(io::ErrorKind::Interrupted)?;
    Ok(outcome.unwrap_or_else(|payload| resume_unwind(payload)))
}

/// Acts on the process that calls it, so a child's copy is the child's own.
#[derive(Clone)]
pub struct Handler {
    bit: u32,
}

impl Handler {
    /// `None` if the signal cannot be caught.
    pub fn install(signal: Signal) -> Option<Self> {
        (signal != KILL).then_some(Self { bit: 1 << signal }).inspect(|it| it.set_default(false))
    }

    pub fn set_default(&self, is_default: bool) {
        TRAPPED.set(if is_default { TRAPPED.get() & !self.bit } else { TRAPPED.get() | self.bit });
    }

    pub fn take_arrival(&self) -> bool {
        let bit = self.bit & TRAPPED.get();
        let take = |process: &Arc<Process>| process.pending.fetch_and(!bit, SeqCst) & bit != 0;
        CURRENT.with(|current| current.get().is_some_and(take))
    }
}

/// A signal here is sent to one thread already.
pub fn take_signals(_: bool) {}
