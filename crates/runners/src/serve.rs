//! The runner's side of a link: it carries out the server's calls on its own machine.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{BoxStream, unfold};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use runward_journal::{JobId, RunnerHello, SessionId, Status};
use runward_machine::offload::{blocking, catching, detached};
use runward_machine::{
    Control, Item, Job, Machine, SessionBackend, Submission, mask_error, no_such_job,
    no_such_snapshot, resolve_existing_part,
};
use runward_protocol::{Error, ErrorKind, FileWritten, JobRequest, Result, SessionInfo, random_id};
use serde::Serialize;
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};

use crate::calls::{Call, NewSession, PROTOCOL, Report, decode, frame, tell_the_same, unframe};
use crate::link::LinkEnd;

/// Serves one machine to a server, over one link after another.
pub struct Server {
    machine: Arc<Machine>,
    /// Tells this process from others that join under the same name.
    instance: String,
    admissions: watch::Sender<Admissions>,
}

/// Jobs are taken only from the newest link, so a job that is neither known nor on its way in never will be.
#[derive(Default)]
struct Admissions {
    newest_link: u64,
    under_way: HashSet<JobId>,
}

/// What lasts as long as one link.
struct Served {
    server: Arc<Server>,
    link_number: u64,
    downloads: Mutex<HashMap<u64, BoxStream<'static, io::Result<Bytes>>>>,
    uploads: Mutex<HashMap<u64, Upload>>,
}

type Upload = (mpsc::Sender<Option<Bytes>>, JoinHandle<Result<FileWritten>>);

impl Server {
    /// The server can name only paths under `roots`, which are real paths.
    pub fn new(machine: Arc<Machine>, roots: Vec<PathBuf>) -> Arc<Self> {
        machine.context.roots.set(roots);
        Arc::new(Self { machine, instance: random_id("", 20), admissions: Default::default() })
    }

    /// What the runner says when it joins.
    pub fn hello(&self) -> RunnerHello {
        let (status, context) = (self.machine.status(true), &self.machine.context);
        RunnerHello {
            protocol: PROTOCOL,
            instance: self.instance.clone(),
            journal: context.journal.identity.to_string(),
            version: status.version,
            platform: status.platform,
            shell: status.shell,
            capabilities: status.capabilities,
            sandbox: status.sandbox,
            job_limit: status.job_concurrency.limit,
            retention: context.config.retention.max_age(),
        }
    }

    /// Begins a link, which replaces every earlier one.
    pub fn serve(self: &Arc<Self>) -> LinkEnd {
        let ((answers, outgoing), (incoming, calls)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let mut link_number = 0;
        self.admissions.send_modify(|admissions| {
            admissions.newest_link += 1;
            link_number = admissions.newest_link;
        });
        let served = Served {
            server: Arc::clone(self),
            link_number,
            downloads: Mutex::default(),
            uploads: Mutex::default(),
        };
        tokio::spawn(Arc::new(served).run(calls, answers));
        LinkEnd { outgoing, incoming }
    }

    async fn create_session(&self, new: NewSession) -> Result<SessionInfo> {
        let (id, may_pull, mut record) = (new.id.clone(), new.may_pull, new.into_record());
        self.machine.context.confinement.check_limits(record.limits)?;
        if !id.is_well_formed() || self.machine.describe(&id).is_ok() {
            return Err(Error::invalid("session_id", "is not a new session's id"));
        }
        if let Some(directory) = &mut record.attached {
            *directory = self.attachable(directory).await?;
        }
        self.machine.create_session(record, may_pull).await.and_then(|_| self.machine.describe(&id))
    }

    async fn attachable(&self, directory: &Path) -> Result<PathBuf> {
        let under_a_root = |real: PathBuf| match self.machine.context.roots.allow(&real) {
            true => Ok(real),
            false => Err(operators_own(
                "attach a directory that is not under one of the runner's `--root`s",
            )),
        };
        // A path outside gets the same answer whether or not it exists.
        let named = directory.to_owned();
        under_a_root(blocking(move || resolve_existing_part(&named)).await)?;
        under_a_root(self.machine.attachable(directory).await?)
    }

    async fn submit(
        &self,
        link_number: u64,
        session: SessionId,
        job_id: JobId,
        request: JobRequest,
    ) -> Result<Report> {
        request.check()?;
        let is_wanted = job_id.is_well_formed()
            && self.admissions.send_if_modified(|admissions| {
                admissions.newest_link == link_number && admissions.under_way.insert(job_id.clone())
            });
        if !is_wanted {
            return Err(Error::invalid(
                "job_id",
                "is not a job's id, or came on a link that has been replaced",
            ));
        }
        // A job that is on disk before it starts is what lets the runner prove later that another never came.
        let submission = Submission {
            job_id: job_id.clone(),
            request,
            key: None,
            durable: true,
            reservation: None,
        };
        let accepted = catching(self.machine.submit(&session, submission)).await;
        self.admissions.send_modify(|admissions| _ = admissions.under_way.remove(&job_id));
        match accepted {
            Ok(job) => Ok(self.report(&job, true).await),
            // The server may store a refusal.
            Err(error) if error.execution_state.is_some() => {
                Err(mask_error(error, &self.machine.secrets(&session).unwrap_or_default()))
            }
            Err(error) => Err(Error::internal(error)),
        }
    }

    async fn watch(&self, job_id: &JobId, known: Option<&Status>) -> Result<Option<Report>> {
        let _ = self
            .admissions
            .subscribe()
            .wait_for(|admissions| !admissions.under_way.contains(job_id))
            .await;
        let Some(job) = self.machine.context.jobs.load(job_id).await? else { return Ok(None) };
        job.wait_for(|status| known.is_none_or(|known| !tell_the_same(known, status))).await;
        Ok(Some(self.report(&job, known.is_none()).await))
    }

    async fn report(&self, job: &Job, describe: bool) -> Report {
        let plan = if describe {
            self.machine.context.journal.plan(job.seq).await.ok().flatten()
        } else {
            None
        };
        Report {
            status: job.status(),
            description: plan.map(|plan| (job.label().to_owned(), json!(plan))),
        }
    }
}

impl Served {
    async fn run(
        self: Arc<Self>,
        mut calls: mpsc::UnboundedReceiver<Bytes>,
        answers: mpsc::UnboundedSender<Bytes>,
    ) {
        let (mut tasks, mut running) = (JoinSet::new(), HashMap::new());
        loop {
            let received = tokio::select! {
                Some(done) = tasks.join_next() => {
                    let _ = done.map(|number| running.remove(&number));
                    continue;
                }
                received = calls.recv() => received,
                () = self.server.machine.context.lifecycle.shutdown_begun() => None,
            };
            let Some((number, call)) = received.as_ref().and_then(unframe) else { return };
            let (served, answers) = (Arc::clone(&self), answers.clone());
            match decode(&call) {
                None => return,
                Some(Call::Cancel(number)) => {
                    _ = running.remove(&number).map(|task: tokio::task::AbortHandle| task.abort())
                }
                Some(call) => {
                    let task = tasks.spawn(async move {
                        let answer = catching(served.carry_out(number, call)).await;
                        // What shutting down has cut short is no answer: the server asks the next process.
                        if !served.server.machine.context.lifecycle.is_shutting_down() {
                            let _ = answers.send(
                                answer.unwrap_or_else(|error| frame(number, &Err::<(), _>(error))),
                            );
                        }
                        number
                    });
                    running.insert(number, task);
                }
            }
        }
    }

    /// Returns the frame of the answer.
    async fn carry_out(&self, number: u64, call: Call) -> Result<Bytes> {
        let (server, machine) = (Arc::clone(&self.server), &*self.server.machine);
        let job =
            async |id: &JobId| machine.context.jobs.load(id).await?.ok_or_else(|| no_such_job(id));
        let ended = || Error::invalid("transfer", "has ended");
        Ok(match call {
            Call::CreateSession(new) => {
                answer(number, detached(async move { server.create_session(new).await }).await?)
            }
            // It must run to its end even if the link does not, or the job would count as on its way in for ever.
            Call::Submit(session, id, request) => {
                let link = self.link_number;
                answer(
                    number,
                    detached(async move { server.submit(link, session, id, *request).await })
                        .await?,
                )
            }
            Call::Watch(id, known) => answer(number, server.watch(&id, known.as_deref()).await?),
            Call::Observe(id, request) => {
                let job = job(&id).await?;
                let (reason, output) = machine.observe(&job, request).await?;
                answer(number, (reason, output, job.status()))
            }
            Call::Stop(id, by_user) => {
                answer(number, machine.stop(&*job(&id).await?, by_user).await?)
            }
            Call::Input(id, input) => {
                answer(number, machine.input(&*job(&id).await?, input).await?)
            }
            Call::Extent(id, stream) => {
                answer(number, machine.extent(&*job(&id).await?, stream).await?)
            }
            Call::ReadRaw(id, cursor) => {
                answer(number, machine.read_raw(&*job(&id).await?, cursor).await?)
            }
            Call::NextEvent(id, cursor) => {
                answer(number, machine.next_event(&*job(&id).await?, cursor).await?)
            }
            Call::Act(session, action) => answer(number, machine.act(&session, action).await?),
            Call::Delete(session, path) => answer(number, machine.delete(&session, path).await?),
            Call::Control(_, Control::Allow(request)) if request.always => {
                return Err(operators_own("open a host to all of a runner's sessions"));
            }
            // A path on this machine is not the server's to name.
            Call::Control(_, Control::Grant(request)) if request.ssh_agent.is_some() => {
                return Err(operators_own("lend an SSH agent on a runner"));
            }
            Call::Control(session, control) => {
                answer(number, machine.control(&session, control).await?)
            }
            Call::Query(query) => answer(number, machine.query(query).await?),
            Call::Destroy(session) => answer(number, machine.destroy(&session).await?),
            Call::Snapshot(session, id) if id.is_well_formed() => {
                answer(number, machine.snapshot(&session, &id).await?)
            }
            Call::Snapshot(_, id) => return Err(no_such_snapshot(&id)),
            Call::Snapshots => answer(
                number,
                Vec::from_iter(
                    machine.context.snapshots.list().into_iter().map(|it| it.snapshot_id),
                ),
            ),
            Call::DropSnapshot(id) => answer(
                number,
                detached(
                    async move { server.machine.context.snapshots.delete(&id).await.map(drop) },
                )
                .await?,
            ),
            Call::Download(transfer, session, item) => {
                let file = machine.download(&session, item).await?;
                let chunks = file.chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty()));
                self.downloads.lock().insert(transfer, chunks.boxed());
                answer(number, file.size)
            }
            Call::Pull(transfer) => {
                let mut chunks = self.downloads.lock().remove(&transfer).ok_or_else(ended)?;
                let chunk = chunks.try_next().await.map_err(Error::storage)?;
                self.downloads.lock().insert(transfer, chunks);
                answer(number, chunk.unwrap_or_default())
            }
            Call::Upload(transfer, session, item) => {
                self.uploads
                    .lock()
                    .insert(transfer, start_upload(Arc::clone(&server.machine), session, item));
                answer(number, ())
            }
            Call::Push(transfer, chunk) => {
                let (sender, writer) = self.uploads.lock().remove(&transfer).ok_or_else(ended)?;
                if sender.send(chunk.clone()).await.is_err() || chunk.is_none() {
                    return Ok(answer(number, Some(writer.await.map_err(Error::internal)??)));
                }
                self.uploads.lock().insert(transfer, (sender, writer));
                answer(number, None::<FileWritten>)
            }
            Call::Release(transfer) | Call::Cancel(transfer) => {
                drop((
                    self.downloads.lock().remove(&transfer),
                    self.uploads.lock().remove(&transfer),
                ));
                answer(number, ())
            }
        })
    }
}

fn answer(number: u64, value: impl Serialize) -> Bytes {
    frame(number, &Result::<_>::Ok(value))
}

fn start_upload(machine: Arc<Machine>, session: SessionId, item: Item) -> Upload {
    let (sender, receiver) = mpsc::channel::<Option<Bytes>>(1);
    let chunks = unfold(receiver, |mut receiver| async {
        // Only `None` is a clean end. If the sender just goes, the file must stay as it was.
        let next = receiver.recv().await.ok_or_else(|| Error::invalid("body", "was cut short"));
        Some((next.transpose()?, receiver))
    });
    (sender, tokio::spawn(async move { machine.upload(&session, item, chunks.boxed()).await }))
}

fn operators_own(what: &str) -> Error {
    Error::new(
        ErrorKind::Forbidden,
        format!("the server may not {what}"),
        "Ask the runner's operator.",
    )
}
