//! Owns one job's process tree at a time.
//!
//! On Linux a reaper is a subreaper, so whatever a command starts stays below it, however it detaches. On macOS its
//! tree is its session and all below that. It takes its next job only once the tree is empty, which keeps a fork off
//! the path of every command.
#![allow(unsafe_code)]

mod input_wait;
mod program;
mod report;
mod spawn;
mod stdio;
mod survivors;
mod trap_shell;
mod waiting_shell;
mod worker;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use runward_protocol::{BackgroundEnd, SandboxLevel};
use runward_sandbox::Guards;
use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, setrlimit};

use self::input_wait::InputWait;
use self::program::{Prepared, with_own_shell};
use self::stdio::{ControllingTerminal, Stdio};
use self::survivors::Survivors;
use self::waiting_shell::{Recipe, WaitingShell};
pub use self::worker::RUNTIME;
use super::os::{self, ChildEvents, Descendants};
use super::socket;
use super::tree::{self, SWEEP_INTERVAL};
use crate::channel::Inbox;
use crate::orders::{Cause, News, Order, Remains};
use crate::program::spawn_failed;
use crate::{Cost, JobSpec, Outcome, SPARE_SHELL_LIFETIME, Setup, Stdin};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// After this long, a process that SIGKILL has not ended is reported as still there.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long survivors get to reach their programs, or to finish, before they are listed.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(50);
const SETTLE_INTERVAL: Duration = Duration::from_millis(3);
/// A command that ends sooner is never searched for listening ports.
const FIRST_PORT_LOOK: Duration = Duration::from_secs(1);
/// Where orphans are not our children, nothing announces their end either.
const ORPHAN_INTERVAL: Duration = Duration::from_millis(500);

struct Reaper<'a> {
    socket: BorrowedFd<'a>,
    inbox: Inbox,
    children: ChildEvents,
    setup: &'a Setup,
    guards: &'a mut Guards,
    /// That of the last job if the next may well have the same, and when that job ended.
    last_recipe: Option<(Recipe, Instant)>,
    spare_shell: Option<(WaitingShell, Instant)>,
}

/// A command and all that it started.
struct Tree {
    main: Pid,
    status: Option<ExitStatus>,
    /// Of the processes that have ended. The memory is that of the largest.
    cost: Cost,
    empty: bool,
    was_interrupted: bool,
    is_being_ended: bool,
    /// Of a process that outlived the command, until the service has been told.
    background_failure: Option<BackgroundEnd>,
    descendants: Descendants,
    input_wait: Option<InputWait>,
    terminal: Option<ControllingTerminal>,
}

/// Returns when the service has let go of `socket`.
///
/// # Safety
///
/// It forks, so the process must have only one thread, and no signal handler.
pub unsafe fn run(socket: BorrowedFd<'_>, setup: &Setup, guards: &mut Guards) {
    os::name_process(c"runward-reaper");
    os::resume_when_orphaned();
    let _ = rustix::process::setsid();
    os::adopt_orphans().expect("every supported kernel has subreapers");
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: setup.descriptor_limit, ..getrlimit(Resource::Nofile) },
    );
    if setup.profile.level == SandboxLevel::Full {
        // In a user namespace this counts only the session's own threads. It does nothing for root.
        let threads = Some(setup.limits.threads());
        let _ = setrlimit(Resource::Nproc, Rlimit { current: threads, maximum: threads });
    }
    let Ok(children) = ChildEvents::new() else { return };
    let inbox = Inbox::default();
    let mut reaper =
        Reaper { socket, inbox, children, setup, guards, last_recipe: None, spare_shell: None };
    while let Ok(spec) = reaper.next_job() {
        if reaper.run_job(&spec).is_err() {
            // Init may be gone too, and then nobody else knows of the tree.
            tree::kill_descendants();
            // Any status but 0 makes init kill what is left of the tree.
            std::process::exit(1);
        }
        if spec.stdin == Stdin::Terminal && !os::CHANGES_TERMINALS {
            // The service finds this reaper gone, and asks for another.
            return;
        }
    }
}

impl Reaper<'_> {
    fn next_job(&mut self) -> io::Result<Box<JobSpec>> {
        loop {
            while let Some((order, _)) = self.inbox.take()? {
                match order {
                    Order::Run(spec) => return Ok(with_own_shell(spec, self.setup)),
                    Order::Expect(spec) => {
                        self.start_ahead(Recipe::to_start_ahead(&with_own_shell(spec, self.setup)))
                    }
                    // It was for the last job, and crossed the news of its end.
                    _ => {}
                }
            }
            self.spare_shell.take_if(|(_, expiry)| *expiry <= Instant::now());
            let left = self
                .spare_shell
                .as_ref()
                .map(|(_, expiry)| expiry.saturating_duration_since(Instant::now()));
            if self.children.wait([Some(self.socket), None], left)[0] {
                self.inbox.fill(self.socket)?;
            }
        }
    }

    fn run_job(&mut self, spec: &JobSpec) -> io::Result<()> {
        let recipe = Recipe::of(spec);
        match self.start(spec, recipe.as_ref())? {
            Ok((main, stdio, prepared)) => self.attend(spec, main, stdio, prepared)?,
            Err(outcome) => {
                return self.tell(&News::Ended {
                    outcome,
                    exit_report: None,
                    cost: None,
                    left: Remains::Nothing,
                });
            }
        }
        let this = Recipe::to_start_ahead(spec).map(|recipe| (recipe, Instant::now()));
        let last = std::mem::replace(&mut self.last_recipe, this);
        // At a slower pace, each shell would expire unused.
        let is_recurring = |(last, ended): &(Recipe, Instant)| {
            self.last_recipe.as_ref().is_some_and(|(this, _)| this == last)
                && ended.elapsed() < SPARE_SHELL_LIFETIME
        };
        self.start_ahead(last.filter(is_recurring).map(|(recipe, _)| recipe));
        Ok(())
    }

    fn start_ahead(&mut self, recipe: Option<Recipe>) {
        if let Some(recipe) = recipe {
            // SAFETY: a `Reaper` exists only inside `run`, which has the same contract.
            let shell = unsafe { WaitingShell::start(recipe) };
            self.spare_shell = shell.map(|shell| (shell, Instant::now() + SPARE_SHELL_LIFETIME));
        }
    }

    /// The inner error says why nothing ran.
    fn start(
        &mut self,
        spec: &JobSpec,
        recipe: Option<&Recipe>,
    ) -> io::Result<Result<(Pid, Stdio, Prepared), Outcome>> {
        // A job that lifts a lock moves to a mount namespace of its own.
        let spare = self.spare_shell.take().map(|(shell, _)| shell);
        let spare =
            spare.filter(|it| Some(&it.recipe) == recipe && spec.access.unlocked.is_nothing());
        if let Err(outcome) = self.set_guards(spec) {
            return Ok(Err(outcome));
        }
        // SAFETY: a `Reaper` exists only inside `run`, which has the same contract.
        let fresh = || unsafe { WaitingShell::start(recipe?.clone()) }?.ready();
        if let Some(mut shell) = spare.and_then(WaitingShell::ready).or_else(fresh) {
            self.hand_over(&mut shell.stdio)?;
            return Ok(match shell.run(spec) {
                Ok((main, stdio, report)) => Ok((main, stdio, Prepared::of_waiting_shell(report))),
                Err(error) => {
                    Err(spawn_failed(format!("the shell did not take its line: {error}")))
                }
            });
        }
        let cannot_open =
            |error| spawn_failed(format!("cannot open the command's streams: {error}"));
        let ready = Prepared::new(spec, self.setup)
            .and_then(|it| Ok((it, Stdio::open(spec.stdin).map_err(cannot_open)?)));
        let (prepared, mut stdio) = match ready {
            Ok(ready) => ready,
            Err(outcome) => return Ok(Err(outcome)),
        };
        self.hand_over(&mut stdio)?;
        // SAFETY: likewise.
        Ok(unsafe { prepared.spawn(spec, &stdio) }.map(|main| (main, stdio, prepared)))
    }

    /// Gives the service its ends of the streams. Nothing of the job may run before this.
    fn hand_over(&self, stdio: &mut Stdio) -> io::Result<()> {
        let far_ends = std::mem::take(&mut stdio.far_ends);
        let news = News::Streams { reaper: getpid().as_raw_pid() };
        socket::send(self.socket, &news, &far_ends.iter().map(AsFd::as_fd).collect::<Vec<_>>())
    }

    /// Returns when the job's tree is empty.
    fn attend(
        &mut self,
        spec: &JobSpec,
        main: Pid,
        stdio: Stdio,
        prepared: Prepared,
    ) -> io::Result<()> {
        let survivors = Survivors::new(spec, &stdio, &self.setup.profile.logs_inside());
        let mut tree = Tree {
            main,
            status: None,
            cost: Cost::default(),
            empty: false,
            was_interrupted: false,
            is_being_ended: false,
            background_failure: None,
            descendants: Descendants::new(main),
            input_wait: InputWait::new(spec.stdin, &stdio),
            terminal: stdio.release(),
        };

        let outcome = match self.watch(&mut tree)? {
            Some(cause) => {
                self.end(&mut tree, cause);
                let signal = tree.status.and_then(|status| status.signal());
                match cause {
                    Cause::Timeout => Outcome::TimedOut { signal },
                    Cause::Stop | Cause::Limit => Outcome::Stopped { signal },
                }
            }
            None => {
                self.settle(&mut tree);
                // An interrupt, sent or typed, goes to the whole group, so it ends a shell that waits too.
                let reached_the_shell = |signal| {
                    signal == libc::SIGINT
                        && (tree.was_interrupted || spec.stdin == Stdin::Terminal)
                };
                match tree.status.map(|status| (status.code(), status.signal())) {
                    Some((Some(code), _)) => Outcome::Exited { code },
                    // bash says this of a program that it waited for, and whether it waits depends on the spelling.
                    Some((_, Some(signal)))
                        if !reached_the_shell(signal) && prepared.shell_was_replaced() =>
                    {
                        Outcome::Exited { code: 128 + signal }
                    }
                    Some((_, Some(signal))) => Outcome::Signalled { signal },
                    _ => unreachable!("the watch ended because the command did"),
                }
            }
        };
        let exit_report =
            prepared.exit_report(spec, matches!(outcome, Outcome::Exited { .. })).map(Box::new);
        drop(prepared);
        let left = tree.remains(&survivors);
        let _ = self.guards.enforce();
        self.tell_of_failure(&mut tree)?;
        self.tell(&News::Ended {
            outcome,
            exit_report,
            cost: Some(tree.cost),
            left: left.clone(),
        })?;
        self.watch_survivors(&mut tree, &survivors, left)
    }

    /// Keeps the list of background processes up to date until none is left.
    fn watch_survivors(
        &mut self,
        tree: &mut Tree,
        survivors: &Survivors<'_>,
        mut told: Remains,
    ) -> io::Result<()> {
        let started = Instant::now();
        while !tree.empty {
            let next_look = until_next_look(started.elapsed());
            let timeout =
                if os::ADOPTS_ORPHANS { next_look } else { next_look.min(ORPHAN_INTERVAL) };
            if let Some(cause) = self.next_order(tree, timeout)? {
                self.end(tree, cause);
            } else if tree.is_unchanged() {
                continue;
            }
            let _ = self.guards.enforce();
            let left = tree.remains(survivors);
            if self.tell_of_failure(tree)? || left != told {
                self.tell(&News::Left(left.clone()))?;
                told = left;
            }
        }
        Ok(())
    }

    fn set_guards(&mut self, spec: &JobSpec) -> Result<(), Outcome> {
        self.guards
            .enforce()
            .map_err(|error| spawn_failed(format!("cannot renew the sandbox's guards: {error}")))?;
        if !spec.access.unlocked.is_nothing() {
            let lifted = self.guards.unlock(spec.access.unlocked);
            lifted.map_err(|error| {
                spawn_failed(format!("cannot unlock the guarded files: {error}"))
            })?;
        }
        Ok(())
    }

    fn tell(&self, news: &News) -> io::Result<()> {
        socket::send(self.socket, news, &[])
    }

    /// Says whether there was one.
    fn tell_of_failure(&self, tree: &mut Tree) -> io::Result<bool> {
        let Some(end) = tree.background_failure.take() else { return Ok(false) };
        self.tell(&News::BackgroundFailed(end)).map(|()| true)
    }

    /// Waits for the command's exit, or for the order to end it. A command that has already exited wins.
    fn watch(&mut self, tree: &mut Tree) -> io::Result<Option<Cause>> {
        let started = Instant::now();
        let (mut ports, mut port_look) = (Vec::new(), started + FIRST_PORT_LOOK);
        while tree.status.is_none() {
            if Instant::now() >= port_look {
                let processes = tree.descendants.snapshot().take_descendants(getpid());
                let before = std::mem::replace(&mut ports, survivors::listening_ports(&processes));
                if before != ports {
                    self.tell(&News::Listening(ports.clone()))?;
                }
                port_look = Instant::now() + until_next_look(started.elapsed());
            }
            if let Some(news) =
                tree.input_wait.as_mut().and_then(|it| it.look(&mut tree.descendants))
            {
                self.tell(&news)?;
            }
            let input_look = tree.input_wait.as_ref().map(InputWait::time_to_next_look);
            let until_port_look = port_look.saturating_duration_since(Instant::now());
            let timeout = input_look.unwrap_or(Duration::MAX).min(until_port_look);
            if let Some(cause) = self.next_order(tree, timeout)? {
                return Ok(Some(cause));
            }
        }
        Ok(None)
    }

    /// Carries out the orders that have arrived, up to one to end the tree. Without one, waits once and reaps.
    fn next_order(&mut self, tree: &mut Tree, timeout: Duration) -> io::Result<Option<Cause>> {
        while let Some((order, _)) = self.inbox.take()? {
            match order {
                Order::End(cause) => return Ok(Some(cause)),
                Order::Interrupt if tree.status.is_none() => {
                    tree.was_interrupted = true;
                    let foreground =
                        tree.terminal.as_ref().and_then(ControllingTerminal::foreground_group);
                    let _ = rustix::process::kill_process_group(
                        foreground.unwrap_or(tree.main),
                        Signal::INT,
                    );
                }
                Order::Relist => return Ok(None),
                Order::Fed(count) => {
                    tree.input_wait.iter_mut().for_each(|wait| wait.note_input(count));
                    return Ok(None);
                }
                Order::Interrupt | Order::Run(_) | Order::Expect(_) => {}
            }
        }
        if self.children.wait([Some(self.socket), None], Some(timeout))[0] {
            self.inbox.fill(self.socket)?;
        }
        tree.reap();
        Ok(None)
    }

    /// Asks every process to end, and then makes it.
    fn end(&self, tree: &mut Tree, cause: Cause) {
        tree.is_being_ended = true;
        if !matches!(cause, Cause::Limit) {
            for process in tree.descendants.snapshot().take_descendants(getpid()) {
                os::signal(&process, &[Signal::TERM, Signal::CONT]);
            }
            let interval = if os::ADOPTS_ORPHANS { GRACE } else { SWEEP_INTERVAL };
            self.wait_until_empty(tree, GRACE, interval, |_| false);
        }
        self.wait_until_empty(tree, KILL_TIMEOUT, SWEEP_INTERVAL, |_| {
            // This looks at every process, so that none can be overlooked.
            tree::signal_descendants(&[Signal::KILL]);
            false
        });
    }

    fn settle(&self, tree: &mut Tree) {
        let mut before = Vec::new();
        self.wait_until_empty(tree, SETTLE_TIMEOUT, SETTLE_INTERVAL, |tree| {
            let now = tree.descendants.snapshot().take_descendants(getpid());
            let settled = now == before && survivors::have_reached_their_programs(&now);
            before = now;
            settled
        });
    }

    /// Calls `enough` at least once in each `interval`, and stops early when it says so.
    fn wait_until_empty(
        &self,
        tree: &mut Tree,
        timeout: Duration,
        interval: Duration,
        mut enough: impl FnMut(&mut Tree) -> bool,
    ) {
        let give_up = Instant::now() + timeout;
        while !tree.empty && !enough(tree) {
            let Some(left) = give_up.checked_duration_since(Instant::now()) else { return };
            self.children.wait([None; 2], Some(left.min(interval)));
            tree.reap();
        }
    }
}

impl Tree {
    /// A process that has not run cannot have forked, ended, started a program or opened a port.
    fn is_unchanged(&self) -> bool {
        !self.empty && self.background_failure.is_none() && self.descendants.have_rested()
    }

    fn remains(&mut self, survivors: &Survivors<'_>) -> Remains {
        if self.empty {
            return Remains::Nothing;
        }
        Remains::Processes(survivors.list(self.descendants.snapshot()))
    }

    fn reap(&mut self) {
        loop {
            match super::sys::reap_child() {
                Ok(Some((pid, status, Cost { cpu, peak_memory_bytes }))) => {
                    if self.status.is_some() && !self.is_being_ended {
                        self.background_failure = failure(status).or(self.background_failure);
                    }
                    self.status = self.status.or((pid == self.main).then_some(status));
                    self.cost.cpu += cpu;
                    self.cost.peak_memory_bytes =
                        self.cost.peak_memory_bytes.max(peak_memory_bytes);
                }
                Ok(None) => return,
                Err(_) => return self.empty = !tree::has_orphans(),
            }
        }
    }
}

/// Nothing announces that a process has started another program or opened a port, as a new one often soon does. A
/// server may take any time to listen, so the looks never end, but they grow rare as a job ages.
fn until_next_look(age: Duration) -> Duration {
    (age / 2).clamp(Duration::from_millis(50), Duration::from_secs(60))
}

fn failure(status: ExitStatus) -> Option<BackgroundEnd> {
    match (status.code(), status.signal()) {
        // SIGPIPE is how the first command of a pipeline often ends.
        (Some(0), _) | (_, Some(libc::SIGPIPE)) => None,
        (code, signal) => code.map(BackgroundEnd::ExitCode).or(signal.map(BackgroundEnd::Signal)),
    }
}
