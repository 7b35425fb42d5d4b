//! What one session's commands may reach.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runward_os::real_path;
use runward_protocol::{Env, SandboxLevel};
use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::linked_home;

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
pub(crate) const GIT_CONFIG: &str = "/run/runward/gitconfig";
pub(crate) const LENT: &str = "/run/runward/lent";
const STAND_IN_HOME: &str = "/home/runward";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub level: SandboxLevel,
    pub workspace: PathBuf,
    /// The session's own directory, which backs its home and temporary directories. Commands never see it as a whole.
    pub private_dir: PathBuf,
    pub log_dir: PathBuf,
    /// The user's real home directory.
    pub home: Option<PathBuf>,
    pub view: View,
    pub repository: Option<Repository>,
    /// Git's system-wide configuration for this session.
    pub git_config: String,
    pub open_network: bool,
    /// At level `seatbelt`, the ports on the host's loopback that commands may connect to without the proxy.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub loopback_ports: BTreeSet<u16>,
    /// At level `seatbelt`, the port that the proxy must take. The supervisor picks it before it builds the sandbox.
    #[serde(skip)]
    pub proxy_port: Option<u16>,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
        match self.level {
            SandboxLevel::Full => [
                ("HOME", text(self.home_inside())),
                ("TMPDIR", "/tmp".into()),
                ("GIT_CONFIG_SYSTEM", GIT_CONFIG.into()),
            ]
            .map(|(name, value)| (name.to_owned(), value))
            .into(),
            SandboxLevel::Landlock | SandboxLevel::Seatbelt => linked_home::env(self),
            SandboxLevel::None | SandboxLevel::Unavailable => Env::new(),
        }
    }

    /// The session's home stands where the real one does, so that toolchains' absolute paths still hold.
    pub(crate) fn home_inside(&self) -> &Path {
        self.home.as_deref().unwrap_or(Path::new(STAND_IN_HOME))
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
            linked_home::home(self)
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
        !matches!(self.level, SandboxLevel::None | SandboxLevel::Unavailable) && !self.open_network
    }
}
