//! Changes to a session's settings: its environment, its network, its paths, and what the owner lends it.

use std::path::PathBuf;
use std::sync::Arc;

use runward_journal::add_new;
use runward_protocol::{
    Allow, Answer, Error, GitCredential, PublishedPort, Result, SandboxLevel, SessionEnv,
};
use runward_proxy::HostRule;
use runward_sandbox::Access;

use crate::backend::{Control, ControlReply};
use crate::credentials::{PASSWORD_PREFIX, password_variable};
use crate::error::unavailable;
use crate::grants::{open_path, set_always_allowed};
use crate::judge::judge;
use crate::machine::Machine;
use crate::offload::compute;
use crate::projects::{Project, ProjectKey};
use crate::secrets::{MIN_SECRET_BYTES, refuse_in_env};
use crate::session::{Command, Session};
use crate::stages::Requested;
use crate::{environment, platform};

pub async fn control(
    machine: &Machine,
    session: &Arc<Session>,
    control: Control,
) -> Result<ControlReply> {
    match control {
        Control::Env(changes) => {
            if let Some(changes) = changes {
                refuse_in_env(&session.secrets(), &changes)?;
                session.edit(|record| environment::merge_env(&mut record.env, changes)).await?;
            }
            return Ok(ControlReply::Env(SessionEnv { env: session.env(&session.record()) }));
        }
        Control::CheckPolicy(request) => {
            let requested = compute(request.size(), || Requested::new(*request, &session.id));
            return Ok(ControlReply::Ruling(judge(session, requested).await?.ruling));
        }
        Control::Answer(id, answer) => {
            let approval = session.ask(|reply| Command::Answer(id, answer, reply)).await??;
            if answer == Answer::Project {
                machine.apply_grants().await;
            }
            return machine
                .context
                .journal
                .sync()
                .await
                .map(|()| ControlReply::Approval(approval.into()));
        }
        Control::Publish(request) => {
            return publish(session, request.port).await.map(ControlReply::Port);
        }
        Control::Allow(request) => allow(machine, session, request).await?,
        Control::Grant(request) => {
            request.credential.map_or(Ok(()), |credential| lend_credential(session, credential))?;
            if let Some(socket) = request.ssh_agent {
                lend_ssh_agent(session, socket.into()).await?;
            }
        }
        Control::Reattach(path) => reattach(session, path).await,
    }
    Ok(ControlReply::Session(session.info().into()))
}

async fn allow(machine: &Machine, session: &Arc<Session>, request: Allow) -> Result<()> {
    let Allow { host, read, write, project, always } = request;
    let rule: Option<HostRule> =
        host.map(|it| it.parse()).transpose().map_err(|error| Error::invalid("host", error))?;
    let loopback_port = rule.as_ref().and_then(|rule| Some(rule.loopback()?.first()?.port()));
    let key = project.then(|| ProjectKey::of(&session.record())).transpose()?;
    let opened = session.blocking(move |session| {
        let wanted = read
            .iter()
            .map(|it| (it, Access::Read))
            .chain(write.iter().map(|it| (it, Access::Write)));
        let paths = wanted
            .map(|(path, access)| {
                open_path(session, path.as_ref(), access, path.ends_with('/').then_some(true))
            })
            .collect::<Result<Vec<_>>>()?;
        match (key, &rule) {
            (None, Some(rule)) if always => {
                set_always_allowed(&session.context, rule, true).map(|()| None)
            }
            (None, _) => Ok(Some((rule, paths))),
            (Some(key), _) => {
                let add = |project: &mut Project| {
                    add_new(&mut project.hosts, &rule);
                    add_new(&mut project.paths, &paths);
                };
                session.context.projects.edit(key, add).map(|()| None)
            }
        }
    });
    match opened.await? {
        Some((rule, paths)) => {
            let added = session.edit(move |record| {
                add_new(&mut record.allowed_hosts, &rule);
                add_new(&mut record.opened_paths, &paths);
                Ok(())
            });
            added.await?;
        }
        None => machine.apply_grants().await,
    }
    let state = session.apply_network(false).await?;
    session.ask(Command::AnswerOpened).await??;
    loopback_port.filter(|port| state.unforwarded.contains(port)).map_or(Ok(()), |port| {
        let problem =
            format!("a process of the session uses port {port}; stop it and allow the host again");
        Err(Error::invalid("host", problem))
    })
}

async fn publish(session: &Session, port: u16) -> Result<PublishedPort> {
    let wanted = PublishedPort { port, host_port: port };
    if !session.profile().has_own_network() {
        // The session's loopback is this machine's already.
        return Ok(wanted);
    }
    let added = session.edit(move |record| {
        record
            .published
            .extend(record.published.iter().all(|known| known.port != port).then_some(wanted));
        Ok(())
    });
    added.await?;
    let published =
        session.apply_network(true).await?.published.into_iter().find(|it| it.port == port);
    published.ok_or_else(|| {
        unavailable("no port on this machine's loopback could be opened", "Try again.")
    })
}

/// The password is a secret, so it is kept in memory only, and lasts as long as this server.
fn lend_credential(session: &Session, mut credential: GitCredential) -> Result<()> {
    let host = credential
        .host
        .parse::<HostRule>()
        .map_err(|error| Error::invalid("credential.host", error))?;
    credential.host = host.to_string();
    if credential.password.trim().len() < MIN_SECRET_BYTES {
        let problem = format!("is under {MIN_SECRET_BYTES} bytes, too short to mask");
        return Err(Error::invalid("credential.password", problem));
    }
    let mut state = session.state.lock();
    // An earlier password stays among the secrets, to be masked, and git is told only of the last.
    let number = state
        .secrets
        .variables()
        .iter()
        .filter(|(name, _)| name.starts_with(PASSWORD_PREFIX))
        .count();
    let lent = (password_variable(number), credential.password.clone());
    let all: Vec<_> = state.secrets.variables().iter().cloned().chain([lent]).collect();
    state.secrets = Arc::new(all.into());
    state.credentials.retain(|(_, earlier)| earlier.host != credential.host);
    state.credentials.push((number, credential));
    session.tracker.add_secrets(&state.secrets);
    Ok(())
}

async fn lend_ssh_agent(session: &Arc<Session>, socket: PathBuf) -> Result<()> {
    platform::require("ssh_agent")?;
    let checked = session.blocking(move |session| {
        let profile = session.profile();
        if !socket.is_absolute() || !platform::is_socket(&socket) {
            return Err(Error::invalid("ssh_agent", "is not the absolute path of a socket"));
        } else if matches!(profile.level, SandboxLevel::Landlock | SandboxLevel::Seatbelt) {
            let message =
                format!("the SSH agent cannot be lent at sandbox level `{}`", profile.level);
            return Err(unavailable(message, "Grant a credential, or see `runward doctor`."));
        }
        // Without these, ssh would ask about every host, and there is nobody to answer.
        let known_hosts = profile
            .home
            .as_ref()
            .and_then(|home| std::fs::read(home.join(".ssh/known_hosts")).ok());
        runward_os::create_private_dir(&profile.lent_dir())
            .and_then(|()| {
                std::fs::write(
                    profile.lent_dir().join("known_hosts"),
                    known_hosts.unwrap_or_default(),
                )
            })
            .map_or_else(|error| Err(Error::storage(error)), |()| Ok(socket))
    });
    let socket = checked.await?;
    let lent = session.edit(|record| {
        record.ssh_agent = Some(socket);
        Ok(())
    });
    lent.await?;
    session.apply_network(false).await.map(drop)
}

/// If the journal fails, the session keeps the attachment that it has.
async fn reattach(session: &Arc<Session>, path: Option<String>) {
    let renewed = session.blocking(move |session| {
        let record = session.record();
        let mut attachment = record.attachment.clone()?;
        attachment.renew(
            &session.context.confinement.host,
            record.attached.as_deref(),
            path.as_deref(),
        );
        Some(attachment).filter(|renewed| Some(renewed) != record.attachment.as_ref())
    });
    if let Some(attachment) = renewed.await {
        let saved = session.edit(|record| {
            record.attachment = Some(attachment);
            Ok(())
        });
        let _ = saved.await;
    }
}
