//! What the service and the reaper of a job's tree say to each other.

use runward_protocol::{BackgroundEnd, BackgroundProcess};
use serde::{Deserialize, Serialize};

use crate::{Cost, ExitReport, JobSpec, Outcome};

/// Names a job's tree to the platform: on Unix, the reaper's pid in the sandbox.
pub type TreeId = i32;

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Run(Box<JobSpec>),
    Expect(Box<JobSpec>),
    Interrupt,
    /// Look at the background processes again.
    Relist,
    /// The job has been given input, and this counts the times.
    Fed(u32),
    End(Cause),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Cause {
    Timeout,
    Stop,
    /// There is no time to ask politely.
    Limit,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// Carries the far ends of the command's streams. It is sent before the command starts, so a reaper that vanishes
    /// without sending it ran nothing.
    Streams {
        reaper: TreeId,
    },
    Ended {
        outcome: Outcome,
        exit_report: Option<Box<ExitReport>>,
        cost: Option<Cost>,
        left: Remains,
    },
    Left(Remains),
    /// The ports that the job listens on while its command runs.
    Listening(Vec<u16>),
    /// Comes before the news of what is left.
    BackgroundFailed(BackgroundEnd),
    /// Whether the job is blocked reading its input, as of that [`Order::Fed`].
    Waiting {
        fed: u32,
        is_waiting: bool,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Remains {
    Nothing,
    Processes(Vec<BackgroundProcess>),
}
