//! Requests that span this machine's sessions: approvals, grants, records, and the console's timeline.

use std::sync::Arc;
use std::time::Instant;

use runward_protocol::{Approval, Observation, Record, Result};
use serde_json::{Value, json};

use crate::backend::Query;
use crate::error::{no_such_approval, no_such_job, no_such_record};
use crate::files::changes::list_changes;
use crate::grant_inventory;
use crate::job::Job;
use crate::machine::Machine;
use crate::offload::{blocking, detached};
use crate::record::job_fields;
use crate::session::Command;
use crate::timeline::action_entry;

pub async fn query(machine: &Machine, query: Query) -> Result<Value> {
    let (journal, jobs) = (&machine.context.journal, &machine.context.jobs);
    let job = async |id: &str| jobs.load(id).await?.ok_or_else(|| no_such_job(id));
    Ok(match query {
        Query::Approvals => {
            let listed =
                journal.approvals(None).await?.into_iter().filter(|stored| !stored.is_moot);
            let waiting: Vec<_> =
                listed.map(|stored| stored.approval).filter(|it| it.answer.is_none()).collect();
            *machine.context.attended_at.lock() = Some(Instant::now());
            waiting.iter().for_each(|approval| note_seen(machine, approval));
            json!(waiting)
        }
        Query::Approval(id) => {
            let approval =
                journal.approval(&id).await?.ok_or_else(|| no_such_approval(&id))?.approval;
            note_seen(machine, &approval);
            json!(approval)
        }
        Query::Answers(ids) => json!(journal.answers(&ids).await?),
        Query::Grants => json!(grant_inventory::list(machine).await?),
        Query::Revoke(id) => json!(grant_inventory::revoke(machine, &id).await?),
        Query::Record(id) => match jobs.load(&id).await? {
            Some(job) => json!(job_record(machine, &job).await?),
            None => json!(journal.action(&id).await?.ok_or_else(|| no_such_record(&id))?),
        },
        Query::Version { unlike } => json!(journal.version_unlike(unlike).await),
        Query::Sessions => machine.all().iter().map(|session| json!(session.info())).collect(),
        Query::Actions { request, before_seq, limit } => {
            let found = journal.search_actions(&request, before_seq, limit).await?;
            found.into_iter().map(|(seq, record)| json!((seq, action_entry(record)))).collect()
        }
        Query::Images(tenant) => json!(machine.context.images.list(tenant.as_deref())),
        Query::PullImage { image, tenant } => {
            let context = Arc::clone(&machine.context);
            let pulled = detached(async move {
                context.confinement.check_overlays(&context.state).await?;
                context.images.pull(&context.config, &context.roots, &image, &tenant).await
            });
            json!(pulled.await?)
        }
        Query::PruneImages => {
            let context = Arc::clone(&machine.context);
            json!(blocking(move || context.images.prune(&context.snapshots.images())).await)
        }
        Query::Output(request) => {
            json!(machine.output(&*job(&request.job_id).await?).read_output(request).await?)
        }
        Query::Find(request) => {
            json!(machine.output(&*job(&request.job_id).await?).find(request).await?)
        }
        Query::Screen(id) => json!(machine.output(&*job(&id).await?).screen().await?),
        Query::Changes { of, through, request, preview } => {
            json!(list_changes(&machine.session(&through)?, &of, request, preview).await?)
        }
    })
}

/// A blocked connection waits longer once somebody has seen its question.
fn note_seen(machine: &Machine, approval: &Approval) {
    if let (Approval::ALLOW_HOST, None, Ok(session)) =
        (&*approval.action, approval.answer, machine.session(&approval.session_id))
    {
        session.tell(Command::Attended);
    }
}

async fn job_record(machine: &Machine, job: &Job) -> Result<Record> {
    let plan =
        machine.context.journal.plan(job.seq).await?.ok_or_else(|| no_such_record(&job.id))?;
    let (output, status) = (machine.output(job).show([0, 0], None, None).await, job.status());
    let (request, mut erased) = job_fields(&plan.request);
    let was_fed = status.was_fed && !plan.request.has_stdin_text;
    let others = [(was_fed, "stdin"), (plan.masked, "secret"), (plan.abridged, "request")];
    erased.extend(others.into_iter().filter(|(applies, _)| *applies).map(|(_, part)| part.into()));
    Ok(Record {
        id: job.id.to_string(),
        session_id: job.session_id.to_string(),
        tenant: job.tenant.clone(),
        action: job.action.clone(),
        request,
        erased,
        policy: Some(plan.ruling),
        sandbox: status.sandbox,
        created_at_ms: job.created_ms,
        queued_ms: status.started_ms.map(|started| started.saturating_sub(job.created_ms)),
        duration_ms: output.duration_ms,
        result: json!(Observation::from(output)),
        changes: Vec::new(),
    })
}
