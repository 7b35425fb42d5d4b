//! `allow`, `publish` and `grant`.

mod choice;
mod grant;

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::{AllowHost, DEFAULT_SESSION, SessionInfo};
use runward_proxy::HostRule;

use self::choice::{Choice, Here, describe, unclear};
pub use self::grant::{GrantArgs, grant};
use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::terminal::{notice, print};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct AllowArgs {
    /// A name, *.name or an address, with an optional :port
    host: String,
    /// Open it to every session, and add it to the configuration file
    #[arg(long)]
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
    /// [default: the one that listens on the port, or else this directory's]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
}

pub async fn allow(dirs: Dirs, args: AllowArgs) -> Result<ExitCode> {
    let rule: HostRule = args.host.parse()?;
    let link = Link::open(dirs.clone()).await?;
    let ids = match args.session {
        Some(id) => vec![id],
        None if args.always => vec![DEFAULT_SESSION.to_owned()],
        None => sessions_to_allow(&link, &Here::find(&dirs)?, &rule).await?,
    };
    let request = &AllowHost { host: rule.to_string(), always: args.always };
    for id in &ids {
        let session = link
            .call(Resend::Safe, |client| async move { client.allow_host(id, request).await })
            .await?;
        if args.always {
            notice(format_args!(
                "opened {rule} to every session, and added it to the configuration"
            ));
        } else {
            notice(format_args!("opened {rule} to {}", describe(&session)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn sessions_to_allow(link: &Link, here: &Here, rule: &HostRule) -> Result<Vec<String>> {
    let all = sessions(link).await?;
    let was_refused = |session: &SessionInfo| {
        session.blocked_hosts.iter().any(|host| host.parse().is_ok_and(|host| rule.opens(&host)))
    };
    match (here.choose(&all, was_refused), &here.workspace) {
        (Choice::These(chosen), _) => {
            Ok(chosen.iter().map(|session| session.session_id.clone()).collect())
        }
        (Choice::OneOf(candidates), _) => Err(unclear(candidates)),
        (Choice::NoneHere, workspace @ Workspace::Attached { .. }) => {
            let request = &workspace.run_session();
            let made = link
                .call(Resend::Safe, |client| async move { client.create_session(request).await });
            Ok(vec![made.await?.session_id])
        }
        (Choice::NoneHere, Workspace::Scratch { .. }) => {
            Ok(vec![only(all.iter().collect())?.session_id])
        }
    }
}

pub async fn publish(dirs: Dirs, PublishArgs { port, session }: PublishArgs) -> Result<ExitCode> {
    let link = Link::open(dirs.clone()).await?;
    let session = match &session {
        Some(id) => {
            link.call(Resend::Safe, |client| async move { client.session(id).await }).await?
        }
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
