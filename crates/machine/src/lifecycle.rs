//! Whether the server is stopping, and waits that end when it does.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::OptionFuture;
use runward_protocol::Result;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::error::shutting_down;

#[derive(Default)]
pub struct Lifecycle {
    refusing_jobs: AtomicBool,
    shutting_down: watch::Sender<bool>,
}

impl Lifecycle {
    pub fn refuse_jobs(&self) {
        self.refusing_jobs.store(true, Ordering::SeqCst);
    }

    /// Makes every waiting call return its job's present state, ends streams, and refuses new jobs.
    pub fn begin_shutdown(&self) {
        self.refuse_jobs();
        self.shutting_down.send_replace(true);
    }

    pub fn check_takes_jobs(&self) -> Result<()> {
        if self.refusing_jobs.load(Ordering::SeqCst) { Err(shutting_down()) } else { Ok(()) }
    }

    pub fn is_shutting_down(&self) -> bool {
        *self.shutting_down.borrow()
    }

    pub async fn shutdown_begun(&self) {
        let _ = self.shutting_down.subscribe().wait_for(|begun| *begun).await;
    }

    /// Waits for `event` until `deadline`, or until the server begins to shut down.
    pub async fn wait<T>(
        &self,
        deadline: Option<Instant>,
        event: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            value = event => Some(value),
            Some(()) = OptionFuture::from(deadline.map(tokio::time::sleep_until)) => None,
            () = self.shutdown_begun() => None,
        }
    }

    /// Waits for `event`, and fails if the server begins to shut down first.
    pub async fn unless_stopping<T>(&self, event: impl Future<Output = Result<T>>) -> Result<T> {
        self.wait(None, event).await.unwrap_or_else(|| Err(shutting_down()))
    }
}
