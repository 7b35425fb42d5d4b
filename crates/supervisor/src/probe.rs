//! The self-check that decides whether a sandbox level works on this machine.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use runward_protocol::SandboxLevel;

use crate::{Connection, Event, JobSpec, Outcome, Program, Request, Setup, Stdin};

const JOB_ID: &str = "self-check";

/// It writes in the workspace, and tries to read the canary.
const SCRIPT: &str = r#"true >written || exit 11; if (true <"$0") 2>/dev/null; then exit 12; fi"#;

/// Seatbelt's language is undocumented and changes between versions, so more of its rules are tried. Nothing is harmed
/// if one fails: the process is ours and gets no signal, and the port is ours too.
const SEATBELT_SCRIPT: &str = r#"
if (true >>"$0" || ln "$0" link) 2>/dev/null; then exit 13; fi
if kill -0 "$1" 2>/dev/null; then exit 14; fi
if [ -n "$HTTP_PROXY" ]; then
  if (true <>"/dev/tcp/127.0.0.1/$2") 2>/dev/null; then exit 15; fi
  (true <>"/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}") || exit 16
fi
/bin/cat written || exit 17"#;

/// What each of the scripts' exit codes means.
const FAULTS: [(i32, &str); 7] = [
    (11, "could not write in its workspace"),
    (12, "could read the state directory"),
    (13, "could write in the state directory"),
    (14, "could signal the server"),
    (15, "could connect to a port that is not allowed"),
    (16, "could not connect to its proxy"),
    (17, "could not start a program"),
];

/// Runs a real command under `setup`, which must keep it from `canary`. An error says what went wrong.
pub async fn self_check(setup: &Setup, canary: &Path) -> Result<(), String> {
    let (mut connection, _) = Connection::open(setup).await.map_err(|error| error.to_string())?;
    let mut args = vec!["-c".into(), SCRIPT.into(), canary.to_string_lossy().into_owned()];
    let (mut shell, mut _listener) = ("/bin/sh", None);
    if setup.profile.level == SandboxLevel::Seatbelt {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(|error| error.to_string())?;
        let port = listener.local_addr().map_err(|error| error.to_string())?.port();
        args[1] += SEATBELT_SCRIPT;
        args.extend([std::process::id().to_string(), port.to_string()]);
        (shell, _listener) = ("/bin/bash", Some(listener));
    }
    let spec = JobSpec {
        job_id: JOB_ID.into(),
        program: Program::Process { executable: shell.into(), args },
        cwd: setup.profile.workspace.clone(),
        env: Default::default(),
        secrets: Default::default(),
        transient: Vec::new(),
        sourced: Default::default(),
        hosts: Vec::new(),
        writes_git_config: false,
        access: Default::default(),
        stdin: Stdin::Null,
        timeout: Duration::from_secs(30),
        log_quota: 1 << 16,
    };
    connection.send(&Request::Start(Box::new(spec)), &[]);
    let outcome = loop {
        match connection.receive().await.ok_or("its supervisor exited")? {
            Event::Job(report) if report.closed => {
                break report.ending.map(|ending| ending.outcome);
            }
            _ => {}
        }
    };
    // Otherwise a supervisor that could not record the job's end would stay, to tell the next server.
    connection.send(&Request::Forget { job_id: JOB_ID.into() }, &[]);
    connection.close().await;
    match outcome {
        Some(Outcome::Exited { code: 0 }) => Ok(()),
        Some(Outcome::Exited { code })
            if let Some((_, fault)) = FAULTS.iter().find(|(known, _)| *known == code) =>
        {
            Err(format!("a command {fault}"))
        }
        Some(Outcome::NotStarted { message, .. }) => Err(message),
        other => Err(format!("a command ended with {other:?}")),
    }
}
