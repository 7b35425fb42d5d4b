//! The user's package mirrors, without their passwords.
//!
//! A package manager that finds no settings in the session's home would use the public registry, where a private
//! package's name may be anybody's. So the settings that say where packages come from are copied, and no others.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Host;

/// These are compared without case, and with `-` for `_`.
#[rustfmt::skip]
const VARIABLES: [&str; 22] = [
    "corepack-npm-registry", "gonosumdb", "goprivate", "goproxy", "gosumdb", "npm-config-registry", "pip-extra-index-url",
    "pip-find-links", "pip-index-url", "pip-no-index", "pip-trusted-host", "playwright-download-host", "rustup-dist-server",
    "rustup-update-root", "uv-default-index", "uv-extra-index-url", "uv-find-links", "uv-index", "uv-index-url",
    "uv-insecure-host", "yarn-npm-registry-server", "yarn-registry",
];

const PIP_KEYS: &str = "extra-index-url find-links index index-url no-index trusted-host";
pub(crate) const CARGO_CONFIG: &str = ".cargo/config.toml";

/// Each file of `key = value` lines in the home directory, the variable that can name another, and the keys to keep.
const FILES: [(&str, &str, &str); 12] = [
    (".bunfig.toml", "", "registry"),
    (CARGO_CONFIG, "", "default git-fetch-with-cli index protocol registry replace-with"),
    (".condarc", "CONDARC", "channel-alias channels default-channels"),
    (".config/go/env", "GOENV", "gonosumdb goprivate goproxy gosumdb"),
    (".config/pip/pip.conf", "PIP_CONFIG_FILE", PIP_KEYS),
    (
        ".config/uv/uv.toml",
        "UV_CONFIG_FILE",
        "allow-insecure-host default explicit extra-index-url index-url name url",
    ),
    (".gemrc", "", "sources"),
    (".npmrc", "NPM_CONFIG_USERCONFIG", "ignore-scripts registry"),
    (".pip/pip.conf", "", PIP_KEYS),
    (".yarnrc", "", "registry"),
    (".yarnrc.yml", "", "npmregistryserver npmscopes unsafehttpwhitelist"),
    ("Library/Application Support/pip/pip.conf", "", PIP_KEYS),
];
const MAVEN_SETTINGS: &str = ".m2/settings.xml";

/// A file for the session's home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HomeFile {
    pub path: PathBuf,
    pub text: String,
}

/// The variable's value as commands get it, if it says where packages come from.
pub fn mirror_variable(name: &str, value: &str) -> Option<String> {
    let name = normal(name);
    let is_listed = VARIABLES.contains(&name.as_str())
        || name.starts_with("cargo-registries-") && name.ends_with("-index")
        || name.starts_with("npm-config-@") && name.ends_with(":registry");
    is_listed.then(|| without_passwords(value))
}

/// The hosts of the addresses in `text`.
pub fn hosts_in(text: &str) -> impl Iterator<Item = String> {
    let authorities =
        text.split("://").skip(1).filter_map(|rest| rest.split(ends_authority).next());
    authorities.filter_map(|authority| authority.split(':').next()).map(str::to_ascii_lowercase)
}

/// Each file that [`read`] reads, and its place in the session's home.
pub(crate) fn sources(host: &Host) -> Vec<(PathBuf, &'static str)> {
    let Some(home) = &host.home else { return Vec::new() };
    let named = |name: &str| {
        [name.to_owned(), name.to_lowercase()].iter().find_map(std::env::var_os).map(PathBuf::from)
    };
    let source = |(path, variable): (&'static str, &str)| {
        let moved = match path.split_once('/') {
            Some((".config", rest)) => named("XDG_CONFIG_HOME").map(|base| base.join(rest)),
            Some((".cargo", rest)) => named("CARGO_HOME").map(|base| base.join(rest)),
            _ => None,
        };
        let source = Some(variable)
            .filter(|it| !it.is_empty())
            .and_then(named)
            .or(moved)
            .unwrap_or_else(|| home.join(path));
        // Cargo's had no extension once.
        (
            if path == CARGO_CONFIG && !source.exists() {
                source.with_extension("")
            } else {
                source
            },
            path,
        )
    };
    FILES
        .iter()
        .map(|(path, variable, _)| (*path, *variable))
        .chain([(MAVEN_SETTINGS, "")])
        .map(source)
        .collect()
}

pub(crate) fn read(host: &Host) -> Vec<HomeFile> {
    let each = sources(host).into_iter().filter_map(|(source, path)| {
        let real = runward_os::real_path(source)
            .ok()
            .filter(|it| it.is_file() && !host.is_workspace(it))?;
        let text = String::from_utf8_lossy(&std::fs::read(real).ok()?).into_owned();
        let kept = match FILES.iter().find(|(known, ..)| *known == path) {
            Some((.., keys)) => keep_keys(text.trim_start_matches('\u{feff}'), keys, path),
            None => keep_maven_mirrors(&text),
        };
        Some(HomeFile { path: Path::new(path).into(), text: without_passwords(&kept?) })
    });
    each.collect()
}

/// Keeps the section headers, and each of `keys` with the lines that continue it. `None` if there is no such key.
fn keep_keys(text: &str, keys: &str, path: &str) -> Option<String> {
    let (mut kept, mut is_kept, mut has_any, mut is_in_section) =
        (String::new(), false, false, true);
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let trimmed = line.trim().trim_start_matches([':', '"']);
        let key = normal(trimmed.split(['=', ':', ' ', '\t', '"']).next().unwrap_or_default());
        let is_listed = keys.split(' ').any(|it| it == key)
            || key.starts_with('@') && trimmed.contains(":registry");
        let continues = line.starts_with([' ', '\t', '-', ']']) && !is_listed;
        if line.trim_start().starts_with('[') && !trimmed.contains("://") {
            // Cargo's other tables have keys of the same names, and name programs.
            let is_about_packages =
                ["[source", "[registr", "[net"].iter().any(|it| trimmed.starts_with(it));
            (is_in_section, is_kept) = (path != CARGO_CONFIG || is_about_packages, false);
            kept.extend(is_in_section.then(|| format!("{trimmed}\n")));
            continue;
        } else if !continues {
            is_kept = is_listed && is_in_section;
        }
        let lower = line.split("://").next().unwrap_or_default().to_lowercase();
        if is_kept
            && !["token", "password", "auth", "secret"].iter().any(|word| lower.contains(word))
        {
            (kept, has_any) = (kept + line + "\n", true);
        }
    }
    has_any.then_some(kept)
}

/// Passwords are in `<servers>`, which is left out.
fn keep_maven_mirrors(text: &str) -> Option<String> {
    let uncommented: String =
        text.split("<!--").map(|part| part.split_once("-->").map_or(part, |it| it.1)).collect();
    let (mirrors, _) = uncommented.split_once("<mirrors>")?.1.split_once("</mirrors>")?;
    Some(format!("<settings><mirrors>{mirrors}</mirrors></settings>\n"))
}

/// `text` without the user and password of each address.
pub(crate) fn without_passwords(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let address = part
            .split(|it: char| it.is_whitespace() || "\"<".contains(it))
            .next()
            .unwrap_or_default();
        let authority = address.split('/').next().unwrap_or_default();
        // What follows the colon is no port, so it is a password with a slash in it.
        let is_cut_short = !authority.contains(['@', '['])
            && authority.split_once(':').is_some_and(|(_, port)| {
                !port.trim_end_matches(['\'', ',']).bytes().all(|it| it.is_ascii_digit())
            });
        let user = if is_cut_short { address.find('@') } else { authority.rfind('@') };
        // An SSH address needs its user, and has no password.
        let user = user.filter(|at| !clean.ends_with("ssh") || part[..*at].contains(':'));
        clean.extend(["://", &part[user.map_or(0, |at| at + 1)..]]);
    }
    clean
}

fn ends_authority(letter: char) -> bool {
    letter.is_whitespace() || "/\"',|<".contains(letter)
}

fn normal(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(path: &str, text: &str) -> String {
        let keys = FILES.iter().find(|(known, ..)| *known == path).unwrap().2;
        without_passwords(&keep_keys(text, keys, path).unwrap_or_default())
    }

    #[test]
    fn mirrors_are_kept_and_nothing_else() {
        assert_eq!(
            kept(
                ".pip/pip.conf",
                "[global]\r\nindex_url = https://u:p/w@example.com/a\r\nproxy = x\r\n  y\r\nextra-index-url =\r\n  http://t@example.org:81\r\n"
            ),
            "[global]\nindex_url = https://example.com/a\nextra-index-url =\n  http://example.org:81\n"
        );
        assert_eq!(
            kept(
                ".npmrc",
                "registry=http://example.com/\n//example.com/:_authToken=x\n@a:registry=http://example.org/@a\n_auth=x"
            ),
            "registry=http://example.com/\n@a:registry=http://example.org/@a\n"
        );
        assert_eq!(
            kept(
                CARGO_CONFIG,
                "[build]\ndefault = 'x'\n[registries.a]\nindex = 'ssh://git@example.com/i'\ntoken = 'x'"
            ),
            "[registries.a]\nindex = 'ssh://git@example.com/i'\n"
        );
        assert_eq!(
            kept(
                ".yarnrc.yml",
                "npmAuthToken: x\nnpmScopes:\n  a:\n    npmRegistryServer: \"http://example.com\"\n    npmAuthIdent: x"
            ),
            "npmScopes:\n  a:\n    npmRegistryServer: \"http://example.com\"\n"
        );
        assert_eq!(kept(".npmrc", "//example.com/:_password=x"), "");
    }
}
