//! A supervisor's own record of its jobs, for the supervisor that comes after it.
//!
//! One JSON report to a line; a job's last line counts. A line is written before its job can start, so within one boot
//! a job that is not here never ran. A line that was cut short does not parse, which makes each record atomic.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use runward_os::AtOffset;

use crate::JobReport;

const MIN_BYTES_BEFORE_REWRITE: u64 = 256 << 10;

pub struct Ledger {
    path: PathBuf,
    file: File,
    length: u64,
    rewrite_at: u64,
    pub is_new: bool,
}

impl Ledger {
    pub fn open(directory: &Path) -> io::Result<(Self, Vec<JobReport>)> {
        let path = directory.join("ledger");
        let is_new = !path.exists();
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        let lines =
            bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let latest: BTreeMap<_, _> =
            lines.map(|report: JobReport| (report.job_id.clone(), report)).collect();
        let ledger = Self {
            path,
            file,
            length: bytes.len() as u64,
            rewrite_at: MIN_BYTES_BEFORE_REWRITE,
            is_new,
        };
        Ok((ledger, latest.into_values().collect()))
    }

    /// After a failure, the next record overwrites whatever part of this one was written.
    pub fn record(&mut self, report: &JobReport) -> io::Result<()> {
        let line = lines([report])?;
        self.file.write_all_at(&line, self.length)?;
        self.length += line.len() as u64;
        Ok(())
    }

    pub fn has_grown(&self) -> bool {
        self.length >= self.rewrite_at
    }

    /// Drops every record but those of `kept`.
    pub fn rewrite<'a>(&mut self, kept: impl IntoIterator<Item = &'a JobReport>) -> io::Result<()> {
        let bytes = lines(kept)?;
        if bytes.is_empty() {
            self.file.set_len(0)?;
        } else {
            let staged = self.path.with_extension("new");
            let file = File::create(&staged)?;
            file.write_all_at(&bytes, 0)?;
            std::fs::rename(&staged, &self.path)?;
            self.file = file;
        }
        self.length = bytes.len() as u64;
        self.rewrite_at = MIN_BYTES_BEFORE_REWRITE.max(2 * self.length);
        Ok(())
    }
}

fn lines<'a>(reports: impl IntoIterator<Item = &'a JobReport>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for report in reports {
        serde_json::to_writer(&mut bytes, report)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(job_id: &str, closed: bool) -> JobReport {
        JobReport { job_id: job_id.into(), closed, ..JobReport::default() }
    }

    #[test]
    fn a_record_cut_at_any_byte_is_absent_and_spoils_no_other() {
        let directory = tempfile::tempdir().unwrap();
        let (started, ended) =
            (lines([&report("a", false)]).unwrap(), lines([&report("a", true)]).unwrap());
        for cut in 0..ended.len() {
            std::fs::write(directory.path().join("ledger"), [&started, &ended[..cut]].concat())
                .unwrap();
            let (mut ledger, found) = Ledger::open(directory.path()).unwrap();
            assert_eq!(found, [report("a", false)]);
            ledger.record(&report("b", true)).unwrap();
            assert_eq!(
                Ledger::open(directory.path()).unwrap().1,
                [report("a", false), report("b", true)]
            );
        }
    }

    #[test]
    fn a_rewrite_keeps_only_what_it_is_given() {
        let directory = tempfile::tempdir().unwrap();
        let (mut ledger, _) = Ledger::open(directory.path()).unwrap();
        ledger.record(&report("a", true)).unwrap();
        ledger.rewrite([&report("b", false)]).unwrap();
        ledger.record(&report("c", false)).unwrap();
        assert_eq!(
            Ledger::open(directory.path()).unwrap().1,
            [report("b", false), report("c", false)]
        );
    }
}
