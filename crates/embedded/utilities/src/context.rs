//! A running command: its streams, its status and how it stops.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use runward_workspace::Root;
pub use runward_workspace::reason;

use crate::{Call, Descriptors, Spawn};

pub const BUFFER_BYTES: usize = 64 * 1024;
pub const CLOSED_STATUS: i32 = 141;
const REFUSED_STATUS: i32 = 2;

/// Variables that change what GNU's tools do, each with those tools. A tool refuses to run while one of its own is set.
const UNSUPPORTED_VARIABLES: [(&str, &str); 7] = [
    ("_POSIX2_VERSION", "sort tail touch uniq"),
    ("BLOCK_SIZE BLOCKSIZE DU_BLOCK_SIZE LS_BLOCK_SIZE", "du ls"),
    ("QUOTING_STYLE", "ls patch stat"),
    ("TIME_STYLE", "ls"),
    ("TAR_OPTIONS TAPE GZIP", "tar gzip gunzip zcat"),
    ("VERSION_CONTROL PATCH_VERSION_CONTROL SIMPLE_BACKUP_SUFFIX", "patch"),
    ("AWKPATH COLS", "awk gawk sed"),
];

/// Why a command ends early.
#[derive(Debug)]
pub enum Stop {
    /// Something that the GNU tool does, and we do not.
    Refused(String),
    /// A mistake that the GNU tool reports too.
    Invalid(String),
    Io(io::Error),
    Exit(i32),
}

pub type Result<T = ()> = std::result::Result<T, Stop>;

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub fn refuse<T>(what: impl Display) -> Result<T> {
    Err(Stop::Refused(what.to_string()))
}

pub fn invalid<T>(message: impl Display) -> Result<T> {
    Err(Stop::Invalid(message.to_string()))
}

pub fn refuse_if(holds: bool, what: impl Display) -> Result {
    if holds { refuse(what) } else { Ok(()) }
}

pub fn invalid_if(holds: bool, message: impl Display) -> Result {
    if holds { invalid(message) } else { Ok(()) }
}

/// For messages only: data never passes through here.
pub fn show(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

pub type Cx<'a> = &'a Context<'a>;

/// Shared rather than borrowed mutably, so that an input can flush the output before it blocks.
pub struct Context<'a> {
    pub name: &'static str,
    pub args: &'a [Vec<u8>],
    pub root: &'a Root,
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    pub umask: u32,
    pub descriptors: &'a Descriptors,
    pub heed_signals: fn(),
    pub sleep: fn(Duration),
    pub status: Cell<i32>,
    pub stdin: RefCell<&'a mut dyn Read>,
    pending: RefCell<Vec<u8>>,
    stdout: RefCell<&'a mut dyn Write>,
    stderr: RefCell<&'a mut dyn Write>,
    spawn: RefCell<&'a mut Spawn<'a>>,
}

pub fn run(call: &mut Call<'_>, name: &'static str, command: fn(Cx<'_>) -> Result) -> i32 {
    let cx = Context {
        name,
        args: call.args,
        root: call.root,
        cwd: call.cwd,
        env: call.env,
        umask: call.umask,
        descriptors: call.descriptors,
        heed_signals: call.heed_signals,
        sleep: call.sleep,
        status: Cell::new(0),
        stdin: RefCell::new(&mut *call.stdin),
        pending: RefCell::default(),
        stdout: RefCell::new(&mut *call.stdout),
        stderr: RefCell::new(&mut *call.stderr),
        spawn: RefCell::new(&mut *call.spawn),
    };
    let outcome = cx.check_environment().and_then(|()| command(&cx));
    let flushed = cx.flush().map_err(Stop::Io);
    // An early success does not hide a last write that failed.
    match if matches!(outcome, Err(Stop::Exit(0))) {
        flushed.and(outcome)
    } else {
        outcome.and(flushed)
    } {
        Ok(()) => {}
        Err(Stop::Exit(status)) => cx.status.set(status),
        Err(Stop::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => return CLOSED_STATUS,
        Err(Stop::Io(error)) => cx.fail(reason(&error)),
        Err(Stop::Invalid(message)) => cx.fail(message),
        Err(Stop::Refused(what)) => {
            cx.warn(format_args!("not supported: {what}"));
            call.notes.push(format!("The embedded `{name}` does not support {what}."));
            return REFUSED_STATUS;
        }
    }
    cx.status.get()
}

impl Context<'_> {
    fn check_environment(&self) -> Result {
        let applies = |(_, tools): &&(_, &str)| tools.split(' ').any(|tool| tool == self.name);
        let own = UNSUPPORTED_VARIABLES.iter().filter(applies).flat_map(|row| row.0.split(' '));
        let mut names = own.chain((self.name != "jq").then_some("POSIXLY_CORRECT"));
        let set = names.find(|name| self.env.contains_key(*name));
        set.map_or(Ok(()), |name| refuse(format!("the variable {name}")))
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<()> {
        let mut pending = self.pending.borrow_mut();
        if pending.len() + bytes.len() < BUFFER_BYTES {
            pending.extend_from_slice(bytes);
            return Ok(());
        }
        drop(pending);
        self.flush()?;
        self.stdout.borrow_mut().write_all(bytes)
    }

    pub fn put_line(&self, bytes: &[u8], end: u8) -> io::Result<()> {
        self.put(bytes)?;
        self.put(&[end])
    }

    /// Makes `write!(cx, …)` work.
    pub fn write_fmt(&self, arguments: fmt::Arguments<'_>) -> io::Result<()> {
        let mut pending = self.pending.borrow_mut();
        pending.write_fmt(arguments)?;
        drop(pending);
        self.put(b"")
    }

    pub fn flush(&self) -> io::Result<()> {
        let (mut pending, mut stdout) = (self.pending.borrow_mut(), self.stdout.borrow_mut());
        let written = stdout.write_all(&pending);
        pending.clear();
        written.and_then(|()| stdout.flush())
    }

    pub fn put_error(&self, bytes: &[u8]) {
        // A broken stdout shows again at its next use, and a broken stderr has nowhere to be reported.
        let _ = self.flush();
        let _ = self.stderr.borrow_mut().write_all(bytes);
    }

    pub fn warn(&self, message: impl Display) {
        self.put_error(format!("{}: {message}\n", self.name).as_bytes());
    }

    /// Reports an error that the command carries on after.
    pub fn fail(&self, message: impl Display) {
        self.warn(message);
        let one_is_an_answer =
            ["grep", "egrep", "fgrep", "diff", "cmp", "sort", "ls", "awk", "gawk", "tar"];
        self.status.set(if one_is_an_answer.contains(&self.name) { 2 } else { 1 });
    }

    /// Reports a failure as `action 'name': reason`, or without an action as `name: reason`.
    pub fn check<T>(&self, action: &str, name: &[u8], result: io::Result<T>) -> Option<T> {
        let report = |error| match action {
            "" => self.fail(format_args!("{}: {}", show(name), reason(&error))),
            _ => self.fail(format_args!("{action} '{}': {}", show(name), reason(&error))),
        };
        result.map_err(report).ok()
    }

    pub fn spawn(&self, command: &[Vec<u8>]) -> io::Result<i32> {
        self.flush()?;
        Ok((self.spawn.borrow_mut())(command, None))
    }

    pub fn spawn_into(&self, command: &[Vec<u8>], stdout: &mut dyn Write) -> i32 {
        (self.spawn.borrow_mut())(command, Some(stdout))
    }

    pub fn is_utf8(&self) -> bool {
        self.is_utf8_for("LC_CTYPE")
    }

    pub fn is_utf8_for(&self, category: &str) -> bool {
        let mut values =
            ["LC_ALL", category, "LANG"].into_iter().filter_map(|key| self.env.get(key));
        values
            .find(|value| !value.is_empty())
            .is_some_and(|value| value.to_ascii_lowercase().replace('-', "").contains("utf8"))
    }
}
