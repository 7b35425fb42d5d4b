//! Sentences for the observation, from every process of a shell. No redirection reaches them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use runward_protocol::WorkerReport;
use rustix::fs::{OFlags, fcntl_setfl};

use crate::stream::memory_file;

const MAX_BYTES: u64 = 1 << 20;
const MAX_NOTES: usize = 8;
const MAX_NOTE_CHARS: usize = 400;
/// A line that no note can be.
const OUT_OF_MEMORY: &str = "\0";

#[derive(Clone)]
pub struct Notes(Arc<File>);

impl Notes {
    pub fn new() -> io::Result<Self> {
        let file = memory_file()?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        Ok(Self(file.into()))
    }

    pub fn add(&self, note: &str) {
        let printable = note.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
        if self.length() < MAX_BYTES {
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
        (&*self.0).write_all((line + "\n").as_bytes()).ok();
    }

    fn length(&self) -> u64 {
        self.0.metadata().map_or(0, |found| found.len())
    }

    pub fn read_into(&self, report: &mut WorkerReport) {
        let mut text = vec![0; self.length() as usize];
        self.0.read_exact_at(&mut text, 0).ok();
        for line in crate::lossy(&text).lines() {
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
