//! The actions as function-calling definitions.

use runward_protocol::schema::Schema;
use runward_protocol::{ACTIONS, ActionDef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::json;
use crate::call::Call;
use crate::failure::Answer;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Openai,
    Anthropic,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsQuery {
    /// The default is `openai`.
    format: Format,
    /// List only what can work in this session.
    session_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Tool {
    Openai { r#type: &'static str, function: Function },
    Anthropic { name: &'static str, description: &'static str, input_schema: Schema },
}

#[derive(Serialize, JsonSchema)]
pub struct Function {
    name: &'static str,
    description: &'static str,
    parameters: Schema,
}

pub async fn list(call: Call) -> Answer {
    let ToolsQuery { format, session_id } = call.query()?;
    let actions = match session_id {
        Some(id) => call.app.engine.actions(&call.caller, &id)?,
        None => ACTIONS.iter().collect(),
    };
    json(actions.into_iter().map(|def| tool(def, format)).collect::<Vec<_>>())
}

fn tool(def: &ActionDef, format: Format) -> Tool {
    let (name, description, schema) = (def.name, def.description, def.model_schema());
    match format {
        Format::Openai => Tool::Openai {
            r#type: "function",
            function: Function { name, description, parameters: schema },
        },
        Format::Anthropic => Tool::Anthropic { name, description, input_schema: schema },
    }
}
