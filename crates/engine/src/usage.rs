//! Tracks when a session, or the whole server, was last in use.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::lock;

pub struct Usage(Mutex<State>);

struct State {
    users: usize,
    since: Instant,
    /// Idle time from before `since`, counted by an earlier server.
    carried: Duration,
}

/// Counts as use for as long as it lives.
pub struct InUse(Arc<Usage>);

impl Usage {
    pub fn new(already_idle: Duration) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { users: 0, since: Instant::now(), carried: already_idle })))
    }

    pub fn touch(&self) {
        let mut state = lock(&self.0);
        (state.since, state.carried) = (Instant::now(), Duration::ZERO);
    }

    pub fn enter(self: &Arc<Self>) -> InUse {
        lock(&self.0).users += 1;
        InUse(Arc::clone(self))
    }

    pub fn idle_time(&self) -> Duration {
        let state = lock(&self.0);
        if state.users > 0 { Duration::ZERO } else { state.since.elapsed() + state.carried }
    }

    /// The soonest that it can have been idle for `period`, or `None` if it has been.
    pub fn time_until_idle(&self, period: Duration, otherwise_busy: bool) -> Option<Duration> {
        if otherwise_busy { Some(period) } else { period.checked_sub(self.idle_time()) }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.touch();
        lock(&self.0.0).users -= 1;
    }
}
