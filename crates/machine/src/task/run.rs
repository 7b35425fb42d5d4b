//! The loop of a session's task, and its ends: a destroyed session, a stopping server, or a panic.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::{FutureExt, StreamExt};
use runward_journal::{JobId, SessionRecord, Transaction};
use runward_protocol::{DEFAULT_SESSION, Result};
use runward_supervisor::{Event as Report, InputOutcome, Request};
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::state::{Completion, RETRY_DELAY, Task};
use crate::backend::Input;
use crate::error::supervisor_error;
use crate::scheduler::{Effect, Event};
use crate::session::{Command, DiskUse, Reply, State};
use crate::state_dir::remove_tree;

/// How long a supervisor with no job stays, to spare the next command its start.
const SUPERVISOR_LINGER: Duration = Duration::from_secs(120);
/// After this many panics in quick succession, a queued job may be the cause, and the queue is given up.
const MAX_PANICS: u32 = 3;
const PANICS_FORGOTTEN: Duration = Duration::from_secs(10);

/// What lasts from one task of a session to the next.
struct Inbox {
    commands: UnboundedReceiver<Command>,
    /// Those who wait for the session to go. `Some` from the first request on.
    destroyers: Option<Vec<Reply<Result<()>>>>,
    closer: Option<Reply<()>>,
}

enum End {
    Removed,
    Closed,
}

/// Runs a session until it is destroyed or the server stops. `on_removal` is called before its destroyers are answered.
pub async fn run(mut task: Task, commands: UnboundedReceiver<Command>, on_removal: impl FnOnce()) {
    let session = Arc::clone(&task.session);
    let mut inbox = Inbox { commands, destroyers: None, closer: None };
    let (mut panics, mut last_panic) = (0, Instant::now());
    loop {
        match AssertUnwindSafe(task.run(&mut inbox)).catch_unwind().await {
            Ok(End::Closed) => {
                return inbox.closer.into_iter().for_each(|reply| _ = reply.send(()));
            }
            Ok(End::Removed) if *session.id == *DEFAULT_SESSION => {
                answer_all(inbox.destroyers.take(), &Ok(()));
                task = Task::new(&session);
            }
            Ok(End::Removed) => {
                on_removal();
                return answer_all(inbox.destroyers, &Ok(()));
            }
            Err(_) => {
                tracing::error!(
                    session = &*session.id,
                    "the session's task panicked, and starts again"
                );
                panics = if last_panic.elapsed() < PANICS_FORGOTTEN { panics + 1 } else { 1 };
                last_panic = Instant::now();
                tokio::time::sleep(RETRY_DELAY * (panics - 1).min(MAX_PANICS)).await;
                task = loop {
                    match Task::restore(&session).await {
                        Ok(task) => break task,
                        Err(_) => tokio::time::sleep(RETRY_DELAY).await,
                    }
                };
                if panics >= MAX_PANICS {
                    task.connect_failures =
                        (1, "the session's task keeps panicking, which is a bug".into());
                    task.step(Event::GaveUp);
                }
            }
        }
    }
}

fn answer_all(replies: Option<Vec<Reply<Result<()>>>>, result: &Result<()>) {
    replies.into_iter().flatten().for_each(|reply| _ = reply.send(result.clone()));
}

impl Task {
    async fn run(mut self, inbox: &mut Inbox) -> End {
        if inbox.destroyers.is_some() {
            self.step(Event::Destroy);
        }
        if !self.jobs.is_empty() {
            // Every session's jobs are known to the warden by now.
            self.session.tracker.warden.warm_up();
        }
        let mut must_connect =
            self.session.blocking_at_once(|it| it.context.state.has_ledger(&it.id)).await;
        let (mut alarm, mut slot) = (pin!(tokio::time::sleep(Duration::ZERO)), None);
        loop {
            if std::mem::take(&mut must_connect)
                || self.supervisor.is_none() && !self.scheduler.is_empty()
            {
                self.connect().await;
            }
            if self.carry_out_effects(&mut slot).await {
                match self.remove().await {
                    Ok(()) => return End::Removed,
                    Err(error) => answer_all(inbox.destroyers.replace(Vec::new()), &Err(error)),
                }
                self.retry_later();
            }
            if inbox.closer.is_some() && !self.scheduler.is_writing() {
                // Jobs go on under the supervisor, for the next server to find.
                self.disconnect().await;
                return End::Closed;
            }
            let due = self.retry_at.into_iter().chain(self.supervisor_expiry()).min();
            // The alarm moves only to an earlier time, since waking early is harmless and most deadlines only recede.
            if let Some(due) = due.filter(|due| alarm.is_elapsed() || *due < alarm.deadline()) {
                alarm.as_mut().reset(due);
            }
            let report = self.supervisor.as_mut().map(|supervisor| supervisor.connection.receive());
            tokio::select! {
                Some((job, completion)) = self.pending.next() => self.complete(job, completion).await,
                Some(report) = OptionFuture::from(report) => self.receive(report).await,
                Some(command) = inbox.commands.recv() => self.obey(command, inbox).await,
                Some(granted) = OptionFuture::from(slot.as_mut()) => {
                    slot = None;
                    self.take_slot(granted);
                }
                () = &mut alarm, if due.is_some() => self.wake().await,
            }
        }
    }

    /// Says whether the session is ready to be removed. `awaited` is its place in the line for the machine's slots.
    async fn carry_out_effects(
        &mut self,
        awaited: &mut Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>,
    ) -> bool {
        let mut is_removable = false;
        loop {
            while let Some(effect) = self.effects.pop_front() {
                match effect {
                    Effect::Insert { job, running, sync } => self.insert(job, running, sync),
                    Effect::Accept(job) => self.accept(&job),
                    Effect::Reject(job, rejection) => self.reject(&job, rejection).await,
                    Effect::Prepare { job, judge_again } => self.prepare(job, judge_again).await,
                    Effect::RecordStart(job) => self.record_start(job),
                    Effect::Start(job) => self.start(&job).await,
                    Effect::Stop(job) => self.send_stop(&job),
                    Effect::Requeue(job) => self.requeue(&job),
                    Effect::Lose(job) => self.lose(job).await,
                    Effect::Withdraw(job, reason) => self.withdraw(job, reason),
                    Effect::Save(job) => self.save(job),
                    Effect::Publish(job) => self.publish(&job),
                    Effect::Retire(job) => self.retire(&job).await,
                    Effect::RetryLater => self.retry_later(),
                    Effect::Remove => is_removable = true,
                }
            }
            self.slots.truncate(self.scheduler.machine_slots_in_use());
            let slots = Arc::clone(&self.context.slots);
            if !self.scheduler.wants_slot() {
                *awaited = None;
            } else if awaited.is_none() {
                match Arc::clone(&slots).try_acquire_owned() {
                    Ok(slot) => self.take_slot(Some(slot)),
                    Err(_) => *awaited = Some(slots.acquire_owned().map(Result::ok).boxed()),
                }
            }
            if self.effects.is_empty() {
                break;
            }
        }
        let settled = self.unsettled.extract_if(.., |(job, _)| self.scheduler.is_settled(job));
        settled.for_each(|(_, reply)| _ = reply.send(Ok(())));
        is_removable
    }

    fn take_slot(&mut self, slot: Option<OwnedSemaphorePermit>) {
        self.slots.extend(slot);
        self.step(Event::SlotGranted);
    }

    async fn complete(&mut self, job: JobId, completion: Completion) {
        match completion {
            Completion::Written(result) => self.written(job, result),
            Completion::JudgedAgain(judged) => self.judged_again(job, judged).await,
            Completion::Provided(result) => self.provided(job, result),
        }
    }

    async fn receive(&mut self, report: Option<Report>) {
        match report {
            Some(Report::Output { job_id, progress }) => {
                self.take_progress(&job_id.as_str().into(), progress)
            }
            Some(Report::Job(report)) => self.take_report(*report).await,
            Some(Report::Network { request, state }) => self.network_applied(request, state).await,
            Some(Report::Input { request, outcome }) => {
                let reply = self.supervisor.as_mut().and_then(|it| it.inputs.remove(&request));
                let _ = reply.map(|reply| reply.send(outcome));
            }
            None => drop(self.forget_supervisor()),
        }
    }

    async fn obey(&mut self, command: Command, inbox: &mut Inbox) {
        match command {
            Command::Submit(new, reply) => match (new.id.clone(), self.submit(*new).await) {
                (job, Ok(())) => self.unsettled.push((job, reply)),
                (_, refusal) => _ = reply.send(refusal),
            },
            Command::Settle(job, reply) => self.unsettled.push((job, reply)),
            Command::Interrupt(job)
                if self.scheduler.is_dispatched(&job) && self.supervisor.is_some() =>
            {
                self.send(&Request::Interrupt { job_id: job.to_string() }, &[]);
            }
            Command::Interrupt(job) => self.stop(job, false),
            Command::Stop { job, by_user } => self.stop(job, by_user),
            Command::StopAll(reply) => {
                self.step(Event::StopAll);
                let _ = reply.send(());
            }
            Command::Input(job, input, reply) => self.forward_input(&job, input, reply),
            Command::Edit(edit, reply) => _ = reply.send(self.edit_record(edit).await),
            Command::ApplyNetwork { connect, reply } => {
                self.drop_settled_questions().await;
                if connect {
                    self.connect().await;
                }
                match &self.supervisor {
                    None if connect => {
                        _ = reply
                            .send(Err(supervisor_error(&self.connect_failures.1, "Send it again.")))
                    }
                    _ => self.send_network_rules(Some(reply)),
                }
            }
            Command::Answer(id, answer, reply) => _ = reply.send(self.answer(&id, answer).await),
            Command::AnswerOpened(reply) => _ = reply.send(self.answer_opened().await),
            Command::Withdraw(id, reply) => _ = reply.send(self.withdraw_approval(&id).await),
            Command::Attended => self.note_attention(),
            Command::SetAside(job) => self.take_set_aside(job).await,
            Command::ConsentToWrite(write, reply) => {
                _ = reply.send(self.consent_to_write(*write).await)
            }
            Command::Destroy(reply) => {
                inbox.destroyers.get_or_insert_default().push(reply);
                self.step(Event::Destroy);
            }
            Command::Close(reply) => inbox.closer = Some(reply),
        }
    }

    /// With no supervisor the reply is dropped.
    fn forward_input(
        &mut self,
        job: &JobId,
        Input { offset, bytes, close }: Input,
        reply: Reply<InputOutcome>,
    ) {
        if !self.scheduler.is_dispatched(job) || !self.jobs[job].plan.request.takes_input() {
            let _ = reply.send(InputOutcome::Closed);
            return;
        }
        self.tracked(job).status.was_fed |= !bytes.is_empty();
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.last_request += 1;
            let request = supervisor.last_request;
            supervisor.inputs.insert(request, reply);
            supervisor
                .connection
                .send(&Request::Input { job_id: job.to_string(), request, offset, close }, &bytes);
        }
    }

    fn supervisor_expiry(&self) -> Option<Instant> {
        (self.supervisor.is_some() && self.scheduler.is_empty())
            .then(|| self.last_busy + SUPERVISOR_LINGER)
    }

    async fn wake(&mut self) {
        if self.retry_at.take_if(|due| *due <= Instant::now()).is_some() {
            self.step(Event::Retry);
        }
        if self.session.state.lock().overlays.as_ref().is_some_and(|it| it.is_in_use()) {
            // A file action is still at work in the sandbox.
            self.last_busy = Instant::now();
        }
        if self.supervisor_expiry().is_some_and(|due| due <= Instant::now()) {
            self.disconnect().await;
        }
    }

    /// Removes the session's row and files. Session `default` gets a fresh row instead.
    async fn remove(&mut self) -> Result<()> {
        self.disconnect().await;
        let (session, old) = (Arc::clone(&self.session), self.session.record());
        let mut disk = session.writing.lock().await;
        let fresh = SessionRecord::new(old.id.clone(), old.tenant.clone(), old.attached.clone());
        let successor = (*old.id == *DEFAULT_SESSION)
            .then(|| SessionRecord { attachment: old.attachment.clone(), ..fresh });
        let removal = Transaction::default().remove_session(&old.id, session.tracks_changes);
        self.context
            .journal
            .write(successor.iter().fold(removal, Transaction::save_session))
            .await?;
        match (successor, session.state.lock()) {
            (Some(record), mut state) => {
                *state = State::new(&self.context, record, state.version + 1)
            }
            (None, mut state) => state.has_ended = true,
        }
        tracing::info!(session = &*old.id, "session destroyed");
        let removed = session.blocking_at_once(move |session| {
            if old.attached.is_none() {
                session.tracker.discard();
            }
            remove_tree(&session.context.state.session(&session.id));
            // Fails while the session has logs, which retention removes.
            let _ = std::fs::remove_dir(session.context.state.logs(&session.id));
        });
        removed.await;
        *disk = DiskUse::default();
        Ok(())
    }
}
