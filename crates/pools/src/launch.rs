//! From a dispatch to a runner that has joined, or to the reason why none will.

use std::sync::Arc;
use std::time::Duration;

use runward_protocol::{Error, ErrorKind, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::nomad::{NomadError, Progress};
use crate::pool::{Pool, shutting_down};

const FIRST_LOOK: Duration = Duration::from_millis(200);
const SLOWEST_LOOK: Duration = Duration::from_secs(1);
/// Long enough for the allocation of a session that has just ended to give up its room.
const BLOCKED_TIMEOUT: Duration = Duration::from_secs(3);

impl Pool {
    pub async fn launch(
        self: Arc<Self>,
        runner: String,
        token: String,
        outcome: watch::Sender<Option<Result<()>>>,
    ) {
        let joined = self.dispatch_and_await(&runner, token).await;
        match &joined {
            Ok(()) => self.table().failed_starts = 0,
            Err(error) => {
                tracing::warn!(runner, %error, "a pool's runner did not start");
                self.table().failed_starts += 1;
                self.retire(&runner);
            }
        }
        outcome.send_replace(Some(joined));
    }

    async fn dispatch_and_await(&self, runner: &str, token: String) -> Result<()> {
        let job = {
            let _dispatching = self.dispatching.read().await;
            if self.table().closed {
                return Err(shutting_down());
            }
            self.nomad.dispatch(runner, token).await.map_err(|error| self.nomad_error(error))?
        };
        let secs = self.config.start_timeout_secs.get();
        let race = async {
            tokio::select! {
                () = self.engine.runners.wait_for(runner) => Ok(()),
                error = self.failure_of(&job) => Err(error),
            }
        };
        match timeout(Duration::from_secs(secs.into()), race).await {
            Ok(joined) => joined,
            Err(_) => {
                let late = format!("no runner joined within {secs} s (`start_timeout_secs`)");
                Err(match self.nomad.progress(&job).await {
                    Ok(Progress::Blocked { reason }) => self.no_capacity(&reason),
                    Ok(Progress::Placed(allocation) | Progress::Ended(allocation)) => {
                        self.nomad.log_stderr(&allocation).await;
                        self.offline(format!("{late}; {allocation}"))
                    }
                    Ok(Progress::Unscheduled) | Err(_) => self.offline(late),
                })
            }
        }
    }

    /// Resolves only when the job will not give a runner.
    async fn failure_of(&self, job: &str) -> Error {
        let (dispatched, mut pause) = (Instant::now(), FIRST_LOOK);
        let mut has_missed_a_look = false;
        loop {
            sleep(pause).await;
            pause = SLOWEST_LOOK.min(pause * 3 / 2);
            if self.table().closed {
                return shutting_down();
            }
            let progress = self.nomad.progress(job).await;
            let missed_before = std::mem::replace(&mut has_missed_a_look, progress.is_err());
            match progress {
                Ok(Progress::Blocked { reason }) if dispatched.elapsed() >= BLOCKED_TIMEOUT => {
                    return self.no_capacity(&reason);
                }
                Ok(Progress::Ended(allocation)) => {
                    self.nomad.log_stderr(&allocation).await;
                    return self
                        .offline(format!("the runner ended before it joined; {allocation}"));
                }
                Err(error) if missed_before => return self.nomad_error(error),
                _ => {}
            }
        }
    }

    fn no_capacity(&self, reason: &str) -> Error {
        let (name, cpu, memory) = (&self.name, self.config.cpu_mhz, self.config.memory_mib);
        Error::new(
            ErrorKind::LimitExceeded,
            format!(
                "pool `{name}`: Nomad has no capacity for {cpu} MHz and {memory} MiB: {reason}"
            ),
            "Destroy a session of the pool, or send it again when the cluster has room.",
        )
    }

    fn nomad_error(&self, error: NomadError) -> Error {
        if !error.is_misconfiguration() {
            return self.offline(error);
        }
        Error::new(
            ErrorKind::CapabilityUnavailable,
            format!("pool `{}`: {error}", self.name),
            "The server's operator must correct the pool's configuration.",
        )
    }
}
