//! The record of an action: what was asked and what came of it, without secrets or bulk.

use std::sync::Arc;

use runward_journal::{Journal, Plan, Request, Transaction, hex_digest, now_ms};
use runward_output::Secrets;
use runward_protocol::{
    Action, Error, JobOptions, JobRequest, Observation, Record, Result, random_id,
};
use runward_supervisor::Stdin;
use serde_json::{Map, Value, json};

use crate::offload::compute;

/// A request is kept whole up to this size, so that it can be replayed.
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Less is kept of a refused request, since no other limit bounds how many of those are sent.
const MAX_REFUSED_REQUEST_BYTES: usize = 64 << 10;
/// In a result, and in a request over its limit, a longer text is kept only as its start and a digest.
const MAX_TEXT_BYTES: usize = 2048;
const MAX_ITEMS: usize = 100;

/// The record of an action that is under way. If the caller goes away first, it is journalled with no result.
pub struct OpenRecord {
    /// `None` once somebody has taken over the duty to journal the record.
    journal: Option<Journal>,
    secrets: Arc<Secrets>,
    pub record: Record,
}

impl OpenRecord {
    /// `session_id` is empty for an action that belongs to no session.
    pub fn new(
        journal: &Journal,
        session_id: &str,
        tenant: &str,
        secrets: Arc<Secrets>,
        action: &str,
    ) -> Self {
        let record = Record {
            id: random_id("act_", 12),
            session_id: session_id.to_owned(),
            tenant: tenant.to_owned(),
            action: action.to_owned(),
            request: Map::new(),
            erased: Vec::new(),
            policy: None,
            sandbox: None,
            created_at_ms: now_ms(),
            queued_ms: None,
            duration_ms: 0,
            result: Value::Null,
            changes: Vec::new(),
        };
        Self { journal: Some(journal.clone()), secrets, record }
    }

    pub fn with_action(self, action: &Action) -> Self {
        compute(action.size(), || self.with_fields(action.to_fields()))
    }

    pub fn with_fields(mut self, mut fields: Map<String, Value>) -> Self {
        let erased = &mut self.record.erased;
        fields.shift_remove("idempotency_key");
        fields.shift_remove("approved");
        if let Some(Value::Object(env)) = fields.shift_remove("env") {
            erased.extend(env.keys().map(|name| format!("env.{name}")));
        }
        let typed =
            ["stdin", "input"].into_iter().filter(|field| fields.shift_remove(*field).is_some());
        erased.extend(typed.map(str::to_owned));
        if fields
            .values_mut()
            .fold(false, |found, value| found | mask_strings(value, &self.secrets))
        {
            erased.push("secret".into());
        }
        self.record.request = fields;
        self.limit_request(MAX_REQUEST_BYTES);
        self
    }

    /// Masks more secrets in one field of the request. Where they are not known, the field is dropped.
    pub fn mask_field(&mut self, name: &str, secrets: Option<&Secrets>) {
        let Record { request, erased, .. } = &mut self.record;
        erased.extend(match secrets {
            Some(secrets) => request
                .get_mut(name)
                .is_some_and(|it| mask_strings(it, secrets))
                .then(|| "secret".into()),
            None => request.shift_remove(name).map(|_| "request".into()),
        });
    }

    /// Journals the record, and names it in the result.
    pub async fn finish(self, mut result: Result<Observation>) -> Result<Observation> {
        match &mut result {
            Ok(observation) => observation.set_action_id(&self.record.id),
            Err(error) => error.action_id = Some(self.record.id.as_str().into()),
        }
        self.finish_with(
            result.as_ref().map_or_else(error_value, |observation| json!(observation)),
        )
        .await;
        result
    }

    /// Journals the record with any result.
    pub async fn finish_with(mut self, result: Value) {
        if result["type"] == "error" {
            self.limit_request(MAX_REFUSED_REQUEST_BYTES);
        }
        self.record.result = result;
        compute(text_bytes(&self.record.result), || {
            mask_strings(&mut self.record.result, &self.secrets);
            abridge(&mut self.record.result);
        });
        if let Some(journal) = self.journal.take() {
            let _ = journal.write(self.insertion()).await;
        }
    }

    /// The record with the result that a change will have. Journalling it is now up to the caller.
    pub fn into_record_ahead(mut self, mut result: Value) -> Record {
        mask_strings(&mut result, &self.secrets);
        self.journal = None;
        Record { result, ..self.record.clone() }
    }

    /// On a full disk, looking at jobs and stopping them matters more than the record of it.
    fn insertion(&mut self) -> Transaction {
        self.record.duration_ms = now_ms().saturating_sub(self.record.created_at_ms);
        Transaction::default().insert_action(&self.record, None, None).needing_room()
    }

    fn limit_request(&mut self, max_bytes: usize) {
        let Record { request, erased, .. } = &mut self.record;
        let bytes = request.values().map(text_bytes).sum();
        if bytes > max_bytes {
            compute(bytes, || request.values_mut().for_each(abridge));
            erased.retain(|part| part != "request");
            erased.push("request".into());
        }
    }
}

impl Drop for OpenRecord {
    fn drop(&mut self) {
        if let Some(journal) = self.journal.take() {
            drop(journal.write(self.insertion()));
        }
    }
}

pub fn error_value(error: &Error) -> Value {
    json!(Observation::Error(error.clone()))
}

/// A refusal may quote what the caller sent.
pub fn mask_error(mut error: Error, secrets: &Secrets) -> Error {
    error.message = secrets.mask(&error.message).into_owned();
    error
}

/// A plan as the journal may keep it.
pub fn stored_plan(plan: &Plan, secrets: &Secrets) -> Value {
    let mut stored = json!(plan);
    if mask_strings(&mut stored, secrets) {
        stored["masked"] = true.into();
    }
    if plan.request.work.size() > MAX_REQUEST_BYTES {
        abridge(&mut stored["work"]);
        stored["abridged"] = true.into();
    }
    stored
}

/// A job's request as a caller would send it again, and the names of the parts that it lacks.
pub fn job_fields(request: &Request) -> (Map<String, Value>, Vec<String>) {
    let options = JobOptions {
        cwd: request.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned()),
        keep_stdin: request.stdin == Stdin::Open,
        pty: request.stdin == Stdin::Terminal,
        timeout_secs: Some(request.timeout_secs),
        path: request.path.clone(),
        discard_exports: request.discards_exports,
        ..JobOptions::default()
    };
    let variables = request.env_names.iter().map(|name| format!("env.{name}"));
    let erased = variables.chain(request.has_stdin_text.then(|| "stdin".into())).collect();
    (Action::Job(Box::new(JobRequest { work: request.work.clone(), options })).to_fields(), erased)
}

/// Masks every string in `value`, and says whether it found a secret.
pub fn mask_strings(value: &mut Value, secrets: &Secrets) -> bool {
    let mask = |found, inner: &mut Value| found | mask_strings(inner, secrets);
    match value {
        Value::String(text) if secrets.appear_in(&*text) => {
            *text = secrets.mask(text).into_owned();
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, mask),
        Value::Object(fields) if fields.keys().any(|name| secrets.appear_in(name)) => {
            let entries = std::mem::take(fields).into_iter();
            *fields =
                entries.map(|(name, inner)| (secrets.mask(&name).into_owned(), inner)).collect();
            fields.values_mut().fold(true, mask)
        }
        Value::Object(fields) => fields.values_mut().fold(false, mask),
        _ => false,
    }
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 1,
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(name, inner)| name.len() + text_bytes(inner)).sum()
        }
        _ => 1,
    }
}

fn abridge(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES => {
            let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES / 2)];
            *text =
                format!("{start}\n[{} bytes in all, sha256 {}]", text.len(), hex_digest(&*text));
        }
        Value::Array(items) => {
            let rest = items.split_off(items.len().min(MAX_ITEMS));
            items.iter_mut().for_each(abridge);
            if !rest.is_empty() {
                let (count, digest) = (rest.len(), hex_digest(Value::from(rest).to_string()));
                items.push(format!("[{count} more, sha256 {digest}]").into());
            }
        }
        Value::Object(fields) => {
            let entries = std::mem::take(fields).into_iter();
            *fields =
                entries.filter(|(name, _)| name.len() <= MAX_TEXT_BYTES).take(MAX_ITEMS).collect();
            fields.values_mut().for_each(abridge);
        }
        _ => {}
    }
}
