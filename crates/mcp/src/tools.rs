//! The list of tools. A model reads all of it in every conversation, so each byte has to earn its place.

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
    let mut explained = Vec::new();
    let tool = |def: &&ActionDef| {
        let (mut description, mut schema) = def.for_machine(shell);
        description.extend(old_bash.filter(|_| def.name == "run_shell").map(|version| {
            format!(
                " It is bash {version}: no associative arrays, and no here-document inside $(…)."
            )
        }));
        shorten(&mut schema, &mut explained);
        Tool::new(def.name, description, schema).with_annotations(annotations(def))
    };
    actions.iter().map(tool).collect()
}

/// Explains a field that several tools share only the first time, and leaves lower bounds to the error messages.
fn shorten(schema: &mut Schema, explained: &mut Vec<(String, Schema)>) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (name, property) in properties {
        let Value::Object(property) = property else { continue };
        property.shift_remove("minimum");
        let field = (name.clone(), property.clone());
        if explained.contains(&field) {
            property.shift_remove("description");
            property.shift_remove("maximum");
        } else {
            explained.push(field);
        }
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

    fn field(tools: &[Tool], tool: &str, name: &str) -> Value {
        let tool = tools.iter().find(|listed| listed.name == tool).unwrap();
        tool.input_schema["properties"][name].clone()
    }

    #[test]
    fn a_shared_field_is_explained_by_the_first_tool_that_is_listed() {
        let all: Vec<_> = ACTIONS.iter().collect();
        let tools = list(&all, None, None);
        assert!(field(&tools, "run_shell", "wait_secs")["description"].is_string());
        assert_eq!(field(&tools, "run_process", "wait_secs").to_string(), r#"{"type":"number"}"#);
        // Same name, other meaning.
        assert_eq!(field(&tools, "send_input", "wait_secs")["description"], "Default 5");

        let without_shell: Vec<_> = all.into_iter().filter(|def| def.name != "run_shell").collect();
        assert!(
            field(&list(&without_shell, None, None), "run_process", "wait_secs")["description"]
                .is_string()
        );
    }
}
