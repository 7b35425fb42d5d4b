//! `setup`: puts an agent's shell behind runward, checks that, and takes it back.

mod document;
mod gemini_rules;
mod plan;
mod receipt;
pub mod standing;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::plan::Plan;
use self::receipt::{Receipt, Step};
use self::standing::Standing;
use super::remedies;
use crate::agents::Agent;
use crate::dirs::Dirs;
use crate::terminal::{escaped, print, print_table};

/// What a model is told when it calls an agent's own shell that the set-up has switched off.
const SHELL_IS_OFF: &str =
    "This shell is switched off. Use the run_shell tool of the runward MCP server.";

#[derive(clap::Args)]
pub struct Args {
    /// [default: list the agents that are installed]
    agent: Option<Agent>,
    /// Say whether it is in force, and change nothing
    #[arg(long)]
    check: bool,
    /// Take it back
    #[arg(long, conflicts_with = "check", requires = "agent")]
    remove: bool,
}

pub fn main(dirs: &Dirs, args: Args) -> Result<ExitCode> {
    let Some(agent) = args.agent else { return list().map(|()| ExitCode::SUCCESS) };
    if args.remove {
        return remove(agent).map(|()| ExitCode::SUCCESS);
    } else if !args.check {
        install(agent, dirs)?;
    }
    report(agent)
}

fn list() -> Result<()> {
    let mut rows = Vec::new();
    for &agent in Agent::value_variants() {
        let word = agent.word();
        let standing = match Standing::of(agent)? {
            Standing::NotInstalled => continue,
            Standing::NotSetUp => format!("not set up: run `runward setup {word}`"),
            Standing::Broken(_) => format!("not in force: see `runward setup {word} --check`"),
            Standing::InForce => "in force".into(),
        };
        rows.push([agent.title().into(), standing]);
    }
    if rows.is_empty() {
        return print("No agent was found. Name one: claude, codex, gemini, opencode or cursor.\n");
    }
    print_table(rows)
}

fn install(agent: Agent, dirs: &Dirs) -> Result<()> {
    let (directory, plan) = (plan::directory(agent)?, Plan::new(agent, dirs)?);
    let earlier = Receipt::load(&directory)?;
    let is_current = |it: &Receipt| {
        it.steps.iter().map(|step| &step.setting).eq(&plan.settings)
            && it.own_files == plan.own_files
            && standing::missing_parts(it).is_empty()
    };
    if earlier.as_ref().is_some_and(is_current) {
        return say("Nothing had to change.");
    }
    let mut texts = earlier.map(|it| it.take_back()).transpose()?.unwrap_or_default();
    let receipt = Receipt::carry_out(&plan, &mut texts)?;
    if !dirs.config.exists() {
        // A configuration that is named must exist.
        texts.insert(
            dirs.config.clone(),
            Some("# runward's settings. Every key has a default.\n".into()),
        );
    }
    receipt::check_writable(&texts)?;
    receipt.save(&directory)?;
    receipt::write_all(&texts)?;
    receipt.own_files.keys().try_for_each(|path| say(&format!("Wrote {}", path.display())))?;
    for Step { setting, previous, .. } in &receipt.steps {
        let (key, file) = (setting.key.join("."), setting.file.display());
        let verb = if setting.is_member { "Added to" } else { "Set" };
        let replaced = if previous.is_some() { ", in place of your own value" } else { "" };
        say(&format!("{verb} `{key}` in {file}{replaced}"))?;
    }
    say(&format!(
        "Restart {}. `runward setup {} --remove` takes this back.\n",
        agent.title(),
        agent.word()
    ))
}

fn remove(agent: Agent) -> Result<()> {
    let directory = plan::directory(agent)?;
    let Some(receipt) = Receipt::load(&directory)? else {
        anyhow::ensure!(
            plan::own_files(&directory).iter().all(|file| !file.exists()),
            "the record of the set-up is missing: run `runward setup {}`, and then this again",
            agent.word()
        );
        return say(&format!("{} is not set up, so nothing changed.", agent.title()));
    };
    let texts = receipt.take_back()?;
    receipt::check_writable(&texts)?;
    receipt::write_all(&texts)?;
    std::fs::remove_file(Receipt::path(&directory))
        .context("cannot remove the record of the set-up")?;
    for (path, text) in &texts {
        say(&format!(
            "{} {}",
            if text.is_some() { "Restored" } else { "Removed" },
            path.display()
        ))?;
    }
    // These go only if they are empty.
    let _ = [directory.join("policies"), directory].map(std::fs::remove_dir);
    say(&format!("Restart {}, and it uses its own shell again.", agent.title()))
}

fn report(agent: Agent) -> Result<ExitCode> {
    let problems = match Standing::of(agent)? {
        Standing::InForce => Vec::new(),
        Standing::Broken(problems) => problems,
        Standing::NotInstalled | Standing::NotSetUp => vec!["it is not set up".into()],
    };
    if !problems.is_empty() {
        problems.iter().try_for_each(|problem| say(&format!("Not in force: {problem}.")))?;
        say(&format!("`runward setup {}` writes your own settings again.", agent.word()))?;
        return Ok(ExitCode::FAILURE);
    }
    say(&format!("In force: {}.", standing::effect(agent)))?;
    say(&format!("Outside the sandbox: {}.", standing::stays_outside(agent)))?;
    standing::caution(agent).into_iter().try_for_each(say)?;
    if let Some(offer) = remedies::apparmor_offer() {
        say(&format!("\nThe sandbox can be made stronger on this machine. {offer}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn say(text: &str) -> Result<()> {
    print(&text.split('\n').map(|line| escaped(line) + "\n").collect::<String>())
}
