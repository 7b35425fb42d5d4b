//! Opening hosts to sessions, and sessions' ports to the owner.

use std::io::Write;
use std::path::Path;

use futures_util::future::join_all;
use runward_protocol::{
    AllowHost, Error, ErrorKind, PublishPort, PublishedPort, Result, SessionInfo,
};
use runward_proxy::HostRule;
use toml_edit::DocumentMut;

use crate::remote::Operation;
use crate::session::{Command, NetworkChange, Session, not_found};
use crate::{Caller, Engine, lock};

impl Engine {
    /// The host is open by the time that this returns, also to commands that are already running.
    pub async fn allow_host(
        &self,
        caller: &Caller,
        session_id: &str,
        request: AllowHost,
    ) -> Result<SessionInfo> {
        caller.require_owner("open a host")?;
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            return self.0.own_view(
                caller,
                runner
                    .ask(caller, Operation::Allow { session_id: session_id.into(), request })
                    .await?,
            );
        }
        let session = self.0.find_session(caller, session_id)?;
        let rule: HostRule = request.host.parse().map_err(|error| Error::invalid("host", error))?;
        let loopback_port = rule.loopback().and_then(|addresses| Some(addresses.first()?.port()));
        let mut change = NetworkChange::Allow(rule.clone());
        if request.always {
            self.allow_always(rule)?;
            let all: Vec<_> = lock(&self.0.sessions).values().cloned().collect();
            join_all(all.iter().map(|other| change_network(other, NetworkChange::None))).await;
            change = NetworkChange::None;
        }
        let state = change_network(&session, change).await?;
        if let Some(port) = loopback_port.filter(|port| state.unforwarded.contains(port)) {
            return Err(Error::invalid(
                "host",
                format!(
                    "a process of the session uses port {port}; stop it and allow the host again"
                ),
            ));
        }
        self.session(caller, session_id)
    }

    pub async fn publish_port(
        &self,
        caller: &Caller,
        session_id: &str,
        PublishPort { port }: PublishPort,
    ) -> Result<PublishedPort> {
        caller.require_owner("publish a port")?;
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            return runner
                .ask(
                    caller,
                    Operation::Publish {
                        session_id: session_id.into(),
                        request: PublishPort { port },
                    },
                )
                .await;
        }
        let session = self.0.find_session(caller, session_id)?;
        if !session.profile().has_own_network() {
            // Its loopback is this machine's already.
            return Ok(PublishedPort { port, host_port: port });
        }
        let state = change_network(&session, NetworkChange::Publish(port)).await?;
        state.published.into_iter().find(|published| published.port == port).ok_or_else(|| {
            Error::new(
                ErrorKind::CapabilityUnavailable,
                "no port on this machine's loopback could be opened",
                "Try again.",
            )
        })
    }

    fn allow_always(&self, rule: HostRule) -> Result<()> {
        let mut allowed = lock(&self.0.allowed_hosts);
        if !allowed.contains(&rule) {
            let path = &self.0.config_path;
            add_to_config(path, &rule).map_err(|error| {
                let suggestion =
                    "Add it to `allow_hosts` there yourself, or open it to one session.";
                Error::new(
                    ErrorKind::StorageUnavailable,
                    format!("cannot change {}: {error}", path.display()),
                    suggestion,
                )
            })?;
            allowed.push(rule);
        }
        Ok(())
    }
}

pub async fn change_network(
    session: &Session,
    change: NetworkChange,
) -> Result<runward_supervisor::NetworkState> {
    session
        .ask(|reply| Command::Network(change, reply))
        .await
        .ok_or_else(|| not_found(&session.id))?
}

/// Keeps the user's comments and layout, and a link to the file.
fn add_to_config(path: &Path, rule: &HostRule) -> Result<(), Box<dyn std::error::Error>> {
    let path = runward_os::real_path(path).unwrap_or_else(|_| path.to_owned());
    let text = if path.exists() { std::fs::read_to_string(&path)? } else { String::new() };
    let mut document: DocumentMut = text.parse()?;
    let sandbox = document
        .entry("sandbox")
        .or_insert_with(toml_edit::table)
        .as_table_like_mut()
        .ok_or("`sandbox` is not a table")?;
    let hosts =
        sandbox.entry("allow_hosts").or_insert_with(|| toml_edit::value(toml_edit::Array::new()));
    hosts.as_array_mut().ok_or("`allow_hosts` is not a list")?.push(rule.to_string());

    std::fs::create_dir_all(path.parent().ok_or("it has no directory")?)?;
    let staged = path.with_extension("toml.new");
    let mut file = std::fs::File::create(&staged)?;
    if let Ok(existing) = path.metadata() {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(document.to_string().as_bytes())?;
    file.sync_all()?;
    drop(file);
    Ok(std::fs::rename(staged, path)?)
}
