//! Reaching the user's server: finding it, starting it, and outlasting its restarts.

pub mod detach;
mod discover;
mod link;
mod supervisors;

use std::time::Duration;

use anyhow::{Context, Result};
use runward_client::{LocalServer, Presence};

pub use discover::{Connected, find_running};
pub use link::{Failure, Link};
pub use runward_client::{Cause, Resend, Retries};
pub use supervisors::Supervisors;

use crate::dirs::Dirs;

/// A setting in seconds from the environment.
pub fn seconds_from_env(name: &str, default: Duration) -> Result<Duration> {
    let Some(value) = std::env::var_os(name) else { return Ok(default) };
    value
        .to_str()
        .and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok())
        .with_context(|| format!("{name} must be a number of seconds"))
}

fn presence(dirs: &Dirs) -> Result<Presence> {
    LocalServer::find(&dirs.state)
        .with_context(|| format!("cannot read the state directory {}", dirs.state.display()))
}
