//! What the scheduler is told, and what it asks for.

use std::sync::Arc;

use runward_journal::JobId;

/// Counts the changes to a session's shell state.
pub type Version = u64;

/// What a job must have before it can start.
#[derive(Clone, Debug)]
pub struct Needs {
    /// Jobs that share a lane, such as a named shell, run in order.
    pub lane: Option<Arc<str>>,
    /// One of the session's `max_concurrent_jobs`.
    pub session_slot: bool,
    /// One of the machine's `max_total_jobs`.
    pub machine_slot: bool,
    /// Something must be done or checked at the job's turn, such as starting its kernel.
    pub preparation: bool,
}

#[derive(Debug)]
pub enum Event {
    /// A new job has consent. `has_slot` offers it one of the machine's slots.
    Submitted {
        job: JobId,
        needs: Needs,
        judged: Version,
        must_sync: bool,
        has_slot: bool,
    },
    /// The journal has an open job from before this scheduler.
    Restored {
        job: JobId,
        needs: Needs,
        state: Restored,
    },
    /// The answer to [`Effect::Insert`], [`Effect::RecordStart`], [`Effect::Withdraw`] or [`Effect::Save`].
    Written {
        job: JobId,
        result: Written,
    },
    /// The answer to [`Effect::Prepare`].
    Prepared {
        job: JobId,
        may_start: bool,
    },
    /// The supervisor says that the job is over, and perhaps that its last process is gone.
    Ended {
        job: JobId,
        closed: bool,
    },
    /// A supervisor has been reached, and lists its jobs. Its silence about another proves something only if it has
    /// taken over a whole ledger.
    Connected {
        known: Vec<JobId>,
        ledger_is_whole: bool,
    },
    Disconnected,
    /// No supervisor can be had, so the jobs that wait must fail.
    GaveUp,
    StateChanged(Version),
    /// One of the machine's slots is on offer.
    SlotGranted,
    /// The time that [`Effect::RetryLater`] asked for has passed.
    Retry,
    Stop(JobId),
    StopAll,
    Destroy,
}

#[derive(Clone, Copy, Debug)]
pub enum Restored {
    Queued,
    /// `in_this_boot`: the ledger, which is never synced, cannot have lost the job's start.
    Running {
        in_this_boot: bool,
    },
    /// Over, with processes left.
    Lingering,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Done,
    /// Committed, but the sync failed.
    Unsynced,
    Failed,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    /// Journal the new job, as running or as queued.
    Insert {
        job: JobId,
        running: bool,
        sync: bool,
    },
    /// The journal has the job, so callers may see it.
    Accept(JobId),
    /// The job does not exist.
    Reject(JobId, Rejection),
    /// The job's turn has come. Check that it may still run, and provide what it needs.
    Prepare {
        job: JobId,
        judge_again: bool,
    },
    /// Journal the queued job as running, and sync. Were that record lost with the power, the next server would find
    /// the job queued and run it again.
    RecordStart(JobId),
    /// Send the job to the supervisor.
    Start(JobId),
    /// Tell the job's supervisor, or its preparation, to stop.
    Stop(JobId),
    /// The job provably never started, and is queued again.
    Requeue(JobId),
    /// Nobody can account for the job. Answer with [`Event::Ended`].
    Lose(JobId),
    /// Journal that the job will never start, and sync. Otherwise the next server would start it after all.
    Withdraw(JobId, Withdrawal),
    /// Journal the job's result together with the shell state that it left.
    Save(JobId),
    /// Show callers the job's latest status.
    Publish(JobId),
    /// The journal's row is final. Publish it, and let the supervisor forget the job.
    Retire(JobId),
    RetryLater,
    /// The destroyed session has no job left.
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    Destroyed,
    QueueFull,
    NotJournalled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withdrawal {
    Stopped,
    /// Its preparation said no.
    Refused,
    NoSupervisor,
}
