//! What is at a path at one time. These types are stored, so they may only gain variants.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::time::{Duration, SystemTime};

use runward_workspace::{Dir, FileStatus, FileType, OpenOptions, guest_bytes, metadata_of};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// For a file that git ignores, which is more often a log or a build's output than something like `.env`.
pub const MAX_IGNORED_FILE_BYTES: u64 = 1 << 20;

/// The first half of a BLAKE3 hash.
pub type Digest = u128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Link,
    Directory,
    /// A FIFO, a socket or a device.
    Special,
    /// A directory whose files are not tracked.
    Opaque,
    /// A `.git`. Its digest stands for where HEAD points.
    Repository,
}

/// Why the store has no copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    Unfinished,
    StoreFull,
    TooLarge,
    LargeAndIgnored,
    Ignored,
    Unreadable,
    SecretName,
    TooDeep,
    TooMany,
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub kind: Kind,
    pub mode: u32,
    pub owner: (u32, u32),
    pub size: u64,
    /// Stands for the inode, the size and the time of the last write, all of which a rename keeps.
    pub stamp: u64,
    pub changed_ns: i64,
    /// Of a file's bytes or a link's target, if they have been read.
    pub digest: Option<Digest>,
    pub gap: Option<Gap>,
}

impl Gap {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unfinished => "the first copy was not finished",
            Self::StoreFull => "the store or its disk was full",
            Self::TooLarge => "over 16 MiB",
            Self::LargeAndIgnored => "ignored, and over 1 MiB",
            Self::Ignored => "ignored directory",
            Self::Unreadable => "could not be read",
            Self::SecretName => "its name holds a secret",
            Self::Hidden => "hidden by `sandbox.hide`",
            Self::TooDeep => "nested too deeply",
            Self::TooMany => "the workspace has over 500,000 files",
        }
    }
}

impl Version {
    /// Without a digest.
    pub fn of(status: &FileStatus) -> Self {
        let kind = match status.file_type() {
            FileType::RegularFile => Kind::File,
            FileType::Symlink => Kind::Link,
            FileType::Directory => Kind::Directory,
            _ => Kind::Special,
        };
        let bare =
            Self { mode: status.mode & 0o7777, owner: status.owner, ..Self::bare(kind, None) };
        if matches!(kind, Kind::Directory | Kind::Special) {
            // A directory's times only repeat what its entries say, and a FIFO's move when it is used.
            return bare;
        }
        let identity = [status.inode, status.size, status.modified_ns.cast_unsigned()];
        let stamp = xxh3_64(identity.map(u64::to_le_bytes).as_flattened());
        Self { size: status.size, stamp, changed_ns: status.changed_ns, ..bare }
    }

    pub fn bare(kind: Kind, gap: Option<Gap>) -> Self {
        Self { kind, mode: 0, owner: (0, 0), size: 0, stamp: 0, changed_ns: 0, digest: None, gap }
    }

    /// Whether it is neither a directory nor anything else that has entries.
    pub fn is_leaf(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link | Kind::Special)
    }

    pub fn is_directory(&self) -> bool {
        self.kind == Kind::Directory
    }

    pub fn has_status_of(&self, other: &Self) -> bool {
        (self.kind, self.mode, self.stamp, self.changed_ns)
            == (other.kind, other.mode, other.stamp, other.changed_ns)
    }

    /// Whether a write could still come that leaves the times as they are, because the file system's clock has not
    /// ticked since the last.
    pub fn is_fresh(&self) -> bool {
        let has_fine_times = self.changed_ns % 1_000_000_000 != 0;
        let tick = Duration::from_millis(if has_fine_times { 50 } else { 2050 });
        now_ns().abs_diff(self.changed_ns) < tick.as_nanos() as u64
    }
}

/// Whether nobody could tell the two apart, times aside. Nothing is known of an opaque directory, so it always differs.
pub fn is_same(one: &Option<Version>, other: &Option<Version>) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
    match (one.digest, other.digest) {
        _ if one.kind == Kind::Opaque => false,
        (Some(_), Some(_)) => {
            (one.kind, one.mode, one.digest) == (other.kind, other.mode, other.digest)
        }
        _ => one.has_status_of(other),
    }
}

pub fn digest(bytes: &[u8]) -> Digest {
    Digest::from_le_bytes(*blake3::hash(bytes).as_bytes().first_chunk().expect("it has 32 bytes"))
}

/// A file's bytes or a link's target. Fails if it is no longer what `version` describes.
pub fn read(dir: &Dir, name: &OsStr, version: &Version) -> io::Result<Vec<u8>> {
    if version.kind == Kind::Link {
        return Ok(guest_bytes(&dir.read_link(name)?).into_owned());
    }
    let file = dir.open(name, &OpenOptions::default())?;
    let mut bytes = Vec::with_capacity(version.size as usize + 1);
    (&file).take(version.size + 1).read_to_end(&mut bytes)?;
    let afterwards = Version::of(&FileStatus::of(&metadata_of(&file)?));
    if afterwards.has_status_of(version) {
        Ok(bytes)
    } else {
        Err(io::ErrorKind::Interrupted.into())
    }
}

pub fn now_ns() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as i64)
}

pub fn now_ms() -> u64 {
    (now_ns() / 1_000_000).cast_unsigned()
}
