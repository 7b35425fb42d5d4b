//! The loop of a session's task, and the state that only it touches.

use std::collections::{HashMap, VecDeque};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, OptionFuture};
use runward_protocol::{EnvChanges, Result};
use runward_supervisor::{Connection, InputOutcome, NetworkState, Request};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, Sleep};

use super::record::merge_env;
use super::reports::Unsaved;
use super::supervision::Fit;
use super::{Command, Input, Reply, Session};
use crate::job::{Job, Phase};
use crate::plan::{Plan, PrivateInput};
use crate::{Core, lock};

/// After the journal or the supervisor has failed us.
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// Bounds how long a burst of commands can delay the first of its jobs.
const MAX_BATCH: usize = 64;

pub struct Actor {
    pub(super) core: Arc<Core>,
    pub(super) session: Arc<Session>,
    commands: mpsc::UnboundedReceiver<Command>,
    pub(super) queue: VecDeque<Entry>,
    /// Recorded as running, and waiting for that record to reach the disk.
    pub(super) starting: Vec<Entry>,
    pub(super) must_sync: bool,
    /// Given to the supervisor, and not yet closed in the journal.
    pub(super) dispatched: HashMap<String, Entry>,
    pub(super) link: Option<Connection>,
    pub(super) failed_connects: u32,
    pub(super) inputs: HashMap<u64, Reply<InputOutcome>>,
    pub(super) network_requests: HashMap<u64, Reply<Result<NetworkState>>>,
    pub(super) next_request: u64,
    pub(super) fit: Fit,
    pub(super) slot: MachineSlot,
    /// Those waiting for the session to be destroyed. `Some` from the moment that it is doomed.
    pub(super) destroyers: Option<Vec<Reply<Result<()>>>>,
    pub(super) retry_at: Option<Instant>,
    pub(super) last_job_closed: Instant,
}

pub(super) struct Entry {
    pub job: Arc<Job>,
    pub plan: Plan,
    /// `None` after a restart, until it is read back from its file.
    pub private: Option<PrivateInput>,
    pub slot: Option<OwnedSemaphorePermit>,
    pub stop_requested: bool,
    pub dispatches: u8,
    pub unsaved: Option<Unsaved>,
    /// Sentences for its final `message`.
    pub notes: Vec<String>,
    /// Why it can never start, found out at the last moment.
    pub hindrance: Option<String>,
}

/// This session's place in the line for the machine's slots.
#[derive(Default)]
pub(super) enum MachineSlot {
    #[default]
    Unneeded,
    Awaited(BoxFuture<'static, Option<OwnedSemaphorePermit>>),
    Granted(OwnedSemaphorePermit),
}

impl Entry {
    pub fn new(
        job: Arc<Job>,
        plan: Plan,
        private: Option<PrivateInput>,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Self {
            job,
            plan,
            private,
            slot,
            stop_requested: false,
            dispatches: 0,
            unsaved: None,
            notes: Vec::new(),
            hindrance: None,
        }
    }
}

impl Actor {
    pub(super) fn new(
        core: Arc<Core>,
        session: Arc<Session>,
        commands: mpsc::UnboundedReceiver<Command>,
        jobs: Vec<(Job, Plan)>,
    ) -> Self {
        let (mut queue, mut dispatched) = (VecDeque::new(), HashMap::new());
        for (job, plan) in jobs {
            let mut entry = Entry::new(Arc::new(job), plan, None, None);
            lock(&core.live).insert(entry.job.id.clone(), Arc::clone(&entry.job));
            let phase = entry.job.status().phase;
            if matches!(phase, Phase::Running { .. }) {
                entry.slot = Arc::clone(&core.machine_slots).try_acquire_owned().ok();
            }
            match phase {
                Phase::Queued => queue.push_back(entry),
                _ => _ = dispatched.insert(entry.job.id.clone(), entry),
            }
        }
        Self {
            core,
            session,
            commands,
            queue,
            starting: Vec::new(),
            must_sync: false,
            dispatched,
            link: None,
            failed_connects: 0,
            inputs: HashMap::new(),
            network_requests: HashMap::new(),
            next_request: 0,
            fit: Fit::Current,
            slot: MachineSlot::Unneeded,
            destroyers: None,
            retry_at: None,
            last_job_closed: Instant::now(),
        }
    }

    pub async fn run(mut self) {
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            self.promote().await;
            self.launch().await;
            if self.finish_destroying().await.is_break() {
                return;
            }
            let alarm_is_set = self.set_alarm(alarm.as_mut());
            let awaited_slot = match &mut self.slot {
                MachineSlot::Awaited(slot) => Some(slot),
                _ => None,
            };
            tokio::select! {
                Some(event) = OptionFuture::from(self.link.as_mut().map(Connection::receive)) => match event {
                    Some(event) => {
                        self.apply(event);
                        // The queued jobs that these make room for share one sync.
                        while !self.queue.is_empty() && let Some(event) = self.link.as_mut().and_then(Connection::arrived) {
                            self.apply(event);
                        }
                    }
                    None => drop(self.drop_link()),
                },
                Some(first) = self.commands.recv() => {
                    // Jobs that arrive together share one sync.
                    let mut next = Some(first);
                    for batched in 1.. {
                        match next {
                            Some(Command::Close(reply)) => return self.close(reply).await,
                            Some(command) => self.handle(command).await,
                            None => break,
                        }
                        next = (batched < MAX_BATCH).then(|| self.commands.try_recv().ok()).flatten();
                    }
                }
                Some(slot) = OptionFuture::from(awaited_slot) => {
                    self.slot = slot.map_or(MachineSlot::Unneeded, MachineSlot::Granted);
                }
                () = &mut alarm, if alarm_is_set => self.wake().await,
            }
        }
    }

    /// Moves the alarm only to an earlier time, since waking early is harmless and most deadlines only recede.
    fn set_alarm(&self, alarm: Pin<&mut Sleep>) -> bool {
        let Some(due) =
            [self.retry_at, self.link_expiry(), self.expiry()].into_iter().flatten().min()
        else {
            return false;
        };
        if alarm.is_elapsed() || due < alarm.deadline() {
            alarm.reset(due);
        }
        true
    }

    async fn wake(&mut self) {
        if self.retry_at.take_if(|due| *due <= Instant::now()).is_some() {
            self.save_all();
        }
        self.expire().await;
    }

    pub(super) fn retry_later(&mut self, error: &impl std::fmt::Display) {
        tracing::warn!(session = self.session.id, %error, "will try again");
        self.retry_at = Some(Instant::now() + RETRY_DELAY);
    }

    async fn handle(&mut self, command: Command) {
        match command {
            Command::Submit(submission, reply) => _ = reply.send(self.admit(*submission).await),
            Command::Stop(job_id, reply) => _ = reply.send(self.stop(&job_id)),
            Command::StopAll(reply) => {
                self.stop_all();
                let _ = reply.send(());
            }
            Command::Interrupt(job_id, reply) => {
                let result = match (self.dispatched.contains_key(&job_id), &mut self.link) {
                    (true, Some(link)) => {
                        link.send(&Request::Interrupt { job_id }, &[]);
                        Ok(())
                    }
                    _ => self.stop(&job_id),
                };
                let _ = reply.send(result);
            }
            Command::Input(input, reply) => self.forward_input(input, reply).await,
            Command::MergeEnv(changes, reply) => _ = reply.send(self.merge_env(changes)),
            Command::Reattach(path) => self.renew_attachment(path.as_deref()),
            Command::Network(change, reply) => self.change_network(change, reply).await,
            Command::Answer(id, answer, reply) => _ = reply.send(self.answer(&id, answer)),
            Command::Destroy(reply) => {
                self.doom();
                self.destroyers.get_or_insert_default().push(reply);
            }
            Command::Close(_) => unreachable!("the loop handles it"),
        }
    }

    async fn forward_input(
        &mut self,
        Input { job_id, offset, bytes, close }: Input,
        reply: Reply<InputOutcome>,
    ) {
        self.launch().await;
        if !self.dispatched.get(&job_id).is_some_and(|entry| entry.plan.takes_input()) {
            let _ = reply.send(InputOutcome::Closed);
        } else if let Some(link) = &mut self.link {
            self.next_request += 1;
            self.inputs.insert(self.next_request, reply);
            self.dispatched[&job_id].job.status.send_if_modified(|status| {
                status.was_fed |= !bytes.is_empty();
                false
            });
            link.send(
                &Request::Input { job_id, request: self.next_request, offset, close },
                &bytes,
            );
        }
    }

    fn merge_env(&self, changes: EnvChanges) -> Result<()> {
        let mut record = lock(&self.session.record).clone();
        merge_env(&mut record.env, changes)?;
        self.core.journal.save_session(&record)?;
        *lock(&self.session.record) = record;
        Ok(())
    }
}
