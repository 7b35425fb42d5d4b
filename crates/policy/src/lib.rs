//! Commands in, decisions out: which of a job's commands may run, must ask, or are denied.
//!
//! The policy is a guard against mistakes, not a boundary; the sandbox is the boundary. It is pure:
//! it reads only the job's text and its [`Context`], and never the file system. What only the caller
//! can look up, such as the host of a push's remote, is described in the [`Verdict`].
//!
//! ```
//! use std::path::Path;
//!
//! use runward_policy::{Context, Policy, Subject};
//! use runward_protocol::Decision;
//!
//! let workspace = Path::new("/home/me/project");
//! let context = Context {
//!     workspace,
//!     cwd: Some(workspace),
//!     attached: true,
//!     sealed: false,
//!     private_tmp: true,
//!     guarded_repository: true,
//!     stdin: None,
//! };
//! let judge = |line| Policy::default().judge(Subject::Shell(line), &context);
//! assert_eq!(judge("rm -rf target").decision, Decision::Allow);
//! assert_eq!(judge("d=src; sudo rm -rf $d").findings[0].rule, "recursive-removal");
//! ```
//!
//! # How a job is judged
//!
//! 1. Its text is reduced to simple commands. For shell text, `shell` walks the syntax tree and
//!    follows what can be known ahead of time (`scope`): the directory, variables, functions and
//!    piped text. `powershell` and `python` find commands without a full grammar.
//! 2. `wrappers` looks through `sudo`, `xargs`, `sh -c` and the like, to the commands they start.
//! 3. `judge` applies the owner's rules (`config`) to each command, or else the default `rules`.
//!    The strictest decision is the job's.
//!
//! Text that cannot be parsed, or that passes a limit in `budget`, is also *skimmed* (`visible`):
//! each word that names a program with a rule is taken to start a command. So nesting and padding
//! do not hide a command that is written out.
//!
//! Any job is judged on a 2 MiB stack, in linear time, and in memory under 30 times the size of its
//! text. Text shorter than 256 KiB counts as that size.

mod budget;
mod builtins;
mod config;
mod expand;
mod find;
mod findings;
mod judge;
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
pub use types::{Checkout, Context, Finding, Push, RuleText, Subject, Verdict};

impl Policy {
    /// Decides for every command that `subject` would run. The strictest decision is the job's.
    pub fn judge(&self, subject: Subject<'_>, context: &Context<'_>) -> Verdict {
        judge::Judge::verdict(self, subject, context)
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
