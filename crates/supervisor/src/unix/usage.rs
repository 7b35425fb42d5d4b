//! What a job's processes and a session's files take up.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use super::os::Processes;
use super::tree::Process;

const BLOCK_BYTES: u64 = 512;

/// One tree at one moment. The costly figures are read only when asked for.
pub struct Usage<'a> {
    source: &'a Processes,
    processes: Vec<Process>,
}

impl<'a> Usage<'a> {
    pub(super) fn new(source: &'a Processes, processes: Vec<Process>) -> Self {
        Self { source, processes }
    }

    pub fn processes(&self) -> u64 {
        self.processes.len() as u64
    }

    /// Cheap to read, but it counts shared and file pages too.
    pub fn resident_bytes(&self) -> u64 {
        self.processes.iter().map(|process| process.resident_bytes).sum()
    }

    /// The memory that cannot be dropped and read again.
    pub fn own_bytes(&self) -> u64 {
        let own = |process: &Process| {
            self.source.own_bytes(process.pid).unwrap_or(process.resident_bytes)
        };
        self.processes.iter().map(own).sum()
    }

    pub fn written_bytes(&self) -> u64 {
        self.processes.iter().filter_map(|process| self.source.written_bytes(process.pid)).sum()
    }
}

/// Each name of a hard-linked file bears its share.
pub fn disk_bytes(file: &Metadata) -> u64 {
    file.blocks() * BLOCK_BYTES / if file.is_dir() { 1 } else { file.nlink().max(1) }
}
