//! The commands that open something to a session, and those that close it again.

mod choice;
mod grant;
mod revoke;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::{Allow, DEFAULT_SESSION, SessionInfo};
use runward_proxy::HostRule;

use self::choice::{Choice, Here, describe, unclear};
pub use self::grant::{GrantArgs, grant};
pub use self::revoke::{EndArgs, ListArgs, RevokeArgs, end, list, revoke};
use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::terminal::{escaped, notice, print};
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct AllowArgs {
    /// A name, *.name or an address, with an optional :port
    #[arg(group = "what")]
    host: Option<String>,
    /// Let commands read this path
    #[arg(long, value_name = "PATH", group = "what")]
    read: Vec<PathBuf>,
    /// Let commands write this path, which is made if it does not exist
    #[arg(long, value_name = "PATH", group = "what")]
    write: Vec<PathBuf>,
    /// Remember it for the workspace, across sessions and restarts
    #[arg(long)]
    project: bool,
    /// Open the host to every session, and add it to the configuration file
    #[arg(long, conflicts_with_all = ["project", "read", "write"])]
    always: bool,
    /// [default: those that were refused the host, or else this directory's]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
}

#[derive(clap::Args)]
pub struct PublishArgs {
    /// The port that a command listens on, inside its session
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// Close it again
    #[arg(long)]
    close: bool,
    /// [default: the one that listens on the port, or else this directory's]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
}

pub async fn allow(dirs: Dirs, args: AllowArgs) -> Result<ExitCode> {
    let AllowArgs { host, read, write, project, always, session } = args;
    let rule: Option<HostRule> = host.map(|host| host.parse()).transpose()?;
    let link = Link::open(dirs.clone()).await?;
    let ids = match session {
        Some(id) => vec![id],
        None if always => vec![DEFAULT_SESSION.to_owned()],
        None => sessions_to_allow(&link, &Here::find(&dirs)?, rule.as_ref()).await?,
    };
    let (read, write) = (absolute(&read)?, absolute(&write)?);
    let request = &Allow { host: rule.map(String::from), read, write, project, always };
    let opened: Vec<_> = request
        .host
        .iter()
        .chain(&request.read)
        .chain(&request.write)
        .map(|it| escaped(it))
        .collect();
    for id in &ids {
        let session = link
            .call(Resend::Safe, |client| async move { client.allow(id, request).await })
            .await?;
        let whom = match (always, project) {
            (true, _) => "every session, and added it to the configuration".into(),
            (_, true) => format!("every session in {}", escaped(&session.workspace)),
            _ => describe(&session),
        };
        notice(format_args!("opened {} to {whom}", opened.join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}

fn absolute(paths: &[PathBuf]) -> Result<Vec<String>> {
    let each = paths.iter().map(|path| {
        let path = runward_engine::resolve_existing_part(&std::path::absolute(path)?);
        path.into_os_string()
            .into_string()
            .map_err(|path| anyhow!("{} is not UTF-8", path.display()))
    });
    each.collect()
}

async fn sessions_to_allow(
    link: &Link,
    here: &Here,
    rule: Option<&HostRule>,
) -> Result<Vec<String>> {
    let all = sessions(link).await?;
    let was_refused = |session: &SessionInfo| {
        let mut blocked = session.blocked_hosts.iter().filter_map(|host| host.parse().ok());
        rule.is_some_and(|rule| blocked.any(|host| rule.opens(&host)))
    };
    match (here.choose(&all, was_refused), &here.workspace) {
        (Choice::These(chosen), _) => {
            Ok(chosen.iter().map(|session| session.session_id.clone()).collect())
        }
        (Choice::OneOf(candidates), _) => Err(unclear(candidates)),
        (Choice::NoneHere, workspace @ Workspace::Attached { .. }) => {
            Ok(vec![link.create_session(&workspace.run_session()).await?.session_id])
        }
        (Choice::NoneHere, Workspace::Scratch { .. }) => {
            Ok(vec![only(all.iter().collect())?.session_id])
        }
    }
}

pub async fn publish(
    dirs: Dirs,
    PublishArgs { port, close, session }: PublishArgs,
) -> Result<ExitCode> {
    let link = Link::open(dirs.clone()).await?;
    let session = match &session {
        _ if close => return revoke::close_port(&link, port, session.as_deref()).await,
        Some(id) => link.session(id).await?,
        None => {
            let all = sessions(&link).await?;
            // One URL leads to one session.
            only(match Here::find(&dirs)?.choose(&all, |session| session.ports.contains(&port)) {
                Choice::These(candidates) | Choice::OneOf(candidates) => candidates,
                Choice::NoneHere => all.iter().collect(),
            })?
        }
    };
    let id = &session.session_id;
    let published = link
        .call(Resend::Safe, |client| async move { client.publish_port(id, port).await })
        .await?;
    notice(format_args!("published port {port} of {}", describe(&session)));
    print(&format!("http://127.0.0.1:{}\n", published.host_port))?;
    Ok(ExitCode::SUCCESS)
}

async fn sessions(link: &Link) -> Result<Vec<SessionInfo>> {
    Ok(link.call(Resend::Safe, |client| async move { client.sessions().await }).await?.sessions)
}

fn only(candidates: Vec<&SessionInfo>) -> Result<SessionInfo> {
    match candidates[..] {
        [session] => Ok(session.clone()),
        _ => Err(unclear(candidates)),
    }
}
