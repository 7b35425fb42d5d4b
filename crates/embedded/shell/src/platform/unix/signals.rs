//! Receiving signals. One that is trapped, or that must wait for an `EXIT` trap, only sets a bit.
#![allow(unsafe_code)]

use std::mem::{MaybeUninit, zeroed};
use std::panic::resume_unwind;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use libc::*;

use crate::platform::{Killed, Signal, deferrable_signals};

pub const SIGNALS: [(&str, Signal); 12] = [
    ("HUP", SIGHUP),
    ("INT", SIGINT),
    ("QUIT", SIGQUIT),
    ("ABRT", SIGABRT),
    ("KILL", SIGKILL),
    ("USR1", SIGUSR1),
    ("USR2", SIGUSR2),
    ("PIPE", SIGPIPE),
    ("ALRM", SIGALRM),
    ("TERM", SIGTERM),
    ("CONT", SIGCONT),
    ("STOP", SIGSTOP),
];

/// A bit for each signal.
static PENDING: AtomicU32 = AtomicU32::new(0);
static TRAPPED: AtomicU32 = AtomicU32::new(0);
static DEFERS_DEATH: AtomicBool = AtomicBool::new(false);

/// For this thread, and those that it starts afterwards. Only the shell's thread may take signals, or a trap could run
/// later than the command after the `kill`.
pub fn take_signals(takes: bool) {
    let (how, mut all) = (if takes { SIG_UNBLOCK } else { SIG_BLOCK }, MaybeUninit::uninit());
    // SAFETY: sigfillset initialises the whole set.
    unsafe {
        sigfillset(all.as_mut_ptr());
        pthread_sigmask(how, all.as_ptr(), null_mut());
    }
}

extern "C" fn on_trapped(signal: Signal) {
    PENDING.fetch_or(1 << signal, SeqCst);
}

extern "C" fn on_fatal(signal: Signal) {
    if fatal_signal().is_none() {
        on_trapped(signal);
        // The shell may have been just about to block. The alarm then interrupts it.
        // SAFETY: a signal handler may call it.
        unsafe { alarm(1) };
    }
}

fn update_action(signal: Signal) {
    let is_deferred = DEFERS_DEATH.load(SeqCst) && deferrable_signals().any(|it| it.1 == signal);
    let (handler, flags) = match TRAPPED.load(SeqCst) & (1 << signal) {
        0 if is_deferred => (on_fatal as *const () as sighandler_t, 0),
        0 => (SIG_DFL, 0),
        _ => (on_trapped as *const () as sighandler_t, SA_RESTART),
    };
    // SAFETY: zeros are a valid action, and the handlers use only atomics and `alarm`.
    unsafe {
        let mut action: sigaction = zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags);
        sigaction(signal, &action, null_mut());
    }
}

/// Whether a fatal signal ends the process only at [`heed_signals`], and interrupts the call that it is blocked in.
pub fn defer_death(defers: bool) {
    if DEFERS_DEATH.swap(defers, SeqCst) != defers {
        deferrable_signals().for_each(|(_, signal)| update_action(signal));
    }
}

/// Called before a fork. The child calls the result, to forget the signals that were its parent's.
pub(super) fn forgetting_pending() -> impl FnOnce() {
    let parents = PENDING.load(SeqCst);
    move || _ = PENDING.fetch_and(!parents, SeqCst)
}

fn fatal_signal() -> Option<Signal> {
    let fatal = PENDING.load(SeqCst) & !TRAPPED.load(SeqCst);
    (fatal != 0).then(|| fatal.trailing_zeros() as Signal)
}

/// Does not return if this process has been killed.
pub fn heed_signals() {
    if let Some(signal) = fatal_signal().filter(|_| !std::thread::panicking()) {
        // SAFETY: it touches no memory.
        unsafe { alarm(0) };
        resume_unwind(Box::new(Killed(signal)));
    }
}

pub fn forget_signal(signal: Signal) {
    PENDING.fetch_and(!(1 << signal), SeqCst);
}

/// Ends this process as `signal` would have.
pub fn die(signal: Signal) -> ! {
    defer_death(false);
    Handler { signal }.set_default(true);
    raise_now(signal);
    std::process::exit(128 + signal)
}

/// Raised, a signal is handled before the next command. Sent, another thread might take it later.
pub(super) fn raise_now(signal: Signal) -> bool {
    // SAFETY: it touches no memory.
    unsafe { raise(signal) == 0 }
}

/// Acts on the process that calls it, so a child's copy is the child's own.
#[derive(Clone)]
pub struct Handler {
    signal: Signal,
}

impl Handler {
    /// `None` if the signal cannot be caught.
    pub fn install(signal: Signal) -> Option<Self> {
        let handler = (![SIGKILL, SIGSTOP].contains(&signal)).then_some(Self { signal })?;
        handler.set_default(false);
        Some(handler)
    }

    pub fn set_default(&self, is_default: bool) {
        let bit = 1 << self.signal;
        if is_default != (TRAPPED.load(SeqCst) & bit == 0) {
            TRAPPED.fetch_xor(bit, SeqCst);
            update_action(self.signal);
        }
    }

    pub fn take_arrival(&self) -> bool {
        let bit = (1 << self.signal) & TRAPPED.load(SeqCst);
        PENDING.fetch_and(!bit, SeqCst) & bit != 0
    }
}
