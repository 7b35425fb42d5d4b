//! Commands in, decisions out: which of a job's commands need the owner's approval.
//!
//! Each kind of text is reduced to simple commands ([`shell`], [`powershell`], [`python`], or
//! [`visible`] when parsing fails). [`judge`] unwraps each one and applies the [`rules`] to it.

mod builtins;
mod config;
mod expand;
mod find;
mod findings;
mod judge;
mod parse;
mod places;
mod powershell;
mod python;
mod rules;
mod scan;
mod scope;
mod shell;
mod system;
mod types;
mod visible;
mod words;
mod wrappers;

pub use config::Policy;
pub use types::{Context, Finding, Push, RuleText, Subject, Verdict};

impl Policy {
    /// Decides for every command that `subject` would run. The strictest decision is the job's.
    pub fn judge(&self, subject: Subject<'_>, context: &Context<'_>) -> Verdict {
        judge::Judge::new(self, context).subject(subject)
    }

    /// The rules in force, in the order they apply.
    pub fn describe(&self) -> Vec<RuleText> {
        let configured = self.rules.iter().enumerate().map(|(index, rule)| RuleText {
            name: config::rule_name(index),
            commands: rule.command.written.clone(),
            decision: rule.decision,
            reason: rule.reason().into(),
            configured: true,
        });
        let strict = if self.strict { rules::STRICT } else { &[] };
        configured.chain(rules::DEFAULTS.iter().chain(strict).map(|rule| rule.text())).collect()
    }

    pub fn is_strict(&self) -> bool {
        self.strict
    }
}
