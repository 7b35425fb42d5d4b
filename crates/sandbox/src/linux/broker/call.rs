//! One system call that the filter holds, and the ways to answer it.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, Result};

use super::sys;

/// A held call cannot be interrupted, so it does not wait for a full backlog as long as the kernel would.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PATH_BYTES: usize = 4096;
const SHORT_PATH_BYTES: usize = 512;
/// Bounds the way up from a process to its reaper.
const MAX_ANCESTORS: usize = 4096;

pub struct Call<'a> {
    listener: &'a OwnedFd,
    held: libc::seccomp_notif,
    since: Instant,
}

pub enum Answer {
    Return(RawFd),
    /// The caller has its answer, with a descriptor.
    Given,
    /// The kernel runs the call, under the sandbox's other rules.
    GoAhead,
    /// Ask again soon, for a while.
    NotYet,
    /// Ask again soon, for as long as the caller lives.
    Wait,
}

/// A process's `/proc/PID/status`.
pub struct Status(String);

impl Status {
    pub fn of(pid: impl std::fmt::Display) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{pid}/status")).ok()?;
        Some(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Where a field has a value for each namespace, this is the innermost.
    pub fn number(&self, name: &str, radix: u32) -> Option<i32> {
        let values = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        i32::from_str_radix(values.split_ascii_whitespace().next_back()?, radix).ok()
    }

    /// The status of `pid` and of each process above it, up to the supervisor's children. `None` for any other process.
    pub fn lineage(mut pid: i32) -> Option<Vec<Self>> {
        let mut lineage = Vec::new();
        while pid != rustix::process::getpid().as_raw_pid() {
            let status = Self::of(pid).filter(|_| lineage.len() < MAX_ANCESTORS)?;
            pid = status.number("PPid", 10)?;
            lineage.push(status);
        }
        Some(lineage)
    }
}

impl<'a> Call<'a> {
    pub fn receive(listener: &'a OwnedFd) -> Result<Self> {
        Ok(Self { listener, held: sys::receive_call(listener)?, since: Instant::now() })
    }

    pub fn number(&self) -> libc::c_long {
        self.held.data.nr.into()
    }

    pub fn argument(&self, index: usize) -> i32 {
        self.held.data.args[index] as i32
    }

    pub fn wide_argument(&self, index: usize) -> u64 {
        self.held.data.args[index]
    }

    pub fn thread(&self) -> i32 {
        self.held.pid.cast_signed()
    }

    pub fn age(&self) -> Duration {
        self.since.elapsed()
    }

    /// A file in the calling thread's directory in `/proc`.
    pub fn proc(&self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.held.pid).into()
    }

    /// Copies what a pointer argument points to.
    pub fn read(&self, index: usize, buffer: &mut [u8]) -> Result<()> {
        self.memory()?.read_exact_at(buffer, self.wide_argument(index)).map_err(|_| Errno::FAULT)
    }

    /// Copies a string argument.
    pub fn read_text(&self, index: usize) -> Result<OsString> {
        let memory = self.memory()?;
        for length in [SHORT_PATH_BYTES, MAX_PATH_BYTES] {
            let mut bytes = vec![0; length];
            let count =
                memory.read_at(&mut bytes, self.wide_argument(index)).map_err(|_| Errno::FAULT)?;
            if let Some(end) = bytes[..count].iter().position(|byte| *byte == 0) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes));
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    fn memory(&self) -> Result<File> {
        File::open(self.proc("mem")).map_err(|_| Errno::ACCESS)
    }

    /// Gives the caller a descriptor, under a new number or in place of one of its own.
    pub fn give(&self, file: impl AsFd, flags: OFlags, replacing: Option<RawFd>) -> Result<RawFd> {
        fcntl_setfl(&file, flags & OFlags::NONBLOCK)?;
        let how = replacing.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD);
        self.add_descriptor(file, flags, how, replacing.unwrap_or(0))
    }

    /// Ends the call with a new descriptor as its result.
    pub fn answer_with(&self, file: impl AsFd, flags: OFlags) -> Result<Answer> {
        self.add_descriptor(file, flags, libc::SECCOMP_ADDFD_FLAG_SEND, 0).map(|_| Answer::Given)
    }

    fn add_descriptor(
        &self,
        file: impl AsFd,
        flags: OFlags,
        how: libc::c_ulong,
        number: RawFd,
    ) -> Result<RawFd> {
        let request = libc::seccomp_notif_addfd {
            id: self.held.id,
            flags: how as u32,
            srcfd: file.as_fd().as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: (flags & OFlags::CLOEXEC).bits(),
        };
        sys::add_descriptor(self.listener, &request)
    }

    pub fn descriptor_flags(&self, number: RawFd) -> Option<OFlags> {
        let info = std::fs::read_to_string(self.proc(format_args!("fdinfo/{number}"))).ok()?;
        let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
        u32::from_str_radix(octal.trim(), 8).ok().map(OFlags::from_bits_retain)
    }

    /// Says whether the call is over.
    pub fn settle(&self, answer: Result<Answer>) -> bool {
        let (val, error, flags) = match answer {
            Ok(Answer::Given) => return true,
            Ok(Answer::NotYet) if self.age() >= BUSY_TIMEOUT => (0, -libc::ETIMEDOUT, 0),
            Ok(Answer::NotYet | Answer::Wait) => return !sys::is_held(self.listener, self.held.id),
            Ok(Answer::Return(value)) => (value.into(), 0, 0),
            Ok(Answer::GoAhead) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(errno) => (0, -errno.raw_os_error(), 0),
        };
        let answer = libc::seccomp_notif_resp { id: self.held.id, val, error, flags };
        // It fails if the caller has been killed.
        let _ = sys::answer_call(self.listener, &answer);
        true
    }
}
