//! The self-check that decides whether a sandbox level works on this machine.

use std::path::Path;
use std::time::Duration;

use crate::{Event, JobSpec, Link, Outcome, Program, Request, Setup, Stdin};

/// It writes in the workspace, and tries to read the canary.
const SCRIPT: &str = r#"true >written || exit 11; if (true <"$0") 2>/dev/null; then exit 12; fi"#;

/// Runs a real command under `setup`, which must keep it from `canary`. An error says what went wrong.
pub async fn self_check(setup: &Setup, canary: &Path) -> Result<(), String> {
    let (mut link, _) = Link::open(setup).await.map_err(|error| error.to_string())?;
    let args = vec!["-c".into(), SCRIPT.into(), canary.to_string_lossy().into_owned()];
    let spec = JobSpec {
        job_id: "self-check".into(),
        program: Program::Process { executable: "/bin/sh".into(), args },
        cwd: setup.profile.workspace.clone(),
        env: Default::default(),
        secrets: Default::default(),
        transient: Vec::new(),
        hosts: Vec::new(),
        writes_git_config: false,
        stdin: Stdin::Null,
        timeout: Duration::from_secs(30),
        log_quota: 1 << 16,
    };
    link.send(&Request::Start(Box::new(spec)), &[]);
    let outcome = loop {
        match link.receive().await.ok_or("its supervisor exited")? {
            Event::Job(report) if report.closed => {
                break report.ending.map(|ending| ending.outcome);
            }
            _ => {}
        }
    };
    link.close().await;
    match outcome {
        Some(Outcome::Exited { code: 0 }) => Ok(()),
        Some(Outcome::Exited { code: 11 }) => {
            Err("a command could not write in its workspace".into())
        }
        Some(Outcome::Exited { code: 12 }) => {
            Err("a command could read the state directory".into())
        }
        Some(Outcome::NotStarted { message, .. }) => Err(message),
        other => Err(format!("a command ended with {other:?}")),
    }
}
