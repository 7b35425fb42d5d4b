//! The configuration's `[policy]` table.

use runward_protocol::Decision;
use serde::Deserialize;

use crate::words::{Arg, Values, has_short, is_flag, program_name, starts_with_words};

/// The owner's rules, ahead of the default ones.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub(crate) strict: bool,
    pub(crate) rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub command: Pattern,
    pub decision: Decision,
    reason: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Pattern {
    pub written: String,
    pub program: String,
    words: Vec<String>,
    flags: Vec<String>,
}

impl TryFrom<Vec<String>> for Pattern {
    type Error = &'static str;

    fn try_from(command: Vec<String>) -> Result<Self, Self::Error> {
        let program = command.first().map(|word| program_name(word)).unwrap_or_default();
        if program.is_empty() {
            return Err("`command` must name a program, as in [\"terraform\", \"apply\"]");
        }
        // Such a rule would never match, and its owner would think it does.
        if program.contains(char::is_whitespace) {
            return Err(
                "`command` takes one string for each word, as in [\"terraform\", \"apply\"]",
            );
        }
        let (flags, words) = command[1..].iter().cloned().partition(|word| is_flag(word));
        Ok(Self { written: command.join(" "), program: program.into_owned(), words, flags })
    }
}

impl Rule {
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("matches a configured rule")
    }

    /// `operands` is `args` without the leading options whose values we know how to skip.
    pub fn matches(&self, program: &str, args: &[Arg], operands: &[Arg]) -> bool {
        // A word after a flag may be its value. The doubt never works in favour of running.
        let values = if self.decision == Decision::Allow { Values::Keep } else { Values::Skip };
        let pattern = &self.command;
        pattern.program == program
            && starts_with_words(operands, &pattern.words, values)
            && pattern.flags.iter().all(|flag| has_flag(args, flag))
    }
}

fn has_flag(args: &[Arg], flag: &str) -> bool {
    let letters = &flag[1..];
    // Longer ones are options in the style of `find -name`, not clusters.
    let is_cluster = letters.len() <= 3 && !letters.starts_with('-');
    args.iter().any(|arg| arg.text == flag || arg.text.split('=').next() == Some(flag))
        || is_cluster && letters.chars().all(|letter| has_short(args, letter))
}

/// Counted from 1, as the owner would.
pub(crate) fn rule_name(index: usize) -> String {
    format!("config:{}", index + 1)
}
