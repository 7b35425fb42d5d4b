//! The git that the server itself runs, outside the sandbox.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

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

/// A FIFO in place of a config file would hold git for ever.
const TIMEOUT: Duration = Duration::from_secs(5);

/// What git prints in `directory`. Give it only commands that start no other program, whatever the settings say.
pub fn output(host: &Host, directory: Option<&Path>, args: &[&str]) -> Option<String> {
    let mut command = command(host, directory)?;
    command
        .args([
            "-c",
            "safe.directory=*",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "protocol.allow=never",
        ])
        .args(args);
    command
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "none")
        .current_dir(directory.unwrap_or(Path::new("/")));
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut stdout, (finished, printed)) = (child.stdout.take()?, std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        finished.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
    });
    let printed = printed.recv_timeout(TIMEOUT);
    let _ = child.kill();
    let _ = child.wait();
    Some(String::from_utf8_lossy(&printed.ok()?.ok()?).into_owned())
}

fn command(host: &Host, workspace: Option<&Path>) -> Option<Command> {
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
