//! Waits for a server that answers, and starts one where that is allowed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use runward_client::{Client, Presence};
use runward_protocol::{Health, VERSION};
use tokio::time::{Instant, sleep, timeout};

use super::detach::Starter;
use super::{presence, seconds_from_env};
use crate::dirs::Dirs;
use crate::terminal::notice;

const SERVER_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const SHORTEST_HEALTH_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Connected {
    pub client: Client,
    pub health: Health,
}

impl Connected {
    pub fn check_version(&self) -> Result<()> {
        ensure!(
            self.health.version == VERSION,
            "the running server is version {}, and this is version {VERSION}. Run `runward shutdown` and try \
             again; jobs go on.",
            self.health.version
        );
        Ok(())
    }

    /// The user may believe that the named file's limits and hosts are in force.
    pub fn warn_of_other_config(&self, dirs: &Dirs) {
        let real = |path: &Path| runward_os::real_path(path).unwrap_or_else(|_| path.to_owned());
        if let Some(in_use) = &self.client.server().config
            && dirs.config_is_named
            && real(in_use) != real(&dirs.config)
        {
            notice(format_args!(
                "the running server reads {}, so {} has no effect until `runward shutdown`",
                in_use.display(),
                dirs.config.display()
            ));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum WhenAbsent<'a> {
    Start(&'a Starter),
    Wait,
    GiveUp,
}

/// Never starts a server, but waits for one that is starting or stopping.
pub async fn find_running(dirs: &Dirs) -> Result<Option<Connected>> {
    discover(dirs, WhenAbsent::GiveUp).await
}

pub(super) async fn discover(dirs: &Dirs, absent: WhenAbsent<'_>) -> Result<Option<Connected>> {
    let time_limit = seconds_from_env("RUNWARD_SERVER_WAIT_SECS", SERVER_TIMEOUT)?;
    let began = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        let problem = match (presence(dirs)?, absent) {
            (Presence::Running(server), _) => {
                let client = Client::new(server);
                let left = time_limit.saturating_sub(began.elapsed()).max(SHORTEST_HEALTH_WAIT);
                match timeout(left, client.health()).await {
                    Ok(Ok(health)) => return Ok(Some(Connected { client, health })),
                    Ok(Err(error)) => error.to_string(),
                    Err(_) => format!("the server (pid {}) does not answer", client.server().pid),
                }
            }
            (Presence::InTransition, _) => {
                format!("a server holds {} but does not listen", dirs.state.display())
            }
            (Presence::Absent, WhenAbsent::GiveUp) => return Ok(None),
            (Presence::Absent, WhenAbsent::Wait) => {
                "the server, which was started by hand, has not come back".into()
            }
            (Presence::Absent, WhenAbsent::Start(starter)) => {
                starter.start(dirs, time_limit).await?;
                "the server does not stay up; see server.log in its state directory".into()
            }
        };
        if began.elapsed() > time_limit {
            bail!("{problem} (waited {} s)", time_limit.as_secs_f64());
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
