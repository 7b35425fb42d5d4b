//! Waiting in a way that a signal can end.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Instant;

use super::heed_signals;

/// A thread that is being killed still closes its pipes, and leaves nothing half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value, and the threads that wait for it to change.
#[derive(Default)]
pub struct Watched<T>(Mutex<(T, Vec<Thread>)>);

impl<T> Watched<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new((value, Vec::new())))
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let (value, waiting) = &mut *lock(&self.0);
        waiting.drain(..).for_each(|thread| thread.unpark());
        change(value)
    }

    /// Calls `attempt` after each change, until it gives something. `None` at the deadline, or if this thread is dying.
    pub fn wait<R>(
        &self,
        deadline: Option<Instant>,
        mut attempt: impl FnMut(&mut T) -> Option<R>,
    ) -> Option<R> {
        while !thread::panicking() {
            heed_signals();
            let mut guard = lock(&self.0);
            let (value, waiting) = &mut *guard;
            if let Some(result) = attempt(value) {
                waiting.drain(..).for_each(|thread| thread.unpark());
                return Some(result);
            }
            let left = match deadline {
                Some(deadline) => Some(deadline.checked_duration_since(Instant::now())?),
                None => None,
            };
            let this = thread::current();
            if waiting.iter().all(|other| other.id() != this.id()) {
                waiting.push(this);
            }
            drop(guard);
            left.map_or_else(thread::park, thread::park_timeout);
        }
        None
    }
}
