//! `node` and `wasm`.

use std::io;
use std::os::fd::OwnedFd;

use runward_javascript::Program;
use runward_protocol::WorkerReport;
use runward_workspace::Guest;

use crate::Bytes;
use crate::shell::{Outcome, Shell};
use crate::stream::Stream;

fn text(shell: &Shell, bytes: &[u8]) -> Outcome<String> {
    String::from_utf8(bytes.into())
        .map_err(|_| shell.refuse("code or arguments for `node` or `wasm` that are not UTF-8"))
}

/// A guest needs real descriptors, so a device becomes a pipe with a thread at the other end.
fn descriptor(mut stream: Stream, is_input: bool) -> io::Result<OwnedFd> {
    if let Some(file) = stream.file() {
        return Ok(file.try_clone()?.into());
    }
    let (mut reader, mut writer) = io::pipe()?;
    if !is_input {
        std::thread::Builder::new().spawn(move || io::copy(&mut reader, &mut io::sink()))?;
        return Ok(writer.into());
    }
    let is_random = matches!(stream, Stream::Random);
    if io::Read::read(&mut stream, &mut [0]).is_ok_and(|count| count > 0) {
        // It keeps a reader, so that it blocks rather than gets SIGPIPE when the guest is done.
        let kept = reader.try_clone()?;
        std::thread::Builder::new().spawn(move || {
            (
                io::copy(&mut if is_random { Stream::Random } else { Stream::Zero }, &mut writer),
                kept,
            )
        })?;
    }
    Ok(reader.into())
}

fn run(shell: &Shell, arguments: &[Bytes], start: impl FnOnce(Guest<'_>) -> i32) -> Outcome {
    let mut report = WorkerReport::default();
    let [stdin, stdout, stderr] =
        [0, 1, 2].map(|number| shell.obtain(descriptor(shell.stream(number), number == 0)));
    let status = start(Guest {
        root: shell.root.clone(),
        cwd: shell.root.canonicalize(&shell.cwd).unwrap_or_else(|_| shell.cwd.clone()),
        args: arguments.iter().map(|argument| text(shell, argument)).collect::<Outcome<_>>()?,
        env: shell.environment(),
        stdin: stdin?,
        stdout: stdout?,
        stderr: stderr?,
        memory_bytes: shell.memory_bytes,
        report: &mut report,
    });
    report.notes.iter().for_each(|note| shell.notes.add(note));
    if report.out_of_memory {
        shell.notes.mark_out_of_memory();
    }
    Ok(status)
}

pub fn node(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    // `-pe` is `-p`.
    let words: Vec<_> = words
        .iter()
        .enumerate()
        .map(|(at, word)| if at == 1 && word == b"-pe" { b"-p".into() } else { word.clone() })
        .collect();
    let flags = shell.flags(&words, "+e|eval: p|print: v|version input-type: no-warnings")?;
    let (program, arguments) = match (flags.value("e"), flags.value("p"), &flags.operands[..]) {
        _ if flags.has("v") => (Program::Source("console.log(process.version)".into()), &[][..]),
        (Some(source), _, arguments) => (Program::Source(text(shell, source)?), arguments),
        (_, Some(source), arguments) => {
            (Program::Source(format!("console.log(eval({:?}))", text(shell, source)?)), arguments)
        }
        (_, _, [file, arguments @ ..]) if file != b"-" => {
            (Program::File(text(shell, file)?), arguments)
        }
        (_, _, arguments) => (
            Program::Source(text(shell, &shell.read_all(b"/dev/stdin").unwrap_or_default())?),
            arguments,
        ),
    };
    run(shell, arguments, |guest| runward_javascript::run(program, guest))
}

pub fn wasm(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+function|invoke:")?;
    let [file, arguments @ ..] = &flags.operands[..] else {
        return shell.fail(2, "usage: wasm [--function NAME] FILE [ARG]...");
    };
    let (file, function) =
        (text(shell, file)?, flags.value("function").map(|name| text(shell, name)).transpose()?);
    run(shell, arguments, |guest| {
        runward_wasi::run(&file, function.as_deref(), &shell.cache_dir, guest)
    })
}
