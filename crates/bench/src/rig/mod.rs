//! What every measurement works with: servers, clients, bare spawns and a view of processes.

mod bare;
mod client;
pub mod http;
mod mcp;
pub mod processes;
mod runner;
mod server;
pub mod usage;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

pub use self::bare::{Bare, time_printing};
pub use self::client::{Client, expect_success};
pub use self::mcp::McpClient;
pub use self::runner::Runner;
pub use self::server::{Host, Server};
use crate::Options;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

const WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Dropping it ends whatever the benchmark started, and removes its files.
pub struct Rig {
    pub options: Options,
    binary: PathBuf,
    directory: TempDir,
    memory_directory: TempDir,
}

impl Rig {
    pub fn new(options: Options) -> Result<Self> {
        let binary = match &options.binary {
            Some(path) => std::path::absolute(path)?,
            None => std::env::current_exe()?.with_file_name("../distribution/runward"),
        };
        ensure!(binary.is_file(), "there is no {}: build it, or give --binary", binary.display());
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
        }
        processes::adopt_orphans()?;
        let directory = std::env::temp_dir()
            .canonicalize()
            .and_then(|parent| TempDir::with_prefix_in("runward-bench-", parent))
            .context("cannot make a temporary directory")?;
        let memory_directory = TempDir::with_prefix_in("runward-bench-", "/dev/shm")
            .context("cannot make a directory in /dev/shm")?;
        Ok(Self { options, binary, directory, memory_directory })
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The size to use in a full run, or in a quick one.
    pub fn scale<T>(&self, full: T, quick: T) -> T {
        if self.options.quick { quick } else { full }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        processes::kill_descendants();
    }
}

/// For what is still starting. The inner error is "not yet", and the outer one gives up at once.
pub fn when_ready<T>(mut attempt: impl FnMut() -> Result<Result<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        check_interrupt()?;
        match attempt()? {
            Err(_) if began.elapsed() < WAIT_TIMEOUT => std::thread::sleep(RETRY_INTERVAL),
            outcome => return outcome,
        }
    }
}

/// Turns a signal into an ordinary failure, so that servers are stopped on the way out.
pub fn check_interrupt() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}
