//! An observation as a tool's result.
//!
//! Given a structure, clients show the model that in place of the text and the images. So only programs get one.

use rmcp::model::{CallToolResult, ContentBlock};
use runward_protocol::{ExecutionState, JobEntry, Observation, ShellOutput};
use serde_json::Value;

use crate::cap::Cap;
use crate::{images, text};

pub(crate) fn tool_result(
    mut observation: Observation,
    cap: Cap,
    is_structured: bool,
) -> CallToolResult {
    let images = images::detach(&mut observation);
    cap.trim(&mut observation);
    let observation = &observation;
    let mut content = vec![ContentBlock::text(cap.cut(text::render(observation)))];
    content.extend(images);
    let mut result = if is_error(observation) {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = is_structured.then(|| structure(observation));
    result
}

/// A command that ran and failed is a result like any other.
fn is_error(observation: &Observation) -> bool {
    match observation {
        Observation::Error(_) => true,
        Observation::ShellOutput(job) => job.execution_state == ExecutionState::NotStarted,
        _ => false,
    }
}

fn structure(observation: &Observation) -> Value {
    let mut value = serde_json::to_value(observation).expect("observations are plain data");
    match observation {
        Observation::ShellOutput(job) => add_next_step(&mut value, job),
        Observation::JobsObserved(observed) => {
            for (index, entry) in observed.jobs.iter().enumerate() {
                if let JobEntry::ShellOutput(job) = entry {
                    add_next_step(&mut value["jobs"][index], job);
                }
            }
        }
        _ => {}
    }
    value
}

fn add_next_step(value: &mut Value, job: &ShellOutput) {
    if let Some(step) = text::next_step(job) {
        value["next"] = step.into();
    }
}
