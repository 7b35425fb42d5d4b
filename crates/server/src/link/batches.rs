//! Cuts the engine's frames into batches of bounded size, and puts them together again.
//!
//! Each frame follows its length, and may go on in later batches. So a large frame shows that the link lives while it is
//! under way, and leaves no large buffer behind. An empty batch is a heartbeat.

use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use runward_engine::LinkEnd;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;

const LENGTH_BYTES: usize = size_of::<u64>();
const MAX_FRAME_BYTES: u64 = 256 << 20;
const HEARTBEATS_PER_LIMIT: u32 = 3;

pub fn mailboxes(end: LinkEnd, silence_limit: Duration) -> (Outbox, Inbox) {
    let heartbeat = silence_limit / HEARTBEATS_PER_LIMIT;
    (
        Outbox { frames: end.outgoing, unsent: Bytes::new(), heartbeat },
        Inbox { frames: end.incoming, partial: Vec::new(), missing: 0 },
    )
}

pub struct Outbox {
    frames: UnboundedReceiver<Bytes>,
    /// The rest of a frame that has been begun.
    unsent: Bytes,
    heartbeat: Duration,
}

impl Outbox {
    /// Waits for something to send, or for a heartbeat to be due. Fails once the engine has ended the link.
    pub async fn next(&mut self, limit: usize) -> io::Result<Bytes> {
        let mut batch = Vec::new();
        if self.unsent.is_empty() {
            match timeout(self.heartbeat, self.frames.recv()).await {
                Ok(Some(frame)) => self.begin(frame, &mut batch),
                Ok(None) => return Err(io::Error::other("this side ended the link")),
                Err(_) => return Ok(Bytes::new()),
            }
        }
        loop {
            let length = self.unsent.len().min(limit - batch.len());
            batch.extend_from_slice(&self.unsent.split_to(length));
            if batch.len() + LENGTH_BYTES >= limit {
                return Ok(batch.into());
            }
            match self.frames.try_recv() {
                Ok(frame) => self.begin(frame, &mut batch),
                Err(_) => return Ok(batch.into()),
            }
        }
    }

    fn begin(&mut self, frame: Bytes, batch: &mut Vec<u8>) {
        batch.put_u64(frame.len() as u64);
        self.unsent = frame;
    }
}

pub struct Inbox {
    frames: UnboundedSender<Bytes>,
    partial: Vec<u8>,
    missing: usize,
}

impl Inbox {
    pub fn take(&mut self, mut batch: Bytes) -> io::Result<()> {
        while !batch.is_empty() {
            if self.missing == 0 {
                let length = batch.try_get_u64().ok().filter(|length| *length <= MAX_FRAME_BYTES);
                let length = length.ok_or_else(|| io::Error::other("a frame has a bad length"))?;
                self.missing = length as usize;
            }
            let piece = batch.split_to(self.missing.min(batch.len()));
            self.missing -= piece.len();
            self.partial.extend_from_slice(&piece);
            if self.missing == 0 {
                // If the engine no longer listens, the outbox ends the link once its last frames are out.
                let _ = self.frames.send(std::mem::take(&mut self.partial).into());
            }
        }
        Ok(())
    }
}
