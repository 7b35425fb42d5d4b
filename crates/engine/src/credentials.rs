//! What the owner can lend a session so that git reaches real remotes: the SSH agent, or a password for one host.

use std::path::PathBuf;
use std::sync::Arc;

use runward_protocol::{
    Env, Error, ErrorKind, GitCredential, GrantAccess, Result, SandboxLevel, SessionInfo,
};
use runward_proxy::HostRule;

use crate::network::change_network;
use crate::remote::Operation;
use crate::secrets::MIN_SECRET_BYTES;
use crate::session::{NetworkChange, Session};
use crate::state_dir::{create_private_dir, storage_error};
use crate::{Caller, Engine, lock, platform};

impl Engine {
    pub async fn grant_access(
        &self,
        caller: &Caller,
        session_id: &str,
        request: GrantAccess,
    ) -> Result<SessionInfo> {
        caller.require_owner("grant access")?;
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            return self.0.own_view(
                caller,
                runner
                    .ask(caller, Operation::Grant { session_id: session_id.into(), request })
                    .await?,
            );
        }
        let session = self.0.find_session(caller, session_id)?;
        if let Some(credential) = request.credential {
            self.grant_credential(&session, credential)?;
        }
        if let Some(socket) = request.ssh_agent {
            self.grant_ssh_agent(&session, socket.into()).await?;
        }
        self.session(caller, session_id)
    }

    /// It is a secret, so it is kept in memory only, and lasts as long as this server.
    fn grant_credential(&self, session: &Session, mut credential: GitCredential) -> Result<()> {
        credential.host = credential
            .host
            .parse::<HostRule>()
            .map_err(|error| Error::invalid("credential.host", error))?
            .to_string();
        if credential.password.trim().len() < MIN_SECRET_BYTES {
            return Err(Error::invalid(
                "credential.password",
                format!("is under {MIN_SECRET_BYTES} bytes, too short to mask"),
            ));
        }
        let mut credentials = lock(&session.credentials);
        // An earlier password stays in the list, to be masked, and git is told only of the last.
        credentials.push(credential);
        let lent = credentials
            .iter()
            .enumerate()
            .map(|(number, lent)| (password_variable(number), lent.password.clone()));
        let all: Vec<_> =
            self.0.secrets.of(&session.tenant).variables().iter().cloned().chain(lent).collect();
        *lock(&session.secrets) = Arc::new(all.into());
        Ok(())
    }

    async fn grant_ssh_agent(&self, session: &Session, socket: PathBuf) -> Result<()> {
        platform::require("ssh_agent")?;
        if !socket.is_absolute() || !platform::is_socket(&socket) {
            return Err(Error::invalid("ssh_agent", "is not the absolute path of a socket"));
        }
        let profile = session.profile();
        if matches!(profile.level, SandboxLevel::Landlock | SandboxLevel::Seatbelt) {
            let message =
                format!("the SSH agent cannot be lent at sandbox level `{}`", profile.level);
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                message,
                "Grant a credential, or see `runward doctor`.",
            ));
        }
        // Without these, ssh would ask about every host, and there is nobody to answer.
        let known_hosts = profile
            .home
            .as_ref()
            .and_then(|home| std::fs::read(home.join(".ssh/known_hosts")).ok());
        let lent_dir = profile.lent_dir();
        create_private_dir(&lent_dir)
            .and_then(|()| {
                std::fs::write(lent_dir.join("known_hosts"), known_hosts.unwrap_or_default())
            })
            .map_err(storage_error)?;
        change_network(session, NetworkChange::SshAgent(socket)).await.map(drop)
    }
}

fn password_variable(number: usize) -> String {
    format!("RUNWARD_GIT_PASSWORD_{number}")
}

/// Gives git a helper for each host, which answers from the environment.
pub fn add_git_helpers(credentials: &[GitCredential], env: &mut Env) {
    let mut count: usize =
        env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    for (number, GitCredential { host, username, .. }) in credentials.iter().enumerate() {
        let (user_variable, password_variable) =
            (format!("RUNWARD_GIT_USER_{number}"), password_variable(number));
        let helper = format!(
            r#"!f() {{ test "$1" != get || printf 'username=%s\npassword=%s\n' "${user_variable}" "${password_variable}"; }}; f"#
        );
        env.insert(user_variable, username.clone());
        // A password goes without TLS only to this machine.
        let is_loopback = host.parse::<HostRule>().is_ok_and(|rule| rule.loopback().is_some());
        for scheme in ["https"].into_iter().chain(is_loopback.then_some("http")) {
            // The empty value drops the helpers that came before.
            for value in ["", &helper] {
                env.insert(
                    format!("GIT_CONFIG_KEY_{count}"),
                    format!("credential.{scheme}://{host}.helper"),
                );
                env.insert(format!("GIT_CONFIG_VALUE_{count}"), value.to_owned());
                count += 1;
            }
        }
        env.insert("GIT_CONFIG_COUNT".into(), count.to_string());
    }
}
