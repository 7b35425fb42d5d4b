//! Which sandbox level this server uses, and what each session's sandbox is made of.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use runward_config::{Config, DEFAULT_TENANT, Network, OWNER_TENANT, SandboxChoice};
use runward_journal::SessionRecord;
use runward_os::{create_private_dir, real_path};
use runward_protocol::{Error, ErrorKind, SandboxLevel, SessionLimits, random_id};
use runward_sandbox::{
    Access, Attachment, Base, CERTIFICATE_VARIABLES, Grant, Host, Profile, View, WORKSPACE_TREE,
};
use runward_supervisor::{Limits, Setup};
use tokio::sync::OnceCell;

use crate::error::{OpenError, unavailable};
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
    /// Each variable that names certificates, and their real path.
    certificates: Vec<(String, PathBuf)>,
    open_network: bool,
    pub limits: Limits,
    cgroup: Option<PathBuf>,
    descriptor_limit: Option<u64>,
    /// Whether overlays work, once a session has needed to know.
    overlays: OnceCell<Result<(), String>>,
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
            certificates: CERTIFICATE_VARIABLES
                .into_iter()
                .filter_map(|name| Some((name.into(), real_path(host.env.get(name)?).ok()?)))
                .filter(|(_, path)| path.to_str().is_some() && !host.is_workspace(path))
                .collect(),
            host,
            configured,
            hide: config.sandbox.hide.patterns().to_vec(),
            open_network: config.sandbox.network == Network::Open,
            limits: overridden(default_limits(), config.limits),
            cgroup: runward_supervisor::delegated_cgroup(),
            descriptor_limit: runward_supervisor::raise_descriptor_limit(),
            overlays: OnceCell::new(),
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
            match confinement.self_check(state, false).await {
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

    pub fn has_mounts(&self) -> bool {
        self.level == SandboxLevel::Full
    }

    /// Says why there can be no image here, if so.
    pub async fn check_overlays(&self, state: &StateDir) -> runward_protocol::Result<()> {
        let reason = if !self.has_mounts() {
            format!("that takes sandbox level `full`, and the level here is `{}`", self.level)
        } else if let Err(reason) = self.overlays.get_or_init(|| self.self_check(state, true)).await
        {
            format!("overlays do not work in {}: {reason}", state.root().display())
        } else {
            return Ok(());
        };
        let suggestion = "It needs Linux with user namespaces, and a state directory on a local disk. See `runward doctor`.";
        Err(unavailable(
            format!("a session here cannot have an image or overlays: {reason}"),
            suggestion,
        ))
    }

    async fn self_check(&self, state: &StateDir, with_overlay: bool) -> Result<(), String> {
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
        let lower = private_dir.join("lower");
        let made = [&workspace, &places.log_dir, &lower]
            .into_iter()
            .try_for_each(|path| create_private_dir(path));
        let base = with_overlay
            .then(|| Base { lower: [(WORKSPACE_TREE.into(), lower)].into(), ..Base::default() });
        let profile = Profile { base, ..self.profile_in(places, &Attachment::default()) };
        let setup = Setup { cgroup: None, ..self.setup(profile, self.limits) };
        let result = match made {
            Ok(()) => runward_supervisor::self_check(&setup, &state.journal()).await,
            Err(error) => Err(error.to_string()),
        };
        blocking(move || remove_tree(&private_dir)).await;
        result
    }

    pub fn profile(&self, state: &StateDir, record: &SessionRecord) -> Profile {
        let id = &record.id;
        let relocated = || record.base.as_ref()?.workspace.clone();
        let workspace = &record
            .attached
            .clone()
            .or_else(relocated)
            .unwrap_or_else(|| state.scratch_workspace(id));
        let places = Places { workspace, private_dir: state.session(id), log_dir: state.logs(id) };
        let is_users_own = [DEFAULT_TENANT, OWNER_TENANT].contains(&record.tenant.as_str());
        let profile = match &record.attachment {
            Some(attachment) => self.profile_in(places, attachment),
            None if is_users_own => self.profile_in(places, &self.default_attachment),
            None => self.profile_in(places, &self.default_attachment.anonymous()),
        };
        let mut profile = Profile { base: record.base.clone(), ..profile };
        if profile.image().is_some() {
            // An image has its own toolchains, and is shown only what the owner has named.
            let git_dir = profile.outside_git_dir().map(Path::to_owned);
            profile.view = self.configured.clone();
            profile.view.grants.extend(git_dir.map(|path| Grant { path, access: Access::Write }));
            profile.certificates.clone_from(&self.certificates);
        }
        profile
    }

    pub fn limits_of(&self, record: &SessionRecord) -> Limits {
        overridden(self.limits, record.limits)
    }

    /// Refuses limits that are above the configured ones.
    pub fn check_limits(&self, wanted: SessionLimits) -> runward_protocol::Result<()> {
        let (Limits { memory_bytes, processes, disk_bytes }, own) =
            (overridden(self.limits, wanted), self.limits);
        let all = [
            ("memory_bytes", memory_bytes, own.memory_bytes),
            ("processes", processes.into(), own.processes.into()),
            ("disk_bytes", disk_bytes, own.disk_bytes),
        ];
        all.into_iter().find(|(_, wanted, most)| wanted > most).map_or(Ok(()), |(name, _, most)| {
            Err(Error::new(
                ErrorKind::Forbidden,
                format!("`limits.{name}` may be {most} at most"),
                "Ask for less.",
            ))
        })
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
            base: None,
            certificates: Vec::new(),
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

    pub fn setup(&self, profile: Profile, limits: Limits) -> Setup {
        let cgroup = self
            .cgroup
            .as_ref()
            .zip(profile.private_dir.file_name())
            .map(|(parent, session)| parent.join(session));
        Setup { profile, limits, cgroup, descriptor_limit: self.descriptor_limit }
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

fn default_limits() -> Limits {
    Limits {
        memory_bytes: runward_supervisor::physical_memory() / 4 * 3,
        processes: 4096,
        disk_bytes: 32 << 30,
    }
}

fn overridden(usual: Limits, given: SessionLimits) -> Limits {
    Limits {
        memory_bytes: given.memory_bytes.map_or(usual.memory_bytes, NonZeroU64::get),
        processes: given.processes.map_or(usual.processes, NonZeroU32::get),
        disk_bytes: given.disk_bytes.map_or(usual.disk_bytes, NonZeroU64::get),
    }
}
