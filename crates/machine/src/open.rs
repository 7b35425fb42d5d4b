//! Opens a state directory, and takes over what the last server left in it.

use std::path::PathBuf;
use std::sync::Arc;

use runward_changes::{Limits, Trackers};
use runward_config::{Config, DEFAULT_TENANT, OWNER_TENANT, SandboxChoice};
use runward_journal::{Damage, Journal, SessionId, SessionRecord, Transaction};
use runward_output::CodePage;
use runward_protocol::{DEFAULT_SESSION, Result};
use runward_proxy::Upstream;
use runward_sandbox::{Attachment, Host};
use tokio::sync::Semaphore;

use crate::confinement::Confinement;
use crate::context::Context;
use crate::directories::{attach_refusal, attachable};
use crate::error::OpenError;
use crate::files::write::recover;
use crate::job::JobTable;
use crate::keys::Keys;
use crate::machine::Machine;
use crate::projects::Projects;
use crate::retention::{LogBudget, Sweeper};
use crate::secrets::Vault;
use crate::session::Session;
use crate::state_dir::{StateDir, remove_tree};
use crate::stores::{Hold, Images, Snapshots};
use crate::task::Task;
use crate::{environment, platform};

const UTF8_CODE_PAGE: u16 = 65001;

/// How to open a machine.
pub struct Options {
    pub state_dir: PathBuf,
    pub config: Config,
    pub config_path: PathBuf,
    pub workspace: DefaultWorkspace,
    /// Whether any session may start host programs.
    pub native: bool,
    /// Overrides the configuration.
    pub sandbox: Option<SandboxChoice>,
}

/// The workspace of session `default`.
pub enum DefaultWorkspace {
    /// The user named it, so it is an error if it cannot be attached.
    Named(PathBuf),
    /// The server happened to start there. If it cannot be attached, the workspace is scratch.
    Current(PathBuf),
    /// Whatever it was under the last server, or else scratch.
    Unchanged,
}

impl Machine {
    /// Locks the state directory. Nothing is served yet, so this may block.
    pub async fn open(options: Options) -> Result<Arc<Self>, OpenError> {
        let mut notices = Vec::new();
        let wanted = wanted_workspace(&options, &mut notices)?;
        let state = StateDir::open(&options.state_dir).await?;
        let journal = Journal::open(&state.journal())?;
        notices.extend(journal.damage.map(explain));
        let mut records = journal.sessions().await?;
        records.retain(|record| record.remote.is_none());
        let attached = records.iter().filter_map(|record| record.attached.clone());
        let workspaces = attached.chain(wanted.clone().flatten()).collect();
        let (context, _unwanted_snapshots) =
            new_context(options, state, journal, workspaces, &mut notices).await?;
        let context = Arc::new(context);

        let is_named = wanted.is_some();
        let stored = records.extract_if(.., |record| *record.id == *DEFAULT_SESSION).next();
        records.push(default_session(&context, stored, wanted).await?);
        records.extend(clear_unknown_sessions(&context, &records).await?);
        // Every job that is still running takes its slot before any queued job can.
        let mut restored = Vec::new();
        for record in records {
            let (session, commands) = Session::new(&context, record);
            restored.push((Task::restore(&session).await?, session, commands));
        }
        let mut in_overlays = Vec::new();
        for (record, manifest) in context.journal.unfinished_changes().await? {
            if let Some((_, session, _)) =
                restored.iter().find(|(_, session, _)| *session.id == *record.session_id)
            {
                if session.profile().overlaid().is_empty() {
                    notices.extend(recover(session, &record, manifest).await);
                } else {
                    in_overlays.push((Arc::clone(session), record, manifest));
                }
            }
        }
        let mut machine = Self { context: Arc::clone(&context), notices, sessions: Arc::default() };
        restored
            .into_iter()
            .for_each(|(task, session, commands)| machine.start(task, session, commands));
        // These files can be reached only through the session's task.
        for (session, record, manifest) in in_overlays {
            machine.notices.extend(recover(&session, &record, manifest).await);
        }
        machine.catch_up().await;
        // Only now is it known which jobs ended while no server ran.
        if is_named {
            machine.session(DEFAULT_SESSION)?.warm_up();
        }
        tokio::spawn(async move {
            let Context { journal, state, log_budget, trackers, config, .. } = &*context;
            let max_age = config.retention.max_age();
            Sweeper { journal, state, budget: log_budget, trackers, max_age }.run().await;
        });
        Ok(Arc::new(machine))
    }
}

/// `None` if the user did not say, and `Some(None)` for a scratch workspace.
fn wanted_workspace(
    options: &Options,
    notices: &mut Vec<String>,
) -> Result<Option<Option<PathBuf>>> {
    let Options { state_dir, config_path, .. } = options;
    Ok(match &options.workspace {
        DefaultWorkspace::Unchanged => None,
        DefaultWorkspace::Current(dir)
            if let Some(reason) = attach_refusal(dir, state_dir, config_path) =>
        {
            notices.push(format!("{reason}, so session `default` has a scratch workspace"));
            Some(None)
        }
        DefaultWorkspace::Current(dir) | DefaultWorkspace::Named(dir) => {
            Some(Some(attachable(dir, state_dir, config_path)?))
        }
    })
}

fn explain(damage: Damage) -> String {
    match damage {
        Damage::Repaired(commits) => {
            format!("the journal had lost its last {commits} commits, which were restored from its redo log")
        }
        Damage::Lost => "the journal has lost jobs and keys that cannot be restored, so a resend of recent work may \
                         run it again; jobs that were open are not started"
            .into(),
    }
}

/// Also returns the snapshots that go unless a session takes hold of them.
async fn new_context(
    Options { config, config_path, native, sandbox, .. }: Options,
    state: StateDir,
    journal: Journal,
    workspaces: Vec<PathBuf>,
    notices: &mut Vec<String>,
) -> Result<(Context, Vec<Arc<Hold>>), OpenError> {
    let mut base_env = environment::base(&config);
    let host = Host::new(base_env.clone());
    workspaces.iter().for_each(|workspace| host.note_workspace(workspace));
    let choice = sandbox.unwrap_or(config.sandbox.level);
    let confinement = Confinement::choose(choice, &config, &config_path, &state, host).await?;
    notices.extend(confinement.notice());
    let proxies = environment::proxy_variables(&config);
    if confinement.has_direct_network() {
        base_env.extend(proxies.clone());
    }
    let upstream = Upstream::from_env(|name| proxies.get(name).cloned()).unwrap_or_else(|error| {
        notices.push(format!("allowed hosts are reached directly: {error}"));
        Upstream::default()
    });
    let log_bytes = journal.total_log_bytes().await?.unwrap_or(0);
    let (max_bytes, max_age) = (config.retention.max_undo_bytes, config.retention.max_age());
    let limits = Limits { max_bytes, max_age, hidden: Arc::clone(&config.sandbox.hide) };
    let (snapshots, unwanted) = Snapshots::load(state.snapshots(), confinement.limits.disk_bytes);
    let context = Context {
        snapshots,
        images: Images::load(state.images()),
        trackers: Trackers::new(state.changes(), state.guard(), limits).into(),
        log_budget: LogBudget::new(config.retention.max_log_bytes, log_bytes).into(),
        slots: Semaphore::new(config.max_total_jobs.get() as usize).into(),
        boot_id: runward_supervisor::boot_id().map_err(OpenError::BootId)?,
        secrets: Vault::read(&config, notices),
        allowed_hosts: config.sandbox.allow_hosts.clone().into(),
        shells: platform::find_shells(&base_env, &confinement.host),
        projects: Projects::load(state.projects(), notices),
        roots: Default::default(),
        attended_at: None.into(),
        code_page: code_page(&config, notices),
        jobs: JobTable::new(journal.clone()),
        keys: Keys::new(journal.clone()),
        lifecycle: Default::default(),
        confinement,
        upstream,
        base_env,
        config,
        config_path,
        state,
        journal,
        native,
    };
    Ok((context, unwanted))
}

/// The system's own where it has one, and otherwise the configured one.
fn code_page(config: &Config, notices: &mut Vec<String>) -> Option<CodePage> {
    let Some(number) = runward_supervisor::oem_code_page() else { return config.output_encoding };
    if config.output_encoding.is_some() {
        notices
            .push(format!("`output_encoding` is not used on Windows: the code page is {number}"));
    }
    number.to_string().parse().ok().filter(|_| number != UTF8_CODE_PAGE)
}

async fn default_session(
    Context { journal, confinement, config, .. }: &Context,
    stored: Option<SessionRecord>,
    wanted: Option<Option<PathBuf>>,
) -> Result<SessionRecord> {
    let workspace = wanted.as_ref().and_then(Option::as_deref);
    let attachment =
        workspace.map(|workspace| Attachment::discover(&confinement.host, Some(workspace), None));
    match stored {
        Some(stored) if wanted.is_none() => Ok(stored),
        Some(stored) if wanted.as_ref() == Some(&stored.attached) => {
            let record = SessionRecord { attachment, ..stored };
            // On a full disk this fails, and the server must still start and answer for its jobs.
            let _ = journal.write(Transaction::default().save_session(&record)).await;
            Ok(record)
        }
        // Exports, named shells and opened hosts belong to the directory that they were made for.
        _ => {
            let fresh =
                SessionRecord::new(DEFAULT_SESSION.into(), DEFAULT_TENANT.into(), wanted.flatten());
            let record = SessionRecord { attachment, ..fresh };
            let removal = Transaction::default().remove_session(&record.id, config.track_changes);
            journal.write(removal.save_session(&record)).await?;
            Ok(record)
        }
    }
}

/// Deals with the directories of sessions that have no row. An earlier server died while destroying such a session, so
/// its files are removed. But a journal that has lost rows proves no such thing: then the session becomes the owner's.
async fn clear_unknown_sessions(
    context: &Context,
    known: &[SessionRecord],
) -> Result<Vec<SessionRecord>> {
    let (mut adopted, mut abandoned) = (Vec::new(), Vec::new());
    let known: std::collections::HashSet<_> = known.iter().map(|record| &record.id).collect();
    for entry in std::fs::read_dir(context.state.sessions()).into_iter().flatten().flatten() {
        let id = SessionId::from(&*entry.file_name().to_string_lossy());
        if known.contains(&id) {
            continue;
        } else if id.is_well_formed()
            && (context.journal.damage == Some(Damage::Lost) || context.state.has_ledger(&id))
        {
            tracing::warn!(
                session = &*id,
                "the journal has lost this session, which is now the owner's"
            );
            let record = SessionRecord::new(id, OWNER_TENANT.into(), None);
            context.journal.write(Transaction::default().save_session(&record)).await?;
            adopted.push(record);
        } else {
            abandoned.push(entry.path());
        }
    }
    tokio::task::spawn_blocking(move || {
        abandoned.iter().for_each(|path| remove_tree(path));
        runward_sandbox::remove_abandoned_files();
    });
    Ok(adopted)
}
