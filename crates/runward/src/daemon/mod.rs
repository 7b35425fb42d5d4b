//! What the two long-running commands, `serve` and `runner`, share.

mod log_text;
pub mod logging;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use runward_engine::SandboxChoice;

use crate::dirs::{Dirs, network_disk_warning};

const MAX_WORKERS: usize = 8;

pub fn sandbox_choice() -> impl TypedValueParser<Value = SandboxChoice> {
    PossibleValuesParser::new(["auto", "full", "landlock", "seatbelt", "none"])
        .try_map(|name| name.parse::<SandboxChoice>())
}

pub fn on_worker_threads(work: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    // Supervisors outlive us, and must not keep whoever reads our output waiting.
    runward_supervisor::keep_stdio_from_children();
    crate::platform::return_large_buffers();
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

/// One machine alone can often keep a journal on a network disk, so that is no reason to refuse. But it is the likely
/// cause when a start fails.
pub fn warn_of_network_disk<T>(dirs: &Dirs, started: Result<T>) -> Result<T> {
    let Some(warning) = network_disk_warning(&dirs.state) else { return started };
    let advice = format!("{warning}; name a directory on one with --state-dir");
    started.inspect(|_| tracing::warn!("{advice}")).context(advice)
}

/// For errors whose text already holds their cause.
pub fn message(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}
