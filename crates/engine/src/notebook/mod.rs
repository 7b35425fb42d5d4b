//! Notebook cells. A kernel is the background process of a job, and a cell is a small client of it, so both have all
//! that jobs have: the sandbox, limits, timeouts, and a life beyond the server's.

use std::path::Path;
use std::time::Duration;

use runward_protocol::{Error, ErrorKind, Ipython, JobOptions, JobRequest, Result, Work};
use runward_supervisor::{Outcome, Program};
use serde_json::json;

use crate::job::Status;
use crate::judge::Judgement;
use crate::plan::Plan;
use crate::record::hex_digest;
use crate::session::{Command, Session, Submission, not_found};
use crate::view::Shape;
use crate::{Caller, Core, lock};

pub const KERNEL_ACTION: &str = "ipython_kernel";
/// The exit code with which `kernel.py` says that ipykernel is not installed.
const NO_IPYKERNEL: i32 = 86;
const START_TIMEOUT: Duration = Duration::from_secs(60);

impl Core {
    /// Starts the kernel for a cell unless it is running, and says whether an earlier one had gone.
    pub(crate) async fn ensure_kernel(
        &self,
        caller: &Caller,
        session: &Session,
        cell: &Ipython,
        path: Option<String>,
    ) -> Result<bool> {
        let _one_at_a_time = session.kernel_starts.lock().await;
        let is_kernel = |job: &&std::sync::Arc<crate::Job>| {
            job.session_id == session.id
                && job.action == KERNEL_ACTION
                && job.label == cell.kernel()
        };
        let running = lock(&self.live)
            .values()
            .filter(is_kernel)
            .find(|job| !job.status.borrow().closed)
            .cloned();
        let was_running = running.is_some();
        let had_one = !was_running && self.journal.had_kernel(&session.id, cell.kernel())?;
        let job = match running {
            Some(job) => job,
            None => {
                let work = Work::Ipython(Ipython {
                    code: String::new(),
                    kernel_id: Some(cell.kernel().to_owned()),
                });
                let (plan, private) = Plan::new(JobRequest {
                    work,
                    options: JobOptions {
                        timeout_secs: Some(START_TIMEOUT.as_secs_f64()),
                        path,
                        ..JobOptions::default()
                    },
                });
                let plan = Plan { starts_kernel: true, ..plan };
                let submission = Submission {
                    plan,
                    private,
                    key: None,
                    caller: caller.clone(),
                    job_id: None,
                    judgement: Judgement::default(),
                    by_owner: false,
                    notes: Vec::new(),
                };
                session
                    .ask(|reply| Command::Submit(Box::new(submission), reply))
                    .await
                    .ok_or_else(|| not_found(&session.id))??
                    .job
            }
        };
        self.wait(Some(tokio::time::Instant::now() + START_TIMEOUT), job.wait_for(Status::is_over))
            .await;
        let unavailable = |message: String, suggestion: &str| {
            Err(Error::new(ErrorKind::AdapterUnavailable, message, suggestion))
        };
        match job.status().outcome() {
            Some(Outcome::Exited { code: 0 }) => Ok(had_one),
            Some(Outcome::Exited { code: NO_IPYKERNEL }) => unavailable(
                "the session's Python has no ipykernel".into(),
                "Run `python3 -m pip install ipykernel` in this session, or activate a venv that has it.",
            ),
            _ => {
                let output = self.shell_output(&job, [0, 0], Shape::new(None, Some(1000))).await;
                let cause = output.message.unwrap_or(output.stderr);
                unavailable(
                    format!("the kernel did not start ({}): {cause}", job.id),
                    "It needs Python 3, and `python3 -m pip install ipykernel`.",
                )
            }
        }
    }
}

pub fn program(plan: &Plan, cell: &Ipython, job_id: &str, scripts_dir: &Path) -> Program {
    let request = json!({
        "directory": scripts_dir.join(format!("kernel-{}", &hex_digest(cell.kernel())[..8])),
        "code": cell.code,
        "cwd": plan.cwd,
        "env_names": plan.env_names,
    });
    // The client needs only the standard library, and starts much sooner without `site`.
    let (source, options): (_, &[&str]) = if plan.starts_kernel {
        (include_str!("kernel.py"), &[])
    } else {
        (include_str!("cell.py"), &["-I", "-S"])
    };
    Program::Script {
        interpreters: vec!["python3".into(), "python".into()],
        options: options.iter().map(|option| (*option).to_owned()).collect(),
        file_name: format!("{job_id}.py"),
        // A JSON string is also a Python one.
        text: format!("{source}\nmain(json.loads({}))\n", json!(request.to_string())),
        args: Vec::new(),
        reports: !plan.starts_kernel,
    }
}
