//! Carries an MCP client's actions to the server, in a session of its own and without the owner's rights.

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use runward_client::{Client, ClientError};
use runward_mcp::{Backend, Connection};
use runward_protocol::{
    Action, ActionDef, Answer, Approval, CreateSession, Error, ErrorKind, ExecutionState,
    Observation, SessionInfo, random_id,
};
use tokio::sync::{Mutex, watch};

use crate::commands::approvals;
use crate::connect::{Cause, Failure, Link, Resend};
use crate::terminal::notice;
use crate::workspace::Workspace;

const SESSION_IDLE_SECS: u32 = 3600;
const REHOLD_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Bridge(Arc<Shared>);

struct Shared {
    link: Link,
    workspace: Workspace,
    session: watch::Sender<SessionInfo>,
    /// Calls that find the session gone at the same moment make one new session between them.
    renewing: Mutex<()>,
}

impl Bridge {
    pub async fn open(link: Link, workspace: Workspace) -> Result<Self, Failure> {
        let session = watch::Sender::new(create_session(&link, &workspace).await?);
        Ok(Self(Arc::new(Shared { link, workspace, session, renewing: Mutex::new(()) })))
    }

    /// Keeps the session alive for as long as we are. Only an action ever starts a server.
    pub async fn hold_session(self) {
        let mut sessions = self.0.session.subscribe();
        loop {
            let id = sessions.borrow_and_update().session_id.clone();
            let hold = async {
                loop {
                    if let Some(client) = self.0.link.running().await
                        && let Err(ClientError::Refused(error)) =
                            client.narrowed_to(&id).hold(&id).await
                        && error.kind == ErrorKind::NotFound
                    {
                        // The next action makes a new session.
                        std::future::pending::<()>().await;
                    }
                    tokio::time::sleep(REHOLD_PAUSE).await;
                }
            };
            tokio::select! {
                () = hold => {}
                _ = sessions.changed() => {}
            }
        }
    }

    fn session_id(&self) -> String {
        self.0.session.borrow().session_id.clone()
    }

    /// Makes a call with a narrowed client, and once more in a new session if ours has gone.
    async fn call<T, Call>(
        &self,
        resend: Resend,
        call: impl Fn(Client, String) -> Call + Sync,
    ) -> Result<T, Failure>
    where
        Call: Future<Output = runward_client::Result<T>>,
    {
        let call = &call;
        let attempt = |id: String| {
            self.0.link.call(resend, move |client| call(client.narrowed_to(&id), id.clone()))
        };
        let id = self.session_id();
        let failure = match attempt(id.clone()).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        // Keys belong to their session: in a new one, a job that did arrive would run again.
        if failure.is(ErrorKind::NotFound) && !failure.may_have_acted && self.renew(&id).await? {
            return attempt(self.session_id()).await;
        }
        Err(failure)
    }

    /// Whether session `id` had gone, in which case there is now another.
    async fn renew(&self, id: &str) -> Result<bool, Failure> {
        let Shared { link, workspace, session, renewing } = &*self.0;
        let _turn = renewing.lock().await;
        if self.session_id() != id {
            return Ok(true);
        }
        match link.call(Resend::Safe, |client| async move { client.session(id).await }).await {
            Err(failure) if failure.is(ErrorKind::NotFound) => {
                let created = create_session(link, workspace).await;
                // The action that led here has not been carried out, whatever became of this call.
                let created =
                    created.map_err(|failure| Failure { may_have_acted: false, ..failure })?;
                session.send_replace(created);
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}

async fn create_session(link: &Link, workspace: &Workspace) -> Result<SessionInfo, Failure> {
    let request = &CreateSession {
        // A name that nobody else has, so that a resend finds the same session.
        name: Some(random_id("mcp-", 16)),
        ends_with_client: true,
        idle_secs: Some(SESSION_IDLE_SECS),
        ..workspace.session_request()
    };
    let create = |client: Client| async move { client.create_session(request).await };
    let session = link.call(Resend::Safe, create).await?;
    if let Some(remark) = workspace.notice(&session.workspace) {
        notice(remark);
    }
    Ok(session)
}

impl Backend for Bridge {
    async fn act(&self, _: Option<&Parts>, mut action: Action) -> Result<Observation, Error> {
        let own_key = match action.idempotency_key() {
            Some(key @ None) => {
                *key = Some(random_id("mcp-", 26));
                true
            }
            _ => false,
        };
        let action = &action;
        let act = |client: Client, id: String| async move { client.act(&id, action).await };
        let mut observation = match self.call(Resend::of(action), act).await {
            Ok(observation) => observation,
            Err(failure) => return Err(explain(failure, action.def())),
        };
        // The model sent this once, and would take `replayed` to mean an old result.
        match &mut observation {
            Observation::ShellOutput(output) if own_key => output.replayed = false,
            Observation::FileWritten(written) if own_key => written.replayed = false,
            Observation::EditApplied(applied) if own_key => applied.replayed = false,
            _ => {}
        }
        Ok(observation)
    }

    async fn actions(&self, _: Option<&Parts>) -> Result<Vec<&'static ActionDef>, Error> {
        let list = |client: Client, id: String| async move { client.actions(&id).await };
        self.call(Resend::Safe, list).await.map_err(|failure| as_error(failure.cause))
    }

    async fn describe(&self, _: Option<&Parts>) -> Result<Connection, Error> {
        let session = self.0.session.borrow();
        let remark = match self.0.workspace.notice(&session.workspace) {
            Some(notice) => format!("{notice}."),
            None => format!("The workspace is {}.", session.workspace),
        };
        Ok(Connection {
            session_id: session.session_id.clone(),
            remark,
            shell: session.shell,
            old_bash: session.old_bash.clone(),
        })
    }

    /// Only here and in `answer` are the owner's rights used: it is the user who answers an elicitation.
    async fn approval(&self, _: Option<&Parts>, id: &str) -> Result<Approval, Error> {
        let found = approvals::find(&self.0.link, id).await;
        runward_mcp::own_approval(
            found.map_err(|failure| as_error(failure.cause))?,
            &self.session_id(),
        )
    }

    async fn answer(&self, _: Option<&Parts>, id: &str, answer: Answer) -> Result<Approval, Error> {
        approvals::answer(&self.0.link, id, answer).await.map_err(|failure| as_error(failure.cause))
    }
}

/// Tells the model what went wrong, and truthfully whether the action was carried out.
fn explain(failure: Failure, action: &ActionDef) -> Error {
    let mut error = as_error(failure.cause);
    if !failure.may_have_acted || action.read_only {
        return action.refusal(error);
    }
    if action.is_job {
        error.execution_state = Some(ExecutionState::OutcomeUnknown);
        error.retry_safe = Some(false);
        error.message += ". The job may have run.";
        error.suggestion = "Look for it with list_jobs before you run it again.".into();
    } else {
        error.message += ". The action may have been carried out.";
        let what = if action.takes_key() {
            "the files with read_file"
        } else {
            "the job with observe_jobs"
        };
        error.suggestion = format!("Look at {what} before you send it again.");
    }
    error
}

fn as_error(cause: Cause) -> Error {
    match cause {
        Cause::Refused(error) => *error,
        Cause::NoAnswer(problem) => Error::new(
            ErrorKind::StorageUnavailable,
            problem,
            "Ask the user to check the runward server with `runward status`.",
        ),
    }
}
