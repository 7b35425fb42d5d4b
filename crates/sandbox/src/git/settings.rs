//! The user's git configuration, as git itself reads it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runward_guard::git_config::render;

use super::program;
use crate::mirrors::without_passwords;
use crate::{HomeFile, Host};

/// The sections of the user's settings that are carried into a session. Other tools keep their keys in the rest.
const CARRIED: &str = "add advice alias am apply author blame branch checkout clean clone color column commit \
    commitgraph committer core diff feature fetch filter format fsck gc grep help http i18n index init interactive lfs \
    log mailmap maintenance merge notes pack pager pretty protocol pull push rebase remote remotes repack rerere revert \
    safe sparse stash status submodule tag transfer trailer url user versionsort worktree";
/// The names in those that are left out. They hold credentials or lead to them, would take git past the proxy, or are
/// about the user's own processes.
const LEFT_OUT: [(&str, &str); 5] = [
    ("core", "askpass editor fsmonitor gitproxy sshcommand"),
    ("http", "cookiefile extraheader proxy proxysslcert proxysslkey sslcert sslkey"),
    ("maintenance", "repo"),
    ("remote", "proxy"),
    ("safe", "directory"),
];
const CREDENTIAL_WORDS: [&str; 10] = [
    "token",
    "password",
    "passwd",
    "secret",
    "apikey",
    "api-key",
    "authorization",
    "curl ",
    "wget ",
    "sshpass",
];
/// Signing needs the user's key, which no sandbox has.
const SIGNING_KEYS: [&str; 4] =
    ["commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"];
/// Each names a file or a directory that git has to read.
const PATH_KEYS: [&str; 6] = [
    "commit.template",
    "core.attributesfile",
    "core.excludesfile",
    "core.hookspath",
    "http.sslcainfo",
    "init.templatedir",
];

/// The user's own settings come after these.
pub const PRESET: &str = "[include]\n\tpath = /etc/gitconfig\n[push]\n\tdefault = current\n";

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

    /// The address that git uses for a push to `url`.
    pub(super) fn rewritten(&self, url: &str) -> String {
        let rewrite = |name: &str| {
            let rules = self.0.iter().filter_map(|it| {
                Some((it.key.strip_prefix("url.")?.strip_suffix(name)?, &it.value))
            });
            let (base, old) =
                rules.filter(|(_, old)| url.starts_with(*old)).max_by_key(|(_, old)| old.len())?;
            Some(format!("{base}{}", &url[old.len()..]))
        };
        rewrite(".pushinsteadof")
            .or_else(|| rewrite(".insteadof"))
            .unwrap_or_else(|| url.to_owned())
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
        expand(host, self.global("core.excludesfile").unwrap_or("~/.config/git/ignore"))
            .filter(|it| it.is_file())
    }

    /// The user's files that their settings need in the sandbox.
    pub fn needed_paths(&self, host: &Host) -> impl Iterator<Item = PathBuf> {
        let named = PATH_KEYS.into_iter().filter_map(|key| self.global(key));
        let usual = ["~/.config/git/ignore", "~/.config/git/attributes"];
        named.chain(usual).filter_map(|path| expand(host, path))
    }

    /// The user's files that these settings came from, or would.
    pub fn sources(&self, host: &Host) -> Vec<PathBuf> {
        let read = self.0.iter().filter(|it| it.is_global).filter_map(|it| it.file.clone());
        let usual =
            ["~/.gitconfig", "~/.config/git/config"].into_iter().filter_map(|it| expand(host, it));
        read.chain(usual).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn users_path(&self, host: &Host, key: &str) -> Option<PathBuf> {
        self.global(key).map(|path| expand(host, path).unwrap_or_else(|| path.into()))
    }

    /// For the scripts that ask `git config --global` who the user is.
    pub fn identity_file(&self) -> Option<HomeFile> {
        let known = ["user.name", "user.email"].map(|key| Some(render(key, self.global(key)?)));
        let text: String = known.into_iter().flatten().collect();
        (!text.is_empty()).then(|| HomeFile { path: ".config/git/config".into(), text })
    }

    /// The user's settings that ask for signatures, which commands cannot make.
    pub fn signing_keys(&self) -> Vec<String> {
        let is_on = |key: &&str| {
            self.global(key).is_some_and(|it| !matches!(it, "false" | "no" | "off" | "0" | ""))
        };
        SIGNING_KEYS.into_iter().filter(is_on).map(str::to_owned).collect()
    }

    pub fn session_config(&self, host: &Host, workspace: Option<&Path>) -> String {
        let carried =
            self.0.iter().filter(|it| it.is_global && is_carried(&it.key, &it.value)).map(|it| {
                let path = expand(host, &it.value).filter(|_| PATH_KEYS.contains(&it.key.as_str()));
                let value = path.map_or_else(
                    || without_passwords(&it.value),
                    |it| it.to_string_lossy().into_owned(),
                );
                render(&without_passwords(&it.key), &value)
            });
        let trusted =
            workspace.and_then(Path::to_str).map(|workspace| render("safe.directory", workspace));
        [PRESET.to_owned()].into_iter().chain(carried).chain(trusted).collect()
    }
}

fn is_carried(key: &str, value: &str) -> bool {
    let (section, name) =
        (key.split('.').next().unwrap_or_default(), key.rsplit('.').next().unwrap_or_default());
    let is_listed =
        |(known, names): &(&str, &str)| *known == section && names.split(' ').any(|it| it == name);
    // An alias may hand a token to a program.
    let text = format!("{name} {}", if value.starts_with('!') { value } else { "" }).to_lowercase();
    CARRIED.split(' ').any(|known| known == section)
        && !LEFT_OUT.iter().any(is_listed)
        && !SIGNING_KEYS.contains(&key)
        && !CREDENTIAL_WORDS.iter().any(|word| text.contains(word))
}

/// An absolute path, from one as git's settings write it.
fn expand(host: &Host, path: &str) -> Option<PathBuf> {
    match path.strip_prefix("~/") {
        Some(relative) => Some(host.home.as_ref()?.join(relative)),
        None => Some(PathBuf::from(path)).filter(|path| path.is_absolute()),
    }
}

fn list(host: &Host, workspace: Option<&Path>) -> Option<String> {
    program::output(
        host,
        workspace,
        &["config", "--list", "--null", "--show-scope", "--show-origin"],
    )
}
