//! Calls and answers on one connection. Each has a number, so a long call holds up no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use runward_protocol::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};

use crate::calls::{Call, decode, frame, unframe};

/// A transport's end of a link. The transport carries whole frames, in order, and never repeats one. On any doubt it
/// drops this.
pub struct LinkEnd {
    /// Closes when this side has ended the link.
    pub outgoing: mpsc::UnboundedReceiver<Bytes>,
    pub incoming: mpsc::UnboundedSender<Bytes>,
}

pub enum CallError {
    /// The runner answered, and said no.
    Refused(Error),
    /// The call provably never left this server.
    NotSent,
    /// The call may or may not have been carried out.
    Unanswered,
}

type Waiting = HashMap<u64, oneshot::Sender<Bytes>>;

/// The server's side of a link.
pub struct Link {
    /// The identity of the runner's journal.
    pub journal: String,
    /// `None` once the link has ended.
    open: Mutex<Option<(mpsc::UnboundedSender<Bytes>, Waiting)>>,
    next_number: AtomicU64,
}

impl Link {
    /// The future hands out answers, and resolves when the link has ended.
    pub fn new(journal: String) -> (Arc<Self>, LinkEnd, impl Future<Output = ()>) {
        let ((sender, outgoing), (incoming, mut answers)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let link = Arc::new(Self {
            journal,
            open: Some((sender, Waiting::new())).into(),
            next_number: 0.into(),
        });
        let reader = Arc::clone(&link);
        let read = async move {
            while let Some((number, answer)) = answers.recv().await.as_ref().and_then(unframe) {
                let _ = reader.take_waiting(number).map(|waiting| waiting.send(answer));
            }
            reader.end();
        };
        (link, LinkEnd { outgoing, incoming }, read)
    }

    pub fn end(&self) {
        self.open.lock().take();
    }

    pub fn is_open(&self) -> bool {
        self.open.lock().as_ref().is_some_and(|(sender, _)| !sender.is_closed())
    }

    pub fn new_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    /// Sends a call whose answer does not matter.
    pub fn tell(&self, call: &Call) {
        let _ = self
            .open
            .lock()
            .as_ref()
            .map(|(sender, _)| sender.send(frame(self.new_number(), call)));
    }

    /// Dropping the future ends the runner's wait, and nothing else.
    pub async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, CallError> {
        let (number, (reply, answer)) = (self.new_number(), oneshot::channel());
        let call = frame(number, call);
        let sent = self.open.lock().as_mut().and_then(|(sender, waiting)| {
            sender.send(call).ok().map(|()| waiting.insert(number, reply))
        });
        sent.ok_or(CallError::NotSent)?;
        let _cancel = CancelOnDrop { link: self, number };
        let answer = answer.await.map_err(|_| CallError::Unanswered)?;
        let Some(result) = decode::<Result<T>>(&answer) else {
            self.end();
            return Err(CallError::Unanswered);
        };
        result.map_err(CallError::Refused)
    }

    fn take_waiting(&self, number: u64) -> Option<oneshot::Sender<Bytes>> {
        self.open.lock().as_mut()?.1.remove(&number)
    }
}

struct CancelOnDrop<'a> {
    link: &'a Link,
    number: u64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if self.link.take_waiting(self.number).is_some() {
            self.link.tell(&Call::Cancel(self.number));
        }
    }
}
