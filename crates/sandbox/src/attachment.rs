//! What is decided when the owner attaches a directory.
//!
//! `PATH` entries and a `.git` pointer say what to mount. They are followed once, and the result is stored, because an
//! agent that could change them afterwards would be choosing its own mounts.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::git::{self, Repository};
use crate::{Access, HomeFile, Host, View, mirrors, toolchains};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub view: View,
    pub repository: Option<Repository>,
    pub git_config: String,
    #[serde(default)]
    pub users_git: UsersGit,
    #[serde(default)]
    pub home_files: Vec<HomeFile>,
    /// Each of the user's files that the settings came from, and when it was last changed.
    #[serde(default)]
    sources: Vec<(PathBuf, Option<SystemTime>)>,
}

/// What the server must know of the user's own git settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsersGit {
    pub ignore_file: Option<PathBuf>,
    pub hooks_path: Option<PathBuf>,
    pub template: Option<PathBuf>,
    /// The settings that ask for signatures, and so do not hold in a sandbox.
    pub signing_keys: Vec<String>,
}

impl Attachment {
    /// `workspace` is `None` for a scratch one. `path` stands in for the server's own `PATH`.
    pub fn discover(host: &Host, workspace: Option<&Path>, path: Option<&str>) -> Self {
        let mut attachment = Self::default();
        attachment.add_path(host, workspace, path);
        attachment.read_settings(host, workspace);
        attachment
    }

    /// For a tenant who is not the user, and so does not commit under the user's name.
    #[must_use]
    pub fn anonymous(&self) -> Self {
        Self { git_config: git::PRESET.to_owned(), users_git: UsersGit::default(), ..self.clone() }
    }

    /// The owner has attached the same directory again, perhaps from a terminal with another `PATH`.
    pub fn renew(&mut self, host: &Host, workspace: Option<&Path>, path: Option<&str>) {
        self.add_path(host, workspace, path);
        let has_git = workspace.is_some_and(|workspace| workspace.join(".git").exists());
        let is_edited = |(path, time): &(PathBuf, _)| modified(path) != *time;
        if has_git != self.repository.is_some()
            || self.sources.is_empty()
            || self.sources.iter().any(is_edited)
        {
            self.read_settings(host, workspace);
        }
    }

    fn add_path(&mut self, host: &Host, workspace: Option<&Path>, path: Option<&str>) {
        let path = path.unwrap_or(host.path());
        self.view.extend(&toolchains::discover(host, workspace, path));
    }

    fn read_settings(&mut self, host: &Host, workspace: Option<&Path>) {
        let settings = git::Settings::read(host, workspace);
        let sources = settings
            .sources(host)
            .into_iter()
            .chain(mirrors::sources(host).into_iter().map(|(it, _)| it));
        self.sources = sources
            .filter(|it| it.to_str().is_some())
            .map(|path| (path.clone(), modified(&path)))
            .collect();
        (self.git_config, self.home_files) =
            (settings.session_config(host, workspace), mirrors::read(host));
        self.home_files.extend(settings.identity_file());
        self.users_git = UsersGit {
            ignore_file: settings.ignore_file(host),
            hooks_path: settings.users_path(host, "core.hookspath"),
            template: settings.users_path(host, "init.templatedir"),
            signing_keys: settings.signing_keys(),
        };
        let wheels = host
            .env
            .get("PIP_FIND_LINKS")
            .into_iter()
            .flat_map(|it| it.split_whitespace())
            .map(PathBuf::from);
        self.view.extend(&toolchains::readable(
            host,
            workspace,
            settings.needed_paths(host).chain(wheels),
        ));
        self.repository = workspace.and_then(|workspace| Repository::find(workspace, &settings));
        if let Some(outside) =
            self.repository.as_ref().and_then(|repository| repository.outside_workspace())
        {
            self.view.grant(outside, Access::Write);
        }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok().filter(|time| *time > SystemTime::UNIX_EPOCH)
}
