//! Answers each MCP method.

use http::request::Parts;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CancelTaskParams, DiscoverResult,
    GetTaskParams, GetTaskResult, Implementation, InitializeRequestParams, InitializeResult,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, UpdateTaskParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use runward_protocol::limits::{MCP_OUTPUT_BYTES, MCP_WAIT_SECS};
use runward_protocol::{
    ACTIONS, Action, ActionDef, Error, ErrorKind, Observation, OutputMode, Until, VERSION,
    find_action,
};
use serde_json::{Map, Value};

use crate::backend::Link;
use crate::cap::Cap;
use crate::consent::{self, Channel, Question, Reply};
use crate::introduction::{Moment, introduce, roots_required};
use crate::progress::Progress;
use crate::result::tool_result;
use crate::{Backend, coerce, placeholders, tasks, tools};

const INSTRUCTIONS: &str = "Every command is a job. One that outlives wait_secs keeps running: follow it with \
    observe_jobs, and never start it again. For a program that asks questions, set pty or keep_stdin and answer with \
    send_input. Long output keeps its head and tail; read_output has the rest.";

type Context = RequestContext<RoleServer>;

pub struct Handler<B> {
    backend: B,
}

impl<B: Backend> Handler<B> {
    pub(crate) fn new(backend: B) -> Self {
        Self { backend }
    }

    fn link<'a>(&'a self, context: &'a Context) -> Link<'a, B> {
        Link { backend: &self.backend, http: http(context) }
    }

    fn refusal(&self, error: Error, context: &Context) -> CallToolResponse {
        tool_result(Observation::Error(error), Cap::default(), self.link(context).is_structured())
            .into()
    }

    /// For the methods of tasks, with which a client may begin after a restart.
    async fn known_link<'a>(&'a self, context: &'a Context) -> Result<Link<'a, B>, ErrorData> {
        introduce(&self.backend, context, Moment::Listing).await.map_err(protocol_error)?;
        Ok(self.link(context))
    }

    async fn instructions(&self, context: &Context) -> Result<String, ErrorData> {
        if !introduce(&self.backend, context, Moment::Handshake).await.map_err(protocol_error)? {
            return Ok(INSTRUCTIONS.into());
        }
        let connection = self.backend.describe(http(context)).await.map_err(protocol_error)?;
        let machine = connection.shell.map_or_else(String::new, |shell| {
            format!(
                " The machine runs Windows: run_shell uses {}, and there is no pty.",
                shell.title()
            )
        });
        Ok(format!("{INSTRUCTIONS}{machine} {}", connection.remark).trim_end().to_owned())
    }

    async fn prepare(
        &self,
        def: &ActionDef,
        mut arguments: Map<String, Value>,
        context: &Context,
    ) -> Result<(Action, Cap), Error> {
        if let Some(error) = coerce::fields(&mut arguments, tools::schema(def)) {
            return Err(def.refusal(error));
        }
        placeholders::remove(&mut arguments, tools::schema(def));
        // A program sets its own timeout. A model cannot, and would lose the job's id with the call.
        if let Some(wait) = arguments.get_mut("wait_secs")
            && wait.as_f64() > Some(MCP_WAIT_SECS)
            && !self.link(context).is_structured()
        {
            *wait = MCP_WAIT_SECS.into();
        }
        if def.name == "observe_jobs" {
            arguments.entry("or_input").or_insert(true.into());
        }
        let (cap, mut action) = (Cap::of(&arguments), def.parse_from_model(arguments)?);
        action.default_output(OutputMode::Clean, MCP_OUTPUT_BYTES);
        Cap::share_out(&mut action);
        if let Action::ListJobs(request) = &mut action
            && request.session_id.is_none()
        {
            request.session_id = Some(self.backend.describe(http(context)).await?.session_id);
        }
        Ok((action, cap))
    }

    async fn call(
        &self,
        def: &ActionDef,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, Error> {
        let link = self.link(context);
        let mut answered = Question::answered_in(&request);
        if let Some((question, reply)) = &mut answered {
            *reply = reply.or_elsewhere(&link, &question.approval_id).await;
        }
        let (action, cap) =
            self.prepare(def, request.arguments.unwrap_or_default(), context).await?;
        let progress = Progress::new(&context.peer, context.meta.get_progress_token());
        let channel = Channel::of(context, link.http.is_some());
        let mut outcome = match &answered {
            Some((Question { job_id: Some(job_id), .. }, _)) => {
                consent::look_again(&link, action.clone(), job_id).await
            }
            Some(_) => Err(Error::internal("the refusal is settled below")),
            None => {
                progress
                    .act(
                        &link,
                        &action,
                        if channel.is_some() { Until::Question } else { Until::Exit },
                    )
                    .await
            }
        };
        let observation = loop {
            if let Some((question, reply)) = answered.take() {
                let answer = reply.answer();
                outcome = match (outcome, &question.job_id) {
                    (outcome, Some(_)) => {
                        let mut observation = outcome?;
                        question.settle_job(&link, reply, &mut observation).await;
                        let (Action::Job(request), Observation::ShellOutput(job)) =
                            (&action, &observation)
                        else {
                            break observation;
                        };
                        if job.execution_state.is_over() {
                            break observation;
                        }
                        let until = if answer.is_some() { Until::Question } else { Until::Exit };
                        let job = progress.wait_on(&link, request, (**job).clone(), until).await;
                        if answer.is_none() {
                            break job.into();
                        }
                        Ok(job.into())
                    }
                    (_, None) => {
                        question
                            .settle_refusal(&link, reply)
                            .await
                            .map_err(|error| def.refusal(error))?;
                        Progress::new(&context.peer, context.meta.get_progress_token())
                            .act(&link, &action, Until::Question)
                            .await
                    }
                };
            }
            let Some((channel, question)) = channel.zip(Question::raised_by(&action, &mut outcome))
            else {
                break outcome?;
            };
            answered = Some(match (link.waiting(&question.approval_id).await, channel) {
                (Some(approval), Channel::RepeatedCall) => {
                    return Ok(question.as_result(&approval).into());
                }
                (Some(approval), Channel::Request) => {
                    (question, consent::ask(context, &link, &approval).await)
                }
                (None, _) if question.job_id.is_some() => (question, Reply::None),
                (None, _) => break outcome?,
            });
        };
        let may_be_task = tasks::suits(&action)
            && context.client_capabilities().is_some_and(|client| client.supports_tasks());
        Ok(match observation {
            Observation::ShellOutput(job) if may_be_task && !job.execution_state.is_over() => {
                CallToolResponse::Task(tasks::create(&link, &job).await)
            }
            observation => {
                CallToolResponse::Complete(tool_result(observation, cap, link.is_structured()))
            }
        })
    }
}

impl<B: Backend> ServerHandler for Handler<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("runward", VERSION))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        context.peer.set_peer_info(request.clone());
        let result = self.negotiate_initialize(&request)?;
        Ok(result.with_instructions(self.instructions(&context).await?))
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let info = self.get_info().with_instructions(self.instructions(&context).await?);
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = async {
            if !introduce(&self.backend, &context, Moment::Listing).await? {
                return Ok(tools::list(&Vec::from_iter(ACTIONS), None, None));
            }
            let actions = self.backend.actions(http(&context)).await?;
            let connection = self.backend.describe(http(&context)).await?;
            Ok(tools::list(&actions, connection.shell, connection.old_bash.as_deref()))
        };
        let tools = listed.await.map_err(protocol_error)?;
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let def = find_action(&request.name).ok_or_else(|| {
            ErrorData::invalid_params(format!("unknown tool `{:.100}`", request.name), None)
        })?;
        match introduce(&self.backend, &context, Moment::Call(&request)).await {
            Ok(true) => Question::check_state(&request, &self.link(&context)).await?,
            Ok(false) => return Ok(roots_required().into()),
            Err(error) => return Ok(self.refusal(def.refusal(error), &context)),
        }
        let call = self.call(def, request, &context);
        match context.ct.run_until_cancelled(call).await {
            Some(Ok(response)) => Ok(response),
            Some(Err(error)) => Ok(self.refusal(error, &context)),
            None => Err(ErrorData::internal_error("cancelled; the job, if any, goes on", None)),
        }
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        tasks::get(&self.known_link(&context).await?, &request.task_id)
            .await
            .map_err(protocol_error)
    }

    /// A task never asks for input, so there is nothing to answer.
    async fn update_task(
        &self,
        request: UpdateTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        tasks::job(&self.known_link(&context).await?, &request.task_id)
            .await
            .map(drop)
            .map_err(protocol_error)
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        tasks::cancel(&self.known_link(&context).await?, request.task_id)
            .await
            .map_err(protocol_error)
    }
}

fn http(context: &Context) -> Option<&Parts> {
    context.extensions.get()
}

/// For the methods whose results have no place for an error.
fn protocol_error(error: Error) -> ErrorData {
    let build = match error.kind {
        ErrorKind::NotFound | ErrorKind::InvalidArguments => ErrorData::invalid_params,
        _ => ErrorData::internal_error,
    };
    build(error.message.clone(), serde_json::to_value(Observation::Error(error)).ok())
}
