//! Reapers that are ready for a job.

use std::cell::RefCell;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use tokio::io::Interest;

use crate::channel::{self, Channel};

const MAX_IDLE_REAPERS: usize = 4;

pub struct ReaperPool {
    init: tokio::net::UnixStream,
    idle: RefCell<Vec<Channel>>,
}

impl ReaperPool {
    pub fn new(init: UnixStream) -> io::Result<Self> {
        init.set_nonblocking(true)?;
        Ok(Self { init: tokio::net::UnixStream::from_std(init)?, idle: RefCell::default() })
    }

    /// An idle reaper may have been killed meanwhile, which shows when it is given a job.
    pub async fn take(&self) -> io::Result<Channel> {
        if let Some(reaper) = self.idle.borrow_mut().pop() {
            return Ok(reaper);
        }
        let (ours, theirs) = UnixStream::pair()?;
        self.init
            .async_io(Interest::WRITABLE, || channel::send(&self.init, &(), &[theirs.as_fd()]))
            .await?;
        Channel::new(ours)
    }

    pub fn put_back(&self, reaper: Channel) {
        let mut idle = self.idle.borrow_mut();
        if idle.len() < MAX_IDLE_REAPERS {
            idle.push(reaper);
        }
    }

    /// After one idle reaper has been found dead, the others probably are too.
    pub fn discard_idle(&self) {
        self.idle.borrow_mut().clear();
    }

    /// Init never writes, so its socket becomes readable only when it is gone.
    pub async fn init_gone(&self) {
        let _ = self
            .init
            .async_io(Interest::READABLE, || Ok(rustix::io::read(&self.init, &mut [0])?))
            .await;
    }
}
