//! SSH resources: hosts that the configuration names, and who may use them.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use runward_output::Secrets;
use runward_protocol::{Env, Error, ErrorKind, Result, Work};
use runward_supervisor::{JobSpec, Program, SshCommand, SshTarget, Stdin};
use serde::Deserialize;

use crate::config::{GrantedPath, VariableName, users_own_tenants};
use crate::plan::{Plan, PrivateInput};
use crate::{Core, brief, lock};

/// For the policy, in place of a login directory that only the host knows.
const STAND_IN_WORKSPACE: &str = "/remote/login";
const SYSTEM_PATH: &str = "/usr/bin:/bin";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    host: Word,
    user: Option<Word>,
    port: Option<NonZeroU16>,
    identity_file: Option<GrantedPath>,
    ssh_config: Option<GrantedPath>,
    default_cwd: Option<RemoteDirectory>,
    #[serde(default = "users_own_tenants")]
    tenants: Vec<String>,
}

/// Text that `ssh` cannot take for an option.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Word(String);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "PathBuf")]
struct RemoteDirectory(PathBuf);

impl TryFrom<String> for Word {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = !text.is_empty()
            && !text.starts_with('-')
            && !text.contains(|c: char| c.is_whitespace() || c.is_control());
        is_plain.then_some(Self(text)).ok_or("expected one word that does not start with `-`")
    }
}

impl TryFrom<PathBuf> for RemoteDirectory {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        path.has_root().then_some(Self(path)).ok_or("expected an absolute path")
    }
}

impl Resource {
    /// What the policy takes for the workspace.
    pub fn workspace(&self) -> &Path {
        self.default_cwd.as_ref().map_or(Path::new(STAND_IN_WORKSPACE), |directory| &directory.0)
    }

    /// A command that could read or change these would get past the grant.
    pub fn private_files(&self) -> impl Iterator<Item = &Path> {
        self.identity_file.iter().chain(&self.ssh_config).map(|file| file.0.as_path())
    }

    fn ssh_args(&self) -> Vec<String> {
        let path = |file: &GrantedPath| file.0.to_string_lossy().into_owned();
        let options = [
            ("-F", self.ssh_config.as_ref().map(path)),
            ("-i", self.identity_file.as_ref().map(path)),
            ("-o", self.identity_file.as_ref().map(|_| "IdentitiesOnly=yes".into())),
            ("-l", self.user.as_ref().map(|user| user.0.clone())),
            ("-p", self.port.map(|port| port.to_string())),
            ("--", Some(self.host.0.clone())),
        ];
        options
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?]))
            .flatten()
            .collect()
    }
}

impl Core {
    /// One that is not granted is as absent as one that is not configured.
    pub(crate) fn resource(&self, tenant: &str, name: &str) -> Result<&Resource> {
        let is_granted = |resource: &Resource| resource.tenants.iter().any(|one| one == tenant);
        self.config.ssh.get(name).filter(|resource| is_granted(resource)).ok_or_else(|| {
            let granted = self.config.ssh.iter().filter(|(_, resource)| is_granted(resource));
            let names: Vec<_> = granted.map(|(name, _)| name.as_str()).collect();
            let suggestion = match names.as_slice() {
                [] => "Leave out `resource`.".into(),
                names => format!("Leave out `resource`, or use one of: {}.", names.join(", ")),
            };
            let message = format!("there is no resource `{}`", brief(name));
            Error::new(ErrorKind::UnsupportedResource, message, suggestion)
        })
    }

    pub(crate) fn check_remote(&self, tenant: &str, name: &str, plan: &Plan) -> Result<()> {
        remote_command(&plan.work)?;
        self.resource(tenant, name)?;
        let lacking = [(plan.stdin == Stdin::Terminal, "pty"), (plan.lane().is_some(), "shell_id")];
        if let Some((_, field)) = lacking.into_iter().find(|(is_asked_for, _)| *is_asked_for) {
            let message = format!("`{field}` does not work on a resource");
            let suggestion = format!("Leave out `{field}`.");
            return Err(Error::new(ErrorKind::CapabilityUnavailable, message, suggestion));
        }
        let can_export = |name: &String| {
            VariableName::try_from(name.clone()).is_ok()
                && !name.starts_with(|first: char| first.is_ascii_digit())
        };
        match plan.env_names.iter().all(can_export) {
            true => Ok(()),
            false => Err(Error::invalid("env", "has a name that a remote shell cannot export")),
        }
    }

    /// Of the environment, only the call's own `env` goes along. The secrets are for masking.
    pub(crate) fn remote_spec(
        &self,
        (tenant, name): (&str, &str),
        job_id: &str,
        plan: &Plan,
        private: &PrivateInput,
        secrets: &Secrets,
    ) -> Result<JobSpec> {
        let resource = self.resource(tenant, name)?;
        let mut cwd = resource.default_cwd.clone().map_or_else(|| ".".into(), |default| default.0);
        cwd.extend(&plan.cwd);
        Ok(JobSpec {
            job_id: job_id.to_owned(),
            program: Program::Ssh(SshCommand {
                resource: name.to_owned(),
                target: SshTarget { args: resource.ssh_args(), env: self.ssh_env() },
                command: remote_command(&plan.work)?.to_owned(),
            }),
            cwd,
            env: private.env.clone(),
            secrets: secrets.clone(),
            transient: Vec::new(),
            hosts: Vec::new(),
            writes_git_config: false,
            stdin: plan.stdin,
            timeout: Duration::from_secs_f64(plan.timeout_secs),
            log_quota: self.config.max_job_log_bytes.get(),
        })
    }

    /// `ssh` is not confined, so it is never looked for where commands can write.
    fn ssh_env(&self) -> Env {
        let mut writable: Vec<_> =
            lock(&self.sessions).values().map(|session| session.workspace.clone()).collect();
        writable.extend(self.config.sandbox.write.iter().flat_map(|path| path.0.canonicalize()));
        let is_out_of_reach = |directory: &Path| {
            let mut real = directory.ancestors().flat_map(Path::canonicalize);
            directory.is_absolute()
                && !real.any(|step| writable.iter().any(|root| step.starts_with(root)))
        };
        let own = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        let mut env: Env = ["HOME", "SSH_AUTH_SOCK"].into_iter().filter_map(own).collect();
        let path = std::env::var("PATH").unwrap_or_default();
        let kept: Vec<_> = path.split(':').filter(|one| is_out_of_reach(Path::new(one))).collect();
        env.insert(
            "PATH".into(),
            if kept.is_empty() { SYSTEM_PATH.into() } else { kept.join(":") },
        );
        env
    }
}

fn remote_command(work: &Work) -> Result<&str> {
    match work {
        Work::RunShell(shell) => Ok(&shell.command),
        _ => Err(Error::new(
            ErrorKind::UnsupportedResource,
            format!("`{}` cannot run on a resource", work.action_name()),
            "Use `run_shell`.",
        )),
    }
}
