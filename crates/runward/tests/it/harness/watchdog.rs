//! The bound on every wait that has none of its own: for a child's exit, a pipe, a socket, a channel or a thread.
//!
//! Whatever a test waits for comes from the processes of its host. So killing those ends the wait, and the test fails.

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::TIMEOUT;

/// Dropping it calls the watch off, and fails the test if its time ran out.
pub struct Watchdog {
    /// Nothing is sent. The thread waits for the channel to close.
    alive: Option<Sender<()>>,
    thread: Option<JoinHandle<bool>>,
}

impl Watchdog {
    pub fn new(limit: Duration, end_waits: impl FnOnce() + Send + 'static) -> Self {
        let test = thread::current().name().unwrap_or("a test").to_owned();
        let (alive, ended) = mpsc::channel();
        let thread = thread::spawn(move || {
            let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if !outlasts(limit) {
                return false;
            }
            end_waits();
            if outlasts(3 * TIMEOUT) {
                // A thread cannot be killed. `eprintln!` would be captured, and lost with the process.
                let _ = writeln!(std::io::stderr(), "{test} hangs, even without its processes");
                std::process::exit(101);
            }
            true
        });
        Self { alive: Some(alive), thread: Some(thread) }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.alive.take();
        if self.thread.take().is_some_and(|thread| thread.join().unwrap_or(true)) {
            eprintln!("the test ran out of time, so its processes were killed");
            assert!(thread::panicking(), "the test ran out of time");
        }
    }
}
