//! One module for each command, or small group of them.

pub mod access;
pub mod agent_shell;
pub mod approvals;
pub mod changes;
pub mod console;
pub mod doctor;
pub mod endpoint;
pub mod images;
pub mod jobs;
pub mod logs;
pub mod mcp;
pub mod policy;
pub mod record;
mod remedies;
pub mod run;
pub mod runner;
pub mod serve;
pub mod sessions;
pub mod setup;
pub mod shutdown;
pub mod status;
pub mod token;

use runward_protocol::Observation;

fn unexpected(observation: &Observation) -> anyhow::Error {
    anyhow::anyhow!("the server gave an unexpected answer: {observation:?}")
}
