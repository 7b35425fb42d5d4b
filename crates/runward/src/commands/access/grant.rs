//! `grant`.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::{Fields, GitCredential, GrantAccess};

use super::choice::{Choice, Here, describe};
use super::{only, sessions};
use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::platform::read_unseen_line;
use crate::refusal;
use crate::terminal::notice;

/// Past what the server takes, so that a longer password is refused and not cut.
const MAX_READ_BYTES: u64 = 16 << 10;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct GrantArgs {
    /// Let it sign with the keys of the agent at SSH_AUTH_SOCK
    #[arg(long, group = "what")]
    ssh_agent: bool,
    /// Give git a password for this host, read from stdin
    #[arg(long, value_name = "HOST", group = "what", requires = "username")]
    credential: Option<String>,
    /// The name that goes with the password
    #[arg(long, value_name = "NAME", requires = "credential")]
    username: Option<String>,
    /// [default: this directory's]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
}

pub async fn grant(dirs: Dirs, args: GrantArgs) -> Result<ExitCode> {
    let mut request = GrantAccess::default();
    if args.ssh_agent {
        let socket = std::env::var("SSH_AUTH_SOCK");
        request.ssh_agent = Some(socket.context("no SSH agent is named by SSH_AUTH_SOCK")?);
    }
    if let Some((host, username)) = args.credential.zip(args.username) {
        let password = read_password().context("cannot read the password from stdin")?;
        request.credential = Some(GitCredential { host, username, password });
    }
    request.check().map_err(refusal::into_error)?;
    let link = Link::open(dirs.clone()).await?;
    let id = match args.session {
        Some(id) => id,
        None => session_here(&link, &Here::find(&dirs)?).await?,
    };
    let (id, request) = (&id, &request);
    let session =
        link.call(Resend::Safe, |client| async move { client.grant(id, request).await }).await?;
    if request.ssh_agent.is_some() {
        notice(format_args!("lent the SSH agent to {}", describe(&session)));
    }
    if let Some(GitCredential { host, .. }) = &request.credential {
        notice(format_args!("lent the credential for {host} to {}", describe(&session)));
    }
    Ok(ExitCode::SUCCESS)
}

/// Unlike a host, a key goes to one session only, and never to one elsewhere.
async fn session_here(link: &Link, here: &Here) -> Result<String> {
    let all = sessions(link).await?;
    if let Choice::These(candidates) = here.choose(&all, |_| false) {
        return Ok(only(candidates)?.session_id);
    }
    Ok(link.create_session(&here.workspace.run_session()).await?.session_id)
}

fn read_password() -> io::Result<String> {
    let (stdin, mut password) = (io::stdin(), String::new());
    if stdin.is_terminal() {
        password = read_unseen_line(|| notice("type the password, then Enter"))?;
    } else {
        stdin.take(MAX_READ_BYTES).read_to_string(&mut password)?;
    }
    Ok(password.trim_end_matches(['\r', '\n']).to_owned())
}
