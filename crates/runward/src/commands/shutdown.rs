//! `shutdown`: stops the server, and waits until it has gone.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use runward_client::{ClientError, LocalServer, Presence};
use runward_protocol::Shutdown;
use tokio::time::{sleep, timeout};

use crate::connect::{Supervisors, find_running};
use crate::dirs::Dirs;
use crate::terminal::notice;

const EXIT_TIMEOUT: Duration = Duration::from_secs(60);
const EXIT_POLL: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Args {
    /// Stop every job first
    #[arg(long)]
    stop_jobs: bool,
}

/// Makes no version check: this is how an old server is replaced.
pub async fn main(dirs: Dirs, Args { stop_jobs }: Args) -> Result<ExitCode> {
    let Some(connected) = find_running(&dirs).await? else {
        notice("no server is running");
        if stop_jobs && let Some(mut supervisors) = Supervisors::reach(&dirs).await {
            for job_id in supervisors.live_jobs() {
                supervisors.stop(&job_id).await?;
                notice(format_args!("{job_id} was stopped without one"));
            }
            supervisors.close().await;
        }
        return Ok(ExitCode::SUCCESS);
    };
    match connected.client.shutdown(&Shutdown { stop_jobs }).await {
        Ok(()) => {}
        // It may be going for another reason, which the wait below shows.
        Err(ClientError::Broken(_) | ClientError::NotDelivered(_)) if !stop_jobs => {}
        Err(error) => return Err(error.into()),
    }
    let server = connected.client.server();
    let gone = async {
        // The port goes first, and the state directory with the process.
        while server.is_listening()
            || matches!(LocalServer::find(&dirs.state), Ok(Presence::InTransition))
        {
            sleep(EXIT_POLL).await;
        }
    };
    timeout(EXIT_TIMEOUT, gone)
        .await
        .with_context(|| format!("the server (pid {}) has not exited", server.pid))?;
    Ok(ExitCode::SUCCESS)
}
