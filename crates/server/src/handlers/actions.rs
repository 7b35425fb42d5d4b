//! The route of each action, and `POST /`.

use runward_protocol::limits::HTTP_OUTPUT_BYTES;
use runward_protocol::{
    ActionDef, DEFAULT_SESSION, Error, ExecutionState, Fields, JobOptions, JobRequest, OutputMode,
    Result, RunProcess, Work, parse_fields,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json;
use crate::call::Call;
use crate::failure::{Answer, Failure};

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

pub async fn act(mut call: Call, def: &'static ActionDef) -> Answer {
    let session_id = call.session_id().await?;
    let mut fields = call.fields().await?;
    if let Some(key) = call.header(IDEMPOTENCY_KEY)? {
        merge_key(def, key, &mut fields)?;
    }
    let mut action = def.parse(fields)?;
    action.default_output(OutputMode::Exact, HTTP_OUTPUT_BYTES);
    let observation = call.app.engine.act(&call.caller, &session_id, action).await;
    json(observation.map_err(Failure::after_submitting)?)
}

/// This comes before parsing, so the header's key is checked just as the field is.
fn merge_key(def: &ActionDef, key: &str, fields: &mut Map<String, Value>) -> Result<()> {
    const FIELD: &str = "idempotency_key";
    if def.takes_key() {
        let in_body = fields.insert(FIELD.to_owned(), key.into());
        if in_body.is_some_and(|in_body| !in_body.is_null() && in_body != key) {
            return Err(Error::invalid(
                FIELD,
                format!("differs from the {IDEMPOTENCY_KEY} header"),
            ));
        }
    } else if !def.idempotent {
        // Ignoring the key would let the caller believe that a resend is safe.
        return Err(Error::invalid(IDEMPOTENCY_KEY, format!("{} takes no key", def.name)));
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// A program's name on PATH, or its path. No shell is involved.
    #[schemars(length(min = 1))]
    command: String,
    #[serde(default)]
    args: Vec<String>,
}

impl Fields for Command {
    /// `run_process` checks this too, but would call the field `executable`.
    fn check(&self) -> Result<()> {
        if self.command.is_empty() || self.command.contains('\0') {
            return Err(Error::invalid("command", "must not be empty or contain a NUL character"));
        }
        Ok(())
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandResult {
    stdout: String,
    stderr: String,
    /// Null unless the program exited by itself.
    exit_code: Option<i32>,
    execution_state: ExecutionState,
    truncated: bool,
    job_id: String,
    /// Why it did not start, or which signal ended it, for example.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

pub async fn run_command(mut call: Call) -> Answer {
    let Command { command, args } = parse_fields(call.fields().await?)?;
    let request = JobRequest {
        work: Work::RunProcess(RunProcess { executable: command, args, resource: None }),
        options: JobOptions {
            idempotency_key: call.header(IDEMPOTENCY_KEY)?.map(str::to_owned),
            output: Some(OutputMode::Exact),
            max_output_bytes: Some(HTTP_OUTPUT_BYTES),
            ..JobOptions::default()
        },
    };
    request.check()?;
    let job = call.app.engine.run_to_end(&call.caller, DEFAULT_SESSION, request).await;
    let job = job.map_err(Failure::after_submitting)?;
    let signal = job.signal.map(|signal| format!("ended by signal {signal}"));
    let message =
        signal.into_iter().chain(job.message).reduce(|first, second| first + "; " + &second);
    json(CommandResult {
        stdout: job.stdout,
        stderr: job.stderr,
        exit_code: job.exit_code,
        execution_state: job.execution_state,
        truncated: job.truncated,
        job_id: job.job_id,
        message,
    })
}
