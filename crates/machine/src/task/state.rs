//! What only a session's task touches.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use runward_journal::{
    JobId, NamedShell, Permissions, Plan, Request, SessionRecord, Status, StoredApproval,
    Transaction,
};
use runward_protocol::{Error, MimeBundle, Result, Work};
use runward_proxy::HostRule;
use runward_supervisor::{Connection, Hello, InputOutcome, NetworkState};
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;

use crate::consent::Approvals;
use crate::context::Context;
use crate::files::exec::has_exec_files;
use crate::job::Job;
use crate::keys::HeldKey;
use crate::scheduler::{Effect, Event, Needs, Scheduler};
use crate::session::{Reply, Session};
use crate::stages::{Admitted, Judged};

/// After the journal or the supervisor has failed.
pub const RETRY_DELAY: Duration = Duration::from_millis(500);

pub struct Task {
    pub(super) context: Arc<Context>,
    pub(super) session: Arc<Session>,
    pub(super) scheduler: Scheduler,
    /// Asked for by the scheduler, and not yet carried out.
    pub(super) effects: VecDeque<Effect>,
    pub(super) jobs: HashMap<JobId, Tracked>,
    pub(super) approvals: Approvals,
    /// Writes and preparations that are under way. The task goes on meanwhile, so writes can share a commit.
    pub(super) pending: FuturesUnordered<BoxFuture<'static, (JobId, Completion)>>,
    /// Callers that wait for a job to start, to end or to be left waiting.
    pub(super) unsettled: Vec<(JobId, Reply<Result<()>>)>,
    pub(super) supervisor: Option<Supervisor>,
    /// Since the last success: how many tries to reach a supervisor have failed, and why the last did.
    pub(super) connect_failures: (u32, String),
    /// One of the machine's slots for each job that holds one.
    pub(super) slots: Vec<OwnedSemaphorePermit>,
    pub(super) retry_at: Option<Instant>,
    /// When the supervisor last had work.
    pub(super) last_busy: Instant,
    /// The session is older than a loss that the journal could not repair.
    pub(super) may_lack_keys: bool,
    /// The hosts whose questions somebody has seen.
    pub(super) seen_hosts: Vec<HostRule>,
    /// The files in the session's own home that a result has already told of.
    pub(super) told_private: HashSet<PathBuf>,
    /// A sentence for each job that the user has stopped since the last result.
    pub(super) untold_stops: Vec<String>,
    /// Seatbelt's rules cannot be changed, so its sandbox is built for what the latest job may do.
    pub(super) latest_permissions: Permissions,
}

/// An open job.
pub(super) struct Tracked {
    pub job: Arc<Job>,
    pub plan: Arc<Plan>,
    /// `None` for a job from before this task until it is judged again, and once a job is over.
    pub admitted: Option<Admitted>,
    /// The digest of the approval that admitted the job.
    pub approved_digest: Option<String>,
    /// Approvals that the job has used up, which the journal does not know yet.
    pub uses: Vec<StoredApproval>,
    /// What answers to earlier questions about this work have opened for the job.
    pub given: Permissions,
    /// The approvals that were answered `once` while it had processes.
    pub answered_midway: Vec<String>,
    /// Held until the journal has the job.
    pub claims: (Option<HeldKey>, Option<Arc<()>>),
    /// The latest status. Callers see a result only after the journal has been given it.
    pub status: Status,
    /// What the job's result is committed with.
    pub left: Option<LeftState>,
    /// The job's row has another plan than `plan`.
    pub plan_changed: bool,
    /// The job may have a file of saved input.
    pub has_saved_input: bool,
    /// Sentences for the job's final `message`.
    pub notes: Vec<String>,
    /// Ends the job's preparation early.
    pub stop: Arc<Notify>,
}

/// What a job's end changes besides the job, in the same commit so that it happens exactly once.
pub(super) enum LeftState {
    Session,
    Shell(String, NamedShell),
    Results(Vec<MimeBundle>),
}

pub(super) enum Completion {
    /// The commit's result, and then the sync's.
    Written(Result<Result<()>>),
    /// The error is the status with which the job ends.
    JudgedAgain(Result<Box<Judged>, Box<Status>>),
    /// With any note for the job's result.
    Provided(Result<Option<String>>),
}

pub(super) struct Supervisor {
    pub connection: Connection,
    /// Without its jobs.
    pub hello: Hello,
    pub fit: Fit,
    pub inputs: HashMap<u64, Reply<InputOutcome>>,
    pub network_requests: HashMap<u64, Reply<Result<NetworkState>>>,
    pub last_request: u64,
}

/// How the supervisor's sandbox compares with the sandbox that the session should have now. A sandbox cannot change
/// while it holds processes, and is replaced as soon as it holds none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Current,
    /// It was built with other paths open, which makes no difference to a job.
    Amended,
    /// It shows other files, or has other limits.
    Dated,
    /// It has another level or workspace, so no new job may start in it.
    Wrong,
}

impl Tracked {
    pub fn new(job: Arc<Job>, plan: Arc<Plan>) -> Self {
        Self {
            status: job.status(),
            job,
            plan,
            admitted: None,
            approved_digest: None,
            uses: Vec::new(),
            given: Permissions::default(),
            answered_midway: Vec::new(),
            claims: (None, None),
            left: None,
            plan_changed: false,
            has_saved_input: false,
            notes: Vec::new(),
            stop: Arc::default(),
        }
    }
}

impl Task {
    pub fn new(session: &Arc<Session>) -> Self {
        let context = Arc::clone(&session.context);
        Self {
            scheduler: Scheduler::new(
                context.config.max_concurrent_jobs(),
                session.state.lock().version,
            ),
            context,
            session: Arc::clone(session),
            effects: VecDeque::new(),
            jobs: HashMap::new(),
            approvals: Approvals(Vec::new()),
            pending: FuturesUnordered::new(),
            unsettled: Vec::new(),
            supervisor: None,
            connect_failures: Default::default(),
            slots: Vec::new(),
            may_lack_keys: false,
            seen_hosts: Vec::new(),
            told_private: HashSet::new(),
            untold_stops: Vec::new(),
            latest_permissions: Permissions::default(),
            retry_at: None,
            last_busy: Instant::now(),
        }
    }

    pub(super) fn step(&mut self, event: Event) {
        if self.context.lifecycle.is_shutting_down() {
            self.scheduler.hold();
        }
        self.effects.extend(self.scheduler.step(event));
    }

    pub(super) fn tracked(&mut self, job: &JobId) -> &mut Tracked {
        self.jobs.get_mut(job).expect("the scheduler names only tracked jobs")
    }

    pub(super) fn begin(
        &mut self,
        job: JobId,
        work: impl Future<Output = Completion> + Send + 'static,
    ) {
        self.pending.push(work.map(|completion| (job, completion)).boxed());
    }

    pub(super) fn send(&mut self, request: &runward_supervisor::Request, payload: &[u8]) {
        self.supervisor
            .iter_mut()
            .for_each(|supervisor| supervisor.connection.send(request, payload));
    }

    pub(super) fn retry_later(&mut self) {
        self.retry_at.get_or_insert_with(|| Instant::now() + RETRY_DELAY);
    }

    /// Makes the judgements so far stale. Call it after the change can be read.
    pub(super) fn state_changed(&mut self) {
        let version = {
            let mut state = self.session.state.lock();
            state.version += 1;
            state.version
        };
        self.step(Event::StateChanged(version));
    }

    pub(super) fn set_record(&mut self, record: SessionRecord) {
        self.session.state.lock().record = record.into();
        self.state_changed();
    }
}

/// Hands `transaction` to the journal now, and gives the future of its [`Completion::Written`].
pub(super) fn write(
    context: &Context,
    transaction: Transaction,
    sync: bool,
) -> impl Future<Output = Completion> + use<> {
    let (commit, sync) = (context.journal.write(transaction), sync.then(|| context.journal.sync()));
    async move {
        // The sync ends last, so waiting for it first wakes the task once.
        let synced: Result<(), Error> = match sync {
            Some(sync) => sync.await,
            None => Ok(()),
        };
        Completion::Written(commit.await.map(|_| synced))
    }
}

pub(super) fn needs(request: &Request) -> Needs {
    let is_cell = matches!(request.work, Work::Ipython(_)) && !request.starts_kernel;
    let lane = match &request.work {
        Work::Ipython(cell) if is_cell => Some(format!("kernel {}", cell.kernel())),
        work => work.shell_id().map(|shell_id| format!("shell {shell_id}")),
    };
    Needs {
        lane: lane.map(Arc::from),
        // A job that waits for input could hold a slot for ever. A kernel starts on the slots of its cell.
        session_slot: !request.takes_input() && !request.starts_kernel,
        machine_slot: !request.starts_kernel,
        preparation: is_cell || has_exec_files(&request.work),
    }
}
