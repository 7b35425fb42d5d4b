//! `node` and `wasm` need the host's pipes, so a child carries bytes between each of those and one of ours.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;

use super::process::{host_guest, reap, send, spawn};
use super::streams::into_file;
use crate::platform::KILL;
use crate::shell::Shell;
use crate::stream::Stream;

/// Holds nothing back, so that no byte is lost when it is killed.
fn carry(mut from: impl Read, mut to: impl Write) -> i32 {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..count]).is_ok()
    {}
    0
}

/// Runs `node` or `wasm` with the shell's first three descriptors.
pub fn run_guest<T: Send + 'static>(
    shell: &Shell,
    guest: impl FnOnce([File; 3]) -> T + Send + 'static,
) -> io::Result<T> {
    let mut drains = Vec::new();
    let mut output = |stream: Stream| {
        if !matches!(stream, Stream::Pipe(_)) {
            return stream.to_file(false);
        }
        let (reader, writer) = io::pipe()?;
        drains.push(spawn(move || carry(reader, stream))?);
        Ok(into_file(writer))
    };
    let stdout = output(shell.stream(1))?;
    let stderr = match (shell.stream(1), shell.stream(2)) {
        // Through one pipe, they keep their order.
        (Stream::Pipe(first), Stream::Pipe(second)) if Arc::ptr_eq(&first, &second) => {
            stdout.try_clone()?
        }
        (_, other) => output(other)?,
    };
    let (stdin, feed) = match shell.stream(0) {
        Stream::Pipe(source) => {
            let ((reader, writer), from) = (io::pipe()?, Stream::Pipe(source.clone()));
            let stdin = into_file(reader.try_clone()?);
            (stdin, Some((spawn(move || carry(from, writer))?, reader, source)))
        }
        other => (other.to_file(true)?, None),
    };
    let result = host_guest(&shell.notes, move || guest([stdin, stdout, stderr]));
    if let Some((pid, mut reader, source)) = feed {
        // What the guest did not read belongs to the next command.
        send(pid, Some(KILL));
        let mut unused = Vec::new();
        reader.read_to_end(&mut unused)?;
        source.put_back(unused);
        reap(pid, true);
    }
    for pid in drains {
        reap(pid, true);
    }
    result
}
