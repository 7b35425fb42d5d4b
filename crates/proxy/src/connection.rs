//! A buffered TCP connection whose two directions run independently.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_buf, sink};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::time::timeout;

/// For a client's first byte, and then for the rest of its request head.
pub(crate) const HEAD_TIME: Duration = Duration::from_secs(30);
const BUFFER: usize = 16 * 1024;
const MAX_HEAD: usize = 64 * 1024;
const LINGER: Duration = Duration::from_secs(2);

pub(crate) type Reader = BufReader<OwnedReadHalf>;
pub(crate) type Writer = OwnedWriteHalf;

pub(crate) struct Connection {
    pub reader: Reader,
    pub writer: Writer,
}

impl Connection {
    pub fn new(stream: TcpStream) -> Self {
        // Fails only on a dead socket, which the first read reports.
        let _ = stream.set_nodelay(true);
        let (reader, writer) = stream.into_split();
        Self { reader: BufReader::with_capacity(BUFFER, reader), writer }
    }

    /// Copies both ways, passing on a half-close, until both have ended or either fails.
    pub async fn splice(&mut self, other: &mut Self) -> io::Result<()> {
        tokio::try_join!(
            pour(&mut self.reader, &mut other.writer),
            pour(&mut other.reader, &mut self.writer)
        )?;
        Ok(())
    }

    /// Closing over unread input would send a reset, which can destroy the answer on its way.
    pub async fn close(mut self) {
        let _ = self.writer.shutdown().await;
        let _ = timeout(LINGER, discard(&mut self.reader)).await;
    }
}

pub(crate) async fn pour(from: &mut Reader, to: &mut Writer) -> io::Result<()> {
    copy_buf(from, to).await?;
    to.shutdown().await
}

pub(crate) async fn discard(reader: &mut Reader) {
    let _ = copy_buf(reader, &mut sink()).await;
}

/// Reads lines up to and including an empty one, and nothing after it.
pub(crate) async fn read_head(reader: &mut Reader) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    loop {
        let line = read_line(reader, MAX_HEAD - head.len()).await?;
        head.extend(&line);
        if matches!(line.as_slice(), b"\r\n" | b"\n") {
            return Ok(head);
        }
    }
}

pub(crate) async fn read_line(reader: &mut Reader, limit: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(limit as u64).read_until(b'\n', &mut line).await?;
    if line.ends_with(b"\n") {
        Ok(line)
    } else if line.len() == limit {
        Err(invalid("the headers are too long"))
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

pub(crate) fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    timeout(limit, work).await?
}
