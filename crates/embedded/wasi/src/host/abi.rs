//! WASI's numbers and records, and checked access to the guest's memory.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use runward_workspace::{Errno as Host, FileType, Metadata, MetadataExt};

pub const RIGHT_READ: u64 = 1 << 1;
pub const RIGHT_WRITE: u64 = 1 << 6;
pub const RIGHTS_SEEK_AND_TELL: u64 = (1 << 2) | (1 << 5);
pub const RIGHTS_ALL: u64 = (1 << 28) - 1;
/// Listing, and the calls that take a path.
pub const RIGHTS_ONLY_OF_DIRECTORIES: u64 = (0xfff << 9) | (0b111 << 24);
/// Seeking, advice, allocating and setting sizes.
pub const RIGHTS_ONLY_OF_FILES: u64 = RIGHTS_SEEK_AND_TELL | (0b11 << 7) | (1 << 19) | (1 << 22);

pub const FLAG_APPEND: u32 = 1;
pub const FLAG_NONBLOCK: u32 = 1 << 2;
pub const FLAGS_SYNC: u32 = (1 << 1) | (1 << 3) | (1 << 4);
pub const FLAGS_ALL: u32 = FLAG_APPEND | FLAG_NONBLOCK | FLAGS_SYNC;

const MAX_VECTORS: u32 = 1024;

pub type Result<T = ()> = std::result::Result<T, Fault>;

/// The error numbers of WASI that this host returns.
#[derive(Clone, Copy, Debug)]
pub enum Errno {
    Success = 0,
    Acces = 2,
    Again = 6,
    Badf = 8,
    Busy = 10,
    Dquot = 19,
    Exist = 20,
    Fault = 21,
    Fbig = 22,
    Intr = 27,
    Inval = 28,
    Io = 29,
    Isdir = 31,
    Loop = 32,
    Mfile = 33,
    Mlink = 34,
    Nametoolong = 37,
    Nfile = 41,
    Noent = 44,
    Nomem = 48,
    Nospc = 51,
    Notdir = 54,
    Notempty = 55,
    Notsock = 57,
    Notsup = 58,
    Nxio = 60,
    Overflow = 61,
    Perm = 63,
    Rofs = 69,
    Spipe = 70,
    Txtbsy = 74,
    Xdev = 75,
}

pub enum Fault {
    Errno(Errno),
    /// Ends the guest, as SIGPIPE would.
    BrokenPipe,
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Host::from_io_error(&error).map_or(Errno::Io.into(), Self::from)
    }
}

impl From<Host> for Fault {
    fn from(errno: Host) -> Self {
        Self::Errno(match errno {
            Host::PIPE => return Self::BrokenPipe,
            Host::ACCESS => Errno::Acces,
            Host::AGAIN => Errno::Again,
            Host::BADF => Errno::Badf,
            Host::BUSY => Errno::Busy,
            Host::DQUOT => Errno::Dquot,
            Host::EXIST => Errno::Exist,
            Host::FBIG => Errno::Fbig,
            Host::INTR => Errno::Intr,
            Host::INVAL => Errno::Inval,
            Host::ISDIR => Errno::Isdir,
            Host::LOOP => Errno::Loop,
            Host::MFILE => Errno::Mfile,
            Host::MLINK => Errno::Mlink,
            Host::NAMETOOLONG => Errno::Nametoolong,
            Host::NFILE => Errno::Nfile,
            Host::NOENT => Errno::Noent,
            Host::NOMEM => Errno::Nomem,
            Host::NOSPC => Errno::Nospc,
            Host::NOTDIR => Errno::Notdir,
            Host::NOTEMPTY => Errno::Notempty,
            Host::NOTSUP => Errno::Notsup,
            Host::NXIO => Errno::Nxio,
            Host::OVERFLOW => Errno::Overflow,
            Host::PERM => Errno::Perm,
            Host::ROFS => Errno::Rofs,
            Host::SPIPE => Errno::Spipe,
            Host::TXTBSY => Errno::Txtbsy,
            Host::XDEV => Errno::Xdev,
            _ => Errno::Io,
        })
    }
}

pub struct Memory<'a>(pub &'a mut [u8]);

impl Memory<'_> {
    pub fn bytes(&mut self, at: u32, length: u32) -> Result<&mut [u8]> {
        let rest = self.0.get_mut(at as usize..);
        Ok(rest.and_then(|rest| rest.get_mut(..length as usize)).ok_or(Errno::Fault)?)
    }

    pub fn put(&mut self, at: u32, bytes: &[u8]) -> Result {
        let length = bytes.len().try_into().map_err(|_| Errno::Overflow)?;
        self.bytes(at, length)?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn put_size(&mut self, at: u32, size: usize) -> Result {
        self.put(at, &u32::try_from(size).map_err(|_| Errno::Overflow)?.to_le_bytes())
    }

    /// Writes a record in which every field starts a 64-bit word.
    pub fn put_words(&mut self, at: u32, words: &[u64]) -> Result {
        self.put(at, &record(words))
    }

    /// The address and length of each buffer in a list, without the empty ones.
    pub fn vectors(&mut self, at: u32, count: u32) -> Result<Vec<(u32, u32)>> {
        if count > MAX_VECTORS {
            return Err(Errno::Inval.into());
        }
        let all = words(self.bytes(at, count * 8)?).map(|word| (word as u32, (word >> 32) as u32));
        Ok(all.filter(|(_, length)| *length > 0).collect())
    }
}

/// `EINVAL` unless every bit of `flags` is among the `known`.
pub fn check_flags(flags: u32, known: u32) -> Result<u32> {
    if flags & !known == 0 { Ok(flags) } else { Err(Errno::Inval.into()) }
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word))
}

pub fn record(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn file_type(file_type: FileType) -> u64 {
    match file_type {
        FileType::BlockDevice => 1,
        FileType::CharacterDevice => 2,
        FileType::Directory => 3,
        FileType::RegularFile => 4,
        FileType::Symlink => 7,
        _ => 0,
    }
}

pub fn type_of(metadata: &Metadata) -> u64 {
    file_type(FileType::of(metadata))
}

pub fn filestat(found: &Metadata) -> [u64; 8] {
    let time = |seconds: i64, nanos: i64| {
        u64::try_from(seconds.saturating_mul(1_000_000_000).saturating_add(nanos)).unwrap_or(0)
    };
    [
        found.dev(),
        found.ino(),
        type_of(found),
        found.nlink(),
        found.size(),
        time(found.atime(), found.atime_nsec()),
        time(found.mtime(), found.mtime_nsec()),
        time(found.ctime(), found.ctime_nsec()),
    ]
}

/// The access and modification times to set. Each has two bits in `flags`: the time given, and now.
pub fn times(accessed: u64, modified: u64, flags: u32) -> Result<[Option<SystemTime>; 2]> {
    check_flags(flags, 0b1111)?;
    let choose = |nanos, bits: u32| match bits & 0b11 {
        0b00 => Ok(None),
        0b01 => Ok(Some(UNIX_EPOCH + Duration::from_nanos(nanos))),
        0b10 => Ok(Some(SystemTime::now())),
        _ => Err(Errno::Inval),
    };
    Ok([choose(accessed, flags)?, choose(modified, flags >> 2)?])
}
