//! The pipes or the terminal that a command is given.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use runward_output::{TERMINAL_COLUMNS, TERMINAL_ROWS};
use rustix::process::Pid;
use rustix::termios::{InputModes, OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use crate::Stdin;
use crate::unix::os;

pub struct Stdio {
    near_ends: NearEnds,
    /// For the service: the terminal's master; or else stdout, stderr and, unless it is null, stdin.
    pub far_ends: Vec<OwnedFd>,
}

enum NearEnds {
    Pipes([OwnedFd; 3]),
    Terminal(ControllingTerminal),
}

/// The reaper leads the terminal's session. If the command did, its exit would hang up on its background processes.
pub struct ControllingTerminal(OwnedFd);

impl ControllingTerminal {
    pub fn foreground_group(&self) -> Option<Pid> {
        rustix::termios::tcgetpgrp(&self.0).ok()
    }
}

impl Drop for ControllingTerminal {
    fn drop(&mut self) {
        os::give_up_terminal(self.0.as_fd());
    }
}

impl Stdio {
    pub fn open(stdin: Stdin) -> io::Result<Self> {
        if stdin == Stdin::Terminal {
            return Self::open_terminal();
        }
        let (stdout_reader, stdout) = pipe()?;
        let (stderr_reader, stderr) = pipe()?;
        let mut far_ends = vec![stdout_reader, stderr_reader];
        let stdin = if stdin == Stdin::Null {
            File::open("/dev/null")?.into()
        } else {
            let (stdin, writer) = pipe()?;
            far_ends.push(writer);
            stdin
        };
        Ok(Self { near_ends: NearEnds::Pipes([stdin, stdout, stderr]), far_ends })
    }

    fn open_terminal() -> io::Result<Self> {
        let (master, terminal) = os::open_terminal()?;
        tcsetwinsize(
            &terminal,
            Winsize { ws_row: TERMINAL_ROWS, ws_col: TERMINAL_COLUMNS, ws_xpixel: 0, ws_ypixel: 0 },
        )?;
        let mut settings = tcgetattr(&terminal)?;
        settings.input_modes |= InputModes::IUTF8;
        tcsetattr(&terminal, OptionalActions::Now, &settings)?;
        rustix::process::ioctl_tiocsctty(&terminal)?;
        Ok(Self {
            near_ends: NearEnds::Terminal(ControllingTerminal(terminal)),
            far_ends: vec![master],
        })
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self.near_ends, NearEnds::Terminal(_))
    }

    /// The command's descriptors 0, 1 and 2.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 3] {
        match &self.near_ends {
            NearEnds::Pipes(pipes) => pipes.each_ref().map(AsFd::as_fd),
            NearEnds::Terminal(terminal) => [terminal.0.as_fd(); 3],
        }
    }

    /// Closes our copies of the pipes. A terminal is handed back to be kept open, or its master would report a
    /// hang-up whenever the command has closed it for a moment.
    pub fn release(self) -> Option<ControllingTerminal> {
        match self.near_ends {
            NearEnds::Pipes(_) => None,
            NearEnds::Terminal(terminal) => Some(terminal),
        }
    }
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}
