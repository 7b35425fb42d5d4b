//! Where the state and the configuration are.

use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result};

use crate::platform::{CONFIG_BASE, STATE_BASE};

/// Both paths are absolute.
#[derive(Clone)]
pub struct Dirs {
    pub state: PathBuf,
    pub config: PathBuf,
    /// The user named the file, so it must exist.
    pub config_is_named: bool,
}

impl Dirs {
    pub fn resolve(state: Option<PathBuf>, config: Option<PathBuf>) -> Result<Self> {
        let config_is_named = config.is_some();
        let state = state
            .or_else(|| base(STATE_BASE))
            .context("there is no home directory: give --state-dir")?;
        let config = config
            .or_else(|| Some(base(CONFIG_BASE)?.join("config.toml")))
            .context("there is no home directory: give --config")?;
        let fixed = |path| absolute(path).context("cannot find the current directory");
        Ok(Self { state: fixed(state)?, config: fixed(config)?, config_is_named })
    }

    /// With a state directory beside the server's, so that one machine can have both, and several runners.
    pub fn of_runner(self, name: &str) -> Self {
        Self { state: self.state.with_file_name("runward-runners").join(name), ..self }
    }

    pub fn make_state_dir(&self) -> Result<()> {
        runward_os::create_private_dir(&self.state)
            .with_context(|| format!("cannot make the state directory {}", self.state.display()))
    }
}

/// What the user should know if a state directory is not on a local disk. It need not exist yet.
pub fn network_disk_warning(state: &Path) -> Option<String> {
    let kind = runward_os::network_file_system(state.ancestors().find(|dir| dir.exists())?)?;
    Some(format!("{} is on {kind}, and SQLite needs a local disk", state.display()))
}

fn base((variable, under_home): (&str, &str)) -> Option<PathBuf> {
    let named = path_from_env(variable);
    Some(named.or_else(|| Some(std::env::home_dir()?.join(under_home)))?.join("runward"))
}

/// A relative value is ignored, as the XDG specification asks.
pub fn path_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn path_text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("{path:?} is not valid UTF-8"))
}
