//! The guest's open files.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use runward_workspace::{DirEntry, Direction, Guest, OpenOptions, Poller, Watch};

use super::abi::{Errno, FLAG_NONBLOCK, FLAGS_SYNC, RIGHT_READ, RIGHT_WRITE, Result};

const MAX_OPEN: usize = 4096;

pub struct Descriptor {
    pub file: File,
    pub kind: Kind,
    /// [`RIGHT_READ`], [`RIGHT_WRITE`] or both.
    pub access: u64,
    pub flags: u32,
    pub poller: RefCell<Poller>,
}

pub enum Kind {
    /// One of the job's own, which may be shared with other processes or lead outside the workspace.
    Stream,
    File {
        protected: bool,
    },
    /// Names below it are resolved from `path`, so that `Root` sees the whole of each.
    Directory {
        path: PathBuf,
        preopened: bool,
        listing: Vec<DirEntry>,
    },
}

impl Descriptor {
    pub fn stream(file: &File, access: u64) -> io::Result<Self> {
        Ok(Self {
            file: file.try_clone()?,
            kind: Kind::Stream,
            access,
            flags: 0,
            poller: RefCell::default(),
        })
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        self.transfer(RIGHT_READ, Direction::Read, || (&self.file).read(buffer))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<usize> {
        self.transfer(RIGHT_WRITE, Direction::Write, || (&self.file).write(bytes))
    }

    pub fn require(&self, right: u64) -> Result<&File> {
        if self.access & right == 0 { Err(Errno::Badf.into()) } else { Ok(&self.file) }
    }

    /// Blocks or not as the guest asked, whatever the mode of the host's descriptor.
    fn transfer(
        &self,
        right: u64,
        direction: Direction,
        mut attempt: impl FnMut() -> io::Result<usize>,
    ) -> Result<usize> {
        let file = self.require(right)?;
        let blocks = self.flags & FLAG_NONBLOCK == 0;
        let wait = |limit| {
            let mut watches = [Watch::new(file, direction)];
            self.poller.borrow_mut().wait(&mut watches, limit).map(|()| watches[0].ready)
        };
        if !blocks && !wait(Some(Duration::ZERO))? {
            return Err(Errno::Again.into());
        }
        let count = loop {
            match attempt() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock && blocks => _ = wait(None)?,
                done => break done?,
            }
        };
        if right == RIGHT_WRITE && self.flags & FLAGS_SYNC != 0 {
            file.sync_all()?;
        }
        Ok(count)
    }
}

pub struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn new(guest: &Guest<'_>) -> io::Result<Self> {
        let workspace = Descriptor {
            file: guest.root.open_file("/", &OpenOptions::default())?,
            kind: Kind::Directory { path: "/".into(), preopened: true, listing: Vec::new() },
            access: RIGHT_READ,
            flags: 0,
            poller: RefCell::default(),
        };
        Ok(Self(vec![
            Some(Descriptor::stream(&guest.stdin, RIGHT_READ)?),
            Some(Descriptor::stream(&guest.stdout, RIGHT_WRITE)?),
            Some(Descriptor::stream(&guest.stderr, RIGHT_WRITE)?),
            Some(workspace),
        ]))
    }

    pub fn get(&self, fd: u32) -> Result<&Descriptor> {
        Ok(self.0.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::Badf)?)
    }

    pub fn get_mut(&mut self, fd: u32) -> Result<&mut Descriptor> {
        Ok(self.0.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::Badf)?)
    }

    pub fn remove(&mut self, fd: u32) -> Result<Descriptor> {
        Ok(self.0.get_mut(fd as usize).and_then(Option::take).ok_or(Errno::Badf)?)
    }

    /// The path of each open directory.
    pub fn directories(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.0.iter_mut().flatten().filter_map(|descriptor| match &mut descriptor.kind {
            Kind::Directory { path, .. } => Some(path),
            _ => None,
        })
    }

    /// Returns the lowest free number.
    pub fn insert(&mut self, descriptor: Descriptor) -> Result<usize> {
        let fd = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        match self.0.get_mut(fd) {
            Some(free) => *free = Some(descriptor),
            None if fd < MAX_OPEN => self.0.push(Some(descriptor)),
            None => return Err(Errno::Mfile.into()),
        }
        Ok(fd)
    }
}
