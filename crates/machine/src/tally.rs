//! Figures for monitoring. A job is counted once, when it closes, so a reading never looks at the journal.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use runward_journal::Status;
use runward_protocol::ExecutionState;

const STATES: usize = ExecutionState::ALL.len();

/// From a job that starts at once to a build that takes an hour.
const BOUNDS_MS: [u64; 14] =
    [1, 5, 10, 25, 100, 250, 1000, 2500, 10_000, 25_000, 60_000, 300_000, 600_000, 3_600_000];

/// The jobs that have closed since the server started.
pub struct ClosedJobs {
    pub by_state: Vec<(ExecutionState, u64)>,
    pub queue_wait: Distribution,
    pub duration: Distribution,
    /// Of `[stdout, stderr]`.
    pub output_bytes: [u64; 2],
}

/// A reading of a histogram.
pub struct Distribution {
    /// Each bound in milliseconds, with the number of values up to it.
    pub at_most: Vec<(u64, u64)>,
    pub count: u64,
    pub sum_ms: u64,
}

#[derive(Default)]
pub struct Tally {
    closed_jobs: [AtomicU64; STATES],
    queue_wait: Histogram,
    duration: Histogram,
    output_bytes: [AtomicU64; 2],
}

#[derive(Default)]
struct Histogram {
    /// The last is for values past every bound.
    buckets: [AtomicU64; BOUNDS_MS.len() + 1],
    sum_ms: AtomicU64,
}

impl Histogram {
    fn add(&self, ms: u64) {
        self.buckets[BOUNDS_MS.partition_point(|bound| *bound < ms)].fetch_add(1, Relaxed);
        self.sum_ms.fetch_add(ms, Relaxed);
    }

    fn read(&self) -> Distribution {
        let mut count = 0;
        let totals = self.buckets.each_ref().map(|bucket| {
            count += bucket.load(Relaxed);
            count
        });
        let at_most = BOUNDS_MS.into_iter().zip(totals).collect();
        Distribution { at_most, count, sum_ms: self.sum_ms.load(Relaxed) }
    }
}

impl Tally {
    pub fn count_closed(&self, created_ms: u64, status: &Status) {
        let state = status.state();
        if let Some(started_ms) = status.started_ms.filter(|_| state != ExecutionState::NotStarted)
        {
            self.queue_wait.add(started_ms.saturating_sub(created_ms));
        }
        if !matches!(state, ExecutionState::NotStarted | ExecutionState::OutcomeUnknown) {
            self.duration.add(status.duration_ms());
        }
        for (total, bytes) in self.output_bytes.iter().zip(status.progress.totals) {
            total.fetch_add(bytes, Relaxed);
        }
        self.closed_jobs[state as usize].fetch_add(1, Relaxed);
    }

    pub fn read(&self) -> ClosedJobs {
        let over = ExecutionState::ALL.iter().filter(|state| state.is_over());
        let count =
            |state: &ExecutionState| (*state, self.closed_jobs[*state as usize].load(Relaxed));
        ClosedJobs {
            by_state: over.map(count).collect(),
            queue_wait: self.queue_wait.read(),
            duration: self.duration.read(),
            output_bytes: self.output_bytes.each_ref().map(|bytes| bytes.load(Relaxed)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_includes_its_own_value_and_the_count_includes_all() {
        let histogram = Histogram::default();
        [0, 1, 2, 5, 3_600_001].into_iter().for_each(|ms| histogram.add(ms));
        let Distribution { at_most, count, sum_ms } = histogram.read();
        assert_eq!(at_most[..3], [(1, 2), (5, 4), (10, 4)]);
        assert_eq!((at_most.last(), count, sum_ms), (Some(&(3_600_000, 4)), 5, 3_600_009));
    }
}
