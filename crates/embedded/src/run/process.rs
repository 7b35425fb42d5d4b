//! Subshells, pipelines and jobs, each a forked process.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, waitpid};

use crate::shell::{Flow, Outcome, Shell};
use crate::stream::{self, Stream, memory_file};
use crate::syntax::{Access, Command, Descriptor, Item, Kind, Redirect, Source};
use crate::{Bytes, limits, reason};

const MAX_SUBSHELL_DEPTH: usize = 200;
const FIRST_SUBSTITUTION: i32 = 63;

#[derive(Default)]
pub struct Processes {
    /// How many forks this process is from the first.
    pub depth: usize,
    /// In the order of their start, with the status of those that have ended.
    pub jobs: Vec<(Pid, Option<i32>)>,
    pub last_job: Option<Pid>,
    /// `%1` onwards. A job gives up its number once it has been waited for.
    pub numbered_jobs: Vec<Option<Pid>>,
    /// Jobs of the shells above, which may be signalled but not waited for.
    pub inherited_jobs: Vec<Pid>,
    /// `<(…)` and `>(…)` of the running commands.
    pub substitutions: Vec<Substitution>,
    /// Those that may still be running after their command.
    stragglers: Vec<Pid>,
    /// Shared by the processes that one another's results depend on. Not empty once any of them was refused.
    refusal: OnceCell<File>,
}

pub struct Substitution {
    descriptor: i32,
    pid: Pid,
    is_read: bool,
}

impl Processes {
    pub fn announce_refusal(&self) -> Flow {
        if let Some(file) = self.refusal.get() {
            file.set_len(1).ok();
        }
        Flow::Refused
    }

    pub fn check_refusal(&self) -> Outcome<()> {
        let is_refused = self
            .refusal
            .get()
            .is_some_and(|file| file.metadata().is_ok_and(|found| found.len() > 0));
        if is_refused { Err(Flow::Refused) } else { Ok(()) }
    }

    pub fn forget_refusals(&mut self) {
        self.refusal.take();
    }
}

/// The only command of a list, if it is only `< file`.
fn lone_input(list: &[Item]) -> Option<&[Redirect]> {
    let [Item { first, rest, background: false }] = list else { return None };
    let [Command { kind: Kind::Simple { assignments, arguments }, redirects, .. }] =
        &first.commands[..]
    else {
        return None;
    };
    let reads = matches!(
        &redirects[..],
        [Redirect { descriptor: Descriptor::Number(0), source: Source::File(Access::Read, _) }]
    );
    (reads && rest.is_empty() && assignments.is_empty() && arguments.is_empty())
        .then_some(redirects)
}

impl Shell {
    pub fn obtain<T>(&self, result: io::Result<T>) -> Outcome<T> {
        result.map_err(|error| {
            self.refuse(format_args!("more processes or open files ({})", reason(&error)))
        })
    }

    /// `child` runs in the new process. The parent drops it, and so closes whatever it owns.
    pub fn fork(&mut self, child: impl FnOnce(&mut Self) -> Outcome) -> Outcome<Pid> {
        if self.processes.depth >= MAX_SUBSHELL_DEPTH {
            return Err(
                self.refuse(format_args!("recursion deeper than {MAX_SUBSHELL_DEPTH} subshells"))
            );
        }
        if self.processes.refusal.get().is_none() {
            self.processes.refusal = self.obtain(memory_file())?.into();
        }
        if let fork::Fork::Parent(pid) = self.obtain(fork::fork())? {
            return self.obtain(Pid::from_raw(pid).ok_or(Errno::SRCH.into()));
        }
        if self.processes.depth == 0 {
            limits::limit_this_process(self.memory_bytes);
        }
        let processes = &mut self.processes;
        processes.depth += 1;
        processes.inherited_jobs.extend(
            processes.jobs.drain(..).filter(|(_, ended)| ended.is_none()).map(|(pid, _)| pid),
        );
        processes.stragglers.clear();
        self.saved_descriptors.clear();
        self.reset_traps();
        let code = catch_unwind(AssertUnwindSafe(|| {
            let outcome = child(self);
            self.finish(outcome)
        }));
        std::process::exit(
            code.unwrap_or_else(|_| {
                self.finish(Err(self.refuse("this input (an internal error)")))
            }),
        )
    }

    /// The status of a child, if it has ended or `blocks`.
    pub fn reap(&self, pid: Pid, blocks: bool) -> Option<i32> {
        let options = if blocks { WaitOptions::empty() } else { WaitOptions::NOHANG };
        let Ok(ended) = retry_on_intr(|| waitpid(Some(pid), options)) else { return Some(127) };
        let (_, status) = ended?;
        match status.terminating_signal().and_then(Signal::from_named_raw) {
            Some(Signal::ABORT) => self.notes.out_of_memory(self.memory_bytes),
            Some(Signal::SEGV) => drop(self.refuse("recursion this deep")),
            _ => {
                return status
                    .exit_status()
                    .or(status.terminating_signal().map(|signal| 128 + signal));
            }
        }
        self.processes.announce_refusal();
        Some(137)
    }

    pub fn wait(&self, pid: Pid) -> Outcome {
        let status = self.reap(pid, true).unwrap_or(127);
        self.processes.check_refusal().map(|()| status)
    }

    pub fn in_subshell(&mut self, child: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let pid = self.fork(child)?;
        self.wait(pid)
    }

    pub(super) fn run_stages(&mut self, commands: &[Command]) -> Outcome<Vec<i32>> {
        let (mut input, mut pids) = (None, Vec::new());
        for (index, command) in commands.iter().enumerate() {
            let ends = (index + 1 < commands.len()).then(stream::pipe).transpose();
            let (mut next_input, output) = self.obtain(ends)?.unzip();
            let replaced = [(0, input.take()), (1, output)];
            pids.push(self.fork(|shell| {
                next_input = None;
                shell
                    .descriptors
                    .extend(replaced.into_iter().filter_map(|(number, end)| Some((number, end?))));
                shell.run_command(command, true)
            })?);
            input = next_input;
        }
        let statuses: Vec<_> = pids.into_iter().map(|pid| self.wait(pid)).collect();
        statuses.into_iter().collect()
    }

    pub(super) fn start_job(&mut self, item: &Item) -> Outcome {
        let has_own_input = !self.saved_descriptors.is_empty() || self.processes.depth > 0;
        let pid = self.fork(|shell| {
            shell.processes.forget_refusals();
            shell.descriptors.extend((!has_own_input).then_some((0, Stream::Null)));
            shell.run_last_item(item)
        })?;
        self.collect_jobs();
        self.processes.jobs.push((pid, None));
        self.processes.last_job = Some(pid);
        while self.processes.numbered_jobs.pop_if(|job| job.is_none()).is_some() {}
        self.processes.numbered_jobs.push(Some(pid));
        Ok(0)
    }

    pub fn collect_jobs(&mut self) {
        let mut jobs = std::mem::take(&mut self.processes.jobs);
        for (pid, status) in &mut jobs {
            *status = status.or_else(|| self.reap(*pid, false));
        }
        self.processes.jobs = jobs;
    }

    /// Forks with a pipe as the child's `descriptor` 0 or 1, and returns the other end.
    pub fn fork_piped(
        &mut self,
        descriptor: i32,
        child: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome<(Pid, Stream)> {
        let (reader, writer) = self.obtain(stream::pipe())?;
        let (ours, theirs) = if descriptor == 1 { (reader, writer) } else { (writer, reader) };
        let mut ours = Some(ours);
        let pid = self.fork(|shell| {
            ours = None;
            shell.descriptors.insert(descriptor, theirs);
            child(shell)
        })?;
        Ok((pid, ours.unwrap_or(Stream::Closed)))
    }

    /// `$(…)`
    pub fn substitute(&mut self, list: &[Item]) -> Outcome<Bytes> {
        let (pid, mut output) = self.fork_piped(1, |shell| {
            if !shell.option("inherit_errexit") {
                shell.script.options.remove("errexit");
            }
            let Some(redirects) = lone_input(list) else { return shell.run_last(list) };
            let copy = |shell: &mut Self| {
                Ok(io::copy(&mut shell.stream(0), &mut shell.stream(1)).is_err().into())
            };
            Ok(shell.redirected(redirects, true, copy)?.unwrap_or(1))
        })?;
        let mut text = Vec::new();
        if output.read_to_end(&mut text).is_err() {
            return Err(self.run_out_of_memory());
        }
        self.script.status = self.wait(pid)?;
        self.script.substitution_status = Some(self.script.status);
        if text.contains(&0) {
            self.complain("warning: command substitution: ignored null byte in input");
            text.retain(|byte| *byte != 0);
        }
        text.truncate(text.iter().rposition(|byte| *byte != b'\n').map_or(0, |last| last + 1));
        Ok(text)
    }

    /// `<(…)` and `>(…)`
    pub fn substitute_process(&mut self, list: &[Item], is_read: bool) -> Outcome<Bytes> {
        let (pid, end) = self.fork_piped(is_read.into(), |shell| {
            for other in shell.processes.substitutions.drain(..).filter(|other| !other.is_read) {
                shell.descriptors.remove(&other.descriptor);
            }
            shell.run_last(list)
        })?;
        let mut numbers = (10..=FIRST_SUBSTITUTION).rev().chain(FIRST_SUBSTITUTION..);
        let descriptor =
            numbers.find(|number| !self.descriptors.contains_key(number)).unwrap_or_default();
        self.descriptors.insert(descriptor, end);
        self.processes.substitutions.push(Substitution { descriptor, pid, is_read });
        Ok(format!("/dev/fd/{descriptor}").into())
    }

    /// Closes those after the first `kept`. As in bash, they are not waited for.
    pub(super) fn end_substitutions(&mut self, kept: usize) -> Outcome<()> {
        if self.processes.substitutions.len() <= kept {
            return Ok(());
        }
        let mut stragglers = std::mem::take(&mut self.processes.stragglers);
        for ended in self.processes.substitutions.split_off(kept) {
            self.descriptors.remove(&ended.descriptor);
            stragglers.push(ended.pid);
        }
        stragglers.retain(|pid| self.reap(*pid, false).is_none());
        self.processes.stragglers = stragglers;
        self.processes.check_refusal()
    }

    /// Gives `>(…)` a moment to write what it was sent, which would otherwise arrive after the reply.
    pub fn drain_substitutions(&mut self) {
        if self.processes.stragglers.is_empty() {
            return;
        }
        self.descriptors = BTreeMap::new();
        let deadline = Instant::now() + Duration::from_secs(1);
        for pid in std::mem::take(&mut self.processes.stragglers) {
            self.reap_by(pid, deadline);
        }
    }

    pub fn reap_by(&self, pid: Pid, deadline: Instant) -> Option<i32> {
        let mut pause = Duration::from_micros(100);
        loop {
            if let Some(status) = self.reap(pid, false) {
                return Some(status);
            }
            std::thread::sleep(pause.min(deadline.checked_duration_since(Instant::now())?));
            pause = (pause * 2).min(Duration::from_millis(10));
        }
    }

    /// Runs a command for `xargs` or `find`.
    pub fn spawn(&mut self, words: &[Bytes], input: Stream, output: &mut dyn Write) -> Outcome {
        let (pid, mut printed) = self.fork_piped(1, |shell| {
            shell.descriptors.insert(0, input);
            shell.run_program(words, true)
        })?;
        io::copy(&mut printed, output).ok();
        drop(printed);
        self.wait(pid)
    }
}
