//! The console's questions to runners.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde::de::DeserializeOwned;

use super::Operation;
use super::runners::SURVEY_PATIENCE;
use crate::console::Question;
use crate::{Caller, Core};

impl Core {
    /// The answers by runner. One that is away, slow or failing is left out.
    pub(crate) async fn ask_consoles<T: DeserializeOwned>(
        &self,
        question: impl Fn(&str) -> Question,
    ) -> BTreeMap<String, T> {
        let asked = self.online_runners().into_iter().map(|runner| {
            let operation = Operation::Console(question(&runner.name));
            async move {
                let owner = Caller::owner();
                let answer = tokio::time::timeout(SURVEY_PATIENCE, runner.ask(&owner, operation));
                Some((runner.name.clone(), answer.await.ok()?.ok()?))
            }
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Resolves when a runner's journal has another version than the `known` one, or a runner goes.
    pub(crate) async fn change_on_runners(&self, known: &BTreeMap<String, u64>) {
        let runners = self.online_runners();
        let is_online = |name: &String| runners.iter().any(|runner| runner.name == *name);
        if !known.keys().filter(|name| !name.is_empty()).all(is_online) {
            return;
        }
        let owner = Caller::owner();
        let mut changes = FuturesUnordered::new();
        for runner in &runners {
            let question = Question::Version { unlike: known.get(&runner.name).copied() };
            changes.push(runner.ask::<u64>(&owner, Operation::Console(question)));
        }
        if changes.next().await.is_none() {
            std::future::pending().await
        }
    }
}
