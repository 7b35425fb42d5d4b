use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode};
use std::time::Duration;

use runward_protocol::Stream;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::stdio::stdin;
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, tcflush, tcgetattr, tcgetpgrp, tcsetattr,
};
use tokio::signal::unix::{self, SignalKind};

use super::Signal;

/// A variable that names a directory, and where that is under the home directory if it does not.
pub const STATE_BASE: (&str, &str) = ("XDG_STATE_HOME", ".local/state");
pub const CONFIG_BASE: (&str, &str) = ("XDG_CONFIG_HOME", ".config");

const FOREGROUND_POLL: Duration = Duration::from_millis(100);

pub struct SignalListener(unix::Signal);

impl SignalListener {
    pub fn new(signal: Signal) -> io::Result<Self> {
        unix::signal(SignalKind::from_raw(signal.number())).map(Self)
    }

    pub async fn recv(&mut self) -> Option<()> {
        self.0.recv().await
    }
}

/// Whether our parent had us ignore it.
pub fn is_ignored(signal: Signal) -> bool {
    if !cfg!(target_os = "linux") {
        // There is no `/proc`, but a child inherits the setting, and so outlives the signal.
        let line = format!("kill -{} $$", signal.number());
        let probe = Command::new("/bin/sh").args(["-c", &line]).env_clear().output();
        return probe.is_ok_and(|probe| probe.status.success());
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal.number() - 1)) != 0)
}

/// How we pass on a command's own exit code.
pub fn exit_code(code: i32) -> ExitCode {
    u8::try_from(code).unwrap_or(u8::MAX).into()
}

pub fn write_raw(stream: Stream, mut bytes: &[u8]) -> io::Result<()> {
    let fd = descriptor(stream);
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            // Some parents, Node among them, leave the descriptor non-blocking.
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Whether [`write_raw`] would take this much at once.
pub fn has_room(stream: Stream, length: usize) -> bool {
    let fd = descriptor(stream);
    let mut ready = [PollFd::new(&fd, PollFlags::OUT)];
    length <= rustix::pipe::PIPE_BUF && poll(&mut ready, Some(&Default::default())) == Ok(1)
}

fn descriptor(stream: Stream) -> BorrowedFd<'static> {
    match stream {
        Stream::Stdout => rustix::stdio::stdout(),
        Stream::Stderr => rustix::stdio::stderr(),
    }
}

pub fn stderr_file() -> io::Result<File> {
    Ok(io::stderr().as_fd().try_clone_to_owned()?.into())
}

pub fn stdin_is_null() -> bool {
    let (Ok(ours), Ok(null)) = (rustix::fs::fstat(stdin()), rustix::fs::stat("/dev/null")) else {
        return false;
    };
    FileType::from_raw_mode(ours.st_mode).is_char_device() && ours.st_rdev == null.st_rdev
}

/// 0 at the end, or when the input is no longer wanted.
pub fn read_stdin(buffer: &mut [u8], is_unwanted: impl Fn() -> bool) -> io::Result<usize> {
    loop {
        // A read of the terminal from the background would stop us, and a poll does not. So wait in the poll, and look
        // where we are only once there is something to read.
        if poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None) == Err(Errno::INTR) {
            continue;
        }
        // Once the job is over, what is typed may be the answer to a question of ours.
        if is_unwanted() {
            return Ok(0);
        } else if poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&Timespec::default()))
            == Ok(0)
        {
            // A question has taken it.
            continue;
        }
        if tcgetpgrp(stdin()).is_ok_and(|group| group != getpgrp()) {
            std::thread::sleep(FOREGROUND_POLL);
            continue;
        }
        match rustix::io::read(stdin(), &mut *buffer) {
            Err(Errno::INTR | Errno::AGAIN) => {}
            // The terminal has gone.
            Err(Errno::IO) if !stdin_is_file() => return Ok(0),
            result => return Ok(result?),
        }
    }
}

fn stdin_is_file() -> bool {
    rustix::fs::fstat(stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

/// Reads a line from the terminal on stdin, without showing it. `prompt` is called once that is safe.
pub fn read_unseen_line(prompt: impl FnOnce()) -> io::Result<String> {
    let (stdin, mut line) = (io::stdin(), String::new());
    let usual = tcgetattr(&stdin)?;
    let mut silent = usual.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    tcsetattr(&stdin, OptionalActions::Flush, &silent)?;
    prompt();
    let read = stdin.read_line(&mut line);
    tcsetattr(&stdin, OptionalActions::Now, &usual)?;
    read.map(|_| line)
}

/// The user's terminal. Not stdin, which is the command's.
pub struct Terminal(File);

impl Terminal {
    /// What the user must do once a question is withdrawn.
    pub const AFTER_WITHDRAWAL: &str = "";

    pub fn open() -> Option<Self> {
        if !io::stdin().is_terminal() && !io::stderr().is_terminal() {
            return None;
        }
        let terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
        (tcgetpgrp(&terminal).ok()? == getpgrp()).then_some(Self(terminal))
    }

    /// What was typed before the question showed is no answer to it.
    pub fn ask(mut self, question: &str, is_withdrawn: impl Fn() -> bool) -> io::Result<String> {
        tcflush(&self.0, QueueSelector::IFlush)?;
        // A job's output may have left a sequence open, text concealed, or another character set chosen.
        self.0.write_all(b"\x18\x1b[0m\x1b(B\x0f")?;
        self.0.write_all(question.as_bytes())?;
        // A read could not be given up, and would take the next line from the command.
        let pause = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        while matches!(
            poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&pause)),
            Ok(0) | Err(Errno::INTR)
        ) {
            if is_withdrawn() {
                tcflush(&self.0, QueueSelector::IFlush)?;
                return Ok(String::new());
            }
        }
        let mut line = String::new();
        BufReader::new(self.0).read_line(&mut line).map(|_| line)
    }
}

/// Starts a process that a signal to our group misses.
pub fn spawn_apart(command: &mut Command) -> io::Result<Child> {
    // A pipe that we inherited would otherwise stay open, and its reader waiting, for as long as the server lives.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    command.process_group(0).spawn()
}

pub fn leave_terminal() -> io::Result<()> {
    Ok(rustix::process::setsid().map(drop)?)
}

/// Replaces this process with `command`, with `input` on its stdin. Returns `Ok` only where that cannot be done.
pub fn restart_with(command: &mut Command, input: &str) -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(input.as_bytes())?;
    drop(writer);
    Err(command.stdin(reader).exec())
}

/// The program that opens a file for the user, where there is a desktop.
pub fn opener() -> Option<Command> {
    if cfg!(target_os = "macos") {
        return Some(Command::new("open"));
    }
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")).then(|| Command::new("xdg-open"))
}

pub fn parent_process() -> Option<u32> {
    Some(std::os::unix::process::parent_id())
}

pub fn is_alive(process: u32) -> bool {
    let pid = rustix::process::Pid::from_raw(process.cast_signed());
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
}

/// Another process's working directory.
pub fn directory_of(process: u32) -> Option<PathBuf> {
    if cfg!(target_os = "linux") {
        return std::fs::read_link(format!("/proc/{process}/cwd")).ok();
    }
    let mut lsof = Command::new("/usr/sbin/lsof");
    let listed = lsof.args(["-a", "-d", "cwd", "-Fn", "-p", &process.to_string()]).output().ok()?;
    String::from_utf8_lossy(&listed.stdout)
        .lines()
        .find_map(|line| line.strip_prefix('n').map(Into::into))
}

pub fn make_executable(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fchmod(file, rustix::fs::Mode::RWXU)?)
}
