//! Limits on the stack, time and memory that judging one job may take.
//!
//! Whatever a limit keeps from being read sets [`Judge::needs_skim`], so that the job's whole text
//! is also judged by its visible words.

use crate::judge::Judge;
use crate::scope::Scope;
use crate::words::{Arg, TEXT_COPIES, drop_middle, footprint};

/// Nesting that is followed exactly. With the parser's own, it fits a 2 MiB stack unoptimised.
const MAX_DEPTH: usize = 48;
/// Loops, function calls and `eval` read text again. This bounds the total, in bytes read.
const MAX_WORK: usize = 8 << 20;
/// The work that one command or construct counts for, besides its text.
const STEP: usize = 32;
/// Counted memory, for each byte of the job's text. With what is not counted, it stays under 30.
const MEMORY_FACTOR: usize = 20;
/// A shorter job gets the memory of a job of this size.
const MIN_JOB_BYTES: usize = 256 << 10;

pub(crate) struct Budget {
    depth: usize,
    work_left: usize,
    /// The memory limit, less what is kept until the job is judged.
    memory: usize,
    /// Memory that the constructs now being judged use, and free when they end.
    held: usize,
}

impl Budget {
    pub fn new(job_bytes: usize) -> Self {
        let memory = MEMORY_FACTOR * job_bytes.max(MIN_JOB_BYTES);
        Self { depth: 0, work_left: MAX_WORK, memory, held: 0 }
    }

    pub fn has_work_left(&self) -> bool {
        self.work_left > 0
    }

    fn free_memory(&self) -> usize {
        self.memory.saturating_sub(self.held)
    }

    /// The most that one tree or list of words may take. The rest is for what it runs.
    pub fn share(&self) -> usize {
        self.free_memory() / 3 * 2
    }
}

impl Judge<'_> {
    /// Pays for reading `bytes`. If false, the caller skips them.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.budget.work_left = self.budget.work_left.saturating_sub(bytes.saturating_add(STEP));
        self.needs_skim |= !self.budget.has_work_left();
        self.budget.has_work_left()
    }

    /// Reserves memory until the current construct ends. If false, the caller allocates none.
    pub fn hold(&mut self, bytes: usize) -> bool {
        let fits = self.fits(bytes);
        self.budget.held += if fits { bytes } else { 0 };
        fits
    }

    /// As [`Self::hold`], for text and the copies made of it.
    pub fn hold_text(&mut self, bytes: usize) -> bool {
        self.hold(bytes.saturating_mul(TEXT_COPIES))
    }

    /// Reserves memory for something that outlives the current construct, such as a variable.
    pub fn keep(&mut self, bytes: usize) -> bool {
        let fits = self.fits(bytes);
        self.budget.memory -= if fits { bytes } else { 0 };
        fits
    }

    fn fits(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.budget.free_memory();
        self.needs_skim |= !fits;
        fits
    }

    /// Runs `inner` while `bytes`, which are already allocated, count as held.
    pub fn holding<T>(&mut self, bytes: usize, inner: impl FnOnce(&mut Self) -> T) -> T {
        let held = self.budget.held;
        self.budget.held += bytes;
        let result = inner(self);
        self.budget.held = held;
        result
    }

    /// Runs `inner` one level down, on `bytes` of copied text, unless that passes a limit.
    pub fn nested<T>(&mut self, bytes: usize, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.skimming {
            return None;
        }
        let held = self.budget.held;
        if self.budget.depth >= MAX_DEPTH || !self.spend(bytes) || !self.hold_text(bytes) {
            self.needs_skim = true;
            return None;
        }
        self.budget.depth += 1;
        let result = inner(self);
        self.budget.depth -= 1;
        self.budget.held = held;
        Some(result)
    }

    /// Judges a command of any length: in overlapping pieces, if its words do not fit at once.
    pub fn command_in_pieces(&mut self, words: impl Iterator<Item = Arg>, scope: &Scope) {
        let (mut piece, mut bytes) = (Vec::new(), 0);
        for word in words {
            if bytes > self.budget.share() {
                self.needs_skim = true;
                self.holding(bytes, |judge| {
                    drop_middle(&mut piece, |piece| judge.command(piece, scope));
                });
                bytes = 0;
            }
            bytes += footprint(&word.text);
            piece.push(word);
        }
        self.holding(bytes, |judge| judge.command(&piece, scope));
    }
}
