//! What each agent's settings must say for its commands to run through runward.
//!
//! Claude Code and opencode can be given a program in place of their shell, and nothing runs if that fails. The others
//! offer only hooks that rewrite a command. Those can be skipped without a word, so their shell is switched off.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use runward_engine::{Config, variables_read};
use runward_os::real_path;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{Document, Operation, key_names, peek, read};
use super::{SHELL_IS_OFF, gemini_rules};
use crate::agents::Agent;
use crate::dirs::{Dirs, path_from_env, path_text};

const LAUNCHER: &str = "runward-shell";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub file: PathBuf,
    pub key: Vec<String>,
    pub value: Value,
    /// The key holds a list, and the value is one member of it.
    pub is_member: bool,
}

pub struct Plan {
    pub program: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    /// The first is the one that a project's settings must not outrank.
    pub settings: Vec<Setting>,
    pub own_files: BTreeMap<PathBuf, String>,
}

impl Setting {
    pub fn holds_in(&self, document: &Document) -> Result<bool> {
        Ok(document.get(&self.key)?.is_some_and(|found| match found.as_array() {
            Some(members) if self.is_member => members.contains(&self.value),
            _ => found == self.value,
        }))
    }

    pub fn operation(&self) -> Operation<'_> {
        if self.is_member { Operation::Push(&self.value) } else { Operation::Set(&self.value) }
    }
}

/// Where the agent keeps the user's settings.
pub fn directory(agent: Agent) -> Result<PathBuf> {
    let home = std::env::home_dir().context("there is no home directory")?;
    Ok(match agent {
        Agent::Claude => path_from_env("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")),
        Agent::Codex => path_from_env("CODEX_HOME").unwrap_or(home.join(".codex")),
        Agent::Gemini => path_from_env("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini"),
        Agent::Opencode => {
            path_from_env("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("opencode")
        }
        Agent::Cursor => home.join(".cursor"),
    })
}

/// The files in a project that outrank the user's own settings.
pub fn project_files(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
        Agent::Codex => &[".codex/config.toml"],
        Agent::Opencode => &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
        Agent::Gemini | Agent::Cursor => &[],
    }
}

impl Plan {
    pub fn new(agent: Agent, dirs: &Dirs) -> Result<Self> {
        let (config, state) = (dirs.config.clone(), dirs.state.clone());
        let mut plan = Self {
            program: own_program()?,
            config,
            state,
            settings: Vec::new(),
            own_files: BTreeMap::new(),
        };
        let (directory, words) = (directory(agent)?, plan.words()?);
        let (command, args) = (
            &words[0],
            [&words[1..], &["mcp".into(), "--agent".into(), agent.word().into()]].concat(),
        );
        let (settings, launcher) = (directory.join("settings.json"), directory.join(LAUNCHER));
        match agent {
            Agent::Claude => {
                if agent.is_routed() {
                    let path = plan.add_launcher(&launcher, include_str!("claude.sh"))?;
                    ensure!(
                        !path.contains(" -"),
                        "Claude Code would take the path {path} for a command with options"
                    );
                    plan.set(&settings, "env.CLAUDE_CODE_SHELL_PREFIX", path.into());
                } else {
                    ["Bash", "PowerShell"]
                        .into_iter()
                        .for_each(|it| plan.add(&settings, "permissions.deny", it.into()));
                }
                let above = path_from_env("CLAUDE_CONFIG_DIR")
                    .or_else(std::env::home_dir)
                    .unwrap_or_default();
                let server = json!({"type": "stdio", "command": command, "args": args});
                plan.set(&above.join(".claude.json"), "mcpServers.runward", server);
            }
            Agent::Codex => {
                let (file, config) =
                    (directory.join("config.toml"), Config::load(&dirs.config, false)?);
                plan.set(&file, "features.shell_tool", false.into());
                // Without `required`, a first turn could begin before the tools have come.
                // Codex passes a server almost none of its variables.
                let approval =
                    if codex_restricts_commands(&directory) { "prompt" } else { "approve" };
                let server = json!({
                    "command": command, "args": args, "required": true, "default_tools_approval_mode": approval,
                    "env_vars": variables_read(&config),
                });
                plan.set(&file, "mcp_servers.runward", server);
            }
            Agent::Gemini => {
                plan.set(
                    &settings,
                    "mcpServers.runward",
                    json!({"command": command, "args": args}),
                );
                plan.own_files.extend([gemini_rules::policy(&directory)]);
            }
            Agent::Opencode => {
                let with_comments = Some(directory.join("opencode.jsonc")).filter(|it| it.exists());
                let file = with_comments.unwrap_or(directory.join("opencode.json"));
                let is_restricted = opencode_restricts_tools(&file);
                if agent.is_routed() {
                    let path = plan.add_launcher(&launcher, include_str!("opencode.sh"))?;
                    plan.set(&file, "shell", path.into());
                } else {
                    plan.set(&file, "tools.bash", false.into());
                }
                let command = [vec![command.clone()], args].concat();
                plan.set(&file, "mcp.runward", json!({"type": "local", "command": command}));
                // Otherwise our tools would be a way round plan mode, and round the user's rules.
                plan.set(&file, "agent.plan.permission.runward_*", "ask".into());
                if is_restricted {
                    plan.set(&file, "permission.runward_*", "ask".into());
                }
            }
            Agent::Cursor => {
                let file = directory.join("hooks.json");
                let refusal = json!({"permission": "deny", "agent_message": SHELL_IS_OFF, "user_message": SHELL_IS_OFF});
                let hook = json!({"command": format!("echo '{refusal}'"), "matcher": "Shell", "failClosed": true});
                plan.add(&file, "hooks.preToolUse", hook);
                plan.set(&file, "version", peek(&file, "version").unwrap_or(1.into()));
                plan.set(
                    &directory.join("mcp.json"),
                    "mcpServers.runward",
                    json!({"command": command, "args": args}),
                );
            }
        }
        Ok(plan)
    }

    /// An agent may start runward without the variables that say where these are.
    fn words(&self) -> Result<Vec<String>> {
        let words = [
            &*self.program,
            "--config".as_ref(),
            &self.config,
            "--state-dir".as_ref(),
            &self.state,
        ];
        words.into_iter().map(path_text).collect()
    }

    fn add_launcher(&mut self, path: &Path, script: &str) -> Result<String> {
        let words = shlex::try_join(self.words()?.iter().map(String::as_str))?;
        self.own_files.insert(path.to_owned(), script.replacen("RUNWARD", &words, 1));
        path_text(path)
    }

    fn set(&mut self, file: &Path, key: &str, value: Value) {
        self.settings.push(Setting {
            file: file.to_owned(),
            key: key_names(key),
            value,
            is_member: false,
        });
    }

    fn add(&mut self, file: &Path, key: &str, value: Value) {
        self.settings.push(Setting {
            file: file.to_owned(),
            key: key_names(key),
            value,
            is_member: true,
        });
    }
}

/// By default Codex changes the project unasked, inside its sandbox. Says whether the user has asked for less.
pub fn codex_restricts_commands(directory: &Path) -> bool {
    let file = directory.join("config.toml");
    let profile = peek(&file, "profile").and_then(|it| Some(format!("profiles.{}.", it.as_str()?)));
    let setting = |key| {
        let own = profile.as_ref().and_then(|profile| peek(&file, &format!("{profile}{key}")));
        own.or_else(|| peek(&file, key)).unwrap_or_default()
    };
    let rules = directory.join("rules").read_dir().into_iter().flatten().flatten();
    let mut rules = rules.filter_map(|entry| read(&entry.path()).ok()?);
    setting("sandbox_mode") == "read-only"
        || setting("approval_policy") == "untrusted"
        || rules.any(|text| text.contains("forbidden") || text.contains("prompt"))
}

/// Whether the user, or one of their agents, keeps opencode from running or editing something unasked.
fn opencode_restricts_tools(file: &Path) -> bool {
    let restricts = |settings: &Value| {
        let is_off = |tool| settings["tools"][tool] == false;
        ["bash", "edit", "write", "read", "*"].into_iter().any(|tool| {
            settings["permission"].get(tool).is_some_and(|it| it != "allow")
                // On Windows we switch its shell off ourselves.
                || is_off(tool) && (tool != "bash" || Agent::Opencode.is_routed())
        })
    };
    let agents = peek(file, "agent").unwrap_or_default();
    restricts(&json!({"tools": peek(file, "tools"), "permission": peek(file, "permission")}))
        || agents.as_object().is_some_and(|agents| agents.values().any(restricts))
}

/// The files that only a set-up makes.
pub fn own_files(directory: &Path) -> [PathBuf; 2] {
    [directory.join(LAUNCHER), directory.join("policies").join(gemini_rules::FILE_NAME)]
}

/// By its name on `PATH` if it has one, since that outlasts an upgrade.
fn own_program() -> Result<PathBuf> {
    let real = std::env::current_exe()
        .and_then(real_path)
        .context("cannot find this program's own file")?;
    Ok(on_path("runward").find(|it| real_path(it).is_ok_and(|it| it == real)).unwrap_or(real))
}

pub fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let name = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    directories
        .into_iter()
        .filter(|it| it.is_absolute())
        .map(move |it| it.join(&name))
        .filter(|it| it.is_file())
}
