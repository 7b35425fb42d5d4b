//! `run`: a job that behaves like a local command.

mod exit;
mod job;
mod signals;
mod stdin;

use std::cell::Cell;
use std::pin::pin;
use std::process::ExitCode;

use anyhow::{Result, bail};
use runward_images::Source;
use runward_protocol::limits::MAX_TIMEOUT_SECS;
use runward_protocol::{
    Action, Answer, CreateSession, Exec, JobOptions, JobRequest, Observation, RunProcess, RunShell,
    ShellOutput, Work, random_id,
};

pub use self::exit::OWN_FAILURE;
use self::job::Ending;
pub use self::job::Job;
use self::signals::Signals;
use super::images::showing_progress;
use super::{approvals, unexpected};
use crate::connect::{Failure, Link};
use crate::dirs::Dirs;
use crate::terminal::notice;
use crate::workspace::{self, Workspace};
use crate::{platform, refusal};

const MAY_HAVE_RUN: &str = "The command may have run: look for it with `runward jobs`.";
/// Most commands are over by then, and the first reply is all that they need.
const FIRST_WAIT_SECS: f64 = 0.025;

#[derive(clap::Args)]
#[command(
    override_usage = "runward run [OPTIONS] -c <LINE>\n       runward run [OPTIONS] -- <PROGRAM> [ARG]..."
)]
pub struct Args {
    /// A command line for bash, or on Windows without Git for PowerShell
    #[arg(short = 'c', value_name = "LINE", allow_hyphen_values = true)]
    #[arg(conflicts_with = "program", required_unless_present = "program")]
    line: Option<String>,
    /// Run the line in the embedded shell, with no host program
    #[arg(long, conflicts_with = "program")]
    embedded: bool,
    /// Run it in this container image: a registry's reference, oci:DIR[:TAG] or docker-archive:FILE
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// End the command and all that it started after this long [default: 7 days]
    #[arg(long, value_name = "SECS")]
    timeout: Option<f64>,
    /// A program and its arguments, run without a shell
    #[arg(trailing_var_arg = true)]
    program: Vec<String>,
}

/// Who reads what is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Questions are put to them, if there is a terminal.
    Person,
    /// The terminal is the agent's, and the agent may kill us to end the command.
    Model,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let here = workspace::current_dir()?;
    let workspace = Workspace::around(&here, &dirs)?;
    let mut session = workspace.run_session();
    if let Some(image) = args.image.as_ref().map(|image| Source::absolute(image, &here)) {
        session.name = session.name.map(|name| format!("{name} in {image}"));
        session.image = Some(image);
    }
    let request = job_request(args, workspace.cwd(&here)?);
    request.check().map_err(refusal::into_error)?;
    let link = Link::open(dirs).await?;
    let (code, _) = execute(&link, (&workspace, &session), &request, Audience::Person).await?;
    Ok(platform::exit_code(code))
}

/// Runs a job to its end. Returns the code to exit with, and the job's result if it was waited for.
pub async fn execute(
    link: &Link,
    (workspace, session): (&Workspace, &CreateSession),
    request: &JobRequest,
    audience: Audience,
) -> Result<(i32, Option<Box<ShellOutput>>)> {
    let made = link.create_session(session);
    let session = match &session.image {
        Some(image) => showing_progress(link, None, image, made).await?,
        None => made.await?,
    };
    if let Some(remark) = workspace.notice(&session.workspace) {
        notice(remark);
    }

    // Until here a signal just ends us, and nothing is left behind.
    let mut signals = Signals::listen()?;
    let accepted =
        submit_with_consent(link, &session.session_id, request, audience, &mut signals).await?;
    if !accepted.jobs_ahead.is_empty() {
        notice(format_args!("queued behind {}", accepted.jobs_ahead.join(", ")));
    }
    let (job, declined) = (Job { link, id: &accepted.job_id }, Cell::new(None));
    let ending = match job.print_if_whole(&accepted, &mut signals).await? {
        Some(ending) => ending,
        None => job.attend(request.options.keep_stdin, audience, &mut signals, &declined).await?,
    };
    let code = exit::report(&ending, &request.work, audience);
    let Ending::Over { job, .. } = ending else { return Ok((code, None)) };
    if let (Some(id), Audience::Person) = (&job.approval_id, audience)
        && declined.take().as_ref() != Some(id)
    {
        // Whatever comes of the offer, the exit code is the command's.
        match ask(link, id, &mut signals).await {
            Ok(None | Some(Answer::Deny)) => {}
            Ok(_) if job.retry_safe => notice("approved; run the command again"),
            Ok(_) if job.exit_code == Some(0) && job.blocked_hosts.is_empty() => notice("approved"),
            Ok(_) => notice("opened; run the command again"),
            Err(error) => notice(format_args!("{error:#}")),
        }
    }
    Ok((code, Some(job)))
}

/// A signal is no answer.
async fn ask(link: &Link, approval_id: &str, signals: &mut Signals) -> Result<Option<Answer>> {
    tokio::select! {
        answer = approvals::ask_at_terminal(link, approval_id) => answer,
        _ = signals.next() => Ok(None),
    }
}

async fn submit_with_consent(
    link: &Link,
    session_id: &str,
    request: &JobRequest,
    audience: Audience,
    signals: &mut Signals,
) -> Result<ShellOutput> {
    loop {
        let failure = match submit(link, session_id, request, signals).await? {
            Ok(Observation::ShellOutput(accepted)) => return Ok(*accepted),
            Ok(other) => return Err(unexpected(&other)),
            Err(failure) => failure,
        };
        match failure.approval_id() {
            _ if failure.may_have_acted => bail!("{failure}\n{MAY_HAVE_RUN}"),
            None => bail!("{failure}\nThe command did not run."),
            Some(id) if audience == Audience::Model => bail!(
                "{:#}\nOnly the user can run that, in a terminal of their own, or answer in `runward console`.",
                approvals::unanswered(&failure, id)
            ),
            Some(id) => match ask(link, id, signals).await? {
                Some(Answer::Once | Answer::Session | Answer::Project) => {}
                Some(Answer::Deny) => bail!("denied\nThe command did not run."),
                None => return Err(approvals::unanswered(&failure, id)),
            },
        }
    }
}

fn job_request(args: Args, cwd: Option<String>) -> JobRequest {
    let work = match args.line {
        command @ Some(_) if args.embedded => Work::Exec(Exec { command, ..Exec::default() }),
        Some(command) => Work::RunShell(RunShell { command, shell_id: None, resource: None }),
        None => {
            let mut words = args.program.into_iter();
            let executable = words.next().unwrap_or_default();
            Work::RunProcess(RunProcess { executable, args: words.collect(), resource: None })
        }
    };
    let mut options = options(cwd, args.timeout);
    if !platform::stdin_is_null() {
        // Input can be sent only once the job's id has come back.
        (options.keep_stdin, options.wait_secs) = (true, Some(0.0));
    }
    JobRequest { work, options }
}

pub fn options(cwd: Option<String>, timeout_secs: Option<f64>) -> JobOptions {
    JobOptions {
        cwd,
        path: workspace::own_path(),
        timeout_secs: Some(timeout_secs.unwrap_or(MAX_TIMEOUT_SECS)),
        wait_secs: Some(FIRST_WAIT_SECS),
        idempotency_key: Some(random_id("run-", 26)),
        ..JobOptions::default()
    }
}

/// One signal is kept until there is a job to give it to. A second means that the user will not wait for the server.
async fn submit(
    link: &Link,
    session_id: &str,
    request: &JobRequest,
    signals: &mut Signals,
) -> Result<Result<Observation, Failure>> {
    let action = Action::Job(Box::new(request.clone()));
    let mut answer = pin!(link.act_in(session_id, &action));
    let mut early = None;
    let answer = loop {
        tokio::select! {
            answer = &mut answer => break answer,
            signal = signals.next() => if early.replace(signal).is_some() {
                bail!("gave up waiting for the server\n{MAY_HAVE_RUN}");
            },
        }
    };
    signals.put_back(early);
    Ok(answer)
}
