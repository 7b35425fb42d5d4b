//! The runner's side of a link: it carries out what the server asks, on its own engine.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, unfold};
use runward_protocol::{
    Action, Error, ErrorKind, FileWritten, JobRequest, Result, find_action, random_id,
};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinHandle, JoinSet};

use super::link::{Answer, ToRunner, frame, unframe};
use super::operations::PROTOCOL;
use super::{LinkEnd, Operation, RunnerHello};
use crate::job::Status;
use crate::state_dir::storage_error;
use crate::workspace::attachable;
use crate::{Caller, Engine, lock, shutting_down};

static INSTANCE: LazyLock<String> = LazyLock::new(|| random_id("", 20));

/// Jobs are taken only from the newest link, so one that is neither known nor on its way in never will be.
#[derive(Default)]
pub struct Admitting {
    newest_link: u64,
    job_ids: HashSet<String>,
}

pub type Admissions = watch::Sender<Admitting>;

enum Transfer {
    Download(BoxStream<'static, io::Result<Bytes>>),
    Upload(mpsc::Sender<Option<Bytes>>, JoinHandle<Result<FileWritten>>),
}

struct Served {
    engine: Engine,
    roots: Vec<PathBuf>,
    link_number: u64,
    transfers: Mutex<HashMap<u64, Transfer>>,
}

impl Engine {
    pub fn runner_hello(&self) -> RunnerHello {
        let status = self.0.runtime_status(&Caller::owner());
        RunnerHello {
            protocol: PROTOCOL,
            instance: INSTANCE.clone(),
            // Without one, nothing is ever concluded from this runner's silence about a job.
            journal: self.0.journal.identity().unwrap_or_else(|_| random_id("", 20)),
            version: status.version,
            platform: status.platform,
            shell: status.shell,
            capabilities: status.capabilities,
            sandbox: status.sandbox,
            job_limit: status.job_concurrency.limit,
            retention: self.0.config.retention.max_age(),
        }
    }

    /// For one connection to a server, which can attach only directories under `roots`.
    pub fn serve_server(&self, roots: Vec<PathBuf>) -> LinkEnd {
        let ((answers, outgoing), (incoming, mut calls)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel::<Bytes>());
        let engine = self.clone();
        tokio::spawn(async move {
            let mut link_number = 0;
            engine.0.admissions.send_modify(|admitting| {
                admitting.newest_link += 1;
                link_number = admitting.newest_link;
            });
            let served =
                Arc::new(Served { engine, roots, link_number, transfers: Mutex::default() });
            let (mut tasks, mut running) = (JoinSet::new(), HashMap::<u64, AbortHandle>::new());
            loop {
                let frame_in = tokio::select! {
                    Some(done) = tasks.join_next() => {
                        let _ = done.map(|number| running.remove(&number));
                        continue;
                    }
                    received = calls.recv() => received,
                    () = served.engine.0.shutdown_begun() => None,
                };
                match frame_in.as_ref().and_then(unframe) {
                    Some((ToRunner::Call { number, caller, operation }, payload)) => {
                        let (served, answers) = (Arc::clone(&served), answers.clone());
                        let task = tasks.spawn(async move {
                            let (result, payload) = match Arc::clone(&served)
                                .carry_out(&caller, *operation, payload)
                                .await
                            {
                                Ok((value, payload)) => (Ok(value), payload),
                                Err(error) => (Err(error), Bytes::new()),
                            };
                            // What shutting down has cut short is no answer: the server asks the next process.
                            if !served.engine.0.is_shutting_down() {
                                let _ = answers.send(frame(&Answer { number, result }, &payload));
                            }
                            number
                        });
                        running.insert(number, task);
                    }
                    Some((ToRunner::Cancel { number }, _)) => {
                        _ = running.remove(&number).map(|task| task.abort())
                    }
                    None => return,
                }
            }
        });
        LinkEnd { outgoing, incoming }
    }
}

fn plain(value: impl Serialize) -> (Value, Bytes) {
    (serde_json::to_value(value).expect("answers are plain data"), Bytes::new())
}

fn parse(action: &str, fields: Map<String, Value>) -> Result<Action> {
    let unknown = || {
        Error::new(
            ErrorKind::CapabilityUnavailable,
            format!("this runner has no action `{action}`"),
            "Upgrade it.",
        )
    };
    find_action(action).ok_or_else(unknown)?.parse(fields)
}

fn parse_job(action: &str, fields: Map<String, Value>) -> Result<JobRequest> {
    match parse(action, fields)? {
        Action::Job(request) => Ok(*request),
        _ => Err(Error::invalid("action", "is not a job")),
    }
}

impl Served {
    async fn carry_out(
        self: Arc<Self>,
        caller: &Caller,
        operation: Operation,
        payload: Bytes,
    ) -> Result<(Value, Bytes)> {
        let (engine, core) = (&self.engine, &self.engine.0);
        match operation {
            Operation::CreateSession { session_id, request } => {
                if !session_id.strip_prefix("ses_").is_some_and(is_plain_id) {
                    return Err(Error::invalid("session_id", "is not a session's id"));
                }
                let mut record =
                    core.describe_session(caller, request, |dir| self.attachable(dir))?;
                record.id = session_id;
                core.establish(record, u32::MAX).await.map(plain)
            }
            Operation::DestroySession { session_id } => {
                engine.destroy_session(caller, &session_id).await.map(plain)
            }
            Operation::Env { session_id, changes: None } => {
                engine.session_env(caller, &session_id).await.map(plain)
            }
            Operation::Env { session_id, changes: Some(changes) } => {
                engine.merge_env(caller, &session_id, changes).await.map(plain)
            }
            Operation::Allow { request, .. } if request.always => {
                Err(operators_own("open a host to all of a runner's sessions"))
            }
            Operation::Allow { session_id, request } => {
                engine.allow_host(caller, &session_id, request).await.map(plain)
            }
            Operation::Publish { session_id, request } => {
                engine.publish_port(caller, &session_id, request).await.map(plain)
            }
            // A path on this machine is not the server's to name.
            Operation::Grant { request, .. } if request.ssh_agent.is_some() => {
                Err(operators_own("lend an SSH agent on a runner"))
            }
            Operation::Grant { session_id, request } => {
                engine.grant_access(caller, &session_id, request).await.map(plain)
            }
            Operation::CheckPolicy { session_id, action, fields } => engine
                .check_policy(caller, &session_id, parse_job(&action, fields)?)
                .await
                .map(plain),
            Operation::Act { session_id, action, fields } => {
                engine.act(caller, &session_id, parse(&action, fields)?).await.map(plain)
            }
            Operation::Submit { session_id, job_id, action, fields } => {
                // It must run to its end even if the link does not, or the job would count as on its way in for ever.
                let submit = Arc::clone(&self).submit(
                    caller.clone(),
                    session_id,
                    job_id,
                    parse_job(&action, fields)?,
                );
                tokio::spawn(submit).await.map_err(storage_error)?.map(plain)
            }
            Operation::Watch { job_id, known } => {
                self.watch(&job_id, known.as_deref()).await.map(plain)
            }
            Operation::Observe(request) => {
                let job =
                    core.find_job(caller, request.jobs.first().map_or("", |asked| &asked.job_id))?;
                Ok(plain((core.observe_here(caller, request).await?, job.status())))
            }
            Operation::Stop { job_id } => {
                core.stop(&*core.find_job(caller, &job_id)?).await.map(plain)
            }
            Operation::Stdin { job_id, offset, close } => {
                engine.write_stdin(caller, &job_id, offset, payload, close).await.map(plain)
            }
            Operation::Event { job_id, after, output, follow } => engine
                .events(caller, &job_id, after.as_deref(), output, follow)
                .await?
                .next()
                .await
                .ok_or_else(shutting_down)
                .map(plain),
            Operation::Extent { job_id, stream } => {
                let output = engine.raw_output(caller, &job_id, stream).await?;
                let gap_from = |start| output.first_gap(start..output.total());
                Ok(plain((
                    output.total(),
                    std::iter::successors(gap_from(0), |gap| gap_from(gap.end)).collect::<Vec<_>>(),
                )))
            }
            Operation::Output { job_id, stream, offset, end, follow } => {
                let output = engine.raw_output(caller, &job_id, stream).await?;
                let mut chunks = match end {
                    Some(end) => output.read(offset..end),
                    None => output.follow(offset, follow),
                };
                Ok((
                    Value::Null,
                    chunks.next().await.transpose().map_err(storage_error)?.unwrap_or_default(),
                ))
            }
            Operation::Console(asked) => engine.answer_console(caller, asked).await.map(plain),
            Operation::Approvals => engine.approvals(caller).await.map(plain),
            Operation::Approval { id, answer: None } => {
                engine.approval(caller, &id).await.map(plain)
            }
            Operation::Approval { id, answer: Some(answer) } => {
                engine.answer_approval(caller, &id, answer).await.map(plain)
            }
            Operation::Record { id } => engine.record(caller, &id).await.map(plain),
            Operation::DeleteFile { session_id, path } => {
                engine.delete_file(caller, &session_id, &path).await.map(plain)
            }
            Operation::Download { transfer, session_id, path } => {
                let file = engine.download(caller, &session_id, &path).await?;
                let chunks = file
                    .chunks
                    .filter(|chunk| std::future::ready(!chunk.as_ref().is_ok_and(Bytes::is_empty)));
                lock(&self.transfers).insert(transfer, Transfer::Download(chunks.boxed()));
                Ok(plain(file.size))
            }
            Operation::Upload { transfer, session_id, path } => {
                lock(&self.transfers)
                    .insert(transfer, self.start_upload(caller.clone(), session_id, path));
                Ok(plain(()))
            }
            Operation::Transfer { transfer } => self.advance(transfer, payload).await,
            Operation::Release { transfer } => {
                Ok(plain(lock(&self.transfers).remove(&transfer).is_some()))
            }
        }
    }

    fn attachable(&self, dir: &Path) -> Result<PathBuf> {
        let is_allowed = |dir: &Path| {
            self.roots
                .iter()
                .filter_map(|root| runward_os::real_path(root).ok())
                .any(|root| dir.starts_with(root))
        };
        // A path outside gets the same answer whether or not it exists.
        if !is_allowed(&crate::workspace::resolve_existing_part(dir)) {
            return Err(operators_own(
                "attach a directory that is not under one of the runner's `--root`s",
            ));
        }
        attachable(dir, self.engine.state_dir(), &self.engine.0.config_path).and_then(|real| {
            is_allowed(&real).then_some(real).ok_or_else(|| operators_own("attach that directory"))
        })
    }

    async fn submit(
        self: Arc<Self>,
        caller: Caller,
        session_id: String,
        job_id: String,
        request: JobRequest,
    ) -> Result<Status> {
        let core = &self.engine.0;
        let is_wanted = job_id.strip_prefix("job_").is_some_and(is_plain_id)
            && core.admissions.send_if_modified(|admitting| {
                admitting.newest_link == self.link_number
                    && admitting.job_ids.insert(job_id.clone())
            });
        if !is_wanted {
            return Err(Error::invalid(
                "job_id",
                "is not a job's id, or came on a link that has been replaced",
            ));
        }
        let accepted = core.submit(&caller, &session_id, request, Some(job_id.clone())).await;
        core.admissions.send_modify(|admitting| _ = admitting.job_ids.remove(&job_id));
        accepted.map(|accepted| accepted.job.status())
    }

    async fn watch(&self, job_id: &str, known: Option<&Status>) -> Result<Option<Status>> {
        let core = &self.engine.0;
        let _ = core
            .admissions
            .subscribe()
            .wait_for(|admitting| !admitting.job_ids.contains(job_id))
            .await;
        let Some(job) = core.load_job(job_id)? else { return Ok(None) };
        job.wait_for(|status| known.is_none_or(|known| !known.tells_the_same(status))).await;
        Ok(Some(job.status()))
    }

    fn start_upload(&self, caller: Caller, session_id: String, path: String) -> Transfer {
        let ((sender, receiver), engine) = (mpsc::channel::<Option<Bytes>>(1), self.engine.clone());
        let chunks = unfold(receiver, |mut receiver| async {
            // Only `None` is a clean end. If the sender just goes, the file must stay as it was.
            let next =
                receiver.recv().await.ok_or_else(|| storage_error("the upload was cut short"));
            Some((next.transpose()?, receiver))
        });
        Transfer::Upload(
            sender,
            tokio::spawn(async move {
                engine.upload(&caller, &session_id, &path, chunks.boxed()).await
            }),
        )
    }

    async fn advance(&self, number: u64, payload: Bytes) -> Result<(Value, Bytes)> {
        let mut transfer = lock(&self.transfers)
            .remove(&number)
            .ok_or_else(|| storage_error("the transfer has ended"))?;
        let bytes = match &mut transfer {
            Transfer::Download(chunks) => {
                chunks.next().await.transpose().map_err(storage_error)?.unwrap_or_default()
            }
            Transfer::Upload(sender, writer) => {
                let chunk = Some(payload).filter(|payload| !payload.is_empty());
                if sender.send(chunk.clone()).await.is_err() || chunk.is_none() {
                    return writer.await.map_err(storage_error)?.map(plain);
                }
                Bytes::new()
            }
        };
        lock(&self.transfers).insert(number, transfer);
        Ok((Value::Null, bytes))
    }
}

/// It becomes part of a path.
fn is_plain_id(id: &str) -> bool {
    (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn operators_own(what: &str) -> Error {
    Error::new(
        ErrorKind::Forbidden,
        format!("the server may not {what}"),
        "Ask the runner's operator.",
    )
}
