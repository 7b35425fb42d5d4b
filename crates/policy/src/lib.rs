//! Commands in, decisions out: which of a job's commands need the owner's approval.
#![allow(dead_code)]

mod config;
mod types;
mod words;

pub use config::Policy;
pub use types::{Context, Finding, Push, RuleText, Subject, Verdict};

impl Policy {
    pub fn judge(&self, _subject: Subject<'_>, _context: &Context<'_>) -> Verdict {
        Verdict::default()
    }

    pub fn describe(&self) -> Vec<RuleText> {
        Vec::new()
    }

    pub fn is_strict(&self) -> bool {
        self.strict
    }
}
