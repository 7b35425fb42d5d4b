//! Calls and answers on one connection. Each has a number, so a long one holds up no other.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use runward_protocol::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::Operation;
use crate::{Caller, lock};

/// A transport's end of a link. It carries whole frames, in order, and never repeats one; on any doubt it drops this.
/// `outgoing` closes when the engine has ended the link.
pub struct LinkEnd {
    pub outgoing: mpsc::UnboundedReceiver<Bytes>,
    pub incoming: mpsc::UnboundedSender<Bytes>,
}

#[derive(Serialize, Deserialize)]
pub enum ToRunner {
    Call { number: u64, caller: Caller, operation: Box<Operation> },
    Cancel { number: u64 },
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub number: u64,
    pub result: Result<Value>,
}

/// The length of the JSON, the JSON, and a raw payload.
pub fn frame(message: &impl Serialize, payload: &[u8]) -> Bytes {
    let json = serde_json::to_vec(message).expect("messages are plain data");
    [&(json.len() as u64).to_le_bytes()[..], &json, payload].concat().into()
}

pub fn unframe<T: DeserializeOwned>(frame: &Bytes) -> Option<(T, Bytes)> {
    let (length, rest) = frame.split_first_chunk()?;
    let (json, payload) =
        rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
    Some((serde_json::from_slice(json).ok()?, frame.slice_ref(payload)))
}

pub enum CallError {
    /// The runner answered, and said no.
    Refused(Error),
    /// It provably never left this server.
    NotSent,
    /// It may or may not have been carried out.
    Unanswered,
}

type Waiting = HashMap<u64, oneshot::Sender<(Result<Value>, Bytes)>>;

/// The server's side.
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
            (mpsc::unbounded_channel(), mpsc::unbounded_channel::<Bytes>());
        let link = Arc::new(Self {
            journal,
            open: Some((sender, Waiting::new())).into(),
            next_number: 0.into(),
        });
        let reader = Arc::clone(&link);
        let read = async move {
            while let Some((Answer { number, result }, payload)) =
                answers.recv().await.as_ref().and_then(unframe)
            {
                let waiting =
                    lock(&reader.open).as_mut().and_then(|(_, waiting)| waiting.remove(&number));
                if let Some(waiting) = waiting {
                    let _ = waiting.send((result, payload));
                }
            }
            reader.end();
        };
        (link, LinkEnd { outgoing, incoming }, read)
    }

    pub fn end(&self) {
        lock(&self.open).take();
    }

    pub fn is_open(&self) -> bool {
        lock(&self.open).as_ref().is_some_and(|(sender, _)| !sender.is_closed())
    }

    pub fn new_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    /// Sends a call whose answer does not matter.
    pub fn tell(&self, operation: Operation) {
        self.send(&ToRunner::Call {
            number: self.new_number(),
            caller: Caller::owner(),
            operation: Box::new(operation),
        });
    }

    fn send(&self, message: &ToRunner) {
        let _ = lock(&self.open).as_ref().map(|(sender, _)| sender.send(frame(message, &[])));
    }

    /// Dropping the future ends the runner's wait, and nothing else.
    pub async fn call<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
        payload: &[u8],
    ) -> Result<(T, Bytes), CallError> {
        let (number, (reply, answer)) = (self.new_number(), oneshot::channel());
        let call = frame(
            &ToRunner::Call { number, caller: caller.clone(), operation: Box::new(operation) },
            payload,
        );
        let sent = lock(&self.open).as_mut().and_then(|(sender, waiting)| {
            sender.send(call).ok().map(|()| waiting.insert(number, reply))
        });
        sent.ok_or(CallError::NotSent)?;
        let _cancel = CancelOnDrop { link: self, number };
        let (result, payload) = answer.await.map_err(|_| CallError::Unanswered)?;
        match serde_json::from_value(result.map_err(CallError::Refused)?) {
            Ok(value) => Ok((value, payload)),
            Err(error) => {
                tracing::warn!(%error, "a runner's answer cannot be read");
                self.end();
                Err(CallError::Unanswered)
            }
        }
    }
}

struct CancelOnDrop<'a> {
    link: &'a Link,
    number: u64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let unanswered =
            lock(&self.link.open).as_mut().and_then(|(_, waiting)| waiting.remove(&self.number));
        if unanswered.is_some() {
            self.link.send(&ToRunner::Cancel { number: self.number });
        }
    }
}
