//! The one table of actions and their observations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::action::{actions, object, observations};
use crate::parse::shorten;
use crate::schema::Schema;
use crate::*;

/// A model is not shown these, and cannot send them.
const OWNER_FIELDS: [&str; 3] = ["approved", "all_sessions", "by_user"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `POST /api/v1/sessions/{id}/{action}`
    Session,
    /// `POST /api/v1/{action}`
    Server,
}

#[derive(Debug)]
pub struct ActionDef {
    pub name: &'static str,
    /// Written for a model: what it does, and when to choose it.
    pub description: &'static str,
    pub scope: Scope,
    /// The `type` of its observation.
    pub observation: &'static str,
    pub is_job: bool,
    /// It starts a host program.
    pub needs_native: bool,
    pub read_only: bool,
    pub idempotent: bool,
    schema: fn() -> Schema,
    parse: fn(Map<String, Value>) -> Result<Action>,
}

/// What carrying an action out does, and so whether it may be repeated.
enum Effect {
    Reads,
    /// A repeat changes nothing more.
    ChangesOnce,
    Changes,
}

actions! {
    jobs {
        "run_shell" => RunShell, needs_native: true,
            "Run a bash command line: the usual choice. Exports persist, cd does not. `cmd &` returns at once and keeps \
             running. If the reply says running, use observe_jobs; do not run it again.";
        "run_process" => RunProcess, needs_native: true,
            "Run one program with literal arguments and no shell, so nothing needs quoting.";
        "run_script" => RunScript, needs_native: true,
            "Run a whole sh, bash or PowerShell script, with its arguments passed apart.";
        "exec" => Exec, needs_native: false,
            "Run a shell line, JavaScript or WASI module in the embedded runtime: instant, with no host program and no \
             network. The workspace is /.";
        "ipython" => Ipython, needs_native: true,
            "Run Python in a Jupyter kernel that keeps its variables and returns plots.";
        "git" => Git, needs_native: true,
            "Run one git operation with literal arguments.";
    }
    others {
        "read_file" => ReadFile(ReadFile) -> "file_content", Session, Reads,
            "Read a text file, some of its lines, or an image.";
        "write_file" => WriteFile(WriteFile) -> "file_written", Session, Changes,
            "Create or replace a whole file.";
        "edit_file" => EditFile(EditFile) -> "edit_applied", Session, Changes,
            "Replace old_text with new_text in path, or apply a diff to several files: all change or none.";
        "list_files" => ListFiles(ListFiles) -> "file_list", Session, Reads,
            "List a directory, or find files by glob.";
        "list_changes" => ListChanges(ListChanges) -> "change_list", Session, Reads,
            "List the files that jobs and edits changed: by default, in the whole session.";
        "undo" => Undo(Undo) -> "undone", Session, Changes,
            "Put back the files that a job or an edit changed. Never overwrites a later change, and can be undone.";
        "observe_jobs" => ObserveJobs(ObserveJobs) -> "jobs_observed", Server, Reads,
            "Wait for jobs to print, exit or match a pattern, and get their new output. Use instead of sleeping.";
        "read_output" => ReadOutput(ReadOutput) -> "output_content", Server, Reads,
            "Read or search a job's stored output, such as the part that a reply left out.";
        "send_input" => SendInput(SendInput) -> "shell_output", Server, Changes,
            "Type into a job that has keep_stdin or pty, and get what followed.";
        "stop_job" => StopJob(StopJob) -> "shell_output", Server, ChangesOnce,
            "End a job and every process that it started.";
        "list_jobs" => ListJobs(ListJobs) -> "job_list", Server, Reads,
            "List jobs, newest first.";
        "runtime_status" => RuntimeStatus(RuntimeStatusRequest) -> "runtime_status", Server, Reads,
            "Get the version, capabilities, sandbox level and queue load.";
        "list_runners" => ListRunners(ListRunners) -> "runner_list", Server, Reads,
            "List the other machines.";
    }
}

observations! {
    JobsObserved,
    OutputContent,
    JobList,
    RuntimeStatus,
    RunnerList,
    FileContent,
    FileWritten,
    EditApplied,
    FileList,
    ChangeList,
    Undone,
}

impl Action {
    /// Whether sending this twice has the effect of sending it once.
    pub fn is_safe_to_resend(&self) -> bool {
        self.def().idempotent || self.to_fields().contains_key("idempotency_key")
    }
}

pub fn find_action(name: &str) -> Option<&'static ActionDef> {
    ACTIONS.iter().find(|action| action.name == name)
}

impl ActionDef {
    pub fn parse(&self, fields: Map<String, Value>) -> Result<Action> {
        (self.parse)(fields).map_err(|error| self.refusal(error))
    }

    /// Like [`Self::parse`], for fields that a model wrote: it cannot approve its own work.
    pub fn parse_from_model(&self, fields: Map<String, Value>) -> Result<Action> {
        if let Some(name) = OWNER_FIELDS.iter().find(|name| fields.contains_key(**name)) {
            return Err(self.refusal(Error::invalid(name, "unknown field")));
        }
        self.parse(fields)
    }

    /// Whether it is of use only in a session that tracks changes.
    pub fn needs_tracking(&self) -> bool {
        matches!(self.name, "list_changes" | "undo")
    }

    pub fn takes_key(&self) -> bool {
        self.scope == Scope::Session && !self.read_only
    }

    /// `error`, saying that nothing ran if this action is a job.
    pub fn refusal(&self, error: Error) -> Error {
        if self.is_job { error.refusing_job() } else { error }
    }

    /// The body of the HTTP route.
    pub fn input_schema(&self) -> Schema {
        (self.schema)()
    }

    /// The input of the MCP tool and of the function-calling definition.
    pub fn model_schema(&self) -> Schema {
        let mut schema = self.input_schema();
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|name, _| !OWNER_FIELDS.contains(&name.as_str()));
        }
        schema
    }
}

fn parse_job<T: Fields + JsonSchema>(
    fields: Map<String, Value>,
    work: fn(T) -> Work,
) -> Result<Action> {
    let (common, own): (Map<_, _>, Map<_, _>) =
        fields.into_iter().partition(|(name, _)| JobOptions::NAMES.contains(&name.as_str()));
    let own_names: Vec<String> = own.keys().cloned().collect();
    let work = parse_fields(own)
        .map(work)
        .map_err(|error| name_unknown_field::<T>(&own_names).unwrap_or(error))?;
    Ok(Action::Job(Box::new(JobRequest { work, options: parse_fields(common)? })))
}

/// serde's own message would offer only the action's fields, and not those of every job.
fn name_unknown_field<T: JsonSchema>(given: &[String]) -> Option<Error> {
    let schema = schema::job::<T>();
    let known = schema.get("properties")?.as_object()?;
    let unknown = given.iter().find(|name| !known.contains_key(*name))?;
    let expected: Vec<&str> =
        known.keys().map(String::as_str).filter(|name| !OWNER_FIELDS.contains(name)).collect();
    Some(Error::invalid(
        &shorten(unknown),
        format!("unknown field, expected one of {}", expected.join(", ")),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(name: &str, body: Value) -> Result<Action> {
        find_action(name).unwrap().parse(body.as_object().unwrap().clone())
    }

    #[test]
    fn the_list_of_common_names_matches_the_struct() {
        let schema = schema::plain::<JobOptions>();
        let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
        assert_eq!(names, JobOptions::NAMES[..12], "all but the unlisted `path`");
    }

    #[test]
    fn an_action_survives_the_trip_through_its_fields() {
        for (name, body) in [
            (
                "run_shell",
                json!({"command": "ls", "shell_id": "a", "pty": true, "env": {"A": "b"}}),
            ),
            ("run_process", json!({"executable": "ls", "args": ["-l"], "timeout_secs": 1.5})),
            ("run_script", json!({"language": "sh", "script": "ls"})),
            ("exec", json!({"files": {"a.js": "1"}, "entry": "./a.js", "args": ["x"]})),
            ("ipython", json!({"code": "1", "kernel_id": "k"})),
            ("git", json!({"op": "log"})),
            ("read_file", json!({"path": "a", "line_range": [1, 2]})),
            ("write_file", json!({"path": "a", "content": "", "idempotency_key": "k"})),
            ("edit_file", json!({"diff": "@@"})),
            ("list_files", json!({})),
            ("list_changes", json!({"since": "j", "diff": true})),
            ("undo", json!({"id": "j", "paths": ["a"], "idempotency_key": "k"})),
            ("observe_jobs", json!({"jobs": [{"job_id": "j"}], "until": "exit"})),
            ("read_output", json!({"job_id": "j", "line_range": [1, 2]})),
            ("send_input", json!({"job_id": "j", "input": "y\n"})),
            ("stop_job", json!({"job_id": "j"})),
            ("list_jobs", json!({"state": "running"})),
            ("runtime_status", json!({})),
            ("list_runners", json!({})),
        ] {
            let action = parse(name, body).unwrap();
            assert_eq!(action.def().name, name);
            assert_eq!(parse(name, action.to_fields().into()), Ok(action));
        }
    }

    #[test]
    fn a_mistyped_field_is_named_beside_the_right_ones() {
        let error = parse("run_shell", json!({"command": "ls", "timeout": 3})).unwrap_err();
        assert!(error.message.starts_with("`timeout`: unknown field"), "{error}");
        assert!(error.message.contains("timeout_secs"), "{error}");
        assert_eq!(error.retry_safe, Some(true));
    }

    #[test]
    fn model_schemas_are_plain() {
        for action in ACTIONS {
            let text = Value::from(action.model_schema()).to_string();
            for banned in
                ["oneOf", "anyOf", "allOf", "$ref", "\"type\":[", "\"format\"", "approved", "null"]
            {
                assert!(!text.contains(banned), "{} has {banned}: {text}", action.name);
            }
        }
    }
}
