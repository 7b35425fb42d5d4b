//! `sessions`: lists the sessions.

use std::process::ExitCode;

use anyhow::Result;
use runward_protocol::{SessionInfo, WorkspaceKind};

use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::terminal::{age, print_json, print_listing};

#[derive(clap::Args)]
pub struct Args {
    /// Only those with this label; can be repeated
    #[arg(long = "label", value_name = "NAME[=VALUE]")]
    labels: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let link = Link::open(dirs).await?;
    let mut list = link.call(Resend::Safe, |client| async move { client.sessions().await }).await?;
    list.sessions.retain(|session| args.labels.iter().all(|label| session.has_labels(label)));
    if args.json {
        print_json(&list)?;
    } else {
        let header = [
            "SESSION",
            "TENANT",
            "CLIENT",
            "RUNNER",
            "KIND",
            "RUNNING",
            "QUEUED",
            "AGE",
            "WORKSPACE",
        ];
        let rows = list.sessions.into_iter().map(row);
        print_listing(header, rows)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(session: SessionInfo) -> [String; 9] {
    let kind = match session.workspace_kind {
        WorkspaceKind::Attached => "attached",
        WorkspaceKind::Scratch => "scratch",
    };
    [
        session.session_id,
        session.tenant,
        session.client.unwrap_or_else(|| "-".into()),
        session.runner.unwrap_or_else(|| "-".into()),
        kind.into(),
        session.running_jobs.to_string(),
        session.queued_jobs.to_string(),
        age(session.created_at_ms),
        session.workspace,
    ]
}
