//! Subshells, pipelines and jobs, each a child process.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::exit::{FAILED_EXPANSION_IN_STAGE, WayOut};
use super::last::Role;
use crate::flow::{Flow, Outcome};
use crate::platform::{self, Ending, Pid};
use crate::processes::{Processes, Substitution};
use crate::shell::Shell;
use crate::stream::Stream;
use crate::syntax::{Access, Command, Descriptor, Item, Kind, List, Redirect, Source};
use crate::{Bytes, reason};

const MAX_SUBSHELL_DEPTH: usize = 200;
const FIRST_SUBSTITUTION: i32 = 63;

/// What a child does.
pub trait Work: FnOnce(&mut Shell) -> Outcome + Send + 'static {}

impl<T: FnOnce(&mut Shell) -> Outcome + Send + 'static> Work for T {}

/// The only command of a list, if it is only `< file`.
pub fn lone_input(list: &[Item]) -> Option<&[Redirect]> {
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

    /// `child` runs in the new process, which does not get `withheld`. The parent keeps nothing that `child` owns.
    pub fn fork(&mut self, withheld: &mut Option<Stream>, child: impl Work) -> Outcome<Pid> {
        self.refuse_if(
            self.processes.depth >= MAX_SUBSHELL_DEPTH,
            format_args!("recursion deeper than {MAX_SUBSHELL_DEPTH} subshells"),
        )?;
        // The child can list the jobs, but cannot learn which have ended.
        self.collect_jobs();
        let shared = self.processes.share_refusals();
        self.obtain(shared)?;
        let started = platform::start(self, withheld, |shell| shell.run_as_child(child));
        self.obtain(started)
    }

    fn run_as_child(&mut self, child: impl Work) -> i32 {
        let processes = &mut self.processes;
        processes.depth += 1;
        processes.inherited_jobs.extend(
            processes.jobs.drain(..).filter(|(_, ended)| ended.is_none()).map(|(pid, _)| pid),
        );
        processes.stragglers.clear();
        processes.ended_substitutions.clear();
        self.saved_descriptors.clear();
        self.script.is_subshell = true;
        (self.script.way_out.redirected_calls, self.script.way_out.cause) = (0, None);
        self.reset_traps();
        self.run_to_end(child)
    }

    /// The status of a child, if it has ended or `blocks`.
    pub fn reap(&self, pid: Pid, blocks: bool) -> Option<i32> {
        match platform::reap(pid, blocks)? {
            Ending::Status(status) => return Some(status),
            Ending::OutOfMemory => self.notes.out_of_memory(self.memory_bytes),
            Ending::OutOfStack => drop(self.refuse("recursion this deep")),
        }
        self.processes.announce_refusal();
        Some(137)
    }

    pub fn wait(&mut self, pid: Pid) -> Outcome {
        let status = self.reap(pid, true).unwrap_or(127);
        self.processes.check_refusal()?;
        self.check_directory(false).map(|()| status)
    }

    pub fn in_subshell(&mut self, child: impl Work) -> Outcome {
        let pid = self.fork(&mut None, child)?;
        self.wait(pid)
    }

    pub(super) fn run_stages(&mut self, commands: &Arc<[Command]>) -> Outcome<Vec<i32>> {
        self.refuse_if(
            self.script.traps.catches_errors()
                && commands.last().is_some_and(|last| matches!(last.kind, Kind::Subshell(_))),
            "an `ERR` trap and a pipeline that ends in `( … )`",
        )?;
        let (mut input, mut pids) = (None, Vec::new());
        for index in 0..commands.len() {
            let ends = (index + 1 < commands.len()).then(platform::pipe).transpose();
            let (mut next_input, output) = self.obtain(ends)?.unzip();
            let is_subshell = self.script.is_subshell;
            let (replaced, commands) = ([(0, input.take()), (1, output)], commands.clone());
            pids.push(self.fork(&mut next_input, move |shell| {
                shell
                    .descriptors
                    .extend(replaced.into_iter().filter_map(|(number, end)| Some((number, end?))));
                shell.script.subshell_level = None;
                let is_simple = matches!(commands[index].kind, Kind::Simple { .. });
                // While a stage's words are expanded, an error ends it as it would end its parent.
                shell.script.is_subshell = is_subshell || !is_simple;
                shell.script.loops *= usize::from(is_simple);
                let mut outcome = shell.run_command(&commands[index], Role::Stage);
                if let (Ok(status @ 1..), Kind::Arithmetic(_) | Kind::Condition(_)) =
                    (outcome, &commands[index].kind)
                {
                    outcome = shell.judge_failure(status, true, false);
                }
                // Bash then runs the trap in the stage too.
                let is_odd = is_simple
                    && matches!(outcome, Err(Flow::Abandon | Flow::AbandonAll))
                    && shell.script.traps.parent_catches_exit();
                shell.refuse_if(is_odd, FAILED_EXPANSION_IN_STAGE).and(outcome)
            })?);
            input = next_input;
        }
        let last_simple =
            commands.iter().rfind(|command| matches!(command.kind, Kind::Simple { .. }));
        self.script.line = last_simple.map_or(self.script.line, |command| command.line);
        let statuses: Vec<_> = pids.into_iter().map(|pid| self.wait(pid)).collect();
        statuses.into_iter().collect()
    }

    pub(super) fn start_job(&mut self, item: &Item) -> Outcome {
        self.refuse_if(
            item.first.negated && item.rest.is_empty(),
            "`!` before a command that ends with `&`",
        )?;
        let has_own_input = !self.saved_descriptors.is_empty() || self.script.is_subshell;
        let (is_pipeline, item) =
            (item.first.commands.len() > 1 && item.rest.is_empty(), item.clone());
        let pid = self.fork(&mut None, move |shell| {
            is_pipeline.then(|| platform::lead_group(platform::own_pid()));
            shell.descriptors.extend((!has_own_input).then_some((0, Stream::Null)));
            (shell.script.subshell_level, shell.script.loops) = (None, 0);
            shell.run_job(&item)
        })?;
        is_pipeline.then(|| platform::lead_group(pid));
        self.processes.jobs.push((pid, None));
        self.processes.last_job = Some(pid);
        while self.processes.numbered_jobs.pop_if(|job| job.is_none()).is_some() {}
        self.processes.numbered_jobs.push(Some(pid));
        Ok(0)
    }

    /// `None` while it runs. One that was disowned counts as ended.
    pub fn job_status(&mut self, pid: Pid, blocks: bool) -> Option<i32> {
        let index = self.processes.jobs.iter().position(|(job, _)| *job == pid);
        index.map_or(Some(127), |index| self.collect_job(index, blocks))
    }

    pub fn collect_jobs(&mut self) {
        for index in 0..self.processes.jobs.len() {
            self.collect_job(index, false);
        }
    }

    fn collect_job(&mut self, index: usize, blocks: bool) -> Option<i32> {
        let (pid, status) = self.processes.jobs[index];
        self.processes.jobs[index].1 = status.or_else(|| self.reap(pid, blocks));
        self.processes.jobs[index].1
    }

    /// Forks with a pipe as the child's `descriptor` 0 or 1, and returns the other end.
    pub fn fork_piped(&mut self, descriptor: i32, child: impl Work) -> Outcome<(Pid, Stream)> {
        let (reader, writer) = self.obtain(platform::pipe())?;
        let (ours, theirs) = if descriptor == 1 { (reader, writer) } else { (writer, reader) };
        let mut ours = Some(ours);
        let pid = self.fork(&mut ours, move |shell| {
            shell.descriptors.insert(descriptor, theirs);
            child(shell)
        })?;
        Ok((pid, ours.unwrap_or(Stream::Closed)))
    }

    fn run_substituted(&mut self, list: &[Item]) -> Outcome {
        self.script.substituted_at = Some((self.script.frames.len(), self.script.line));
        let Some(redirects) = lone_input(list) else {
            return self.run_subshell(list, WayOut { strings: 1, ..WayOut::default() });
        };
        let copy = |shell: &mut Self| {
            Ok(io::copy(&mut shell.stream(0), &mut shell.stream(1)).is_err().into())
        };
        Ok(self.redirected(redirects, true, copy)?.unwrap_or(1))
    }

    /// `$(…)`
    pub fn substitute(&mut self, list: &Arc<List>) -> Outcome<Bytes> {
        let (only_reads, list) = (lone_input(list).is_some(), list.clone());
        let (pid, mut output) = self.fork_piped(1, move |shell| {
            if !shell.option("inherit_errexit") {
                shell.script.options.switch("errexit", false);
            }
            shell.run_substituted(&list)
        })?;
        let mut text = Vec::new();
        if output.read_to_end(&mut text).is_err() {
            return Err(self.run_out_of_memory());
        }
        self.script.status = self.wait(pid)?;
        self.script.substitution_status = Some(self.script.status);
        // Bash reads `$(<file)` without a subshell, so `set -e` ends the script itself.
        if only_reads && self.script.status != 0 && self.option("errexit") {
            let what = "a `$(<file)` that fails in a condition, under `set -e`";
            return self.refuse_if(!self.exits_on_error(), what).and(Err(Flow::Exit(1)));
        }
        if text.contains(&0) {
            self.complain("warning: command substitution: ignored null byte in input");
            text.retain(|byte| *byte != 0);
        }
        text.truncate(text.iter().rposition(|byte| *byte != b'\n').map_or(0, |last| last + 1));
        Ok(text)
    }

    /// `<(…)` and `>(…)`
    pub fn substitute_process(&mut self, list: &Arc<List>, is_read: bool) -> Outcome<Bytes> {
        let list = list.clone();
        let (pid, end) = self.fork_piped(is_read.into(), move |shell| {
            for other in shell.processes.substitutions.drain(..).filter(|other| !other.is_read) {
                shell.descriptors.remove(&other.descriptor);
            }
            shell.run_substituted(&list)
        })?;
        let mut numbers = (10..=FIRST_SUBSTITUTION).rev().chain(FIRST_SUBSTITUTION..);
        let descriptor =
            numbers.find(|number| !self.descriptors.contains_key(number)).unwrap_or_default();
        self.descriptors.insert(descriptor, end);
        self.processes.last_job = Some(pid);
        self.processes.ended_substitutions.remove(&pid);
        self.processes.substitutions.push(Substitution { descriptor, pid, is_read });
        Ok(format!("/dev/fd/{descriptor}").into())
    }

    /// Closes those after the first `kept`. As in bash, they are not waited for.
    pub(super) fn end_substitutions(&mut self, kept: usize) -> Outcome<()> {
        if self.processes.substitutions.len() <= kept {
            return Ok(());
        }
        for ended in self.processes.substitutions.split_off(kept) {
            self.descriptors.remove(&ended.descriptor);
            self.processes.stragglers.push(ended);
        }
        self.collect_substitutions();
        self.processes.check_refusal()
    }

    pub fn collect_substitutions(&mut self) {
        let running = self.processes.running_substitutions();
        let ended: Vec<_> = running.filter_map(|pid| Some((pid, self.reap(pid, false)?))).collect();
        let Processes { stragglers, ended_substitutions, .. } = &mut self.processes;
        ended_substitutions.extend(ended);
        stragglers.retain(|straggler| !ended_substitutions.contains_key(&straggler.pid));
    }

    /// Gives `>(…)` a moment to write what it was sent, which would otherwise arrive after the reply.
    pub fn drain_substitutions(&mut self) {
        self.processes.stragglers.retain(|straggler| !straggler.is_read);
        if self.processes.stragglers.is_empty() {
            return;
        }
        self.descriptors = BTreeMap::new();
        let deadline = Instant::now() + Duration::from_secs(1);
        for straggler in std::mem::take(&mut self.processes.stragglers) {
            self.reap_by(straggler.pid, deadline);
        }
    }

    pub fn reap_by(&self, pid: Pid, deadline: Instant) -> Option<i32> {
        let mut pause = Duration::from_micros(100);
        loop {
            if let Some(status) = self.reap(pid, false) {
                return Some(status);
            }
            platform::sleep(pause.min(deadline.checked_duration_since(Instant::now())?));
            pause = (pause * 2).min(Duration::from_millis(10));
        }
    }

    /// Runs a command for a tool such as `xargs`. Without an `output` it shares stdout.
    pub fn spawn(
        &mut self,
        words: &[Bytes],
        input: Stream,
        output: Option<&mut dyn Write>,
    ) -> Outcome {
        let words = words.to_vec();
        let run = move |shell: &mut Self| {
            shell.descriptors.insert(0, input);
            shell.run_program(&words, true)
        };
        let Some(output) = output else { return self.in_subshell(run) };
        let (pid, mut printed) = self.fork_piped(1, run)?;
        io::copy(&mut printed, output).ok();
        drop(printed);
        self.wait(pid)
    }
}
