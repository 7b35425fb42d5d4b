//! Jobs on SSH resources: who may use one, and how `ssh` is started.

use std::path::Path;

use runward_config::{SshResource, VariableName};
use runward_journal::Request;
use runward_protocol::person::brief;
use runward_protocol::{Env, Error, ErrorKind, Result, Work};
use runward_supervisor::{SshCommand, SshTarget, Stdin};

use crate::context::Context;
use crate::error::unavailable;
use crate::session::Session;

const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// A resource that is not granted is as absent as one that is not configured.
pub fn resource<'a>(session: &'a Session, name: &str) -> Result<&'a SshResource> {
    let all = &session.context.config.ssh;
    let granted = || all.iter().filter(|(_, resource)| resource.tenants.contains(&session.tenant));
    granted().find(|(known, _)| *known == name).map(|(_, resource)| resource).ok_or_else(|| {
        let names: Vec<_> = granted().map(|(name, _)| name.as_str()).collect();
        let suggestion = match names.as_slice() {
            [] => "Leave out `resource`.".into(),
            names => format!("Leave out `resource`, or use one of: {}.", names.join(", ")),
        };
        let message = format!("there is no resource `{}`", brief(name));
        Error::new(ErrorKind::UnsupportedResource, message, suggestion)
    })
}

pub fn check(session: &Session, name: &str, request: &Request) -> Result<()> {
    if !matches!(request.work, Work::RunShell(_)) {
        let message = format!("`{}` cannot run on a resource", request.work.action_name());
        return Err(Error::new(ErrorKind::UnsupportedResource, message, "Use `run_shell`."));
    }
    resource(session, name)?;
    let lacking = [
        (request.stdin == Stdin::Terminal, "pty"),
        (request.work.shell_id().is_some(), "shell_id"),
    ];
    if let Some((_, field)) = lacking.into_iter().find(|(is_asked_for, _)| *is_asked_for) {
        let message = format!("`{field}` does not work on a resource");
        return Err(unavailable(message, format!("Leave out `{field}`.")));
    }
    let can_export = |name: &String| {
        VariableName::try_from(name.clone()).is_ok()
            && !name.starts_with(|first: char| first.is_ascii_digit())
    };
    match request.env_names.iter().all(can_export) {
        true => Ok(()),
        false => Err(Error::invalid("env", "has a name that a remote shell cannot export")),
    }
}

pub fn command(context: &Context, name: &str, resource: &SshResource, line: &str) -> SshCommand {
    let env = tokio::task::block_in_place(|| own_env(context));
    let target = SshTarget { args: resource.ssh_args(), env };
    SshCommand { resource: name.to_owned(), target, command: line.to_owned() }
}

/// The environment of `ssh` itself. It is not confined, so it is never looked for where commands can write.
fn own_env(context: &Context) -> Env {
    let granted = context.config.sandbox.write.iter().flat_map(|path| path.0.canonicalize());
    let writable: Vec<_> = granted.chain([context.state.sessions()]).collect();
    let is_writable = |real: &Path| {
        context.confinement.host.is_workspace(real)
            || writable.iter().any(|root| real.starts_with(root))
    };
    let is_out_of_reach = |directory: &Path| {
        let mut steps = directory.ancestors().flat_map(Path::canonicalize);
        directory.is_absolute() && !steps.any(|step| is_writable(&step))
    };
    let own = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
    let mut env: Env = ["HOME", "SSH_AUTH_SOCK"].into_iter().filter_map(own).collect();
    let path = std::env::var("PATH").unwrap_or_default();
    let kept: Vec<_> = path.split(':').filter(|one| is_out_of_reach(Path::new(one))).collect();
    env.insert("PATH".into(), if kept.is_empty() { SYSTEM_PATH.into() } else { kept.join(":") });
    env
}
