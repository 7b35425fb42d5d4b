//! The actions as function-calling definitions.

use runward_protocol::schema::Schema;
use runward_protocol::{ACTIONS, ActionDef, WindowsShell};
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
    Anthropic { name: &'static str, description: String, input_schema: Schema },
}

#[derive(Serialize, JsonSchema)]
pub struct Function {
    name: &'static str,
    description: String,
    parameters: Schema,
}

pub async fn list(call: Call) -> Answer {
    let ToolsQuery { format, session_id } = call.query()?;
    let (engine, caller) = (&call.app.engine, &call.caller);
    let (actions, shell) = match session_id {
        Some(id) => (engine.actions(caller, &id)?, engine.session(caller, &id)?.shell),
        None => (ACTIONS.iter().collect(), None),
    };
    json(actions.into_iter().map(|def| tool(def, shell, format)).collect::<Vec<_>>())
}

fn tool(def: &ActionDef, shell: Option<WindowsShell>, format: Format) -> Tool {
    let (name, (description, schema)) = (def.name, def.for_machine(shell));
    match format {
        Format::Openai => Tool::Openai {
            r#type: "function",
            function: Function { name, description, parameters: schema },
        },
        Format::Anthropic => Tool::Anthropic { name, description, input_schema: schema },
    }
}
