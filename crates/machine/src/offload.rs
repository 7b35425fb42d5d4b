//! Keeps slow work off the async runtime, whose few threads serve every session.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use runward_protocol::{Error, Result};

/// Parsing, hashing or judging this much takes less time than a change of thread.
const QUICK_BYTES: usize = 8 << 10;

/// Runs work that waits for the disk or for another process.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is being dropped, and this task with it.
        Err(_) => std::future::pending().await,
    }
}

/// Runs a computation over `bytes` of data. For a long one, this thread first hands its other tasks to another.
pub fn compute<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= QUICK_BYTES { work() } else { tokio::task::block_in_place(work) }
}

/// Turns a panic in `work` into an error.
pub fn catching<T>(work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    // Boxed, since a request's future is large, and each caller above would copy it on the stack.
    let caught = AssertUnwindSafe(Box::pin(work)).catch_unwind();
    caught.map(|result| {
        result.unwrap_or_else(|_| Err(Error::internal("a panic cut the request short")))
    })
}

/// Runs `work` to its end even if the caller goes away.
pub async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.unwrap_or_else(|error| Err(Error::internal(error)))
}
