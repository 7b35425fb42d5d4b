//! `token create`, `list` and `revoke`.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;
use runward_client::{Client, ClientError, Vacancy};
use runward_server::{CreateToken, CreatedToken, IssuedTokens, Role, TokenInfo, TokenList};

use crate::connect::{Retries, find_running};
use crate::dirs::Dirs;
use crate::refusal;
use crate::terminal::{age, notice, print, print_json, print_listing};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token and print it; it cannot be shown again
    Create {
        name: String,
        /// Tokens of one tenant share its sessions and jobs [default: NAME; for a runner, every tenant]
        #[arg(long, value_name = "T")]
        tenant: Option<String>,
        /// Make the token with which runner NAME joins; it can do nothing else
        #[arg(long, conflicts_with_all = ["no_native", "max_sessions", "max_jobs", "allow_hosts"])]
        runner: bool,
        /// Forbid host programs
        #[arg(long)]
        no_native: bool,
        /// How many sessions the tenant may have [default: 256]
        #[arg(long, value_name = "N")]
        max_sessions: Option<u32>,
        /// How many queued and running jobs the tenant may have [default: 2048]
        #[arg(long, value_name = "N")]
        max_jobs: Option<u32>,
        /// A host that it may open to the sessions that it makes; can be repeated
        #[arg(long = "allow-host", value_name = "HOST")]
        allow_hosts: Vec<String>,
    },
    /// List the tokens that were made
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Refuse a token from now on, and end its open calls; its jobs go on
    Revoke {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
    },
}

pub async fn main(dirs: Dirs, command: Command) -> Result<ExitCode> {
    // Each arm lets go of the keeper before it prints: a slow reader must not keep a server out.
    let keeper = Keeper::find(&dirs).await?;
    match command {
        Command::Create {
            name,
            tenant,
            runner,
            no_native,
            max_sessions,
            max_jobs,
            allow_hosts,
        } => {
            let native = Some(!no_native);
            let request =
                CreateToken { name, tenant, runner, native, max_sessions, max_jobs, allow_hosts };
            print(&(keeper.create(request).await?.token + "\n"))?;
        }
        Command::List { json: true } => print_json(&keeper.list().await?)?,
        Command::List { json: false } => {
            let header = ["NAME", "TENANT", "ROLE", "NATIVE", "MAX_SESSIONS", "MAX_JOBS", "AGE"];
            let rows = keeper.list().await?.tokens.into_iter().map(row);
            print_listing(header, rows)?;
        }
        Command::Revoke { name } => {
            let TokenInfo { role, tenant, .. } = keeper.revoke(&name).await?;
            notice(match role {
                Role::Agent => format!("revoked {name}; any jobs of tenant {tenant} go on"),
                Role::Runner => format!("revoked {name}; any jobs on that runner go on unseen"),
            });
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(token: TokenInfo) -> [String; 7] {
    let [role, native, max_sessions, max_jobs] = match token.role {
        Role::Agent => [
            "agent".into(),
            if token.native { "yes" } else { "no" }.into(),
            token.max_sessions.to_string(),
            token.max_jobs.to_string(),
        ],
        Role::Runner => ["runner", "-", "-", "-"].map(String::from),
    };
    [token.name, token.tenant, role, native, max_sessions, max_jobs, age(token.created_at_ms)]
}

/// No server is started for this: it would be in the way of the `runward serve` that the token is made for.
enum Keeper {
    Server(Client),
    File { tokens: IssuedTokens, _vacancy: Vacancy },
}

impl Keeper {
    async fn find(dirs: &Dirs) -> Result<Self> {
        let state = dirs.state.display();
        let mut retries = Retries::default();
        loop {
            if let Some(connected) = find_running(dirs).await? {
                connected.check_version()?;
                return Ok(Self::Server(connected.client));
            }
            dirs.make_state_dir()?;
            let vacancy = Vacancy::take(&dirs.state);
            if let Some(_vacancy) = vacancy.with_context(|| format!("cannot lock {state}"))? {
                let tokens = IssuedTokens::load(&dirs.state).map_err(|error| anyhow!("{error}"))?;
                return Ok(Self::File { tokens, _vacancy });
            }
            ensure!(retries.pause().await, "{state} stays locked, though no server answers");
        }
    }

    async fn create(self, request: CreateToken) -> Result<CreatedToken> {
        match self {
            Self::Server(client) => client.create_token(&request).await.map_err(explain),
            Self::File { tokens, _vacancy } => tokens.create(request).map_err(refusal::into_error),
        }
    }

    async fn list(self) -> Result<TokenList> {
        match self {
            Self::Server(client) => client.tokens().await.map_err(explain),
            Self::File { tokens, _vacancy } => Ok(tokens.list()),
        }
    }

    async fn revoke(self, name: &str) -> Result<TokenInfo> {
        match self {
            Self::Server(client) => client.revoke_token(name).await.map_err(explain),
            Self::File { tokens, _vacancy } => tokens.revoke(name).map_err(refusal::into_error),
        }
    }
}

fn explain(error: ClientError) -> anyhow::Error {
    match error {
        ClientError::Refused(error) => refusal::into_error(error),
        other => other.into(),
    }
}
