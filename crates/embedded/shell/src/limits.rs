//! Keeps a shell within its memory.
//!
//! A failed allocation aborts a process, which then cannot report. So the first process is watched from a second thread,
//! and only those that it forks get a hard limit: their parent sees the abort. Where children are threads, they are
//! all watched as one.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};

use runward_protocol::EnvChanges;
use runward_workspace::Guest;

use crate::flow::REFUSED;
use crate::notes::Notes;
use crate::platform::{self, SAMPLE_EVERY, STACK_BYTES, private_bytes};
use crate::shell::{Job, Shell};

const KILLED: i32 = 137;

pub fn run_watched(
    script: String,
    wasm_cache: crate::wasm::Cache,
    guest: Guest<'_>,
) -> io::Result<i32> {
    let Guest { root, cwd, args, env, stdin, stdout, stderr, memory_bytes, report } = guest;
    let streams = [platform::first_input(stdin)?, stdout.into(), stderr.into()];
    let job = Job { root, cwd, wasm_cache, args, env, streams, memory_bytes };
    let notes = Notes::new()?;
    let shells_notes = notes.clone();
    let (finish, finished) = mpsc::channel();
    platform::take_signals(false);
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        platform::take_signals(true);
        let mut changes = EnvChanges::default();
        let code = platform::run_first(&shells_notes, || {
            let given = job.env.clone();
            let mut shell = Shell::new(job, shells_notes.clone());
            let code = shell.run_to_end(|shell| {
                shell.start_variables().and_then(|()| shell.run_main(script.as_bytes()))
            });
            changes = shell.exported_changes(&given);
            code
        });
        finish.send((code, changes)).ok();
    })?;
    let code = loop {
        match finished.recv_timeout(SAMPLE_EVERY) {
            Ok((code, changes)) => {
                report.env = changes;
                break code;
            }
            Err(RecvTimeoutError::Disconnected) => {
                notes.add("The embedded shell does not support this input (an internal error), so it stopped there.");
                break REFUSED;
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
