//! `policy` and `policy check`.

use std::process::ExitCode;

use anyhow::Result;
use runward_protocol::{Decision, JobOptions, JobRequest, Ruling, RunShell, Work};

use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::terminal::{escaped, notice, print, print_json, print_listing};
use crate::workspace::{Workspace, current_dir};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say what a line would get if it were run here
    Check {
        /// A bash command line
        line: String,
    },
}

pub async fn main(dirs: Dirs, Args { command, json }: Args) -> Result<ExitCode> {
    match command {
        None => list(dirs, json).await?,
        Some(Command::Check { line }) => check(dirs, line, json).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(dirs: Dirs, json: bool) -> Result<()> {
    let link = Link::open(dirs).await?;
    let policy = link.call(Resend::Safe, |client| async move { client.policy().await }).await?;
    if json {
        return print_json(&policy);
    }
    let rows = policy.rules.into_iter().map(|rule| {
        [rule.name, word(rule.decision).into(), format!("{}: {}", rule.commands, rule.reason)]
    });
    print_listing(["RULE", "DECISION", "COMMANDS"], rows)?;
    notice(if policy.strict { "strict mode: all else asks" } else { "all else runs unasked" });
    Ok(())
}

async fn check(dirs: Dirs, command: String, json: bool) -> Result<()> {
    let here = current_dir()?;
    let workspace = Workspace::around(&here, &dirs)?;
    let request = &JobRequest {
        work: Work::RunShell(RunShell { command, shell_id: None, resource: None }),
        options: JobOptions { cwd: workspace.cwd(&here)?, ..JobOptions::default() },
    };
    let (link, session) = (Link::open(dirs).await?, &workspace.run_session());
    let ruling = link.call(Resend::Safe, |client| async move {
        client.check_policy(&client.create_session(session).await?.session_id, request).await
    });
    let ruling = ruling.await?;
    if json { print_json(&ruling) } else { print(&describe(&ruling)) }
}

pub fn describe(ruling: &Ruling) -> String {
    let mut text = word(ruling.decision).to_owned();
    text.extend(ruling.approved_by.iter().map(|who| format!(", approved by {who}")));
    for why in &ruling.objections {
        let line =
            format!("{} `{}`: {} ({})", word(why.decision), why.command, why.reason, why.rule);
        text += &format!("\n  {}", escaped(&line));
    }
    text + "\n"
}

fn word(decision: Decision) -> &'static str {
    match decision {
        Decision::Allow => "allow",
        Decision::Ask => "ask",
        Decision::Deny => "deny",
    }
}
