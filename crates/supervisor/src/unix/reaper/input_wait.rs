//! Finds out when a job is blocked reading its stdin or its terminal.
//!
//! Nothing announces that, so the reaper looks: soon after the start and after each input, and then less often.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use rustix::process::{Pid, getpid};

use super::stdio::Stdio;
use crate::Stdin;
use crate::orders::News;
use crate::unix::os::{self, Descendants};

const FIRST_INTERVAL: Duration = Duration::from_millis(15);
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);

pub struct InputWait {
    /// The identities of the files that input comes from.
    inputs: Vec<(u64, u64)>,
    /// How many inputs the service has written.
    fed: u32,
    /// The process that was blocked at the last look. Input that is on its way must not count as none.
    suspect: Option<Pid>,
    is_waiting: bool,
    interval: Duration,
    next_look: Instant,
}

impl InputWait {
    /// `None` for a job that can get no more input.
    pub fn new(stdin: Stdin, stdio: &Stdio) -> Option<Self> {
        let mut inputs = Vec::from_iter(os::identity(stdio.descriptors()[0]));
        match stdin {
            Stdin::Null | Stdin::Fed => return None,
            Stdin::Open => {}
            Stdin::Terminal => {
                inputs.extend(std::fs::metadata("/dev/tty").map(|it| (it.dev(), it.ino())))
            }
        }
        let (interval, next_look) = (FIRST_INTERVAL, Instant::now() + FIRST_INTERVAL);
        Some(Self { inputs, fed: 0, suspect: None, is_waiting: false, interval, next_look })
    }

    pub fn note_input(&mut self, fed: u32) {
        (self.fed, self.suspect, self.is_waiting) = (fed, None, false);
        (self.interval, self.next_look) = (FIRST_INTERVAL, Instant::now() + FIRST_INTERVAL);
    }

    pub fn time_to_next_look(&self) -> Duration {
        self.next_look.saturating_duration_since(Instant::now())
    }

    /// Gives news if it is time to look, and the answer has changed.
    pub fn look(&mut self, descendants: &mut Descendants) -> Option<News> {
        if Instant::now() < self.next_look {
            return None;
        }
        let tree = descendants.snapshot().take_descendants(getpid());
        let is_working = tree.iter().any(|process| process.busy);
        let readers =
            tree.iter().filter_map(|process| os::blocked_reader(process.pid, &self.inputs));
        // An event loop often watches stdin while its workers do the job.
        let found = readers.filter(|it| !(it.waits_for_more && is_working)).map(|it| it.pid).next();
        let is_waiting = found.is_some() && std::mem::replace(&mut self.suspect, found) == found;
        self.suspect = found;
        self.interval = (self.interval * 5 / 4).min(LONGEST_INTERVAL);
        let is_unsure = found.is_some() && !is_waiting;
        self.next_look = Instant::now() + if is_unsure { FIRST_INTERVAL } else { self.interval };
        (std::mem::replace(&mut self.is_waiting, is_waiting) != is_waiting)
            .then_some(News::Waiting { fed: self.fed, is_waiting })
    }
}
