//! The log of a server or a runner goes to stderr. For a detached server, stderr is `server.log`, kept to a bounded size.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::prelude::*;

use super::log_text::Inert;
use crate::connect::detach::LISTENING;
use crate::dirs::Dirs;
use crate::platform::stderr_file;

const MAX_LOG_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
pub struct LogArgs {
    /// How log lines are written
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t = Format::Text)]
    log_format: Format,
    /// off, error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// The pipe on which the client that started us waits.
pub struct StartReport(File);

impl StartReport {
    pub fn finish(mut self, failure: Option<&anyhow::Error>) {
        if let Some(error) = failure {
            let _ = writeln!(self.0, "{error:#}");
            // The client must find the state directory free, so the pipe closes only with our exit.
            std::mem::forget(self);
        } else {
            let _ = self.0.write_all(&[LISTENING]);
        }
    }
}

pub fn init(args: &LogArgs) {
    install(args, io::stderr);
}

pub fn init_detached(args: &LogArgs, dirs: &Dirs) -> Result<StartReport> {
    let report = StartReport(stderr_file()?);
    dirs.make_state_dir()?;
    let path = dirs.state.join("server.log");
    redirect_stderr(&path).with_context(|| format!("cannot open {}", path.display()))?;
    install(args, move || {
        let _ = rotate_if_full(&path);
        io::stderr()
    });
    Ok(report)
}

fn install(args: &LogArgs, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    // Libraries log whole requests at their lower levels, and those can hold secrets.
    let filter = Targets::new()
        .with_default(args.log_level.min(LevelFilter::WARN))
        .with_target("runward", args.log_level);
    let writer = Inert(writer);
    let layer = fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let registry = tracing_subscriber::registry().with(filter);
    match args.log_format {
        Format::Text => registry.with(layer).init(),
        Format::Json => registry.with(layer.json().flatten_event(true)).init(),
    }
}

fn redirect_stderr(path: &Path) -> io::Result<()> {
    // Without `read`, Windows would not tell its size.
    let file = runward_os::private_file().create(true).read(true).append(true).open(path)?;
    runward_supervisor::redirect_stderr(file)
}

fn rotate_if_full(path: &Path) -> io::Result<()> {
    let _one_at_a_time = io::stderr().lock();
    if stderr_file()?.metadata()?.len() < MAX_LOG_BYTES {
        return Ok(());
    }
    // This fails if the user has deleted the log, and a new one is wanted then too.
    let _ = std::fs::rename(path, path.with_extension("log.1"));
    redirect_stderr(path)
}
