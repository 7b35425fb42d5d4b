//! The ways a run ends other than by returning, and how each is put to the user.

use std::{fmt, io};

use wasmtime::{Trap, WasmBacktrace};

use crate::STACK_BYTES;
use crate::limits::LimitReached;

const MAX_LISTED: usize = 12;

/// Unwinds a guest that has ended with this code.
#[derive(Debug)]
pub struct Exit(pub i32);

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the program exited with {}", self.0)
    }
}

impl std::error::Error for Exit {}

/// Each text completes a sentence that begins with the module's path.
pub enum Failure {
    /// The guest's own choice, so there is nothing to say.
    Exit(i32),
    NotFound,
    Unusable(String),
    BadArguments(String),
    Trapped {
        what: String,
        backtrace: String,
    },
    OutOfMemory(u64),
}

impl Failure {
    pub fn invalid(error: wasmtime::Error) -> Self {
        Self::Unusable(format!("cannot be compiled: {error:#}"))
    }

    pub fn sentence(&self, path: &str) -> Option<String> {
        Some(match self {
            Self::Exit(_) => return None,
            Self::NotFound => format!("{path} does not exist in the workspace."),
            Self::Unusable(what) | Self::BadArguments(what) | Self::Trapped { what, .. } => {
                format!("{path} {what}.")
            }
            Self::OutOfMemory(limit) => {
                format!("{path} was stopped at the memory limit of {limit} bytes.")
            }
        })
    }

    pub fn backtrace(&self) -> &str {
        if let Self::Trapped { backtrace, .. } = self { backtrace } else { "" }
    }

    /// As a shell reports the same fate of a native program.
    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Exit(code) => *code,
            Self::BadArguments(_) => 2,
            Self::Unusable(_) => 126,
            Self::NotFound => 127,
            Self::Trapped { .. } => 134,
            Self::OutOfMemory(_) => 137,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unusable(format!("cannot be run: {error}"))
    }
}

impl From<wasmtime::Error> for Failure {
    fn from(error: wasmtime::Error) -> Self {
        if let Some(Exit(code)) = error.downcast_ref() {
            return Self::Exit(*code);
        }
        if let Some(LimitReached(limit)) = error.downcast_ref() {
            return Self::OutOfMemory(*limit);
        }
        let backtrace = error.downcast_ref::<WasmBacktrace>().map(|frames| format!("{frames}\n"));
        let what = match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => {
                format!("was stopped by a stack overflow (the limit is {} MiB)", STACK_BYTES >> 20)
            }
            Some(trap) => format!("was stopped by a {trap}"),
            None if backtrace.is_some() => format!("was stopped: {}", error.root_cause()),
            None => return Self::Unusable(format!("cannot be run: {error:#}")),
        };
        Self::Trapped { what, backtrace: backtrace.unwrap_or_default() }
    }
}

/// The first few names, or `None` if there are none.
pub fn list(mut names: impl Iterator<Item = String>) -> Option<String> {
    let shown: Vec<_> =
        names.by_ref().take(MAX_LISTED).map(|name| format!("`{name:.80}`")).collect();
    match names.count() {
        _ if shown.is_empty() => None,
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}
