//! Owns one job's tree at a time. It is a task of the service, since the kernel keeps track of the tree.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use runward_protocol::{BackgroundProcess, Stream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::{sleep, timeout};

use super::job_object::JobObject;
use super::own_process;
use super::process::Process;
use super::program::{self, Started};
use crate::orders::{Cause, News, Order, Remains, TreeId};
use crate::program::{MAX_LISTED, label};
use crate::{JobSpec, Outcome, Setup};

/// After this long, a process that is stuck in the kernel is reported as still there.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long survivors get to finish before they are listed.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(50);
const LOOK_INTERVAL: Duration = Duration::from_millis(3);
const RELIST_INTERVAL: Duration = Duration::from_millis(250);

/// The trees that have processes, by the pid of their first.
pub type Trees = Rc<RefCell<HashMap<TreeId, Rc<JobObject>>>>;

/// The service's end of its conversation with one reaper.
pub struct Reaper {
    orders: UnboundedSender<Order>,
    news: UnboundedReceiver<(News, Vec<File>)>,
    streams: Vec<File>,
}

impl Reaper {
    pub(super) fn start(setup: Arc<Setup>, trees: Trees) -> Self {
        let ((orders, their_orders), (their_news, news)) =
            (unbounded_channel(), unbounded_channel());
        spawn_local(Task { orders: their_orders, news: their_news, setup, trees }.run());
        Self { orders, news, streams: Vec::new() }
    }

    pub fn send(&mut self, order: &Order) {
        let _ = self.orders.send(order.clone());
    }

    /// Safe to cancel. An error means that the reaper is lost.
    pub async fn receive(&mut self) -> io::Result<News> {
        let (news, streams) = self.news.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?;
        self.streams = streams;
        Ok(news)
    }

    /// What came with [`News::Streams`].
    pub fn take_streams(&mut self) -> Vec<File> {
        std::mem::take(&mut self.streams)
    }
}

struct Task {
    orders: UnboundedReceiver<Order>,
    news: UnboundedSender<(News, Vec<File>)>,
    setup: Arc<Setup>,
    trees: Trees,
}

impl Task {
    async fn run(mut self) {
        while let Some(order) = self.orders.recv().await {
            // Any other order was for the last job, and crossed the news of its end.
            if let Order::Run(spec) = order {
                self.run_job(spec.into()).await;
            }
        }
    }

    async fn run_job(&mut self, spec: Arc<JobSpec>) {
        let (for_start, setup) = (Arc::clone(&spec), Arc::clone(&self.setup));
        // A virus scanner can hold up a start for seconds.
        let started = spawn_blocking(move || program::start(&for_start, &setup)).await;
        let lost = |_| {
            Err(Outcome::Lost { message: "Starting it failed halfway. It may have run.".into() })
        };
        let Started { main, job, streams, prepared } = match started.unwrap_or_else(lost) {
            Ok(started) => started,
            Err(outcome) => {
                return self.tell(News::Ended {
                    outcome,
                    exit_report: None,
                    cost: None,
                    left: Remains::Nothing,
                });
            }
        };
        // Holding the process keeps its pid from being given out again.
        let (main, job) = (Arc::new(main), Rc::new(job));
        let tree = main.pid.cast_signed();
        self.trees.borrow_mut().insert(tree, Rc::clone(&job));
        let _ = self.news.send((News::Streams { reaper: tree }, streams));

        let outcome = self.watch(&main, &job).await;
        let exit_report = prepared.exit_report(&spec, &outcome).map(Box::new);
        drop(prepared);
        let mut told = self.remains(&job, &spec);
        self.tell(News::Ended { outcome, exit_report, cost: Some(job.cost()), left: told.clone() });
        while told != Remains::Nothing {
            match timeout(RELIST_INTERVAL, self.orders.recv()).await {
                Ok(Some(Order::End(_))) => end(&job).await,
                Ok(None) => break,
                Ok(Some(_)) | Err(_) => {}
            }
            let left = self.remains(&job, &spec);
            if left != told {
                self.tell(News::Left(left.clone()));
                told = left;
            }
        }
        self.trees.borrow_mut().remove(&tree);
    }

    /// Waits for the command's exit, or for the order to end it. A command that has already exited wins.
    async fn watch(&mut self, main: &Arc<Process>, job: &JobObject) -> Outcome {
        let waited_for = Arc::clone(main);
        let mut exit = spawn_blocking(move || waited_for.wait());
        let cause = loop {
            tokio::select! {
                _ = &mut exit => break None,
                order = self.orders.recv() => match order {
                    Some(Order::End(cause)) => break Some(cause),
                    Some(Order::Interrupt) => _ = own_process::interrupt(main.pid),
                    Some(Order::Relist | Order::Fed(_) | Order::Run(_) | Order::Expect(_)) => {}
                    None => break Some(Cause::Stop),
                },
            }
        };
        let outcome = match (main.exit_code(), cause) {
            (Some(code), _) => Outcome::Exited { code },
            (None, Some(Cause::Timeout)) => Outcome::TimedOut { signal: None },
            (None, _) => Outcome::Stopped { signal: None },
        };
        match cause {
            Some(_) => end(job).await,
            None => wait_until_empty(job, SETTLE_TIMEOUT).await,
        }
        outcome
    }

    /// One entry for each process that has lost its parent, standing for all below it.
    fn remains(&self, job: &JobObject, spec: &JobSpec) -> Remains {
        // A process that starts another and leaves while it is being looked at would hide both from a single look.
        let Some(all) = (0..2).map(|_| job.processes()).find(|all| !all.is_empty()) else {
            return Remains::Nothing;
        };
        let log = runward_output::file_name(&spec.job_id, Stream::Stdout);
        let log = self.setup.profile.logs_inside().join(log).display().to_string();
        let is_orphan = |process: &&Process| {
            process.parent().is_none_or(|parent| all.iter().all(|other| other.pid != parent))
        };
        let listed = all.iter().filter(is_orphan).take(MAX_LISTED).map(|process| {
            let line = process.command_line().or_else(|| process.program()).unwrap_or_default();
            BackgroundProcess {
                pid: process.pid,
                label: label(&without_directory(&line), &spec.secrets),
                log: spec.secrets.mask(&log).into_owned(),
                ports: Vec::new(),
            }
        });
        Remains::Processes(listed.collect())
    }

    fn tell(&self, news: News) {
        let _ = self.news.send((news, Vec::new()));
    }
}

async fn end(job: &JobObject) {
    job.terminate();
    wait_until_empty(job, KILL_TIMEOUT).await;
}

async fn wait_until_empty(job: &JobObject, limit: Duration) {
    let emptied = async {
        while !job.processes().is_empty() {
            sleep(LOOK_INTERVAL).await;
        }
    };
    let _ = timeout(limit, emptied).await;
}

/// The program's whole path would crowd its arguments out of a label.
fn without_directory(line: &str) -> String {
    let (program, args) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
        None => line.split_at(line.find(' ').unwrap_or(line.len())),
    };
    [program.rsplit(['\\', '/']).next().unwrap_or(program), args].concat()
}
