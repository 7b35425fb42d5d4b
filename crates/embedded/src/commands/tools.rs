//! Runs the commands of `runward_tools`, which know only the workspace and three streams.

use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;

use runward_tools::Call;
use runward_workspace::OpenOptions;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::process::{Pid, Signal, kill_process};

use super::system::make_fifo;
use crate::shell::{Flow, Outcome, Shell};
use crate::stream::Stream;
use crate::syntax::Access;
use crate::{Bytes, lossy, number};

/// A FIFO in the workspace that stands in for `/dev/fd/N` while a command runs.
struct Bridge {
    given: Bytes,
    fifo: Bytes,
    pump: Pid,
    is_output: bool,
}

/// Counts what passes, and shows bridges under the names that they were given.
struct Output<'a> {
    inner: &'a mut dyn Write,
    bridges: &'a [Bridge],
    count: u64,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let find = |rest: &[u8]| {
            self.bridges
                .iter()
                .filter_map(|bridge| Some((memchr::memmem::find(rest, &bridge.fifo)?, bridge)))
                .min_by_key(|(at, _)| *at)
        };
        let mut rest = bytes;
        while let Some((at, bridge)) = find(rest) {
            self.inner.write_all(&[&rest[..at], &bridge.given].concat())?;
            rest = &rest[at + bridge.fifo.len()..];
        }
        self.inner.write_all(rest)?;
        self.count += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn bridge(shell: &mut Shell, given: &[u8]) -> Outcome<Option<Bridge>> {
    let descriptor = given
        .strip_prefix(b"/dev/fd/")
        .and_then(number::<i32>)
        .filter(|descriptor| *descriptor > 2);
    let Some(mut stream) = descriptor.and_then(|_| shell.device(given)) else { return Ok(None) };
    let is_output = stream
        .file()
        .is_some_and(|file| fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::WRONLY)));
    let fifo = format!("/.fd-{:08x}", getrandom::u32().unwrap_or_default()).into_bytes();
    let reader = make_fifo(shell, &fifo).and_then(|()| {
        is_output
            .then(|| shell.root.open_file(shell.path(&fifo), &OpenOptions::default()))
            .transpose()
    });
    let reader = reader
        .map_err(|_| shell.refuse("process substitution in a workspace that cannot hold a FIFO"))?;
    let pump = shell.fork(|shell| {
        shell.descriptors.clear();
        let copied = match reader {
            None => shell
                .open(&fifo, Access::Append)
                .and_then(|mut writer| io::copy(&mut stream, &mut writer)),
            Some(mut reader) => {
                poll(&mut [PollFd::new(&reader, PollFlags::IN)], None)
                    .and_then(|_| fcntl_setfl(&reader, OFlags::empty()))
                    .ok();
                io::copy(&mut reader, &mut stream)
            }
        };
        Ok(copied.is_err().into())
    })?;
    Ok(Some(Bridge { given: given.into(), fifo, pump, is_output }))
}

fn dismantle(shell: &Shell, Bridge { fifo, pump, is_output, .. }: Bridge) {
    let path = shell.path(&fifo);
    if is_output {
        // The pump waits for a writer to come and go, and the command may never have opened the FIFO.
        shell.root.open_file(&path, &OpenOptions { write: true, ..OpenOptions::default() }).ok();
    } else {
        kill_process(pump, Signal::KILL).ok();
    }
    shell.root.remove_file(path).ok();
    shell.reap(pump, true);
}

/// `cat a >> a`
fn reads_own_output(shell: &Shell, name: &[u8]) -> bool {
    let output = shell
        .stream(1)
        .regular_file()
        .and_then(|file| file.metadata().ok())
        .filter(|found| found.len() > 0);
    output.is_some_and(|output| {
        shell
            .root
            .metadata(shell.path(name))
            .is_ok_and(|input| (input.dev(), input.ino()) == (output.dev(), output.ino()))
    })
}

pub fn run(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (name, mut arguments, mut bridges) = (lossy(&words[0]), words[1..].to_vec(), Vec::new());
    if name == "cat"
        && let Some(file) = arguments.iter().find(|file| reads_own_output(shell, file))
    {
        return shell.fail(1, format_args!("cat: {}: input file is output file", lossy(file)));
    }
    let appends = arguments.iter().any(|argument| argument == b"-a");
    let written = arguments.iter().filter(|argument| name == "tee" && !argument.starts_with(b"-"));
    let backups: Vec<_> = written.filter_map(|file| shell.back_up(file, appends)).collect();
    let bridged = arguments.iter_mut().try_for_each(|argument| {
        bridges
            .extend(bridge(shell, argument)?.inspect(|bridge| argument.clone_from(&bridge.fifo)));
        Ok(())
    });
    let mut stdout = Output { inner: &mut shell.stream(1), bridges: &bridges, count: 0 };
    let mut stderr = Output { inner: &mut shell.stream(2), bridges: &bridges, count: 0 };
    let stdin = shell.stream(0);
    let start = stdin
        .regular_file()
        .filter(|_| name == "head")
        .and_then(|mut file| file.stream_position().ok());
    let outcome = bridged.and_then(|()| call(shell, &name, &arguments, &mut stdout, &mut stderr));
    // `head` leaves the rest of a file for the next command.
    if let (Some(start), Some(mut file)) = (start, stdin.file())
        && file.stream_position().is_ok_and(|now| now > start + stdout.count)
    {
        file.seek(SeekFrom::Start(start + stdout.count)).ok();
    }
    bridges.into_iter().for_each(|bridge| dismantle(shell, bridge));
    if outcome == Err(Flow::Refused) {
        backups.into_iter().for_each(|backup| shell.restore(backup));
    }
    outcome
}

fn call(
    shell: &mut Shell,
    name: &str,
    args: &[Bytes],
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> Outcome {
    let Some(tool) = runward_tools::find(name) else { return shell.not_found(name.as_bytes()) };
    let (root, cwd, env, umask) =
        (shell.root.clone(), shell.cwd.clone(), shell.environment(), shell.umask);
    let (mut stdin, mut notes) = (shell.stream(0), Vec::new());
    let inherited = if name == "xargs" { Stream::Null } else { stdin.clone() };
    let spawn = &mut |words: &[Bytes], output: &mut dyn Write| {
        // `xargs` stops at 255.
        shell
            .processes
            .check_refusal()
            .and_then(|()| shell.spawn(words, inherited.clone(), output))
            .unwrap_or(255)
    };
    let status = tool(&mut Call {
        name,
        args,
        root: &root,
        cwd: &cwd,
        env: &env,
        umask,
        stdin: &mut stdin,
        stdout,
        stderr,
        notes: &mut notes,
        spawn,
    });
    if !notes.is_empty() {
        notes.iter().for_each(|note| shell.notes.add(note));
        shell.notes.add("The embedded shell stopped there.");
        return Err(shell.processes.announce_refusal());
    }
    shell.processes.check_refusal().map(|()| status)
}

/// For `printf '%(…)T'`. `None` is now.
pub fn format_time(shell: &mut Shell, seconds: Option<i64>, layout: &[u8]) -> Outcome<Bytes> {
    let mut arguments = vec![[b"+", layout].concat()];
    arguments.extend(seconds.map(|seconds| format!("--date=@{seconds}").into()));
    let (mut text, mut stderr) = (Vec::new(), shell.stream(2));
    call(shell, "date", &arguments, &mut text, &mut stderr)?;
    text.pop();
    Ok(text)
}
