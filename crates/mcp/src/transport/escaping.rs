//! Escapes the characters that JSON allows in a string, and that some clients take for the end of a line.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

const LINE_BREAKS: [(&str, &str); 3] =
    [("\u{85}", r"\u0085"), ("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")];

/// Each write must be whole UTF-8, as it is from a codec that is never given a short count.
pub struct Escaping<W> {
    inner: W,
    unsent: Vec<u8>,
    sent: usize,
}

impl<W> Escaping<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, unsent: Vec::new(), sent: 0 }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Escaping<W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut text = String::from_utf8_lossy(bytes);
        for (raw, escaped) in LINE_BREAKS {
            if text.contains(raw) {
                text = text.replace(raw, escaped).into();
            }
        }
        self.unsent.extend_from_slice(text.as_bytes());
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { inner, unsent, sent } = self.get_mut();
        while *sent < unsent.len() {
            match ready!(Pin::new(&mut *inner).poll_write(context, &unsent[*sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => *sent += count,
            }
        }
        (*unsent, *sent) = (Vec::new(), 0);
        Pin::new(inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_flush(context))?;
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
