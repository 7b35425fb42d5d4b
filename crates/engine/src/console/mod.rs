//! What the owner's console reads, from this machine and from every runner. No reading is recorded.

mod changes;
mod output;
mod overview;
mod timeline;

use std::collections::BTreeMap;

use runward_machine::Query;
use runward_protocol::{Error, Result};
use serde::de::DeserializeOwned;

use crate::directory::Engine;
use crate::oversight::typed;

/// Stands for this machine among the runners' names, none of which is empty.
const HERE: &str = "";

impl Engine {
    /// The answers by runner. A runner that is away, slow or failing is left out.
    async fn ask_runners<T: DeserializeOwned>(
        &self,
        query: impl Fn(&str) -> Query,
    ) -> BTreeMap<String, T> {
        let answers = self.runners.survey(query).await.into_iter();
        answers.filter_map(|(name, answer)| Some((name, answer.and_then(typed).ok()?))).collect()
    }
}

/// A number for each journal, from the text that an earlier answer gave.
fn decode<T: DeserializeOwned>(field: &str, text: &str) -> Result<BTreeMap<String, T>> {
    serde_json::from_str(text).map_err(|_| Error::invalid(field, "is not from an earlier answer"))
}
