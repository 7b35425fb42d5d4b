//! SSH hosts on which `run_shell` can run a line.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::values::{GrantedPath, users_own_tenants};

/// For the policy, in place of a login directory that only the host knows.
const STAND_IN_WORKSPACE: &str = "/remote/login";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SshResource {
    host: Word,
    user: Option<Word>,
    port: Option<NonZeroU16>,
    identity_file: Option<GrantedPath>,
    ssh_config: Option<GrantedPath>,
    default_cwd: Option<RemoteDirectory>,
    #[serde(default = "users_own_tenants")]
    pub tenants: Vec<String>,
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

impl SshResource {
    /// What the policy takes for the workspace.
    pub fn workspace(&self) -> &Path {
        self.default_cwd.as_ref().map_or(Path::new(STAND_IN_WORKSPACE), |directory| &directory.0)
    }

    /// A command that could read or change these would get past the grant.
    pub fn private_files(&self) -> impl Iterator<Item = &Path> {
        self.identity_file.iter().chain(&self.ssh_config).map(|file| file.0.as_path())
    }

    /// Where a job runs, as the remote shell is told.
    pub fn directory(&self, cwd: Option<&Path>) -> PathBuf {
        let mut directory =
            self.default_cwd.clone().map_or_else(|| ".".into(), |default| default.0);
        directory.extend(cwd);
        directory
    }

    pub fn ssh_args(&self) -> Vec<String> {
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
