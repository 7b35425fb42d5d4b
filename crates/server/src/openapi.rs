//! The OpenAPI 3.1 description, made from the table of routes and the protocol's types.

use runward_protocol::{
    ActionDef, DEFAULT_SESSION, Observation, OutputEvent, VERSION, find_action,
};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::handlers::actions::IDEMPOTENCY_KEY;
use crate::handlers::jobs::LAST_EVENT_ID;
use crate::route::{Reply, RequestBody, Route};

const OVERVIEW: &str = "Runs commands for AI agents. The status reports on the request, not on the command: a \
    non-zero exit, a timeout and a missing executable are all 200. The same actions are MCP tools at `/mcp`.";

/// It is made afresh each time: few callers want it, and it would be a large part of an idle server's memory.
pub fn describe(routes: impl Iterator<Item = Route>, base_url: &str) -> Value {
    let mut generator = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let mut paths = json!({});
    for route in routes {
        paths[&route.path][route.method.as_str().to_ascii_lowercase()] =
            operation(&route, &mut generator);
    }
    let observations = observation_schemas(&mut generator);
    let event = event_schema(&mut generator);
    let mut schemas = generator.take_definitions(true);
    schemas.extend(observations);
    schemas.insert("JobEvent".into(), event);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "runward",
            "version": VERSION,
            "description": OVERVIEW,
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "servers": [{"url": base_url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {
                "type": "http",
                "scheme": "bearer",
                "description": "The content of `token` or `owner-token` in the server's state directory, or a token from `runward token create`.",
            }},
            "responses": {"Error": json_reply("The request was refused; `kind` says why.", observation("error"))},
            "schemas": schemas,
        },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let mut operation = json!({"operationId": route.operation_id});
    match route.summary.split_once(". ") {
        Some((first_sentence, _)) => {
            operation["summary"] = format!("{first_sentence}.").into();
            operation["description"] = route.summary.into();
        }
        None => operation["summary"] = route.summary.into(),
    }
    if route.endpoint.is_public() {
        operation["security"] = json!([]);
    }
    operation["parameters"] = parameters(route).into();
    if let Some(body) = request_body(&route.body, generator) {
        operation["requestBody"] = body;
    }
    operation["responses"] = successes(&route.reply, generator);
    for status in ["4XX", "503"] {
        operation["responses"][status] = json!({"$ref": "#/components/responses/Error"});
    }
    operation
}

fn parameters(route: &Route) -> Vec<Value> {
    let names = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names.map(|name| {
        let mut parameter =
            json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}});
        if name == "session_id" {
            parameter["example"] = DEFAULT_SESSION.into();
        }
        parameter
    });
    let query = route.query.map(|schema| schema()).unwrap_or_default();
    let in_query = query.get("properties").and_then(Value::as_object).into_iter().flatten().map(
        |(name, schema)| {
            let mut parameter = json!({"name": name, "in": "query", "schema": schema});
            if let Some(description) = schema.get("description") {
                parameter["description"] = description.clone();
            }
            parameter
        },
    );
    let header = match route.reply {
        _ if route.endpoint.starts_job
            || find_action(route.operation_id).is_some_and(ActionDef::takes_key) =>
        {
            Some((IDEMPOTENCY_KEY, "A resend with the same key never runs twice."))
        }
        Reply::Download => Some(("Range", "One range of bytes, such as `bytes=-1000`.")),
        Reply::Events => Some((LAST_EVENT_ID, "Go on after the event with this id.")),
        _ => None,
    };
    let in_header = header.map(|(name, description)| {
        json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}})
    });
    in_path.chain(in_query).chain(in_header).collect()
}

fn request_body(body: &RequestBody, generator: &mut SchemaGenerator) -> Option<Value> {
    let schema: Value = match body {
        RequestBody::None => return None,
        RequestBody::Bytes => return Some(json!({"content": bytes()})),
        RequestBody::Fields(schema) => schema().into(),
        RequestBody::Json(schema) => schema(generator).into(),
    };
    let required = schema.get("required").is_some();
    Some(json!({"required": required, "content": {"application/json": {"schema": schema}}}))
}

fn successes(reply: &Reply, generator: &mut SchemaGenerator) -> Value {
    match reply {
        Reply::Json(schema) => json!({"200": json_reply("Done.", schema(generator).into())}),
        Reply::Observation(name) => {
            json!({"200": json_reply(&format!("The `{name}` observation."), observation(name))})
        }
        Reply::Download => json!({
            "200": {"description": "The bytes as the job wrote them.", "content": bytes()},
            "206": {
                "description": "The bytes that `Range` asked for.",
                "headers": {"Content-Range": {"required": true, "schema": {"type": "string"}}},
                "content": bytes(),
            },
        }),
        Reply::File => {
            json!({"200": {"description": "The file, with secrets masked.", "content": bytes()}})
        }
        Reply::Events => json!({"200": {
            "description": "The schema shows the events as a list, and each one's `data` as the JSON that it holds.",
            "content": {"text/event-stream": {
                "schema": {"type": "array", "items": {"$ref": "#/components/schemas/JobEvent"}},
            }},
        }}),
        Reply::Metrics => json!({"200": {
            "description": "Prometheus's text format.",
            "content": {"text/plain": {}},
        }}),
        Reply::Held => json!({"200": {
            "description": "An empty body, which ends when the session, the job or the server does.",
            "content": bytes(),
        }}),
    }
}

fn event_schema(generator: &mut SchemaGenerator) -> Value {
    let event = |names: &[&str], data: Value| {
        let properties = json!({"event": {"type": "string", "enum": names}, "id": {"type": "string"}, "data": data});
        json!({"type": "object", "properties": properties, "required": ["event", "id", "data"]})
    };
    json!({
        "description": "`state` events and the final `end` carry no text.",
        "oneOf": [
            event(&["output"], generator.subschema_for::<OutputEvent>().into()),
            event(&["state", "end"], observation("shell_output")),
        ],
    })
}

fn json_reply(description: &str, schema: Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

fn bytes() -> Value {
    json!({"application/octet-stream": {}})
}

fn observation(type_name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{}", component_name(type_name))})
}

/// `shell_output` becomes `ShellOutputObservation`.
fn component_name(type_name: &str) -> String {
    let words = type_name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    words.chain(["Observation".to_owned()]).collect()
}

/// One schema for each variant of [`Observation`], so that an operation can name the very one that it returns.
fn observation_schemas(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let union = Observation::json_schema(generator).to_value();
    let variants = union["oneOf"].as_array().expect("an enum's schema is a union");
    let named = variants.iter().map(|variant| {
        let tag = &variant["properties"]["type"];
        let name = component_name(tag["const"].as_str().expect("observations are tagged"));
        // Many client generators drop whatever stands beside a `$ref`.
        let tagged = json!({"type": "object", "properties": {"type": tag}, "required": ["type"]});
        (name, json!({"allOf": [tagged, {"$ref": variant["$ref"]}]}))
    });
    named.collect()
}
