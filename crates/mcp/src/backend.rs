//! What this crate needs from whoever carries the actions out.

use http::request::Parts;
use runward_protocol::{
    Action, ActionDef, Answer, Approval, Error, ErrorKind, JobEntry, Observation, ObserveJobs,
    ObservedJob, OutputMode, Result, ShellOutput, WindowsShell,
};

/// Where actions are carried out: the engine, or a server at the other end of a client.
///
/// `http` is the request that carried the call over Streamable HTTP, and `None` over stdio.
pub trait Backend: Clone + Send + Sync + 'static {
    /// Dropping the future must leave the job alone: that is how a request is cancelled.
    fn act(
        &self,
        http: Option<&Parts>,
        action: Action,
    ) -> impl Future<Output = Result<Observation>> + Send;

    /// Whether results carry `structuredContent`.
    fn is_structured(&self, http: Option<&Parts>) -> bool;

    /// Whether it has yet to choose a workspace, and has none in view.
    fn wants_roots(&self) -> bool {
        false
    }

    /// Comes before every other call, and may come again.
    fn meet(&self, _client: Introduction) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// The actions that can work in this connection's session.
    fn actions(
        &self,
        http: Option<&Parts>,
    ) -> impl Future<Output = Result<Vec<&'static ActionDef>>> + Send;

    fn describe(&self, http: Option<&Parts>) -> impl Future<Output = Result<Connection>> + Send;

    /// Fails unless the connection speaks for the owner, and the approval belongs to its session.
    fn approval(
        &self,
        http: Option<&Parts>,
        id: &str,
    ) -> impl Future<Output = Result<Approval>> + Send;

    /// The approval once it is answered, or after a while as it is. Like the next, this is called only for an approval
    /// that [`Self::approval`] has just given.
    fn await_answer(
        &self,
        http: Option<&Parts>,
        id: &str,
    ) -> impl Future<Output = Result<Approval>> + Send;

    fn answer(
        &self,
        http: Option<&Parts>,
        id: &str,
        answer: Answer,
    ) -> impl Future<Output = Result<Approval>> + Send;
}

/// What an MCP client has said of itself.
pub struct Introduction {
    pub name: Option<String>,
    /// The URIs of the directories that its user has open.
    pub roots: Vec<String>,
}

/// What a client is told of the session that its calls go to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    /// The default for `list_jobs`.
    pub session_id: String,
    /// Added to the model's instructions, such as where the workspace is.
    pub remark: String,
    pub shell: Option<WindowsShell>,
    /// As in `SessionInfo`.
    pub old_bash: Option<String>,
}

/// Refuses an approval that is not the session's.
pub fn own_approval(approval: Approval, session_id: &str) -> Result<Approval> {
    if approval.session_id == session_id {
        return Ok(approval);
    }
    let message = "the approval belongs to another session";
    Err(Error::new(ErrorKind::Forbidden, message, "The owner can answer with `runward approve`."))
}

/// The backend as one request sees it.
pub(crate) struct Link<'a, B> {
    pub backend: &'a B,
    pub http: Option<&'a Parts>,
}

impl<B: Backend> Link<'_, B> {
    pub fn is_structured(&self) -> bool {
        self.backend.is_structured(self.http)
    }

    pub async fn act(&self, action: Action) -> Result<Observation> {
        match self.backend.act(self.http, action).await? {
            Observation::Error(error) => Err(error),
            observation => Ok(observation),
        }
    }

    /// The approval, if it is worth asking, this connection may answer it, and nobody has yet.
    pub async fn waiting(&self, id: &str) -> Option<Approval> {
        self.backend
            .approval(self.http, id)
            .await
            .ok()
            .filter(|found| found.answer.is_none() && found.is_worth_a_prompt())
    }

    /// The answer that the owner has given, in whatever way.
    pub async fn answer_so_far(&self, id: &str) -> Option<Answer> {
        self.backend.approval(self.http, id).await.ok()?.answer
    }

    /// The id may be the client's own invention, so the right to answer is checked afresh.
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<Approval> {
        self.backend.approval(self.http, id).await?;
        self.backend.answer(self.http, id, answer).await
    }

    /// Sends a request that lists one job, and returns that job's entry.
    pub async fn observe(&self, request: ObserveJobs) -> Result<ShellOutput> {
        let entry = match self.act(Action::ObserveJobs(request)).await? {
            Observation::JobsObserved(mut observed) => observed.jobs.pop(),
            _ => None,
        };
        match entry {
            Some(JobEntry::ShellOutput(job)) => Ok(*job),
            Some(JobEntry::Error(error)) => Err(error),
            None => Err(Error::new(
                ErrorKind::NotFound,
                "the server did not report on the job",
                "Look for it with list_jobs.",
            )),
        }
    }
}

/// A request for one job's present state, without waiting.
pub(crate) fn current_state(
    job_id: &str,
    token: Option<String>,
    max_output_bytes: u64,
) -> ObserveJobs {
    ObserveJobs {
        jobs: vec![ObservedJob { job_id: job_id.to_owned(), observation_token: token }],
        wait_secs: Some(0.0),
        output: Some(OutputMode::Clean),
        max_output_bytes: Some(max_output_bytes),
        ..ObserveJobs::default()
    }
}
