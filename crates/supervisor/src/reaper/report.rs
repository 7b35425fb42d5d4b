//! The side channel on which a command says what it leaves behind: shell state, notes and results.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileExt;

use runward_protocol::WorkerReport;
use runward_protocol::limits::MAX_EXEC_STRING_BYTES;
use rustix::fs::{MemfdFlags, memfd_create};
use serde_json::Value;

use crate::{JobSpec, Leavings};

/// The scripts name this number too. It is far from the ones that people pick, such as 3, 9 and 200.
pub const REPORT_DESCRIPTOR: RawFd = 188;
const MAX_REPORT_BYTES: u64 = 16 << 20;

/// A file in memory, so that writing to it never blocks and nothing of it reaches the disk.
pub struct ReportFile(File);

impl ReportFile {
    pub fn new() -> io::Result<Self> {
        Ok(Self(memfd_create(c"report", MemfdFlags::CLOEXEC)?.into()))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    pub fn write(&self, report: &WorkerReport) {
        let _ = serde_json::to_vec(report).map(|bytes| (&self.0).write_all(&bytes));
    }

    /// `None` if the command left no whole report.
    pub fn read(&self, parse: impl FnOnce(&[u8]) -> Option<Leavings>) -> Option<Leavings> {
        let length = self.0.metadata().ok()?.len();
        if length > MAX_REPORT_BYTES {
            let note = format!(
                "What it left behind is over {MAX_REPORT_BYTES} bytes, so none of it was kept."
            );
            return Some(Leavings { notes: vec![note], ..Leavings::default() });
        }
        let mut bytes = vec![0; usize::try_from(length).ok()?];
        self.0.read_exact_at(&mut bytes, 0).ok()?;
        parse(&bytes)
    }
}

pub fn parse_worker_report(bytes: &[u8]) -> Option<Leavings> {
    let WorkerReport { env, notes, results, out_of_memory } = serde_json::from_slice(bytes).ok()?;
    Some(Leavings { env, named: None, notes, results, out_of_memory })
}

/// Takes out of `leavings` what must not be kept or shown.
pub fn screen(leavings: &mut Leavings, spec: &JobSpec) {
    let Leavings { env, notes, results, .. } = leavings;
    env.0.retain(|name, value| {
        let value = value.as_deref().unwrap_or_default();
        let problem = if spec.transient.contains(name) {
            return false;
        } else if spec.secrets.appear_in(name) || spec.secrets.appear_in(value) {
            "it holds a secret"
        } else if name.len() + 1 + value.len() > MAX_EXEC_STRING_BYTES {
            "it is too large to start a program with"
        } else if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            "no program could be given it"
        } else {
            return true;
        };
        notes.push(format!("`{name}` was not kept: {problem}."));
        false
    });
    notes.iter_mut().for_each(|note| *note = spec.secrets.mask(note).into_owned());
    let mut values: Vec<&mut Value> =
        results.iter_mut().flat_map(|bundle| bundle.values_mut()).collect();
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) if spec.secrets.appear_in(&*text) => {
                *text = spec.secrets.mask(text).into_owned()
            }
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values_mut()),
            _ => {}
        }
    }
}
