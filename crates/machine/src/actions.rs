//! The handlers of the actions on a session's files and jobs. Each action is recorded with its result.

use std::sync::Arc;

use runward_journal::SessionId;
use runward_protocol::limits::HTTP_OUTPUT_BYTES;
use runward_protocol::{Action, Error, Observation, Result};

use crate::error::no_such_job;
use crate::files::{actions as files, changes};
use crate::input::send_input;
use crate::job::Job;
use crate::machine::Machine;
use crate::record::OpenRecord;

pub async fn act(machine: &Machine, session_id: &SessionId, action: Action) -> Result<Observation> {
    let (context, def) = (&machine.context, action.def());
    if let Some(job_id) = action.job_id() {
        let job = context.jobs.load(job_id).await?.ok_or_else(|| no_such_job(job_id))?;
        let of_session = machine.session(session_id).map(|session| session.secrets());
        let secrets = of_session.unwrap_or_else(|_| context.secrets.of(&job.tenant));
        let record = OpenRecord::new(&context.journal, session_id, &job.tenant, secrets, def.name)
            .with_action(&action);
        return record.finish(on_job(machine, job, action).await).await;
    }
    let session = machine.session(session_id)?;
    if let Action::Undo(request) = action {
        return changes::undo(&session, request).await;
    } else if def.takes_key() {
        // A change keeps its own record, which begins before the change does.
        return files::change(&session, action, |workspace, action| match action {
            Action::WriteFile(request) => files::write_file(&workspace, request),
            Action::EditFile(request) => files::edit_file(&workspace, &request),
            other => Err(unhandled(&other)),
        })
        .await;
    }
    let record = session.open_record(def.name).with_action(&action);
    if let Action::ListChanges(request) = action {
        return record
            .finish(changes::list_changes(&session, session_id, request, None).await)
            .await;
    }
    let result = files::read(&session, |workspace| match action {
        Action::ReadFile(request) => {
            let max_bytes = request.max_output_bytes.unwrap_or(HTTP_OUTPUT_BYTES);
            workspace
                .read_file(&request, max_bytes.try_into().unwrap_or(usize::MAX))
                .map(Observation::from)
        }
        Action::ListFiles(request) => workspace.list_files(&request).map(Observation::from),
        other => Err(unhandled(&other)),
    });
    record.finish(result.await).await
}

async fn on_job(machine: &Machine, job: Arc<Job>, action: Action) -> Result<Observation> {
    match action {
        Action::ReadOutput(request) => {
            machine.output(&job).read_output(request).await.map(Observation::from)
        }
        Action::SendInput(request) => {
            send_input(&machine.output(&job), request).await.map(Observation::from)
        }
        other => Err(unhandled(&other)),
    }
}

fn unhandled(action: &Action) -> Error {
    Error::internal(format!("`{}` has no handler", action.def().name))
}
