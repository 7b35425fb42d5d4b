//! Input schemas in the plain dialect that every model provider and MCP client accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::JobOptions;

pub type Schema = Map<String, Value>;

/// The schema of `T` without references, unions, type lists, formats or defaults.
pub fn plain<T: JsonSchema>() -> Schema {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let Value::Object(mut schema) =
        settings.into_generator().into_root_schema_for::<T>().to_value()
    else {
        unreachable!("a struct's schema is an object")
    };
    simplify(&mut schema);
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| Map::new().into());
    schema
}

/// The fields of `T`, followed by those of every job.
pub(crate) fn job<T: JsonSchema>() -> Schema {
    let mut schema = plain::<T>();
    if let (Some(Value::Object(own)), Some(Value::Object(common))) =
        (schema.get_mut("properties"), plain::<JobOptions>().remove("properties"))
    {
        own.extend(common);
    }
    schema
}

fn simplify(schema: &mut Schema) {
    for noise in ["$schema", "title", "format", "default"] {
        schema.shift_remove(noise);
    }
    if let Some(kind @ Value::Array(_)) = schema.get_mut("type") {
        *kind = kind[0].take();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().filter_map(Value::as_object_mut).for_each(simplify);
            }
            ("items" | "additionalProperties", Value::Object(inner)) => simplify(inner),
            _ => {}
        }
    }
}
