//! A timer that may be unset, for `select!`.

use tokio::time::{Instant, sleep_until};

/// Never returns for `None`.
pub async fn sleep_until_some(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
