//! The environment that every session starts from.

use std::path::{Path, PathBuf};

use runward_protocol::Env;

use crate::Config;

/// The server's own environment often holds credentials, so only these reach commands.
const PASSED: &[&str] =
    &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR"];

const FALLBACKS: &[(&str, &str)] = &[("PATH", "/usr/local/bin:/usr/bin:/bin"), ("LANG", "C.UTF-8")];

/// Nobody is there to answer a pager, an editor or a password prompt.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    // Python holds back what it prints to a pipe, which would hide a running job's output.
    ("PYTHONUNBUFFERED", "1"),
];

pub fn base(config: &Config) -> Env {
    let passed = |name: &str| {
        PASSED.contains(&name)
            || name.starts_with("LC_")
            || config.sandbox.pass_env.iter().any(|listed| listed == name)
    };
    let own = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let preset = FALLBACKS
        .iter()
        .chain(UNATTENDED)
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
    preset.chain(own.filter(|(name, _)| passed(name))).collect()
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
