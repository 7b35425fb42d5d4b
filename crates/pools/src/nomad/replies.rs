//! The parts of Nomad's answers that matter here. It writes an empty map or list as null.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Dispatched {
    #[serde(rename = "DispatchedJobID")]
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ListedJob {
    #[serde(rename = "ID")]
    pub id: String,
    status: String,
    stop: bool,
    job_summary: Option<JobSummary>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JobSummary {
    summary: Option<BTreeMap<String, AllocationCounts>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AllocationCounts {
    complete: u32,
    failed: u32,
    lost: u32,
}

impl ListedJob {
    /// Nomad replaces the allocation of a lost or drained node, but the session's files went with the first.
    pub fn is_alive(&self) -> bool {
        let mut groups = self.job_summary.iter().flat_map(|job| job.summary.iter().flatten());
        let has_lost_one = groups.any(|(_, count)| count.complete + count.failed + count.lost > 0);
        !(self.stop || self.status == "dead" || has_lost_one)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Allocation {
    #[serde(rename = "ID")]
    pub id: String,
    client_status: String,
    task_states: Option<BTreeMap<String, TaskState>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaskState {
    events: Option<Vec<TaskEvent>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaskEvent {
    r#type: String,
    display_message: String,
}

impl Allocation {
    pub fn has_ended(&self) -> bool {
        matches!(self.client_status.as_str(), "complete" | "failed" | "lost")
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "allocation {:.8} is {}", self.id, self.client_status)?;
        let tasks = self.task_states.iter().flatten();
        let mut events = tasks.flat_map(|(_, task)| task.events.iter().flatten());
        events
            .try_for_each(|event| write!(out, "; {}: {:.500}", event.r#type, event.display_message))
    }
}

#[derive(Deserialize)]
pub struct Evaluation {
    #[serde(rename = "FailedTGAllocs")]
    failed_groups: Option<BTreeMap<String, Placement>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Placement {
    nodes_evaluated: u32,
    constraint_filtered: Option<BTreeMap<String, u32>>,
    dimension_exhausted: Option<BTreeMap<String, u32>>,
    quota_exhausted: Option<Vec<String>>,
}

impl Evaluation {
    /// Why the scheduler could not place the job, if it could not.
    pub fn obstacle(&self) -> Option<String> {
        let placement = self.failed_groups.as_ref()?.values().next()?;
        let exhausted = (placement.dimension_exhausted.iter().flatten())
            .map(|(resource, nodes)| format!("{resource} is exhausted on {nodes} node(s)"));
        let filtered = (placement.constraint_filtered.iter().flatten())
            .map(|(constraint, nodes)| format!("`{constraint}` rules out {nodes} node(s)"));
        let quotas = (placement.quota_exhausted.iter().flatten())
            .map(|quota| format!("a quota is used up ({quota})"));
        let reasons: Vec<_> = exhausted.chain(filtered).chain(quotas).collect();
        Some(match (reasons.is_empty(), placement.nodes_evaluated) {
            (false, _) => reasons.join("; "),
            (true, 0) => "no node is ready in its datacenters and node pool".into(),
            (true, nodes) => format!("none of {nodes} node(s) fits"),
        })
    }
}
