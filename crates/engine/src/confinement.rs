//! Which sandbox level this server uses, and what each session's sandbox is made of.

use std::path::{Path, PathBuf};

use runward_os::real_path;
use runward_protocol::{SandboxLevel, random_id};
use runward_sandbox::{Access, Attachment, Host, Profile, View};
use runward_supervisor::{Limits, Setup};
use serde::Deserialize;

use crate::config::Network;
use crate::state_dir::{StateDir, create_private_dir, remove_tree};
use crate::{Config, OpenError, blocking};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxChoice {
    /// The strongest level that passes its self-check, and never `none`.
    #[default]
    Auto,
    Full,
    Landlock,
    Seatbelt,
    None,
}

/// The levels that this platform has, the strongest first.
const LEVELS: &[SandboxLevel] = cfg_select! {
    target_os = "linux" => { &[SandboxLevel::Full, SandboxLevel::Landlock] }
    target_os = "macos" => { &[SandboxLevel::Seatbelt] }
    _ => { &[] }
};

const NO_LEVEL_ON_WINDOWS: &str = "Windows has no sandbox level yet, so host programs are refused. To run them \
    unconfined, start the server with `--sandbox none`, or set level = \"none\" under [sandbox] in the configuration";

impl std::str::FromStr for SandboxChoice {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

pub struct Confinement {
    pub level: SandboxLevel,
    /// Why no stronger level is in use.
    pub failures: Vec<String>,
    pub host: Host,
    /// For sessions that the owner did not attach.
    pub default_attachment: Attachment,
    /// What the configuration adds and hides.
    configured: View,
    open_network: bool,
    pub limits: Limits,
    cgroup: Option<PathBuf>,
    descriptor_limit: Option<u64>,
}

/// The directories of one session.
pub struct Places<'a> {
    pub workspace: &'a Path,
    pub private_dir: PathBuf,
    pub log_dir: PathBuf,
}

impl Confinement {
    pub async fn choose(
        choice: SandboxChoice,
        config: &Config,
        config_path: &Path,
        state: &StateDir,
        host: Host,
    ) -> Result<Self, OpenError> {
        let mut configured = View::default();
        for (paths, access) in
            [(&config.sandbox.read, Access::Read), (&config.sandbox.write, Access::Write)]
        {
            paths.iter().for_each(|path| _ = configured.grant(&path.0, access));
        }
        configured.hide(state.root().to_owned());
        configured.hidden.extend(real_path(config_path));
        let ssh_files = config.ssh.values().flat_map(|resource| resource.private_files());
        configured.hidden.extend(ssh_files.flat_map(real_path));
        let mut confinement = Self {
            level: SandboxLevel::None,
            failures: Vec::new(),
            default_attachment: Attachment::default(),
            host,
            configured,
            open_network: config.sandbox.network == Network::Open,
            limits: config.limits.resolve(),
            cgroup: runward_supervisor::delegated_cgroup(),
            descriptor_limit: runward_supervisor::raise_descriptor_limit(),
        };
        let candidates: &[SandboxLevel] = match choice {
            SandboxChoice::Auto => LEVELS,
            SandboxChoice::Full => &[SandboxLevel::Full],
            SandboxChoice::Landlock => &[SandboxLevel::Landlock],
            SandboxChoice::Seatbelt => &[SandboxLevel::Seatbelt],
            SandboxChoice::None => return Ok(confinement),
        };
        confinement.default_attachment = Attachment::discover(&confinement.host, None, None);
        for &level in candidates {
            confinement.level = level;
            match confinement.self_check(state).await {
                Ok(()) => return Ok(confinement),
                Err(reason) if choice == SandboxChoice::Auto => {
                    confinement.failures.push(format!("`{level}`: {reason}"))
                }
                Err(reason) => return Err(OpenError::Sandbox { level, reason }),
            }
        }
        confinement.level = SandboxLevel::Unavailable;
        Ok(confinement)
    }

    async fn self_check(&self, state: &StateDir) -> Result<(), String> {
        if !LEVELS.contains(&self.level) {
            return Err(format!("{} has no such level", std::env::consts::OS));
        }
        let private_dir = state.session(&random_id("check_", 8));
        let workspace = private_dir.join("workspace");
        let places = Places {
            workspace: &workspace,
            log_dir: private_dir.join("logs"),
            private_dir: private_dir.clone(),
        };
        let made =
            [&workspace, &places.log_dir].into_iter().try_for_each(|path| create_private_dir(path));
        let setup = Setup {
            cgroup: None,
            ..self.setup(self.profile(places, Some(&Attachment::default())))
        };
        let result = match made {
            Ok(()) => runward_supervisor::self_check(&setup, &state.journal()).await,
            Err(error) => Err(error.to_string()),
        };
        blocking(move || remove_tree(&private_dir)).await;
        result
    }

    pub fn profile(&self, places: Places<'_>, attachment: Option<&Attachment>) -> Profile {
        let Attachment { mut view, repository, git_config } =
            attachment.unwrap_or(&self.default_attachment).clone();
        view.extend(&self.configured);
        Profile {
            // Where no level works, only the embedded runtime runs, and it confines itself.
            level: if self.level == SandboxLevel::Unavailable {
                SandboxLevel::None
            } else {
                self.level
            },
            workspace: places.workspace.to_owned(),
            private_dir: places.private_dir,
            log_dir: places.log_dir,
            home: self.host.home.clone(),
            view,
            repository,
            git_config,
            open_network: self.open_network,
            loopback_ports: Default::default(),
            proxy_port: None,
        }
    }

    pub fn setup(&self, profile: Profile) -> Setup {
        let cgroup = self
            .cgroup
            .as_ref()
            .zip(profile.private_dir.file_name())
            .map(|(parent, session)| parent.join(session));
        Setup { profile, limits: self.limits, cgroup, descriptor_limit: self.descriptor_limit }
    }

    /// Whether commands use the host's network as it is.
    pub fn has_direct_network(&self) -> bool {
        self.open_network || self.level == SandboxLevel::None
    }

    /// What the user should know of the level that `auto` came to.
    pub fn notice(&self) -> Option<String> {
        let failures = self.failures.join("; ");
        let consequence = match self.level {
            SandboxLevel::Unavailable if cfg!(windows) => return Some(NO_LEVEL_ON_WINDOWS.into()),
            _ if failures.is_empty() => return None,
            SandboxLevel::Unavailable => {
                "no sandbox level works here, so host programs are refused"
            }
            _ => "the sandbox is at the weaker level `landlock`",
        };
        Some(format!("{consequence} ({failures}); `runward doctor` says how to mend that"))
    }
}
