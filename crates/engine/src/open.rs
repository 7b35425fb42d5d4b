//! Starting an engine on a state directory, and taking over what the last one left.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use runward_protocol::{DEFAULT_SESSION, Error, SandboxLevel};
use runward_proxy::Upstream;
use runward_sandbox::{Attachment, Host};
use tokio::sync::{Semaphore, watch};

use crate::confinement::Confinement;
use crate::journal::Journal;
use crate::remote::Runner;
use crate::retention::{self, LogBudget};
use crate::secrets::Vault;
use crate::session::{Session, SessionRecord};
use crate::state_dir::StateDir;
use crate::usage::Usage;
use crate::workspace::attachable;
use crate::{Config, Core, DEFAULT_TENANT, Engine, SandboxChoice, environment, platform, view};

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

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another server is using {}", path.display())]
    Locked { path: PathBuf },
    #[error("cannot use {}: {source}", path.display())]
    StateDir { path: PathBuf, source: std::io::Error },
    #[error("cannot open {}: {source}", path.display())]
    Journal { path: PathBuf, source: rusqlite::Error },
    #[error(
        "{} was written by a newer runward (format {found}; this one knows {known}) and was left as it is: \
         upgrade runward, or use another state directory",
        path.display()
    )]
    NewerJournal { path: PathBuf, found: u32, known: usize },
    #[error(
        "sandbox level `{level}` does not work here: {reason}; `runward doctor` says how to mend that"
    )]
    Sandbox { level: SandboxLevel, reason: String },
    #[error("cannot read the boot id: {0}")]
    BootId(std::io::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

impl Engine {
    /// The state directory stays locked until the process exits.
    pub async fn open(options: Options) -> Result<Self, OpenError> {
        let Options { state_dir, config, config_path, workspace, native, sandbox } = options;
        let attach = |dir| attachable(dir, &state_dir, &config_path);
        let mut notices = Vec::new();
        let wanted = match &workspace {
            DefaultWorkspace::Named(dir) => Some(Some(attach(dir)?)),
            DefaultWorkspace::Current(dir) => {
                let refusal = crate::attach_refusal(dir, &state_dir, &config_path);
                notices.extend(refusal.iter().map(|reason| {
                    format!("{reason}, so session `default` has a scratch workspace")
                }));
                Some(if refusal.is_some() { None } else { Some(attach(dir)?) })
            }
            DefaultWorkspace::Unchanged => None,
        };

        let state = StateDir::open(&state_dir).await?;
        let journal = Journal::open(&state.journal())?;
        let mut records = journal.sessions()?;
        let mut base_env = environment::base(&config);
        let host = Host::new(base_env.clone());
        let attached = records
            .iter()
            .filter(|record| record.remote.is_none())
            .filter_map(|record| record.attached.as_ref());
        attached
            .chain(wanted.iter().flatten())
            .for_each(|workspace| host.note_workspace(workspace));
        let choice = sandbox.unwrap_or(config.sandbox.level);
        let confinement = Confinement::choose(choice, &config, &config_path, &state, host).await?;
        notices.extend(confinement.notice());
        if confinement.has_direct_network() {
            base_env.extend(environment::proxy_variables());
        }
        let upstream =
            Upstream::from_env(|name| std::env::var(name).ok()).unwrap_or_else(|error| {
                notices.push(format!("allowed hosts are reached directly: {error}"));
                Upstream::default()
            });

        let stored = records
            .iter()
            .position(|record| record.id == DEFAULT_SESSION)
            .map(|at| records.swap_remove(at));
        records.push(default_session(stored, wanted, &confinement, &journal)?);
        let mut open_jobs: HashMap<_, Vec<_>> = HashMap::new();
        let mut mirrors = Vec::new();
        for (job, plan) in journal.open_jobs()? {
            match job.runner() {
                Some(_) => mirrors.push(Arc::new(job)),
                None => open_jobs.entry(job.session_id.clone()).or_default().push((job, plan)),
            }
        }
        let runners =
            journal.runners()?.into_iter().map(|record| (record.name.clone(), Runner::new(record)));

        let core = Arc::new(Core {
            log_budget: LogBudget::new(config.retention.max_log_bytes, journal.total_log_bytes()?),
            machine_slots: Arc::new(Semaphore::new(config.max_total_jobs.get() as usize)),
            boot_id: runward_supervisor::boot_id().map_err(OpenError::BootId)?,
            secrets: Vault::read(&config, &mut notices),
            allowed_hosts: config.sandbox.allow_hosts.clone().into(),
            confinement,
            upstream,
            shells: platform::find_shells(&base_env),
            code_page: view::legacy_code_page(&config, &mut notices),
            sessions: Default::default(),
            live: Mutex::new(mirrors.iter().map(|job| (job.id.clone(), Arc::clone(job))).collect()),
            runners: Mutex::new(runners.collect()),
            runner_joined: Default::default(),
            admissions: Default::default(),
            usage: Usage::new(Default::default()),
            tally: Default::default(),
            refusing_jobs: false.into(),
            shutting_down: watch::Sender::new(false),
            base_env,
            config,
            config_path,
            state,
            journal,
            native,
            notices: Default::default(),
        });
        // Every job that is still running takes its slot before any queued one can.
        let mut actors = Vec::new();
        for mut record in records {
            let jobs = open_jobs.remove(&record.id).unwrap_or_default();
            let idle_since_ms = record.idle_since_ms.take();
            if idle_since_ms.is_some() {
                // On a full disk this fails, and the server must still start and answer for its jobs.
                let _ = core.journal.save_session(&record);
            }
            let (session, actor) = Session::new(&core, record, idle_since_ms, jobs);
            crate::lock(&core.sessions).insert(session.id.clone(), session);
            actors.push(actor);
        }
        core.remove_abandoned_files();
        core.settle_changes(&mut notices)?;
        core.notices.get_or_init(|| notices);
        actors.into_iter().for_each(|actor| drop(tokio::spawn(actor.run())));
        mirrors.into_iter().for_each(|job| drop(tokio::spawn(Arc::clone(&core).keep_mirror(job))));
        tokio::spawn(retention::run(Arc::clone(&core)));
        Ok(Self(core))
    }
}

/// `wanted` is `None` if the user did not say, and `Some(None)` for a scratch workspace.
fn default_session(
    stored: Option<SessionRecord>,
    wanted: Option<Option<PathBuf>>,
    confinement: &Confinement,
    journal: &Journal,
) -> Result<SessionRecord, Error> {
    let attachment = wanted
        .iter()
        .flatten()
        .next()
        .map(|workspace| Attachment::discover(&confinement.host, Some(workspace), None));
    match stored {
        Some(stored) if wanted.is_none() => Ok(stored),
        Some(stored) if wanted.as_ref() == Some(&stored.attached) => {
            let record = SessionRecord { attachment, ..stored };
            // On a full disk this fails, and the server must still start and answer for its jobs.
            let _ = journal.save_session(&record);
            Ok(record)
        }
        // Exports, named shells and opened hosts belong to the directory that they were made for.
        _ => {
            let record = SessionRecord {
                attachment,
                ..SessionRecord::new(
                    DEFAULT_SESSION.into(),
                    DEFAULT_TENANT.into(),
                    wanted.flatten(),
                )
            };
            journal.remove_session(DEFAULT_SESSION, Some(&record)).map(|()| record)
        }
    }
}
