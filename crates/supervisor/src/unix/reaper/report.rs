//! The side channel on which a command says what it leaves behind.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};

use runward_protocol::WorkerReport;

/// The scripts name this number too. It is far from the ones that people pick, such as 3, 9 and 200.
pub const REPORT_DESCRIPTOR: RawFd = 188;

/// A file with no name, so that writing to it never blocks and nothing of it is left.
pub struct ReportFile(pub File);

impl ReportFile {
    pub fn new() -> io::Result<Self> {
        runward_os::nameless_file().map(Self)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    pub fn write(&self, report: &WorkerReport) {
        let _ = serde_json::to_vec(report).map(|bytes| (&self.0).write_all(&bytes));
    }
}
