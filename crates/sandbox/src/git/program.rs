//! The git that the server itself runs, outside the sandbox.

use std::path::{Path, PathBuf};
use std::process::Command;

use runward_os::real_path;

use crate::Host;

/// The system's git comes before any that a project put on `PATH`.
const FIRST_PLACES: &[&str] = cfg_select! {
    target_os = "macos" => {
        &[
            "/var/db/xcode_select_link/usr/bin",
            "/Library/Developer/CommandLineTools/usr/bin",
            "/Applications/Xcode.app/Contents/Developer/usr/bin",
        ]
    }
    unix => { &["/usr/bin", "/usr/local/bin"] }
    _ => { &[] }
};

/// Git finds the user's settings by these. Windows programs need `SystemRoot` to start.
const VARIABLES: [&str; 7] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "USERPROFILE",
    "HOMEDRIVE",
    "HOMEPATH",
    "SystemRoot",
];

pub fn command(host: &Host, workspace: Option<&Path>) -> Option<Command> {
    let name = format!("git{}", std::env::consts::EXE_SUFFIX);
    // Without Apple's developer tools, this one opens a window that offers to install them.
    let is_stub = |git: &Path| cfg!(target_os = "macos") && git == Path::new("/usr/bin/git");
    let git = FIRST_PLACES
        .iter()
        .map(PathBuf::from)
        .chain(std::env::split_paths(host.path()))
        .filter_map(|bin| real_path(bin.join(&name)).ok())
        .find(|git| {
            !is_stub(git) && workspace.is_none_or(|workspace| !git.starts_with(workspace))
        })?;
    let mut command = Command::new(git);
    command.env_clear();
    command.envs(VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        &mut command,
        windows_sys::Win32::System::Threading::CREATE_NO_WINDOW,
    );
    Some(command)
}
