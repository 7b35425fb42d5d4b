//! Keeps a shell within its memory.
//!
//! A failed allocation aborts a process, which then cannot report. So the first process is watched from a second thread,
//! and only those that it forks get a hard limit: their parent sees the abort.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use runward_protocol::WorkerReport;
use runward_workspace::Guest;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::notes::Notes;
use crate::shell::Shell;

const STACK_BYTES: usize = 128 << 20;
const SAMPLE_EVERY: Duration = Duration::from_millis(10);
const KILLED: i32 = 137;

pub fn run_watched(script: String, cache_dir: PathBuf, guest: Guest<'_>) -> io::Result<i32> {
    let Guest { root, cwd, args, env, stdin, stdout, stderr, memory_bytes, report } = guest;
    let notes = Notes::new()?;
    let shells_notes = notes.clone();
    let (finish, finished) = mpsc::channel();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let (given, report) = (env.clone(), &mut WorkerReport::default());
        let guest = Guest { root, cwd, args, env, stdin, stdout, stderr, memory_bytes, report };
        let mut shell = Shell::new(guest, cache_dir, shells_notes);
        let outcome = shell.run_script(script.as_bytes());
        let code = shell.finish(outcome);
        finish.send((code, shell.exported_changes(&given))).ok();
    })?;
    let code = loop {
        match finished.recv_timeout(SAMPLE_EVERY) {
            Ok((code, changes)) => {
                report.env = changes;
                break code;
            }
            Err(RecvTimeoutError::Disconnected) => {
                notes.add("The embedded shell failed with an internal error.");
                break 70;
            }
            Err(RecvTimeoutError::Timeout) if private_bytes() > Some(memory_bytes) => {
                notes.out_of_memory(memory_bytes);
                break KILLED;
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    };
    notes.read_into(report);
    Ok(code)
}

/// For the first fork of a line of descent; later ones inherit it.
pub fn limit_this_process(memory_bytes: u64) {
    let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
    // JavaScript and WebAssembly count for themselves, and should get there first.
    let headroom = STACK_BYTES as u64 + memory_bytes / 2 + (64 << 20);
    setrlimit(Resource::Data, limit(memory_bytes.saturating_add(headroom))).ok();
    setrlimit(Resource::Core, limit(0)).ok();
}

fn private_bytes() -> Option<u64> {
    let statm = std::fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = statm.split(' ').skip(1).map(|field| field.parse::<u64>().ok());
    let (resident, shared) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
}
