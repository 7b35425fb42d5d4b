//! The scheduler and the approvals in a simulated world: a journal that loses what is not synced when the power goes, a
//! supervisor with a ledger, and callers that resend. The world answers each effect at a moment that the test picks.

use std::collections::{BTreeMap, VecDeque};

use runward_journal::{JobId, StoredApproval};
use runward_protocol::Answer;
use serde_json::json;

use super::super::{Effect, Event, Needs, Restored, Scheduler, Version, Withdrawal, Written};
use crate::consent::{Applicant, Approvals, Consent, Question};

const LIMIT: usize = 2;

/// The key decides what the work is like.
pub type Key = u8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Queued,
    Running { boot: u32 },
    NotStarted { cancelled: bool },
    Ran,
    Unknown,
}

#[derive(Clone, Default)]
pub struct Journal {
    pub jobs: BTreeMap<JobId, (Key, State)>,
    approvals: Vec<StoredApproval>,
}

struct Write {
    job: JobId,
    row: (Key, State),
    uses: Vec<StoredApproval>,
    sync: bool,
}

/// What the server holds in memory of an open job.
#[derive(Clone)]
struct Open {
    key: Key,
    state: State,
    judged: Option<Version>,
    uses: Vec<StoredApproval>,
}

#[derive(Default)]
pub struct World {
    scheduler: Scheduler,
    approvals: Vec<StoredApproval>,
    open: BTreeMap<JobId, Open>,
    writes: VecDeque<Write>,
    preparing: Vec<JobId>,
    version: Version,
    connected: bool,
    destroying: bool,
    pub is_removed: bool,

    pub journal: Journal,
    on_disk: Journal,
    boot: u32,
    /// Starts that the supervisor has not read yet.
    in_transit: VecDeque<JobId>,
    /// Each job that the supervisor has started, and how it ended.
    ledger: BTreeMap<JobId, Option<State>>,
    ledger_is_new: bool,

    ids: u32,
    /// Every start of a command, in order.
    pub runs: Vec<(JobId, Key)>,
    /// The last state that callers were shown.
    pub shown: BTreeMap<JobId, State>,
    pub yeses: usize,
}

pub fn needs_approval(key: Key) -> bool {
    key >= 6
}

fn needs(key: Key) -> Needs {
    let lane = key.is_multiple_of(2).then(|| "shell".into());
    Needs { lane, session_slot: key != 1, machine_slot: true, preparation: key == 3 }
}

impl World {
    pub fn new() -> Self {
        Self { scheduler: Scheduler::new(LIMIT, 0), ..Self::default() }
    }

    /// A first request and a resend are the same thing.
    pub fn send(&mut self, key: Key, has_slot: bool) {
        let holds_key = |(other, state): &(Key, State)| {
            *other == key && *state != State::NotStarted { cancelled: false }
        };
        let is_arriving = self.writes.iter().any(|write| write.row.0 == key);
        if self.is_removed || is_arriving || self.journal.jobs.values().any(holds_key) {
            return;
        }
        // All the work that needs approval is one command, so that its keys compete for each yes.
        let question = Question {
            digest: "work".into(),
            portable_digest: None,
            remembered_as: vec![None],
            circumstances: Vec::new(),
        };
        let question = Some(&question).filter(|_| needs_approval(key));
        let project = &Default::default();
        let applicant =
            Applicant { work_digest: "work", question, by_owner: false, project, held: None };
        let Consent::Granted(grant) = Approvals(self.approvals.clone()).decide(&applicant) else {
            return;
        };
        self.ids += 1;
        let (job, judged) = (JobId::from(&*format!("{:04}", self.ids)), self.version);
        self.open.insert(
            job.clone(),
            Open { key, state: State::Queued, judged: Some(judged), uses: grant.uses },
        );
        self.step(Event::Submitted { job, needs: needs(key), judged, must_sync: true, has_slot });
    }

    pub fn approve_once(&mut self) {
        self.yeses += 1;
        let approval = json!({
            "approval_id": self.yeses.to_string(), "session_id": "", "tenant": "", "workspace": "", "action": "run_shell",
            "command": "", "objections": [], "hosts": [], "writes_git_config": false, "answer": Answer::Once,
            "created_at_ms": 0, "expires_at_ms": u64::MAX,
        });
        let stored = StoredApproval::new(serde_json::from_value(approval).unwrap(), "work".into());
        self.approvals.push(stored.clone());
        self.journal.approvals.push(stored);
        self.on_disk = self.journal.clone();
    }

    pub fn stop(&mut self, pick: usize) {
        if let Some(job) = nth(self.open.keys(), pick) {
            self.step(Event::Stop(job));
        }
    }

    pub fn destroy(&mut self) {
        self.destroying = true;
        self.step(Event::Destroy);
    }

    pub fn change_state(&mut self) {
        self.version += 1;
        self.step(Event::StateChanged(self.version));
    }

    pub fn grant_slot(&mut self) {
        if self.scheduler.wants_slot() {
            self.step(Event::SlotGranted);
        }
    }

    pub fn retry(&mut self) {
        self.step(Event::Retry);
    }

    pub fn finish_write(&mut self, outcome: Written) {
        let Some(Write { job, row, uses, sync }) = self.writes.pop_front() else { return };
        let result = if outcome == Written::Unsynced && !sync { Written::Done } else { outcome };
        if result != Written::Failed {
            self.journal.jobs.insert(job.clone(), row);
            let mut approvals = Approvals(std::mem::take(&mut self.journal.approvals));
            approvals.use_up(&uses);
            self.journal.approvals = approvals.0;
        }
        if sync && result == Written::Done {
            self.on_disk = self.journal.clone();
        }
        self.step(Event::Written { job, result });
    }

    pub fn finish_preparation(&mut self, pick: usize, may_start: bool) {
        if !self.preparing.is_empty() {
            let job = self.preparing.remove(pick % self.preparing.len());
            self.step(Event::Prepared { job, may_start });
        }
    }

    /// The supervisor reads a start, and ignores a job that it knows.
    pub fn deliver(&mut self) {
        let Some(job) = self.in_transit.pop_front().filter(|job| !self.ledger.contains_key(job))
        else {
            return;
        };
        let key = self.journal.jobs[&job].0;
        let running = || {
            self.ledger
                .iter()
                .filter(|(_, end)| end.is_none())
                .map(|(job, _)| needs(self.journal.jobs[job].0))
        };
        assert!(
            needs(key).lane.is_none() || running().all(|other| other.lane.is_none()),
            "two jobs in a lane"
        );
        assert!(
            !needs(key).session_slot
                || running().filter(|other| other.session_slot).count() < LIMIT,
            "over the limit"
        );
        self.ledger.insert(job.clone(), None);
        self.runs.push((job, key));
    }

    pub fn finish_job(&mut self, pick: usize) {
        if let Some(job) =
            nth(self.ledger.iter().filter(|(_, end)| end.is_none()).map(|(job, _)| job), pick)
        {
            self.ledger.insert(job.clone(), Some(State::Ran));
            self.report(job, State::Ran);
        }
    }

    pub fn connect(&mut self) {
        if std::mem::replace(&mut self.connected, true) {
            return;
        }
        if self.ledger_is_new {
            // As the task does before it lets a supervisor begin a new ledger.
            for (_, state) in self.journal.jobs.values_mut() {
                if let State::Running { boot } = state {
                    *boot = u32::MAX;
                }
            }
        }
        let (known, ledger_is_whole) =
            (self.ledger.keys().cloned().collect(), !std::mem::take(&mut self.ledger_is_new));
        self.step(Event::Connected { known, ledger_is_whole });
        for (job, end) in self.ledger.clone() {
            end.into_iter().for_each(|end| self.report(job.clone(), end));
        }
    }

    pub fn kill_supervisor(&mut self, loses_ledger: bool) {
        self.in_transit.clear();
        self.ledger.values_mut().for_each(|end| _ = end.get_or_insert(State::Unknown));
        if loses_ledger {
            (self.ledger, self.ledger_is_new) = (BTreeMap::new(), true);
        }
        self.connected = false;
        self.step(Event::Disconnected);
    }

    /// The server dies, and another starts. A power cut also loses the ledger's lines and the unsynced commits.
    pub fn crash(&mut self, power_cut: bool) {
        if self.is_removed {
            return;
        } else if power_cut {
            (self.journal, self.ledger) = (self.on_disk.clone(), BTreeMap::new());
            self.boot += 1;
        }
        (self.scheduler, self.approvals) =
            (Scheduler::new(LIMIT, self.version), self.journal.approvals.clone());
        (self.connected, self.destroying) = (false, false);
        (self.open, self.writes, self.preparing, self.in_transit) = Default::default();
        for (job, (key, state)) in self.journal.jobs.clone() {
            let restored = match state {
                State::Queued => Restored::Queued,
                State::Running { boot } => Restored::Running { in_this_boot: boot == self.boot },
                _ => continue,
            };
            self.open.insert(job.clone(), Open { key, state, judged: None, uses: Vec::new() });
            self.step(Event::Restored { job, needs: needs(key), state: restored });
        }
    }

    /// Lets everything succeed for a while, and says whether the session is then as it should be at rest.
    pub fn comes_to_rest(&mut self) -> bool {
        for _ in 0..200 {
            if self.scheduler.is_empty() {
                break;
            }
            self.retry();
            self.connect();
            self.grant_slot();
            self.finish_write(Written::Done);
            self.finish_preparation(0, true);
            self.deliver();
            self.finish_job(0);
        }
        self.scheduler.is_empty() && self.open.is_empty() && self.is_removed == self.destroying
    }

    fn report(&mut self, job: JobId, end: State) {
        if self.connected && self.scheduler.is_dispatched(&job) {
            let open = self.open.get_mut(&job).unwrap();
            if matches!(open.state, State::Running { .. }) {
                open.state = end;
            }
            self.step(Event::Ended { job, closed: true });
        }
    }

    fn write(&mut self, job: JobId, state: Option<State>, sync: bool) {
        let open = self.open.get_mut(&job).unwrap();
        open.state = state.unwrap_or(open.state);
        self.writes.push_back(Write {
            row: (open.key, open.state),
            uses: open.uses.clone(),
            job,
            sync,
        });
    }

    fn step(&mut self, event: Event) {
        let running = State::Running { boot: self.boot };
        for effect in self.scheduler.step(event) {
            match effect {
                Effect::Insert { job, running: is_running, sync } => {
                    let mut approvals = Approvals(std::mem::take(&mut self.approvals));
                    approvals.use_up(&self.open[&job].uses);
                    self.approvals = approvals.0;
                    self.write(job, is_running.then_some(running), sync);
                }
                Effect::Reject(job, _) => {
                    let unused = self.open.remove(&job).unwrap().uses;
                    self.approvals
                        .retain(|kept| unused.iter().all(|it| it.approval != kept.approval));
                    self.approvals.extend(unused);
                }
                Effect::Prepare { job, judge_again } => {
                    let open = self.open.get_mut(&job).unwrap();
                    assert!(judge_again || open.judged == Some(self.version), "a stale judgement");
                    open.judged = Some(self.version);
                    self.preparing.push(job);
                }
                Effect::RecordStart(job) => self.write(job, Some(running), true),
                Effect::Start(job) => {
                    assert!(
                        matches!(self.on_disk.jobs.get(&job), Some((_, State::Running { .. }))),
                        "not on disk"
                    );
                    assert!(self.connected && !self.destroying);
                    self.in_transit.push_back(job);
                }
                Effect::Requeue(job) => self.open.get_mut(&job).unwrap().state = State::Queued,
                Effect::Lose(job) => self.report(job, State::Unknown),
                Effect::Withdraw(job, reason) => {
                    self.write(
                        job,
                        Some(State::NotStarted { cancelled: reason == Withdrawal::Stopped }),
                        true,
                    );
                }
                Effect::Save(job) => self.write(job, None, false),
                Effect::Publish(job) => _ = self.shown.insert(job.clone(), self.open[&job].state),
                Effect::Retire(job) => {
                    self.shown.insert(job.clone(), self.open.remove(&job).unwrap().state);
                    self.ledger.remove(&job);
                }
                Effect::Remove => {
                    assert!(self.ledger.values().all(Option::is_some), "removed with a live job");
                    self.is_removed = true;
                }
                Effect::Accept(_) | Effect::Stop(_) | Effect::RetryLater => {}
            }
        }
    }
}

fn nth<'a>(jobs: impl Iterator<Item = &'a JobId>, pick: usize) -> Option<JobId> {
    let jobs: Vec<_> = jobs.collect();
    jobs.get(pick % jobs.len().max(1)).map(|job| (*job).clone())
}
