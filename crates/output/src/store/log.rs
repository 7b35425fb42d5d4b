//! Reads a stream from its files, which the writer may remove at any time.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use runward_protocol::Stream;

use super::{Paths, if_present};

/// One stream of a job, as of `total` bytes. Whatever is missing on disk is a gap.
#[derive(Debug)]
pub struct Log {
    paths: Paths,
    total: u64,
    /// The file last read, and the offset of its first byte.
    current: Mutex<Option<(u64, File)>>,
    /// All of it, if it was too short to be given a file.
    whole: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Bytes(Vec<u8>),
    Gap { until: u64 },
    End,
}

impl Log {
    /// Does no I/O: files are opened when they are read.
    pub fn open(dir: &Path, job_id: &str, stream: Stream, total: u64) -> Log {
        Log {
            paths: Paths::new(dir, job_id, stream),
            total,
            current: Mutex::new(None),
            whole: None,
        }
    }

    /// A stream that has no file.
    pub fn holding(bytes: Vec<u8>) -> Log {
        let total = bytes.len() as u64;
        Log { paths: Paths::default(), total, current: Mutex::new(None), whole: Some(bytes) }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// What is at `offset`. It may give fewer than `max` bytes although more follow.
    pub fn read(&self, offset: u64, max: usize) -> io::Result<Piece> {
        if offset >= self.total {
            return Ok(Piece::End);
        }
        if max == 0 {
            return Ok(Piece::Bytes(Vec::new()));
        }
        let length = (self.total - offset).min(max as u64) as usize;
        if let Some(whole) = &self.whole {
            return Ok(Piece::Bytes(whole[offset as usize..][..length].to_vec()));
        }
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if current.as_ref().is_none_or(|(start, _)| *start > offset) {
            *current = if_present(File::open(&self.paths.head))?.map(|file| (0, file));
        }
        if let Some((start, file)) = &*current
            && let Some(bytes) = read_at(file, offset - start, length)?
        {
            return Ok(Piece::Bytes(bytes));
        }
        for segment in self.paths.segments()?.into_iter().filter(|segment| segment.end > offset) {
            if segment.start > offset {
                return Ok(Piece::Gap { until: segment.start.min(self.total) });
            }
            // The writer may have evicted it since the listing.
            if let Some(file) = if_present(File::open(self.paths.segment(segment.start)))?
                && let Some(bytes) = read_at(&file, offset - segment.start, length)?
            {
                *current = Some((segment.start, file));
                return Ok(Piece::Bytes(bytes));
            }
        }
        Ok(Piece::Gap { until: self.total })
    }

    /// The first part of `range` that is missing on disk.
    pub fn first_gap(&self, range: Range<u64>) -> Option<Range<u64>> {
        self.gaps(range).into_iter().next()
    }

    /// How many bytes of `range` are missing on disk.
    pub(crate) fn lost_bytes(&self, range: Range<u64>) -> u64 {
        self.gaps(range).iter().map(|gap| gap.end - gap.start).sum()
    }

    fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        if self.whole.is_some() {
            return Vec::new();
        }
        let (mut covered, end) = (range.start, range.end.min(self.total));
        let mut gaps = Vec::new();
        if covered < end {
            for part in self.paths.stored() {
                gaps.push(covered..part.start.min(end));
                covered = covered.max(part.end);
            }
            gaps.push(covered..end);
        }
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}

fn read_at(file: &File, position: u64, length: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = vec![0; length];
    let count = runward_os::AtOffset::read_at(file, &mut bytes, position)?;
    bytes.truncate(count);
    Ok((count > 0).then_some(bytes))
}
