//! A job on another host, through the system's `ssh`.
//!
//! The exit status of `ssh` cannot tell a failure to connect from a lost connection or from the command's own 255. So
//! the remote side says when it is ready, waits for our word, and ends each stream with the command's exit code.

mod connection;
mod script;

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

use runward_protocol::{FailureKind, random_id};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinSet, spawn_local};
use tokio::time::{Instant, sleep_until, timeout};

pub use self::connection::Connections;
use self::connection::{Connection, await_greeting};
use self::script::Script;
use super::job::{ANNOUNCE_INTERVAL, Control, Job};
use super::streams::Activity;
use super::trailer::Exit;
use crate::orders::Remains;
use crate::program::spawn_failed;
use crate::timer::sleep_until_some;
use crate::{ExitReport, JobSpec, Outcome, SshCommand};

/// For the host to confirm that the tree is gone.
const END_TIMEOUT: Duration = Duration::from_secs(15);
/// For the output that is still on its way after that.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The remote shell that runs the command.
struct Remote {
    client: Child,
    /// Its pid, which is also its process group.
    leader: u32,
}

pub async fn run(
    job: &mut Job,
    spec: &JobSpec,
    ssh: &SshCommand,
    controls: &mut UnboundedReceiver<Control>,
) {
    let connection = job.shared.ssh.to(&ssh.target, job.shared.setup.profile.private_dir.clone());
    let (name, token) = (&ssh.resource, random_id("", 24));
    let deadline = job.started + spec.timeout;
    let not_started =
        |reason: &dyn std::fmt::Display| spawn_failed(format!("on `{name}`: {reason}"));

    let script = Script::run(spec, ssh, &token);
    let mut early_inputs = Vec::new();
    let stopped = async {
        while let Some(control) = controls.recv().await {
            let Control::Input(input) = control else { break };
            early_inputs.push(input);
        }
    };
    let prepared = tokio::select! {
        biased;
        () = stopped => Err(Outcome::not_started(FailureKind::Cancelled, "It was stopped before it started.")),
        () = sleep_until(deadline) => Err(not_started(&"the timeout passed before the host was ready")),
        prepared = prepare(&connection, &script, &token) => prepared.map_err(|error| not_started(&error)),
    };
    let started = match prepared {
        Ok(mut remote) => match start(job, &mut remote.client, spec, &token).await {
            Ok(()) => Ok(remote),
            Err(error) => Err(not_started(&error)),
        },
        Err(outcome) => Err(outcome),
    };
    early_inputs.into_iter().for_each(|input| job.streams.input.push(input));
    let outcome = match started {
        Ok(remote) => attend(job, remote, &connection, name, deadline, controls).await,
        Err(outcome) => outcome,
    };
    job.report(Some((outcome, None)), Remains::Nothing);
}

/// Nothing of the job has run when this returns, or is cancelled.
async fn prepare(connection: &Connection, script: &Script, token: &str) -> io::Result<Remote> {
    connection.ensure_master().await?;
    let mut client = connection.client(script)?;
    let Child { stdin: Some(stdin), stdout: Some(stdout), stderr: Some(stderr), .. } = &mut client
    else {
        unreachable!("all three are piped");
    };
    let (_, on_stdout, on_stderr) = tokio::join!(
        stdin.write_all(script.as_bytes()),
        await_greeting(stdout, token),
        await_greeting(stderr, token),
    );
    Ok(Remote { leader: on_stderr.and(on_stdout)?, client })
}

/// The word is sent last, so after an error the command has not run.
async fn start(job: &mut Job, client: &mut Child, spec: &JobSpec, token: &str) -> io::Result<()> {
    let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (client.stdin.take(), client.stdout.take(), client.stderr.take())
    else {
        unreachable!("all three are piped");
    };
    let sink = stdin.as_fd().try_clone_to_owned()?;
    job.streams.expect_trailers(token);
    job.streams.attach(vec![stdout.into_owned_fd()?, stderr.into_owned_fd()?, sink], spec.stdin)?;
    stdin.write_all(b"go\n").await
}

/// Returns once no remote process is left, or none can be reached. An ending that was reported earlier stands.
async fn attend(
    job: &mut Job,
    Remote { mut client, leader }: Remote,
    connection: &Rc<Connection>,
    name: &str,
    deadline: Instant,
    controls: &mut UnboundedReceiver<Control>,
) -> Outcome {
    let lost = |what: &str| Outcome::Lost {
        message: format!("{what} The command on `{name}` may have run, and may still be running."),
    };
    // Why we are ending it, the script that does so, and the time to give up on the rest of the output.
    let (mut cause, mut ender, mut drained_at) = (None, JoinSet::new(), None);
    let (mut announce_at, mut connected) = (None, true);
    loop {
        match (job.streams.remote_exit(), &cause) {
            (_, Some(Outcome::Lost { .. })) => break,
            (_, Some(_)) if ender.is_empty() && !connected => break,
            (_, Some(_)) => {}
            (Some(Exit { code, lingers }), None) if !lingers || !connected => {
                return Outcome::Exited { code };
            }
            (Some(Exit { code, .. }), None) if !job.ended => {
                let notes =
                    vec![format!("It left processes running on `{name}`; `stop_job` ends them.")];
                let exit_report = ExitReport { notes, ..ExitReport::default() };
                job.report(
                    Some((Outcome::Exited { code }, Some(exit_report))),
                    Remains::Processes(Vec::new()),
                );
            }
            (None, None) if !connected => break,
            (_, None) => {}
        }
        let mut new_cause = None;
        tokio::select! {
            biased;
            _ = client.wait(), if connected => {
                connected = false;
                job.streams.drain();
            }
            Some(ended) = ender.join_next() => match ended {
                Ok(Ok(Ok(true))) => drained_at = Some(Instant::now() + DRAIN_TIMEOUT),
                _ => cause = Some(lost("The host did not confirm that it was ended.")),
            },
            () = sleep_until_some(drained_at) => break,
            () = sleep_until(deadline), if !job.ended && cause.is_none() => {
                new_cause = Some(Outcome::TimedOut { signal: None });
            }
            () = sleep_until_some(announce_at) => {
                announce_at = None;
                job.shared.registry.borrow_mut().set_progress(&job.id, job.streams.progress());
            }
            Some(control) = controls.recv() => match control {
                Control::Stop | Control::OverLimit(_) => new_cause = Some(Outcome::Stopped { signal: None }),
                Control::Interrupt if job.ended => {}
                Control::Interrupt => {
                    spawn_local(timeout(END_TIMEOUT, Rc::clone(connection).run(Script::interrupt(leader))));
                }
                Control::Input(input) => job.streams.input.push(input),
            },
            activity = job.streams.pump() => if activity == Activity::Output {
                announce_at.get_or_insert_with(|| Instant::now() + ANNOUNCE_INTERVAL);
                tokio::task::coop::consume_budget().await;
            },
        }
        if cause.is_none() && new_cause.is_some() {
            cause = new_cause;
            let script = Script::end_tree(&job.id, leader);
            ender.spawn_local(timeout(END_TIMEOUT, Rc::clone(connection).run(script)));
        }
        job.answer_inputs();
    }
    cause.unwrap_or_else(|| lost("The connection or the remote shell was lost."))
}
