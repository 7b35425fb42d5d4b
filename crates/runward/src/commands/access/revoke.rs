//! `grants`, `revoke`, `publish --close` and `end`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::{
    Action, GrantKind, GrantList, Granted, Observation, RuntimeStatusRequest, SandboxLevel,
};

use super::choice::{Choice, Here, describe};
use super::{only, sessions};
use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::terminal::{escaped, notice, print_json, print_listing};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RevokeArgs {
    /// A grant's id, or a host or a path, which is closed wherever it is open
    #[arg(required = true, value_name = "GRANT")]
    grants: Vec<String>,
}

#[derive(clap::Args)]
pub struct EndArgs {
    /// [default: this directory's, if it has just one]
    #[arg(value_name = "SESSION", value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
}

pub async fn list(dirs: Dirs, args: ListArgs) -> Result<ExitCode> {
    let list = grants(&Link::open(dirs).await?).await?;
    if args.json {
        print_json(&list)?;
    } else if list.grants.is_empty() {
        notice("nothing is granted");
    } else {
        let rows = list.grants.into_iter().map(
            |Granted { grant_id, kind, value, scope, session_id, workspace }| {
                let [session, workspace] =
                    [session_id, workspace].map(|it| it.unwrap_or_else(|| "-".into()));
                [grant_id, scope.to_string(), session, workspace, kind.to_string(), value]
            },
        );
        print_listing(["GRANT", "FOR", "SESSION", "WORKSPACE", "KIND", "WHAT"], rows)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn revoke(dirs: Dirs, args: RevokeArgs) -> Result<ExitCode> {
    let link = Link::open(dirs).await?;
    for name in &args.grants {
        let path = super::absolute(&[name.into()]).unwrap_or_default();
        let is_meant =
            |it: &Granted| it.grant_id == *name || it.value == *name || path.contains(&it.value);
        revoke_each(&link, is_meant, name).await?;
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn close_port(link: &Link, port: u16, session: Option<&str>) -> Result<ExitCode> {
    let is_meant = |it: &Granted| {
        it.kind == GrantKind::Port
            && it.value == port.to_string()
            && session.is_none_or(|id| it.session_id.as_deref() == Some(id))
    };
    let all = sessions(link).await?;
    let is_served = all.iter().any(|it| it.ports.contains(&port) && it.published.is_empty());
    let Observation::RuntimeStatus(status) =
        link.act(&Action::RuntimeStatus(RuntimeStatusRequest {})).await?
    else {
        bail!("the server gave no status");
    };
    if is_served && status.sandbox != SandboxLevel::Full {
        bail!(
            "at level `{}` a session's ports are this machine's own: stop the job that listens on {port}",
            status.sandbox
        );
    }
    revoke_each(link, is_meant, &format!("port {port}")).await.map(|()| ExitCode::SUCCESS)
}

pub async fn end(dirs: Dirs, args: EndArgs) -> Result<ExitCode> {
    let link = Link::open(dirs.clone()).await?;
    let id = &match args.id {
        Some(id) => id,
        None => match Here::find(&dirs)?.choose(&sessions(&link).await?, |_| false) {
            Choice::These(candidates) => only(candidates)?.session_id,
            _ => bail!("no session works in this directory; `runward sessions` lists the others"),
        },
    };
    let session =
        link.call(Resend::Safe, |client| async move { client.destroy_session(id).await }).await?;
    notice(format_args!("ended {}", describe(&session)));
    Ok(ExitCode::SUCCESS)
}

async fn grants(link: &Link) -> Result<GrantList> {
    Ok(link.call(Resend::Safe, |client| async move { client.grants().await }).await?)
}

async fn revoke_each(link: &Link, is_meant: impl Fn(&Granted) -> bool, name: &str) -> Result<()> {
    let mut meant = grants(link).await?.grants;
    meant.retain(is_meant);
    if meant.is_empty() {
        bail!("{} is not granted; `runward grants` lists what is", escaped(name));
    }
    for Granted { grant_id, kind, value, scope, .. } in &meant {
        link.call(Resend::Safe, |client| async move { client.revoke_grant(grant_id).await })
            .await?;
        notice(format_args!("revoked {kind} {} ({scope})", escaped(value)));
    }
    Ok(())
}
