//! The trail: every action is journalled with its observation, and can be looked up again.

use runward_protocol::{
    Action, Error, ErrorKind, JobOptions, JobRequest, Observation, Record, Result, Ruling,
    random_id,
};
use runward_supervisor::Stdin;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::plan::{Plan, mask_strings};
use crate::remote::Operation;
use crate::view::Shape;
use crate::{Caller, Core, Engine, OWNER_TENANT, brief, lock, now_ms};

/// An observation of files or logs repeats what is on disk, so a long text in one is kept only as its start and a digest.
const MAX_RECORDED_TEXT_BYTES: usize = 2048;
const MAX_RECORDED_ITEMS: usize = 100;

impl Engine {
    /// `id` is a job's or an action's.
    pub async fn record(&self, caller: &Caller, id: &str) -> Result<Record> {
        let core = &self.0;
        let on_runner = Operation::Record { id: id.into() };
        let Ok(job) = core.find_job(caller, id) else {
            let absent = Error::new(
                ErrorKind::NotFound,
                format!("there is no record of `{}`", brief(id)),
                "It may have expired.",
            );
            return match core
                .journal
                .action(id)?
                .filter(|record| caller.may_see(&record.tenant, &record.session_id))
            {
                Some(record) => Ok(record),
                None => core.find_on_runners(caller, on_runner, absent).await,
            };
        };
        if let Some(runner) = job.runner() {
            return core.runner(&runner)?.ask(caller, on_runner).await;
        }
        let mut plan = core.journal.plan(job.seq)?;
        plan.has_stdin_text |= job.status.borrow().was_fed;
        let (output, status) =
            (core.shell_output(&job, [0, 0], Shape::new(None, None)).await, job.status());
        Ok(Record {
            id: job.id.clone(),
            session_id: job.session_id.clone(),
            tenant: job.tenant.clone(),
            action: job.action.clone(),
            erased: erased(&plan),
            policy: Some(plan.ruling.clone()),
            request: request(plan),
            sandbox: status.sandbox,
            created_at_ms: job.created_ms,
            queued_ms: status.started_ms.map(|started| started.saturating_sub(job.created_ms)),
            duration_ms: output.duration_ms,
            result: to_value(&Ok(output.into())),
            changes: Vec::new(),
        })
    }
}

fn erased(plan: &Plan) -> Vec<String> {
    let others = [(plan.has_stdin_text, "stdin"), (plan.masked, "secret")]
        .into_iter()
        .filter(|(applies, _)| *applies);
    plan.env_names
        .iter()
        .map(|name| format!("env.{name}"))
        .chain(others.map(|(_, name)| name.to_owned()))
        .collect()
}

fn request(plan: Plan) -> Map<String, Value> {
    let options = JobOptions {
        cwd: plan.cwd.map(|cwd| cwd.to_string_lossy().into_owned()),
        keep_stdin: plan.stdin == Stdin::Open,
        pty: plan.stdin == Stdin::Terminal,
        timeout_secs: Some(plan.timeout_secs),
        path: plan.path,
        ..JobOptions::default()
    };
    Action::Job(Box::new(JobRequest { work: plan.work, options })).to_fields()
}

impl Core {
    /// A result, and even an error, may quote what the caller sent.
    pub(crate) fn set_result(&self, record: &mut Record, mut result: Value) {
        mask_strings(&mut result, &self.secrets_of(&record.session_id, &record.tenant));
        record.result = result;
    }

    /// Returns the refusal, which now names its record.
    pub(crate) fn record_refusal(
        &self,
        caller: &Caller,
        session_id: &str,
        plan: Plan,
        policy: Option<Ruling>,
        refusal: Error,
    ) -> Error {
        let mut erased = erased(&plan);
        let record = self.draft(caller, session_id, plan.action_name(), request(plan));
        erased.extend(record.erased.iter().cloned());
        let entry = Entry { core: self, record: Record { policy, erased, ..record } };
        entry.finish(Err(refusal)).expect_err("it was given an error")
    }

    /// The record of an action that has not been carried out yet.
    pub(crate) fn draft(
        &self,
        caller: &Caller,
        session_id: &str,
        action: &str,
        mut request: Map<String, Value>,
    ) -> Record {
        let session = lock(&self.sessions)
            .get(session_id)
            .filter(|session| caller.may_see(&session.tenant, session_id))
            .cloned();
        let tenant = session
            .as_ref()
            .map(|session| session.tenant.as_str())
            .or(caller.only_tenant())
            .unwrap_or(OWNER_TENANT);
        let mut erased = Vec::new();
        request.shift_remove("idempotency_key");
        request.shift_remove("approved");
        if let Some(Value::Object(env)) = request.shift_remove("env") {
            erased.extend(env.keys().map(|name| format!("env.{name}")));
        }
        erased.extend(
            ["stdin", "input"]
                .into_iter()
                .filter(|field| request.shift_remove(*field).is_some())
                .map(str::to_owned),
        );
        let of_session = session.as_ref().map(|session| session.secrets());
        let secrets = of_session.as_deref().unwrap_or(self.secrets.of(tenant));
        if request
            .values_mut()
            .map(|value| mask_strings(value, secrets))
            .filter(|found| *found)
            .count()
            > 0
        {
            erased.push("secret".into());
        }
        Record {
            id: random_id("act_", 12),
            session_id: session
                .as_ref()
                .map_or(caller.only_session().unwrap_or_default(), |session| &session.id)
                .to_owned(),
            tenant: tenant.to_owned(),
            action: action.to_owned(),
            request,
            erased,
            policy: None,
            sandbox: None,
            created_at_ms: now_ms(),
            queued_ms: None,
            duration_ms: 0,
            result: Value::Null,
            changes: Vec::new(),
        }
    }
}

/// Journals an action when it is dropped: with its result, or with none if the caller went away first.
pub struct Entry<'a> {
    pub core: &'a Core,
    pub record: Record,
}

impl Entry<'_> {
    pub fn finish(mut self, mut result: Result<Observation>) -> Result<Observation> {
        match &mut result {
            Ok(observation) => observation.set_action_id(&self.record.id),
            Err(error) => error.action_id = Some(self.record.id.as_str().into()),
        }
        self.core.set_result(&mut self.record, to_value(&result));
        abridge(&mut self.record.result);
        result
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.record.duration_ms = now_ms().saturating_sub(self.record.created_at_ms);
        // On a full disk, looking at jobs and stopping them matters more than the record of it.
        if self.core.state.require_room().is_ok() {
            let _ = self.core.journal.insert_action(&self.record, None, None);
        }
    }
}

pub fn to_value(result: &Result<Observation>) -> Value {
    match result {
        Ok(observation) => serde_json::to_value(observation),
        Err(error) => serde_json::to_value(Observation::Error(error.clone())),
    }
    .expect("observations are plain data")
}

pub fn hex_digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn abridge(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_RECORDED_TEXT_BYTES => {
            let start = &text[..text.floor_char_boundary(MAX_RECORDED_TEXT_BYTES / 2)];
            *text =
                format!("{start}\n[{} bytes in all, sha256 {}]", text.len(), hex_digest(&*text));
        }
        Value::Array(items) => {
            let rest = items.split_off(items.len().min(MAX_RECORDED_ITEMS));
            items.iter_mut().for_each(abridge);
            if !rest.is_empty() {
                items.push(
                    format!(
                        "[{} more, sha256 {}]",
                        rest.len(),
                        hex_digest(Value::from(rest).to_string())
                    )
                    .into(),
                );
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(abridge),
        _ => {}
    }
}
