//! What all of a machine's sessions share. It is plain data: the logic is with those who use it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use runward_changes::Trackers;
use runward_config::Config;
use runward_journal::Journal;
use runward_output::CodePage;
use runward_protocol::Env;
use runward_proxy::{HostRule, Upstream};
use tokio::sync::Semaphore;

use crate::confinement::Confinement;
use crate::directories::Roots;
use crate::job::JobTable;
use crate::keys::Keys;
use crate::lifecycle::Lifecycle;
use crate::projects::Projects;
use crate::retention::LogBudget;
use crate::secrets::Vault;
use crate::shells::Shells;
use crate::state_dir::StateDir;
use crate::stores::{Images, Snapshots};

/// The configuration, the stores and the limits of one server or runner.
pub struct Context {
    pub config: Config,
    pub state: StateDir,
    pub journal: Journal,
    pub jobs: JobTable,
    pub keys: Keys,
    pub lifecycle: Lifecycle,
    pub confinement: Confinement,
    pub secrets: Vault,
    pub snapshots: Snapshots,
    /// Whether any session may start host programs.
    pub native: bool,
    pub roots: Roots,
    pub(crate) config_path: PathBuf,
    pub(crate) boot_id: String,
    pub(crate) base_env: Env,
    pub(crate) images: Images,
    pub(crate) shells: Shells,
    /// For output that is not Unicode.
    pub(crate) code_page: Option<CodePage>,
    /// Open to every session.
    pub(crate) allowed_hosts: Mutex<Vec<HostRule>>,
    pub(crate) projects: Projects,
    /// When somebody last looked at the questions that wait.
    pub(crate) attended_at: Mutex<Option<Instant>>,
    pub(crate) upstream: Upstream,
    /// One for each job that may run at once.
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) trackers: Arc<Trackers>,
    pub(crate) log_budget: Arc<LogBudget>,
}
