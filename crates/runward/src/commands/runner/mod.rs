//! `runward runner`: a machine that dials a server, and listens on nothing.

mod dial;
mod membership;
mod polling;
mod requests;
mod token;
mod websocket;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use runward_engine::{
    Config, DefaultWorkspace, Machine, OpenError, Options, RunnerService, SandboxChoice,
};

use self::dial::Dialer;
use self::membership::{Membership, Transport};
use self::requests::Requests;
use crate::daemon::logging::{self, LogArgs};
use crate::daemon::{message, on_worker_threads, sandbox_choice, warn_of_network_disk};
use crate::dirs::Dirs;
use crate::refusal;

#[derive(clap::Args)]
#[command(
    after_help = "The token, from `runward token create NAME --runner`, goes in RUNWARD_TOKEN.\n\
                        The state directory is runward-runners/NAME, beside a server's, unless one is given."
)]
pub struct Args {
    /// The server's address: https, or http on loopback
    #[arg(long, value_name = "URL")]
    server: String,
    /// The name that the token was made for
    #[arg(long, value_parser = name)]
    pub name: String,
    /// Let sessions attach directories under this one; may be repeated [default: only scratch workspaces]
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// auto polls where a WebSocket cannot be opened
    #[arg(long, value_enum, default_value_t = Transport::Auto)]
    transport: Transport,
    /// Trust these certificates (PEM) in place of the system's
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// How commands are confined [default: as configured, else auto]
    #[arg(long, value_name = "LEVEL", value_parser = sandbox_choice())]
    sandbox: Option<SandboxChoice>,
    /// Forbid host programs in every session
    #[arg(long)]
    no_native: bool,
    /// Stop all jobs and exit after this long without the server, or when it refuses the runner
    #[arg(long, value_name = "SECS", value_parser = clap::value_parser!(u32).range(1..))]
    exit_after_offline: Option<u32>,
    #[command(flatten)]
    log: LogArgs,
    #[arg(long = token::FLAG, hide = true)]
    token_on_stdin: bool,
}

fn name(text: &str) -> Result<String, String> {
    runward_server::check_name("name", text).map(|()| text.into()).map_err(|error| error.message)
}

pub fn main(dirs: &Dirs, args: Args) -> Result<ExitCode> {
    let token = if args.token_on_stdin { token::read() } else { token::take_from_environment() }?;
    logging::init(&args.log);
    on_worker_threads(run(dirs, args, &token))
}

async fn run(dirs: &Dirs, args: Args, token: &str) -> Result<()> {
    let stop_request = crate::platform::stop_request()?;
    let dialer = Dialer::new(&args.server, args.ca_cert.as_deref())?;
    let roots = args.roots.iter().map(|root| real_directory(root)).collect::<Result<_>>()?;
    let machine = open_machine(dirs, &args).await?;
    let service = RunnerService::new(Arc::clone(&machine), roots);
    let membership = Membership {
        server: Requests::new(dialer, token, &args.name, &service.hello().instance)?,
        service,
        transport: args.transport,
        offline_limit: args.exit_after_offline.map(|secs| Duration::from_secs(secs.into())),
    };

    let ended = tokio::select! {
        Err(error) = membership.keep() => Err(error),
        () = stop_request => Ok(()),
    };
    if ended.is_err() && args.exit_after_offline.is_some() {
        machine.stop_all_jobs().await.map_err(refusal::into_error)?;
    } else {
        tracing::info!("stopping; jobs go on");
    }
    machine.close().await;
    ended
}

async fn open_machine(dirs: &Dirs, args: &Args) -> Result<Arc<Machine>> {
    let options = Options {
        state_dir: dirs.state.clone(),
        config: Config::load(&dirs.config, dirs.config_is_named).map_err(message)?,
        config_path: dirs.config.clone(),
        workspace: DefaultWorkspace::Unchanged,
        native: !args.no_native,
        sandbox: args.sandbox,
    };
    dirs.make_state_dir()?;
    let machine = match Machine::open(options).await {
        Err(OpenError::Locked { .. }) => bail!(
            "another runner or a server holds {}. Stop it, or give another --state-dir.",
            dirs.state.display()
        ),
        opened => warn_of_network_disk(dirs, opened.map_err(message))?,
    };
    machine.context.state.stay_locked_until_exit();
    machine.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
    Ok(machine)
}

fn real_directory(root: &Path) -> Result<PathBuf> {
    let real = runward_os::real_path(root).with_context(|| anyhow!("--root {}", root.display()))?;
    ensure!(real.is_dir(), "--root {}: it is not a directory", root.display());
    Ok(real)
}
