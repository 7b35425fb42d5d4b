//! Drops the arguments that mean nothing: those that a client adds, and those that a model fills in for want of a value.

use runward_protocol::schema::Schema;
use serde_json::{Map, Value, json};

/// Gemini CLI and Cline add these to every tool's arguments, for their own use.
const ADDED_BY_CLIENTS: [&str; 2] = ["wait_for_previous", "task_progress"];
/// Zero is no value for these.
const POSITIVE: [&str; 2] = ["timeout_secs", "limit"];

pub(crate) fn remove(arguments: &mut Map<String, Value>, schema: &Schema) {
    arguments.retain(|name, _| !ADDED_BY_CLIENTS.contains(&name.as_str()));
    let is_given = |name: &str| arguments.get(name).is_some_and(|value| !is_empty(value));
    // Without a diff, an empty `old_text` makes a file, and an empty `new_text` removes the old.
    let replaces_text = !is_given("diff");
    let reads_lines = is_given("line_range");
    let required = schema.get("required").and_then(Value::as_array);
    let properties = &schema["properties"];
    arguments.retain(|name, value| match name.as_str() {
        // A misspelt field is refused, whatever it holds.
        _ if properties.get(name).is_none() => true,
        _ if required.is_some_and(|names| names.contains(&json!(name))) => true,
        "old_text" | "new_text" if replaces_text && value.is_string() => true,
        "line_range" if *value == json!([0, 0]) => false,
        "offset" if reads_lines && *value == 0 => false,
        name if POSITIVE.contains(&name) && value.as_f64() == Some(0.0) => false,
        _ => !is_empty(value),
    });
    for (name, value) in arguments {
        let items = properties.get(name).and_then(|it| it["items"].as_object());
        if let (Value::Array(all), Some(items)) =
            (value, items.filter(|it| it.contains_key("properties")))
        {
            all.iter_mut().filter_map(Value::as_object_mut).for_each(|item| remove(item, items));
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
