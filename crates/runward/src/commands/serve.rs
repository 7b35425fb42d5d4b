//! `serve`: opens the engine, and serves it until asked to stop.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use runward_client::{Claim, LocalServer, Presence};
use runward_engine::{Config, DefaultWorkspace, Engine, OpenError, Options, SandboxChoice};
use runward_server::{ServeOptions, Server, Tls, link};

use crate::connect::detach::Stage;
use crate::connect::seconds_from_env;
use crate::daemon::logging::{self, LogArgs, StartReport};
use crate::daemon::{message, on_worker_threads, sandbox_choice, warn_of_network_disk};
use crate::dirs::Dirs;
use crate::platform;
use crate::workspace::current_dir;

const IDLE_EXIT: Duration = Duration::from_secs(30 * 60);

#[derive(clap::Args)]
pub struct Args {
    /// The directory of session `default` [default: the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// 0 picks a free port [default: the same as last time, if it is free]
    #[arg(short, long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on
    #[arg(long, value_name = "H", default_value = "127.0.0.1")]
    hostname: String,
    /// Serve HTTPS with this certificate chain (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Allow a non-loopback address, because a proxy in front terminates TLS
    #[arg(long)]
    behind_tls_proxy: bool,
    /// The address at which callers reach the server, if not its own
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// How commands are confined [default: as configured, else auto]
    #[arg(long, value_name = "LEVEL", value_parser = sandbox_choice())]
    sandbox: Option<SandboxChoice>,
    /// Forbid host programs in every session
    #[arg(long)]
    no_native: bool,
    #[command(flatten)]
    log: LogArgs,
    /// A client started this server, and it exits when idle.
    #[arg(long, hide = true)]
    on_demand: bool,
    #[arg(long, hide = true, value_enum)]
    pub detach: Option<Stage>,
}

pub fn main(dirs: &Dirs, args: Args) -> Result<ExitCode> {
    let report = match args.detach {
        Some(_) => {
            platform::leave_terminal().context("cannot leave the client's terminal")?;
            Some(logging::init_detached(&args.log, dirs)?)
        }
        None => {
            logging::init(&args.log);
            None
        }
    };
    on_worker_threads(serve(dirs, args, report))
}

async fn serve(dirs: &Dirs, args: Args, report: Option<StartReport>) -> Result<()> {
    // Before anybody can learn that we run, so that an early signal is a clean stop too.
    let stop_request = platform::stop_request()?;
    let started = warn_of_network_disk(dirs, start(dirs, args).await);
    if let Some(report) = report {
        report.finish(started.as_ref().err());
    }
    let (server, claim) = started?;
    let stop = async move {
        // The server drops this future with its listener, so the claim lasts just as long as the port is ours.
        let _claim = claim;
        stop_request.await;
    };
    server.run(stop).await;
    Ok(())
}

async fn start(dirs: &Dirs, args: Args) -> Result<(Server, Claim)> {
    let idle_exit = args.on_demand.then(|| seconds_from_env("RUNWARD_IDLE_EXIT_SECS", IDLE_EXIT));
    let tls = args.tls_cert.zip(args.tls_key).map(|(cert, key)| Tls::load(&cert, &key));
    let listen = ServeOptions {
        hostname: args.hostname,
        port: args.port,
        on_demand: args.on_demand,
        tls: tls.transpose().map_err(message)?,
        config_path: dirs.config.clone(),
        behind_tls_proxy: args.behind_tls_proxy,
        public_url: args.public_url,
        idle_exit: idle_exit.transpose()?,
        link_silence_limit: seconds_from_env(
            "RUNWARD_LINK_PATIENCE_SECS",
            link::DEFAULT_SILENCE_LIMIT,
        )?,
    };
    let options = Options {
        state_dir: dirs.state.clone(),
        config: Config::load(&dirs.config, dirs.config_is_named).map_err(message)?,
        config_path: dirs.config.clone(),
        workspace: match args.workspace {
            Some(dir) => DefaultWorkspace::Named(std::path::absolute(dir)?),
            None if args.on_demand => DefaultWorkspace::Unchanged,
            None => DefaultWorkspace::Current(current_dir()?),
        },
        native: !args.no_native,
        sandbox: args.sandbox,
    };
    let engine = match Engine::open(options).await {
        Err(OpenError::Locked { .. }) => bail!(held_by_another(dirs)),
        opened => opened.map_err(message)?,
    };
    engine.stay_locked_until_exit();
    for notice in engine.notices() {
        tracing::warn!("{notice}");
    }
    let server = Server::bind(engine, listen).await.map_err(message)?;
    let claim = Claim::take(&dirs.state).context("cannot lock server.json")?;
    tracing::info!(
        url = server.url(),
        pid = std::process::id(),
        version = runward_protocol::VERSION,
        "listening"
    );
    Ok((server, claim))
}

fn held_by_another(dirs: &Dirs) -> String {
    let which = match LocalServer::find(&dirs.state) {
        Ok(Presence::Running(server)) => format!("at {} (pid {})", server.url, server.pid),
        _ => "(starting or stopping)".into(),
    };
    format!(
        "another server {which} holds {}. Stop it with `runward shutdown`, or give another --state-dir.",
        dirs.state.display()
    )
}
