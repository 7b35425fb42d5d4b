//! `mcp`: serves MCP on stdin and stdout, as a client of the user's server.

mod bridge;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::bridge::Bridge;
use crate::agents::Agent;
use crate::connect::Link;
use crate::dirs::Dirs;
use crate::workspace::{Workspace, current_dir};

#[derive(clap::Args)]
pub struct Args {
    /// The directory to work in [default: the enclosing git work tree, or the current directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Add structuredContent to results, for a program
    #[arg(long)]
    structured: bool,
    /// Share the session with this agent's own shell, as `setup` arranges
    #[arg(long, hide = true)]
    agent: Option<Agent>,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let workspace = match &args.workspace {
        Some(dir) => Workspace::named(dir, &dirs)?,
        None => Workspace::around(&current_dir()?, &dirs)?,
    };
    let bridge =
        Bridge::new(Link::open(dirs.clone()).await?, dirs, workspace, args.agent, args.structured);
    tokio::spawn(bridge.clone().hold_session());
    runward_mcp::serve_stdio(bridge).await.context("the MCP connection failed")?;
    Ok(ExitCode::SUCCESS)
}
