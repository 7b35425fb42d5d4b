//! Reaching the user's server: finding it, starting it, and outlasting its restarts.

pub mod detach;
mod discover;
mod link;
mod supervisors;

use std::time::Duration;

use anyhow::{Context, Result};

pub use discover::{Connected, find_running};
pub use link::{Failure, Link};
pub use runward_client::{Cause, Resend, Retries};
pub use supervisors::Supervisors;

/// A setting in seconds from the environment.
pub fn seconds_from_env(name: &str, default: Duration) -> Result<Duration> {
    let Some(value) = std::env::var_os(name) else { return Ok(default) };
    value
        .to_str()
        .and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok())
        .with_context(|| format!("{name} must be a number of seconds"))
}
