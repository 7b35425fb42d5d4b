//! What a program of the embedded runtime is given.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use runward_protocol::WorkerReport;

use crate::Root;

pub struct Guest<'a> {
    pub root: Root,
    /// As the guest sees it.
    pub cwd: PathBuf,
    /// Without the program's own name.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: File,
    pub stdout: File,
    pub stderr: File,
    pub memory_bytes: u64,
    pub report: &'a mut WorkerReport,
}
