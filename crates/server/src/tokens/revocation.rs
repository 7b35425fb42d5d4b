//! Ends the calls and streams of a token that is revoked.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::failure::Answer;

#[derive(Clone, Default)]
pub struct Revocation(CancellationToken);

impl Revocation {
    pub fn happen(&self) {
        self.0.cancel();
    }

    pub fn has_happened(&self) -> bool {
        self.0.is_cancelled()
    }

    pub async fn happened(&self) {
        self.0.cancelled().await;
    }

    /// `None` if the token went before the answer came. If it goes later, the body is aborted.
    pub async fn cut_short(self, answer: impl Future<Output = Answer>) -> Option<Answer> {
        let answer = tokio::select! {
            biased;
            () = self.0.cancelled() => return None,
            answer = answer => answer,
        };
        let revoked = Box::pin(self.0.cancelled_owned());
        Some(answer.map(|response| response.map(|body| Body::new(Revocable { body, revoked }))))
    }
}

struct Revocable {
    body: Body,
    revoked: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl HttpBody for Revocable {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if self.revoked.as_mut().poll(context).is_ready() {
            return Poll::Ready(Some(Err(axum::Error::new("the token was revoked"))));
        }
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
