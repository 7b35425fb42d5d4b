//! What a shell needs of its host. A child of the shell is a forked process on Unix and a thread on Windows, and the
//! rest of this crate calls both a process.

mod resources;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use resources::{SAMPLE_EVERY, cores, private_bytes};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

pub type Pid = i32;
/// By the host's number.
pub type Signal = i32;

pub const KILL: Signal = 9;
/// For each thread that runs a shell. It is only reserved until it is used.
pub const STACK_BYTES: usize = 128 << 20;

/// What a process unwinds with when a signal ends it.
pub struct Killed(pub Signal);

/// The signals that end a shell only after its `EXIT` trap.
pub fn deferrable_signals() -> impl Iterator<Item = (&'static str, Signal)> {
    let names = ["HUP", "INT", "USR1", "USR2", "PIPE", "ALRM", "TERM"];
    SIGNALS.into_iter().filter(move |(name, _)| names.contains(name))
}

pub enum Ending {
    /// An exit code, or 128 and a signal.
    Status(i32),
    #[cfg_attr(windows, expect(dead_code))]
    OutOfMemory,
    #[cfg_attr(windows, expect(dead_code))]
    OutOfStack,
}

/// What `uname` tells, as far as the host has it.
pub struct Host {
    pub kernel: String,
    pub machine: String,
    pub name: Option<String>,
    pub release: Option<String>,
    pub version: Option<String>,
}
