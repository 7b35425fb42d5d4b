//! Appends to a job's log, and removes the oldest segments to stay within the quota.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use runward_protocol::Stream;

use super::{Paths, if_present};

/// Stores both streams of one job, within one quota.
#[derive(Debug)]
pub struct LogWriter {
    streams: [StreamWriter; 2],
    quota: u64,
}

impl LogWriter {
    /// Does no I/O: a stream's file is made on its first byte.
    pub fn new(dir: &Path, job_id: &str, quota: u64) -> Self {
        let streams = Stream::BOTH.map(|stream| StreamWriter {
            paths: Paths::new(dir, job_id, stream),
            total: 0,
            head_bytes: 0,
            tail_bytes: 0,
            segments: VecDeque::new(),
            open: None,
        });
        Self { streams, quota }
    }

    /// Never fails: bytes that cannot be stored become a gap, and the next call tries again.
    pub fn append(&mut self, stream: Stream, mut bytes: &[u8]) {
        self.streams[stream.index()].forget_removed_file();
        let end = self.streams[stream.index()].total + bytes.len() as u64;
        while !bytes.is_empty() {
            let Ok(written) = self.store_some(stream, bytes) else { break };
            bytes = &bytes[written..];
        }
        self.streams[stream.index()].total = end;
    }

    /// Every byte ever appended, stored or not.
    pub fn totals(&self) -> [u64; 2] {
        self.streams.each_ref().map(|stream| stream.total)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.streams.iter().map(|stream| stream.head_bytes + stream.tail_bytes).sum()
    }

    /// Makes the stream's head file exist, if the disk allows.
    pub fn touch(&mut self, stream: Stream) {
        let stream = &mut self.streams[stream.index()];
        stream.forget_removed_file();
        let _ = stream.create(Place::Head);
    }

    fn store_some(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<usize> {
        let (place, room) = self.streams[stream.index()].next_place(self.quota);
        let length = room.min(bytes.len() as u64);
        while self.stored_bytes() + length > self.quota {
            // The stream with more to spare pays, so a flood on one spares the other's last words.
            let [first, second] = &mut self.streams;
            if first.tail_bytes >= second.tail_bytes { first } else { second }.evict_oldest()?;
        }
        self.streams[stream.index()].write(place, &bytes[..length as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Head,
    Segment { start: u64 },
}

#[derive(Debug)]
struct StreamWriter {
    paths: Paths,
    total: u64,
    head_bytes: u64,
    tail_bytes: u64,
    segments: VecDeque<Range<u64>>,
    open: Option<(Place, File)>,
}

impl StreamWriter {
    /// Where the next byte goes, and how many fit there. A file never goes on after a gap.
    fn next_place(&self, quota: u64) -> (Place, u64) {
        let (head_size, segment_size) = (quota / 4, (quota / 16).max(1));
        if self.head_bytes == self.total && self.total < head_size {
            return (Place::Head, head_size - self.total);
        }
        let start = match self.segments.back() {
            Some(last) if last.end == self.total && last.end - last.start < segment_size => {
                last.start
            }
            _ => self.total,
        };
        (Place::Segment { start }, segment_size - (self.total - start))
    }

    fn write(&mut self, place: Place, bytes: &[u8]) -> io::Result<usize> {
        let file = match self.open.take() {
            Some((open, file)) if open == place => file,
            _ => self.create(place)?,
        };
        let written = write_once(&file, bytes).inspect_err(|_| {
            // A disk that stays full must not collect an empty segment for each attempt.
            if place == (Place::Segment { start: self.total }) {
                let _ = fs::remove_file(self.paths.segment(self.total));
            }
        })?;
        self.open = Some((place, file));
        self.total += written as u64;
        match place {
            Place::Head => self.head_bytes = self.total,
            Place::Segment { start } => {
                self.segments.pop_back_if(|last| last.start == start);
                self.segments.push_back(start..self.total);
                self.tail_bytes += written as u64;
            }
        }
        Ok(written)
    }

    /// Somebody may clear the logs out while a job runs. Later bytes then go to a new file, which readers can find.
    fn forget_removed_file(&mut self) {
        let is_removed = |place| place_path(&self.paths, place).try_exists().is_ok_and(|is| !is);
        match self.open.take_if(|(place, _)| is_removed(*place)) {
            Some((Place::Head, _)) => self.head_bytes = 0,
            Some((Place::Segment { start }, _)) => {
                let last = self.segments.pop_back_if(|last| last.start == start);
                self.tail_bytes -= last.map_or(0, |last| last.end - last.start);
            }
            None => {}
        }
    }

    fn create(&self, place: Place) -> io::Result<File> {
        let path = place_path(&self.paths, place);
        let open = || runward_os::private_file().create(true).append(true).open(&path);
        // The log's directory and the one above are made again. A state directory that was removed stays removed.
        let has_state_dir = || self.paths.head.ancestors().take(4).skip(1).any(Path::exists);
        match (open(), path.parent()) {
            (Err(error), Some(parent))
                if error.kind() == io::ErrorKind::NotFound && has_state_dir() =>
            {
                runward_os::create_private_dir(parent).and_then(|()| open())
            }
            (opened, _) => opened,
        }
    }

    fn evict_oldest(&mut self) -> io::Result<()> {
        let oldest = self.segments.front().ok_or(io::ErrorKind::QuotaExceeded)?;
        if_present(fs::remove_file(self.paths.segment(oldest.start)))?;
        self.tail_bytes -= oldest.end - oldest.start;
        self.segments.pop_front();
        Ok(())
    }
}

fn place_path(paths: &Paths, place: Place) -> PathBuf {
    match place {
        Place::Head => paths.head.clone(),
        Place::Segment { start } => paths.segment(start),
    }
}

/// Unlike `write_all`, tells how much got through before a disk filled up.
fn write_once(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match file.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            other => return other,
        }
    }
}
