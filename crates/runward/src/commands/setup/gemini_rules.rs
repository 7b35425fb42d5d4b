//! Switches Gemini CLI's shell off, and turns the user's rules for it into rules for the tools that take its place.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Table, value};

use super::SHELL_IS_OFF;
use super::document::peek;

const SHELL: &str = "run_shell_command";
const HIGHEST_PRIORITY: i64 = 999;
pub const FILE_NAME: &str = "runward.toml";
/// With these a model follows a job, which its own shell tool did without asking.
const FOLLOWING: [&str; 4] = ["observe_jobs", "read_output", "list_jobs", "list_changes"];
/// In the order in which Gemini CLI sorts them, after `command`.
const HARMLESS_ARGUMENTS: [&str; 5] =
    ["cwd", "shell_id", "timeout_secs", "wait_for_previous", "wait_secs"];

/// These can run a command too, in a form that no rule for the shell would match.
const OTHER_RUNNERS: [&str; 6] =
    ["run_script", "run_process", "git", "exec", "ipython", "send_input"];
/// These mean the same for any tool.
const CONDITIONS: [&str; 3] = ["modes", "subagent", "interactive"];
/// The start of a command, anywhere in the line.
const AT_A_COMMAND: &str = r#"\x00"command":"(|[^\x00]*[^\w-]|[^\x00]*\\[nt])"#;

#[derive(Clone)]
enum Commands {
    All,
    Prefix(String),
    Regex(String),
    /// By a pattern over the arguments of Gemini CLI's own tool.
    Unknown,
}

struct Rule {
    commands: Commands,
    decision: String,
    priority: i64,
    conditions: Vec<(&'static str, Value)>,
}

/// A policy file, with its text.
pub fn policy(directory: &Path) -> (PathBuf, String) {
    let (policies, settings) = (directory.join("policies"), directory.join("settings.json"));
    let files = std::fs::read_dir(&policies).into_iter().flatten().flatten().map(|it| it.path());
    let mut files: Vec<_> = files.filter(|it| !it.ends_with(FILE_NAME)).collect();
    files.sort();
    let written =
        files.iter().flat_map(|file| list(peek(file, "rule"))).flat_map(|rule| from_policy(&rule));
    let listed = [("tools.allowed", "allow", 100), ("tools.exclude", "deny", 900)].map(
        |(key, decision, priority)| {
            list(peek(&settings, key)).into_iter().filter_map(move |entry| {
                let rest = entry.as_str()?.strip_prefix(SHELL)?;
                let prefix =
                    rest.strip_prefix('(').and_then(|it| it.strip_suffix(')')).map(String::from);
                (prefix.is_some() || rest.is_empty()).then(|| Rule {
                    commands: prefix.map_or(Commands::All, Commands::Prefix),
                    decision: decision.into(),
                    priority,
                    conditions: Vec::new(),
                })
            })
        },
    );
    let mut tables: ArrayOfTables =
        written.chain(listed.into_iter().flatten()).flat_map(|rule| rule.tables()).collect();
    tables.extend(FOLLOWING.map(|tool| table(tool, "allow", 1)));
    let mut off: Table = [("toolName", SHELL), ("decision", "deny"), ("denyMessage", SHELL_IS_OFF)]
        .into_iter()
        .collect();
    off["priority"] = value(HIGHEST_PRIORITY);
    tables.push(off);
    let mut document = DocumentMut::new();
    document.insert("rule", tables.into());
    let heading = "# Made by `runward setup gemini`. Run that again when your own rules for the shell change.\n";
    (policies.join(FILE_NAME), format!("{heading}{document}"))
}

fn from_policy(rule: &Value) -> Vec<Rule> {
    let prefixes = list(rule.get("commandPrefix").cloned());
    let prefixes = prefixes.iter().filter_map(|it| Some(Commands::Prefix(it.as_str()?.into())));
    let mut each: Vec<_> = prefixes.collect();
    each.extend(rule["commandRegex"].as_str().map(|it| Commands::Regex(it.into())));
    if each.is_empty() && list(rule.get("toolName").cloned()).contains(&json!(SHELL)) {
        each.push(Commands::All);
    }
    if rule.get("argsPattern").is_some() {
        each.fill(Commands::Unknown);
    }
    let rules = each.into_iter().map(|commands| Rule {
        commands,
        decision: rule["decision"].as_str().unwrap_or_default().into(),
        priority: rule["priority"].as_i64().unwrap_or(0),
        conditions: CONDITIONS.iter().filter_map(|it| Some((*it, rule.get(it)?.clone()))).collect(),
    });
    rules.collect()
}

impl Rule {
    /// Where a rule cannot be said exactly, Gemini CLI asks. It matches the arguments as JSON, with a NUL around each.
    fn tables(&self) -> Vec<Table> {
        let matching = |pattern: String| {
            let mut rule = self.table("run_shell", &self.decision);
            rule["argsPattern"] = value(pattern);
            rule
        };
        let for_shell = match (&self.commands, self.decision == "allow") {
            (Commands::All, _) => return vec![self.table("*", &self.decision)],
            (Commands::Prefix(prefix), true) => {
                // It refuses a pattern in which a group with a `*` is itself repeated or optional.
                let others =
                    HARMLESS_ARGUMENTS.map(|it| format!(r#"(|,\x00"{it}":[^\x00]*\x00)"#)).concat();
                // It does not split our commands as it does its own, so only plain words may follow.
                let prefix = literal(prefix);
                return vec![matching(format!(
                    r#"^\{{\x00"command":"{prefix}(| [\w ./=:@,+-]*)"\x00{others}\}}$"#
                ))];
            }
            (_, true) => return Vec::new(),
            (Commands::Prefix(prefix), false) => {
                matching(format!(r"{AT_A_COMMAND}{}[^\w-]", literal(prefix)))
            }
            (Commands::Regex(regex), false) => matching(format!("{AT_A_COMMAND}({regex})")),
            (Commands::Unknown, false) => self.table("run_shell", "ask_user"),
        };
        OTHER_RUNNERS.iter().map(|tool| self.table(tool, "ask_user")).chain([for_shell]).collect()
    }

    fn table(&self, tool: &str, decision: &str) -> Table {
        let mut rule = table(tool, decision, self.priority);
        for (name, condition) in &self.conditions {
            // A JSON string, boolean or list of strings is TOML too.
            rule.extend(condition.to_string().parse::<toml_edit::Value>().map(|it| (*name, it)));
        }
        rule
    }
}

/// A pattern for `text` as it stands in a JSON string.
fn literal(text: &str) -> String {
    let quoted = json!(text).to_string();
    let escape = |it: char| {
        if it.is_ascii_punctuation() { format!(r"\x{:02x}", it as u8) } else { it.into() }
    };
    quoted[1..quoted.len() - 1].chars().map(escape).collect()
}

fn table(tool: &str, decision: &str, priority: i64) -> Table {
    let names = match tool {
        // By its short name, Gemini CLI takes it for a misspelt `glob`, and warns at every start.
        "git" => vec![("toolName", "mcp_runward_git")],
        _ => vec![("mcpName", "runward"), ("toolName", tool)],
    };
    let mut rule: Table = names.into_iter().chain([("decision", decision)]).collect();
    rule["priority"] = value(priority);
    rule
}

/// One value stands for a list of it.
fn list(value: Option<Value>) -> Vec<Value> {
    match value {
        Some(Value::Array(items)) => items,
        other => Vec::from_iter(other),
    }
}
