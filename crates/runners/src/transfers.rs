//! A file on its way to or from a runner. The reader asks for each piece, so a slow reader fills no buffer.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::try_unfold;
use runward_journal::SessionId;
use runward_machine::{Chunks, Item, RawFile};
use runward_protocol::{Error, FileWritten, Result};
use serde::de::DeserializeOwned;

use crate::calls::Call;
use crate::link::Link;
use crate::runner::Runner;

/// Releases the runner's side when it is dropped.
pub struct Transfer {
    runner: Arc<Runner>,
    link: Arc<Link>,
    number: u64,
}

impl Transfer {
    pub async fn new(runner: Arc<Runner>) -> Result<Self> {
        let link = runner.reach().await?;
        Ok(Self { number: link.new_number(), runner, link })
    }

    pub async fn download(self, session: SessionId, item: Item) -> Result<RawFile> {
        let size = self.call(&Call::Download(self.number, session, item)).await?;
        let chunks = try_unfold(self, |transfer| async {
            let bytes: Bytes =
                transfer.call(&Call::Pull(transfer.number)).await.map_err(io::Error::other)?;
            Ok((!bytes.is_empty()).then_some((bytes, transfer)))
        });
        Ok(RawFile { size, chunks: chunks.boxed() })
    }

    pub async fn upload(
        self,
        session: SessionId,
        item: Item,
        mut chunks: Chunks,
    ) -> Result<FileWritten> {
        self.call::<()>(&Call::Upload(self.number, session, item)).await?;
        while let Some(chunk) = chunks.next().await.transpose()? {
            self.call::<Option<FileWritten>>(&Call::Push(self.number, Some(chunk))).await?;
        }
        let written: Option<_> = self.call(&Call::Push(self.number, None)).await?;
        written.ok_or_else(|| Error::internal("the runner did not end the upload"))
    }

    async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        self.link.call(call).await.map_err(|error| self.runner.failure(error))
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.link.tell(&Call::Release(self.number));
    }
}
