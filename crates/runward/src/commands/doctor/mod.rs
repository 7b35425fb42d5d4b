//! `doctor`: tries each capability for real, without a server.

mod probe;
mod state_dir;

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use runward_engine::Config;
use serde::Serialize;
use serde_json::{Value, json};

use self::probe::Probe;
use super::remedies;
use super::setup::standing::{self, Standing};
use crate::agents::Agent;
use crate::dirs::Dirs;
use crate::terminal::{escaped, print, print_json, print_table};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Finding {
    Ok {
        detail: String,
    },
    /// Commands run without it.
    Warning {
        detail: String,
        fix: String,
    },
    /// No command runs until it is mended.
    Failed {
        detail: String,
        fix: String,
    },
}

impl Finding {
    fn optional(result: Result<String>, fix: impl Into<String>) -> Self {
        match result {
            Ok(detail) => Self::Ok { detail },
            Err(error) => Self::Warning { detail: format!("{error:#}"), fix: fix.into() },
        }
    }

    fn required(result: Result<String>, fix: impl Into<String>) -> Self {
        match result {
            Ok(detail) => Self::Ok { detail },
            Err(error) => Self::Failed { detail: format!("{error:#}"), fix: fix.into() },
        }
    }
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let (config, finding) = load_config(&dirs);
    let mut findings = vec![("config", finding), ("state_dir", state_dir::examine(&dirs.state))];
    for (name, level, fix) in remedies::levels() {
        let tried = async { Probe::open(&dirs, &config, Some(level)).await?.finish().await };
        findings.push((name, Finding::optional(tried.await, fix)));
    }
    findings.extend(try_commands(&dirs, &config).await);
    findings.extend(
        Agent::value_variants().iter().filter_map(|it| Some((it.word(), examine_agent(*it)?))),
    );

    let can_run = !findings.iter().any(|(_, finding)| matches!(finding, Finding::Failed { .. }));
    let checks: Vec<_> =
        findings.into_iter().map(|(name, finding)| Check { name, finding }).collect();
    if args.json {
        print_json(&json!({"can_run_commands": can_run, "checks": checks}))?;
    } else {
        print_report(&checks)?;
        print(if can_run { "\nCommands can run.\n" } else { "\nCommands cannot run.\n" })?;
    }
    Ok(if can_run { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `None` for an agent that is not installed.
fn examine_agent(agent: Agent) -> Option<Finding> {
    let result = match Standing::of(agent) {
        Ok(Standing::NotInstalled) => return None,
        Ok(Standing::InForce) => {
            Ok(format!("{}. Outside: {}", standing::effect(agent), standing::stays_outside(agent)))
        }
        Ok(Standing::NotSetUp) => Err(anyhow!("its own shell does not go through runward")),
        Ok(Standing::Broken(problems)) => Err(anyhow!("not in force: {}", problems.join("; "))),
        Err(error) => Err(error),
    };
    Some(Finding::optional(result, format!("Run: runward setup {}", agent.word())))
}

/// With a faulty file, the other probes use the defaults.
fn load_config(dirs: &Dirs) -> (Config, Finding) {
    let path = dirs.config.display();
    match Config::load(&dirs.config, dirs.config_is_named) {
        Ok(config) if dirs.config.exists() => (config, Finding::Ok { detail: path.to_string() }),
        Ok(config) => (config, Finding::Ok { detail: format!("the defaults: there is no {path}") }),
        Err(error) => {
            let fix = format!("Correct {path}, or name another file with --config.");
            (Config::default(), Finding::Failed { detail: error.to_string(), fix })
        }
    }
}

/// At the level that a server would take, since a tool that the sandbox hides is of no use.
async fn try_commands(dirs: &Dirs, config: &Config) -> Vec<(&'static str, Finding)> {
    let probe = Probe::open(dirs, config, None).await;
    let mut findings = Vec::new();
    for (name, action, fields, fix) in tools() {
        let finding = match &probe {
            Ok(probe) => Finding::optional(probe.run(action, fields).await, fix),
            Err(_) => break,
        };
        findings.push((name, finding));
    }
    let tried = async { probe?.finish().await };
    findings.insert(0, ("commands", Finding::required(tried.await, remedies::FOR_COMMANDS)));
    findings
}

const BASH_CHECK: &str = r#"[ "$BASH_VERSINFO" -ge 4 ] && echo "bash $BASH_VERSION" && exit
echo "bash $BASH_VERSION misreads some here-documents, so those are refused" >&2; exit 1"#;

/// The name of each check, the action that tries it, that action's fields, and the remedy.
fn tools() -> impl Iterator<Item = (&'static str, &'static str, Value, &'static str)> {
    let script = |language, script| json!({"language": language, "script": script});
    let process = |executable, args: &[&str]| json!({"executable": executable, "args": args});
    [
        (
            "bash",
            "run_script",
            script("bash", BASH_CHECK),
            if cfg!(windows) {
                "Install Git for Windows. Until then, command lines are run by PowerShell."
            } else {
                "Install bash 4 or later, and put it on PATH. With no bash at all, command lines are run by sh."
            },
        ),
        (
            "sh",
            "run_script",
            script("sh", "echo 'ran a script'"),
            "Install a POSIX shell as /bin/sh.",
        ),
        (
            "powershell",
            "run_script",
            script("powershell", "\"PowerShell $($PSVersionTable.PSVersion)\""),
            "For PowerShell scripts, install PowerShell 7 and put pwsh on PATH.",
        ),
        ("git", "run_process", process("git", &["--version"]), "Install git and put it on PATH."),
        (
            "notebook_kernel",
            "run_process",
            process(
                "python3",
                &["-c", "import ipykernel; print('ipykernel', ipykernel.__version__)"],
            ),
            "For notebook cells, install Python 3 and run: python3 -m pip install ipykernel",
        ),
    ]
    .into_iter()
    // On Windows sh comes with bash, and there are no notebook cells.
    .filter(|(name, ..)| cfg!(unix) || !["sh", "notebook_kernel"].contains(name))
}

fn print_report(checks: &[Check]) -> Result<()> {
    let mut rows = Vec::new();
    let mut advice = String::new();
    for Check { name, finding } in checks {
        let (status, detail, fix) = match finding {
            Finding::Ok { detail } => ("ok", detail, None),
            Finding::Warning { detail, fix } => ("warning", detail, Some(fix)),
            Finding::Failed { detail, fix } => ("FAILED", detail, Some(fix)),
        };
        let mut lines = detail.lines();
        rows.push([status, name, lines.next().unwrap_or_default()].map(String::from));
        if let Some(fix) = fix {
            // Not indented, so that commands can be pasted.
            advice += &format!("\n{name}:\n");
            advice.extend(lines.chain(fix.lines()).map(|line| escaped(line) + "\n"));
        }
    }
    print_table(rows)?;
    print(&advice)
}
