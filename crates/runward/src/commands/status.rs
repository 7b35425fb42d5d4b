//! `status`: describes the running server, and never starts one.

use std::process::ExitCode;

use anyhow::Result;
use runward_protocol::{Action, DEFAULT_SESSION, Observation, RuntimeStatusRequest, SandboxLevel};
use serde_json::json;

use super::unexpected;
use crate::connect::{Connected, find_running};
use crate::dirs::Dirs;
use crate::terminal::{print, print_json, print_table};

/// What init scripts and systemctl use for a service that is not running.
const NOT_RUNNING: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let state_dir = dirs.state.display().to_string();
    let Some(connected) = find_running(&dirs).await? else {
        if args.json {
            print_json(&json!({"running": false, "state_dir": state_dir}))?;
        } else {
            print("no server is running\n")?;
        }
        return Ok(NOT_RUNNING.into());
    };
    connected.check_version()?;
    connected.warn_of_other_config(&dirs);
    let Connected { client, health } = connected;
    let action = Action::RuntimeStatus(RuntimeStatusRequest {});
    let status = match client.act(DEFAULT_SESSION, &action).await? {
        Observation::RuntimeStatus(status) => status,
        other => return Err(unexpected(&other)),
    };
    let server = client.server();
    if args.json {
        let mut fields = serde_json::to_value(Observation::RuntimeStatus(status))?;
        fields["running"] = true.into();
        fields["url"] = server.url.as_str().into();
        fields["pid"] = server.pid.into();
        fields["on_demand"] = health.on_demand.into();
        fields["state_dir"] = state_dir.into();
        print_json(&fields)?;
    } else {
        let load = status.job_concurrency;
        let jobs = format!(
            "{} running, {} queued ({} at once in a session)",
            load.running, load.queued, load.limit
        );
        let started = if health.on_demand { "on demand" } else { "by hand" };
        let rows = [
            ("url", server.url.clone()),
            ("pid", server.pid.to_string()),
            ("started", started.into()),
            ("version", status.version),
            ("platform", status.platform),
            ("state", state_dir),
            ("sandbox", describe(status.sandbox).into()),
            ("jobs", jobs),
            ("capabilities", status.capabilities.join(" ")),
        ];
        let shell = status.shell.map(|shell| ("shell", shell.title().to_owned()));
        let runners = status.runners.iter().map(|info| ("runner", runward_mcp::text::runner(info)));
        let questions = client.approvals().await?.approvals;
        let waiting = questions.iter().filter(|it| it.answer.is_none()).count();
        let waiting = (waiting > 0)
            .then(|| ("questions", format!("{waiting} waiting: see `runward approve`")));
        print_table(
            rows.into_iter()
                .chain(waiting)
                .chain(shell)
                .chain(runners)
                .map(|(name, value)| [name.into(), value]),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(level: SandboxLevel) -> &'static str {
    match level {
        SandboxLevel::Full => "full",
        SandboxLevel::Landlock => "landlock (weaker than full: see `runward doctor`)",
        SandboxLevel::Seatbelt => "seatbelt",
        SandboxLevel::None => "none (commands can do all that you can)",
        SandboxLevel::Unavailable => "unavailable (commands are refused: see `runward doctor`)",
    }
}
