//! Waiting for anything to be written to this journal or to a runner's.

use std::collections::BTreeMap;
use std::time::Duration;

use runward_protocol::{Approval, Error, Result};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::Question;
use crate::actions::deadline;
use crate::{Caller, Core, Engine};

/// Stands for this machine among the runners' names, none of which is empty.
pub const HERE: &str = "";
/// Gathers a burst into one answer, and lets what is in memory catch up with the journal.
const SETTLING: Duration = Duration::from_millis(100);

/// A number for each journal, from the text that an earlier answer gave.
pub fn decode<T: DeserializeOwned>(field: &str, text: &str) -> Result<BTreeMap<String, T>> {
    serde_json::from_str(text).map_err(|_| Error::invalid(field, "is not from an earlier answer"))
}

impl Core {
    /// Returns the version to wait on next. What is read afterwards is at least that new.
    pub(super) async fn await_change(&self, since: Option<&str>, until: Instant) -> Result<String> {
        if let Some(since) = since {
            let known = decode::<u64>("since", since)?;
            let change = async {
                tokio::select! {
                    _ = self.journal.version_unlike(known.get(HERE).copied()) => {}
                    () = self.change_on_runners(&known) => {}
                }
            };
            self.wait(Some(until), change).await;
        }
        let mut versions = self.ask_consoles(|_| Question::Version { unlike: None }).await;
        versions.insert(HERE.to_owned(), self.journal.version_unlike(None).await);
        if since.is_some() {
            tokio::time::sleep(SETTLING).await;
        }
        Ok(serde_json::to_string(&versions).expect("plain data serializes"))
    }
}

impl Engine {
    /// The approval once it has an answer, or as it is when the wait ends.
    pub async fn await_answer(&self, caller: &Caller, id: &str, secs: f64) -> Result<Approval> {
        caller.require_owner("see approvals")?;
        let (until, mut version) = (deadline(Some(secs), 0.0), None);
        let _in_use = self.0.usage.enter();
        loop {
            version = Some(self.0.await_change(version.as_deref(), until).await?);
            let approval = self.approval(caller, id).await?;
            if approval.answer.is_some() || Instant::now() >= until || self.0.is_shutting_down() {
                return Ok(approval);
            }
        }
    }
}
