//! Makes, lists, changes and destroys sessions.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use runward_config::DEFAULT_TENANT;
use runward_journal::{SessionId, SessionRecord};
use runward_machine::offload::detached;
use runward_machine::{Control, ControlReply};
use runward_protocol::person::brief;
use runward_protocol::{
    ACTIONS, ActionDef, CreateSession, EnvChanges, Error, ErrorKind, ExecutionState, Result,
    SessionInfo, SessionList,
};
use runward_proxy::HostRule;

use crate::caller::Caller;
use crate::decisions::Decision;
use crate::directory::{Engine, Session};

const SCRATCH_IDLE_SECS: u32 = 3600;
const DESTROY_TIMEOUT: Duration = Duration::from_secs(60);

impl Engine {
    pub async fn create_session(
        &self,
        caller: &Caller,
        request: CreateSession,
    ) -> Result<SessionInfo> {
        if request.pool.is_some() {
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                "this server has no pools",
                "Leave out `pool`.",
            ));
        } else if let Some(name) = &request.runner {
            self.check_runner(caller, name)?;
            if request.name.is_some() {
                return Err(Error::invalid("name", "cannot be given to a session on a runner"));
            }
        }
        self.create(caller, request).await
    }

    pub(crate) fn check_runner(&self, caller: &Caller, name: &str) -> Result<()> {
        if self
            .runners
            .list()
            .iter()
            .any(|(runner, access)| runner.name == name && caller.may_use(access))
        {
            return Ok(());
        }
        let message = format!("there is no runner `{}`", brief(name));
        Err(Error::new(ErrorKind::NotFound, message, "See list_runners."))
    }

    /// Refuses what no runner could grant, before a pool spends one on the request.
    pub fn check_pool_request(&self, caller: &Caller, request: &CreateSession) -> Result<()> {
        let others = [
            ("runner", &request.runner),
            ("workspace", &request.workspace),
            ("name", &request.name),
        ];
        if let Some((field, _)) = others.iter().find(|(_, value)| value.is_some()) {
            return Err(Error::invalid(field, "cannot be given with `pool`"));
        }
        self.take_place(caller, &self.new_record(caller, request.clone())?).map(drop)
    }

    /// `runner` is one that the pool has started for this session alone.
    pub async fn create_pool_session(
        &self,
        caller: &Caller,
        request: CreateSession,
        runner: &str,
    ) -> Result<SessionInfo> {
        self.create(caller, CreateSession { runner: Some(runner.into()), ..request }).await
    }

    pub fn sessions(&self, caller: &Caller) -> SessionList {
        let visible = self
            .all_sessions()
            .into_iter()
            .filter(|it| caller.may_see(&it.record.tenant, &it.record.id));
        let mut sessions: Vec<_> =
            visible.flat_map(|session| session.backend.describe(&session.record.id)).collect();
        sessions.sort_by(|a, b| {
            (a.created_at_ms, &a.session_id).cmp(&(b.created_at_ms, &b.session_id))
        });
        self.count_jobs(&mut sessions);
        SessionList { sessions }
    }

    pub fn session(&self, caller: &Caller, id: &str) -> Result<SessionInfo> {
        self.info(&*self.find_session(caller, id)?)
    }

    /// The actions that can work in a session.
    pub fn actions(&self, caller: &Caller, id: &str) -> Result<Vec<&'static ActionDef>> {
        let session = self.find_session(caller, id)?;
        let info = session.backend.describe(&session.record.id)?;
        let native = caller.rights.native && info.native;
        Ok(ACTIONS
            .iter()
            .filter(|action| (native || !action.needs_native) && session.backend.offers(action))
            .filter(|action| action.name != "list_runners" || !self.list_runners(caller).is_empty())
            .filter(|action| info.track_changes || !action.needs_tracking())
            .collect())
    }

    /// Ends all of the session's processes and removes its files. Session `default` is then made anew.
    pub async fn destroy_session(&self, caller: &Caller, id: &str) -> Result<SessionInfo> {
        let (hold, engine) = (self.hold_session(caller, id)?, self.clone());
        let before = hold.session.backend.describe(&hold.session.record.id)?;
        let destroyed = detached(async move { engine.destroy(&hold.session).await });
        tokio::time::timeout(DESTROY_TIMEOUT, destroyed).await.unwrap_or_else(|_| {
            let message =
                "the session is still being destroyed: a process or a file of it is slow to go";
            Err(Error::new(
                ErrorKind::SupervisorUnavailable,
                message,
                "Send the request again to keep waiting.",
            ))
        })?;
        Ok(self.session(caller, id).unwrap_or(before))
    }

    /// Reads or changes a session's settings.
    pub async fn control(
        &self,
        caller: &Caller,
        id: &str,
        control: Control,
    ) -> Result<ControlReply> {
        match &control {
            Control::Env(_) | Control::CheckPolicy(_) => {}
            Control::Allow(_) => caller.require_owner("open a host or a path")?,
            Control::Publish(_) => caller.require_owner("publish a port")?,
            Control::Grant(_) | Control::Reattach(_) => caller.require_owner("grant access")?,
            Control::Answer(..) => caller.require_owner("answer approvals")?,
        }
        let hold = self.hold_session(caller, id)?;
        let Session { record, backend, .. } = &*hold.session;
        if matches!(control, Control::Env(Some(_))) && backend.describe(&record.id)?.native {
            caller.require_native()?;
        }
        let decision = Decision::of_request(&control);
        let mut reply = backend.control(&record.id, control).await?;
        if let Some(decision) = decision.or_else(|| Decision::of_reply(&reply)) {
            self.record_decision(caller, id, decision).await;
        }
        if let ControlReply::Session(info) = &mut reply {
            self.count_jobs(std::slice::from_mut(info));
        }
        Ok(reply)
    }

    async fn create(&self, caller: &Caller, request: CreateSession) -> Result<SessionInfo> {
        let (engine, caller) = (self.clone(), caller.clone());
        detached(async move {
            let _in_use = engine.usage.enter();
            let (runner, pool) = (request.runner.clone(), request.pool.clone());
            let mut record = engine.new_record(&caller, request)?;
            if let (None, Some(directory)) = (&runner, &mut record.attached) {
                *directory = engine.machine.attachable(directory).await?;
            }
            let mut _turn = None;
            if let Some(name) = record.name.clone() {
                _turn = Some(engine.names.take((record.tenant.clone(), name)).await);
                if let Some(info) = engine.adopt(&caller, &record).await? {
                    return Ok(info);
                }
            }
            let place = engine.take_place(&caller, &record)?;
            let snapshot = record.snapshot.as_ref().map(|id| engine.context.snapshots.get(id));
            let pinned = snapshot.transpose()?.and_then(|it| it.pinned_image);
            let may_pull =
                pinned.is_some_and(|(_, name)| engine.check_may_pull(&caller, &name).is_ok());
            let record = match runner {
                Some(runner) => {
                    engine.runners.create_session(&runner, record, pool, may_pull).await?
                }
                None => engine.machine.create_session(record, may_pull).await?,
            };
            let session = engine.add_session(record, Some(place));
            engine.expire_when_idle(Arc::clone(&session));
            engine.info(&session)
        })
        .await
    }

    fn new_record(&self, caller: &Caller, request: CreateSession) -> Result<SessionRecord> {
        caller.require_whole_tenant("make a session")?;
        for (field, value) in [
            ("workspace", &request.workspace),
            ("tenant", &request.tenant),
            ("path", &request.path),
        ] {
            value.as_ref().map_or(Ok(()), |_| caller.require_owner(&format!("give `{field}`")))?;
        }
        request.image.iter().try_for_each(|image| self.check_may_pull(caller, image))?;
        let snapshot = request.snapshot.as_ref().map(|id| self.find_snapshot(caller, id));
        let snapshot = snapshot.transpose()?.map(|manifest| manifest.info);
        let usual = snapshot.as_ref().map_or(DEFAULT_TENANT, |it| &it.tenant);
        let tenant = request.tenant.as_deref().or(caller.only_tenant()).unwrap_or(usual);
        if !caller.is_owner() {
            self.context.confinement.check_limits(request.limits)?;
        }
        let env =
            EnvChanges(request.env.into_iter().map(|(name, value)| (name, Some(value))).collect());
        self.machine.check_env(tenant, &env)?;
        if request.native == Some(true) {
            caller.require_native()?;
        }
        let attached = request.workspace.as_deref().map(Path::new).map(Path::to_owned);
        let expires = attached.is_none() || request.ends_with_client;
        Ok(SessionRecord {
            name: request.name,
            client: request.client,
            native: request.native.unwrap_or(caller.rights.native),
            idle_secs: request.idle_secs.or(expires.then_some(SCRATCH_IDLE_SECS)),
            ends_with_client: request.ends_with_client,
            track_changes: request.track_changes,
            path: request.path,
            env,
            image: request.image.or_else(|| snapshot.as_ref()?.image.clone()),
            snapshot: request.snapshot,
            allowed_hosts: request
                .allow_hosts
                .iter()
                .map(|host| self.host_to_open(caller, host))
                .collect::<Result<_>>()?,
            limits: request.limits,
            labels: request.labels,
            ..SessionRecord::new(SessionId::random(), tenant.to_owned(), attached)
        })
    }

    fn host_to_open(&self, caller: &Caller, host: &str) -> Result<HostRule> {
        let wanted: HostRule =
            host.parse().map_err(|error| Error::invalid("allow_hosts", error))?;
        let mut permitted = caller.hosts.iter().chain(&self.context.config.sandbox.allow_hosts);
        if caller.is_owner() || permitted.any(|rule| rule.covers(&wanted)) {
            return Ok(wanted);
        }
        let suggestion =
            "The owner can make a token that may, with `runward token create --allow-host`.";
        Err(Error::new(
            ErrorKind::Forbidden,
            format!("this token may not open {wanted}"),
            suggestion,
        ))
    }

    /// The session that already has the name that `wanted` asks for.
    async fn adopt(&self, caller: &Caller, wanted: &SessionRecord) -> Result<Option<SessionInfo>> {
        let is_namesake = |it: &Arc<Session>| {
            (&it.record.tenant, &it.record.name) == (&wanted.tenant, &wanted.name)
        };
        let namesake = self.all_sessions().into_iter().find(is_namesake);
        let Some(hold) =
            namesake.and_then(|session| self.hold_session(caller, &session.record.id).ok())
        else {
            return Ok(None);
        };
        let Session { record, backend, .. } = &*hold.session;
        if backend.describe(&record.id).is_err_and(|error| error.kind == ErrorKind::NotFound) {
            self.forget(&hold.session);
            return Ok(None);
        } else if (&record.attached, record.native) != (&wanted.attached, wanted.native) {
            return Err(Error::invalid(
                "name",
                "belongs to a session with another `workspace` or `native`",
            ));
        } else if (&record.image, &record.snapshot) != (&wanted.image, &wanted.snapshot) {
            return Err(Error::invalid(
                "name",
                "belongs to a session with another `image` or `snapshot`",
            ));
        } else if let (Some(wanted), Ok(info)) =
            (wanted.track_changes, backend.describe(&record.id))
            && wanted != info.track_changes
        {
            return Err(Error::invalid(
                "name",
                "belongs to a session with another `track_changes`",
            ));
        } else if wanted.attached.is_some() || wanted.path.is_some() {
            backend.control(&record.id, Control::Reattach(wanted.path.clone())).await?;
        }
        self.info(&hold.session).map(Some)
    }

    fn take_place(&self, caller: &Caller, record: &SessionRecord) -> Result<Arc<()>> {
        let limit = caller.rights.max_sessions;
        self.session_quota.take(&record.tenant, |held| held >= limit as usize).ok_or_else(|| {
            let message =
                format!("the tenant is at its limit of {limit} sessions (`max_sessions`)");
            Error::new(ErrorKind::LimitExceeded, message, "Destroy a session first.")
        })
    }

    fn info(&self, session: &Session) -> Result<SessionInfo> {
        let mut info = session.backend.describe(&session.record.id)?;
        self.count_jobs(std::slice::from_mut(&mut info));
        Ok(info)
    }

    /// Fills in the sessions' counts of jobs and their ports.
    fn count_jobs(&self, sessions: &mut [SessionInfo]) {
        let mut by_id: HashMap<_, _> =
            sessions.iter_mut().map(|info| (info.session_id.clone(), info)).collect();
        for job in self.context.jobs.select(|job| by_id.contains_key(&*job.session_id)) {
            let (Some(info), status) = (by_id.get_mut(&*job.session_id), job.status.borrow())
            else {
                continue;
            };
            info.running_jobs += usize::from(status.state() == ExecutionState::Running);
            info.queued_jobs += usize::from(status.state() == ExecutionState::Queued);
            info.ports.extend(&status.ports);
            info.ports.extend(status.background.iter().flat_map(|process| &process.ports));
        }
    }
}
