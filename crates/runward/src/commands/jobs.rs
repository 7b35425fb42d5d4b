//! `jobs` and `stop`.

use std::process::ExitCode;

use anyhow::{Error, Result, anyhow};
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::limits::MAX_PAGE_JOBS;
use runward_protocol::{
    Action, ExecutionState, JobSummary, ListJobs, Observation, OutputMode, StopJob,
};

use super::unexpected;
use crate::connect::{Link, Supervisors};
use crate::dirs::Dirs;
use crate::terminal::{age, duration, notice, print, print_json, print_listing};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only the jobs of this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only jobs in this state, such as running
    #[arg(long)]
    state: Option<ExecutionState>,
    /// At most this many [default: 50]
    #[arg(short = 'n', long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_PAGE_JOBS)))]
    limit: Option<u32>,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// The job
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn list(dirs: Dirs, args: ListArgs) -> Result<ExitCode> {
    let ListArgs { session: session_id, state, limit, cursor, json } = args;
    let action = Action::ListJobs(ListJobs { session_id, state, limit, cursor });
    let link = match Link::open(dirs.clone()).await {
        Ok(link) => link,
        Err(error) => {
            let Some(supervisors) = Supervisors::reach(&dirs).await else { return Err(error) };
            return Err(with_live_jobs(error, &supervisors));
        }
    };
    match link.act(&action).await? {
        observation if json => print_json(&observation)?,
        Observation::JobList(list) => {
            let header = ["JOB", "SESSION", "STATE", "EXIT", "AGE", "TOOK", "COMMAND"];
            let rows = list.jobs.into_iter().map(row);
            print_listing(header, rows)?;
            if let Some(cursor) = list.next_cursor {
                notice(format_args!("for older jobs, add --cursor {cursor}"));
            }
        }
        other => return Err(unexpected(&other)),
    }
    Ok(ExitCode::SUCCESS)
}

fn row(job: JobSummary) -> [String; 7] {
    let state = match job.background.len() {
        0 => job.execution_state.to_string(),
        count => format!("{} +{count} bg", job.execution_state),
    };
    let exit = job.exit_code.map_or_else(|| "-".into(), |code| code.to_string());
    let (age, took) = (age(job.created_at_ms), duration(job.duration_ms));
    [job.job_id, job.session_id, state, exit, age, took, job.command]
}

pub async fn stop(dirs: Dirs, args: StopArgs) -> Result<ExitCode> {
    let link = match Link::open(dirs.clone()).await {
        Ok(link) => link,
        Err(error) => return stop_without_server(&dirs, &args, error).await,
    };
    let action = Action::StopJob(StopJob {
        job_id: args.id,
        output: Some(OutputMode::Exact),
        max_output_bytes: (!args.json).then_some(0),
        by_user: true,
    });
    match link.act(&action).await? {
        observation if args.json => print_json(&observation)?,
        Observation::ShellOutput(job) => {
            print(&format!("{} {}\n", job.job_id, job.execution_state))?;
        }
        other => return Err(unexpected(&other)),
    }
    Ok(ExitCode::SUCCESS)
}

/// The job may be the very reason that no server can start, if it has filled the disk.
async fn stop_without_server(dirs: &Dirs, args: &StopArgs, no_server: Error) -> Result<ExitCode> {
    let Some(mut supervisors) = Supervisors::reach(dirs).await else { return Err(no_server) };
    let Some(state) = supervisors.stop(&args.id).await? else {
        return Err(with_live_jobs(no_server, &supervisors));
    };
    supervisors.close().await;
    notice(format_args!("{no_server:#}; the job was stopped without one"));
    if args.json {
        print_json(&serde_json::json!({"job_id": args.id, "execution_state": state}))?;
    } else {
        print(&format!("{} {state}\n", args.id))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn with_live_jobs(no_server: Error, supervisors: &Supervisors) -> Error {
    match supervisors.live_jobs().join(", ") {
        none if none.is_empty() => no_server,
        jobs => anyhow!("{no_server:#}; `runward stop` can still end these live jobs: {jobs}"),
    }
}
