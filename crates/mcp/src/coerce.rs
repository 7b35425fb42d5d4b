//! Reads arguments as a model meant them. What has no single reading is left for the parser to refuse.

use runward_protocol::Error;
use runward_protocol::schema::Schema;
use serde_json::{Map, Number, Value};

/// Above this, a number that JSON parsing made a float has lost digits.
const MAX_EXACT_FLOAT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Brings each field of an object to the type that `schema` gives it.
///
/// Gives the refusal for a number that stands for text but has lost its spelling: `3.10` arrives as `3.1`.
pub(crate) fn fields(fields: &mut Map<String, Value>, schema: &Schema) -> Option<Error> {
    let path = members(fields, schema)?;
    let problem = r#"must be a string; put the number in quotes, as in "3.10", to keep its digits"#;
    Some(Error::invalid(&path[1..], problem))
}

fn members(members: &mut Map<String, Value>, schema: &Schema) -> Option<String> {
    let mut unquoted = None;
    for (name, value) in members {
        let declared = schema.get("properties").and_then(|properties| properties.get(name));
        if let Some(Value::Object(schema)) = declared.or(schema.get("additionalProperties"))
            && let Some(path) = coerce(value, schema)
        {
            unquoted.get_or_insert_with(|| format!(".{name:.100}{path}"));
        }
    }
    unquoted
}

/// Gives the path from `value` to the first number that needs quotes.
fn coerce(value: &mut Value, schema: &Schema) -> Option<String> {
    let kind = schema.get("type")?.as_str()?;
    if let Some(meant) = convert(value, kind, schema) {
        *value = meant;
    }
    match (value, schema.get("items")) {
        (Value::Number(_), _) if kind == "string" => Some(String::new()),
        (Value::Object(inner), _) => members(inner, schema),
        (Value::Array(items), Some(Value::Object(schema))) => items
            .iter_mut()
            .enumerate()
            .find_map(|(index, item)| Some(format!("[{index}]{}", coerce(item, schema)?))),
        _ => None,
    }
}

fn convert(value: &Value, kind: &str, schema: &Schema) -> Option<Value> {
    let is_free_text = kind == "string" && !schema.contains_key("enum");
    match (kind, value) {
        (_, Value::String(text)) if !is_free_text && matches!(text.trim(), "" | "null") => {
            Some(Value::Null)
        }
        ("string", Value::Bool(flag)) => Some(flag.to_string().into()),
        ("string", Value::Number(number)) if !number.is_f64() => Some(number.to_string().into()),
        ("boolean", Value::String(text)) => {
            text.trim().to_ascii_lowercase().parse::<bool>().ok().map(Value::from)
        }
        ("number", Value::String(text)) => text.trim().parse::<Number>().ok().map(Value::from),
        ("integer", Value::String(text)) => whole(&text.trim().parse().ok()?),
        ("integer", Value::Number(number)) => whole(number),
        ("array", Value::String(text)) => serde_json::from_str(text).ok().map(Value::Array),
        ("object", Value::String(text)) => serde_json::from_str(text).ok().map(Value::Object),
        _ => None,
    }
}

/// Clients that keep every number as a float send `5.0`.
fn whole(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    let float =
        number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < MAX_EXACT_FLOAT)?;
    Some((float as i64).into())
}

#[cfg(test)]
mod tests {
    use runward_protocol::find_action;
    use serde_json::json;

    use super::*;

    fn coerced(tool: &str, mut arguments: Value) -> Value {
        fields(arguments.as_object_mut().unwrap(), &find_action(tool).unwrap().model_schema());
        arguments
    }

    #[test]
    fn quoted_values_get_their_types() {
        let sent = json!({
            "timeout_secs": " 1.5", "pty": "True", "max_output_bytes": "100", "args": "[\"a\", 2]",
            "env": "{\"PORT\": 80, \"CI\": true}", "wait_secs": "", "output": "null",
        });
        let meant = json!({
            "timeout_secs": 1.5, "pty": true, "max_output_bytes": 100, "args": ["a", "2"],
            "env": {"PORT": "80", "CI": "true"}, "wait_secs": null, "output": null,
        });
        assert_eq!(coerced("run_process", sent), meant);
    }

    #[test]
    fn nested_values_are_reached() {
        assert_eq!(
            coerced("read_output", json!({"line_range": "[\"1\", 20.0]"})),
            json!({"line_range": [1, 20]})
        );
        assert_eq!(
            coerced("observe_jobs", json!({"jobs": ["{\"job_id\": \"j\"}"]})),
            json!({"jobs": [{"job_id": "j"}]})
        );
    }

    #[test]
    fn a_number_that_has_lost_its_spelling_needs_quotes() {
        let schema = find_action("run_process").unwrap().model_schema();
        for (sent, field) in [
            (r#"{"env": {"V": 3.10}}"#, "`env.V`"),
            (r#"{"args": "[-3, 1e3]"}"#, "`args[1]`"),
            (r#"{"args": [-0]}"#, "`args[0]`"),
            (r#"{"args": [99999999999999999999]}"#, "`args[0]`"),
            (r#"{"timeout_secs": 1.5, "stdin": 5.0}"#, "`stdin`"),
        ] {
            let message =
                fields(&mut serde_json::from_str(sent).unwrap(), &schema).unwrap().message;
            assert!(message.contains(field) && message.contains("in quotes"), "{message}");
        }
    }

    #[test]
    fn text_and_unclear_values_are_left_alone() {
        for sent in [
            json!({"executable": "true", "stdin": "{\"a\": 1}", "args": ["", "null", "[1]", "05"]}),
            json!({"args": "-l -a", "pty": "yes", "timeout_secs": "5s", "max_output_bytes": 1.5}),
            json!({"args": [1e30], "env": "[]", "unknown": "5", "wait_secs": "NaN"}),
        ] {
            assert_eq!(coerced("run_process", sent.clone()), sent);
        }
    }
}
