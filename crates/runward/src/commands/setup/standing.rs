//! Says whether an agent's set-up is in force, and what it leaves outside.

use std::process::{Command, Stdio};

use anyhow::Result;
use runward_engine::Config;

use super::document::{Document, peek, read};
use super::plan::{self, Setting};
use super::receipt::Receipt;
use crate::agents::Agent;
use crate::workspace::current_dir;

pub enum Standing {
    NotInstalled,
    NotSetUp,
    /// With what is wrong.
    Broken(Vec<String>),
    InForce,
}

impl Standing {
    pub fn of(agent: Agent) -> Result<Self> {
        let directory = plan::directory(agent)?;
        let Some(receipt) = Receipt::load(&directory)? else {
            if plan::own_files(&directory).iter().any(|file| file.exists()) {
                let path = Receipt::path(&directory);
                return Ok(Self::Broken(vec![format!("{} is missing", path.display())]));
            }
            let is_installed = directory.is_dir() || plan::on_path(agent.word()).next().is_some();
            return Ok(if is_installed { Self::NotSetUp } else { Self::NotInstalled });
        };
        let mut problems = missing_parts(&receipt);
        problems.extend(
            receipt.steps.first().into_iter().flat_map(|step| overrides(agent, &step.setting)),
        );
        if let Err(error) = Config::load(&receipt.config, false) {
            problems.push(format!("no command runs until the configuration is mended: {error:#}"));
        }
        if agent == Agent::Gemini {
            let lists_us = |key| {
                Some(
                    peek(&directory.join("settings.json"), key)?
                        .as_array()?
                        .contains(&"runward".into()),
                )
            };
            if lists_us("mcp.allowed") == Some(false) || lists_us("mcp.excluded") == Some(true) {
                problems.push(
                    "`mcp.allowed` or `mcp.excluded` in its settings leaves runward out".into(),
                );
            }
        }
        let mut trial = Command::new(&receipt.program);
        let printed = trial.arg("--version").stdin(Stdio::null()).output();
        if !printed.is_ok_and(|it| it.stdout.starts_with(b"runward ")) {
            problems
                .push(format!("{} does not run, so no command does", receipt.program.display()));
        }
        Ok(if problems.is_empty() { Self::InForce } else { Self::Broken(problems) })
    }
}

pub fn missing_parts(receipt: &Receipt) -> Vec<String> {
    let settings = receipt.steps.iter().filter_map(|step| {
        let Setting { file, key, .. } = &step.setting;
        match read(file)
            .and_then(|text| step.setting.holds_in(&Document::new(file, text.unwrap_or_default())))
        {
            Ok(true) => None,
            Ok(false) => Some(format!("`{}` in {} has changed", key.join("."), file.display())),
            Err(error) => Some(format!("{}: {error:#}", file.display())),
        }
    });
    let changed = receipt
        .own_files
        .iter()
        .filter(|(path, text)| read(path).ok().flatten().as_ref() != Some(text));
    let files = changed.map(|(path, _)| format!("{} is missing or has changed", path.display()));
    let config =
        (!receipt.config.exists()).then(|| format!("{} is missing", receipt.config.display()));
    settings.chain(files).chain(config).collect()
}

/// The settings of the project in this directory that give the agent its own shell back.
fn overrides(agent: Agent, setting: &Setting) -> Vec<String> {
    let (here, key) = (current_dir().unwrap_or_default(), setting.key.join("."));
    let files =
        here.ancestors().flat_map(|it| plan::project_files(agent).iter().map(|name| it.join(name)));
    let differing = files.filter(|file| {
        *file != setting.file
            && !setting.is_member
            && peek(file, &key).is_some_and(|it| it != setting.value)
    });
    differing.map(|file| format!("`{key}` in {} outranks yours", file.display())).collect()
}

/// What is true while the set-up is in force.
pub fn effect(agent: Agent) -> String {
    let title = agent.title();
    match agent.is_routed() {
        true => format!("{title}'s shell commands run through runward"),
        false => format!("{title}'s own shell is off, and it runs commands with runward's tools"),
    }
}

pub fn stays_outside(agent: Agent) -> String {
    let tools = match agent {
        Agent::Claude => "Read, Edit, Write and web tools",
        Agent::Codex => "apply_patch, image and web tools",
        Agent::Gemini | Agent::Opencode | Agent::Cursor => "read, edit, search and web tools",
    };
    format!(
        "its own {tools}, its hooks and its other MCP servers. `runward undo` does not cover their edits"
    )
}

/// What in the user's other settings no longer works as they may expect.
pub fn caution(agent: Agent) -> Option<&'static str> {
    let directory = plan::directory(agent).ok()?;
    let caution = match agent {
        Agent::Claude
            if peek(&directory.join("settings.json"), "sandbox.enabled") == Some(true.into()) =>
        {
            "Claude Code's own sandbox keeps commands from reaching runward, so they fail. Set `sandbox.enabled` to false."
        }
        Agent::Claude
            if peek(&directory.join("settings.json"), "permissions.additionalDirectories")
                .is_some() =>
        {
            "Commands cannot reach Claude Code's additional directories. Name them in `sandbox.write` in runward's configuration."
        }
        Agent::Codex if plan::codex_restricts_commands(&directory) => {
            "Your settings restrict Codex's own shell, so it asks before it uses runward's tools. Its rules do not apply to them: see [policy] in runward's configuration."
        }
        Agent::Cursor => {
            "This set-up follows Cursor's documentation, and has not been tried with Cursor itself."
        }
        _ => return None,
    };
    Some(caution)
}
