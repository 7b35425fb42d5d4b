//! The words in which questions and results speak of guarded files.

use std::path::Path;

use runward_protocol::{Decision, Objection};

pub const RULE: &str = "guarded-file";
pub const WHY_GUARDED: &str = "the owner's git, agent or editor would obey it outside the sandbox";

pub fn objection(command: impl Into<String>, reason: impl Into<String>) -> Objection {
    Objection {
        command: command.into(),
        decision: Decision::Ask,
        rule: RULE.into(),
        reason: reason.into(),
    }
}

/// The first few paths, for a sentence.
pub fn listed<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> String {
    const MAX_NAMED: usize = 4;
    let mut paths = paths.into_iter();
    let named: Vec<_> = paths
        .by_ref()
        .take(MAX_NAMED)
        .map(|it| runward_protocol::person::escaped(&it.as_ref().to_string_lossy()))
        .collect();
    match paths.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
