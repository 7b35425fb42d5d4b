//! The environment that every session starts from.

use std::path::{Path, PathBuf};

use runward_protocol::Env;
use runward_sandbox::{CERTIFICATE_VARIABLES, TOOLCHAIN_VARIABLES};

use crate::Config;

/// The server's own environment often holds credentials, so only these, and the places of toolchains and certificates,
/// reach commands.
const PASSED: &[&str] =
    &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR"];
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

const FALLBACKS: &[(&str, &str)] = &[("PATH", "/usr/local/bin:/usr/bin:/bin"), ("LANG", "C.UTF-8")];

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
    let is_secret = |name: &str| config.secrets.values().any(|secret| secret.from_env == name);
    let is_listed = |name: &str| {
        let lists = [PASSED, &TOOLCHAIN_VARIABLES, &CERTIFICATE_VARIABLES];
        lists.iter().any(|list| list.contains(&name))
            || config.sandbox.pass_env.iter().any(|listed| listed == name)
    };
    let preset = FALLBACKS
        .iter()
        .chain(UNATTENDED)
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
    preset
        .chain(
            own().filter(|(name, _)| {
                (is_listed(name) || name.starts_with("LC_")) && !is_secret(name)
            }),
        )
        .collect()
}

/// The user's own proxy, for commands that do not go through ours.
pub fn proxy_variables() -> impl Iterator<Item = (String, String)> {
    own().filter(|(name, _)| PROXY_VARIABLES.contains(&name.to_lowercase().as_str()))
}

fn own() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Chosen once, so that a session that has broken its `PATH` still has a shell to mend it with.
pub fn find_shell(base: &Env) -> PathBuf {
    let directories = ["/bin", "/usr/bin"]
        .into_iter()
        .chain(base.get("PATH").into_iter().flat_map(|path| path.split(':')));
    let bash = directories
        .map(|directory| Path::new(directory).join("bash"))
        .find(|path| path.is_absolute() && path.is_file());
    bash.unwrap_or_else(|| "/bin/sh".into())
}
