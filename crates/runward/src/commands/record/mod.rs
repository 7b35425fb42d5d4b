//! `debug` and `replay`.

mod difference;
pub mod replay;

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::Record;
use runward_protocol::person::quotation;
use serde_json::{Map, Value};

use super::policy;
use crate::connect::Link;
use crate::dirs::Dirs;
use crate::terminal::{age, duration, escaped, print, print_json};

#[derive(clap::Args)]
pub struct DebugArgs {
    /// A job or another action
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn debug(dirs: Dirs, args: DebugArgs) -> Result<ExitCode> {
    let record = Link::open(dirs).await?.record(&args.id).await?;
    if args.json { print_json(&record) } else { print(&describe(&record)) }?;
    Ok(ExitCode::SUCCESS)
}

fn describe(record: &Record) -> String {
    let Record { id, action, session_id, tenant, .. } = record;
    let session = if session_id.is_empty() { "none" } else { session_id };
    let mut text = format!("{id}: {action}\n");
    text += &(escaped(&format!("session: {session} (tenant {tenant})")) + "\n");
    text += &format!("request:\n{}", fields(&record.request));
    if !record.erased.is_empty() {
        text += &format!("erased: {}\n", escaped(&record.erased.join(", ")));
    }
    text.extend(record.policy.iter().map(|ruling| format!("policy: {}", policy::describe(ruling))));
    text.extend(record.sandbox.map(|level| format!("sandbox: {level}\n")));
    text += &format!("timings: accepted {} ago", age(record.created_at_ms));
    text.extend(record.queued_ms.map(|millis| format!(", queued {}", duration(millis))));
    text += &format!(", took {}\nresult:\n", duration(record.duration_ms));
    text + &record.result.as_object().map_or_else(|| "  none was recorded\n".into(), fields)
}

fn fields(fields: &Map<String, Value>) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(text) if text.contains('\n') => format!("  {name}:\n{}", quotation(text)),
        Value::String(text) => format!("  {name}: {}\n", escaped(text)),
        other => format!("  {name}: {}\n", escaped(&other.to_string())),
    };
    fields.iter().map(field).collect()
}
