//! FIFOs and pipes. The workspace opens a FIFO so that it does not block, and Windows has none.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use runward_workspace::{Errno, FileType, Metadata, OpenOptions, Root, metadata_of};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Opens any file. A FIFO that is to be written is opened once it has a reader.
pub fn open_awaiting_reader(
    root: &Root,
    path: &Path,
    options: &OpenOptions,
    heed_signals: fn(),
) -> io::Result<File> {
    let is_fifo = || root.metadata(path).is_ok_and(|found| FileType::of(&found) == FileType::Fifo);
    loop {
        match root.open_file(path, options) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) && is_fifo() => {
                heed_signals();
                std::thread::sleep(Duration::from_millis(2));
            }
            opened => return opened,
        }
    }
}

/// The metadata of a new pipe, for one that is not the host's and so has none.
pub fn metadata_of_any() -> io::Result<Metadata> {
    metadata_of(&Owned::from(io::pipe()?.0).into())
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io;
    pub(super) use std::os::fd::OwnedFd as Owned;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::{OFlags, fcntl_setfl};

    pub fn make_blocking(file: &File, appends: bool) -> io::Result<()> {
        Ok(fcntl_setfl(file, if appends { OFlags::APPEND } else { OFlags::empty() })?)
    }

    /// Until a writer has come, a read would report the end.
    pub fn await_writer(file: &File) -> io::Result<()> {
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(file, PollFlags::IN)], None))?;
        Ok(())
    }
}

#[cfg(windows)]
mod windows {
    use std::fs::File;
    use std::io;
    pub(super) use std::os::windows::io::OwnedHandle as Owned;

    pub fn make_blocking(_: &File, _appends: bool) -> io::Result<()> {
        Ok(())
    }

    pub fn await_writer(_: &File) -> io::Result<()> {
        Ok(())
    }
}
