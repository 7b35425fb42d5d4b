use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::windows::io::AsHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitCode};
use std::sync::{Mutex, PoisonError};

use runward_protocol::Stream;
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
use winapi_util::{HandleRef, console, file};

use super::Signal;

pub const STATE_BASE: (&str, &str) = ("LOCALAPPDATA", r"AppData\Local");
pub const CONFIG_BASE: (&str, &str) = ("APPDATA", r"AppData\Roaming");

const ENABLE_ECHO_INPUT: u32 = 0x4;
const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

pub enum SignalListener {
    Close(CtrlClose),
    Interrupt(CtrlC),
    Break(CtrlBreak),
}

impl SignalListener {
    pub fn new(signal: Signal) -> io::Result<Self> {
        match signal {
            Signal::Hangup => ctrl_close().map(Self::Close),
            Signal::Interrupt => ctrl_c().map(Self::Interrupt),
            Signal::Terminate => ctrl_break().map(Self::Break),
        }
    }

    pub async fn recv(&mut self) -> Option<()> {
        match self {
            Self::Close(events) => events.recv().await,
            Self::Interrupt(events) => events.recv().await,
            Self::Break(events) => events.recv().await,
        }
    }
}

pub fn is_ignored(_signal: Signal) -> bool {
    false
}

/// An exit code here has 32 bits, and `ExitCode` holds 8.
pub fn exit_code(code: i32) -> ExitCode {
    u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from)
}

pub fn write_raw(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    static UNFINISHED: Mutex<[Vec<u8>; 2]> = Mutex::new([Vec::new(), Vec::new()]);
    let unfinished = &mut UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)[stream.index()];
    match stream {
        Stream::Stdout => write_to(io::stdout().lock(), bytes, unfinished),
        Stream::Stderr => write_to(io::stderr().lock(), bytes, unfinished),
    }
}

/// Windows cannot tell.
pub fn has_room(_: Stream, _: usize) -> bool {
    false
}

/// The standard library shows UTF-8 rightly on any console, but refuses to write other bytes to one. So on a console,
/// the start of a character waits in `unfinished` for its end.
fn write_to(
    mut stream: impl Write + AsHandle + IsTerminal,
    bytes: &[u8],
    unfinished: &mut Vec<u8>,
) -> io::Result<()> {
    if !stream.is_terminal() {
        return stream.write_all(bytes).and_then(|()| stream.flush());
    }
    let mut bytes = [&std::mem::take(unfinished), bytes].concat();
    match str::from_utf8(&bytes) {
        Ok(_) => {}
        Err(error) if error.error_len().is_none() => {
            *unfinished = bytes.split_off(error.valid_up_to())
        }
        Err(_) => return File::from(stream.as_handle().try_clone_to_owned()?).write_all(&bytes),
    }
    stream.write_all(&bytes).and_then(|()| stream.flush())
}

pub fn stderr_file() -> io::Result<File> {
    Ok(io::stderr().as_handle().try_clone_to_owned()?.into())
}

fn is_console(handle: HandleRef) -> bool {
    console::mode(handle).is_ok()
}

pub fn stdin_is_null() -> bool {
    file::typ(HandleRef::stdin()).is_ok_and(|kind| kind.is_char())
        && !is_console(HandleRef::stdin())
}

pub fn read_stdin(buffer: &mut [u8], is_unwanted: impl Fn() -> bool) -> io::Result<usize> {
    if is_unwanted() { Ok(0) } else { io::stdin().read(buffer) }
}

pub fn read_unseen_line(prompt: impl FnOnce()) -> io::Result<String> {
    let (usual, mut line) = (console::mode(HandleRef::stdin())?, String::new());
    console::set_mode(HandleRef::stdin(), usual & !ENABLE_ECHO_INPUT)?;
    prompt();
    let read = io::stdin().read_line(&mut line);
    console::set_mode(HandleRef::stdin(), usual)?;
    read.map(|_| line)
}

/// The console's keyboard. The question goes to stderr.
pub struct Terminal(File);

impl Terminal {
    /// A read of the console cannot be given up.
    pub const AFTER_WITHDRAWAL: &str = "; press Enter";

    pub fn open() -> Option<Self> {
        // `is_terminal` is true in mintty too, where the console is one that nobody sees.
        let keyboard = File::options().read(true).write(true).open("CONIN$").ok();
        keyboard.filter(|_| is_console(HandleRef::stderr())).map(Self)
    }

    pub fn ask(self, question: &str, _is_withdrawn: impl Fn() -> bool) -> io::Result<String> {
        runward_supervisor::discard_typed_input(&self.0)?;
        io::stderr().write_all(question.as_bytes())?;
        let mut line = Vec::new();
        BufReader::new(self.0).read_until(b'\n', &mut line)?;
        Ok(String::from_utf8_lossy(&line).into_owned())
    }
}

/// It gets a hidden console of its own, so Ctrl-C in ours misses it, and the programs that it runs open no windows.
pub fn spawn_apart(command: &mut Command) -> io::Result<Child> {
    runward_supervisor::keep_stdio_from_children();
    // The Job Object that we are in may forbid leaving it.
    command
        .creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB)
        .spawn()
        .or_else(|_| command.creation_flags(CREATE_NO_WINDOW).spawn())
}

/// `spawn_apart` has seen to that.
pub fn leave_terminal() -> io::Result<()> {
    Ok(())
}

pub fn restart_with(_command: &mut Command, _input: &str) -> io::Result<()> {
    Ok(())
}

/// The program that opens a file for the user.
pub fn opener() -> Option<Command> {
    let mut command = Command::new("rundll32.exe");
    command.arg("url.dll,FileProtocolHandler");
    Some(command)
}

/// No agent's shell is routed here, so this and the next three have nothing to do.
pub fn parent_process() -> Option<u32> {
    None
}

pub fn is_alive(_process: u32) -> bool {
    false
}

pub fn directory_of(_process: u32) -> Option<std::path::PathBuf> {
    None
}

pub fn make_executable(_file: &std::fs::File) -> io::Result<()> {
    Ok(())
}
