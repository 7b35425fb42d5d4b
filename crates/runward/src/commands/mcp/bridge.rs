//! Carries an MCP client's actions to the server, in the client's own session and without the owner's rights.

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use runward_client::{Client, ClientError};
use runward_mcp::{Backend, Connection, Introduction};
use runward_os::real_path;
use runward_protocol::{
    Action, ActionDef, Answer, Approval, Error, ErrorKind, ExecutionState, Observation,
    SessionInfo, random_id,
};
use tokio::sync::{Mutex, OnceCell, watch};
use url::Url;

use crate::agents::{Agent, Seat, client_name};
use crate::commands::approvals;
use crate::connect::{Cause, Failure, Link, Resend};
use crate::dirs::Dirs;
use crate::platform::parent_process;
use crate::terminal::notice;
use crate::workspace::Workspace;

const REHOLD_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Bridge(Arc<Shared>);

struct Shared {
    link: Link,
    dirs: Dirs,
    /// The workspace of the directory that we were started in. The client's roots replace only a scratch one.
    first_choice: Workspace,
    agent: Option<Agent>,
    is_structured: bool,
    /// These two are known once the client has said who it is.
    seat: OnceCell<Seat>,
    session: watch::Sender<Option<SessionInfo>>,
    /// Calls that find the session gone at the same moment make one new session between them.
    renewing: Mutex<()>,
}

impl Bridge {
    pub fn new(
        link: Link,
        dirs: Dirs,
        first_choice: Workspace,
        agent: Option<Agent>,
        is_structured: bool,
    ) -> Self {
        let (seat, session, renewing) = Default::default();
        Self(Arc::new(Shared {
            link,
            dirs,
            first_choice,
            agent,
            is_structured,
            seat,
            session,
            renewing,
        }))
    }

    async fn take_seat(&self, Introduction { name, roots }: Introduction) -> anyhow::Result<Seat> {
        let Shared { dirs, first_choice, agent, .. } = &*self.0;
        let directories = roots
            .iter()
            .filter_map(|uri| real_path(Url::parse(uri).ok()?.to_file_path().ok()?).ok());
        let mut offered =
            directories.filter(|it| it.is_dir()).filter_map(|it| Workspace::around(&it, dirs).ok());
        let workspace = offered.find(|it| matches!(it, Workspace::Attached { .. }));
        let client = agent.map_or_else(|| client_name(name.as_deref()), |it| it.client().into());
        let process = parent_process().filter(|_| agent.is_some_and(Agent::is_routed));
        let seat =
            Seat::take(dirs, &client, workspace.unwrap_or_else(|| first_choice.clone()), process)?;
        self.open_session(&seat).await?;
        Ok(seat)
    }

    async fn open_session(&self, seat: &Seat) -> Result<(), Failure> {
        let session = self.0.link.create_session(&seat.session_request()).await?;
        if let Some(remark) = seat.workspace().notice(&session.workspace) {
            notice(remark);
        }
        self.0.session.send_replace(Some(session));
        Ok(())
    }

    /// Keeps the session alive for as long as we are. Only an action ever starts a server.
    pub async fn hold_session(self) {
        let mut sessions = self.0.session.subscribe();
        loop {
            let Ok(Some(id)) = sessions
                .wait_for(Option::is_some)
                .await
                .map(|it| Some(it.as_ref()?.session_id.clone()))
            else {
                return;
            };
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
        self.0.session.borrow().as_ref().map(|it| it.session_id.clone()).unwrap_or_default()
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
        let Shared { link, seat, renewing, .. } = &*self.0;
        let Some(seat) = seat.get() else { return Ok(false) };
        let _turn = renewing.lock().await;
        if self.session_id() != id {
            return Ok(true);
        }
        match link.session(id).await {
            Err(failure) if failure.is(ErrorKind::NotFound) => {
                let opened = self.open_session(seat).await;
                // The action that led here has not been carried out, whatever became of this call.
                opened.map(|()| true).map_err(|Failure(it)| {
                    Failure(runward_client::Failure { may_have_acted: false, ..it })
                })
            }
            _ => Ok(false),
        }
    }
}

impl Backend for Bridge {
    fn is_structured(&self, _: Option<&Parts>) -> bool {
        self.0.is_structured
    }

    fn wants_roots(&self) -> bool {
        !self.0.seat.initialized() && matches!(self.0.first_choice, Workspace::Scratch { .. })
    }

    async fn meet(&self, client: Introduction) -> Result<(), Error> {
        let seat = self.0.seat.get_or_try_init(|| self.take_seat(client)).await;
        seat.map(Seat::note_use).map_err(|error| match error.downcast::<Failure>() {
            Ok(Failure(failure)) => as_error(failure.cause),
            Err(error) => as_error(Cause::NoAnswer(format!("{error:#}"))),
        })
    }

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
        self.call(Resend::Safe, list).await.map_err(|failure| as_error(failure.0.cause))
    }

    async fn describe(&self, _: Option<&Parts>) -> Result<Connection, Error> {
        let session = self.0.session.borrow();
        let (session, seat) = session
            .as_ref()
            .zip(self.0.seat.get())
            .ok_or_else(|| Error::internal("the client is unknown"))?;
        let remark = match seat.workspace().notice(&session.workspace) {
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

    /// Approvals are read and answered with the owner's rights, since it is the user who answers an elicitation.
    async fn approval(&self, _: Option<&Parts>, id: &str) -> Result<Approval, Error> {
        let found = approvals::find(&self.0.link, id).await;
        runward_mcp::own_approval(
            found.map_err(|failure| as_error(failure.0.cause))?,
            &self.session_id(),
        )
    }

    async fn await_answer(&self, _: Option<&Parts>, id: &str) -> Result<Approval, Error> {
        let wait = |client: Client| async move { client.await_answer(id).await };
        self.0.link.call(Resend::Safe, wait).await.map_err(|failure| as_error(failure.0.cause))
    }

    async fn answer(&self, _: Option<&Parts>, id: &str, answer: Answer) -> Result<Approval, Error> {
        approvals::answer(&self.0.link, id, answer)
            .await
            .map_err(|failure| as_error(failure.0.cause))
    }
}

/// Tells the model what went wrong, and truthfully whether the action was carried out.
fn explain(Failure(failure): Failure, action: &ActionDef) -> Error {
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
