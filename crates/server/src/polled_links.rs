//! What the server keeps of a polling runner's link between its requests.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, MutexGuard, PoisonError};

use runward_protocol::{Error, ErrorKind, Result};
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use crate::link::{Inbox, Outbox};

#[derive(Default)]
pub struct PolledLinks(std::sync::Mutex<HashMap<String, Arc<PolledLink>>>);

impl PolledLinks {
    pub fn by_id(&self) -> MutexGuard<'_, HashMap<String, Arc<PolledLink>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A runner finds only its own links.
    pub fn find(&self, id: &str, runner: &str) -> Result<Arc<PolledLink>> {
        let link = self.by_id().get(id).cloned();
        link.filter(|link| link.runner == runner).ok_or_else(|| over("it has ended"))
    }
}

pub struct PolledLink {
    runner: String,
    pub outbox: Mutex<Numbered<Outbox>>,
    pub inbox: Mutex<Numbered<Inbox>>,
    pub heard: Notify,
    pub ended: CancellationToken,
}

impl PolledLink {
    pub fn new(runner: String, outbox: Outbox, inbox: Inbox, ended: CancellationToken) -> Self {
        Self {
            runner,
            outbox: Mutex::new(Numbered { next: 0, mailbox: outbox }),
            inbox: Mutex::new(Numbered { next: 0, mailbox: inbox }),
            heard: Notify::new(),
            ended,
        }
    }

    /// The link ends if the step fails, or if the runner hangs up during it.
    pub async fn step<T>(&self, step: impl Future<Output = io::Result<T>>) -> Result<T> {
        let unless_done = self.ended.drop_guard_ref();
        let done = self.ended.run_until_cancelled(step).await;
        let done = done.ok_or_else(|| over("it has ended"))?.map_err(over)?;
        unless_done.disarm();
        Ok(done)
    }
}

/// A mailbox that takes requests only in the order of their numbers.
pub struct Numbered<T> {
    next: u64,
    mailbox: T,
}

impl<T> Numbered<T> {
    pub fn turn(&mut self, number: u64) -> io::Result<&mut T> {
        if number != self.next {
            return Err(io::Error::other("a batch was lost or repeated"));
        }
        self.next += 1;
        Ok(&mut self.mailbox)
    }
}

fn over(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::NotFound, format!("the server has no such link: {why}"), "Join again.")
}
