//! `agent-shell`: what an agent starts in place of a shell, once `setup` has told it to.

mod claude;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use runward_protocol::{JobRequest, RunShell, Work};

use super::run::{self, Audience};
use crate::agents::{Agent, Seat};
use crate::connect::Link;
use crate::dirs::Dirs;
use crate::platform;
use crate::workspace::{Workspace, current_dir};

#[derive(clap::Args)]
pub struct Args {
    agent: Agent,
    /// What the agent would have given its shell
    script: String,
}

/// What a script comes to, without what the agent has put around the model's command.
#[derive(Debug, Default, PartialEq)]
struct Call {
    command: String,
    /// Where the agent looks for the directory in which the command ended.
    cwd_file: Option<PathBuf>,
    /// The `PATH` of the user's login shell.
    path: Option<String>,
}

pub async fn main(dirs: Dirs, Args { agent, script }: Args) -> Result<ExitCode> {
    let unwrapped = (agent == Agent::Claude).then(|| claude::unwrap(&script)).flatten();
    let Call { command, cwd_file, path } =
        unwrapped.unwrap_or(Call { command: script, ..Call::default() });
    let here = current_dir()?;
    let seat = seat(&dirs, agent, &here)?;
    seat.note_use();
    let mut options = run::options(seat.workspace().cwd(&here)?, None);
    (options.discard_exports, options.path) = (true, path.or(options.path));
    let mut session = seat.session_request();
    session.path.clone_from(&options.path);
    let request = JobRequest {
        work: Work::RunShell(RunShell { command, shell_id: None, resource: None }),
        options,
    };

    let link = Link::open(dirs).await?;
    let (code, job) =
        run::execute(&link, (seat.workspace(), &session), &request, Audience::Model).await?;
    if let (Some(file), 0) = (cwd_file, code) {
        let ended_in = job.and_then(|job| job.final_cwd).map_or(here, PathBuf::from);
        std::fs::write(&file, format!("{}\n", ended_in.display())).with_context(|| {
            format!("the command ran, but {} cannot be written", file.display())
        })?;
    }
    Ok(platform::exit_code(code))
}

/// The model chooses the directory of a command, so that must never choose the workspace.
fn seat(dirs: &Dirs, agent: Agent, here: &std::path::Path) -> Result<Seat> {
    let process = platform::parent_process().context("cannot tell which process the agent is")?;
    if let Some(seat) = Seat::of_process(dirs, agent.client(), process, here) {
        return Ok(seat);
    }
    let started_in =
        platform::directory_of(process).context("cannot tell where the agent was started")?;
    Seat::take(dirs, agent.client(), Workspace::around(&started_in, dirs)?, Some(process))
}
