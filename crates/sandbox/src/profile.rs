//! What one session's commands may reach.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use runward_guard::Unlocked;
use runward_guard::git_config::render;
use runward_os::real_path;
use runward_protocol::{Env, SandboxLevel};
use serde::{Deserialize, Serialize};

use crate::HomeFile;
use crate::git::Repository;

/// Read-only in every sandbox.
pub(crate) const SYSTEM_DIRECTORIES: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/var/lib/dpkg",
];

// Where a `full` sandbox has what we provide.
pub(crate) const LOGS: &str = "/run/runward/logs";
pub(crate) const SCRIPTS: &str = "/run/runward/scripts";
pub(crate) const PROVIDED: &str = "/run/runward";
pub(crate) const SSH: &str = "/run/runward/ssh";
pub(crate) const LENT: &str = "/run/runward/lent";
const STAND_IN_HOME: &str = "/home/runward";

// The names of the files that we provide.
const GIT_CONFIG: &str = "gitconfig";
const GIT_IGNORE: &str = "gitignore";
const NODE_PRELOAD: &str = "quiet-node.cjs";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub level: SandboxLevel,
    /// As commands know it.
    pub workspace: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// For an image, which has none of the host's paths: each variable that names certificates, and their real path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub certificates: Vec<(String, PathBuf)>,
    /// The session's own directory, which backs its home and temporary directories. Commands never see it as a whole.
    pub private_dir: PathBuf,
    pub log_dir: PathBuf,
    /// The user's real home directory.
    pub home: Option<PathBuf>,
    pub view: View,
    pub repository: Option<Repository>,
    /// Git's system-wide configuration for this session.
    pub git_config: String,
    /// The user's own rules of what git ignores.
    pub git_ignore: Option<PathBuf>,
    pub home_files: Vec<HomeFile>,
    /// The patterns of `sandbox.hide`.
    pub hide: Vec<String>,
    /// What the owner had opened when the sandbox was built. [`crate::Amendments`] say what is open now.
    pub opened: Vec<Grant>,
    /// At level `seatbelt`, whose rules cannot be lifted for one job, the locks that are left out.
    pub unlocked: Unlocked,
    /// Lets a test try an older kernel's Landlock.
    pub max_landlock_abi: Option<i32>,
    pub open_network: bool,
    /// At level `seatbelt`, the ports on the host's loopback that commands may connect to without the proxy.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub loopback_ports: BTreeSet<u16>,
    /// At level `seatbelt`, the port that the proxy must take. The supervisor picks it before it builds the sandbox.
    #[serde(skip)]
    pub proxy_port: Option<u16>,
}

/// The image or the snapshot that a session's files start from. That takes mounts, and so level `full`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Base {
    /// The directory of the unpacked image.
    pub image: Option<PathBuf>,
    /// The image's `HOME`.
    pub home: Option<PathBuf>,
    /// Where commands find a scratch workspace. Tools write this path into files, so a fork keeps it.
    pub workspace: Option<PathBuf>,
    /// By a [`crate::Tree`]'s name, the read-only directory that it starts as.
    pub lower: BTreeMap<String, PathBuf>,
}

/// The host's files that commands see, besides the system's and the workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub grants: Vec<Grant>,
    /// Each path by which a granted one is known, and the real path that it leads to.
    pub aliases: Vec<(PathBuf, PathBuf)>,
    /// Out of sight even inside a grant.
    pub hidden: Vec<PathBuf>,
    /// The granted directories that are searched for credentials to hide, each time that a sandbox is built.
    pub toolchains: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// A real path: it had no symbolic link in it when it was granted, and is not followed if it has one now.
    pub path: PathBuf,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Read,
    /// Changes go to a layer of the session's own, where the level has those. Elsewhere it is read-only.
    Layered,
    Write,
}

impl View {
    /// Grants what `path` leads to now, if it exists, and returns that real path.
    pub fn grant(&mut self, path: &Path, access: Access) -> Option<PathBuf> {
        let real = real_path(path).ok().filter(|real| real.to_str().is_some())?;
        self.alias(path, &real);
        self.add(Grant { path: real.clone(), access });
        Some(real)
    }

    pub(crate) fn alias(&mut self, known_as: &Path, real: &Path) {
        let alias = (known_as.to_owned(), real.to_owned());
        if known_as != real && known_as.to_str().is_some() && !self.aliases.contains(&alias) {
            self.aliases.push(alias);
        }
    }

    pub(crate) fn add(&mut self, grant: Grant) {
        let covers = |outer: &Grant, inner: &Grant| {
            inner.path.starts_with(&outer.path) && outer.access >= inner.access
        };
        if !self.grants.iter().any(|existing| covers(existing, &grant)) {
            self.grants.retain(|existing| !covers(&grant, existing));
            self.grants.push(grant);
        }
    }

    pub fn hide(&mut self, path: PathBuf) {
        if path.to_str().is_some() && !self.hidden.contains(&path) {
            self.hidden.push(path);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.grants.iter().for_each(|grant| self.add(grant.clone()));
        other.aliases.iter().for_each(|(known_as, real)| self.alias(known_as, real));
        self.toolchains.extend(other.toolchains.iter().cloned());
        other.hidden.iter().for_each(|path| self.hide(path.clone()));
    }
}

impl Profile {
    /// The variables that make tools work at this level.
    pub fn env(&self) -> Env {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut env: Env = match self.level {
            SandboxLevel::Full => [
                ("HOME", text(self.home_inside())),
                ("TMPDIR", "/tmp".into()),
                ("GIT_CONFIG_SYSTEM", text(&self.provided(GIT_CONFIG))),
            ]
            .map(|(name, value)| (name.to_owned(), value))
            .into(),
            SandboxLevel::Landlock | SandboxLevel::Seatbelt => self.linked_home_env(),
            SandboxLevel::None | SandboxLevel::Unavailable => return Env::new(),
        };
        env.extend(
            self.certificates.iter().map(|(name, _)| (name.clone(), text(&self.provided(name)))),
        );
        // The list of the projects that mise trusts is in the real home, and in a sandbox it need trust nobody.
        env.insert("MISE_TRUSTED_CONFIG_PATHS".into(), text(&self.workspace));
        env
    }

    /// For the levels without mounts, where the home cannot stand in place of the real one.
    fn linked_home_env(&self) -> Env {
        let paths = [
            ("HOME", self.private_home()),
            ("TMPDIR", self.private_tmp()),
            ("GIT_CONFIG_SYSTEM", self.provided(GIT_CONFIG)),
            ("CARGO_HOME", self.private_home().join(".cargo")),
        ];
        let mut env =
            Env::from(paths.map(|(name, path)| (name.into(), path.display().to_string())));
        // Its shims are read-only, and it can wait a minute for a lock among them.
        env.insert("PYENV_REHASH_TIMEOUT".into(), "0".into());
        if cfg!(target_os = "macos") {
            // Apple's git and compilers keep a cache, by default in a directory that all of the user's programs trust.
            env.insert(
                "xcrun_db".into(),
                self.private_tmp().join("xcrun_db").display().to_string(),
            );
        }
        #[cfg(unix)]
        if rustix::process::geteuid().is_root() {
            // Root's tar fails unless it can give files away.
            env.insert("TAR_OPTIONS".into(), "--no-same-owner".into());
        }
        env
    }

    /// What commands have as `HOME`, as the server sees it.
    pub fn private_home(&self) -> PathBuf {
        self.scratch_dir().join("home")
    }

    /// The session's own temporary directory, as the server sees it.
    pub(crate) fn private_tmp(&self) -> PathBuf {
        self.scratch_dir().join("tmp")
    }

    /// What we ourselves put in the session's own directories, as commands see it.
    pub fn prepared_paths(&self) -> Vec<PathBuf> {
        let granted = self
            .view
            .grants
            .iter()
            .map(|it| &it.path)
            .chain(self.view.aliases.iter().map(|(it, _)| it));
        let home_files = self.home_files.iter().map(|file| self.home_inside().join(&file.path));
        let own = [self.workspace.clone(), self.home_inside().to_owned()];
        let prepared = granted.cloned().chain(home_files).chain(own);
        #[cfg(unix)]
        let prepared = prepared.chain(self.other_worktrees().into_iter().map(|(_, tree)| tree));
        prepared.collect()
    }

    pub fn image(&self) -> Option<&Path> {
        self.base.as_ref()?.image.as_deref()
    }

    /// Whether [`Self::workspace`] is a path that only the sandbox has.
    pub fn is_relocated(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.workspace.is_some())
    }

    /// Whether the workspace is the owner's, whose files their own tools obey.
    pub fn is_attached(&self) -> bool {
        !self.is_relocated() && !self.workspace.starts_with(&self.private_dir)
    }

    pub fn is_confined(&self) -> bool {
        !matches!(self.level, SandboxLevel::None | SandboxLevel::Unavailable)
    }

    /// The git directory of a linked worktree or a submodule.
    pub fn outside_git_dir(&self) -> Option<&Path> {
        self.repository.as_ref()?.outside_workspace()
    }

    /// Where commands find one of [`Self::provided_files`].
    pub(crate) fn provided(&self, name: &str) -> PathBuf {
        if self.level == SandboxLevel::Full {
            Path::new(PROVIDED).join(name)
        } else {
            self.scratch_dir().join(name)
        }
    }

    /// A script that keeps Node from warning of the proxy.
    pub fn node_preload(&self) -> PathBuf {
        self.provided(NODE_PRELOAD)
    }

    /// Each one's name and text. Commands can only read them.
    #[cfg_attr(windows, expect(dead_code, reason = "no level confines"))]
    pub(crate) fn provided_files(&self) -> Vec<(&'static str, String)> {
        let (mut git_config, mut files) = (self.git_config.clone(), Vec::new());
        if self.level == SandboxLevel::Full {
            git_config += &render("core.sshCommand", SSH);
        }
        if !self.hide.is_empty() {
            // Otherwise `git add .` would fail on a hidden file.
            let own = self.git_ignore.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
            files.push((
                GIT_IGNORE,
                format!("{}\n{}\n", own.unwrap_or_default(), self.hide.join("\n")),
            ));
            git_config +=
                &render("core.excludesFile", &self.provided(GIT_IGNORE).to_string_lossy());
        }
        files.extend([
            (GIT_CONFIG, git_config),
            (NODE_PRELOAD, include_str!("quiet-node.cjs").into()),
        ]);
        files
    }

    /// Where the files really are that commands put at `path`, if that is in the session's own home or `/tmp`.
    pub fn private_path(&self, path: &Path) -> Option<PathBuf> {
        let in_home =
            path.strip_prefix(self.home_inside()).map(|rest| self.private_home().join(rest));
        let in_tmp = path.strip_prefix("/tmp").map(|rest| self.private_tmp().join(rest));
        let found = in_home.ok().or(in_tmp.ok().filter(|_| self.level == SandboxLevel::Full));
        found.filter(|_| self.image().is_none())
    }

    /// The session's home stands where the real one does, so that toolchains' absolute paths still hold.
    pub fn home_inside(&self) -> &Path {
        let of_image = self.base.as_ref().and_then(|base| base.home.as_deref());
        of_image.or(self.home.as_deref()).unwrap_or(Path::new(STAND_IN_HOME))
    }

    /// Where commands find the session's logs.
    pub fn logs_inside(&self) -> PathBuf {
        if self.level == SandboxLevel::Full { LOGS.into() } else { self.log_dir.clone() }
    }

    /// Where script files are put, as commands see it.
    pub fn scripts_inside(&self) -> PathBuf {
        if self.level == SandboxLevel::Full {
            SCRIPTS.into()
        } else {
            self.private_dir.join("scripts")
        }
    }

    /// Holds all that commands can write besides the workspace and what the owner has granted.
    pub fn scratch_dir(&self) -> PathBuf {
        self.private_dir.join("scratch")
    }

    /// Holds what the owner has lent the session. Commands can read it at level `full`.
    pub fn lent_dir(&self) -> PathBuf {
        self.private_dir.join("lent")
    }

    pub fn lent_inside(&self) -> PathBuf {
        if self.level == SandboxLevel::Full { LENT.into() } else { self.lent_dir() }
    }

    /// A place for caches that lasts with the session, as commands see it.
    pub fn cache_inside(&self) -> PathBuf {
        let home = if self.level == SandboxLevel::Full {
            self.home_inside().to_owned()
        } else {
            self.private_home()
        };
        home.join(".cache/runward")
    }

    /// What may not be changed in the workspace, relative to it.
    pub fn protected_paths(&self) -> Vec<PathBuf> {
        self.repository.as_ref().map(Repository::protected_paths).unwrap_or_default()
    }

    /// Whether commands have a loopback of their own.
    pub fn has_own_network(&self) -> bool {
        self.level == SandboxLevel::Full && !self.open_network
    }

    /// Adds to [`Self::loopback_ports`], at the level that has them.
    pub fn open_ports(&mut self, ports: impl IntoIterator<Item = u16>) {
        if self.level == SandboxLevel::Seatbelt {
            self.loopback_ports.extend(ports);
        }
    }

    /// The value of `NO_PROXY`. At level `seatbelt` a port that is allowed later can be reached only through the proxy.
    pub fn unproxied_hosts(&self) -> &'static str {
        if self.level == SandboxLevel::Seatbelt { "" } else { "localhost,127.0.0.1,::1" }
    }

    /// Whether commands reach other hosts only through the session's proxy.
    pub fn needs_proxy(&self) -> bool {
        self.is_confined() && !self.open_network
    }
}
