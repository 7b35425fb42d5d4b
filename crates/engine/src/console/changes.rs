//! A session's changes, and undoing them, also after the session has ended.

use runward_config::OWNER_TENANT;
use runward_machine::Query;
use runward_protocol::{
    Action, CreateSession, Error, ErrorKind, ListChanges, Observation, PeekChanges, Result,
    SessionInfo, Span, Undo, WorkspaceKind,
};

use crate::caller::Caller;
use crate::directory::{Engine, SessionHold};
use crate::oversight::typed;

/// How long a session that was made only to reach a workspace stays.
const STAND_IN_IDLE_SECS: u32 = 300;
const STAND_IN_CLIENT: &str = "console";

impl Engine {
    /// `list_changes`, without a record of it. `since` covers the workspace's other sessions too, as an undo here does.
    pub async fn peek_changes(
        &self,
        caller: &Caller,
        session_id: &str,
        request: PeekChanges,
    ) -> Result<Observation> {
        let hold = self.reach_workspace(caller, session_id).await?;
        let (preview, request) = (request.include_shared, request.listing());
        let request = ListChanges { all_sessions: request.span()? != Span::Unnamed, ..request };
        let (of, through) = (session_id.into(), hold.session.record.id.clone());
        typed(hold.session.backend.query(Query::Changes { of, through, request, preview }).await?)
    }

    pub async fn undo_as_owner(
        &self,
        caller: &Caller,
        session_id: &str,
        request: Undo,
    ) -> Result<Observation> {
        let hold = self.reach_workspace(caller, session_id).await?;
        let action = Action::Undo(Undo { all_sessions: true, ..request });
        self.act(caller, &hold.session.record.id, action).await
    }

    /// The session itself, or once it has ended the owner's stand-in in its workspace, which is made if there is none.
    async fn reach_workspace(&self, caller: &Caller, id: &str) -> Result<SessionHold> {
        caller.require_owner("use the console")?;
        let absent = match self.hold_session(caller, id) {
            Ok(hold) => return Ok(hold),
            Err(absent) => absent,
        };
        let ended = self.context.journal.ended_session(id).await?.ok_or(absent)?;
        let workspace = ended.workspace.ok_or_else(|| {
            let message = "the session has ended, and its scratch workspace has gone with it";
            Error::new(ErrorKind::CapabilityUnavailable, message, "Take a snapshot to keep one.")
        })?;
        if !ended.track_changes {
            let (message, suggestion) =
                ("this session did not track changes", "Make sessions with `track_changes`.");
            return Err(Error::new(ErrorKind::CapabilityUnavailable, message, suggestion));
        }
        let is_there = |other: &SessionInfo| {
            other.tenant == OWNER_TENANT
                && other.client.as_deref() == Some(STAND_IN_CLIENT)
                && other.track_changes
                && other.workspace_kind == WorkspaceKind::Attached
                && (&other.workspace, &other.runner) == (&workspace, &ended.runner)
        };
        let stand_in = match self.sessions(caller).sessions.into_iter().find(is_there) {
            Some(other) => other,
            None => {
                let request = CreateSession {
                    // So that two requests at once get one session. One on a runner can have no name.
                    name: ended.runner.is_none().then(|| format!("console for {workspace}")),
                    workspace: Some(workspace),
                    runner: ended.runner,
                    tenant: Some(OWNER_TENANT.into()),
                    client: Some(STAND_IN_CLIENT.into()),
                    track_changes: Some(true),
                    idle_secs: Some(STAND_IN_IDLE_SECS),
                    ..CreateSession::default()
                };
                self.create_session(caller, request).await?
            }
        };
        self.hold_session(caller, &stand_in.session_id)
    }
}
