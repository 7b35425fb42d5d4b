//! Finds the files that must stay hidden inside directories that commands may otherwise read.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Profile;

const CREDENTIAL_FILES: [&str; 13] = [
    "credentials",
    "credentials.toml",
    "credentials.json",
    "auth.toml",
    "auth.json",
    "token",
    ".netrc",
    ".git-credentials",
    ".pypirc",
    ".env",
    ".ssh",
    "gradle.properties",
    "settings-security.xml",
];

/// Tools need these, so they are hidden only if they hold a credential.
const SETTINGS_FILES: [&str; 8] = [
    "config",
    "config.toml",
    ".npmrc",
    "etc/npmrc",
    "pip.conf",
    ".condarc",
    "bunfig.toml",
    "conf/settings.xml",
];
const CREDENTIAL_WORDS: [&str; 4] = ["token", "password", "_auth", "secret"];

/// Where the system keeps files for administrators' eyes, and how deep to look.
const PRIVATE_PLACES: [(&str, u8); 3] = [("/etc", 4), ("/usr/local/etc", 3), ("/opt", 2)];

/// The profile with the credentials that its toolchains hold now hidden too.
pub fn with_credentials_hidden(profile: &Profile) -> Profile {
    let mut hiding = profile.clone();
    let credentials =
        profile.view.toolchains.iter().flat_map(|toolchain| credentials_in(toolchain));
    credentials.for_each(|file| hiding.view.hide(file));
    hiding
}

fn credentials_in(toolchain: &Path) -> Vec<PathBuf> {
    // A version manager keeps each version's own settings further down.
    let versions = ["versions", "versions/node"]
        .iter()
        .filter_map(|inner| std::fs::read_dir(toolchain.join(inner)).ok());
    let installs = std::fs::read_dir(toolchain.join("installs"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|tool| std::fs::read_dir(tool.path()).ok());
    let installations = versions
        .chain(installs)
        .flatten()
        .flatten()
        .map(|version| version.path())
        .chain([toolchain.to_owned()]);
    let settings = installations
        .flat_map(|directory| SETTINGS_FILES.map(|name| directory.join(name)))
        .filter(|file| file.is_file() && holds_credential(file));
    let always =
        CREDENTIAL_FILES.iter().map(|name| toolchain.join(name)).filter(|file| file.exists());
    // `cargo login` may come while the sandbox lives.
    let expected = toolchain.ends_with(".cargo").then(|| toolchain.join("credentials.toml"));
    always.chain(settings).filter_map(|file| file.canonicalize().ok()).chain(expected).collect()
}

fn holds_credential(file: &Path) -> bool {
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).to_lowercase();
    let has_user_in_url = |after: &str| {
        after.split(['/', '\n']).next().is_some_and(|authority| authority.contains('@'))
    };
    let is_set = |word: &&str| {
        text.split(word).skip(1).any(|after| {
            after.trim_start_matches(['"', '\'', ' ', '\t']).starts_with(['=', ':', '>'])
        })
    };
    CREDENTIAL_WORDS.iter().any(is_set) || text.split("://").skip(1).any(has_user_in_url)
}

pub fn is_private_place(path: &Path) -> bool {
    PRIVATE_PLACES.iter().any(|(place, _)| path.starts_with(place))
}

/// The system's files that not every user may read and that we can, as root can `/etc/shadow`.
pub fn private_system_files(profile: &Profile) -> Vec<PathBuf> {
    let wanted = || {
        profile
            .view
            .grants
            .iter()
            .map(|grant| &grant.path)
            .chain([&profile.workspace])
            .chain(&profile.home)
    };
    let mut found = Vec::new();
    let mut directories =
        Vec::from(PRIVATE_PLACES.map(|(place, depth)| (PathBuf::from(place), depth)));
    while let Some((directory, depth)) = directories.pop() {
        for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
            let Some(file) = entry
                .file_type()
                .ok()
                .filter(|kind| !kind.is_symlink())
                .and_then(|_| entry.metadata().ok())
            else {
                continue;
            };
            let is_public =
                file.permissions().mode() & if file.is_dir() { 0o001 } else { 0o004 } != 0;
            let path = entry.path();
            if wanted().any(|wanted| path == *wanted) {
                continue;
            }
            if !is_public && !wanted().any(|wanted| wanted.starts_with(&path)) {
                found.extend(
                    rustix::fs::access(&path, rustix::fs::Access::READ_OK).is_ok().then_some(path),
                );
            } else if file.is_dir() && depth > 1 {
                directories.push((path, depth - 1));
            }
        }
    }
    found
}
