//! Puts an approval to the client's user, by elicitation.
//!
//! Before revision 2026-07-28 the question is a request of ours, made during the call. Since then it is the call's
//! result, and the client repeats the call with the answer and our `requestState`.

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, InputRequest, InputRequiredResult,
    ProtocolVersion, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer};
use runward_protocol::limits::MCP_OUTPUT_BYTES;
use runward_protocol::person::question;
use runward_protocol::{
    Action, Answer, Approval, Error, ErrorKind, Observation, ObserveJobs, Result,
};
use serde_json::{Value, json};

use crate::backend::{Link, current_state};
use crate::{Backend, images};

const INPUT_NAME: &str = "approval";
const MAX_REASONS: usize = 4;
const RETRY_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Request,
    RepeatedCall,
}

impl Channel {
    /// `None` if the client cannot be asked.
    pub fn of(context: &RequestContext<RoleServer>, is_http: bool) -> Option<Self> {
        context.client_capabilities()?.elicitation.filter(|offer| offer.supports_form())?;
        if context.protocol_version()? >= ProtocolVersion::V_2026_07_28 {
            return Some(Self::RepeatedCall);
        }
        // Without an MCP session, nothing would lead the answer back to this call.
        (!is_http).then_some(Self::Request)
    }
}

/// What came of a question.
#[derive(Clone, Copy)]
pub(crate) enum Reply {
    None,
    /// The server has yet to be told.
    FromClient(Answer),
    Elsewhere(Answer),
}

impl Reply {
    fn of(reply: &Value) -> Self {
        let chosen = serde_json::from_value(reply["content"]["decision"].clone()).ok();
        chosen.filter(|_| reply["action"] == "accept").map_or(Self::None, Self::FromClient)
    }

    pub fn answer(self) -> Option<Answer> {
        match self {
            Self::None => None,
            Self::FromClient(answer) | Self::Elsewhere(answer) => Some(answer),
        }
    }

    /// A client's user who has answered in the console closes the client's form without a choice.
    pub async fn or_elsewhere(self, link: &Link<'_, impl Backend>, id: &str) -> Self {
        match self {
            Self::None => link.answer_so_far(id).await.map_or(self, Self::Elsewhere),
            given => given,
        }
    }

    /// The approval with its answer.
    async fn pass_on(self, link: &Link<'_, impl Backend>, id: &str) -> Result<Approval> {
        match self {
            Self::FromClient(answer) => link.answer(id, answer).await,
            _ => link.backend.approval(link.http, id).await,
        }
    }
}

/// What an outcome leaves for the owner to decide.
pub(crate) struct Question {
    pub approval_id: String,
    /// The job that was kept from a host or a path, or refused at its turn. Without one, the action was refused and nothing ran.
    pub job_id: Option<String>,
}

impl Question {
    pub fn raised_by(action: &Action, outcome: &mut Result<Observation>) -> Option<Self> {
        match outcome {
            Err(error) => {
                Some(Self { approval_id: error.approval_id.as_deref()?.into(), job_id: None })
            }
            Ok(observation) if matches!(action, Action::Job(_) | Action::ObserveJobs(_)) => {
                images::jobs(observation).into_iter().find_map(|job| {
                    let approval_id = job.approval_id.clone()?;
                    Some(Self { approval_id, job_id: Some(job.job_id.clone()) })
                })
            }
            Ok(_) => None,
        }
    }

    /// The question and its answer, if this call is the repeat of one that asked.
    pub fn answered_in(request: &CallToolRequestParams) -> Option<(Self, Reply)> {
        let mut ids = request.request_state.as_deref()?.split(' ').map(str::to_owned);
        let question = Self { approval_id: ids.next()?, job_id: ids.next() };
        let reply = request.input_responses.as_ref().and_then(|all| all.get(INPUT_NAME));
        Some((question, reply.map_or(Reply::None, Reply::of)))
    }

    /// `requestState` is not signed. It only names an approval, which the server looks up afresh.
    pub async fn check_state(
        request: &CallToolRequestParams,
        link: &Link<'_, impl Backend>,
    ) -> Result<(), ErrorData> {
        // A job that has run keeps its result, whatever became of the question.
        let Some((Self { approval_id, job_id: None }, _)) = Self::answered_in(request) else {
            return Ok(());
        };
        match link.backend.approval(link.http, &approval_id).await {
            Err(error) if error.kind == ErrorKind::NotFound => Err(ErrorData::invalid_params(
                "`requestState` is not ours, or has expired. Nothing ran: call again without it.",
                None,
            )),
            _ => Ok(()),
        }
    }

    pub fn as_result(&self, approval: &Approval) -> InputRequiredResult {
        let ids = [Some(self.approval_id.as_str()), self.job_id.as_deref()];
        let state = ids.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let request = (INPUT_NAME.to_owned(), InputRequest::Elicitation(form(approval)));
        InputRequiredResult::new(Some([request].into()), Some(state))
    }

    /// Passes on the answer about a refused action. `Ok` means that the action is to be sent again.
    pub async fn settle_refusal(&self, link: &Link<'_, impl Backend>, reply: Reply) -> Result<()> {
        let id = &self.approval_id;
        let Some(answer) = reply.answer() else {
            let asked = link.backend.approval(link.http, id).await;
            let reasons = asked.iter().flat_map(|approval| &approval.objections);
            let reasons: String = reasons
                .take(MAX_REASONS)
                .map(|it| format!(" `{}` {}.", it.command, it.reason))
                .collect();
            let message =
                format!("this needs the owner's approval, and the client gave no answer.{reasons}");
            let suggestion = format!(
                "Nothing ran. Ask the user to run `runward approve {id}`, then send the same action again."
            );
            return Err(
                Error::new(ErrorKind::ApprovalRequired, message, suggestion).with_approval(id)
            );
        };
        match reply.pass_on(link, id).await {
            Err(error) if answer == Answer::Deny => Err(error),
            // A yes that came too late leaves the policy to ask again.
            _ => Ok(()),
        }
    }

    /// Passes on the answer about a job, and tells the model of it.
    pub async fn settle_job(
        &self,
        link: &Link<'_, impl Backend>,
        reply: Reply,
        observation: &mut Observation,
    ) {
        let Some(answer) = reply.answer() else { return };
        let Ok(approval) = reply.pass_on(link, &self.approval_id).await else { return };
        // An approval's paths have had their links followed, which the model must not learn from.
        let hosts = if approval.hosts.is_empty() {
            "those paths".into()
        } else {
            approval.hosts.join(", ")
        };
        let note = match answer {
            // The job was refused when its turn came.
            Answer::Deny if !approval.is_opening() => {
                "The owner has refused this. Do not look for another way.".into()
            }
            _ if !approval.is_opening() => {
                "The owner has now approved this: send the same action again.".into()
            }
            Answer::Deny => format!("The owner has refused {hosts}. Do not look for another way."),
            _ if !approval.objections.is_empty() && approval.hosts.is_empty() => {
                "The owner has now said yes. What was set aside is in place, and a command that failed may be run again.".into()
            }
            Answer::Once => {
                format!(
                    "The owner has now opened {hosts} for one run: you may run the same command again."
                )
            }
            Answer::Session | Answer::Project => {
                format!(
                    "The owner has now opened {hosts} to this session: you may run the command again."
                )
            }
        };
        for job in images::jobs(observation) {
            if job.approval_id.take_if(|id| *id == self.approval_id).is_some() {
                // The advice on how the owner could answer is out of date.
                let others = job.message.iter().flat_map(|old| old.lines());
                let others = others.filter(|line| !line.contains(&self.approval_id));
                job.message = Some(others.chain([&*note]).collect::<Vec<_>>().join("\n"));
            }
        }
    }
}

/// What a repeated call returns once its job has run: the same result, read again.
pub(crate) async fn look_again(
    link: &Link<'_, impl Backend>,
    action: Action,
    job_id: &str,
) -> Result<Observation> {
    let Action::Job(job) = action else { return link.act(action).await };
    let max_bytes = job.options.max_output_bytes.unwrap_or(MCP_OUTPUT_BYTES);
    let request =
        ObserveJobs { output: job.options.output, ..current_state(job_id, None, max_bytes) };
    link.observe(request).await.map(Observation::from)
}

/// Takes the question back if the owner answers elsewhere first, as in the console.
pub(crate) async fn ask(
    context: &RequestContext<RoleServer>,
    link: &Link<'_, impl Backend>,
    approval: &Approval,
) -> Reply {
    let request = ServerRequest::ElicitRequest(form(approval));
    let sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
    let Ok(mut asked) = sent.await else { return Reply::None };
    let id = &approval.approval_id;
    tokio::select! {
        reply = &mut asked.rx => match reply {
            Ok(Ok(ClientResult::ElicitResult(reply))) => Reply::of(&json!(reply)),
            _ => Reply::None,
        },
        reply = answered_elsewhere(link, id) => {
            let _ = asked.cancel(Some("the question no longer waits".into())).await;
            reply
        }
    }
}

async fn answered_elsewhere(link: &Link<'_, impl Backend>, id: &str) -> Reply {
    loop {
        match link.backend.await_answer(link.http, id).await {
            Ok(Approval { answer: Some(answer), .. }) => return Reply::Elsewhere(answer),
            // It has expired, or a job has used the answer up already.
            Err(error) if error.kind == ErrorKind::NotFound => return Reply::None,
            // A server that is shutting down ends every wait at once.
            _ => tokio::time::sleep(RETRY_DELAY).await,
        }
    }
}

/// It has no default, so a client that accepts every form unread approves nothing.
fn form(approval: &Approval) -> ElicitRequest {
    let choices = json!({
        "type": "string",
        "description": "Allow it once, for this session or for this project, or deny it",
        "enum": ["once", "session", "project", "deny"],
    });
    let params = json!({
        "message": format!("Allow this?\n{}", question(approval)),
        "requestedSchema": {"type": "object", "properties": {"decision": choices}, "required": ["decision"]},
    });
    ElicitRequest::new(serde_json::from_value(params).expect("it is a valid form"))
}
