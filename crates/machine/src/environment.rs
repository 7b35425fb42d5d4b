//! The environment that every session starts from, and changes to it.

use std::collections::{BTreeMap, BTreeSet};

use runward_config::Config;
use runward_protocol::limits::MAX_SESSION_ENV_BYTES;
use runward_protocol::{Env, EnvChanges, Error, Result};
use runward_sandbox::{CERTIFICATE_VARIABLES, TOOLCHAIN_VARIABLES, mirror_variable};

use crate::platform::{DEFAULT_VARIABLES, PASSED_VARIABLES, PATH_SEPARATOR, same_variable};

/// The server's own environment often holds credentials, so only these, the system's own, and the places of
/// toolchains and certificates reach commands.
const PASSED: &[&str] = &["PATH", "HOME", "LANG", "LANGUAGE", "TZ"];
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

const FALLBACKS: &[(&str, &str)] = &[("LANG", "C.UTF-8")];

/// Docker's, for an image that sets none.
const IMAGE_PATH: (&str, &str) =
    ("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");

/// Nobody is there to answer a pager, an editor or a password prompt.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    // npm looks for updates of itself, which would show as a blocked host.
    ("npm_config_update_notifier", "false"),
    // Python holds back what it prints to a pipe, which would hide a running job's output.
    ("PYTHONUNBUFFERED", "1"),
];

pub fn base(config: &Config) -> Env {
    let is_secret = |name: &str| {
        let sources = config.secrets.values().map(|secret| secret.from_env.as_str());
        // A runner on Windows cannot rid itself of its token.
        sources
            .chain(cfg!(windows).then_some("RUNWARD_TOKEN"))
            .any(|source| same_variable(source, name))
    };
    let lists = [PASSED, PASSED_VARIABLES, &TOOLCHAIN_VARIABLES, &CERTIFICATE_VARIABLES];
    let listed: Vec<&str> = lists
        .into_iter()
        .flatten()
        .copied()
        .chain(config.sandbox.pass_env.iter().map(String::as_str))
        .collect();
    // Under the list's own spelling, so that Windows' `Path` is found as `PATH`.
    let passed =
        own().filter(|(name, _)| !is_secret(name)).filter_map(|(name, value)| {
            match listed.iter().find(|listed| same_variable(listed, &name)) {
                Some(listed) => Some(((*listed).to_owned(), value)),
                None if name.starts_with("LC_") => Some((name, value)),
                None => mirror_variable(&name, &value).map(|value| (name, value)),
            }
        });
    let passed = passed.filter(|(name, value)| name != "LANG" || !value.is_empty());
    let preset = [FALLBACKS, DEFAULT_VARIABLES, UNATTENDED].into_iter().flatten();
    preset.map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).chain(passed).collect()
}

/// Takes out what speaks of the host's files, users and locales, which an image does not have.
pub fn fit_to_image(base: &mut Env) {
    let lists = [
        PASSED_VARIABLES,
        &TOOLCHAIN_VARIABLES,
        &CERTIFICATE_VARIABLES,
        &["LANGUAGE", "PIP_FIND_LINKS"],
    ];
    base.retain(|name, _| {
        !name.starts_with("LC_") && !lists.iter().any(|it| it.contains(&name.as_str()))
    });
    base.extend(
        FALLBACKS
            .iter()
            .chain([&IMAGE_PATH])
            .map(|(name, value)| ((*name).into(), (*value).into())),
    );
}

/// The user's own proxy.
pub fn proxy_variables(config: &Config) -> Env {
    let own = own().filter(|(name, _)| PROXY_VARIABLES.contains(&name.to_lowercase().as_str()));
    config.sandbox.proxy_variables().map_or_else(|| own.collect(), Env::from_iter)
}

/// The names of the variables that a server takes from its environment. An agent that starts one must pass them on.
pub fn variables_read(config: &Config) -> Vec<String> {
    let proxies = PROXY_VARIABLES.into_iter().flat_map(|name| [name.into(), name.to_uppercase()]);
    let lists = [PASSED, &TOOLCHAIN_VARIABLES, &CERTIFICATE_VARIABLES].into_iter().flatten();
    let mirrors =
        own().filter(|(name, value)| mirror_variable(name, value).is_some()).map(|(name, _)| name);
    let secrets = config.secrets.values().map(|secret| secret.from_env.clone());
    let all = proxies
        .chain(lists.map(|name| (*name).into()))
        .chain(mirrors)
        .chain(secrets)
        .chain(["DOCKER_CONFIG".into()]);
    BTreeSet::from_iter(all.chain(config.sandbox.pass_env.clone())).into_iter().collect()
}

fn own() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// The name under which `variables` has `name`, where the system ignores case. Otherwise `name` itself.
pub fn spelling<V>(variables: &BTreeMap<String, V>, name: String) -> String {
    if !cfg!(windows) {
        return name;
    }
    variables.keys().find(|known| same_variable(known, &name)).cloned().unwrap_or(name)
}

pub fn merge<V>(variables: &mut BTreeMap<String, V>, more: impl IntoIterator<Item = (String, V)>) {
    for (name, value) in more {
        variables.insert(spelling(variables, name), value);
    }
}

pub fn apply(changes: &EnvChanges, env: &mut Env) {
    for (name, value) in &changes.0 {
        let name = spelling(env, name.clone());
        match value {
            Some(value) => env.insert(name, value.clone()),
            None => env.remove(&name),
        };
    }
}

pub fn check_env_size(env: &EnvChanges) -> Result<()> {
    // Each entry also costs the system a pointer, an equals sign and a NUL.
    const ENTRY_OVERHEAD: usize = 10;
    let sizes = env
        .0
        .iter()
        .map(|(name, value)| name.len() + value.as_ref().map_or(0, String::len) + ENTRY_OVERHEAD);
    if sizes.sum::<usize>() > MAX_SESSION_ENV_BYTES {
        let message =
            format!("`env`: a session's environment is limited to {MAX_SESSION_ENV_BYTES} bytes");
        return Err(Error::too_large(message, "Put large values in files."));
    }
    Ok(())
}

/// Leaves `env` as it was if the result would be too large to start programs with.
pub fn merge_env(env: &mut EnvChanges, changes: EnvChanges) -> Result<()> {
    let mut merged = env.clone();
    merge(&mut merged.0, changes.0);
    check_env_size(&merged).map(|()| *env = merged)
}

/// Swaps the list of directories that `path` was built on, keeping what commands have put around it.
pub fn rebase_path(path: Option<&mut String>, from: Option<&str>, to: Option<&str>) {
    if let (Some(path), Some(from), Some(to)) = (path, from, to) {
        let enclosed = |list: &str| [PATH_SEPARATOR, list, PATH_SEPARATOR].concat();
        let swapped = enclosed(path).replacen(&enclosed(from), &enclosed(to), 1);
        *path = swapped[1..swapped.len() - 1].to_owned();
    }
}
