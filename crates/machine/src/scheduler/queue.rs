//! The scheduler's state, and its step.

use std::collections::HashSet;
use std::sync::Arc;

use runward_journal::JobId;
use runward_protocol::limits::MAX_QUEUED_JOBS;

use super::messages::{Effect, Event, Needs, Rejection, Restored, Version, Withdrawal, Written};

/// A job that this many supervisors never received will not reach the next one either.
const MAX_DISPATCHES: u8 = 3;

#[derive(Default)]
pub struct Scheduler {
    /// How many jobs the session runs at once.
    limit: usize,
    /// In the order of acceptance.
    jobs: Vec<Ticket>,
    version: Version,
    connected: bool,
    /// A write has failed. Nothing is tried again before [`Event::Retry`].
    paused: bool,
    /// The server is stopping, so queued jobs are left for the next one.
    held: bool,
    destroyed: bool,
    /// A job waits for nothing but one of the machine's slots.
    wants_slot: bool,
    effects: Vec<Effect>,
}

/// A job's place in the queue, and how far it has got.
struct Ticket {
    job: JobId,
    needs: Needs,
    stage: Stage,
    /// `None` for a job from before this scheduler.
    judged: Option<Version>,
    /// Why the job must not start. For a dispatched job, that it has been told to stop.
    withdrawal: Option<Withdrawal>,
    dispatches: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Inserting { running: bool },
    Queued,
    Preparing,
    Recording,
    Withdrawing,
    Dispatched(Dispatched),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Dispatched {
    /// The job is from before this scheduler, and no supervisor has been asked about it yet.
    in_doubt: bool,
    /// If a whole ledger lacks the job, it never started.
    provable: bool,
    closed: bool,
    /// The journal lacks the latest of the job's ending.
    unsaved: bool,
    saving: bool,
    /// The journal has the job's result and the state that it left, so the job's slots and lane are free.
    recorded: bool,
}

/// What the jobs ahead have taken.
struct Taken {
    free_slots: usize,
    lanes: HashSet<Arc<str>>,
}

impl Scheduler {
    pub fn new(limit: usize, version: Version) -> Self {
        Self { limit, version, ..Self::default() }
    }

    pub fn step(&mut self, event: Event) -> Vec<Effect> {
        let offers_slot = matches!(event, Event::SlotGranted);
        match event {
            Event::Submitted { job, needs, judged, must_sync, has_slot } => {
                self.submit(job, needs, judged, must_sync, has_slot);
            }
            Event::Restored { job, needs, state } => self.restore(job, needs, state),
            Event::Written { job, result } => self.written(job, result),
            Event::Prepared { job, may_start } => self.prepared(job, may_start),
            Event::Ended { job, closed } => self.ended(&job, closed),
            Event::Connected { known, ledger_is_whole } => self.reconcile(&known, ledger_is_whole),
            Event::Disconnected => self.connected = false,
            Event::GaveUp => {
                let queued = self.jobs.iter_mut().filter(|ticket| ticket.stage == Stage::Queued);
                queued.for_each(|ticket| {
                    _ = ticket.withdrawal.get_or_insert(Withdrawal::NoSupervisor)
                });
            }
            Event::StateChanged(version) => self.version = version,
            Event::SlotGranted => {}
            Event::Retry => self.paused = false,
            Event::Stop(job) => self.stop(|other| *other == job),
            Event::StopAll => self.stop(|_| true),
            Event::Destroy => {
                self.destroyed = true;
                self.stop(|_| true);
            }
        }
        self.advance(offers_slot);
        if self.destroyed && self.jobs.is_empty() {
            self.effects.push(Effect::Remove);
        }
        std::mem::take(&mut self.effects)
    }

    /// Starts no more queued jobs.
    pub fn hold(&mut self) {
        self.held = true;
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn wants_slot(&self) -> bool {
        self.wants_slot
    }

    pub fn machine_slots_in_use(&self) -> usize {
        self.jobs.iter().filter(|ticket| ticket.is_active() && ticket.needs.machine_slot).count()
    }

    /// Whether any job is with the supervisor, or is about to be.
    pub fn uses_supervisor(&self) -> bool {
        self.jobs.iter().any(|ticket| {
            ticket.is_active() && ticket.stage != Stage::Preparing || ticket.is_dispatched()
        })
    }

    /// Whether the journal owes an answer about any job.
    pub fn is_writing(&self) -> bool {
        self.jobs.iter().any(Ticket::is_writing)
    }

    pub fn is_saving(&self, job: &JobId) -> bool {
        self.ticket(job).is_some_and(Ticket::is_writing)
    }

    pub fn is_dispatched(&self, job: &JobId) -> bool {
        self.ticket(job).is_some_and(Ticket::is_dispatched)
    }

    /// Whether the job has started, has ended, or waits for other jobs.
    pub fn is_settled(&self, job: &JobId) -> bool {
        self.ticket(job).is_none_or(|ticket| match ticket.stage {
            Stage::Dispatched(dispatched) => !dispatched.in_doubt,
            stage => stage == Stage::Queued,
        })
    }

    fn ticket(&self, job: &JobId) -> Option<&Ticket> {
        self.jobs.iter().rfind(|ticket| ticket.job == *job)
    }

    fn submit(&mut self, job: JobId, needs: Needs, judged: Version, sync: bool, has_slot: bool) {
        let has_turn = self.advance(false).is_some_and(|taken| taken.allows(&needs))
            && (!needs.machine_slot || has_slot && !self.wants_slot);
        let waiting = || self.jobs.iter().filter(|ticket| ticket.is_waiting()).count();
        if self.destroyed {
            return self.effects.push(Effect::Reject(job, Rejection::Destroyed));
        } else if !has_turn && waiting() >= MAX_QUEUED_JOBS {
            return self.effects.push(Effect::Reject(job, Rejection::QueueFull));
        }
        // A job that can start now is recorded as running, which saves it a commit.
        let running = has_turn && !needs.preparation && judged == self.version;
        self.effects.push(Effect::Insert { job: job.clone(), running, sync });
        let stage = Stage::Inserting { running };
        self.jobs.push(Ticket {
            job,
            needs,
            stage,
            judged: Some(judged),
            withdrawal: None,
            dispatches: 0,
        });
    }

    fn restore(&mut self, job: JobId, needs: Needs, state: Restored) {
        let unconfirmed = Dispatched { in_doubt: true, ..Dispatched::default() };
        let stage = match state {
            Restored::Queued => Stage::Queued,
            Restored::Running { in_this_boot } => {
                Stage::Dispatched(Dispatched { provable: in_this_boot, ..unconfirmed })
            }
            Restored::Lingering => Stage::Dispatched(Dispatched { recorded: true, ..unconfirmed }),
        };
        self.jobs.push(Ticket { job, needs, stage, judged: None, withdrawal: None, dispatches: 0 });
    }

    fn written(&mut self, job: JobId, result: Written) {
        let Some(position) = self.jobs.iter().rposition(|ticket| ticket.job == job) else { return };
        let (ticket, effects) = (&mut self.jobs[position], &mut self.effects);
        if result != Written::Done && !std::mem::replace(&mut self.paused, true) {
            effects.push(Effect::RetryLater);
        }
        let committed = result != Written::Failed;
        match &mut ticket.stage {
            Stage::Inserting { .. } if !committed => {
                effects.push(Effect::Reject(job, Rejection::NotJournalled));
                self.jobs.remove(position);
            }
            Stage::Inserting { running: false } => {
                effects.push(Effect::Accept(job));
                ticket.stage = Stage::Queued;
            }
            Stage::Inserting { running: true } | Stage::Recording => {
                effects.extend(
                    (ticket.stage != Stage::Recording).then(|| Effect::Accept(job.clone())),
                );
                if result == Written::Done && self.connected && ticket.withdrawal.is_none() {
                    ticket.stage =
                        Stage::Dispatched(Dispatched { provable: true, ..Dispatched::default() });
                    ticket.dispatches += 1;
                    effects.push(Effect::Start(job));
                } else {
                    ticket.stage = Stage::Queued;
                    effects.push(Effect::Requeue(job));
                }
            }
            Stage::Withdrawing if !committed => ticket.stage = Stage::Queued,
            // Callers get the result even so, since the supervisor keeps it until told to forget.
            Stage::Dispatched(dispatched) if !committed => {
                (dispatched.saving, dispatched.unsaved) = (false, true);
                effects.push(Effect::Publish(job));
            }
            Stage::Dispatched(dispatched) if dispatched.unsaved || !dispatched.closed => {
                (dispatched.saving, dispatched.recorded) = (false, true);
                effects.extend((!dispatched.unsaved).then_some(Effect::Publish(job)));
            }
            Stage::Dispatched(_) | Stage::Withdrawing => {
                effects.push(Effect::Retire(job));
                self.jobs.remove(position);
            }
            Stage::Queued | Stage::Preparing => {}
        }
    }

    fn prepared(&mut self, job: JobId, may_start: bool) {
        let Some(ticket) = self.jobs.iter_mut().find(|ticket| ticket.job == job) else { return };
        // While the server stops, a refusal may be due to just that.
        if !may_start && !self.held {
            ticket.withdrawal.get_or_insert(Withdrawal::Refused);
        }
        if self.held || ticket.withdrawal.is_some() {
            ticket.stage = Stage::Queued;
        } else {
            ticket.stage = Stage::Recording;
            self.effects.push(Effect::RecordStart(job));
        }
    }

    fn ended(&mut self, job: &JobId, closed: bool) {
        let ticket = self.jobs.iter_mut().rfind(|ticket| ticket.job == *job);
        if let Some(Ticket { stage: Stage::Dispatched(dispatched), .. }) = ticket {
            (dispatched.closed, dispatched.provable) = (dispatched.closed || closed, false);
            // A pause does not hold this back, since a failed save still publishes the result.
            dispatched.unsaved = dispatched.saving;
            if !std::mem::replace(&mut dispatched.saving, true) {
                self.effects.push(Effect::Save(job.clone()));
            }
        }
    }

    /// The recovery table of ARCHITECTURE.md.
    fn reconcile(&mut self, known: &[JobId], ledger_is_whole: bool) {
        self.connected = true;
        let known: HashSet<_> = known.iter().collect();
        for ticket in &mut self.jobs {
            let Stage::Dispatched(dispatched) = &mut ticket.stage else { continue };
            let job = ticket.job.clone();
            dispatched.in_doubt = false;
            if known.contains(&job) {
                dispatched.provable = false;
                self.effects.extend(ticket.withdrawal.map(|_| Effect::Stop(job)));
            } else if dispatched.provable && ledger_is_whole {
                ticket.stage = Stage::Queued;
                let is_hopeless = ticket.dispatches >= MAX_DISPATCHES;
                ticket.withdrawal =
                    ticket.withdrawal.or(is_hopeless.then_some(Withdrawal::NoSupervisor));
                self.effects.push(Effect::Requeue(job));
            } else if !dispatched.closed {
                self.effects.push(Effect::Lose(job));
            }
        }
    }

    fn stop(&mut self, is_meant: impl Fn(&JobId) -> bool) {
        for ticket in self.jobs.iter_mut().filter(|ticket| is_meant(&ticket.job)) {
            ticket.withdrawal.get_or_insert(Withdrawal::Stopped);
            if ticket.is_dispatched() || ticket.stage == Stage::Preparing {
                self.effects.push(Effect::Stop(ticket.job.clone()));
            }
        }
    }

    /// Moves on each job that can move. Returns what a new job would come up against, unless no job may start now.
    fn advance(&mut self, mut has_slot: bool) -> Option<Taken> {
        self.wants_slot = false;
        if self.paused {
            return None;
        }
        let mut taken = Taken { free_slots: self.limit, lanes: HashSet::new() };
        for ticket in &mut self.jobs {
            match (&mut ticket.stage, ticket.withdrawal) {
                (Stage::Queued, Some(reason)) => {
                    ticket.stage = Stage::Withdrawing;
                    self.effects.push(Effect::Withdraw(ticket.job.clone(), reason));
                }
                (Stage::Dispatched(dispatched), _) if dispatched.unsaved && !dispatched.saving => {
                    (dispatched.saving, dispatched.unsaved) = (true, false);
                    self.effects.push(Effect::Save(ticket.job.clone()));
                }
                _ => {}
            }
            if ticket.is_active() {
                taken.take(&ticket.needs);
            }
        }
        if !self.connected || self.held {
            return None;
        }
        for ticket in
            self.jobs.iter_mut().filter(|ticket| !ticket.is_active() && !ticket.is_dispatched())
        {
            // A job keeps its place until its withdrawal is stored, or a crash could bring it back behind a later job.
            if ticket.stage == Stage::Withdrawing || !taken.allows(&ticket.needs) {
                taken.lanes.extend(ticket.needs.lane.clone());
                continue;
            }
            // Even if the job cannot move yet, no later job may take its place.
            taken.take(&ticket.needs);
            if ticket.stage != Stage::Queued {
                continue;
            } else if ticket.needs.machine_slot && !std::mem::take(&mut has_slot) {
                self.wants_slot = true;
                continue;
            }
            ticket.stage = Stage::Preparing;
            let judge_again = ticket.judged.replace(self.version) != Some(self.version);
            self.effects.push(Effect::Prepare { job: ticket.job.clone(), judge_again });
        }
        Some(taken)
    }
}

impl Ticket {
    /// Whether the job holds its slots and its lane.
    fn is_active(&self) -> bool {
        match self.stage {
            Stage::Inserting { running } => running,
            Stage::Preparing | Stage::Recording => true,
            Stage::Dispatched(dispatched) => !dispatched.recorded,
            Stage::Queued | Stage::Withdrawing => false,
        }
    }

    fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Queued | Stage::Inserting { running: false })
    }

    fn is_dispatched(&self) -> bool {
        matches!(self.stage, Stage::Dispatched(_))
    }

    fn is_writing(&self) -> bool {
        match self.stage {
            Stage::Dispatched(dispatched) => dispatched.saving,
            stage => !matches!(stage, Stage::Queued | Stage::Preparing),
        }
    }
}

impl Taken {
    fn allows(&self, needs: &Needs) -> bool {
        (self.free_slots > 0 || !needs.session_slot)
            && needs.lane.as_ref().is_none_or(|lane| !self.lanes.contains(lane))
    }

    fn take(&mut self, needs: &Needs) {
        self.free_slots = self.free_slots.saturating_sub(needs.session_slot.into());
        self.lanes.extend(needs.lane.clone());
    }
}
