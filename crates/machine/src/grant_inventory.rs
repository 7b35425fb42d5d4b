//! Lists all that is granted on this machine, and revokes any of it.

use std::path::Path;
use std::sync::Arc;

use runward_journal::{StoredApproval, hex_digest};
use runward_protocol::person::brief;
use runward_protocol::{Answer, Error, ErrorKind, GrantKind, GrantScope, Granted, Result};
use runward_proxy::HostRule;
use runward_sandbox::{Access, Grant};

use crate::grants::set_always_allowed;
use crate::machine::Machine;
use crate::offload::blocking;
use crate::projects::{Project, ProjectKey};
use crate::session::{Command, Session};

/// Where a grant is kept.
#[derive(Clone)]
enum Holder {
    Configuration,
    Project(ProjectKey),
    Session(Arc<Session>),
    Approval(Arc<Session>, String),
}

pub async fn list(machine: &Machine) -> Result<Vec<Granted>> {
    Ok(inventory(machine).await?.into_iter().map(|(granted, _)| granted).collect())
}

pub async fn revoke(machine: &Machine, id: &str) -> Result<Granted> {
    let found = inventory(machine).await?.into_iter().find(|(granted, _)| granted.grant_id == id);
    let absent = || {
        Error::new(
            ErrorKind::NotFound,
            format!("there is no grant `{}`", brief(id)),
            "See `runward grants`.",
        )
    };
    let ((granted, holder), context) = (found.ok_or_else(absent)?, Arc::clone(&machine.context));
    let (kind, value) = (granted.kind, granted.value.clone());
    let is_kept = move |other: (GrantKind, String)| other.0 != kind || other.1 != value;
    match holder {
        Holder::Configuration => {
            let rule = granted.value.parse().map_err(Error::internal)?;
            blocking(move || set_always_allowed(&context, &rule, false)).await?;
        }
        Holder::Project(key) => {
            let edit = move |project: &mut Project| {
                project.hosts.retain(|it| is_kept(of_host(it)));
                project.paths.retain(|it| is_kept(of_path(it)));
                project.commands.retain(|(it, _)| is_kept((GrantKind::Command, it.clone())));
            };
            blocking(move || context.projects.edit(key, edit)).await?;
        }
        Holder::Session(session) => {
            session
                .state
                .lock()
                .credentials
                .retain(|(_, it)| is_kept((GrantKind::Credential, it.host.clone())));
            let edited = session.edit(move |record| {
                record.allowed_hosts.retain(|it| is_kept(of_host(it)));
                record.opened_paths.retain(|it| is_kept(of_path(it)));
                record.published.retain(|it| is_kept((GrantKind::Port, it.port.to_string())));
                record.ssh_agent.take_if(|_| kind == GrantKind::SshAgent);
                Ok(())
            });
            edited.await?;
        }
        Holder::Approval(session, id) => {
            session.ask(|reply| Command::Withdraw(id, reply)).await??
        }
    }
    machine.apply_grants().await;
    machine.context.journal.sync().await.map(|()| granted)
}

async fn inventory(machine: &Machine) -> Result<Vec<(Granted, Holder)>> {
    let (context, mut all) = (&machine.context, Vec::new());
    let mut add = |holder: Holder, scope, items: Vec<(GrantKind, String)>| {
        all.extend(items.into_iter().map(|item| {
            (describe(&holder, scope, item, &context.journal.identity), holder.clone())
        }));
    };
    // A runner's configuration is its operator's.
    if !context.roots.are_set() {
        add(
            Holder::Configuration,
            GrantScope::Always,
            context.allowed_hosts.lock().iter().map(of_host).collect(),
        );
    }
    for (key, project) in context.projects.all() {
        let commands =
            project.commands.iter().map(|(command, _)| (GrantKind::Command, command.clone()));
        let items = project
            .hosts
            .iter()
            .map(of_host)
            .chain(project.paths.iter().map(of_path))
            .chain(commands);
        add(Holder::Project(key), GrantScope::Project, items.collect());
    }
    let mut sessions = machine.all();
    sessions.sort_by_key(|session| session.record().created_ms);
    for session in sessions {
        let record = session.record();
        let mut items: Vec<_> = record
            .allowed_hosts
            .iter()
            .map(of_host)
            .chain(record.opened_paths.iter().map(of_path))
            .collect();
        items.extend(record.published.iter().map(|it| (GrantKind::Port, it.port.to_string())));
        items.extend(
            record
                .ssh_agent
                .iter()
                .map(|it| (GrantKind::SshAgent, it.to_string_lossy().into_owned())),
        );
        items.extend(
            session
                .state
                .lock()
                .credentials
                .iter()
                .map(|(_, it)| (GrantKind::Credential, it.host.clone())),
        );
        add(Holder::Session(session), GrantScope::Session, items);
    }
    for stored in context.journal.approvals(None).await? {
        if let (Some(scope), Ok(session)) =
            (scope_of(&stored), machine.session(&stored.approval.session_id))
        {
            let command = (GrantKind::Command, brief(&stored.approval.command).to_owned());
            add(Holder::Approval(session, stored.approval.approval_id), scope, vec![command]);
        }
    }
    Ok(all)
}

/// `None` if the approval itself gives nothing, as when its hosts have gone into the session's record.
fn scope_of(
    StoredApproval { approval, next_run, project_names, .. }: &StoredApproval,
) -> Option<GrantScope> {
    let is_opening_once = approval.answer == Some(Answer::Once)
        && (approval.hosts.len() + approval.read.len() + approval.write.len() > 0);
    let gives = !approval.is_opening() || next_run.opens_anything() || is_opening_once;
    match approval.answer.filter(|_| gives)? {
        Answer::Once => Some(GrantScope::Once),
        Answer::Project if !project_names.is_empty() => None,
        Answer::Session | Answer::Project => Some(GrantScope::Session),
        Answer::Deny => None,
    }
}

/// `machine` keeps the ids of different runners apart.
fn describe(
    holder: &Holder,
    scope: GrantScope,
    (kind, value): (GrantKind, String),
    machine: &str,
) -> Granted {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (place, session_id, workspace) = match holder {
        Holder::Configuration => (String::new(), None, None),
        Holder::Project(key) => (format!("{key:?}"), None, Some(text(&key.workspace))),
        Holder::Session(it) => {
            (it.id.to_string(), Some(it.id.to_string()), Some(text(&it.workspace)))
        }
        Holder::Approval(it, id) => {
            (id.clone(), Some(it.id.to_string()), Some(text(&it.workspace)))
        }
    };
    let grant_id = format!("grt_{:.12}", hex_digest(format!("{machine} {place} {kind} {value}")));
    Granted { grant_id, kind, value, scope, session_id, workspace }
}

fn of_host(rule: &HostRule) -> (GrantKind, String) {
    (GrantKind::Host, rule.to_string())
}

fn of_path(Grant { path, access }: &Grant) -> (GrantKind, String) {
    (
        if *access == Access::Write { GrantKind::Write } else { GrantKind::Read },
        path.to_string_lossy().into_owned(),
    )
}
