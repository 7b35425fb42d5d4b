//! What a shell knows of its child processes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::Weak;

use crate::flow::{Flow, Outcome};
use crate::platform::{Pid, SharedLog};
use crate::stream::Stream;

#[derive(Clone, Default)]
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
    /// The shells that started this `bash`, and their jobs. They may be signalled, but are not listed.
    pub of_outer_shells: Vec<Pid>,
    /// `<(…)` and `>(…)` of the running commands.
    pub substitutions: Vec<Substitution>,
    /// Those that may still be running after their command.
    pub stragglers: Vec<Substitution>,
    /// The status of those that have ended, for `wait $!`.
    pub ended_substitutions: BTreeMap<Pid, i32>,
    /// Shared by all of a script's processes. Not empty once any of them was refused.
    refusal: Option<SharedLog>,
    /// The job's stdout and stderr, whose reader never goes away.
    job_output: Vec<Weak<File>>,
}

#[derive(Clone)]
pub struct Substitution {
    pub descriptor: i32,
    pub pid: Pid,
    pub is_read: bool,
}

impl Processes {
    pub fn new(job_output: &[Stream]) -> Self {
        Self {
            job_output: job_output.iter().filter_map(Stream::downgrade).collect(),
            ..Self::default()
        }
    }

    pub fn is_job_output(&self, stream: &Stream) -> bool {
        stream
            .downgrade()
            .is_some_and(|file| self.job_output.iter().any(|output| output.ptr_eq(&file)))
    }

    /// For a new `bash` in this process, which has no jobs yet.
    pub fn leave_to_outer_shell(&mut self, outer: Pid) {
        let running =
            self.jobs.drain(..).filter(|(_, status)| status.is_none()).map(|(pid, _)| pid);
        self.of_outer_shells.extend(running.chain(self.inherited_jobs.drain(..)).chain([outer]));
        (self.numbered_jobs, self.last_job) = (Vec::new(), None);
    }

    /// The `<(…)` and `>(…)` that may be running, whether or not their commands are.
    pub fn running_substitutions(&self) -> impl Iterator<Item = Pid> {
        let all = self.substitutions.iter().chain(&self.stragglers).map(|other| other.pid);
        all.filter(|pid| !self.ended_substitutions.contains_key(pid))
    }

    /// Before a fork, so that each process learns when another is refused.
    pub fn share_refusals(&mut self) -> io::Result<()> {
        if self.refusal.is_none() {
            self.refusal = Some(SharedLog::new()?);
        }
        Ok(())
    }

    pub fn announce_refusal(&self) -> Flow {
        if let Some(log) = &self.refusal {
            log.append(b"!");
        }
        Flow::Refused
    }

    pub fn check_refusal(&self) -> Outcome<()> {
        let is_refused = self.refusal.as_ref().is_some_and(|log| log.length() > 0);
        if is_refused { Err(Flow::Refused) } else { Ok(()) }
    }

    pub fn forget_refusals(&mut self) {
        self.refusal.take();
    }
}
