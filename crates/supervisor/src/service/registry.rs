//! The jobs that this supervisor answers for, and what the server has yet to hear of them.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use runward_output::Secrets;
use runward_protocol::FailureKind;
use tokio::sync::{Notify, mpsc};

use super::job::Control;
use crate::channel::Channel;
use crate::ledger::Ledger;
use crate::orders::TreeId;
use crate::{Ending, Event, Hello, InputOutcome, JobReport, Outcome, Progress, Setup};

pub struct Registry {
    ledger: Ledger,
    jobs: HashMap<String, Entry>,
    /// However long the server is away or slow, this holds at most one item for each job.
    unsent: HashMap<String, Change>,
    replies: Vec<Event>,
    news: Rc<Notify>,
    has_lost_jobs: bool,
}

struct Entry {
    report: JobReport,
    controls: Option<mpsc::UnboundedSender<Control>>,
    /// Once it has started: its tree, and what to mask in the names of blocked hosts.
    running: Option<(TreeId, Secrets)>,
    /// The ledger has the job's last report, so it would outlive this process.
    recorded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Output,
    State,
}

impl Registry {
    /// Takes over the ledger. A job left open there lost its supervisor, and its result with it.
    pub fn open(setup: &Setup) -> io::Result<Self> {
        let (ledger, reports) = Ledger::open(&setup.profile.private_dir)?;
        let has_lost_jobs = reports.iter().any(|report| !report.closed);
        let jobs = reports.into_iter().map(|mut report| {
            if !report.closed {
                let extent = runward_output::measure(&setup.profile.log_dir, &report.job_id);
                report.progress = Progress {
                    totals: extent.totals,
                    stored_bytes: extent.stored_bytes,
                    ..Progress::default()
                };
                let message =
                    "Its supervisor ended before it did, so its result is lost. It may have run."
                        .into();
                report.ending.get_or_insert(Ending::untimed(Outcome::Lost { message }));
                (report.background, report.ports, report.closed) = (Vec::new(), Vec::new(), true);
            }
            (report.job_id.clone(), Entry { report, controls: None, running: None, recorded: true })
        });
        Ok(Self {
            ledger,
            jobs: jobs.collect(),
            unsent: HashMap::new(),
            replies: Vec::new(),
            news: Rc::default(),
            has_lost_jobs,
        })
    }

    /// Whether the last supervisor ended while a job had processes.
    pub fn has_lost_jobs(&self) -> bool {
        self.has_lost_jobs
    }

    /// Notified when there is something to flush.
    pub fn news(&self) -> Rc<Notify> {
        Rc::clone(&self.news)
    }

    pub fn greet(&mut self, server: &mut Channel, setup: &Setup) {
        self.unsent.clear();
        self.replies.clear();
        let jobs = self.jobs.values().map(|entry| entry.report.clone()).collect();
        let hello = Hello {
            jobs,
            new_ledger: std::mem::take(&mut self.ledger.is_new),
            level: setup.profile.level,
            workspace: setup.profile.workspace.clone(),
            setup: serde_json::to_value(setup).unwrap_or_default(),
            takes_amendments: true,
            starts_shells_ahead: cfg!(target_os = "linux"),
        };
        server.send(&hello, &[]);
    }

    pub fn flush(&mut self, server: &mut Channel) {
        if server.is_backed_up() {
            return;
        }
        self.replies.drain(..).for_each(|reply| server.send(&reply, &[]));
        for (job_id, change) in self.unsent.drain() {
            let Some(Entry { report, .. }) = self.jobs.get(&job_id) else { continue };
            match change {
                Change::Output => {
                    server.send(&Event::Output { job_id, progress: report.progress.clone() }, &[])
                }
                Change::State => server.send(&Event::Job(Box::new(report.clone())), &[]),
            }
        }
    }

    /// Records that a job is about to start. `None` means that it must not.
    pub fn admit(&mut self, job_id: &str) -> Option<mpsc::UnboundedReceiver<Control>> {
        if self.jobs.contains_key(job_id) {
            self.changed(job_id, Change::State);
            return None;
        }
        let report = JobReport { job_id: job_id.to_owned(), ..JobReport::default() };
        if let Err(error) = self.ledger.record(&report) {
            let message = format!("cannot record the job: {error}");
            self.refuse(job_id, Outcome::not_started(FailureKind::StorageUnavailable, message));
            return None;
        }
        let (controls, receiver) = mpsc::unbounded_channel();
        self.jobs.insert(
            job_id.to_owned(),
            Entry { report, controls: Some(controls), running: None, recorded: true },
        );
        Some(receiver)
    }

    /// Ends a new job without starting it. It needs no record: a job that the ledger lacks never ran.
    pub fn refuse(&mut self, job_id: &str, outcome: Outcome) {
        let report = JobReport {
            job_id: job_id.to_owned(),
            ending: Some(Ending::untimed(outcome)),
            closed: true,
            ..JobReport::default()
        };
        let entry = Entry { report, controls: None, running: None, recorded: true };
        self.jobs.entry(job_id.to_owned()).or_insert(entry);
        self.changed(job_id, Change::State);
    }

    pub fn control(&mut self, job_id: &str, control: Control) {
        let undelivered = match self.jobs.get(job_id).and_then(|entry| entry.controls.as_ref()) {
            Some(controls) => controls.send(control).err().map(|refused| refused.0),
            None => Some(control),
        };
        if let Some(Control::Input(input)) = undelivered {
            self.answer_input(input.request, InputOutcome::Closed);
        }
    }

    pub fn stop_all(&self) {
        for controls in self.jobs.values().filter_map(|entry| entry.controls.as_ref()) {
            let _ = controls.send(Control::Stop);
        }
    }

    pub fn answer_input(&mut self, request: u64, outcome: InputOutcome) {
        self.reply(Event::Input { request, outcome });
    }

    pub fn reply(&mut self, event: Event) {
        self.replies.push(event);
        self.news.notify_one();
    }

    pub fn set_tree(&mut self, job_id: &str, tree: TreeId, secrets: Secrets) {
        if let Some(entry) = self.jobs.get_mut(job_id) {
            entry.running = Some((tree, secrets));
        }
    }

    pub fn open_jobs(&self) -> impl Iterator<Item = &str> {
        self.jobs
            .iter()
            .filter(|(_, entry)| !entry.report.closed)
            .map(|(job_id, _)| job_id.as_str())
    }

    /// Whether exactly one job has processes.
    pub fn has_one_tree(&self) -> bool {
        let open =
            self.jobs.values().filter(|entry| !entry.report.closed && entry.running.is_some());
        open.take(2).count() == 1
    }

    /// Each job that has processes, and their trees.
    pub fn trees(&self) -> (Vec<String>, Vec<TreeId>) {
        let open = self.jobs.iter().filter(|(_, entry)| !entry.report.closed);
        open.filter_map(|(job_id, entry)| Some((job_id.clone(), entry.running.as_ref()?.0)))
            .collect()
    }

    pub fn job_of_tree(&self, tree: TreeId) -> Option<String> {
        let (jobs, trees) = self.trees();
        jobs.into_iter().zip(trees).find(|(_, its)| *its == tree).map(|(job_id, _)| job_id)
    }

    /// Changes what a running job was kept from. `change` gets a way to mask names, and says whether it did anything.
    pub fn note_blocked(
        &mut self,
        job_id: &str,
        change: impl FnOnce(&mut JobReport, &dyn Fn(String) -> String) -> bool,
    ) {
        let Some(Entry { report, running: Some((_, secrets)), .. }) = self.jobs.get_mut(job_id)
        else {
            return;
        };
        // A host's name is in lower case by now, whatever a secret in it was.
        let mask = |name: String| {
            let lower = name.to_lowercase();
            let leak = secrets
                .variables()
                .iter()
                .find(|(_, value)| lower.contains(&value.trim().to_lowercase()));
            leak.map_or(name, |(variable, _)| Secrets::marker(variable))
        };
        if !report.closed && change(report, &mask) {
            self.changed(job_id, Change::State);
        }
    }

    pub fn set_progress(&mut self, job_id: &str, progress: Progress) {
        if let Some(entry) = self.jobs.get_mut(job_id) {
            entry.report.progress = progress;
            self.changed(job_id, Change::Output);
        }
    }

    /// Changes a job's state. Its ending and its closing go to the ledger before anybody hears of them.
    pub fn update(&mut self, job_id: &str, change: impl FnOnce(&mut JobReport)) {
        let Some(entry) = self.jobs.get_mut(job_id) else { return };
        let had_ended = entry.report.ending.is_some();
        change(&mut entry.report);
        if !had_ended || entry.report.closed {
            entry.recorded = self.ledger.record(&entry.report).is_ok();
        }
        self.changed(job_id, Change::State);
    }

    fn changed(&mut self, job_id: &str, change: Change) {
        let unsent = self.unsent.entry(job_id.to_owned()).or_insert(change);
        *unsent = change.max(*unsent);
        self.news.notify_one();
    }

    pub fn forget(&mut self, job_id: &str) {
        if self.jobs.get(job_id).is_some_and(|entry| entry.report.closed) {
            self.jobs.remove(job_id);
        }
        if self.ledger.has_grown() {
            self.compact();
        }
    }

    pub fn can_leave(&self) -> bool {
        self.jobs.values().all(|entry| entry.report.closed && entry.recorded)
    }

    pub fn compact(&mut self) {
        // After a failure the old ledger is still whole.
        let _ = self.ledger.rewrite(self.jobs.values().map(|entry| &entry.report));
    }
}
