//! Sends a recorded action again, as a new one.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::{Action, Env, Observation, Record, find_action, random_id};
use serde_json::json;

use super::difference;
use crate::commands::approvals;
use crate::commands::run::Job;
use crate::connect::Link;
use crate::dirs::Dirs;
use crate::refusal;
use crate::terminal::{notice, print};

#[derive(clap::Args)]
pub struct Args {
    /// A job or another action
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Run it although the first run is not over, or its outcome is unknown
    #[arg(long)]
    force: bool,
    /// The text that it was fed, which is not kept
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// A variable that it was given, whose value is not kept
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let link = Link::open(dirs).await?;
    let first = link.record(&args.id).await?;
    if let Some(state @ ("outcome_unknown" | "queued" | "running")) =
        first.result["execution_state"].as_str()
    {
        ensure!(
            args.force,
            "{} is {state}, so its work could be done twice\nAdd --force to run it all the same.",
            first.id
        );
    }
    let action = rebuild(&first, args)?;
    let (id, code) = send(&link, &first.session_id, &action).await?;
    let changes = difference::between(&first.result, &link.record(&id).await?.result);
    let verdict =
        if changes.is_empty() { "the same result as" } else { "a result that differs from" };
    print(&format!("{id} has {verdict} {}\n{changes}", first.id))?;
    Ok(code)
}

fn rebuild(record: &Record, args: Args) -> Result<Action> {
    let def = find_action(&record.action)
        .with_context(|| format!("{} moves raw bytes, and cannot be replayed", record.action))?;
    let env: Env = args.env.into_iter().collect();
    let mut missing = Vec::new();
    for erased in &record.erased {
        match erased.strip_prefix("env.") {
            Some(name) if env.contains_key(name) => {}
            Some(name) => missing.push(format!("--env {name}=VALUE")),
            None if erased == "secret" => bail!("its request held a secret, which was not kept"),
            None if erased == "request" => {
                bail!("its request was too large to keep, or could not be masked")
            }
            None if args.stdin.is_some() => {}
            None => missing.push("--stdin FILE".into()),
        }
    }
    ensure!(missing.is_empty(), "part of its request was not kept; give {}", missing.join(" "));

    let mut fields = record.request.clone();
    // Nobody would write to an open stdin, or close it.
    if fields.shift_remove("keep_stdin").is_some() && args.stdin.is_none() {
        notice("any input that it was sent while it ran was not kept; --stdin gives some");
    }
    if let Some(path) = args.stdin {
        let text = std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let field = if def.name == "send_input" { "input" } else { "stdin" };
        fields.insert(field.into(), text.into());
    }
    if !env.is_empty() {
        fields.insert("env".into(), json!(env));
    }
    if def.is_job {
        fields.insert("wait_secs".into(), 0.into());
    }
    let mut action = def.parse(fields).map_err(refusal::into_error)?;
    if let Some(key) = action.idempotency_key() {
        *key = Some(random_id("replay-", 26));
    }
    Ok(action)
}

/// Returns the id of the new record once it is complete, and a failure code if the action was refused.
async fn send(link: &Link, session_id: &str, action: &Action) -> Result<(String, ExitCode)> {
    let observation = loop {
        let failure = match link.act_in(session_id, action).await {
            Ok(observation) => break observation,
            Err(failure) => failure,
        };
        if let Some(id) = failure.approval_id() {
            let answer = approvals::ask_at_terminal(link, id).await?;
            answer.ok_or_else(|| approvals::unanswered(&failure, id))?;
        } else if let Some(id) = failure.refusal().and_then(|error| error.action_id.as_deref()) {
            notice(&failure);
            return Ok((id.into(), ExitCode::FAILURE));
        } else {
            return Err(failure.into());
        }
    };
    let id = match observation {
        Observation::ShellOutput(job) if action.def().is_job => {
            notice(format_args!("running as {}", job.job_id));
            Job { link, id: &job.job_id }.end().await?.job_id
        }
        other => {
            let id = json!(other)["action_id"].as_str().map(str::to_owned);
            id.ok_or_else(|| anyhow!("the server's answer names no record"))?
        }
    };
    Ok((id, ExitCode::SUCCESS))
}
