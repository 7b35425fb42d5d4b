//! The files of a log. A stream's first bytes are in `<job>.stdout`, later ones in segments
//! `<job>.stdout.tail/<offset>`. Files only grow or vanish, so readers need no lock.

mod log;
mod writer;

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use runward_protocol::Stream;

pub use log::{Log, Piece};
pub use writer::LogWriter;

/// The name of the file that holds the start of a stream, as plain bytes.
pub fn file_name(job_id: &str, stream: Stream) -> String {
    format!("{job_id}.{}", stream.as_str())
}

/// Deletes a job's log. One that is already gone is not an error.
pub fn remove(dir: &Path, job_id: &str) -> io::Result<()> {
    for stream in Stream::BOTH {
        let paths = Paths::new(dir, job_id, stream);
        if_present(fs::remove_file(&paths.head))?;
        if_present(fs::remove_dir_all(paths.tail()))?;
    }
    Ok(())
}

/// The size of a job's log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// For each stream, the offset after its last stored byte.
    pub totals: [u64; 2],
    pub stored_bytes: u64,
}

/// Sizes a log from its files alone, for when its writer was killed.
pub fn measure(dir: &Path, job_id: &str) -> Extent {
    let mut extent = Extent::default();
    for stream in Stream::BOTH {
        for part in Paths::new(dir, job_id, stream).stored() {
            extent.totals[stream.index()] = part.end;
            extent.stored_bytes += part.end - part.start;
        }
    }
    extent
}

#[derive(Debug, Default)]
struct Paths {
    head: PathBuf,
}

impl Paths {
    fn new(dir: &Path, job_id: &str, stream: Stream) -> Self {
        Self { head: dir.join(file_name(job_id, stream)) }
    }

    fn tail(&self) -> PathBuf {
        self.head.with_added_extension("tail")
    }

    fn segment(&self, start: u64) -> PathBuf {
        self.tail().join(start.to_string())
    }

    /// What the segments hold at this moment, in order.
    fn segments(&self) -> io::Result<Vec<Range<u64>>> {
        let mut segments = Vec::new();
        for entry in if_present(fs::read_dir(self.tail()))?.into_iter().flatten() {
            let entry = entry?;
            let start = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok());
            if let (Some(start), Some(metadata)) = (start, if_present(entry.metadata())?) {
                segments.push(start..start.saturating_add(metadata.len()));
            }
        }
        segments.retain(|segment| !segment.is_empty());
        segments.sort_by_key(|segment| segment.start);
        Ok(segments)
    }

    /// Every stored range, in order. What cannot be looked at counts as missing.
    fn stored(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let head = 0..fs::metadata(&self.head).map_or(0, |metadata| metadata.len());
        std::iter::once(head).chain(self.segments().unwrap_or_default())
    }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
