//! Which sandbox level this server uses, and what each session's sandbox is made of.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use runward_config::{Config, DEFAULT_TENANT, Network, OWNER_TENANT, SandboxChoice};
use runward_journal::SessionRecord;
use runward_os::{create_private_dir, real_path};
use runward_protocol::{SandboxLevel, random_id};
use runward_sandbox::{Access, Attachment, Host, Profile, View};
use runward_supervisor::{Limits, Setup};

use crate::error::OpenError;
use crate::offload::blocking;
use crate::state_dir::{StateDir, remove_tree};

/// The levels that this platform has, the strongest first.
const LEVELS: &[SandboxLevel] = cfg_select! {
    target_os = "linux" => { &[SandboxLevel::Full, SandboxLevel::Landlock] }
    target_os = "macos" => { &[SandboxLevel::Seatbelt] }
    _ => { &[] }
};

const NO_LEVEL_ON_WINDOWS: &str = "Windows has no sandbox level yet, so host programs are refused. To run them \
    unconfined, start the server with `--sandbox none`, or set level = \"none\" under [sandbox] in the configuration";

/// The sandbox level in use, and what every sandbox has in common.
pub struct Confinement {
    pub level: SandboxLevel,
    /// Why no stronger level is in use.
    failures: Vec<String>,
    pub host: Host,
    /// For sessions that the owner did not attach.
    pub(crate) default_attachment: Attachment,
    /// What the configuration adds and hides.
    configured: View,
    hide: Vec<String>,
    open_network: bool,
    pub limits: Limits,
    cgroup: Option<PathBuf>,
    descriptor_limit: Option<u64>,
}

/// The directories of one session.
struct Places<'a> {
    workspace: &'a Path,
    private_dir: PathBuf,
    log_dir: PathBuf,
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
            hide: config.sandbox.hide.patterns().to_vec(),
            open_network: config.sandbox.network == Network::Open,
            limits: limits(config),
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
        let setup =
            Setup { cgroup: None, ..self.setup(self.profile_in(places, &Attachment::default())) };
        let result = match made {
            Ok(()) => runward_supervisor::self_check(&setup, &state.journal()).await,
            Err(error) => Err(error.to_string()),
        };
        blocking(move || remove_tree(&private_dir)).await;
        result
    }

    pub fn profile(&self, state: &StateDir, record: &SessionRecord) -> Profile {
        let id = &record.id;
        let workspace = &record.attached.clone().unwrap_or_else(|| state.scratch_workspace(id));
        let places = Places { workspace, private_dir: state.session(id), log_dir: state.logs(id) };
        let is_users_own = [DEFAULT_TENANT, OWNER_TENANT].contains(&record.tenant.as_str());
        match &record.attachment {
            Some(attachment) => self.profile_in(places, attachment),
            None if is_users_own => self.profile_in(places, &self.default_attachment),
            None => self.profile_in(places, &self.default_attachment.anonymous()),
        }
    }

    fn profile_in(&self, places: Places<'_>, attachment: &Attachment) -> Profile {
        let Attachment { mut view, repository, git_config, users_git, home_files, .. } =
            attachment.clone();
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
            git_ignore: users_git.ignore_file,
            home_files,
            hide: self.hide.clone(),
            opened: Vec::new(),
            unlocked: Default::default(),
            max_landlock_abi: std::env::var("RUNWARD_TEST_LANDLOCK_ABI")
                .ok()
                .and_then(|it| it.parse().ok()),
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

fn limits(Config { limits, .. }: &Config) -> Limits {
    let most_of_memory = || runward_supervisor::physical_memory() / 4 * 3;
    Limits {
        memory_bytes: limits.memory_bytes.map_or_else(most_of_memory, NonZeroU64::get),
        processes: limits.processes.map_or(4096, NonZeroU32::get),
        disk_bytes: limits.disk_bytes.map_or(32 << 30, NonZeroU64::get),
    }
}
