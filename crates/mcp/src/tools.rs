//! The list of tools. A model reads all of it in every conversation, so each byte has to earn its place.
//!
//! Clients load tools one at a time, or sort them, so each explains all of its own fields.

use std::collections::HashMap;
use std::sync::LazyLock;

use rmcp::model::{Tool, ToolAnnotations};
use runward_protocol::schema::Schema;
use runward_protocol::{ACTIONS, ActionDef, WindowsShell};
use serde_json::Value;

pub(crate) fn schema(def: &ActionDef) -> &'static Schema {
    static SCHEMAS: LazyLock<HashMap<&str, Schema>> =
        LazyLock::new(|| ACTIONS.iter().map(|def| (def.name, def.model_schema())).collect());
    &SCHEMAS[def.name]
}

pub(crate) fn list(
    actions: &[&'static ActionDef],
    shell: Option<WindowsShell>,
    old_bash: Option<&str>,
) -> Vec<Tool> {
    let tool = |def: &&ActionDef| {
        let (mut description, mut schema) = def.for_machine(shell);
        description.extend(old_bash.filter(|_| def.name == "run_shell").map(|version| {
            format!(
                " It is bash {version}: no associative arrays, and no here-document inside $(…)."
            )
        }));
        shorten(def.name, &mut schema);
        Tool::new(def.name, description, schema).with_annotations(annotations(def))
    };
    actions.iter().map(tool).collect()
}

/// Leaves out the fields that a model seldom needs, and the bounds, which the error messages give. All are still taken.
fn shorten(tool: &str, schema: &mut Schema) {
    schema.shift_remove("additionalProperties");
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    properties.retain(|field, _| !is_rare(tool, field));
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|keyword, _| !matches!(keyword.as_str(), "minimum" | "maximum"));
    }
}

fn is_rare(tool: &str, field: &str) -> bool {
    match field {
        "output" | "discard_exports" | "or_input" | "session_id" => true,
        "idempotency_key" | "keep_stdin" => tool != "run_shell",
        "max_output_bytes" => !matches!(tool, "run_shell" | "read_file" | "read_output"),
        "env" | "stdin" | "pty" => !tool.starts_with("run_"),
        "cwd" => tool == "ipython",
        _ => false,
    }
}

/// Hints that are left out default to the cautious answer: destructive, not idempotent, open world.
fn annotations(def: &ActionDef) -> ToolAnnotations {
    let hints = ToolAnnotations::new().read_only(def.read_only);
    if def.idempotent && !def.read_only { hints.idempotent(true) } else { hints }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_is_explained_by_its_own_tool() {
        for tool in list(&Vec::from_iter(ACTIONS), None, None) {
            for (name, field) in tool.input_schema["properties"].as_object().unwrap() {
                let is_explained = field["description"].is_string() || field["enum"].is_array();
                assert!(is_explained, "{} {name}", tool.name);
            }
        }
    }
}
