//! `endpoint`: how the libraries find the user's server.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use crate::connect::{Link, find_running};
use crate::dirs::Dirs;
use crate::terminal::print_json;

#[derive(clap::Args)]
pub struct Args {
    /// Fail if none runs
    #[arg(long)]
    no_start: bool,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let connected = match args.no_start {
        true => find_running(&dirs).await?.context("no server is running")?,
        false => Link::open(dirs).await?.latest().clone(),
    };
    let (server, on_demand) = (connected.client.server(), connected.health.on_demand);
    let url = server.plain_url();
    print_json(
        &json!({"url": url, "token": server.owner_token, "pid": server.pid, "on_demand": on_demand}),
    )?;
    Ok(ExitCode::SUCCESS)
}
