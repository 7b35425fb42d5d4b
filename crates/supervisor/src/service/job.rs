//! One job, from the order to run it until its last process is gone.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use runward_output::{LogWriter, Secrets};
use runward_protocol::BackgroundEnd;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout};

use super::Shared;
use super::input::Input;
use super::streams::{Activity, Streams};
use crate::orders::{Cause, News, Order, Remains};
use crate::platform::Reaper;
use crate::program::spawn_failed;
use crate::timer::sleep_until_some;
use crate::{Cost, Ending, ExitReport, InputOutcome, JobSpec, Limit, Outcome, Program, Stdin};

/// Output is announced at most this often, and a job that ends sooner costs the server a single message.
pub const ANNOUNCE_INTERVAL: Duration = Duration::from_millis(4);
/// A job this young is likely to be over soon, and then a little output needs no file.
const FIRST_ANNOUNCEMENT: Duration = Duration::from_millis(25);
/// A server often prints a line when it starts to listen, so output is a cue to look at the background processes.
const RELIST_INTERVAL: Duration = Duration::from_millis(250);
/// A dying init closes its sockets one after another.
const INIT_EXIT_TIMEOUT: Duration = Duration::from_millis(50);
const REAPER_ATTEMPTS: usize = 3;
const MAX_IDLE_REAPERS: usize = 4;

pub enum Control {
    Stop,
    Interrupt,
    Input(Input),
    OverLimit(Limit),
}

pub(super) struct Job {
    pub shared: Rc<Shared>,
    pub id: String,
    pub started: Instant,
    pub streams: Streams,
    secrets: Secrets,
    pub ended: bool,
    limit: Option<Limit>,
    cost: Option<Cost>,
    background_failure: Option<BackgroundEnd>,
}

pub async fn run(
    shared: Rc<Shared>,
    mut spec: Box<JobSpec>,
    stdin: Vec<u8>,
    mut controls: UnboundedReceiver<Control>,
) {
    let log = LogWriter::new(&shared.setup.profile.log_dir, &spec.job_id, spec.log_quota);
    let streams = Streams::new(log, spec.secrets.clone(), stdin, spec.stdin);
    if !matches!(spec.program, Program::Embedded { .. } | Program::Ssh(_)) {
        shared.add_tool_env(&mut spec.env);
    }
    shared.open_to_job(&spec.job_id, &spec.hosts).await;
    let mut job = Job {
        shared,
        id: spec.job_id.clone(),
        started: Instant::now(),
        streams,
        secrets: spec.secrets.clone(),
        ended: false,
        limit: None,
        cost: None,
        background_failure: None,
    };
    match &spec.program {
        #[cfg(unix)]
        Program::Ssh(command) => super::ssh::run(&mut job, &spec, command, &mut controls).await,
        _ => job.run_here(spec, &mut controls).await,
    }
    job.shared.sandbox.end_job(&job.id);
    job.shared.waits.forget(&job.id);
    job.shared.watchdog.take_peak(&job.id);
    job.shared.open_to_job(&job.id, &[]).await;
    controls.close();
    while let Ok(control) = controls.try_recv() {
        if let Control::Input(input) = control {
            job.shared.registry.borrow_mut().answer_input(input.request, InputOutcome::Closed);
        }
    }
}

impl Job {
    async fn run_here(&mut self, spec: Box<JobSpec>, controls: &mut UnboundedReceiver<Control>) {
        let (deadline, stdin, unlocked) =
            (self.started + spec.timeout, spec.stdin, spec.access.unlocked);
        let amended = self.shared.amend_for(&spec).await;
        let generation = self.shared.sandbox.generation.get();
        match async {
            amended?;
            self.hand_to_reaper(Order::Run(spec)).await
        }
        .await
        {
            Ok((mut reaper, first)) => {
                let tree = if let News::Streams { reaper } = first { Some(reaper) } else { None };
                self.shared.sandbox.state().jobs.extend(tree.map(|tree| (tree, unlocked)));
                let attended = self.attend(&mut reaper, first, stdin, deadline, controls).await;
                tree.into_iter().for_each(|tree| self.shared.sandbox.forget_tree(tree));
                match attended {
                    Ok(()) => {
                        // A reaper that has lifted a lock is not fit for another job.
                        let may_reuse_reaper = unlocked.is_nothing()
                            && generation == self.shared.sandbox.generation.get();
                        let mut idle = self.shared.idle_reapers.borrow_mut();
                        if may_reuse_reaper && idle.len() < MAX_IDLE_REAPERS {
                            idle.push(reaper);
                        }
                    }
                    Err(_) => {
                        // If init died too, nobody has ended the tree. The service does that as it exits, and the next
                        // supervisor reports the job.
                        if timeout(INIT_EXIT_TIMEOUT, self.shared.inside.gone()).await.is_ok() {
                            return std::future::pending().await;
                        }
                        let message = "The process that watched it was killed, so it was ended \
                                       and its result is lost."
                            .into();
                        self.report(Some((Outcome::Lost { message }, None)), Remains::Nothing);
                    }
                }
            }
            Err(error) => {
                let outcome = spawn_failed(error.to_string());
                self.report(Some((outcome, None)), Remains::Nothing);
            }
        }
    }

    /// Returns the reaper's first news. Until that has come nothing has run, so trying again is safe.
    async fn hand_to_reaper(&self, order: Order) -> io::Result<(Reaper, News)> {
        let mut attempts = 0;
        loop {
            let idle = self.shared.idle_reapers.borrow_mut().pop();
            let mut reaper = match idle {
                Some(reaper) => reaper,
                None => self.shared.inside.new_reaper().await?,
            };
            reaper.send(&order);
            attempts += 1;
            match reaper.receive().await {
                Ok(news) => return Ok((reaper, news)),
                Err(_) if attempts == REAPER_ATTEMPTS => {
                    return Err(io::Error::other("cannot make a process"));
                }
                // An idle reaper was killed, and the others probably were too.
                Err(_) => {
                    self.shared.idle_reapers.borrow_mut().clear();
                    self.shared.inside.renew_spawner(self.shared.sandbox.broker()?).await?;
                }
            }
        }
    }

    /// Returns once the tree is empty, or with an error if the reaper is lost.
    async fn attend(
        &mut self,
        reaper: &mut Reaper,
        first: News,
        stdin: Stdin,
        deadline: Instant,
        controls: &mut UnboundedReceiver<Control>,
    ) -> io::Result<()> {
        let mut deadline = Some(deadline);
        let (mut announce_at, mut relist_at) = (None, None);
        let mut news = Some(first);
        let (mut fed, mut told_fed) = (0, 0);
        loop {
            let closed = match news.take() {
                Some(News::Streams { reaper: tree }) => {
                    self.shared.registry.borrow_mut().set_tree(
                        &self.id,
                        tree,
                        self.secrets.clone(),
                    );
                    self.shared.watchdog.job_started.notify_one();
                    self.streams.attach(reaper.take_streams(), stdin).map(|()| false)?
                }
                Some(News::Ended { outcome, exit_report, cost, left }) => {
                    let sampled = self.shared.watchdog.take_peak(&self.id);
                    self.cost = cost.map(|it| Cost {
                        peak_memory_bytes: it.peak_memory_bytes.max(sampled),
                        ..it
                    });
                    if exit_report.as_ref().is_some_and(|exit_report| exit_report.out_of_memory) {
                        self.limit = Some(Limit::Memory);
                    }
                    if self.limit.is_none() {
                        self.limit = self.shared.limit_passed_unseen(&outcome).await;
                    }
                    self.report(Some((outcome, exit_report.map(|boxed| *boxed))), left)
                }
                Some(News::Left(left)) => self.report(None, left),
                Some(News::Listening(ports)) => {
                    self.shared
                        .registry
                        .borrow_mut()
                        .update(&self.id, |report| report.ports = ports);
                    false
                }
                Some(News::BackgroundFailed(end)) => {
                    self.background_failure = Some(end);
                    false
                }
                Some(News::Waiting { fed: as_of, is_waiting }) if as_of == fed && !self.ended => {
                    // The prompt comes before the news of it.
                    self.streams.drain();
                    self.set_input_wait(
                        (is_waiting && self.streams.input.is_idle()).then_some(fed),
                    );
                    false
                }
                Some(News::Waiting { .. }) | None => false,
            };
            if fed != told_fed && self.streams.input.is_idle() {
                told_fed = fed;
                reaper.send(&Order::Fed(fed));
            }
            if closed {
                return Ok(());
            }
            tokio::select! {
                biased;
                received = reaper.receive() => news = Some(received?),
                () = sleep_until_some(deadline), if !self.ended => {
                    deadline = None;
                    reaper.send(&Order::End(Cause::Timeout));
                }
                () = sleep_until_some(announce_at) => {
                    announce_at = None;
                    self.shared.registry.borrow_mut().set_progress(&self.id, self.streams.progress());
                }
                () = sleep_until_some(relist_at) => {
                    relist_at = None;
                    reaper.send(&Order::Relist);
                }
                Some(control) = controls.recv() => match control {
                    Control::Stop => reaper.send(&Order::End(Cause::Stop)),
                    Control::Interrupt => {
                        fed += 1;
                        self.set_input_wait(None);
                        reaper.send(&Order::Interrupt);
                    }
                    Control::OverLimit(limit) => {
                        self.limit = Some(limit);
                        reaper.send(&Order::End(Cause::Limit));
                    }
                    Control::Input(input) => {
                        fed += 1;
                        self.set_input_wait(None);
                        self.streams.input.push(input);
                    }
                },
                activity = self.streams.pump() => if activity == Activity::Output {
                    let earliest = self.started + FIRST_ANNOUNCEMENT;
                    announce_at.get_or_insert_with(|| earliest.max(Instant::now() + ANNOUNCE_INTERVAL));
                    if self.ended {
                        relist_at.get_or_insert_with(|| Instant::now() + RELIST_INTERVAL);
                    }
                    // A flood of output must not starve the session's other jobs.
                    tokio::task::coop::consume_budget().await;
                },
            }
            self.answer_inputs();
        }
    }

    fn set_input_wait(&mut self, wait: Option<u32>) {
        if std::mem::replace(&mut self.streams.input_wait, wait) != wait {
            self.shared.registry.borrow_mut().set_progress(&self.id, self.streams.progress());
        }
    }

    pub fn answer_inputs(&mut self) {
        for (request, outcome) in self.streams.input.take_answers() {
            self.shared.registry.borrow_mut().answer_input(request, outcome);
        }
    }

    /// Publishes a change of state with all the output written before it, and says whether the job is closed.
    pub fn report(
        &mut self,
        mut ending: Option<(Outcome, Option<ExitReport>)>,
        left: Remains,
    ) -> bool {
        self.shared.take_refusals();
        self.streams.drain();
        self.streams.input.close();
        self.answer_inputs();
        (self.ended, self.streams.input_wait) = (true, None);
        let (progress, background, closed) = match left {
            Remains::Nothing => (self.streams.finish(), Vec::new(), true),
            Remains::Processes(background) => {
                self.streams.create_logs();
                (self.streams.progress(), background, false)
            }
        };
        if let Some((Outcome::NotStarted { message, .. }, _)) = &mut ending {
            *message = self.secrets.mask(message).into_owned();
        }
        let duration_ms = u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX);
        self.shared.registry.borrow_mut().update(&self.id, |report| {
            (report.limit, report.background_failure) = (self.limit, self.background_failure);
            report.ports.clear();
            if report.ending.is_none() {
                report.ending = ending.map(|(outcome, exit_report)| Ending {
                    outcome,
                    duration_ms,
                    ended_ms: std::time::UNIX_EPOCH
                        .elapsed()
                        .ok()
                        .map(|time| time.as_millis() as u64),
                    cost: self.cost,
                    exit_report,
                });
            }
            (report.progress, report.background, report.closed) = (progress, background, closed);
        });
        closed
    }
}
