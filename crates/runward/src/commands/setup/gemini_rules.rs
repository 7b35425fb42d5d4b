//! Switches Gemini CLI's shell off, and turns the user's rules for it into rules for the tools that take its place.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Table, value};

use super::plan::{SHELL_IS_OFF, peek};

const SHELL: &str = "run_shell_command";
const HIGHEST_PRIORITY: i64 = 999;
const FILE_NAME: &str = "runward.toml";
/// With these a model follows a job, which its own shell tool did without asking.
const FOLLOWING: [&str; 4] = ["observe_jobs", "read_output", "list_jobs", "list_changes"];
/// In the order in which Gemini CLI sorts them, after `command`.
const HARMLESS_ARGUMENTS: [&str; 5] =
    ["cwd", "shell_id", "timeout_secs", "wait_for_previous", "wait_secs"];

struct Rule {
    /// `None` covers every command.
    prefix: Option<String>,
    decision: String,
    priority: i64,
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
                    prefix,
                    decision: decision.into(),
                    priority,
                })
            })
        },
    );
    let mut tables: ArrayOfTables =
        written.chain(listed.into_iter().flatten()).map(|rule| rule.table()).collect();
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

/// A rule that allows by a regular expression, or only in some modes, is left out. Gemini CLI then asks.
fn from_policy(rule: &Value) -> Vec<Rule> {
    let decision = rule["decision"].as_str().unwrap_or_default();
    let has_conditions = ["commandRegex", "argsPattern", "modes", "subagent", "interactive"]
        .iter()
        .any(|it| rule.get(it).is_some());
    let prefixes = list(rule.get("commandPrefix").cloned());
    if !list(rule.get("toolName").cloned()).contains(&json!(SHELL)) && prefixes.is_empty()
        || has_conditions && (decision == "allow" || prefixes.is_empty())
    {
        return Vec::new();
    }
    let priority = rule["priority"].as_i64().unwrap_or(0);
    let each = prefixes
        .iter()
        .map(|it| it.as_str().map(String::from))
        .chain(prefixes.is_empty().then_some(None));
    each.map(|prefix| Rule { prefix, decision: decision.into(), priority }).collect()
}

impl Rule {
    /// Gemini CLI matches the arguments as JSON, with a NUL around each.
    fn table(&self) -> Table {
        let tool = if self.prefix.is_some() { "run_shell" } else { "*" };
        let mut rule = table(tool, &self.decision, self.priority);
        if let Some(prefix) = &self.prefix {
            let quoted = json!(prefix).to_string();
            let escape = |it: char| {
                if it.is_ascii_punctuation() { format!(r"\x{:02x}", it as u8) } else { it.into() }
            };
            let prefix: String = quoted[1..quoted.len() - 1].chars().map(escape).collect();
            // It refuses a pattern in which a group with a `*` is itself repeated or optional.
            let others =
                HARMLESS_ARGUMENTS.map(|it| format!(r#"(|,\x00"{it}":[^\x00]*\x00)"#)).concat();
            rule["argsPattern"] = value(match self.decision.as_str() {
                // It does not split our commands as it does its own, so only plain words may follow.
                "allow" => {
                    format!(r#"^\{{\x00"command":"{prefix}(| [\w ./=:@,+-]*)"\x00{others}\}}$"#)
                }
                _ => format!(r#"\x00"command":"[^\x00]*{prefix}"#),
            });
        }
        rule
    }
}

fn table(tool: &str, decision: &str, priority: i64) -> Table {
    let texts = [("mcpName", "runward"), ("toolName", tool), ("decision", decision)];
    let mut rule: Table = texts.into_iter().collect();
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
