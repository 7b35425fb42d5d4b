//! The user's git configuration, as git itself reads it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::Host;

/// These say who the user is and how their files are stored. None holds a credential.
const CARRIED_KEYS: [&str; 12] = [
    "filter.lfs.clean",
    "filter.lfs.smudge",
    "filter.lfs.process",
    "filter.lfs.required",
    "user.name",
    "user.email",
    "init.defaultbranch",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "pull.rebase",
    "pull.ff",
];

/// A repository's config is read-only, so pushing and branching must not need to write an upstream there.
pub const PRESET: &str = "[include]\n\tpath = /etc/gitconfig\n[push]\n\tdefault = current\n[branch]\n\tautoSetupMerge = false\n";

/// A FIFO in place of a config file would hold git for ever.
const GIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Settings(Vec<Setting>);

struct Setting {
    /// It comes from the user's own files, and not from a repository that an agent may have made.
    is_global: bool,
    file: Option<PathBuf>,
    key: String,
    value: String,
}

impl Settings {
    /// Empty where there is no git.
    pub fn read(host: &Host, workspace: Option<&Path>) -> Self {
        let listing = list(host, workspace).unwrap_or_default();
        let fields: Vec<_> = listing.split('\0').collect();
        let settings = fields.as_chunks().0.iter().map(|[scope, origin, entry]| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            let file = origin
                .strip_prefix("file:")
                .map(|file| workspace.unwrap_or(Path::new("/")).join(file));
            Setting {
                is_global: *scope == "global",
                file,
                key: key.to_owned(),
                value: value.to_owned(),
            }
        });
        Self(settings.collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    /// What the repository itself says under the keys that `fits` accepts.
    pub(super) fn own_values(&self, fits: impl Fn(&str) -> bool) -> Vec<&str> {
        self.0
            .iter()
            .filter(|setting| !setting.is_global && fits(&setting.key))
            .map(|setting| setting.value.as_str())
            .collect()
    }

    fn global(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|setting| setting.is_global && setting.key == key)
            .map(|setting| setting.value.as_str())
    }

    /// Every file that git reads settings from, or would if it had any.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().flat_map(|setting| {
            let includes = setting.key.starts_with("include") && setting.key.ends_with(".path");
            let included =
                setting.file.as_ref().and_then(|file| file.parent()).filter(|_| includes);
            setting
                .file
                .clone()
                .into_iter()
                .chain(included.map(|directory| directory.join(&setting.value)))
        })
    }

    /// Without it, `git add .` would commit what the user ignores everywhere.
    pub fn ignore_file(&self, host: &Host) -> Option<PathBuf> {
        let named = self.global("core.excludesfile").unwrap_or("~/.config/git/ignore");
        match named.strip_prefix("~/") {
            Some(relative) => Some(host.home.as_ref()?.join(relative)),
            None => Some(named.into()).filter(|path: &PathBuf| path.is_absolute()),
        }
        .filter(|path| path.is_file())
    }

    pub fn session_config(&self, workspace: Option<&Path>) -> String {
        let carried = CARRIED_KEYS.iter().filter_map(|key| Some((*key, self.global(key)?)));
        let trusted =
            workspace.and_then(Path::to_str).map(|workspace| ("safe.directory", workspace));
        carried.chain(trusted).fold(PRESET.to_owned(), |config, (key, value)| {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            let quoted = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            format!("{config}[{section}]\n\t{name} = \"{quoted}\"\n")
        })
    }
}

fn list(host: &Host, workspace: Option<&Path>) -> Option<String> {
    let mut command = super::program::command(host, workspace)?;
    command.args([
        "-c",
        "safe.directory=*",
        "config",
        "--list",
        "--null",
        "--show-scope",
        "--show-origin",
    ]);
    command
        .current_dir(workspace.unwrap_or(Path::new("/")))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let (mut stdout, (finished, listing)) = (child.stdout.take()?, std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        finished.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
    });
    let listing = listing.recv_timeout(GIT_TIMEOUT);
    let _ = child.kill();
    let _ = child.wait();
    Some(String::from_utf8_lossy(&listing.ok()?.ok()?).into_owned())
}
