//! What a job's processes and a session's files take up.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use super::tree::{ProcFs, Process};

const BLOCK_BYTES: u64 = 512;

/// One tree at one moment. The costly figures are read only when asked for.
pub struct Usage<'a> {
    proc: ProcFs<'a>,
    processes: Vec<Process>,
}

impl<'a> Usage<'a> {
    pub(super) fn new(proc: ProcFs<'a>, processes: Vec<Process>) -> Self {
        Self { proc, processes }
    }

    pub fn processes(&self) -> u64 {
        self.processes.len() as u64
    }

    /// Cheap to read, but it counts shared and file pages too.
    pub fn resident_bytes(&self) -> u64 {
        self.processes.iter().map(resident_bytes).sum()
    }

    /// Its fair share of the memory that cannot be dropped and read again.
    pub fn own_bytes(&self) -> u64 {
        let own = |process| {
            let names = ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];
            sum_fields(self.proc, process, "smaps_rollup", &names)
                .map_or_else(|| resident_bytes(process), |kibibytes| kibibytes << 10)
        };
        self.processes.iter().map(own).sum()
    }

    pub fn written_bytes(&self) -> u64 {
        let written = |process| sum_fields(self.proc, process, "io", &["wchar:", "write_bytes:"]);
        self.processes.iter().filter_map(written).sum()
    }
}

fn resident_bytes(process: &Process) -> u64 {
    process.resident_pages * rustix::param::page_size() as u64
}

fn sum_fields(proc: ProcFs<'_>, process: &Process, file: &str, names: &[&str]) -> Option<u64> {
    let text = std::fs::read_to_string(proc.file(process.pid, file)).ok()?;
    let values = text.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        words.next().filter(|name| names.contains(name)).and(words.next())?.parse::<u64>().ok()
    });
    Some(values.sum())
}

/// Each name of a hard-linked file bears its share.
pub fn disk_bytes(file: &Metadata) -> u64 {
    file.blocks() * BLOCK_BYTES / if file.is_dir() { 1 } else { file.nlink().max(1) }
}
