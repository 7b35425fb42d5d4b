//! Making, inspecting and destroying sessions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use runward_protocol::{
    CreateSession, EnvChanges, Error, ErrorKind, ExecutionState, Result, SessionEnv, SessionInfo,
    SessionList, random_id,
};
use runward_proxy::HostRule;
use runward_sandbox::Attachment;

use crate::remote::Operation;
use crate::secrets::refuse_in_env;
use crate::session::{Command, Session, SessionRecord, check_env_size, not_found};
use crate::state_dir::{create_private_dir, storage_error};
use crate::usage::InUse;
use crate::workspace::attachable;
use crate::{Caller, Core, DEFAULT_TENANT, Engine, blocking, lock};

const SCRATCH_IDLE_SECS: u32 = 3600;
const DESTROY_PATIENCE: Duration = Duration::from_secs(60);

/// Keeps a session, and the server, from counting as idle.
pub struct SessionHold {
    core: Arc<Core>,
    pub(crate) session: Arc<Session>,
    _in_use: [InUse; 2],
}

impl SessionHold {
    /// Resolves when the session or the engine goes.
    pub async fn ended(&self) {
        tokio::select! {
            () = self.session.ended() => {}
            () = self.core.shutdown_begun() => {}
        }
    }
}

impl Engine {
    pub async fn create_session(
        &self,
        caller: &Caller,
        request: CreateSession,
    ) -> Result<SessionInfo> {
        let core = &self.0;
        core.usage.touch();
        if let Some(runner) = request.runner.clone() {
            return core.create_remote(caller, request, &runner).await;
        }
        if request.pool.is_some() {
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                "this server has no pools",
                "Leave out `pool`.",
            ));
        }
        let record = core.describe_session(caller, request, |dir| {
            attachable(dir, core.state.root(), &core.config_path)
        })?;
        core.establish(record, caller.rights.max_sessions).await
    }

    pub fn sessions(&self, caller: &Caller) -> SessionList {
        let loads = self.0.loads();
        let all: Vec<_> = lock(&self.0.sessions).values().cloned().collect();
        let visible = all.iter().filter(|session| caller.may_see(&session.tenant, &session.id));
        let mut sessions: Vec<_> =
            visible.map(|session| self.0.info_with(session, &loads)).collect();
        sessions.sort_by(|a, b| {
            (a.created_at_ms, &a.session_id).cmp(&(b.created_at_ms, &b.session_id))
        });
        SessionList { sessions }
    }

    pub fn session(&self, caller: &Caller, id: &str) -> Result<SessionInfo> {
        self.0.find_session(caller, id).map(|session| self.0.info(&session))
    }

    /// Ends all of the session's processes and removes its files. Session `default` is then made anew.
    pub async fn destroy_session(&self, caller: &Caller, id: &str) -> Result<SessionInfo> {
        let session = self.0.find_session(caller, id)?;
        let _in_use = self.0.usage.enter();
        if let Some(place) = &session.remote {
            // A refusal must leave the session as it was.
            self.0.link_for_destroying(place).await?;
        }
        match tokio::time::timeout(DESTROY_PATIENCE, session.ask(Command::Destroy)).await {
            Ok(answer) => answer.ok_or_else(|| not_found(id))?.map(|()| self.0.info(&session)),
            Err(_) => Err(Error::new(
                ErrorKind::StorageUnavailable,
                "the session is still being destroyed: a process or a file of it is slow to go",
                "Send the request again to keep waiting.",
            )),
        }
    }

    pub async fn session_env(&self, caller: &Caller, id: &str) -> Result<SessionEnv> {
        if let Some(runner) = self.0.runner_of(caller, id)? {
            return runner
                .ask(caller, Operation::Env { session_id: id.into(), changes: None })
                .await;
        }
        let hold = self.hold_session(caller, id)?;
        let env = lock(&hold.session.record).env(&self.0.base_env, &hold.session.profile());
        Ok(SessionEnv { env })
    }

    pub async fn merge_env(
        &self,
        caller: &Caller,
        id: &str,
        changes: EnvChanges,
    ) -> Result<SessionEnv> {
        if let Some(runner) = self.0.runner_of(caller, id)? {
            return runner
                .ask(caller, Operation::Env { session_id: id.into(), changes: Some(changes) })
                .await;
        }
        let hold = self.hold_session(caller, id)?;
        if hold.session.native {
            caller.require_native()?;
        }
        refuse_in_env(&hold.session.secrets(), &changes)?;
        hold.session
            .ask(|reply| Command::MergeEnv(changes, reply))
            .await
            .ok_or_else(|| not_found(id))??;
        self.session_env(caller, id).await
    }

    pub fn hold_session(&self, caller: &Caller, id: &str) -> Result<SessionHold> {
        let session = self.0.find_session(caller, id)?;
        let _in_use = [self.0.usage.enter(), session.usage.enter()];
        Ok(SessionHold { core: Arc::clone(&self.0), session, _in_use })
    }
}

#[derive(Clone, Default)]
struct Load {
    running: usize,
    queued: usize,
    ports: Vec<u16>,
}

/// By session.
type Loads = HashMap<String, Load>;

impl Core {
    pub(crate) async fn establish(
        self: &Arc<Self>,
        mut record: SessionRecord,
        max_sessions: u32,
    ) -> Result<SessionInfo> {
        let adopted = self.adopt(&lock(&self.sessions), &record)?;
        if let Some(session) = adopted {
            return Ok(self.info(&session));
        }
        if record.attached.is_some() || record.path.is_some() {
            let (core, workspace, path) =
                (Arc::clone(self), record.attached.clone(), record.path.clone());
            let discover = move || {
                Attachment::discover(&core.confinement.host, workspace.as_deref(), path.as_deref())
            };
            record.attachment = Some(blocking(discover).await);
        }
        let session = self.insert_session(record, max_sessions)?;
        self.journal.sync().await.map(|()| self.info(&session))
    }

    pub(crate) fn describe_session(
        &self,
        caller: &Caller,
        request: CreateSession,
        attach: impl FnOnce(&Path) -> Result<PathBuf>,
    ) -> Result<SessionRecord> {
        if caller.only_session().is_some() {
            caller.require_owner("make a session from inside another")?;
        }
        for (field, value) in [
            ("workspace", &request.workspace),
            ("tenant", &request.tenant),
            ("path", &request.path),
        ] {
            value.as_ref().map_or(Ok(()), |_| caller.require_owner(&format!("give `{field}`")))?;
        }
        let attached = request.workspace.map(|dir| attach(Path::new(&dir))).transpose()?;
        let tenant = request.tenant.as_deref().or(caller.only_tenant()).unwrap_or(DEFAULT_TENANT);
        let env =
            EnvChanges(request.env.into_iter().map(|(name, value)| (name, Some(value))).collect());
        check_env_size(&env)?;
        refuse_in_env(self.secrets.of(tenant), &env)?;
        if request.native == Some(true) {
            caller.require_native()?;
        }
        let expires = attached.is_none() || request.ends_with_client;
        Ok(SessionRecord {
            name: request.name,
            native: request.native.unwrap_or(caller.rights.native),
            idle_secs: request.idle_secs.or(expires.then_some(SCRATCH_IDLE_SECS)),
            ends_with_client: request.ends_with_client,
            path: request.path,
            env,
            ..SessionRecord::new(random_id("ses_", 12), tenant.to_owned(), attached)
        })
    }

    /// The session that already has the name that `wanted` asks for.
    fn adopt(
        &self,
        sessions: &HashMap<String, Arc<Session>>,
        wanted: &SessionRecord,
    ) -> Result<Option<Arc<Session>>> {
        let is_namesake = |session: &&Arc<Session>| {
            session.tenant == wanted.tenant && session.name == wanted.name
        };
        let Some(session) = wanted.name.as_ref().and_then(|_| sessions.values().find(is_namesake))
        else {
            return Ok(None);
        };
        session.usage.touch();
        let existing = lock(&session.record);
        if (&existing.attached, existing.native) != (&wanted.attached, wanted.native) {
            return Err(Error::invalid(
                "name",
                "belongs to a session with another `workspace` or `native`",
            ));
        }
        if existing.attachment.is_some() && (wanted.attached.is_some() || wanted.path.is_some()) {
            session.tell(Command::Reattach(wanted.path.clone()));
        }
        Ok(Some(Arc::clone(session)))
    }

    /// The lock on the sessions is held throughout, so two requests for one name get one session.
    pub(crate) fn insert_session(
        self: &Arc<Self>,
        record: SessionRecord,
        max_sessions: u32,
    ) -> Result<Arc<Session>> {
        let mut sessions = lock(&self.sessions);
        if let Some(session) = self.adopt(&sessions, &record)? {
            return Ok(session);
        }
        check_session_limit(&sessions, &record.tenant, max_sessions)?;
        self.state.require_room()?;
        if record.attached.is_none() && record.remote.is_none() {
            create_private_dir(&self.state.scratch_workspace(&record.id)).map_err(storage_error)?;
        }
        self.journal.save_session(&record)?;
        let (session, actor) = Session::new(self, record, None, Vec::new());
        sessions.insert(session.id.clone(), Arc::clone(&session));
        tokio::spawn(actor.run());
        tracing::info!(session = session.id, tenant = session.tenant, "session made");
        Ok(session)
    }

    fn loads(&self) -> Loads {
        let mut loads = Loads::new();
        for job in lock(&self.live).values() {
            let (load, status) =
                (loads.entry(job.session_id.clone()).or_default(), job.status.borrow());
            load.running += usize::from(status.state() == ExecutionState::Running);
            load.queued += usize::from(status.state() == ExecutionState::Queued);
            load.ports.extend(status.background.iter().flat_map(|process| &process.ports));
        }
        loads
    }

    pub(crate) fn info(&self, session: &Session) -> SessionInfo {
        self.info_with(session, &self.loads())
    }

    fn info_with(&self, session: &Session, loads: &Loads) -> SessionInfo {
        let Load { running: running_jobs, queued: queued_jobs, ports } =
            loads.get(&session.id).cloned().unwrap_or_default();
        let shell = match &session.remote {
            Some(place) => self.runner(&place.runner).ok().and_then(|runner| runner.shell()),
            None => self.shells.announced,
        };
        let record = lock(&session.record);
        let is_open = |blocked: &HostRule| {
            lock(&self.allowed_hosts)
                .iter()
                .chain(&record.allowed_hosts)
                .any(|rule| rule.opens(blocked))
        };
        SessionInfo {
            session_id: record.id.clone(),
            tenant: record.tenant.clone(),
            name: record.name.clone(),
            runner: record.remote.as_ref().map(|place| place.runner.clone()),
            pool: record.remote.as_ref().and_then(|place| place.pool.clone()),
            workspace: session.workspace.to_string_lossy().into_owned(),
            workspace_kind: record.workspace_kind(),
            shell,
            native: session.native,
            idle_secs: record.idle_secs,
            created_at_ms: record.created_ms,
            running_jobs,
            queued_jobs,
            allowed_hosts: record.allowed_hosts.iter().map(HostRule::to_string).collect(),
            blocked_hosts: lock(&session.blocked_hosts)
                .iter()
                .filter(|blocked| !is_open(blocked))
                .map(HostRule::to_string)
                .collect(),
            ports,
            published: record.published.clone(),
            granted: record
                .ssh_agent
                .iter()
                .map(|_| "ssh-agent".to_owned())
                .chain(lock(&session.credentials).iter().map(|lent| lent.host.clone()))
                .collect(),
        }
    }
}

pub(crate) fn check_session_limit(
    sessions: &HashMap<String, Arc<Session>>,
    tenant: &str,
    limit: u32,
) -> Result<()> {
    if sessions.values().filter(|session| session.tenant == tenant).count() >= limit as usize {
        let message = format!("the tenant is at its limit of {limit} sessions (`max_sessions`)");
        return Err(Error::new(ErrorKind::LimitExceeded, message, "Destroy a session first."));
    }
    Ok(())
}
