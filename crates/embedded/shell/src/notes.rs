//! Sentences for the observation, from every process of a shell. No redirection reaches them.

use std::io;

use runward_protocol::WorkerReport;

use crate::platform::SharedLog;

const MAX_BYTES: usize = 1 << 20;
const MAX_NOTES: usize = 8;
const MAX_NOTE_CHARS: usize = 400;
/// A line that no note can be.
const OUT_OF_MEMORY: &str = "\0";

#[derive(Clone)]
pub struct Notes(SharedLog);

impl Notes {
    pub fn new() -> io::Result<Self> {
        SharedLog::new().map(Self)
    }

    pub fn add(&self, note: &str) {
        let printable = note.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
        if self.0.length() < MAX_BYTES {
            self.append(printable.take(MAX_NOTE_CHARS).collect());
        }
    }

    pub fn mark_out_of_memory(&self) {
        self.append(OUT_OF_MEMORY.into());
    }

    pub fn out_of_memory(&self, limit: u64) {
        self.add(&format!("The command ran out of memory: the limit is {} MiB.", limit >> 20));
        self.mark_out_of_memory();
    }

    fn append(&self, line: String) {
        self.0.append((line + "\n").as_bytes());
    }

    pub fn read_into(&self, report: &mut WorkerReport) {
        for line in crate::lossy(&self.0.read()).lines() {
            if line == OUT_OF_MEMORY {
                report.out_of_memory = true;
            } else if report.notes.len() < MAX_NOTES
                && !report.notes.iter().any(|note| note == line)
            {
                report.notes.push(line.into());
            }
        }
    }
}
