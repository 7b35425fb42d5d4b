//! Operands as inputs and outputs, with the usual device names.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use memchr::{memchr, memrchr};
use runward_workspace::{Errno, Metadata, OpenOptions, metadata_of};

use crate::context::{BUFFER_BYTES, Cx, Result, refuse_if};
use crate::{Descriptor, fifo};

enum Source {
    Stdin,
    /// Only as long as it was when opened, so that a command never chases its own output.
    Regular(io::Take<File>),
    Fifo(File),
    Pipe(Box<dyn Descriptor>),
    Null,
    Zero,
    Random,
}

pub struct Input<'a> {
    cx: Cx<'a>,
    source: Source,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// How much more may be read. What lies beyond is left to the next command.
    pub allowance: u64,
    /// The most that one read asks for.
    pub read_bytes: usize,
}

impl<'a> Input<'a> {
    pub fn open(cx: Cx<'a>, name: &[u8]) -> io::Result<Self> {
        let source = match name {
            b"-" | b"/dev/stdin" | b"/dev/fd/0" => Source::Stdin,
            b"/dev/null" => Source::Null,
            b"/dev/zero" => Source::Zero,
            b"/dev/urandom" | b"/dev/random" => Source::Random,
            _ if let Some(pipe) = cx.pipe(name) => Source::Pipe(pipe),
            _ => {
                let file = cx.open(name, OpenOptions::default())?;
                let found = metadata_of(&file)?;
                if found.is_dir() {
                    return Err(Errno::ISDIR.into());
                }
                if found.is_file() {
                    Source::Regular(file.take(found.len()))
                } else {
                    Source::Fifo(file)
                }
            }
        };
        let (allowance, read_bytes) = (u64::MAX, BUFFER_BYTES);
        Ok(Self { cx, source, buffer: Vec::new(), start: 0, end: 0, allowance, read_bytes })
    }

    /// For an input that the command cannot go on without.
    pub fn require(cx: Cx<'a>, name: &[u8]) -> Result<Self> {
        cx.check("", name, Self::open(cx, name))
            .ok_or_else(|| crate::context::Stop::Exit(cx.status.get()))
    }

    /// The file and the length still unread, if it is a regular one.
    pub fn regular(&mut self) -> Option<&mut io::Take<File>> {
        if let Source::Regular(file) = &mut self.source { Some(file) } else { None }
    }

    /// If this is a regular file, opened by name or as stdin.
    pub fn metadata(&self) -> Option<Metadata> {
        match &self.source {
            Source::Regular(file) => metadata_of(file.get_ref()).ok(),
            Source::Stdin => metadata_of(self.cx.stdin_file()?).ok(),
            _ => None,
        }
    }

    pub fn is_stdin(&self) -> bool {
        matches!(self.source, Source::Stdin)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.source, Source::Null)
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self.source, Source::Fifo(_) | Source::Pipe(_))
            || (self.is_stdin() && self.cx.stdin_file().is_none())
    }

    /// Leaves the last `unused` bytes, and those read ahead, to the next command that shares stdin.
    pub fn give_back(&mut self, unused: usize) -> io::Result<()> {
        if let Some(mut file) = self.cx.stdin_file().filter(|_| self.is_stdin()) {
            file.seek_relative(-((unused + self.end - self.start) as i64))?;
            self.start = self.end;
        }
        Ok(())
    }

    /// Adds at most `limit` bytes to the buffer; false at the end.
    fn fill(&mut self, limit: usize) -> io::Result<bool> {
        (self.cx.heed_signals)();
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let left = self.regular().map_or(u64::MAX, |file| file.limit()).min(self.allowance);
        let wanted = self.end + left.min(limit.min(self.read_bytes) as u64) as usize;
        if self.buffer.len() < wanted {
            self.buffer.resize(wanted, 0);
        }
        let space = &mut self.buffer[self.end..wanted];
        let count = match &mut self.source {
            _ if space.is_empty() => 0,
            Source::Regular(file) => file.read(space)?,
            Source::Stdin => {
                self.cx.flush()?;
                self.cx.stdin.borrow_mut().read(space)?
            }
            Source::Fifo(file) => {
                self.cx.flush()?;
                fifo::await_writer(file)?;
                file.read(space)?
            }
            Source::Pipe(pipe) => {
                self.cx.flush()?;
                pipe.read(space)?
            }
            Source::Null => 0,
            Source::Zero => {
                space.fill(0);
                space.len()
            }
            Source::Random => {
                getrandom::fill(space).map_err(|_| Errno::IO)?;
                space.len()
            }
        };
        self.end += count;
        self.allowance -= count as u64;
        Ok(count > 0)
    }

    fn advance(&mut self, count: usize) -> Option<&[u8]> {
        self.start += count;
        (count > 0).then(|| &self.buffer[self.start - count..self.start])
    }

    pub fn at_end(&mut self) -> io::Result<bool> {
        Ok(self.start == self.end && !self.fill(BUFFER_BYTES)?)
    }

    /// What is at hand, which stays unread. From a regular file that is `count` bytes, if it has so many.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let mut more = !self.at_end()? && self.regular().is_some();
        while more && self.end - self.start < count {
            more = self.fill(count - (self.end - self.start))?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    pub fn chunk(&mut self) -> io::Result<Option<&[u8]>> {
        self.chunk_up_to(usize::MAX)
    }

    pub fn chunk_up_to(&mut self, limit: usize) -> io::Result<Option<&[u8]>> {
        if self.start == self.end && limit > 0 {
            self.fill(limit)?;
        }
        Ok(self.advance(limit.min(self.end - self.start)))
    }

    fn through(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> io::Result<Option<&[u8]>> {
        let mut searched = 0;
        loop {
            if let Some(at) = find(&self.buffer[self.start + searched..self.end]) {
                return Ok(self.advance(searched + at + 1));
            }
            searched = self.end - self.start;
            if !self.fill(BUFFER_BYTES)? {
                return Ok(self.advance(searched));
            }
        }
    }

    /// With its terminator, which the last line may lack.
    pub fn raw_line(&mut self, end: u8) -> io::Result<Option<&[u8]>> {
        self.through(|bytes| memchr(end, bytes))
    }

    pub fn line(&mut self, end: u8) -> io::Result<Option<&[u8]>> {
        Ok(self.raw_line(end)?.map(|line| chomp(line, end)))
    }

    /// As many whole lines as are at hand.
    pub fn block(&mut self, end: u8) -> io::Result<Option<&[u8]>> {
        self.through(|bytes| memrchr(end, bytes))
    }

    pub fn all(&mut self) -> io::Result<Vec<u8>> {
        let mut all = Vec::new();
        while let Some(chunk) = self.chunk()? {
            all.extend_from_slice(chunk);
        }
        Ok(all)
    }

    pub fn copy_out(&mut self) -> Result {
        let cx = self.cx;
        while let Some(chunk) = self.chunk()? {
            cx.put(chunk)?;
        }
        Ok(())
    }
}

impl Read for Input<'_> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        if self.at_end()? {
            return Ok(0);
        }
        self.chunk_up_to(space.len())?.unwrap_or_default().read(space)
    }
}

/// Whether the name stands for a stream rather than for a file of the workspace.
pub fn is_device(name: &[u8]) -> bool {
    let streams =
        ["null", "zero", "urandom", "random", "stdin", "stdout", "stderr", "fd/0", "fd/1", "fd/2"];
    name.strip_prefix(b"/dev/")
        .is_some_and(|name| streams.iter().any(|known| known.as_bytes() == name))
}

/// For the tools that describe files. A device can be read and written, but has no metadata here.
pub fn require_no_device(cx: Cx<'_>, name: &[u8]) -> Result {
    refuse_if(is_device(name) && cx.stat(name, true).is_err(), "a device as an operand")
}

pub fn chomp(line: &[u8], end: u8) -> &[u8] {
    line.strip_suffix(&[end]).unwrap_or(line)
}

/// For the tools that read a file named `-`, or go on in a way of their own after they fail to read a directory.
pub fn require_plain_operands(cx: Cx<'_>, operands: &[&[u8]], takes_dash: bool) -> Result {
    refuse_if(!takes_dash && operands.contains(&&b"-"[..]), "- as an operand")?;
    refuse_if(operands.iter().any(|name| cx.is_dir(name)), "a directory as an operand")
}

/// Reports and passes over the operands that cannot be opened.
pub fn each_input<'a>(
    cx: Cx<'a>,
    names: &[&'a [u8]],
    mut action: impl FnMut(&'a [u8], &mut Input<'a>) -> Result,
) -> Result {
    for name in names {
        if let Some(mut input) = cx.check("", name, Input::open(cx, name)) {
            action(name, &mut input)?;
        }
    }
    Ok(())
}

pub enum Output<'a> {
    Stdout(Cx<'a>),
    Stderr(Cx<'a>),
    File(BufWriter<File>),
    Pipe(BufWriter<Box<dyn Descriptor>>),
    Null,
}

impl<'a> Output<'a> {
    pub fn open(cx: Cx<'a>, name: &[u8], append: bool) -> io::Result<Self> {
        let options = OpenOptions {
            write: true,
            create: true,
            append,
            truncate: !append,
            ..OpenOptions::default()
        };
        Ok(match name {
            b"/dev/stdout" | b"/dev/fd/1" => Self::Stdout(cx),
            b"/dev/stderr" | b"/dev/fd/2" => Self::Stderr(cx),
            b"/dev/null" | b"/dev/zero" => Self::Null,
            _ if let Some(pipe) = cx.pipe(name) => Self::Pipe(BufWriter::new(pipe)),
            _ => Self::File(BufWriter::new(cx.open(name, options)?)),
        })
    }

    /// Stdout, unless a file is named.
    pub fn require(cx: Cx<'a>, name: Option<&[u8]>) -> Result<Self> {
        let Some(name) = name else { return Ok(Self::Stdout(cx)) };
        cx.check("", name, Self::open(cx, name, false))
            .ok_or_else(|| crate::context::Stop::Exit(cx.status.get()))
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout(cx) => cx.put(bytes)?,
            Self::Stderr(cx) => cx.put_error(bytes),
            Self::File(file) => return file.write(bytes),
            Self::Pipe(pipe) => return pipe.write(bytes),
            Self::Null => {}
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stdout(cx) => cx.flush(),
            Self::File(file) => file.flush(),
            Self::Pipe(pipe) => pipe.flush(),
            Self::Stderr(_) | Self::Null => Ok(()),
        }
    }
}
