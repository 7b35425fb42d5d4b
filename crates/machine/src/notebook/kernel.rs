//! Starts a cell's kernel, once the cell is admitted and its turn has come.

use std::sync::Arc;
use std::time::Duration;

use runward_journal::{JobId, Request, Status};
use runward_protocol::{Error, ErrorKind, Ipython, Result, Work};
use runward_supervisor::Outcome;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::admission::hand_over;
use crate::job::Job;
use crate::judge::judge;
use crate::output::JobOutput;
use crate::session::{NewJob, Session};
use crate::stages::Requested;

/// The exit code with which `kernel.py` says that ipykernel is not installed.
const NO_IPYKERNEL: i32 = 86;
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Waits until the kernel runs, or until `stop`. Returns a note for the cell's result if an earlier kernel had died.
pub async fn ensure(
    session: &Arc<Session>,
    name: &str,
    path: Option<String>,
    stop: &Notify,
) -> Result<Option<String>> {
    let context = &session.context;
    let is_kernel = |job: &Job| {
        job.session_id == session.id && job.action == Request::KERNEL_ACTION && job.label() == name
    };
    let (job, had_died) = match context.jobs.select(|job| is_kernel(job) && !job.is_closed()).pop()
    {
        Some(running) => (running, false),
        None => {
            let earlier = context.journal.earlier_kernel(&session.id, name).await?;
            (start(session, name, path).await?, earlier.is_some())
        }
    };
    tokio::select! {
        _ = context.lifecycle.wait(Some(Instant::now() + START_TIMEOUT), job.wait_for(Status::is_over)) => {}
        () = stop.notified() => {}
    }
    let unavailable =
        |message: &str, suggestion| Error::new(ErrorKind::AdapterUnavailable, message, suggestion);
    match job.status().outcome() {
        Some(Outcome::Exited { code: 0 }) => Ok(had_died.then(|| {
            "The last kernel had died, so this cell ran in a new one, without its variables.".into()
        })),
        Some(Outcome::Exited { code: NO_IPYKERNEL }) => Err(unavailable(
            "the session's Python has no ipykernel",
            "Run `python3 -m pip install ipykernel` in this session, or activate a venv that has it.",
        )),
        _ => {
            let output = JobOutput { context, job: &job, session: Some(Arc::clone(session)) };
            let output = output.show([0, 0], None, Some(1000)).await;
            let cause = output.message.unwrap_or(output.stderr);
            Err(unavailable(
                &format!("the kernel did not start ({}): {cause}", job.id),
                "It needs Python 3, and `python3 -m pip install ipykernel`.",
            ))
        }
    }
}

async fn start(session: &Arc<Session>, name: &str, path: Option<String>) -> Result<Arc<Job>> {
    let work = Work::Ipython(Ipython { code: String::new(), kernel_id: Some(name.into()) });
    let timeout_secs = START_TIMEOUT.as_secs_f64();
    let request = Request { timeout_secs, path, starts_kernel: true, ..Request::of(work) };
    let requested = Requested { request: request.into(), private: Arc::default(), by_owner: false };
    let judged = judge(session, requested).await?;
    let job = NewJob { id: JobId::random(), judged, key: None, durable: false, reservation: None };
    hand_over(session, job).await
}
