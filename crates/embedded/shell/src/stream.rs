//! What a shell's descriptor can be.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, Weak};

use runward_utilities::Descriptor;
use runward_workspace::{Errno, FileType, metadata_of};

use crate::platform::{self, into_file};

#[derive(Clone)]
pub enum Stream {
    File(Arc<File>),
    #[cfg(windows)]
    Pipe(Arc<platform::PipeEnd>),
    Null,
    Zero,
    Random,
    Closed,
}

impl From<File> for Stream {
    fn from(file: File) -> Self {
        Self::File(file.into())
    }
}

impl Stream {
    /// Whether it has an end or a position that others share, as a device does not.
    pub fn is_file_or_pipe(&self) -> bool {
        !matches!(self, Self::Null | Self::Zero | Self::Random | Self::Closed)
    }

    pub fn is_pipe(&self) -> bool {
        match self.file() {
            Some(file) => {
                metadata_of(file).is_ok_and(|found| FileType::of(&found) == FileType::Fifo)
            }
            None => self.is_file_or_pipe(),
        }
    }

    pub fn file(&self) -> Option<&File> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }

    /// Identifies a file without keeping it open.
    pub fn downgrade(&self) -> Option<Weak<File>> {
        match self {
            Self::File(file) => Some(Arc::downgrade(file)),
            _ => None,
        }
    }

    pub fn regular_file(&self) -> Option<&File> {
        self.file().filter(|file| metadata_of(file).is_ok_and(|found| found.is_file()))
    }

    /// For a guest, which needs real descriptors. A device becomes a pipe with a thread at the other end.
    pub fn to_file(&self, is_input: bool) -> io::Result<File> {
        if let Some(file) = self.file() {
            return file.try_clone();
        }
        let (mut reader, mut writer) = io::pipe()?;
        if !is_input {
            std::thread::Builder::new().spawn(move || io::copy(&mut reader, &mut io::sink()))?;
            return Ok(into_file(writer));
        }
        if matches!(self, Self::Zero | Self::Random) {
            // It keeps a reader, so that it blocks rather than gets SIGPIPE when the guest is done.
            let (mut device, kept) = (self.clone(), reader.try_clone()?);
            std::thread::Builder::new()
                .spawn(move || (io::copy(&mut device, &mut writer), kept))?;
        }
        Ok(into_file(reader))
    }
}

impl Descriptor for Stream {
    fn file(&self) -> Option<&File> {
        self.file()
    }

    fn duplicate(&self) -> Box<dyn Descriptor> {
        Box::new(self.clone())
    }

    fn has_lost_reader(&self) -> bool {
        self.is_pipe() && platform::has_lost_reader(self)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        platform::heed_signals();
        match self {
            Self::File(file) => return (&**file).read(buffer),
            #[cfg(windows)]
            Self::Pipe(pipe) => return pipe.read(buffer),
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
        platform::heed_signals();
        match self {
            #[cfg(unix)]
            Self::File(file) => (&**file).write(bytes),
            #[cfg(windows)]
            Self::File(file) => platform::write_in_turn(file, bytes),
            #[cfg(windows)]
            Self::Pipe(pipe) => pipe.write(bytes),
            Self::Closed => Err(Errno::BADF.into()),
            Self::Null | Self::Zero | Self::Random => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
