//! What a shell's descriptor can be.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;

#[derive(Clone)]
pub enum Stream {
    File(Rc<File>),
    Null,
    Zero,
    Random,
    Closed,
}

pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create("shell", MemfdFlags::CLOEXEC)?.into())
}

/// The end to read and the end to write.
pub fn pipe() -> io::Result<(Stream, Stream)> {
    let (reader, writer) = io::pipe()?;
    Ok((Stream::new(reader), Stream::new(writer)))
}

impl Stream {
    pub fn new(descriptor: impl Into<OwnedFd>) -> Self {
        Self::File(Rc::new(descriptor.into().into()))
    }

    pub fn holding(bytes: &[u8]) -> io::Result<Self> {
        let mut file = memory_file()?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(Self::new(file))
    }

    pub fn file(&self) -> Option<&File> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn regular_file(&self) -> Option<&File> {
        self.file().filter(|file| file.metadata().is_ok_and(|found| found.is_file()))
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => return (&**file).read(buffer),
            Self::Null => return Ok(0),
            Self::Closed => return Err(Errno::BADF.into()),
            Self::Zero => buffer.fill(0),
            Self::Random => getrandom::fill(buffer).map_err(|_| Errno::IO)?,
        }
        Ok(buffer.len())
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => (&**file).write(bytes),
            Self::Closed => Err(Errno::BADF.into()),
            Self::Null | Self::Zero | Self::Random => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
