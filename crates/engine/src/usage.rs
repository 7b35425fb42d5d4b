//! Tracks when a session, or the whole server, was last in use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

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

    pub fn enter(self: &Arc<Self>) -> InUse {
        self.0.lock().users += 1;
        InUse(Arc::clone(self))
    }

    pub fn idle_time(&self) -> Duration {
        let state = self.0.lock();
        if state.users > 0 { Duration::ZERO } else { state.since.elapsed() + state.carried }
    }

    /// Resolves once nothing has used it for `period`.
    pub async fn idle_for(&self, period: Duration) {
        while let Some(left) = period.checked_sub(self.idle_time()) {
            tokio::time::sleep(left).await;
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        (state.since, state.carried) = (Instant::now(), Duration::ZERO);
        state.users -= 1;
    }
}
