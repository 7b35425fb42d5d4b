//! What a job's processes take up.

use super::os::Processes;
use super::tree::Process;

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
