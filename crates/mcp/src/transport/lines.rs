//! One message on each line. The MCP library's own reader drops a line that it cannot parse, which leaves the
//! client waiting for ever.

use std::{io, mem};

use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, JsonRpcMessageCodec, JsonRpcMessageCodecError};
use rmcp::{ErrorData, RoleServer};
use runward_protocol::limits::MAX_BODY_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, Empty, empty};
use tokio::task::JoinHandle;
use tokio_util::bytes::BytesMut;
use tokio_util::codec::Decoder;

use super::request_id::IdFinder;

type Incoming = RxJsonRpcMessage<RoleServer>;
type Outgoing = TxJsonRpcMessage<RoleServer>;

/// `receive` can be cancelled at any `await`, so all that it has under way is kept here.
pub struct Lines<R, W: AsyncWrite> {
    reader: BufReader<R>,
    writer: AsyncRwTransport<RoleServer, Empty, W>,
    line: Line,
    refusal: Option<JoinHandle<io::Result<()>>>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Send + Unpin + 'static> Lines<R, W> {
    pub fn new(reader: R, writer: W) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, reader),
            writer: AsyncRwTransport::new_server(empty(), writer),
            line: Line::default(),
            refusal: None,
        }
    }

    async fn next_line(&mut self) -> Option<Line> {
        loop {
            let bytes = self.reader.fill_buf().await.ok().filter(|bytes| !bytes.is_empty())?;
            let end = bytes.iter().position(|&byte| byte == b'\n');
            self.line.extend(&bytes[..end.unwrap_or(bytes.len())]);
            let used = end.map_or(bytes.len(), |end| end + 1);
            self.reader.consume(used);
            if end.is_some() {
                return Some(mem::take(&mut self.line));
            }
        }
    }
}

impl<R, W> Transport<RoleServer> for Lines<R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(&mut self, message: Outgoing) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.writer.send(message)
    }

    async fn receive(&mut self) -> Option<Incoming> {
        loop {
            // One at a time, so refusals cannot pile up for a client that does not read them.
            if let Some(refusal) = &mut self.refusal {
                let sent = refusal.await;
                self.refusal = None;
                sent.ok()?.ok()?;
            }
            let mut line = self.next_line().await?;
            match line.parse() {
                Ok(Some(message)) => return Some(message),
                Ok(None) => {}
                Err(error) => {
                    let reply = Outgoing::error(error, line.id.finish());
                    self.refusal = Some(tokio::spawn(self.writer.send(reply)));
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}

#[derive(Default)]
struct Line {
    /// Empty once `length` is over the limit.
    kept: BytesMut,
    length: usize,
    id: IdFinder,
}

impl Line {
    fn extend(&mut self, bytes: &[u8]) {
        self.id.feed(bytes);
        self.length = self.length.saturating_add(bytes.len());
        if self.length <= MAX_BODY_BYTES {
            self.kept.extend_from_slice(bytes);
        } else {
            self.kept = BytesMut::new();
        }
    }

    /// Gives nothing for a blank line, or a notification that is to be ignored.
    fn parse(&mut self) -> Result<Option<Incoming>, ErrorData> {
        if self.length > MAX_BODY_BYTES {
            let message = format!("the message is over the limit of {} MiB", MAX_BODY_BYTES >> 20);
            return Err(ErrorData::invalid_request(message, None));
        }
        if self.kept.trim_ascii().is_empty() {
            return Ok(None);
        }
        JsonRpcMessageCodec::new().decode_eof(&mut self.kept).map_err(explain)
    }
}

fn explain(error: JsonRpcMessageCodecError) -> ErrorData {
    match error {
        JsonRpcMessageCodecError::Serde(error) if !error.is_data() => {
            let mut message = format!("the message is not valid JSON: {error}");
            // The parser's words for this are "unexpected end of hex escape".
            if message.contains("hex escape") {
                message += "; a string holds half of a surrogate pair";
            }
            ErrorData::parse_error(message, None)
        }
        _ => ErrorData::invalid_request(
            r#"the message is not one object with "jsonrpc": "2.0", a "method" and an object as "params""#,
            None,
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_kept_up_to_the_limit_and_no_further() {
        let mut line = Line::default();
        line.extend(&vec![b' '; MAX_BODY_BYTES]);
        assert_eq!(line.kept.len(), MAX_BODY_BYTES);
        for _ in 0..2 {
            line.extend(b" ");
            assert_eq!(line.kept.capacity(), 0);
        }
    }
}
