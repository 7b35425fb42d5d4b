//! Joins blocking readers and writers to streams of chunks.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::poll_fn;
use runward_protocol::{Error, Result};
use tokio::sync::mpsc;

use crate::backend::{Chunks, RawFile};
use crate::offload::blocking;

pub const CHUNK_BYTES: usize = 256 << 10;

type Work = Box<dyn FnOnce() + Send>;

/// What `write` writes, on the thread that `offload` gives it. A slow reader makes it wait, and an error of its ends
/// the stream with that error.
pub fn written_by<F: Future<Output = ()> + Send + 'static>(
    offload: impl FnOnce(Work) -> F,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> RawFile {
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::spawn(offload(Box::new(move || {
        let mut stream = BufWriter::with_capacity(CHUNK_BYTES, Sending(sender.clone()));
        if let Err(error) = write(&mut stream).and_then(|()| stream.flush()) {
            let _ = sender.blocking_send(Err(error));
        }
    })));
    RawFile { size: None, chunks: poll_fn(move |context| receiver.poll_recv(context)).boxed() }
}

struct Sending(mpsc::Sender<io::Result<Bytes>>);

impl Write for Sending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the file and its size.
pub async fn spool(
    mut chunks: Chunks,
    mut file: File,
    limit: u64,
    over_limit: impl Fn() -> Error,
) -> Result<(File, u64)> {
    let mut size = 0;
    while let Some(chunk) = chunks.next().await.transpose()? {
        size += chunk.len() as u64;
        if size > limit {
            return Err(over_limit());
        }
        file = blocking(move || file.write_all(&chunk).map(|()| file))
            .await
            .map_err(Error::storage)?;
    }
    Ok((file, size))
}
